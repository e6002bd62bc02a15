"""The default FPCA."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import Floats
from .._data.curves import Curves
from .._data.storage import Grid
from .._progress import Progress
from .dense import fit_dense, interpolated
from .effects import Design
from .grid import GridMoments, dense_grid
from .likelihood import fit_grid
from .model import Model
from .noise import Found, checked_robust, fit_with_noise
from .parts import Local
from .result import FPCA
from .screen import Fence, Suspects
from .spikes import Roughness
from .training import Training

# Filled cells carry no noise, so only a grid this complete may stand in for its rows.
_NEARLY_COMPLETE = 0.995
_MOST_SMOOTH_SPLINES = 50
_FAINT_NOISE = 1e-3  # of the whole variance


def fpca(
    curves: Curves,
    *,
    covariates: Any = None,
    robust: bool | str = "auto",
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FPCA:
    """Estimate the mean, covariance and principal components of curves, with nothing to tune.

    The model is ``y_ij = mu(t_ij) + X_i(t_ij) + noise``, with ``X_i`` a Gaussian process: a few smooth components
    plus a small stationary remainder. Its rank, smoothness and basis are chosen by a variational bound on the
    marginal likelihood. Curves that share a grid of 50 times or more, with each subject and each time 80%
    complete, are fitted through their sample covariance instead.

    Parameters
    ----------
    curves
        The training data.
    covariates
        Numbers or factors that each subject has one of, matched by id as in `functional_regression`. The mean becomes
        ``mu(t) + sum_j x_j beta_j(t)``, and the components describe what is left. See `FPCA.effect` and `FPCA.test`.
    robust
        Whether the noise has heavy tails, so that outliers lose their weight: see `FPCA.weights`. "auto" is robust if
        it finds wild values, and names them in a warning.
    n_components
        How many components `eigenfunctions` and `scores` return. Predictions use them all regardless.
    variance_explained
        Without `n_components`, keep the fewest components that explain this share of the variance.
    domain
        (start, end): the times that the fit covers. The default is the data's range.
    n_threads
        The default is every core that this process may use. It changes no bit of the result.
    progress
        Whether to draw a progress bar. The default draws one on a terminal, once the fit has run for a while.

    References
    ----------
    James, Hastie and Sugar (2000). Principal component models for sparse functional data. Biometrika 87, 587-602.

    Examples
    --------
    >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
    >>> loeve.fpca(curves, n_components=2).eigenfunctions([0, 365, 730]).shape
    (3, 2)
    """
    training, choice = Training(curves, n_components, variance_explained, domain, n_threads), checked_robust(robust)
    design, matrix = (None, None) if covariates is None else Design.learn(covariates, curves)
    with Progress("fpca", progress) as bar:
        found = find(training, choice, bar, design, matrix)
    return training.result(found.reported(choice, curves._names.value, training.domain))


def find(
    training: Training,
    robust: bool | None,
    progress: Progress,
    design: Design | None = None,
    matrix: Floats | None = None,
) -> Found:
    grid = None if design else dense_grid(training)
    found = None if grid is None else _on_grid(training, grid, robust, progress)
    return found or fit_with_noise(Local(training.part(matrix)), training.extent.values, robust, design, progress)


def _on_grid(training: Training, grid: Grid, robust: bool | None, progress: Progress) -> Found | None:
    """Return None if the likelihood of the rows would do better."""
    u, wild = training.domain.to_unit(grid.time), Suspects()
    roughness = Roughness(values := interpolated(grid, u))
    fence = Fence.between(*np.quantile(training.some_values, [0.25, 0.75]))
    if roughness.is_suspicious or not fence.holds(training.extent.values):
        is_spike, distances = roughness.spikes()
        is_spike &= ~grid.unobserved
        wild = Suspects.among(training.part(), np.flatnonzero(is_spike[~grid.unobserved]), distances[is_spike])
        if wild.count and robust is not False:
            grid = Grid(grid.time, np.where(is_spike, np.nan, grid.values))
            if grid.unobserved.all(axis=0).any() or grid.unobserved.all(axis=1).any():
                return None
            roughness = Roughness(values := interpolated(grid, u))

    estimate, moments = fit_dense(grid, values, u, progress)
    noise_share = estimate.model.noise_variance * len(u) / moments.trace
    if estimate.model.splines.size <= _MOST_SMOOTH_SPLINES and noise_share > _FAINT_NOISE:
        if roughness.is_uneven:
            return None
        if _gains_from_smoothing(estimate.model, moments, noise_share):
            if np.count_nonzero(grid.unobserved) > (1 - _NEARLY_COMPLETE) * grid.values.size:
                return None
            estimate = fit_grid(moments, training.n_threads, progress)
    model = replace(estimate.model, heavy_tails=wild.count > 0 if robust is None else robust)
    return Found(replace(estimate, model=model), wild)


def _gains_from_smoothing(model: Model, moments: GridMoments, noise_share: float) -> bool:
    """Whether the likelihood would beat the plain covariance of smooth curves: when they are noisy, or few."""
    return noise_share * model.splines.size / len(moments.u) > 0.05 or moments.n < 100
