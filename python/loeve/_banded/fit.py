"""Banded and tapered estimates of a large covariance matrix."""

from functools import partial
from typing import Any

import numpy as np

from .._base.checks import Floats, Integers, check_output_size, flag, one_of, thread_count, whole_number
from .._base.messages import InputError, Option, warn
from .._base.progress import Progress
from .._data.features import feature, read_features, require_finite
from .._engine import engine
from .._engine.types import SampleBand
from .bandwidth import (
    FIRST_WIDTH,
    WEIGHTS,
    by_folds,
    by_sure,
    rate_bandwidth,
    rescaled,
    search,
    shrinkage_needed,
    weighted,
    widened,
)
from .result import BandedCovariance

_LARGE_SHRINKAGE = 0.5


def banded_covariance(
    X: Any,
    *,
    bandwidth: int | None = None,
    weights: str = "taper",
    loss: str = "frobenius",
    alpha: float | None = None,
    select: str = "sure",
    positive_definite: bool = True,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> BandedCovariance:
    """Estimate the covariance of ordered variables by weighting down the sample covariance away from its diagonal.

    Parameters
    ----------
    X : (n, p), with independent rows
    bandwidth
        k. The default is chosen on the correlation matrix, so that rescaling columns only rescales the result.
    weights
        At lag h: "band" is 1 up to k; "taper" is 1 up to k / 2 and falls to 0 at k; "bartlett" is 1 - h / (k + 1).
    loss
        What the bandwidth is for: "frobenius", or "operator", which needs `alpha`.
    alpha
        If the covariances decay as h^-(alpha + 1), take the bandwidth that attains the minimax rate for `loss`.
    select
        Without `alpha`: "sure", Stein's unbiased estimate of the risk for Gaussian rows, or five-fold "cv".
    positive_definite
        Whether to shrink the correlations until their smallest eigenvalue is 0.01. That keeps the band.
    n_threads, progress
        As in `fpca`.

    References
    ----------
    Cai, Zhang and Zhou (2010). Optimal rates of convergence for covariance matrix estimation. Annals of Statistics 38.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(200, 1001))
    >>> loeve.banded_covariance(noise[:, 1:] + noise[:, :-1], weights="band").bandwidth
    1
    """
    x, names = read_features(X)
    threads = thread_count(n_threads)
    n, p = x.shape
    x = np.ascontiguousarray(x, float)
    weights = one_of(weights, "weights", WEIGHTS)
    loss = one_of(loss, "loss", ("frobenius", "operator"))
    select = one_of(select, "select", ("sure", "cv"))
    if n < 3 or not p:
        raise InputError(f"X is {n} x {p}. A banded covariance needs three rows or more, and a column.")
    if bandwidth is not None:
        bandwidth = min(whole_number(bandwidth, "bandwidth", 0), 20 * p)
    elif alpha is not None or loss == "operator":
        bandwidth = rate_bandwidth(n, loss, alpha, weights)

    def sample(width: int, rows: Integers | None = None) -> SampleBand:
        check_output_size(min(width + 1, p), p, remedy="Give a smaller bandwidth=.")
        return engine.sample_band(x, np.arange(n) if rows is None else rows, min(width, p - 1), threads)

    moments = sample(FIRST_WIDTH if bandwidth is None else bandwidth)
    sd = np.sqrt(moments["band"][0])
    if not np.isfinite(sd).all():
        require_finite(x, names)
        raise InputError("X has values too large to square. Change their unit.")
    if not sd.all():
        constant = int(sd.argmin())
        raise InputError("Column ", feature(names, constant), " of X is constant. Leave it out.")

    def correlations(width: int, rows: Integers | None = None) -> Floats:
        is_at_hand = rows is None and len(moments["band"]) == min(width + 1, p)
        return rescaled((moments if is_at_hand else sample(width, rows))["band"], 1 / sd)

    def lag_sums(width: int) -> tuple[Floats, Floats]:
        return by_sure(correlations(width), n) if select == "sure" else by_folds(partial(correlations, width), x, sd)

    repairs = flag(positive_definite, "positive_definite")
    tuning = dict[str, Any]()
    with Progress("banded_covariance", progress) as bar:
        if bandwidth is None:
            bandwidth, tuning = search(lag_sums, weights, p, bar)
            bandwidth = widened(bandwidth, weights, p, lag_sums, correlations) if repairs else bandwidth
            moments = moments if bandwidth < len(moments["band"]) or len(moments["band"]) == p else sample(bandwidth)

    band = weighted(moments["band"], weights, bandwidth)
    shrinkage = shrinkage_needed(rescaled(band, 1 / sd)) if repairs else 0.0
    band[1:] *= 1 - shrinkage
    if shrinkage > _LARGE_SHRINKAGE and tuning:
        warn(
            f"The correlations were shrunk by {shrinkage:.0%} to make the band positive definite. They may not decay "
            "fast enough for banding; ",
            Option("weights"),
            '="bartlett" needs no such repair.',
        )
    return BandedCovariance(band, bandwidth, weights, moments["mean"], shrinkage, tuning, names)
