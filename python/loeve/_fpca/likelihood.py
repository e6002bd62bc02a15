"""Runs the core's likelihood fit on sums over subjects."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._checks import Floats
from .._data.census import Census
from .._engine import engine
from .._progress import Progress
from .._results import Columns
from .._spline import Splines
from .effects import Design
from .grid import GridMoments
from .model import Model
from .parts import Local, Part, Parts, Sums
from .pilot import drawn, n_drawn
from .training import Estimate

_CALIBRATION_INTERVALS = 22
_CLEAR_REMAINDER = 0.1  # of the noise variance
_PILOT_SUBJECTS, _LARGEST_PILOT = 10_000, 1 / 8


class Run(NamedTuple):
    tuning: Columns
    converged: bool
    n_iterations: int

    @staticmethod
    def of(found: Sums) -> "Run":
        trials = found["trials"]
        tuning = {name: np.array([trial[name] for trial in trials]) for name in trials[0]}
        tuning["chosen"] = np.arange(len(trials)) == found["chosen"]
        return Run(tuning, bool(tuning["converged"][found["chosen"]]), int(tuning["n_iterations"].sum()))


def study_of(parts: Parts, n_covariates: int = 0) -> Sums:
    study = parts.total(Part.census)
    return study | {"censuses": [vars(census) for census in study["censuses"]], "n_covariates": n_covariates}


def standardisation_of(parts: Parts, near: float) -> tuple[float, float]:
    """Return the trusted values' mean and standard deviation."""
    count, total, squares = parts.total(Part.moments, near)
    return float(near + total / count), float(np.sqrt(max(squares / count - (total / count) ** 2, 0))) or 1.0


def search(parts: Parts, study: Sums, progress: Progress) -> Sums:
    if states := _pilot_states(parts, study):
        return engine.likelihood_refit(study, states, True, *_callbacks(parts, progress))
    return engine.likelihood_fit(study, *_callbacks(parts, progress))


def _pilot_states(parts: Parts, study: Sums) -> list[Sums] | None:
    """Return the fit to a sample of a large study, if that can shorten the way without changing where it ends."""
    share = 2.0 ** round(np.log2(_PILOT_SUBJECTS / study["n_subjects"]))  # which scales the census without rounding
    n_subjects = share * study["n_subjects"]
    # Where many subjects are exactly alike, they are all drawn or none is.
    if share > _LARGEST_PILOT or not 0.5 < parts.total(n_drawn, share) / n_subjects < 2:
        return None
    # The census is the whole study's, so that the bases are too.
    censuses = [vars(Census(**census).scaled(share)) for census in study["censuses"]]
    smaller = study | {"censuses": censuses, "n_subjects": n_subjects}
    pilot = engine.likelihood_fit(smaller, *_callbacks(Local(parts.total(drawn, share)), Progress("", False)))
    states = [marker["state"] for marker in pilot["markers"]]
    # Components that a pilot is too small to tell from its residual processes seldom come back.
    variances = [state["model"]["variances"] for state in states]
    return states if all(own[1:].sum() < _CLEAR_REMAINDER * own[0] for own in variances) else None


def _callbacks(parts: Parts, progress: Progress) -> tuple[Any, ...]:
    return partial(parts.total, Part.start), partial(parts.total, Part.iteration), progress.update


@dataclass(frozen=True)
class Likelihood:
    """A fit to one marker, from which another can go on."""

    parts: Parts
    standardisation: tuple[float, float]
    study: Sums
    design: Design | None
    progress: Progress
    marker: Sums
    run: Run

    @staticmethod
    def of(
        parts: Parts, near: float, design: Design | None, progress: Progress, study: Sums | None = None
    ) -> "Likelihood":
        """Search from the start. `near` is any typical value."""
        standardisation = standardisation_of(parts, near)
        parts = parts.map(Part.changed, {"standardisation": standardisation})
        study = study or study_of(parts, design.n_terms if design else 0)
        found = search(parts, study, progress)
        return Likelihood(parts, standardisation, study, design, progress, found["markers"][0], Run.of(found))

    @property
    def census(self) -> Census:
        return Census(**self.study["censuses"][0])

    def restarted(self, parts: Parts, near: float) -> "Likelihood":
        fit = Likelihood.of(parts, near, self.design, self.progress, self.study)
        return replace(fit, run=fit.run._replace(n_iterations=self.run.n_iterations + fit.run.n_iterations))

    def resumed(self, parts: Parts, noise_factor: float = 1) -> "Likelihood":
        """Fit parts that differ a little, and are standardised alike."""
        state = self.marker["state"]
        variances = state["model"]["variances"].copy()
        variances[0] *= noise_factor
        state = state | {"model": state["model"] | {"variances": variances}}
        found = engine.likelihood_refit(self.study, [state], False, *_callbacks(parts, self.progress))
        run = Run.of(found)
        run = Run(self.run.tuning, run.converged, self.run.n_iterations + run.n_iterations)
        return replace(self, parts=parts, marker=found["markers"][0], run=run)

    def estimate(self) -> Estimate:
        return _estimate(self.marker, self.run, self.standardisation, self.design)


