"""The default FPCA."""

from typing import Any

from .._base.checks import checked_robust
from .._base.progress import Progress
from .._data.curves import Curves
from .._estimation.training import Training
from .._fits.driver import Selection, fit
from .._fits.fpca import FPCA
from .estimator import Likelihood


def fpca(
    curves: Curves,
    *,
    family: str = "auto",
    covariates: Any = None,
    sample_weight: Any = None,
    period: Any = None,
    robust: bool | str = "auto",
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FPCA:
    """Estimate the mean, covariance and principal components of curves, with nothing to tune.

    The model is ``y_ij = mu(t_ij) + X_i(t_ij) + noise``, with ``X_i`` a Gaussian process: a few smooth components
    plus a rough stationary remainder. Its rank, smoothness and basis are chosen by the marginal likelihood. A dense
    grid that shows each curve all but exactly is fitted through its sample covariance, which is quicker.

    Parameters
    ----------
    curves
        The training data.
    family
        "gaussian", "binomial" (logit link), "poisson" (log link, with overdispersion), "ordinal" (cumulative logit) or
        "lognormal". The model is then that of a latent curve. "auto" is binomial for booleans, 0/1 and values with
        trials, Poisson with an exposure, ordinal for ordered categories, and otherwise Gaussian.
    covariates
        Numbers or factors, matched by id. The mean becomes ``mu(t) + sum_j x_j beta_j(t)``, and the components describe
        what is left. See `FPCA.effect` and `FPCA.test`. In a table that has the curves' time column too, a covariate
        may change: each value holds from its time on.
    sample_weight
        A sampling weight for each subject, matched by id. Only their ratios matter, and errors are design-based.
    period
        The length after which time wraps around, such as 24 for hours of the day.
    robust
        "auto" sets aside rows that are plainly wrong, with a warning: see `FPCA.set_aside`. If the model then finds
        wild values, the noise gets heavy tails. True always gives it those, and does not warn. False trusts every row.
    n_components
        How many components `eigenfunctions` and `scores` return. Predictions use them all regardless.
    variance_explained
        Without `n_components`, keep the fewest components that explain this share of the variance.
    domain
        (start, end): the times that the fit covers. The default is the data's range. Well past the data, curves keep
        their last values and bands widen.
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
    selection = Selection(n_components, variance_explained)
    training = Training.of(curves, domain, n_threads).modelled(family, covariates, sample_weight, period)
    estimator = Likelihood(checked_robust(robust), is_weighted=not training.is_simple_sample)
    return fit(FPCA, training, estimator, selection, Progress("fpca", progress), estimator.robust)
