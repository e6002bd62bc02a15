"""The two classes' moments, on a scale that the features' origins and units do not affect."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._engine.types import ClassMoments
from .robust import robust_covariance

KINDS = ("sample", "t", "catoni")
_T_FREEDOM = 5
_T_STEPS = 5


def _inverse(values: Floats) -> Floats:
    return 1 / np.where(values > 0, values, np.inf)


class _Class:
    def __init__(self, x: Floats) -> None:
        self._x = x
        self._n = len(x)
        self._mean = x[0] + np.mean(x - x[0], axis=0)  # exact for a constant column
        self._centred = x - self._mean
        self._variance = np.mean(self._centred**2, axis=0)
        self._products = self._centred.T @ self._centred

        scale = _inverse(self._variance)
        d = int(np.count_nonzero(self._variance))
        squares = self._centred**2 * scale
        radii = squares.sum(axis=1)
        correlation_squares = scale @ self._products**2 @ scale / self._n**2
        # The correlations' sampling variance over their size is the share by which it pays to shrink them.
        off_diagonal = max(correlation_squares - d, 0)
        noise = (np.mean(radii**2) - np.sum(squares**2) / self._n - off_diagonal) / (self._n - 1)
        self.shrinkage = float(np.clip(noise / off_diagonal, 0, 1)) if off_diagonal else 1.0
        # For an elliptical law, E|z|^4 = (1 + kurtosis) (d^2 + 2 |R|^2), which needs no inverse.
        self.kurtosis = np.mean(radii**2) / (d**2 + 2 * max(d, correlation_squares - d**2 / self._n)) - 1 if d else 0.0

    def moments(self, kind: str, n_threads: int) -> tuple[Floats, Floats]:
        if kind == "sample":
            return self._mean, self._products / (self._n - 1)
        if kind == "catoni":
            robust = robust_covariance(self._x, n_threads=n_threads)
            return robust.mean, robust.covariance.copy()
        # The weights of a t distribution with a diagonal scale, so that nothing need be inverted. A column that is
        # mostly one value, such as a rare flag, would lose all its variance to them, so it keeps its plain moments.
        is_spread = np.mean(self._x == np.median(self._x, axis=0), axis=0) <= 0.5
        shift = 0 * self._mean
        variance = self._variance * is_spread
        for _ in range(_T_STEPS):
            weights = (_T_FREEDOM + is_spread.sum()) / (_T_FREEDOM + (self._centred - shift) ** 2 @ _inverse(variance))
            shift = weights @ self._centred / weights.sum() * is_spread
            variance = weights @ (self._centred - shift) ** 2 / weights.sum() * is_spread
        rows = np.sqrt(weights)[:, None] * (self._centred - shift)
        ratios = np.sum((self._centred - shift) ** 2, axis=0) / (self._n - 1) * _inverse(np.sum(rows**2, axis=0))
        # The median, so that one column's wild value does not inflate the others.
        rows *= np.sqrt(np.where(is_spread, np.median(ratios[is_spread]) if is_spread.any() else 1, ratios))
        return self._mean + shift, rows.T @ rows


@dataclass(frozen=True)
class Standardised:
    centre: Floats
    factors: Floats  # zero for a constant feature
    classes: ClassMoments

    def rows(self, x: Floats) -> Floats:
        return np.c_[np.ones(len(x)), (x - self.centre) * self.factors]


class Sample:
    def __init__(
        self, x: Floats, is_second: NDArray[np.bool_], kurtosis: float | None, shrink: bool, scale: bool
    ) -> None:
        self._classes = [_Class(x[~is_second]), _Class(x[is_second])]
        self._shrink = shrink
        self._scale = scale
        self._priors = np.array([1 - is_second.mean(), is_second.mean()])
        estimated = max(float(np.mean([group.kurtosis for group in self._classes])), 0)
        self.kurtosis = estimated if kurtosis is None else kurtosis
        self._varies = np.ptp(x, axis=0) > 0

    def standardised(self, kind: str, n_threads: int) -> Standardised:
        means, covariances = zip(*(group.moments(kind, n_threads) for group in self._classes), strict=True)
        centre = np.zeros(len(self._varies))
        factors = self._varies.astype(float)
        if self._scale:
            within = self._priors @ [covariance.diagonal() for covariance in covariances]
            distance = means[1] - means[0]
            centre = means[0] + self._priors[1] * distance
            factors = self._varies * _inverse(np.where(within > 0, np.sqrt(within), np.abs(distance)))

        padded = []
        for group, covariance in zip(self._classes, covariances, strict=True):
            variances = covariance.diagonal() * factors**2
            covariance *= (1 - self._shrink * group.shrinkage) * factors[:, None]
            covariance *= factors
            np.fill_diagonal(covariance, variances)
            padded.append(np.pad(covariance, (1, 0)).T)
        classes: ClassMoments = {
            "priors": self._priors.tolist(),
            "means": [np.r_[1, (mean - centre) * factors] for mean in means],
            "covariances": padded,
            "kurtosis": self.kurtosis,
        }
        return Standardised(centre, factors, classes)
