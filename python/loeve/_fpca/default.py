"""The default FPCA."""

from typing import Any

from .._curves.curves import Curves
from .._progress import Progress
from .dense import dense_grid, fit_dense
from .likelihood import fit_likelihood
from .result import FPCA
from .training import Training


def fpca(
    curves: Curves,
    *,
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FPCA:
    """Estimate the mean, covariance and principal components of curves, with nothing to tune.

    The model is ``y_ij = mu(t_ij) + X_i(t_ij) + noise``, with ``X_i`` a Gaussian process: a few smooth components
    plus a small stationary remainder. Its rank, smoothness and basis are chosen by a variational bound on the
    marginal likelihood. Curves that share a grid of 50 times or more, with at least 90% of its cells observed, are
    fitted through their sample covariance instead.

    Parameters
    ----------
    curves
        The training data.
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
    with Progress("fpca", progress) as bar:
        grid = dense_grid(training)
        return training.result(fit_likelihood(training, bar) if grid is None else fit_dense(grid, training, bar))
