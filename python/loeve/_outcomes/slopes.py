"""The scores' slopes by truncation, PLS or ridge."""

from dataclasses import dataclass

import numpy as np

from .._base.checks import Floats
from .._base.frozen import Columns
from .._pls.dependence import ARIMA
from .._pls.fit import pls
from .slope_prior import SlopeMoments, slope_moments

_PENALTIES_PER_DECADE = 8


@dataclass(frozen=True)
class Slopes:
    slopes: Floats
    covariance: Floats
    error: Floats  # the covariance, with an allowance for the bias, along further components too
    variance: float  # of a weighted residual
    df: float
    n_components: int
    tuning: Columns


class Weighted:
    """Weighted least squares for the scores' slopes, with the intercept and the covariates projected out."""

    def __init__(self, fixed: Floats, scores: Floats, y: Floats, variances: Floats) -> None:
        roots = 1 / np.sqrt(variances)[:, None]
        lengths = np.linalg.norm(roots * fixed, axis=0)
        frame, triangle = np.linalg.qr(roots * fixed / lengths)
        both = roots * np.c_[scores, y]
        self._fixed_root = np.linalg.inv(triangle) / lengths[:, None]
        self._on_fixed = self._fixed_root @ (frame.T @ both)
        both -= frame @ (frame.T @ both)
        self._x = both[:, :-1]
        self._y = both[:, -1]
        self._n = len(y)
        self._n_free = len(y) - fixed.shape[1]
        self._least_squares = 1e-24 * float(y @ y)

    def with_fixed(self, slopes: Floats) -> Floats:
        return np.r_[self._on_fixed @ np.r_[-slopes, 1], slopes]

    def covariance(self, solution: Slopes) -> Floats:
        through_slopes = np.r_[-self._on_fixed[:, :-1], np.eye(len(solution.slopes))]
        count = len(self._fixed_root)
        covariance = through_slopes @ solution.covariance @ through_slopes.T
        covariance[:count, :count] += solution.variance * self._fixed_root @ self._fixed_root.T
        return covariance

    def _bic(self, squares: Floats, df: Floats) -> Floats:
        """Return BIC with the small-sample correction, without which it now and then runs to the largest model."""
        penalty = df * np.log(self._n) * self._n / np.maximum(self._n_free - df - 1, 0.5)
        return self._n * np.log(squares.clip(self._least_squares)) + penalty

    def nested(self, method: str, asked: int | None, n_further: int) -> Slopes:
        """There are `n_further` components beyond those of the scores."""
        directions = np.eye(self._x.shape[1])
        criterion = None
        if method == "pls":
            criterion = pls(
                self._x, self._y, max_components=len(directions), dependence=ARIMA(), robust=False
            ).criterion
            directions = pls_directions(self._x, self._y)
        frame, triangle = np.linalg.qr(self._x @ directions)
        steps = frame.T @ self._y
        root = directions @ np.linalg.inv(triangle)
        sizes = np.arange(1, frame.shape[1] + 1)
        squares = np.sum((self._y - frame @ steps) ** 2) + np.r_[np.cumsum(steps[:0:-1] ** 2)[::-1], 0]
        if criterion is None:
            # BIC admits a spurious component once in a hundred fits, and a faint one then swamps the slope. So a
            # component that changes the slope by more than its own length counts twice.
            changes = root * steps
            swamps = np.linalg.norm(changes, axis=0)[1:] > np.linalg.norm(changes.cumsum(axis=1), axis=0)[:-1]
            criterion = self._bic(squares, sizes + np.r_[0, np.cumsum(swamps)])
        else:
            criterion = criterion[sizes]
        size = min(asked, len(sizes)) if asked else int(criterion.argmin()) + 1
        variance = max(squares[size - 1], self._least_squares) / (self._n_free - size)
        kept = root[:, :size]
        covariance = variance * kept @ kept.T
        moments = self._moments(n_further)
        missed = np.eye(len(kept)) - kept @ frame[:, :size].T @ self._x
        error = with_further(covariance + missed @ moments.second @ missed.T, moments)
        tuning = {"setting": sizes, "criterion": criterion, "chosen": sizes == size}
        return Slopes(kept @ steps[:size], covariance, error, variance, size, size, tuning)

    def _moments(self, n_further: int) -> SlopeMoments:
        frame, triangle = np.linalg.qr(self._x)
        steps = frame.T @ self._y
        squares = max(np.sum((self._y - frame @ steps) ** 2), self._least_squares)
        return slope_moments(triangle, steps, squares / (self._n_free - len(steps)), n_further)

    def ridge(self, n_further: int) -> Slopes:
        frame, singular, directions = np.linalg.svd(self._x, full_matrices=False)
        values = singular**2
        steps = frame.T @ self._y
        decades = np.log10(values[0] / values[-1]) + 6
        penalties = values[0] * 10 ** (2 - np.arange(int(_PENALTIES_PER_DECADE * decades)) / _PENALTIES_PER_DECADE)
        kept = values / (values + penalties[:, None])
        squares = np.sum((self._y - frame @ steps) ** 2) + (1 - kept) ** 2 @ steps**2
        criterion = self._bic(squares, kept.sum(axis=1))
        best = int(criterion.argmin())
        variance = max(squares[best], self._least_squares) / (self._n_free - kept[best].sum())
        # The Bayesian covariance, which allows for the penalty's bias.
        covariance = variance * directions.T / (values + penalties[best]) @ directions
        tuning = {"setting": penalties / self._n, "criterion": criterion, "chosen": np.arange(len(penalties)) == best}
        slopes = directions.T @ (kept[best] * steps / singular)
        error = with_further(covariance, self._moments(n_further))
        return Slopes(slopes, covariance, error, variance, float(kept[best].sum()), len(values), tuning)


def pls_directions(x: Floats, y: Floats) -> Floats:
    directions = pls(x, y, n_components=x.shape[1], dependence=ARIMA(), robust=False).x_rotations
    return directions[:, directions.any(axis=0)]


def with_further(error: Floats, moments: SlopeMoments) -> Floats:
    whole = np.diag(np.r_[np.zeros(len(error)), moments.further])
    whole[: len(error), : len(error)] = error
    return whole
