"""Banded and tapered estimates of a large covariance matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ._checks import Floats, Integers, check_output_size, flag, real_number, thread_count, warn, whole_number
from ._curves.columns import finite_matrix, finite_vector
from ._engine import engine
from ._features import read_features, require_finite
from ._progress import Progress
from ._results import Columns, Frozen
from ._saving import Saveable

# The weight at each lag, for a bandwidth k.
_WEIGHTS: dict[str, Callable[[Integers, int], Floats]] = {
    "band": lambda lags, k: np.where(lags <= k, 1.0, 0.0),
    "taper": lambda lags, k: np.clip(2 - 2 * lags / max(k, 1), 0, 1),
    "bartlett": lambda lags, k: np.clip(1 - lags / (k + 1), 0, 1),
}
_LEAST_EIGENVALUE = 0.01  # of the correlation matrix
# Wide enough to see seasons of 12, 24 or 52.
_FIRST_WIDTH = 65
# A repair that shrinks the correlations by more than these shares is weighed against wider bands, and is reported.
_SMALL_SHRINKAGE, _LARGE_SHRINKAGE = 0.05, 0.5
_WIDEST_TO_REPAIR = 2000
_N_FOLDS = 5

# For a band of a given width: at each lag, the sum of the squared correlations and of their products with the truth.
LagSums = Callable[[int], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False, repr=False)
class BandedCovariance(Frozen, Saveable, kind="banded_covariance"):
    """A p x p covariance that is zero away from its diagonal. ``estimate @ b`` multiplies by it.

    Attributes
    ----------
    band : (min(bandwidth + 1, p), p)
        In LAPACK's lower layout: ``band[h, j]`` is entry (j + h, j).
    bandwidth : int
    weights : str
    mean : (p,)
    shrinkage : float
        The share by which the correlations were shrunk to make it positive definite.
    tuning : dict of columns
        Each ``bandwidth`` that was tried, with its estimated ``risk`` above the least, before any repair.
    feature_names : tuple of str, or None
    """

    band: Floats
    bandwidth: int
    weights: str
    mean: Floats
    shrinkage: float
    tuning: Columns
    feature_names: tuple[str, ...] | None

    __array_ufunc__ = None  # so that `array @ estimate` comes here

    def __matmul__(self, other: Any) -> Floats:
        columns = self._columns(other)
        return engine.band_multiply(self.band, columns, thread_count(None)).reshape(np.shape(other))

    def __rmatmul__(self, other: Any) -> Floats:
        return (self @ np.transpose(other)).T

    def solve(self, b: Any) -> Floats:
        """Return the inverse times a vector or a matrix."""
        return engine.band_solve(self._factor, self._columns(b)).reshape(np.shape(b))

    def logdet(self) -> float:
        """Return the logarithm of the determinant."""
        return 2 * float(np.log(self._factor[0]).sum())

    def to_dense(self) -> Floats:
        """Return the whole matrix."""
        p = len(self.mean)
        check_output_size(p, p, remedy="Use .band, @ or .solve.")
        dense = np.zeros((p, p))
        for lag, entries in enumerate(self.band):
            columns = np.arange(p - lag)
            dense[columns + lag, columns] = dense[columns, columns + lag] = entries[: p - lag]
        return dense

    @cached_property
    def _factor(self) -> Floats:
        factor = engine.band_cholesky(self.band)
        if factor is None:
            raise ValueError("The estimate is not positive definite. Fit it with positive_definite=True.")
        return factor

    def _columns(self, data: Any) -> Floats:
        label = "The right-hand side"
        columns = finite_vector(data, label)[:, None] if np.ndim(data) == 1 else finite_matrix(data, label)
        if len(columns) != len(self.mean):
            raise ValueError(f"{label} has {len(columns)} rows, but the covariance has {len(self.mean)}.")
        return columns

    def __repr__(self) -> str:
        return f"BandedCovariance({len(self.mean)} variables, {self.weights} weights, bandwidth {self.bandwidth})"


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
    x, (n, p), threads = np.ascontiguousarray(x, float), x.shape, thread_count(n_threads)
    for name, value, choices in [
        ("weights", weights, _WEIGHTS),
        ("loss", loss, ("frobenius", "operator")),
        ("select", select, ("sure", "cv")),
    ]:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} must be one of {tuple(choices)}, not {value!r}.")
    if n < 3 or not p:
        raise ValueError(f"X is {n} x {p}. A banded covariance needs three rows or more, and a column.")
    if bandwidth is not None:
        bandwidth = min(whole_number(bandwidth, "bandwidth", 0), 20 * p)
    elif alpha is not None or loss == "operator":
        bandwidth = _rate_bandwidth(n, loss, alpha, weights)

    def sample(width: int, rows: Integers | None = None) -> dict[str, Floats]:
        check_output_size(min(width + 1, p), p, remedy="Give a smaller bandwidth=.")
        return engine.sample_band(x, np.arange(n) if rows is None else rows, min(width, p - 1), threads)

    found = sample(_FIRST_WIDTH if bandwidth is None else bandwidth)
    sd = np.sqrt(found["band"][0])
    if not np.isfinite(sd).all():
        require_finite(x, names)
        raise ValueError("X has values too large to square. Change their unit.")
    if not sd.all():
        constant = int(sd.argmin())
        raise ValueError(f"Column {names[constant] if names else constant!r} of X is constant. Leave it out.")

    def correlations(width: int, rows: Integers | None = None) -> Floats:
        is_at_hand = rows is None and len(found["band"]) == min(width + 1, p)
        return _rescaled((found if is_at_hand else sample(width, rows))["band"], 1 / sd)

    def lag_sums(width: int) -> tuple[Floats, Floats]:
        return _by_sure(correlations(width), n) if select == "sure" else _by_folds(partial(correlations, width), x, sd)

    repairs, tuning = flag(positive_definite, "positive_definite"), dict[str, Any]()
    with Progress("banded_covariance", progress) as bar:
        if bandwidth is None:
            bandwidth, tuning = _search(lag_sums, weights, p, bar)
            bandwidth = _widened(bandwidth, weights, p, lag_sums, correlations) if repairs else bandwidth
            found = found if bandwidth < len(found["band"]) or len(found["band"]) == p else sample(bandwidth)

    band = _weighted(found["band"], weights, bandwidth)
    shrinkage = _shrinkage(_rescaled(band, 1 / sd)) if repairs else 0.0
    band[1:] *= 1 - shrinkage
    if shrinkage > _LARGE_SHRINKAGE and tuning:
        warn(
            f"The correlations were shrunk by {shrinkage:.0%} to make the band positive definite. They may not decay "
            'fast enough for banding; weights="bartlett" needs no such repair.'
        )
    return BandedCovariance(band, bandwidth, weights, found["mean"], shrinkage, tuning, names)


def _weighted(band: Floats, weights: str, bandwidth: int) -> Floats:
    kept = band[: bandwidth + 1]
    return np.asfortranarray(kept * _WEIGHTS[weights](np.arange(len(kept)), bandwidth)[:, None])


def _shrinkage(correlations: Floats) -> float:
    least = engine.band_least_eigenvalue(correlations, _LEAST_EIGENVALUE)
    return (_LEAST_EIGENVALUE - least) / (1 - least)


def _risk(sums: tuple[Floats, Floats], weights: str, bandwidth: int, shrinkage: float = 0) -> float:
    """Return the Frobenius risk off the diagonal, up to a constant."""
    squares, cross = sums
    factors = (1 - shrinkage) * _WEIGHTS[weights](np.arange(1, len(squares)), bandwidth)
    return 2 * float(factors @ (factors * squares[1:] - 2 * cross[1:]))


def _widest(weights: str, p: int) -> int:
    """Return the bandwidth that keeps the whole matrix, or for Bartlett's weights nearly so."""
    return {"band": 1, "taper": 2, "bartlett": 20}[weights] * (p - 1)


