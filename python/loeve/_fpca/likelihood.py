"""Runs the core's likelihood fit on curves that are in this process's memory."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import Floats
from .._engine import engine
from .._progress import Progress
from .._spline import Splines
from .grid import GridMoments
from .model import Model
from .training import Estimate

Sums = dict[str, Any]

_CALIBRATION_INTERVALS = 22


class LocalSums:
    """The sums over subjects that the fit asks for. It keeps the rows for one basis at a time."""

    def __init__(self, curves: tuple[Any, ...], n_threads: int) -> None:
        self._curves, self._n_threads = curves, n_threads
        self._knots: Floats = np.empty(0)
        self._cached: Any = None

    def census(self) -> Sums:
        return engine.take_census(self._curves, self._n_threads)

    def start(self, knots: Floats) -> Sums:
        return engine.likelihood_start_sums(self._rows(knots), knots, self._n_threads)

    def iteration(self, knots: Floats, model: dict[str, Any]) -> Sums:
        return engine.likelihood_sums(self._rows(knots), model, self._n_threads)

    def _make_rows(self, knots: Floats) -> dict[str, Any]:
        return engine.likelihood_rows(self._curves, knots, self._n_threads)

    def _rows(self, knots: Floats) -> dict[str, Any]:
        if not np.array_equal(knots, self._knots):
            self._cached = None  # so that two sets of rows are never in memory together
            self._cached, self._knots = self._make_rows(knots), knots
        return self._cached


class GridSums(LocalSums):
    """The same sums for subjects on one grid, at a cost that does not grow with their number.

    The sums depend on such subjects only through their mean and covariance, so a few stand-ins that have the same
    two moments give them exactly, once they are weighted up.
    """

    def __init__(self, moments: GridMoments, n_threads: int) -> None:
        super().__init__((), n_threads)
        self._moments, self._weight = moments, 1.0
        self.centre = float(moments.mean.mean())
        self.scale = float(np.sqrt(moments.mean.var() + moments.trace / len(moments.u)))

    def census(self) -> Sums:
        one = engine.take_census(self._argument(self._moments.mean[None]), 1)
        return one | {name: one[name] * self._moments.n for name in ("counts", "lags", "n_subjects")}

    def start(self, knots: Floats) -> Sums:
        return self._weighted(super().start(knots))

    def iteration(self, knots: Floats, model: dict[str, Any]) -> Sums:
        return self._weighted(super().iteration(knots, model))

    def _weighted(self, sums: Sums) -> Sums:
        return {name: self._weight * value for name, value in sums.items()}

    def _argument(self, values: Floats) -> tuple[Any, ...]:
        offsets, times = np.arange(len(values) + 1) * values.shape[1], np.tile(self._moments.u, len(values))
        return offsets, times, values.ravel(), (0, 1), (self.centre, self.scale)

    def _make_rows(self, knots: Floats) -> dict[str, Any]:
        moments, splines = self._moments, Splines(knots, 3)
        root = moments.root_within(splines.values(moments.u, np.eye(splines.size)))
        shrink, n_pairs = (moments.n - 1) / moments.n, root.shape[1]
        steps = np.sqrt(shrink * n_pairs) * root.T
        rows = engine.likelihood_rows(self._argument(moments.mean + np.r_[steps, -steps]), knots, self._n_threads)
        rows["leftover_squares"] += 2 * n_pairs * shrink * max(moments.trace - np.sum(root**2), 0) / self.scale**2
        self._weight = moments.n / (2 * n_pairs)
        return rows


def fit_likelihood(sums: LocalSums, centre: float, scale: float, progress: Progress) -> Estimate:
    fit = engine.likelihood_fit(sums.census(), sums.start, sums.iteration, progress.update)
    splines = Splines(fit["knots"], 3)
    parts = (fit[name] for name in ("eigenvalues", "eigenfunctions", "uncertainty", "noise_variance"))
    model = Model(splines, fit["mean"], splines, *parts).finished(centre, scale)
    tuning = {name: np.array([trial[name] for trial in fit["trials"]]) for name in fit["trials"][0]}
    tuning["chosen"] = np.arange(len(fit["trials"])) == fit["chosen"]
    converged = bool(tuning["converged"][fit["chosen"]])
    return Estimate("penalised likelihood", model, tuning, converged, int(tuning["n_iterations"].sum()))


def calibrate(model: Model, sums: LocalSums, census: Sums, known_noise: float = 0) -> Model:
    """Give another estimator's covariance the noise, and the allowance for its errors, that make its bands honest.

    Both are the likeliest for the residuals behind `sums`, which have unit variance. A `known_noise` above 0 is kept.
    """
    if not model.rank:
        return model
    coarse = Splines.for_times(census, _CALIBRATION_INTERVALS)
    # Points in every knot interval of both bases, through which each is fitted to the other.
    breaks = np.unique(np.r_[coarse.knots, model.splines.knots])
    u = np.interp(np.arange(4 * len(breaks) - 3) / 4, np.arange(len(breaks)), breaks)
    count = min(model.rank, coarse.size)
    root = model.splines.values(u, model.eigenfunctions[:, :count] * np.sqrt(model.eigenvalues[:count]))
    found = engine.likelihood_calibrate(census, sums.iteration, coarse.knots, coarse.fit(u, root), known_noise)
    carried = model.splines.fit(u, coarse.values(u, np.eye(coarse.size)))
    of_mean = model.eigenfunctions * model.eigenvalues.clip(0) @ model.eigenfunctions.T / census["n_subjects"]
    return replace(
        model, uncertainty=carried @ found["remainder"] @ carried.T + of_mean, noise_variance=found["noise_variance"]
    )
