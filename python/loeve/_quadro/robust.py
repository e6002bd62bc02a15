"""A covariance that stands heavy tails."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import LARGEST_VALUE, Floats, thread_count
from .._base.frozen import Frozen
from .._base.messages import InputError
from .._base.saveable import Saveable
from .._data.features import read_features, require_finite
from .._engine import engine

MAX_FEATURES = 5000


def read_sample(data: Any) -> tuple[Floats, tuple[str, ...] | None]:
    """Return a checked matrix for a method whose memory grows with the square of its columns."""
    x, names = read_features(data)
    if not 0 < x.shape[1] <= MAX_FEATURES:
        raise InputError(f"X has {x.shape[1]:,} features, and the limit is 1 to {MAX_FEATURES:,}. Screen them first.")
    if len(x) < 2:
        raise InputError("X needs two rows or more.")
    require_finite(x, names)
    if float(np.abs(x).max()) > LARGEST_VALUE:
        raise InputError("X has values too large for their fourth powers. Change their unit.")
    return x.astype(float, copy=False), names


@dataclass(frozen=True, eq=False, repr=False)
class RobustCovariance(Frozen, Saveable):
    """Robust moments of d features.

    Attributes
    ----------
    mean : (d,)
    covariance, correlation : (d, d)
        Positive semidefinite.
    feature_names : tuple of str, or None
    """

    mean: Floats
    covariance: Floats
    correlation: Floats
    feature_names: tuple[str, ...] | None

    def __repr__(self) -> str:
        return f"RobustCovariance({len(self.mean)} features)"


def kendall_tau(X: Any, *, n_threads: int | None = None) -> Floats:
    """Return Kendall's tau-b between all pairs of columns, which is right with ties. Beside a constant column it is 0.

    Examples
    --------
    >>> loeve.core.kendall_tau([[1, 1], [2, 3], [3, 2]]).round(3)
    array([[1.   , 0.333],
           [0.333, 1.   ]])
    """
    return engine.kendall_tau(read_sample(X)[0], thread_count(n_threads))


def robust_covariance(X: Any, *, n_threads: int | None = None) -> RobustCovariance:
    """Estimate the mean and covariance of heavy-tailed elliptical rows.

    The means and variances are Catoni's M-estimates. The correlations are ``sin(pi tau / 2)``, with tau Kendall's.
    Their negative eigenvalues are set to zero, and the unit diagonal is restored. The variances are for heavy tails,
    not for gross errors: one wild value still raises its column's.

    References
    ----------
    Fan, Ke, Liu and Xia (2015). QUADRO: a supervised dimension reduction method via Rayleigh quotient optimization.
    Annals of Statistics 43, 1498-1534.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_t(5, size=(5000, 2)) @ [[1, 1], [0, 1]]
    >>> loeve.robust_covariance(X).correlation.round(1)
    array([[1. , 0.7],
           [0.7, 1. ]])
    """
    x, names = read_sample(X)
    threads = thread_count(n_threads)
    confidence = min(2 * np.log(max(x.shape)), len(x) / 4)
    mean = engine.catoni_means(x, confidence, threads)
    sd = np.sqrt(engine.catoni_means((x - mean) ** 2, confidence, threads))
    correlation = np.sin(np.pi / 2 * engine.kendall_tau(x, threads))
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < 0:
        root = vectors * np.sqrt(values.clip(0))
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        correlation = root @ root.T
    return RobustCovariance(mean, correlation * np.outer(sd, sd), correlation, names)