def _estimate(marker: Sums, run: Run, standardisation: tuple[float, float], design: Design | None) -> Estimate:
    splines, effects = Splines(marker["state"]["knots"], 3), None
    mean, uncertainty = marker["mean"], marker["uncertainty"]
    if design:
        effects, mean, of_effects = design.effects(marker["effects"], standardisation[1])
        uncertainty = uncertainty + of_effects
    values, functions = splines.eigenpairs(marker["components"] @ marker["components"].T + marker["remainder"])
    model = Model(splines, mean, splines, values.clip(0), functions, uncertainty, marker["noise_variance"])
    return Estimate("penalised likelihood", model.finished(*standardisation), *run, effects=effects)


class _StandIns:
    """The sums for subjects on one grid, at a cost that does not grow with their number.

    The sums depend on such subjects only through their mean and covariance, so a few stand-ins that have the same
    two moments give them exactly, once they are weighted up.
    """

    def __init__(self, moments: GridMoments, n_threads: int) -> None:
        self._moments, self._n_threads = moments, n_threads
        centre, variance = moments.mean.mean(), moments.mean.var() + moments.trace / len(moments.u)
        self.standardisation = float(centre), float(np.sqrt(variance))
        self._made: dict[bytes, tuple[Sums, Floats]] = {}

    def start(self, marker: int, knots: Floats) -> Sums:
        rows, no_covariates = self._rows(knots)
        return self._weighted(engine.likelihood_start_sums(rows, no_covariates, knots, self._n_threads), no_covariates)

    def iteration(self, models: list[dict[str, Any]]) -> Sums:
        rows, no_covariates = self._rows(models[0]["knots"])
        sums = engine.likelihood_sums([rows], no_covariates, models, self._n_threads)
        marker = self._weighted(sums.pop("markers")[0], no_covariates)
        return self._weighted(sums, no_covariates) | {"markers": [marker]}

    def _weighted(self, sums: Sums, stand_ins: Floats) -> Sums:
        return {name: self._moments.n / len(stand_ins) * value for name, value in sums.items()}

    def _rows(self, knots: Floats) -> tuple[Sums, Floats]:
        if knots.tobytes() not in self._made:
            moments, splines = self._moments, Splines(knots, 3)
            root = moments.root_within(splines.values(moments.u, np.eye(splines.size)))
            shrink, n = (moments.n - 1) / moments.n, 2 * root.shape[1]
            steps = np.sqrt(shrink * n / 2) * root.T
            columns = np.arange(n + 1) * len(root), np.tile(moments.u, n), (moments.mean + np.r_[steps, -steps]).ravel()
            rows = engine.likelihood_rows((*columns, (0, 1), self.standardisation), np.empty(0), knots, self._n_threads)
            unexplained = max(moments.trace - np.sum(root**2), 0)
            rows["leftover_squares"] += n * shrink * unexplained / self.standardisation[1] ** 2
            self._made[knots.tobytes()] = rows, np.empty((n, 0))
        return self._made[knots.tobytes()]


def fit_grid(moments: GridMoments, n_threads: int, progress: Progress) -> Estimate:
    sums = _StandIns(moments, n_threads)
    study = {"censuses": [vars(Census.of_grid(moments.u, moments.n))], "n_subjects": moments.n, "n_covariates": 0}
    found = engine.likelihood_fit(study, sums.start, sums.iteration, progress.update)
    return _estimate(found["markers"][0], Run.of(found), sums.standardisation, None)


def calibrate(model: Model, residuals: Part, census: Census, known_noise: float = 0) -> Model:
    """Give another estimator's covariance the noise, and the allowance for its errors, that make its bands honest.

    Both are the likeliest for the residuals, which have unit variance. A `known_noise` above 0 is kept.
    """
    if not model.rank:
        return model
    coarse = Splines.for_times(census, _CALIBRATION_INTERVALS)
    u = coarse.points_with(model.splines)
    count = min(model.rank, coarse.size)
    root = model.splines.values(u, model.eigenfunctions[:, :count] * np.sqrt(model.eigenvalues[:count]))
    study = {"censuses": [vars(census)], "n_subjects": census.n_subjects, "n_covariates": 0}
    found = engine.likelihood_calibrate(study, residuals.iteration, coarse.knots, coarse.fit(u, root), known_noise)
    carried = model.splines.fit(u, coarse.values(u, np.eye(coarse.size)))
    of_mean = model.eigenfunctions * model.eigenvalues.clip(0) @ model.eigenfunctions.T / census.n_subjects
    return replace(
        model, uncertainty=carried @ found["remainder"] @ carried.T + of_mean, noise_variance=found["noise_variance"]
    )
