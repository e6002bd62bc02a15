"""Finds mistyped times, which lie apart from all the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.domain import Domain
from ..._data.gaps import Gap, outer_gaps
from ..._data.ranked import Ranked
from ..shards import Shard, Shards

# Of the rows, at either end.
_MOST_MISTYPED = 0.05
_MOST_CODED = 0.2
_NEARLY_ALL = 0.75  # of the subjects


def without_far_times(shards: Shards, times: Ranked, domain: Domain) -> Domain:
    # Where visits keep to no schedule, one far time that recurs in only some subjects is a code, such as 1970-01-01.
    is_unscheduled = np.count_nonzero(np.diff(times.values)) > len(times.values) / 2
    for sign, origin, gap in outer_gaps(times, _MOST_CODED if is_unscheduled else _MOST_MISTYPED):
        n_beyond, n_subjects, last_kept, ends = shards.total(_beyond, sign, origin, gap)
        is_code = is_unscheduled and len(ends) == 1 and n_beyond < _NEARLY_ALL * n_subjects
        if is_code or (gap.outweighs(n_beyond) and gap.n_above <= max(_MOST_MISTYPED * times.n, 1)):
            last = sign * float(max(last_kept))
            domain = replace(domain, end=last) if sign > 0 else replace(domain, start=last)
    return domain


def _beyond(shard: Shard, sign: int, origin: float, gap: Gap) -> list[Any]:
    """Return how many subjects have a time beyond the gap and how many have any, the last time before it times `sign`,
    and the least and the greatest beyond it."""
    rows = shard.marker.rows
    is_beyond = sign * (rows.time - origin) > gap.limit
    beyond = rows.time[is_beyond]
    return [
        len(np.unique(rows.subject[is_beyond])),
        shard.n_with_data(),
        {np.max(sign * rows.time[~is_beyond], initial=-np.inf)},
        {beyond.min(), beyond.max()} if len(beyond) else set(),
    ]
