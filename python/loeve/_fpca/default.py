"""The default FPCA."""

from typing import Any

from .._curves.curves import Curves
from .._progress import Progress
from .dense import fit_dense
from .effects import Design
from .grid import GridMoments, dense_grid
from .likelihood import GridSums, LocalSums, fit_likelihood
from .model import Model
from .result import FPCA
from .training import Estimate, Training

# Filled cells carry no noise, so only a grid this complete may stand in for its rows.
_NEARLY_COMPLETE = 0.995


def fpca(
    curves: Curves,
    *,
    covariates: Any = None,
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
    training = Training(curves, n_components, variance_explained, domain, n_threads)
    design = None if covariates is None else Design(covariates, curves)
    with Progress("fpca", progress) as bar:
        return training.result(_estimate(training, design, bar))


def _estimate(training: Training, design: Design | None, progress: Progress) -> Estimate:
    grid = None if design else dense_grid(training)
    if grid is not None:
        estimate, moments = fit_dense(grid, training.domain.to_unit(grid.time), progress)
        if not _gains_from_smoothing(estimate.model, moments):
            return estimate
        if training.curves.n_observations >= _NEARLY_COMPLETE * grid.values.size:
            sums = GridSums(moments, training.n_threads)
            return fit_likelihood(sums, sums.centre, sums.scale, progress)
    rows = LocalSums([training.argument], training.n_threads, design.matrix if design else None)
    return fit_likelihood(rows, *training.standardisation, progress, design)


def _gains_from_smoothing(model: Model, moments: GridMoments) -> bool:
    """Whether the likelihood would beat the plain covariance: on smooth curves that are noisy, or few."""
    n_splines, n_times = model.splines.size, len(moments.u)
    noise_share = model.noise_variance * n_times / moments.trace
    return n_splines <= 50 and (noise_share * n_splines / n_times > 0.05 or (moments.n < 100 and noise_share > 1e-3))
