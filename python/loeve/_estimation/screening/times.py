"""Finds mistyped times, which lie apart from all the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.domain import Domain
from ..._data.gaps import Gap, outer_gaps
from ..._data.ranked import Ranked
from ..shards import Shard, Shards

_MOST_SHARE = 0.05  # of the rows, at either end


def without_far_times(shards: Shards, times: Ranked, domain: Domain) -> Domain:
    for sign, origin, gap in outer_gaps(times, _MOST_SHARE):
        n_subjects, last_kept = shards.total(_beyond, sign, origin, gap)
        if gap.outweighs(n_subjects):
            last = sign * float(max(last_kept))
            domain = replace(domain, end=last) if sign > 0 else replace(domain, start=last)
    return domain


def _beyond(shard: Shard, sign: int, origin: float, gap: Gap) -> list[Any]:
    """Return how many subjects have a time beyond the gap, and the last time before it, times `sign`."""
    rows = shard.marker.rows
    is_beyond = sign * (rows.time - origin) > gap.limit
    return [len(np.unique(rows.subject[is_beyond])), {np.max(sign * rows.time[~is_beyond], initial=-np.inf)}]
