"""Runs the core's likelihood fit on curves that are in this process's memory."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._checks import Floats
from .._engine import engine
from .._progress import Progress
from .._results import Columns
from .._spline import Splines
from .effects import Design
from .grid import GridMoments
from .model import Model
from .training import Estimate

Sums = dict[str, Any]

_CALIBRATION_INTERVALS = 22


class LocalSums:
    """The sums over subjects that the fit asks for. It keeps each marker's rows for one basis at a time."""

    def __init__(self, markers: list[tuple[Any, ...]], n_threads: int, covariates: Floats | None = None) -> None:
        self._markers, self._n_threads, self._covariates = markers, n_threads, covariates
        self._cached: dict[int, tuple[Floats, Any]] = {}

    @property
    def n_subjects(self) -> int:
        return int(np.count_nonzero(sum(np.diff(offsets) for offsets, *_ in self._markers)))

    @cached_property
    def study(self) -> Sums:
        return {
            "censuses": [engine.take_census(marker, self._n_threads) for marker in self._markers],
            "n_subjects": self.n_subjects,
            "n_covariates": 0 if self._covariates is None else self._covariates.shape[1],
        }

    def start(self, marker: int, knots: Floats) -> Sums:
        return engine.likelihood_start_sums(self._rows(marker, knots), knots, self._n_threads)

    def iteration(self, models: list[dict[str, Any]]) -> Sums:
        rows = [self._rows(model["marker"], model["knots"]) for model in models]
        covariates = np.empty((len(rows[0]["offsets"]) - 1, 0)) if self._covariates is None else self._covariates
        return engine.likelihood_sums(rows, covariates, models, self._n_threads)

    def _make_rows(self, marker: int, knots: Floats) -> dict[str, Any]:
        return engine.likelihood_rows(self._markers[marker], np.empty(0), knots, self._n_threads)

    def _rows(self, marker: int, knots: Floats) -> dict[str, Any]:
        if marker not in self._cached or not np.array_equal(knots, self._cached[marker][0]):
            self._cached.pop(marker, None)  # so that two sets of rows are never in memory together
            self._cached[marker] = knots, self._make_rows(marker, knots)
        return self._cached[marker][1]


class GridSums(LocalSums):
    """The same sums for subjects on one grid, at a cost that does not grow with their number.

    The sums depend on such subjects only through their mean and covariance, so a few stand-ins that have the same
    two moments give them exactly, once they are weighted up.
    """

    def __init__(self, moments: GridMoments, n_threads: int) -> None:
        super().__init__([], n_threads)
        self._moments, self._weight = moments, 1.0
        self.centre = float(moments.mean.mean())
        self.scale = float(np.sqrt(moments.mean.var() + moments.trace / len(moments.u)))

    @cached_property
    def study(self) -> Sums:
        one = engine.take_census(self._argument(self._moments.mean[None]), 1)
        census = one | {name: one[name] * self._moments.n for name in ("counts", "lags", "n_subjects")}
        return {"censuses": [census], "n_subjects": self._moments.n, "n_covariates": 0}

    def start(self, marker: int, knots: Floats) -> Sums:
        return self._weighted(super().start(marker, knots))

    def iteration(self, models: list[dict[str, Any]]) -> Sums:
        sums = super().iteration(models)
        return {"markers": [self._weighted(sums.pop("markers")[0])]} | self._weighted(sums)

    def _weighted(self, sums: Sums) -> Sums:
        return {name: self._weight * value for name, value in sums.items()}

    def _argument(self, values: Floats) -> tuple[Any, ...]:
        offsets, times = np.arange(len(values) + 1) * values.shape[1], np.tile(self._moments.u, len(values))
        return offsets, times, values.ravel(), (0, 1), (self.centre, self.scale)

    def _make_rows(self, marker: int, knots: Floats) -> dict[str, Any]:
        moments, splines = self._moments, Splines(knots, 3)
        root = moments.root_within(splines.values(moments.u, np.eye(splines.size)))
        shrink, n_pairs = (moments.n - 1) / moments.n, root.shape[1]
        steps = np.sqrt(shrink * n_pairs) * root.T
        stand_ins = self._argument(moments.mean + np.r_[steps, -steps])
        rows = engine.likelihood_rows(stand_ins, np.empty(0), knots, self._n_threads)
        rows["leftover_squares"] += 2 * n_pairs * shrink * max(moments.trace - np.sum(root**2), 0) / self.scale**2
        self._weight = moments.n / (2 * n_pairs)
        return rows


class Run(NamedTuple):
    tuning: Columns
    converged: bool
    n_iterations: int


def fit_markers(sums: LocalSums, progress: Progress) -> tuple[list[dict[str, Any]], Run]:
    fit = engine.likelihood_fit(sums.study, sums.start, sums.iteration, progress.update)
    tuning = {name: np.array([trial[name] for trial in fit["trials"]]) for name in fit["trials"][0]}
    tuning["chosen"] = np.arange(len(fit["trials"])) == fit["chosen"]
    return fit["markers"], Run(tuning, bool(tuning["converged"][fit["chosen"]]), int(tuning["n_iterations"].sum()))


def fit_likelihood(
    sums: LocalSums, centre: float, scale: float, progress: Progress, design: Design | None = None
) -> Estimate:
    (fit,), run = fit_markers(sums, progress)
    splines, effects, mean, uncertainty = Splines(fit["state"]["knots"], 3), None, fit["mean"], fit["uncertainty"]
    if design:
        effects, mean, of_effects = design.effects(fit["effects"], scale)
        uncertainty = uncertainty + of_effects
    values, functions = splines.eigenpairs(fit["components"] @ fit["components"].T + fit["remainder"])
    model = Model(splines, mean, splines, values.clip(0), functions, uncertainty, fit["noise_variance"])
    return Estimate("penalised likelihood", model.finished(centre, scale), *run, effects=effects)


def calibrate(model: Model, sums: LocalSums, known_noise: float = 0) -> Model:
    """Give another estimator's covariance the noise, and the allowance for its errors, that make its bands honest.

    Both are the likeliest for the residuals behind `sums`, which have unit variance. A `known_noise` above 0 is kept.
    """
    if not model.rank:
        return model
    (census,) = sums.study["censuses"]
    coarse = Splines.for_times(census, _CALIBRATION_INTERVALS)
    # Points in every knot interval of both bases, through which each is fitted to the other.
    breaks = np.unique(np.r_[coarse.knots, model.splines.knots])
    u = np.interp(np.arange(4 * len(breaks) - 3) / 4, np.arange(len(breaks)), breaks)
    count = min(model.rank, coarse.size)
    root = model.splines.values(u, model.eigenfunctions[:, :count] * np.sqrt(model.eigenvalues[:count]))
    found = engine.likelihood_calibrate(sums.study, sums.iteration, coarse.knots, coarse.fit(u, root), known_noise)
    carried = model.splines.fit(u, coarse.values(u, np.eye(coarse.size)))
    of_mean = model.eigenfunctions * model.eigenvalues.clip(0) @ model.eigenfunctions.T / census["n_subjects"]
    return replace(
        model, uncertainty=carried @ found["remainder"] @ carried.T + of_mean, noise_variance=found["noise_variance"]
    )
