"""From the markers' joint fit to their shared components, and to effects that draw on them all."""

from dataclasses import replace

import numpy as np

from .._engine.types import FittedMarker, MarkerFit
from .._estimation.estimator import Estimate
from .._estimation.shards import Shard
from .._model.effects import scaled_inverse
from .._model.process import Process, conventional
from .._model.splines import StackedSplines
from .iteration import LikelihoodFit

# While one marker's effects are estimated, the others' have this share of their prior precision. So little keeps their
# smoothing from biasing it.
_WEAK_PRIOR = 0.01


def joint_estimates(fit: LikelihoodFit, alone: list[Process]) -> list[Estimate]:
    """`alone` has each marker's own fit, whose model of the noise it keeps."""
    fit = _with_joint_effects(fit) if fit.design else fit
    marginals = [fit.estimate(place) for place in range(len(alone))]
    # A marker's unit is the standard deviation of a measurement around the mean curve.
    units = [float(np.sqrt(each.process.eigenvalues.sum() + each.process.noise_variance)) for each in marginals]
    to_units = [scale / unit for (_, scale), unit in zip(fit.standardisations, units, strict=True)]

    # The covariance of all the coefficients is W W' + blockdiag(remainders), where the markers' W share their columns.
    splines = StackedSplines(tuple(each.process.splines for each in marginals), (1.0,) * len(alone))
    loadings = np.vstack([factor * marker["components"] for factor, marker in zip(to_units, fit.markers, strict=True)])
    remainders = [factor**2 * marker["remainder"] for factor, marker in zip(to_units, fit.markers, strict=True)]
    values, functions = splines.eigenpairs(loadings @ loadings.T + splines.block_diagonal(remainders))
    values, functions = conventional(values.clip(0), functions, splines.integrals)

    estimates = []
    for marginal, own, unit, block in zip(marginals, alone, units, splines.split(functions), strict=True):
        process = replace(
            marginal.process,
            eigenvalues=values,
            eigenfunctions=unit * block,
            noise_profile=own.noise_profile,
            level_profile=own.level_profile,
            heavy_tails=own.heavy_tails,
        )
        estimates.append(replace(marginal, process=process, unit=unit, alone=own))
    return estimates


def _with_joint_effects(fit: LikelihoodFit) -> LikelihoodFit:
    """Replace each marker's own equations for its mean and effects by the joint ones, with the others' integrated out.

    Its own would be biased where a marker is missing because of what another showed.
    """
    equations = [marker["effects"] for marker in fit.markers]
    knots = [marker["state"]["knots"] for marker in fit.markers]
    sums = fit.shards.total(Shard.effect_sums, knots, [_fitted(marker) for marker in fit.markers])
    ends = np.cumsum([len(own["functions"]) for own in equations])
    entries = np.arange(len(sums["score"])).reshape(-1, ends[-1])  # a row for the mean, and one for each term
    places = [block.ravel() for block in np.split(entries, ends[:-1], axis=1)]

    precision = sums["information"].copy()
    for place, own in zip(places, equations, strict=True):
        precision[np.ix_(place, place)] += _WEAK_PRIOR * own["prior"]
    covariance = scaled_inverse(precision)
    step = covariance @ sums["score"]

    markers = []
    for marker, place, own in zip(fit.markers, places, equations, strict=True):
        schur_complement = scaled_inverse(covariance[np.ix_(place, place)])
        joint = own.copy()
        joint["information"] = schur_complement - _WEAK_PRIOR * own["prior"]
        joint["score"] = schur_complement @ step[place]
        markers.append(marker.copy())
        markers[-1]["effects"] = joint
    return replace(fit, markers=markers)


def _fitted(marker: MarkerFit) -> FittedMarker:
    return FittedMarker(
        functions=marker["effects"]["functions"],
        mean=marker["mean"],
        components=marker["components"],
        remainder=marker["remainder"] + marker["uncertainty"],
        noise_variance=marker["noise_variance"],
    )
