"""The weights of a band, and the choice of its width."""

from collections.abc import Callable

import numpy as np

from .._base.checks import Floats, Integers, real_number
from .._base.folds import N_FOLDS, dealt
from .._base.frozen import Columns
from .._base.messages import InputError, Option
from .._base.progress import Progress
from .._engine import engine

# The weight at each lag, for a bandwidth k.
WEIGHTS: dict[str, Callable[[Integers, int], Floats]] = {
    "band": lambda lags, k: np.where(lags <= k, 1.0, 0.0),
    "taper": lambda lags, k: np.clip(2 - 2 * lags / max(k, 1), 0, 1),
    "bartlett": lambda lags, k: np.clip(1 - lags / (k + 1), 0, 1),
}
_LEAST_EIGENVALUE = 0.01  # of the correlation matrix
# Wide enough to see seasons of 12, 24 or 52.
FIRST_WIDTH = 65
# A repair that shrinks the correlations by more than this share is weighed against wider bands.
_SMALL_SHRINKAGE = 0.05
_WIDEST_TO_REPAIR = 2000

# For a band of a given width: at each lag, the sum of the squared correlations and of their products with the truth.
LagSums = Callable[[int], tuple[Floats, Floats]]


def weighted(band: Floats, weights: str, bandwidth: int) -> Floats:
    kept = band[: bandwidth + 1]
    return np.asfortranarray(kept * WEIGHTS[weights](np.arange(len(kept)), bandwidth)[:, None])


def shrinkage_needed(correlations: Floats) -> float:
    least = engine.band_least_eigenvalue(correlations, _LEAST_EIGENVALUE)
    return (_LEAST_EIGENVALUE - least) / (1 - least)


def _risk(sums: tuple[Floats, Floats], weights: str, bandwidth: int, shrinkage: float = 0) -> float:
    """Return the Frobenius risk off the diagonal, up to a constant."""
    squares, cross = sums
    factors = (1 - shrinkage) * WEIGHTS[weights](np.arange(1, len(squares)), bandwidth)
    return 2 * float(factors @ (factors * squares[1:] - 2 * cross[1:]))


def _widest(weights: str, p: int) -> int:
    """Return the bandwidth that keeps the whole matrix, or for Bartlett's weights nearly so."""
    return {"band": 1, "taper": 2, "bartlett": 20}[weights] * (p - 1)


def search(lag_sums: LagSums, weights: str, p: int, progress: Progress) -> tuple[int, Columns]:
    width = FIRST_WIDTH
    while True:
        progress.update(min(np.log(width) / np.log(p + 1), 1))
        sums = lag_sums(width)
        is_whole = width >= p - 1
        beyond = np.geomspace(max(p - 1, 1), max(_widest(weights, p), 1), 30).round().astype(int) * (p > 1)
        candidates = np.unique(np.r_[np.arange(p), beyond]) if is_whole else np.arange(width + 1)
        risk = np.array([_risk(sums, weights, k) for k in candidates.tolist()]) / p
        if is_whole or risk.argmin() <= 0.7 * width:
            return int(candidates[risk.argmin()]), {"bandwidth": candidates, "risk": risk - risk.min()}
        width = 2 * width + 1


def widened(bandwidth: int, weights: str, p: int, lag_sums: LagSums, correlations: Callable[[int], Floats]) -> int:
    """Cutting strong correlations short leaves a band that needs much repair, so a wider one may be better after it."""
    best = bandwidth
    least_risk = np.inf
    while True:
        width = max(bandwidth, FIRST_WIDTH)
        shrinkage = shrinkage_needed(weighted(correlations(width), weights, bandwidth))
        if shrinkage < _SMALL_SHRINKAGE and least_risk == np.inf:
            return best
        sums = lag_sums(width)
        risk = _risk(sums, weights, bandwidth, shrinkage)
        if risk < least_risk:
            best = bandwidth
            least_risk = risk
        is_last = bandwidth >= _widest(weights, p) or min(bandwidth, p) > _WIDEST_TO_REPAIR
        if is_last or _risk(sums, weights, bandwidth) >= least_risk:
            return best
        bandwidth = min(bandwidth * 3 // 2 + 1, _widest(weights, p))


def rate_bandwidth(n: int, loss: str, alpha: float | None, weights: str) -> int:
    alpha = None if alpha is None else real_number(alpha, "alpha")
    if alpha is None or alpha <= 0:
        raise InputError("The rate's bandwidth needs alpha > 0, for covariances that decay as lag^-(alpha + 1).")
    width = n ** (1 / (2 * alpha + (1 if loss == "operator" else 2)))
    return 2 * max(round(width / 2), 1) if weights == "taper" else round(width)


def rescaled(band: Floats, factors: Floats) -> Floats:
    partners = np.lib.stride_tricks.sliding_window_view(np.r_[factors, np.zeros(len(band) - 1)], len(band))
    scaled = band.T * partners
    scaled *= factors[:, None]
    return scaled.T


def by_sure(correlations: Floats, n: int) -> tuple[Floats, Floats]:
    """For each lag, return the sum of the squared sample correlations, and an unbiased estimate of the true ones'."""
    squares = np.einsum("hj,hj->h", correlations, correlations)
    v = n - 1
    counts = correlations.shape[1] - np.arange(len(correlations))
    return squares, v * (v * squares - counts) / ((v + 2) * (v - 1))


def by_folds(correlations: Callable[[Integers], Floats], x: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The same two sums, from training and held-out rows. These are dealt by their own values, not by their order."""
    if len(x) < 2 * N_FOLDS:
        raise InputError(Option("select"), f'="cv" needs {2 * N_FOLDS} rows or more.')
    folds = dealt(np.argsort(np.sum(((x[:, :64] - x[:, :64].mean(axis=0)) / sd[:64]) ** 2, axis=1)))
    squares = []
    cross = []
    for fold in range(N_FOLDS):
        training, test = (correlations(np.flatnonzero(rows)) for rows in (folds != fold, folds == fold))
        squares.append(np.einsum("hj,hj->h", training, training))
        cross.append(np.einsum("hj,hj->h", training, test))
    return np.mean(squares, axis=0), np.mean(cross, axis=0)
