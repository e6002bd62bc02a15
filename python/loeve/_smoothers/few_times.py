"""The plain moments of curves that are seen at only a few times, between which there is nothing to smooth."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.frozen import Frozen
from .._base.messages import InputError
from .._base.progress import Progress
from .._data.visit_times import ENOUGH_REPLICATES, FEW_TIMES, SAME_TIME, VisitTimes
from .._engine.types import CurvesArgument
from .._estimation.estimator import Estimate, Estimator
from .._estimation.notes import NO_VARIATION
from .._estimation.training import MarkerInMemory, Training
from .._likelihood.estimator import Likelihood
from .._model.process import Process
from .._model.splines import Splines

_METHOD = "moments at the few visit times"
_ROUNDING = 1e-13  # of the values' mean square


@dataclass(frozen=True, eq=False)
class VisitMoments(Frozen):
    u: Floats
    rows: Floats  # 3 x times: the sums of 1, y and y^2
    pairs: Floats  # 3 x times x times: over ordered pairs (y, z) of one subject's rows, the sums of 1, y and y z
    subjects: Floats  # times x times: how many have such a pair
    seen: Floats  # how many have a row at each time

    def __post_init__(self) -> None:
        super().__post_init__()
        n = len(self.u)
        if (self.rows.shape, self.pairs.shape, self.subjects.shape, self.seen.shape) != (
            (3, n),
            (3, n, n),
            (n, n),
            (n,),
        ):
            raise ValueError("the moments' parts have shapes that do not agree")

    @staticmethod
    def of(curves: CurvesArgument, visit_times: VisitTimes) -> "VisitMoments | None":
        u = visit_times.few_times
        if u is None or not len(u):
            return None
        offsets, time, value, (start, length), (centre, scale) = curves
        n = len(offsets) - 1
        place = _nearest(u, (time - start) / length)
        y = (value - centre) / scale
        cells = np.repeat(np.arange(n), np.diff(offsets)) * len(u) + place
        counts, sums = (np.bincount(cells, terms, n * len(u)).reshape(n, -1) for terms in (np.ones(len(y)), y))
        rows = np.array([counts.sum(axis=0), sums.sum(axis=0), np.bincount(place, y * y, len(u))])
        products = np.array([counts.T @ counts, sums.T @ counts, sums.T @ sums])
        is_seen = counts.clip(max=1)
        subjects = is_seen.T @ is_seen - np.diag(np.sum(counts == 1, axis=0))
        return VisitMoments(u, rows, products - rows[:, :, None] * np.eye(len(u)), subjects, is_seen.sum(axis=0))

    def less(self, offset: float) -> "VisitMoments":
        n, y, squares = self.rows
        n_pairs, first, products = self.pairs
        rows = n, y - offset * n, squares - 2 * offset * y + offset**2 * n
        pairs = n_pairs, first - offset * n_pairs, products - offset * (first + first.T) + offset**2 * n_pairs
        return replace(self, rows=np.array(rows), pairs=np.array(pairs))

    def merged(self, other: "VisitMoments") -> "VisitMoments | None":
        """Return None if together they have more than a few times."""
        both = np.sort(np.r_[self.u, other.u])
        u = both[np.r_[True, np.diff(both) > SAME_TIME]]
        if len(u) > FEW_TIMES:
            return None
        mine, theirs = (np.eye(len(u))[_nearest(u, each.u)] for each in (self, other))
        return VisitMoments(
            u,
            self.rows @ mine + other.rows @ theirs,
            mine.T @ self.pairs @ mine + theirs.T @ other.pairs @ theirs,
            mine.T @ self.subjects @ mine + theirs.T @ other.subjects @ theirs,
            self.seen @ mine + other.seen @ theirs,
        )

    def recentred(self) -> "VisitMoments":
        """Return moments with the same estimate, but without each pair of times' own sum of values.

        That sum less the time's is the value of a lone subject who missed the other visit.
        """
        n_pairs = self.pairs[0]
        mean = self._mean
        pairs = n_pairs, n_pairs * mean[:, None], self._centred_products + n_pairs * np.outer(mean, mean)
        return replace(self, pairs=np.array(pairs))

    @property
    def _mean(self) -> Floats:
        return self.rows[1] / self.rows[0].clip(1)

    @property
    def _centred_products(self) -> Floats:
        n_pairs, first, products = self.pairs
        mean = self._mean
        return products - first * mean - first.T * mean[:, None] + n_pairs * np.outer(mean, mean)

    def estimate(self, centre: float, scale: float) -> Estimate | None:
        """Return None if some pair of times has too few subjects for its covariance."""
        n, y, squares = self.rows
        n_pairs = self.pairs[0]
        apart = ~np.eye(len(n), dtype=bool)
        mean = self._mean
        if len(n) < 2 or min(n.min(), n_pairs[apart].min()) < 2:
            return None
        centred = self._centred_products
        total = np.where(apart, centred / (n_pairs - 1).clip(1), (squares - y * mean) / (n - 1))
        if total.trace() <= _ROUNDING * np.sum(squares / n):
            raise InputError(NO_VARIATION)
        least = max(np.linalg.eigvalsh(total)[0], 0)
        noise = least / 2
        replicates = n_pairs.diagonal()
        if replicates.sum() >= 2 * ENOUGH_REPLICATES:
            noise = np.clip((replicates @ total.diagonal() - centred.trace()) / replicates.sum(), 0, least)
        splines = Splines.through(self.u, 1)
        covariance = splines.fit(self.u, splines.fit(self.u, total - noise * np.eye(len(n))).T)
        of_mean = splines.fit(self.u, splines.fit(self.u, np.diag(total.diagonal() / n)).T)
        process = Process(splines, splines.fit(self.u, mean), splines, *splines.eigenpairs(covariance), of_mean, 0.0)
        return Estimate(
            _METHOD, replace(process, noise_variance=float(noise)).finished(centre, scale), tuned=PlainMoments()
        )


@dataclass(frozen=True)
class PlainMoments(Estimator):
    """It is only asked for refits, and a resample may have too few subjects at some time."""

    def estimate(self, training: Training, progress: Progress) -> list[Estimate]:
        plain = plain_moments(training.markers_in_memory[0])
        return [plain] if plain else Likelihood(robust=False).estimate(training, progress)


def plain_moments(marker: MarkerInMemory) -> Estimate | None:
    moments = VisitMoments.of(marker.argument, marker.visit_times)
    return moments.estimate(*marker.standardisation) if moments else None


def _nearest(times: Floats, u: Floats) -> Any:
    return np.searchsorted((times[1:] + times[:-1]) / 2, u)
