"""From the core's fit to each marker's process in its own unit, and to the markers' shared components."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._engine.types import MarkerFit, MarkerModel
from .._estimation.estimator import Estimate
from .._model.process import Leniency, Process, VarianceFunction, conventional
from .._model.residual import ResidualProcess
from .._model.splines import Splines, StackedSplines
from .effects import MarkerEffects, effects_of
from .iteration import LikelihoodFit
from .log_link import with_profiles

METHOD = "penalised likelihood"
# This share of the fit's uncertainty counts as covariance, so that all the components together span the predictions.
_TRACE = 1e-6
_MIDPOINTS = (np.arange(200) + 0.5) / 200


def marginal_estimates(fit: LikelihoodFit, has_errors: bool = True) -> list[Estimate]:
    """Return each marker's, with the components of its own covariance. Without errors, it has no tests."""
    return [_marginal_estimate(fit, place, own) for place, own in enumerate(effects_of(fit, has_errors))]


def _marginal_estimate(fit: LikelihoodFit, place: int, solved: MarkerEffects) -> Estimate:
    result = fit.result
    marker = result["markers"][place]
    model = result["model"]["markers"][place]
    splines = Splines(model["knots"], 3)
    effects = solved.effects
    mean = solved.mean if effects else marker["mean"]
    # The correction comes off, so that predictions are the model's own.
    uncertainty = marker["uncertainty"] + solved.uncertainty - _correction(marker)
    residual = ResidualProcess.of(model["markov"], splines)
    values, functions = splines.eigenpairs(
        marker["components"] @ marker["components"].T + residual.projected + _correction(marker)
    )
    process = Process(
        splines,
        mean,
        splines,
        values.clip(0),
        functions,
        uncertainty,
        *_noise(model),
        heavy_tails=marker["is_robust"],
        residual=residual,
        leniency=Leniency(model["tails"]["least_variance"], model["tails"]["own_weight"]),
        family=fit.family(place),
    )
    turns: list[Any] = result["turns"]
    tuning = {name: np.array([turn[name] for turn in turns]) for name in turns[0]}
    tuning["chosen"] = np.arange(len(turns)) == len(turns) - 1
    process = process.finished(*fit.standardisation(place))
    if process.family.has_log_link:
        process = with_profiles(fit, place, process, effects)
    return Estimate(
        METHOD, process, tuning, result["converged"], effects=effects, errors=solved.errors, stalled=result["stalled"]
    )


def components_of(fit: LikelihoodFit, place: int) -> Floats:
    """Return one marker's rows of W, in its own unit."""
    return fit.standardisation(place)[1] * fit.result["markers"][place]["components"]


def joined(marginals: list[Estimate], fit: LikelihoodFit) -> list[Estimate]:
    """Return the estimates with the eigenpairs of the markers' joint covariance."""
    alone = [each.process for each in marginals]
    # A marker's unit is the standard deviation of a measurement around the mean curve.
    errors = (start.spread.step**2 * start.family.is_discrete for start in fit.starts)
    units = [float(np.sqrt(own.eigenvalues.sum() + own.noise_variance + next(errors))) for own in alone]

    # The covariance of all the coefficients is W W' + blockdiag(residuals), where the markers' W share their columns.
    splines = StackedSplines(tuple(process.splines for process in alone), (1.0,) * len(alone))
    loadings = np.vstack([components_of(fit, place) / unit for place, unit in enumerate(units)])
    corrections = (
        fit.standardisation(place)[1] ** 2 * _correction(own) for place, own in enumerate(fit.result["markers"])
    )
    residuals = [
        (process.projected_residual + correction) / unit**2
        for process, correction, unit in zip(alone, corrections, units, strict=True)
    ]
    values, functions = splines.eigenpairs(loadings @ loadings.T + splines.block_diagonal(residuals))
    values, functions = conventional(values.clip(0), functions, splines.integrals)

    estimates = []
    for marginal, unit, block in zip(marginals, units, splines.split(functions), strict=True):
        process = replace(marginal.process, eigenvalues=values, eigenfunctions=unit * block)
        estimates.append(replace(marginal, process=process, unit=unit, alone=marginal.process))
    return estimates


def _correction(marker: MarkerFit) -> Floats:
    """Return what the reported covariance has beyond the model's."""
    return _TRACE * marker["uncertainty"] - marker["surplus"]


def _noise(model: MarkerModel) -> tuple[float, VarianceFunction | None]:
    """Return its average variance, and what multiplies that."""
    logs = model["log_noise"]
    if not model["family"]["has_noise"]:
        return 0.0, None
    if not model["noise_varies"]:
        return float(np.exp(logs[0])), None
    splines = Splines(model["noise_knots"], 1)
    average = float(VarianceFunction(splines, logs).at(_MIDPOINTS).mean())
    return average, VarianceFunction(splines, logs - np.log(average))
