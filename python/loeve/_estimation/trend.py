"""Straight lines through the pooled rows in narrow bins of time. They add across blocks, and follow any mean."""

from dataclasses import dataclass

import numpy as np

from .._base.checks import Floats, Integers
from .._base.frozen import Frozen

_BINS = 256
_EDGE = 0.382  # keeps the bins' edges off round times
_FEWEST_FREE_ROWS = 20
# Residuals with less than this share of the values' variance are the lines' own error.
_NO_RESIDUAL = 1e-9
_ONE_TIME = 1e-12  # a variance of the times within a bin, in bins


@dataclass(frozen=True, eq=False)
class Trend(Frozen):
    sums: Floats  # 6 x bins: of 1, x, x^2, y, x y and y^2, where x is the time within the bin

    @staticmethod
    def of(u: Floats, y: Floats, n_bins: int = _BINS) -> "Trend":
        bins, x = binned(u, n_bins)
        return Trend(np.array([np.bincount(bins, terms, n_bins) for terms in (None, x, x * x, y, x * y, y * y)], float))

    def __add__(self, other: "Trend") -> "Trend":
        return Trend(self.sums + other.sums)

    def less(self, offset: float) -> "Trend":
        n, x, xx, y, xy, yy = self.sums
        return Trend(np.array([n, x, xx, y - offset * n, xy - offset * x, yy - offset * (2 * y - offset * n)]))

    @property
    def is_exact(self) -> bool:
        """Whether all subjects lie on one curve."""
        _, _, _, y, _, yy = self.sums.sum(axis=1) / max(self.sums[0].sum(), 1)
        return self._residual_variance() <= _NO_RESIDUAL * max(yy - y * y, 0)

    def residuals(self, u: Floats, y: Floats) -> Floats:
        bins, x = binned(u, self.sums.shape[1])
        centre, level, slope = self._lines()
        return y - level[bins] - slope[bins] * (x - centre[bins])

    @property
    def centres(self) -> Floats:
        n_bins = self.sums.shape[1]
        return ((np.arange(n_bins) + self._lines()[0] - _EDGE) / (n_bins - 1)).clip(0, 1)

    def misfit(self, mean: Floats) -> float:
        """Return a mean's squared error at the `centres`, beyond chance, over the residuals' variance."""
        n = self.sums[0]
        variance = self._residual_variance()
        squares = n @ (self._lines()[1] - mean) ** 2 / variance
        return float(squares - 3 * np.count_nonzero(n)) / n.sum() if np.isfinite(variance) else 0

    def _lines(self) -> tuple[Floats, Floats, Floats]:
        _, x, xx, y, xy, _ = self.sums / self.sums[0].clip(1)
        return x, y, (xy - x * y) / np.where(xx - x * x > _ONE_TIME, xx - x * x, np.inf)

    def _residual_variance(self) -> float:
        n, _, _, y, xy, yy = self.sums
        centre, level, slope = self._lines()
        n_free = n.sum() - np.count_nonzero(n) - np.count_nonzero(slope)
        return np.sum(yy - level * y - slope * (xy - centre * y)) / n_free if n_free >= _FEWEST_FREE_ROWS else np.inf


def binned(u: Floats, n_bins: int) -> tuple[Integers, Floats]:
    """Return each time's bin, and its place within that."""
    x = u * (n_bins - 1) + _EDGE
    bins = x.astype(np.int64)
    return bins, x - bins
