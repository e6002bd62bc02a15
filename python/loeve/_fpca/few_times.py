"""The plain moments of curves that are seen at only a few times, between which there is nothing to smooth."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import Floats
from .._curves.census import ENOUGH_REPLICATES, Census
from .._results import Frozen
from .._spline import Splines
from .model import Model
from .training import NO_VARIATION, Estimate

METHOD = "moments at the few visit times"
_ROUNDING = 1e-13  # of the values' mean square


@dataclass(frozen=True, eq=False)
class VisitMoments(Frozen):
    u: Floats
    rows: Floats  # 3 x times: the sums of 1, y and y^2
    pairs: Floats  # 3 x times x times: over ordered pairs (y, z) of one subject's rows, the sums of 1, y and y z

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.rows.shape, self.pairs.shape) != ((3, len(self.u)), (3, len(self.u), len(self.u))):
            raise ValueError("the moments' parts have shapes that do not agree")

    @staticmethod
    def of(argument: tuple[Any, ...], census: Census) -> "VisitMoments | None":
        if (u := census.few_times) is None or not len(u):
            return None
        offsets, time, value, (start, length), (centre, scale) = argument
        n, place, y = len(offsets) - 1, _nearest(u, (time - start) / length), (value - centre) / scale
        cells = np.repeat(np.arange(n), np.diff(offsets)) * len(u) + place
        counts, sums = (np.bincount(cells, terms, n * len(u)).reshape(n, -1) for terms in (np.ones(len(y)), y))
        rows = np.array([counts.sum(axis=0), sums.sum(axis=0), np.bincount(place, y * y, len(u))])
        products = np.array([counts.T @ counts, sums.T @ counts, sums.T @ sums])
        return VisitMoments(u, rows, products - rows[:, :, None] * np.eye(len(u)))

    def less(self, offset: float) -> "VisitMoments":
        (n, y, squares), (n_pairs, first, products) = self.rows, self.pairs
        rows = n, y - offset * n, squares - 2 * offset * y + offset**2 * n
        pairs = n_pairs, first - offset * n_pairs, products - offset * (first + first.T) + offset**2 * n_pairs
        return VisitMoments(self.u, np.array(rows), np.array(pairs))

    def merged(self, other: "VisitMoments", u: Floats) -> "VisitMoments":
        """`u` has the times of both."""
        mine, theirs = (np.eye(len(u))[_nearest(u, each.u)] for each in (self, other))
        pairs = mine.T @ self.pairs @ mine + theirs.T @ other.pairs @ theirs
        return VisitMoments(u, self.rows @ mine + other.rows @ theirs, pairs)

    def estimate(self, centre: float, scale: float) -> Estimate | None:
        """Return None if some pair of times has too few subjects for its covariance."""
        (n, y, squares), (n_pairs, first, products) = self.rows, self.pairs
        apart, mean = ~np.eye(len(n), dtype=bool), y / n.clip(1)
        if len(n) < 2 or min(n.min(), n_pairs[apart].min()) < 2:
            return None
        centred = products - first * mean - first.T * mean[:, None] + n_pairs * np.outer(mean, mean)
        total = np.where(apart, centred / (n_pairs - 1).clip(1), (squares - y * mean) / (n - 1))
        if total.trace() <= _ROUNDING * np.sum(squares / n):
            raise ValueError(NO_VARIATION)
        least = max(np.linalg.eigvalsh(total)[0], 0)
        noise, replicates = least / 2, n_pairs.diagonal()
        if replicates.sum() >= 2 * ENOUGH_REPLICATES:
            noise = np.clip((replicates @ total.diagonal() - centred.trace()) / replicates.sum(), 0, least)
        splines = Splines.through(self.u, 1)
        covariance = splines.fit(self.u, splines.fit(self.u, total - noise * np.eye(len(n))).T)
        of_mean = splines.fit(self.u, splines.fit(self.u, np.diag(total.diagonal() / n)).T)
        model = Model(splines, splines.fit(self.u, mean), splines, *splines.eigenpairs(covariance), of_mean, 0.0)
        return Estimate(METHOD, replace(model, noise_variance=float(noise)).finished(centre, scale))


def _nearest(times: Floats, u: Floats) -> Any:
    return np.searchsorted((times[1:] + times[:-1]) / 2, u)
