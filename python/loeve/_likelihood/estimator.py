"""The default estimator: a penalised likelihood, for one marker or several."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.checks import Integers
from .._base.foreign import as_option
from .._base.messages import InputError, Message, Option, Value
from .._base.progress import Progress
from .._estimation.estimator import Estimate, Estimator, Refit
from .._estimation.screening import Outliers
from .._estimation.shards import InMemory, Shard
from .._estimation.training import MarkerData, MarkerInMemory, Training, naming
from .._model.model import Model
from .._model.process import Process
from .diagnostics import with_calibrated_bands
from .estimates import joined, marginal_estimate
from .iteration import LikelihoodFit
from .passes import Passes
from .shortcut import from_sample_covariance
from .start import Start

MAX_JOINT_CURVES = 160  # means and effects, which are solved for together
# The least eigenvalue of the standardised covariates' products, as a share of the largest, that is not collinearity.
_COLLINEAR = 1e-12
_EITHER = Message(Value(True), " or ", Value(False))


def checked_robust(robust: Any) -> bool | None:
    """Return None for "auto"."""
    robust = as_option(robust)
    if isinstance(robust, bool | np.bool_):
        return bool(robust)
    if not isinstance(robust, str) or robust != "auto":
        raise InputError(Option("robust"), ' must be "auto", ', _EITHER, ", not ", Value(robust), ".")
    return None


@dataclass(frozen=True)
class Likelihood(Estimator):
    robust: bool | None  # None is "auto"

    def estimate(self, training: Training, progress: Progress) -> list[Estimate]:
        shortcut = self._shortcut(training, progress)
        if shortcut is not None:
            return [shortcut]
        passes = Passes(progress)
        fit = self._fit(training, passes)
        estimates = []
        for place, marker in enumerate(training.markers):
            estimate, outliers = with_calibrated_bands(marginal_estimate(fit, place), fit, place)
            passes.add_one()
            estimates.append(replace(estimate, notes=self._reported(outliers, estimate.process, marker)))
        estimates = joined(estimates, fit) if training.is_joint else estimates
        return [replace(estimate, n_iterations=passes.count) for estimate in estimates]

    def refitter(self, training: Training, model: Model) -> Refit:
        """Refits start from the fit to all the subjects."""
        if self._shortcut(training, Progress.quiet()) is not None:  # which is quick anyway
            return super().refitter(training, model)
        whole = self._fit(training, Passes(Progress.quiet()))

        def refit(subjects: Integers, n_threads: int) -> list[Process]:
            shard = replace(whole.shards.total(Shard.subjects, subjects), n_threads=n_threads)
            again = whole.resumed(InMemory(shard))
            estimates = [marginal_estimate(again, place) for place in range(len(training.markers))]
            return [estimate.process for estimate in (joined(estimates, again) if training.is_joint else estimates)]

        return refit

    def _shortcut(self, training: Training, progress: Progress) -> Estimate | None:
        marker = training.markers[0]
        if not isinstance(marker, MarkerInMemory) or training.design or training.is_joint or self.robust:
            return None
        return from_sample_covariance(marker, progress)

    def _fit(self, training: Training, passes: Passes) -> LikelihoodFit:
        if training.design and len(training.markers) * (training.design.n_terms + 1) > MAX_JOINT_CURVES:
            raise InputError(
                f"{len(training.markers)} markers, each with a mean and {training.design.n_terms} effects, pass "
                f"the limit of {MAX_JOINT_CURVES} curves. Take fewer markers or ",
                Option("covariates"),
                ".",
            )
        starts = []
        for marker in training.markers:
            with naming(marker.description.name, training.is_joint):
                if training.design and training.is_joint:
                    _require_full_rank(marker)
                starts.append(Start.of(marker, screens=self.robust is not False))
        return LikelihoodFit.of(starts, training, self.robust, passes)

    def _reported(self, outliers: Outliers, process: Process, marker: MarkerData) -> tuple[str, ...]:
        """Return a note of any outliers, and warn of them unless the user made the choice."""
        count = f"{outliers.count} of the values {'is' if outliers.count == 1 else 'are'} wild"
        if not process.heavy_tails:
            is_at_risk = outliers.count and self.robust is False
            return (f"{count}, and may ruin this fit, which is not robust.",) if is_at_risk else ()
        if outliers.count and self.robust is None:
            choice = Message(Option("robust"), "=", _EITHER)
            advice = Message("The fit is robust to them. Pass ", choice, " to choose for yourself.")
            outliers.warn(marker.description.name, marker.domain, advice)
        return (f"The fit is robust: outliers lose their weight. {count}.",)


def _require_full_rank(marker: MarkerData) -> None:
    """The covariates were checked among all the subjects, and this marker may have only some."""
    products = marker.shards().total(Shard.design_products)
    eigenvalues = np.linalg.eigvalsh(products)
    if marker.data_range.n_subjects <= len(products) + 1 or eigenvalues[0] < _COLLINEAR * eigenvalues[-1]:
        raise InputError(
            f"Among its {marker.data_range.n_subjects} subjects the covariates' effects cannot be told apart, as when "
            "a factor's level is absent. Leave out that covariate, or the marker."
        )
