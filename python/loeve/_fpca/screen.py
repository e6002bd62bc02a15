"""Finds values far outside all the rest without a model, so that they cannot ruin the first fit."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Integers
from .._data.columns import items
from .._messages import Api, ColumnName, Message, Value, warn
from .domain import Domain
from .parts import Local, Part, Parts
from .trend import binned

# From the midpoint of the quartiles, in interquartile ranges. For Gaussian values that is 11 standard deviations.
_FENCE = 8
_TIGHT_FENCE, _TAIL = 3, 0.002
# A spike is this many times as far out as one of its subject's neighbouring values.
_SPIKE = 4
# So is any value this many interquartile ranges out, unless its subject's whole curve is beyond the fence.
ABSURD = 25
_TIME_BINS = 2048
# Far values are the mean's own peak if they are this share of the nearest rows in time, and thrice their usual share.
_NEAREST_ROWS, _SHARED = 12, 0.3
_ROWS_NAMED = 5


@dataclass(frozen=True)
class Fence:
    centre: float
    spread: float  # the interquartile range
    reach: float = _FENCE
    step: float = 0  # between values, where many are tied, as counts are

    @staticmethod
    def between(lower: float, upper: float) -> "Fence":
        return Fence((lower + upper) / 2, upper - lower)

    @staticmethod
    def of(parts: Parts) -> "Fence":
        quantiles = parts.quantiles((0, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1))
        gaps, fence = np.diff(quantiles), Fence.between(quantiles[3], quantiles[5])
        if gaps[2:-2].all() or not gaps.any():
            return fence
        # A code for missing values may be so common that it is a quartile.
        near, far = sorted(gaps[3:5])
        if far > ABSURD * near > 0:
            return Fence(quantiles[4], 2 * near)
        step = gaps[gaps > 0].min()
        return replace(fence, spread=max(fence.spread, step), step=step)

    def holds(self, values: tuple[float, float]) -> bool:
        return not self.spread or max(abs(value - self.centre) for value in values) <= self.reach * self.spread


@dataclass(frozen=True)
class Suspects:
    """How many rows are wild, and the wildest as (size, id, time, value)."""

    count: int = 0
    worst: tuple[tuple[float, object, float, float], ...] = ()

    @staticmethod
    def among(part: Part, places: Integers, sizes: Floats) -> "Suspects":
        rows, order = part.column.rows, np.argsort(-sizes, kind="stable")[:_ROWS_NAMED]
        ids = items(part.ids[np.searchsorted(rows.offsets, places[order], "right") - 1])
        columns = sizes[order], ids, rows.time[places[order]], rows.value[places[order]]
        return Suspects(len(places), tuple(zip(*columns, strict=True)))

    def __add__(self, other: "Suspects") -> "Suspects":
        worst = sorted(self.worst + other.worst, key=lambda row: -row[0])
        return Suspects(self.count + other.count, tuple(worst[:_ROWS_NAMED]))

    def warn(self, name: str, domain: Domain, advice: Message) -> None:
        rows: list[str | Value] = []
        for _, id, time, value in self.worst:
            rows += ["; " if rows else "", "subject ", Value(id), f" has {value:.10g} at {domain.axis.show(time)}"]
        count = f" has {self.count} wild value{'s' * (self.count > 1)}: "
        more = f"; and {self.count - len(self.worst)} more" * (self.count > len(self.worst))
        warn(ColumnName(name), count, *rows, more, ". ", advice, topic="wild values")


def distrust_far_rows(parts: Parts, fence: Fence) -> Parts:
    """Return the parts with no weight for each value that is far from its subject's and from other subjects'."""
    counts = parts.total(_count_by_time, fence)
    totals = np.c_[np.zeros(3), np.cumsum(counts, axis=1)]
    bins, is_shared = np.arange(_TIME_BINS), np.zeros((3, _TIME_BINS), bool)
    for reach in [*(2 ** np.arange(11, -1, -1)), 0]:  # the narrowest window with enough rows has the last word
        near = totals[:, np.minimum(bins + reach + 1, _TIME_BINS)] - totals[:, np.maximum(bins - reach, 0)]
        needed = np.maximum(_SHARED, 3 * totals[:, -1:] / totals[0, -1]).clip(max=0.8) * (near[0] - 1)
        is_shared = np.where(near[0] >= _NEAREST_ROWS, near - 1 >= needed, is_shared)
    return parts.map(_without_spikes, fence, is_shared)


def tight_fence(parts: Parts, step: float) -> tuple[Fence, bool]:
    """Return a fence that Gaussian values seldom pass, and whether these have heavier tails than that."""
    lowest, low, lower, upper, high, highest = parts.quantiles((0, _TAIL, 0.25, 0.75, 1 - _TAIL, 1))
    fence = Fence((lower + upper) / 2, max(upper - lower, step))
    tight = replace(fence, reach=_TIGHT_FENCE)
    return tight, not (fence.holds((lowest, highest)) and tight.holds((low, high)))


def n_distrusted(part: Part) -> int:
    return len(_untrusted(part))


def far_rows(part: Part, fence: Fence | None = None) -> Integers:
    """Return the places of the rows that `distrust_far_rows` would give no weight."""
    values, none = part.screened, np.empty(0, np.int64)
    if len(values) < (1 if fence else _NEAREST_ROWS):
        return none
    fence = fence or Fence.of(Local(part))
    return (
        none if fence.holds((values.min(), values.max())) else distrust_far_rows(Local(part), fence).total(_untrusted)
    )


def warn_of_far_rows(part: Part, name: str, residuals: Floats | None = None, fence: Fence | None = None) -> None:
    """For the estimators that have no robust form. A steep mean can hide in the values what its residuals show."""
    for each in [part] if residuals is None else [part, replace(part, residuals=residuals)]:
        if len(places := far_rows(each, fence)):
            sizes = np.abs(each.screened[places] - np.median(each.screened))
            advice = Message(
                "They may ruin this estimator. Correct them, or use ", Api.FPCA, ", which withstands them."
            )
            return Suspects.among(part, places, sizes).warn(name, part.column.domain, advice)


def _untrusted(part: Part) -> Integers:
    return np.flatnonzero(part.column.trust == 0)


def _far(part: Part, fence: Fence) -> tuple[Integers, Integers, Integers]:
    """Return the rows beyond the fence, their sides (1 above and 2 below) and their time bins."""
    rows = part.column.rows
    places = np.flatnonzero(np.abs(part.screened - fence.centre) > fence.reach * fence.spread)
    return places, np.where(part.screened[places] > fence.centre, 1, 2), _time_bins(part, rows.time[places])


def _time_bins(part: Part, times: Floats) -> Integers:
    return binned(part.column.domain.to_unit(times), _TIME_BINS)[0]


def _count_by_time(part: Part, fence: Fence) -> Integers:
    _, sides, bins = _far(part, fence)
    counts = np.bincount(sides * _TIME_BINS + bins, minlength=3 * _TIME_BINS).reshape(3, -1)
    counts[0] = np.bincount(_time_bins(part, part.column.rows.time), minlength=_TIME_BINS)
    return counts


def _without_spikes(part: Part, fence: Fence, is_shared: NDArray[np.bool_]) -> Part:
    rows, (places, sides, bins) = part.column.rows, _far(part, fence)
    subject = np.searchsorted(rows.offsets, places, "right") - 1
    before, after = np.maximum(places - 1, rows.offsets[subject]), np.minimum(places + 1, rows.offsets[subject + 1] - 1)
    distances = np.abs(part.screened[[before, after, places]] - fence.centre)
    is_spike = (before == after) | (distances[2] > _SPIKE * distances.min(axis=0))
    # Codes for missing values come in runs, in which none is a spike.
    has_near = np.bincount(subject, minlength=len(part.ids))[subject] < np.diff(rows.offsets)[subject]
    is_run = (rows.value[places] == rows.value[before]) & (rows.value[places] == rows.value[after])
    is_spike |= (distances[2] > ABSURD * fence.spread) & (has_near | is_run)
    trust = np.ones(len(part.screened)) if part.column.trust is None else part.column.trust.copy()
    trust[places[is_spike & ~is_shared[sides, bins]]] = 0
    return part.changed({"trust": trust})
