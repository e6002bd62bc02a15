"""From the markers' joint fit to their shared components."""

from dataclasses import replace

import numpy as np

from .._estimation.estimator import Estimate
from .._model.process import Process, conventional
from .._model.splines import StackedSplines
from .iteration import LikelihoodFit


def joint_estimates(fit: LikelihoodFit, alone: list[Process]) -> list[Estimate]:
    """`alone` has each marker's own fit, whose model of the noise it keeps."""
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
