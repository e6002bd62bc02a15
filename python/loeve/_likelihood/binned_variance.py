"""How the variance of standardised residuals depends on one variable, from sums in its bins."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._base.checks import Floats

BINS_PER_INTERVAL = 4
# A smaller standard deviation of the log variance over the rows is not worth a model, however evident.
_LEAST_TREND = 0.2
# Prior standard deviations of the log variance's first and second differences between nodes.
_STEP = 1.5
_BEND = 0.4
_NEWTON_STEPS = 8


class TrendTest(NamedTuple):
    """Of a line and a parabola in the variable's ranks."""

    size: float  # relative to the mean variance
    statistic: float  # of a score test, on two degrees of freedom


@dataclass(frozen=True, eq=False)
class BinnedVariance:
    sums: Floats  # for each bin: of the weights, of those times z^2, and of the squares of weight * (z^2 - 1)

    @staticmethod
    def of(u: Floats, squares: Floats, weights: Floats, n_intervals: int) -> "BinnedVariance":
        """Bin linearly, so that the sums are continuous in `u`, which is on [0, 1]."""
        last = n_intervals * BINS_PER_INTERVAL
        place = u * last
        below = np.minimum(place.astype(np.int64), last - 1)
        place -= below
        weighted = weights * squares
        sums = np.zeros((3, last + 1))
        for total, terms in zip(sums, (weights, weighted, (weighted - weights) ** 2), strict=True):
            above = np.bincount(below, terms * place, last)
            total[:-1] += np.bincount(below, terms, last) - above
            total[1:] += above
        return BinnedVariance(sums.clip(0))

    def __add__(self, other: "BinnedVariance") -> "BinnedVariance":
        return BinnedVariance(self.sums + other.sums)

    @cached_property
    def trend_test(self) -> TrendTest:
        weights, seen, scatter = self.sums
        if np.count_nonzero(weights) < 3 or not seen.sum():
            return TrendTest(0, 0)
        shares = weights / weights.sum()
        powers = np.vander(np.cumsum(shares) - shares / 2, 3, increasing=True)
        trends = (powers @ np.linalg.pinv(np.linalg.qr(powers * np.sqrt(shares)[:, None])[1]))[:, 1:]
        score = seen @ trends
        statistic = score @ np.linalg.pinv(trends.T * scatter @ trends) @ score
        size = float(np.linalg.norm(score) / seen.sum())
        return TrendTest(size, statistic) if size > _LEAST_TREND else TrendTest(0, 0)

    def logs(self, n_nodes: int) -> Floats:
        """Return the log variance at even nodes, by a penalised gamma regression."""
        weights, seen, scatter = self.sums
        nodes = np.arange(n_nodes)
        bins = np.arange(len(weights)) / BINS_PER_INTERVAL
        hats = (1 - np.abs(bins[:, None] - nodes)).clip(0)
        steps, bends = (np.diff(np.eye(n_nodes), order, axis=0) for order in (1, 2))
        prior = (steps.T @ steps / _STEP**2 + bends.T @ bends / _BEND**2) * min(scatter.sum() / weights.sum(), 10)
        logs = np.zeros(n_nodes)
        for _ in range(_NEWTON_STEPS):
            expected = seen * np.exp(-hats @ logs)
            information = hats.T * np.maximum(expected, weights) @ hats + prior
            logs += np.linalg.solve(information, hats.T @ (expected - weights) - prior @ logs)
        # Beyond the data, it stays where they left it.
        used = np.flatnonzero(weights @ hats > 1e-9 * weights.sum())
        return logs[nodes.clip(used[0], used[-1])]
