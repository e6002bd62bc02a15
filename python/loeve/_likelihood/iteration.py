"""Runs the core's likelihood fit on sums over subjects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Floats
from .._base.frozen import Columns
from .._data.visit_times import VisitTimes
from .._engine import engine
from .._engine.types import IterationState, MarkerFit, SearchResult, StartSums, Study
from .._estimation.estimator import Estimate
from .._estimation.shards import InMemory, Shard, Shards
from .._model.effects import Design
from .._model.process import Process
from .._model.splines import Splines
from .passes import Pass, Passes
from .pilot import drawn, n_drawn

METHOD = "penalised likelihood"
_CLEAR_REMAINDER = 0.1  # of the noise variance
_PILOT_SUBJECTS = 10_000
_LARGEST_PILOT = 1 / 8

Callbacks = tuple[Callable[[int, Floats], StartSums], Pass]


class Run(NamedTuple):
    tuning: Columns
    converged: bool
    stalled: bool

    @staticmethod
    def of(result: SearchResult) -> "Run":
        trials: list[Any] = result["trials"]
        tuning = {name: np.array([trial[name] for trial in trials]) for name in trials[0]}
        tuning["chosen"] = np.arange(len(trials)) == result["chosen"]
        chosen = result["trials"][result["chosen"]]
        return Run(tuning, chosen["converged"], chosen["stalled"])


def study_of(visit_times: Sequence[VisitTimes], n_subjects: float, design: Design | None = None) -> Study:
    counts = [each.argument for each in visit_times]
    return Study(visit_times=counts, n_subjects=n_subjects, n_covariates=design.n_terms if design else 0)


@dataclass(frozen=True)
class LikelihoodFit:
    """A fit to one or more markers, from which another can go on."""

    shards: Shards
    standardisations: tuple[tuple[float, float], ...]  # each marker's weighted mean and standard deviation
    study: Study
    design: Design | None
    passes: Passes
    markers: list[MarkerFit]
    run: Run

    @staticmethod
    def of(shards: Shards, near: float, study: Study, design: Design | None, passes: Passes) -> "LikelihoodFit":
        """Fit one marker from the start. `near` is any typical value."""
        standardisation = _standardisation(shards, near)
        shards = shards.map(Shard.standardised, standardisation)
        result = _search(shards, study, passes)
        return LikelihoodFit(shards, (standardisation,), study, design, passes, result["markers"], Run.of(result))

    @staticmethod
    def jointly(fits: Sequence["LikelihoodFit"], n_subjects: int) -> "LikelihoodFit":
        """Fit the markers with one set of scores. Their rows keep the weights that their own fits gave them."""
        first, *others = fits
        shards = first.shards.beside([fit.shards for fit in others])
        study = study_of([fit.visit_times for fit in fits], n_subjects, first.design)
        result = _search(shards, study, first.passes)
        standardisations = tuple(fit.standardisations[0] for fit in fits)
        return LikelihoodFit(
            shards, standardisations, study, first.design, first.passes, result["markers"], Run.of(result)
        )

    @property
    def visit_times(self) -> VisitTimes:
        """Of the first marker."""
        return VisitTimes(**self.study["visit_times"][0])

    def restarted(self, shards: Shards, near: float) -> "LikelihoodFit":
        return LikelihoodFit.of(shards, near, self.study, self.design, self.passes)

    def resumed(self, shards: Shards, noise_factor: float = 1) -> "LikelihoodFit":
        """Fit shards that differ a little, and are standardised alike."""
        states = [_with_noise_times(marker["state"], noise_factor) for marker in self.markers]
        result = engine.likelihood_refit(self.study, states, False, *_callbacks(shards, self.passes))
        run = Run.of(result)._replace(tuning=self.run.tuning)
        return replace(self, shards=shards, markers=result["markers"], run=run)

    def estimate(self, place: int = 0) -> Estimate:
        """Return one marker's, with the components of its own covariance."""
        n_subjects = self.study["visit_times"][place]["n_subjects"]
        return marker_estimate(self.markers[place], self.run, self.standardisations[place], self.design, n_subjects)


def marker_estimate(
    marker: MarkerFit, run: Run, standardisation: tuple[float, float], design: Design | None, n_subjects: float
) -> Estimate:
    splines = Splines(marker["state"]["knots"], 3)
    mean = marker["mean"]
    uncertainty = marker["uncertainty"]
    effects = None
    if design:
        effects, mean, of_effects = design.effects(marker["effects"], standardisation[1], n_subjects)
        uncertainty = uncertainty + of_effects
    values, functions = splines.eigenpairs(marker["components"] @ marker["components"].T + marker["remainder"])
    process = Process(splines, mean, splines, values.clip(0), functions, uncertainty, marker["noise_variance"])
    process = process.finished(*standardisation)
    return Estimate(METHOD, process, run.tuning, run.converged, effects=effects, stalled=run.stalled)


def _standardisation(shards: Shards, near: float) -> tuple[float, float]:
    count, total, squares = shards.total(Shard.moments, near)
    variance = max(squares / count - (total / count) ** 2, 0)
    return float(near + total / count), float(np.sqrt(variance)) or 1.0


def _with_noise_times(state: IterationState, factor: float) -> IterationState:
    variances = state["model"]["variances"].copy()
    variances[0] *= factor
    return {**state, "model": {**state["model"], "variances": variances}}


def _search(shards: Shards, study: Study, passes: Passes) -> SearchResult:
    states = _pilot_states(shards, study, passes)
    if states:
        return engine.likelihood_refit(study, states, True, *_callbacks(shards, passes))
    return engine.likelihood_fit(study, *_callbacks(shards, passes))


def _pilot_states(shards: Shards, study: Study, passes: Passes) -> list[IterationState] | None:
    """Return the fit to a sample of a large study, if that can shorten the way without changing where it ends."""
    share = 2.0 ** round(np.log2(_PILOT_SUBJECTS / study["n_subjects"]))  # which scales the counts without rounding
    n_subjects = share * study["n_subjects"]
    # Where many subjects are exactly alike, they are all drawn or none is.
    if share > _LARGEST_PILOT or not 0.5 < shards.total(n_drawn, share) / n_subjects < 2:
        return None
    # The visit times are the whole study's, so that the bases are too.
    visit_times = [VisitTimes(**counts).scaled(share).argument for counts in study["visit_times"]]
    smaller = Study(visit_times=visit_times, n_subjects=n_subjects, n_covariates=study["n_covariates"])
    pilot = engine.likelihood_fit(smaller, *_callbacks(InMemory(shards.total(drawn, share)), passes))
    states = [marker["state"] for marker in pilot["markers"]]
    # Components that a pilot is too small to tell from its residual processes seldom come back.
    variances = [state["model"]["variances"] for state in states]
    return states if all(own[1:].sum() < _CLEAR_REMAINDER * own[0] for own in variances) else None


def _callbacks(shards: Shards, passes: Passes) -> Callbacks:
    return partial(shards.total, Shard.start_sums), passes.counted(partial(shards.total, Shard.pass_sums))
