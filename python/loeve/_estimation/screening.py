"""Finds values far outside all the rest without a model, so that they cannot ruin the first fit."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._base.messages import Api, ColumnName, Message, Value, warn
from .._data.columns import items
from .._data.domain import Domain
from .shards import InMemory, Shard, Shards
from .trend import binned

# From the midpoint of the quartiles, in interquartile ranges. For Gaussian values that is 11 standard deviations.
_FENCE = 8
_TIGHT_FENCE = 3
_TAIL = 0.002
# A spike is this many times as far out as one of its subject's neighbouring values.
_SPIKE = 4
# So is any value this many interquartile ranges out, unless its subject's whole curve is beyond the fence.
ABSURD = 25
_TIME_BINS = 2048
# Far values are the mean's own peak if they are this share of the nearest rows in time, and thrice their usual share.
_NEAREST_ROWS = 12
_SHARED = 0.3
_NEARLY_ALL = 0.8
_ROWS_NAMED = 5


@dataclass(frozen=True)
class Fence:
    centre: float
    iqr: float  # the interquartile range
    reach: float = _FENCE
    step: float = 0  # between values, where many are tied, as counts are

    @staticmethod
    def between(lower: float, upper: float) -> "Fence":
        return Fence((lower + upper) / 2, upper - lower)

    @staticmethod
    def of(shards: Shards) -> "Fence":
        quantiles = shards.quantiles((0, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1))
        gaps = np.diff(quantiles)
        fence = Fence.between(quantiles[3], quantiles[5])
        if gaps[2:-2].all() or not gaps.any():
            return fence
        # A code for missing values may be so common that it is a quartile.
        near, far = sorted(gaps[3:5])
        if far > ABSURD * near > 0:
            return Fence(quantiles[4], 2 * near)
        step = gaps[gaps > 0].min()
        return replace(fence, iqr=max(fence.iqr, step), step=step)

    def holds(self, values: tuple[float, float]) -> bool:
        return not self.iqr or max(abs(value - self.centre) for value in values) <= self.reach * self.iqr


@dataclass(frozen=True)
class Outliers:
    """How many rows are outliers, and the worst as (size, id, time, value)."""

    count: int = 0
    worst: tuple[tuple[float, object, float, float], ...] = ()

    @staticmethod
    def among(shard: Shard, places: Integers, sizes: Floats) -> "Outliers":
        rows = shard.marker.rows
        order = np.argsort(-sizes, kind="stable")[:_ROWS_NAMED]
        ids = items(shard.ids[np.searchsorted(rows.offsets, places[order], "right") - 1])
        columns = sizes[order], ids, rows.time[places[order]], rows.value[places[order]]
        return Outliers(len(places), tuple(zip(*columns, strict=True)))

    def __add__(self, other: "Outliers") -> "Outliers":
        worst = sorted(self.worst + other.worst, key=lambda row: -row[0])
        return Outliers(self.count + other.count, tuple(worst[:_ROWS_NAMED]))

    def warn(self, name: str, domain: Domain, advice: Message) -> None:
        rows: list[str | Value] = []
        for _, id, time, value in self.worst:
            rows += ["; " if rows else "", "subject ", Value(id), f" has {value:.10g} at {domain.axis.show(time)}"]
        count = f" has {self.count} wild value{'s' * (self.count > 1)}: "
        more = f"; and {self.count - len(self.worst)} more" * (self.count > len(self.worst))
        warn(ColumnName(name), count, *rows, more, ". ", advice, topic="wild values")


def without_far_rows(shards: Shards, fence: Fence) -> Shards:
    """Return the shards with no weight for each value that is far from its subject's and from other subjects'."""
    counts = shards.total(_count_by_time, fence)
    totals = np.c_[np.zeros(3), np.cumsum(counts, axis=1)]
    bins = np.arange(_TIME_BINS)
    is_shared = np.zeros((2, 3, _TIME_BINS), bool)  # for far values, and for absurd ones
    for reach in [*(2 ** np.arange(11, -1, -1)), 0]:  # the narrowest window with enough rows has the last word
        near = totals[:, np.minimum(bins + reach + 1, _TIME_BINS)] - totals[:, np.maximum(bins - reach, 0)]
        share = np.maximum(_SHARED, 3 * totals[:, -1:] / totals[0, -1]).clip(max=_NEARLY_ALL)
        needed = np.array([share, np.full_like(share, _NEARLY_ALL)]) * (near[0] - 1)
        is_shared = np.where(near[0] >= _NEAREST_ROWS, near - 1 >= needed, is_shared)
    return shards.map(_without_spikes, fence, is_shared)


def tight_fence(shards: Shards, step: float) -> tuple[Fence, bool]:
    """Return a fence that Gaussian values seldom pass, and whether these have heavier tails than that."""
    lowest, low, lower, upper, high, highest = shards.quantiles((0, _TAIL, 0.25, 0.75, 1 - _TAIL, 1))
    fence = Fence((lower + upper) / 2, max(upper - lower, step))
    tight = replace(fence, reach=_TIGHT_FENCE)
    return tight, not (fence.holds((lowest, highest)) and tight.holds((low, high)))


def far_rows(shard: Shard, fence: Fence | None = None) -> Integers:
    """Return the places of the rows that `without_far_rows` would give no weight."""
    values = shard.screened
    none = np.empty(0, np.int64)
    if len(values) < (1 if fence else _NEAREST_ROWS):
        return none
    fence = fence or Fence.of(InMemory(shard))
    return (
        none
        if fence.holds((values.min(), values.max()))
        else without_far_rows(InMemory(shard), fence).total(_left_out_rows)
    )


def warn_of_far_rows(shard: Shard, name: str, residuals: Floats | None = None, fence: Fence | None = None) -> None:
    """For the estimators that have no robust form. A steep mean can hide in the values what its residuals show."""
    for each in [shard] if residuals is None else [shard, shard.carrying(residual=residuals)]:
        places = far_rows(each, fence)
        if len(places):
            sizes = np.abs(each.screened[places] - np.median(each.screened))
            advice = Message(
                "They may ruin this estimator. Correct them, or use ", Api.FPCA, ", which withstands them."
            )
            return Outliers.among(shard, places, sizes).warn(name, shard.marker.domain, advice)


def _left_out_rows(shard: Shard) -> Integers:
    return np.flatnonzero(shard.marker.robustness_weight == 0)


def _far(shard: Shard, fence: Fence) -> tuple[Integers, Integers, Integers]:
    """Return the rows beyond the fence, their sides (1 above and 2 below) and their time bins."""
    rows = shard.marker.rows
    places = np.flatnonzero(np.abs(shard.screened - fence.centre) > fence.reach * fence.iqr)
    return places, np.where(shard.screened[places] > fence.centre, 1, 2), _time_bins(shard, rows.time[places])


def _time_bins(shard: Shard, times: Floats) -> Integers:
    return binned(shard.marker.domain.to_unit(times), _TIME_BINS)[0]


def _count_by_time(shard: Shard, fence: Fence) -> Integers:
    _, sides, bins = _far(shard, fence)
    counts = np.bincount(sides * _TIME_BINS + bins, minlength=3 * _TIME_BINS).reshape(3, -1)
    counts[0] = np.bincount(_time_bins(shard, shard.marker.rows.time), minlength=_TIME_BINS)
    return counts


def _without_spikes(shard: Shard, fence: Fence, is_shared: NDArray[np.bool_]) -> Shard:
    rows = shard.marker.rows
    places, sides, bins = _far(shard, fence)
    subject = np.searchsorted(rows.offsets, places, "right") - 1
    before = np.maximum(places - 1, rows.offsets[subject])
    after = np.minimum(places + 1, rows.offsets[subject + 1] - 1)
    distances = np.abs(shard.screened[[before, after, places]] - fence.centre)
    is_spike = (before == after) | (distances[2] > _SPIKE * distances.min(axis=0))
    # Codes for missing values come in runs, in which none is a spike.
    has_near = np.bincount(subject, minlength=len(shard.ids))[subject] < np.diff(rows.offsets)[subject]
    is_run = (rows.value[places] == rows.value[before]) & (rows.value[places] == rows.value[after])
    # They start with a jump, as a real peak does not.
    steps = np.abs(shard.screened[[before, after]] - shard.screened[places]).max(axis=0)
    jumps, heights = np.zeros((2, len(shard.ids)))
    np.maximum.at(jumps, subject, steps)
    np.maximum.at(heights, subject, distances[2])
    has_jump = (2 * jumps > heights)[subject]
    is_absurd = distances[2] > ABSURD * fence.iqr
    is_spike |= is_absurd & ((has_near & has_jump) | is_run)
    robustness_weight = (
        np.ones(len(shard.screened))
        if shard.marker.robustness_weight is None
        else shard.marker.robustness_weight.copy()
    )
    robustness_weight[places[is_spike & ~is_shared[is_absurd.astype(int), sides, bins]]] = 0
    return shard.carrying(robustness_weight=robustness_weight)
