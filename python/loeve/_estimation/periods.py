"""Where a periodic fit cuts its circle of time. The data choose that, so the user's origin of time changes nothing."""

from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.foreign import as_option
from .._base.messages import InputError, Option
from .._data.columns import read_cells
from .._data.domain import Domain
from .._data.times import read_times
from .shards import Shard, Shards

FEWEST_PHASES = 4


def periodic_domain(shards: Shards, domain: Domain, is_domain_given: bool, period: Any) -> Domain:
    """It starts at the first visit after the trough of the values' first harmonic."""
    length = _length(period, domain)
    count, total, of_ones, of_values = shards.total(_harmonic_sums, length)
    trough = length * (0.5 + np.angle(of_values - total / count * of_ones) / (2 * np.pi))
    start = float(trough + shards.ranked(_times_since, trough, length).values[0])
    origin = domain.axis.origin
    shown = domain.whole.start if is_domain_given else np.floor((domain.start + origin) / length) * length - origin
    return Domain(domain.axis, start, start + length, (float(shown), float(shown + length)), is_periodic=True)


def _length(period: Any, domain: Domain) -> float:
    is_number = domain.axis.kind == "number"
    wanted = "a number" if is_number else "a duration, such as a timedelta or a difftime,"
    refusal = InputError(Option("period"), f" must be {wanted} above 0.")
    if isinstance(as_option(period), str):
        raise refusal
    times = read_times(read_cells(as_option(period), Option("period")))
    if times.axis.kind != ("number" if is_number else "duration") or len(times.values) != 1:
        raise refusal
    if not 0 < times.values[0] < np.inf:
        raise refusal
    return float(times.values[0])


def _harmonic_sums(shard: Shard, length: float) -> Any:
    rows = shard.marker.rows
    turns = np.exp(2j * np.pi * (rows.time % length / length))
    return np.array([len(turns), rows.per_unit.sum(), turns.sum(), turns @ rows.per_unit])


def _times_since(shard: Shard, start: float, length: float) -> Floats:
    return (shard.marker.rows.time - start) % length