def _search(lag_sums: LagSums, weights: str, p: int, progress: Progress) -> tuple[int, Columns]:
    width = _FIRST_WIDTH
    while True:
        progress.update(min(np.log(width) / np.log(p + 1), 1))
        sums, is_whole = lag_sums(width), width >= p - 1
        beyond = np.geomspace(max(p - 1, 1), max(_widest(weights, p), 1), 30).round().astype(int) * (p > 1)
        candidates = np.unique(np.r_[np.arange(p), beyond]) if is_whole else np.arange(width + 1)
        risk = np.array([_risk(sums, weights, k) for k in candidates.tolist()]) / p
        if is_whole or risk.argmin() <= 0.7 * width:
            return int(candidates[risk.argmin()]), {"bandwidth": candidates, "risk": risk - risk.min()}
        width = 2 * width + 1


def _widened(bandwidth: int, weights: str, p: int, lag_sums: LagSums, correlations: Callable[[int], Floats]) -> int:
    """Cutting strong correlations short leaves a band that needs much repair, so a wider one may be better after it."""
    best, least_risk = bandwidth, np.inf
    while True:
        width = max(bandwidth, _FIRST_WIDTH)
        shrinkage = _shrinkage(_weighted(correlations(width), weights, bandwidth))
        if shrinkage < _SMALL_SHRINKAGE and least_risk == np.inf:
            return best
        sums = lag_sums(width)
        if (risk := _risk(sums, weights, bandwidth, shrinkage)) < least_risk:
            best, least_risk = bandwidth, risk
        is_last = bandwidth >= _widest(weights, p) or min(bandwidth, p) > _WIDEST_TO_REPAIR
        if is_last or _risk(sums, weights, bandwidth) >= least_risk:
            return best
        bandwidth = min(bandwidth * 3 // 2 + 1, _widest(weights, p))


def _rate_bandwidth(n: int, loss: str, alpha: float | None, weights: str) -> int:
    if alpha is None or real_number(alpha, "alpha") <= 0:
        raise ValueError("The rate's bandwidth needs alpha > 0, for covariances that decay as lag^-(alpha + 1).")
    width = n ** (1 / (2 * alpha + (1 if loss == "operator" else 2)))
    return 2 * max(round(width / 2), 1) if weights == "taper" else round(width)


def _rescaled(band: Floats, factors: Floats) -> Floats:
    partners = np.lib.stride_tricks.sliding_window_view(np.r_[factors, np.zeros(len(band) - 1)], len(band))
    scaled = band.T * partners
    scaled *= factors[:, None]
    return scaled.T


def _by_sure(correlations: Floats, n: int) -> tuple[Floats, Floats]:
    """For each lag, return the sum of the squared sample correlations, and an unbiased estimate of the true ones'."""
    squares, v = np.einsum("hj,hj->h", correlations, correlations), n - 1
    counts = correlations.shape[1] - np.arange(len(correlations))
    return squares, v * (v * squares - counts) / ((v + 2) * (v - 1))


def _by_folds(correlations: Callable[[Integers], Floats], x: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The same two sums, from training and held-out rows. These are dealt by their own values, not by their order."""
    if len(x) < 2 * _N_FOLDS:
        raise ValueError(f'select="cv" needs {2 * _N_FOLDS} rows or more.')
    order, squares, cross = (
        np.argsort(((x[:, :64] - x[:, :64].mean(axis=0)) / sd[:64]) ** 2 @ np.ones(len(sd[:64]))),
        [],
        [],
    )
    for fold in range(_N_FOLDS):
        held = np.arange(len(x)) % _N_FOLDS == fold
        training, test = correlations(order[~held]), correlations(order[held])
        squares.append(np.einsum("hj,hj->h", training, training))
        cross.append(np.einsum("hj,hj->h", training, test))
    return np.mean(squares, axis=0), np.mean(cross, axis=0)
