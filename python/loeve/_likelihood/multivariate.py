"""FPCA of several markers with one set of scores."""

from collections.abc import Mapping
from typing import Any

from .._base.checks import checked_robust
from .._base.progress import Progress
from .._data.curves import Curves
from .._estimation.training import Training
from .._fits.driver import Selection, fit
from .._fits.multivariate import MultivariateFPCA
from .estimator import Likelihood


def multivariate_fpca(
    markers: Mapping[str, Curves],
    *,
    family: str | Mapping[str, str] = "auto",
    covariates: Any = None,
    sample_weight: Any = None,
    period: Any = None,
    robust: bool | str = "auto",
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> MultivariateFPCA:
    """Estimate the joint principal components of several markers, so that each can be predicted from all of them.

    This is the model of `fpca` for each marker, with one set of scores for all. Each marker has its own times, domain,
    unit, smoothness and noise, and a subject may lack any of them.

    Parameters
    ----------
    markers
        `Curves` by name. Their subjects are matched by id.
    family
        As in `fpca`: one for every marker, or a dict of them by name, in which the rest are "auto".
    domain
        (start, end) for every marker, or a dict of those by name. The default is each marker's own range.
    covariates, sample_weight, period, robust, n_components, variance_explained, n_threads, progress
        As in `fpca`.

    References
    ----------
    Happ and Greven (2018). Multivariate functional principal component analysis for data observed on different
    (dimensional) domains. JASA 113, 649-659.

    Examples
    --------
    >>> pbc = loeve.datasets.pbc()
    >>> markers = {name: loeve.Curves(pbc["id"], pbc["day"], np.log(pbc[name])) for name in ("bili", "ast")}
    >>> fit = loeve.multivariate_fpca(markers)
    >>> fit.predict({"bili": markers["bili"].select([2, 4])}, [365, 730])["ast"].value.shape
    (2, 2)
    """
    selection = Selection(n_components, variance_explained)
    training = Training.of_markers(markers, domain, n_threads).modelled(family, covariates, sample_weight, period)
    estimator = Likelihood(checked_robust(robust), is_weighted=not training.is_simple_sample)
    return fit(
        MultivariateFPCA, training, estimator, selection, Progress("multivariate_fpca", progress), estimator.robust
    )
