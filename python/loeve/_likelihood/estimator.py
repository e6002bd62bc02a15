"""The default estimator: a penalised likelihood, for one marker or several."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from .._base.checks import Integers
from .._base.messages import InputError, Option
from .._base.progress import Progress
from .._estimation.estimator import Estimate, Estimator, Refit
from .._estimation.screening.report import Report
from .._estimation.shards import InMemory, Shard
from .._estimation.training import MarkerData, MarkerInMemory, Training, naming
from .._model.model import Model
from .._model.screening import Reason
from .diagnostics import with_calibrated_bands
from .estimates import joined, marginal_estimates
from .families import family_of
from .iteration import LikelihoodFit
from .passes import Passes
from .shortcut import from_sample_covariance
from .start import Start

MAX_JOINT_CURVES = 160  # means and effects, which are solved for together
# The least eigenvalue of the standardised covariates' products, as a share of the largest, that is not collinearity.
_COLLINEAR = 1e-12


@dataclass(frozen=True)
class Likelihood(Estimator):
    robust: bool | None  # None is "auto"
    is_weighted: bool = False
    takes_families: ClassVar[bool] = True

    @property
    def needs_weights(self) -> bool:
        return self.is_weighted

    def estimate(self, training: Training, progress: Progress) -> list[Estimate]:
        shortcut = self._shortcut(training, progress)
        if shortcut is not None:
            return [shortcut]
        passes = Passes(progress)
        fit = self._fit(training, passes)
        estimates = []
        for place, (marker, marginal) in enumerate(zip(training.markers, marginal_estimates(fit), strict=True)):
            estimate, outliers = with_calibrated_bands(marginal, fit, place)
            if not marginal.process.family.is_discrete:
                passes.add_one()
            estimates.append(self._finished(estimate, outliers, marker))
        estimates = joined(estimates, fit) if training.is_joint else estimates
        return [replace(estimate, n_iterations=passes.count) for estimate in estimates]

    def refitter(self, training: Training, model: Model) -> Refit:
        """Refits start from the fit to all the subjects."""
        if self._shortcut(training, Progress.quiet()) is not None:  # which is quick anyway
            return super().refitter(training, model)
        whole = self._fit(training, Passes(Progress.quiet()))

        def refit(subjects: Integers, n_threads: int) -> list[Estimate]:
            shard = replace(whole.shards.total(Shard.subjects, subjects), n_threads=n_threads)
            again = whole.resumed(InMemory(shard))
            estimates = marginal_estimates(again, has_errors=False)
            return joined(estimates, again) if training.is_joint else estimates

        return refit

    def _shortcut(self, training: Training, progress: Progress) -> Estimate | None:
        marker = training.markers[0]
        is_bare = not (training.design.n_terms or training.is_joint or self.is_weighted or marker.domain.is_periodic)
        if not isinstance(marker, MarkerInMemory) or not is_bare or self.robust:
            return None
        estimate = from_sample_covariance(marker, progress) if marker.is_plain else None
        return estimate and replace(estimate, process=replace(estimate.process, family=family_of(marker)))

    def _fit(self, training: Training, passes: Passes) -> LikelihoodFit:
        if len(training.markers) * (training.design.n_terms + 1) > MAX_JOINT_CURVES:
            raise InputError(
                f"{len(training.markers)} markers, each with a mean and {training.design.n_terms} effects, pass "
                f"the limit of {MAX_JOINT_CURVES} curves. Take fewer markers or ",
                Option("covariates"),
                ".",
            )
        starts = []
        for marker in training.markers:
            with naming(marker.description.name, training.is_joint):
                if training.design.n_terms and training.is_joint:
                    _require_full_rank(marker)
                starts.append(Start.of(marker))
        return LikelihoodFit.of(starts, training, self.robust, passes)

    def _finished(self, estimate: Estimate, outliers: Report, marker: MarkerData) -> Estimate:
        """A fit that has met wild values is ready for more, unless it would then erase real extremes."""
        process = estimate.process
        if process.family.is_discrete:
            return estimate
        if process.heavy_tails:
            estimate = replace(estimate, outliers=outliers)
        elif self.robust is False and outliers.examples:
            count = outliers.counts[Reason.VALUE, 0]
            return replace(estimate, notes=(f"{count} of the values may be wild, and ruin this fit. It trusts them.",))
        elif not marker.findings.screening.finds_wild_values or marker.findings.tails.are_real:
            return estimate
        notes = ("The fit is robust: outliers lose their weight.",)
        return replace(estimate, process=replace(process, heavy_tails=True), notes=notes)


def _require_full_rank(marker: MarkerData) -> None:
    """The covariates were checked among all the subjects, and this marker may have only some."""
    products = marker.shards().total(Shard.design_products)
    eigenvalues = np.linalg.eigvalsh(products)
    if marker.data_range.n_subjects <= len(products) + 1 or eigenvalues[0] < _COLLINEAR * eigenvalues[-1]:
        raise InputError(
            f"Among its {marker.data_range.n_subjects} subjects the covariates' effects cannot be told apart, as when "
            "a factor's level is absent. Leave out that covariate, or the marker."
        )
