"""The curves' covariance in two parts, between and within subjects, and what those say of subjects and their curves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._data.curve_data import CurveData
from .._engine.types import Levels, LevelsPosterior
from .._fits.fit import model_of
from .._fits.fpca import FPCA
from .._model.family import Family
from .._model.model import Model
from .._model.outputs import Prediction
from .._model.posterior import BandOptions, PosteriorCurve
from .._model.process import JointProcess, Process, conventional
from .._model.response import curve_band, is_on_data_scale
from .._model.subjects import Subjects, band_of, of_latent
from .messages import Messages


def with_process(model: Model, process: Process) -> Model:
    return replace(model, markers=(replace(model.marker(), process=process),))


def taken_as_exact(model: Model) -> Model:
    """Return it with the eigenpairs of just the covariance under which it conditions a curve, the scores' prior."""
    process = model.marker().process
    process = replace(process, uncertainty=np.zeros_like(process.uncertainty))
    if process.residual:
        smooth = JointProcess((process,)).loadings
        process = _with_covariance(process, smooth @ smooth.T + process.projected_residual)
    return with_process(model, process)


def _with_covariance(process: Process, covariance: Floats) -> Process:
    values, functions = process.splines.eigenpairs(covariance)
    values, functions = conventional(values.clip(0), functions, process.splines.integrals)
    return replace(process, eigenvalues=values, eigenfunctions=functions)


@dataclass(frozen=True, eq=False)
class Split:
    whole: FPCA  # of the curves, as if each were a subject
    # Covariances of its leading scores, in units of their standard deviations. Finer detail lies within subjects.
    between: Floats
    within: Floats
    n_subjects: int

    def __post_init__(self) -> None:
        if not self.between.shape == self.within.shape == (min(len(self.between), self._process.rank),) * 2:
            raise ValueError("the levels have shapes that do not agree")

    @cached_property
    def model(self) -> Model:
        return taken_as_exact(model_of(self.whole))

    @property
    def loadings(self) -> Floats:
        return self._process.loadings[:, : len(self.between)]

    @cached_property
    def between_model(self) -> Model:
        process = _with_covariance(self._process, self.loadings @ self.between @ self.loadings.T)
        return with_process(self.model, replace(process, residual=None))

    @cached_property
    def within_model(self) -> Model:
        rest = self._process.loadings[:, len(self.between) :]
        covariance = self.loadings @ self.within @ self.loadings.T + rest @ rest.T
        return with_process(self.model, _with_covariance(self._process, covariance))

    def posterior(self, curves: CurveData, covariates: Any, n_threads: int | None) -> LevelsPosterior:
        """Each level's prior allows for its own error, and for the mean's: about one subject or one curve in all."""
        identity = np.eye(len(self.between))
        levels = Levels(
            between=self.between + (self.between + identity / 2) / self.n_subjects,
            within=self.within + identity / (2 * self.whole.n_subjects),
        )
        return Messages.of(self.model, curves, covariates, len(identity), n_threads).posterior(levels)

    def of_curves(self, curves: CurveData, t: Any, covariates: Any, options: BandOptions, n_threads: Any) -> Prediction:
        """Each curve's prediction from its own rows is revised by its subject's other curves."""
        process = self._process
        times = self.model.marker().domain.read(t)
        u = self.model.marker().domain.to_unit(times.values)
        subjects = Subjects(self.model, curves, covariates, n_threads)
        alone = subjects.latent_curves(0, times.values, replace(options, noise=False), None)
        (rows,) = subjects.posterior.stand_ins
        revision = self.posterior(curves, covariates, n_threads)["revision"]
        # A curve's covariance with a score is that score's function, less what the rows would predict of it.
        covariances = np.empty((*alone.value.shape, len(self.between)))
        mean = process.mean_at(rows.time)
        for k, loading in enumerate(self.loadings.T):
            own = replace(rows, value=mean + process.splines.values(rows.time, loading))
            predicted, variance = subjects.posterior.moments((own,), 0, u)
            covariances[..., k] = process.splines.values(u, loading) - predicted
        value = alone.value + np.einsum("ntk,nk->nt", covariances, revision["means"])
        change = np.sum(covariances @ revision["covariances"] * covariances, axis=2)
        variance = alone.sd**2 * (1 + np.divide(change, variance, np.zeros_like(change), where=variance > 0)).clip(0)
        curve = PosteriorCurve(value, np.sqrt(variance + self._noise(u, value, options)), alone.critical)
        return subjects.prediction(0, times, curve, options)

    def of_subjects(
        self, curves: CurveData, t: Any, covariates: Any, options: BandOptions, n_threads: Any, is_new_curve: bool
    ) -> Prediction:
        """A subject's own curve, or a new one of its curves, has the average of its curves' covariates."""
        marker = self.model.marker()
        process = marker.process
        times = marker.domain.read(t)
        u = marker.domain.to_unit(times.values)
        unseen = Subjects(self.model, curves.where(np.zeros(len(curves.stored.time), bool)), covariates, 1)
        known = curves.owners.averages(unseen.latent_curves(0, times.values, BandOptions(), None).value)
        scores = self.posterior(curves, covariates, n_threads)["between"]
        functions = process.splines.values(u, self.loadings)
        value = known + scores["means"] @ functions.T
        variance = np.sum(functions @ scores["covariances"] * functions, axis=2).clip(0)
        within = self.within_model.marker().process.variance_at(u)
        critical = options.critical_if_independent(len(u))
        if is_new_curve:
            curve = PosteriorCurve(value, np.sqrt(variance + within + self._noise(u, value, options)), critical)
            sizes = curves.owners.averages(Subjects(self.model, curves, covariates, 1).sizes(0)[:, None])
            band = band_of(process, curve, u, options, len(u), sizes)
        else:
            family = process.family if is_on_data_scale(options.scale, process.family) else Family()
            band = curve_band(family, value, np.sqrt(variance), critical, within + process.latent_noise_at(u))
        names = replace(marker.names, ids=marker.names.ids[:-1])
        return Prediction(names, curves.owners.ids, curves.time_type.of_asked(times), *band, options.level)

    @property
    def _process(self) -> Process:
        return self.model.marker().process

    def _noise(self, u: Floats, level: Floats, options: BandOptions) -> Any:
        process = self._process
        return process.noise_at(u) * process.level_factor(level) if of_latent(process, options).noise else 0
