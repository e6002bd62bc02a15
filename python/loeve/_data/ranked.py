"""A few hundred of a quantity's order statistics, which stand for its whole distribution."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .._base.checks import Floats, Integers

_EVEN_STEPS = 200
_GROWTH = 1.2  # from one rank to the next, near either end


@lru_cache
def kept_ranks(n: int) -> Integers:
    """They are symmetric, so that changing the values' sign mirrors them."""
    if not n:
        return np.empty(0, np.int64)
    even = np.arange(_EVEN_STEPS // 2 + 1) * (n - 1) // _EVEN_STEPS
    near_end = (_GROWTH ** np.arange(np.log(n / 2) / np.log(_GROWTH))).astype(np.int64)
    lower = np.r_[even, near_end]
    return np.unique(np.r_[lower, n - 1 - lower])


def evenly_spread(n: int) -> Floats:
    """Return points on [0, 1) in steps of the golden ratio, which fall into time with no pattern."""
    return np.arange(n) * (5**0.5 - 1) / 2 % 1


@dataclass(frozen=True, eq=False)
class Ranked:
    n: int
    values: Floats  # ascending, at the `ranks`

    @staticmethod
    def of(values: Floats) -> "Ranked":
        return Ranked(len(values), np.sort(values)[kept_ranks(len(values))])

    @property
    def ranks(self) -> Integers:
        """How many values come before each."""
        return kept_ranks(self.n)

    def __neg__(self) -> "Ranked":
        return Ranked(self.n, -self.values[::-1])

    def quantiles(self, shares: Floats | list[float]) -> Floats:
        """Each is one of the values. They are rounded toward the nearer end."""
        shares = np.asarray(shares)
        lower = np.searchsorted(self.ranks, np.minimum(shares, 1 - shares) * (self.n - 1) + 1e-6, "right") - 1
        return self.values[np.where(shares <= 0.5, lower, -1 - lower)]


@dataclass(frozen=True)
class Spread:
    centre: float  # the quartiles' midpoint
    iqr: float  # the interquartile range, or the step if that is more
    step: float  # between values, where many are tied as counts are, and otherwise 0

    @staticmethod
    def of(ranked: Ranked) -> "Spread":
        quantiles = ranked.quantiles([0, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1])
        gaps = np.diff(quantiles)
        step = 0 if gaps[2:-2].all() or not gaps.any() else gaps[gaps > 0].min()
        return Spread(
            float(quantiles[3] + quantiles[5]) / 2, float(max(quantiles[5] - quantiles[3], step)), float(step)
        )
