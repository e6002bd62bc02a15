"""Runs the core's likelihood fit on sums over subjects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._base.checks import Floats
from .._engine import engine
from .._engine.types import FitResult, StartSums, Study
from .._estimation.shards import Shard, Shards
from .._estimation.training import Training
from .._model.effects import Design
from .._model.family import LOGISTIC_VARIANCE, ORDINAL, Family
from .passes import Pass, Passes
from .start import Start


@dataclass(frozen=True)
class LikelihoodFit:
    """A fit to one or more markers, from which another can go on."""

    starts: Sequence[Start]
    shards: Shards  # with all the markers
    study: Study
    design: Design
    n_independent: float  # the subjects' effective number
    is_simple_sample: bool
    passes: Passes
    result: FitResult

    @staticmethod
    def of(starts: Sequence[Start], training: Training, robust: bool | None, passes: Passes) -> "LikelihoodFit":
        first, *others = starts
        shards = first.shards.beside([start.shards for start in others]) if others else first.shards
        n_subjects, n_independent = shards.total(Shard.sizes)
        study = Study(
            visit_times=[start.visit_times.argument for start in starts],
            families=[start.family.argument(start.has_noise) for start in starts],
            starts_at_zero=[start.starts_at_zero for start in starts],
            steps=[start.spread.step / start.standardisation[1] for start in starts],
            has_real_extremes=[start.tails.are_real for start in starts],
            has_narrow_peaks=[start.tails.have_common_time for start in starts],
            n_subjects=n_subjects,
            n_covariates=training.design.n_terms,
            n_changing=training.design.n_changing,
            is_periodic=training.markers[0].domain.is_periodic,
        )
        result = engine.likelihood_fit(study, robust, *_callbacks(shards, passes))
        return LikelihoodFit(
            starts, shards, study, training.design, n_independent, training.is_simple_sample, passes, result
        )

    def standardisation(self, place: int) -> tuple[float, float]:
        """Return the centre and the scale that take the core's latent values to a marker's own.

        An ordinal marker's has a standard logistic error, and its first threshold at 0.
        """
        model = self.result["model"]["markers"][place]
        if model["family"]["law"] != ORDINAL:
            return self.starts[place].standardisation
        scale = float(np.sqrt(LOGISTIC_VARIANCE / np.exp(model["log_noise"][0])))
        return -scale * model["family"]["thresholds"][0], scale

    def family(self, place: int) -> Family:
        family = self.starts[place].family
        if family.law != ORDINAL:
            return family
        thresholds = self.result["model"]["markers"][place]["family"]["thresholds"]
        return replace(family, thresholds=self.standardisation(place)[1] * (thresholds - thresholds[0]))

    def resumed(self, shards: Shards) -> "LikelihoodFit":
        """Fit shards that differ a little, and are standardised alike."""
        result = engine.likelihood_refit(self.study, self.result["model"], *_callbacks(shards, self.passes))
        return replace(self, shards=shards, result=result)


def _callbacks(shards: Shards, passes: Passes) -> tuple[Callable[[int, Floats, bool], StartSums], Pass]:
    return partial(shards.total, Shard.start_sums), passes.counted(partial(shards.total, Shard.pass_sums))
