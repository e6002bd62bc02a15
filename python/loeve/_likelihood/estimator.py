"""The default estimator: a penalised likelihood, for one marker or several."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Integers
from .._base.messages import InputError, Option
from .._base.progress import Progress
from .._estimation.estimator import Estimate, Estimator, Refit
from .._estimation.shards import InMemory, Shard
from .._estimation.training import MarkerData, MarkerInMemory, Training, naming
from .._model.model import Model
from .._model.process import Process
from .dense_route import fit_on_grid
from .iteration import LikelihoodFit, study_of
from .joint import joint_estimates
from .noise import NoiseFit, fit_with_noise
from .passes import Passes

MAX_JOINT_CURVES = 160  # means and effects, which are solved for together
# The least eigenvalue of the standardised covariates' products, as a share of the largest, that is not collinearity.
_COLLINEAR = 1e-12


@dataclass(frozen=True)
class Likelihood(Estimator):
    robust: bool | None  # None is "auto"

    def estimate(self, training: Training, progress: Progress) -> list[Estimate]:
        """Each marker's own fit finds its outliers and the shape of its noise. Several are then fitted jointly."""
        if training.design and len(training.markers) * (training.design.n_terms + 1) > MAX_JOINT_CURVES:
            raise InputError(
                f"{len(training.markers)} markers, each with a mean and {training.design.n_terms} effects, pass "
                f"the limit of {MAX_JOINT_CURVES} curves. Take fewer markers or ",
                Option("covariates"),
                ".",
            )
        passes = Passes(progress)
        fits = []
        alone = []
        for marker in training.markers:
            with naming(marker.description.name, training.is_joint):
                fits.append(_fit_marker(training, marker, self.robust, passes))
            alone.append(fits[-1].reported(self.robust, marker.description.name, marker.domain))
        estimates = alone
        if training.is_joint:
            joint = joint_estimates(_jointly(fits, training), [each.process for each in alone])
            estimates = [replace(estimate, notes=own.notes) for estimate, own in zip(joint, alone, strict=True)]
        return [replace(estimate, n_iterations=passes.count) for estimate in estimates]

    def refitter(self, training: Training, model: Model) -> Refit:
        """Refits start from the fit to all the subjects, whose rows keep their weights."""
        choices = [marker.process.heavy_tails for marker in model.markers]
        pairs = zip(training.markers, choices, strict=True)
        fits = [_fit_marker(training, marker, robust, Passes(Progress.quiet())) for marker, robust in pairs]
        whole = _jointly(fits, training) if training.is_joint else fits[0].likelihood
        if whole is None:  # on a dense grid, which is quick anyway
            return Estimator.refitter(Likelihood(choices[0]), training, model)
        alone = [fit.estimate.process for fit in fits]

        def refit(subjects: Integers, n_threads: int) -> list[Process]:
            shard = replace(whole.shards.total(Shard.subjects, subjects), n_threads=n_threads)
            again = whole.resumed(InMemory(shard))
            estimates = joint_estimates(again, alone) if training.is_joint else [again.estimate()]
            return [estimate.process for estimate in estimates]

        return refit


def _fit_marker(training: Training, marker: MarkerData, robust: bool | None, passes: Passes) -> NoiseFit:
    if isinstance(marker, MarkerInMemory) and not training.design and not training.is_joint:
        on_grid = fit_on_grid(marker, robust, passes)
        if on_grid is not None:
            return on_grid
    if training.design and training.is_joint:
        _require_full_rank(marker)
    study = study_of([marker.visit_times], marker.data_range.n_subjects, training.design)
    return fit_with_noise(marker.shards(), marker.data_range.values, study, training.design, robust, passes)


def _jointly(fits: list[NoiseFit], training: Training) -> LikelihoodFit:
    return LikelihoodFit.jointly([fit.likelihood for fit in fits if fit.likelihood], training.n_subjects)


def _require_full_rank(marker: MarkerData) -> None:
    """The covariates were checked among all the subjects, and this marker may have only some."""
    products = marker.shards().total(Shard.design_products)
    eigenvalues = np.linalg.eigvalsh(products)
    if marker.data_range.n_subjects <= len(products) + 1 or eigenvalues[0] < _COLLINEAR * eigenvalues[-1]:
        raise InputError(
            f"Among its {marker.data_range.n_subjects} subjects the covariates' effects cannot be told apart, as when "
            "a factor's level is absent. Leave out that covariate, or the marker."
        )
