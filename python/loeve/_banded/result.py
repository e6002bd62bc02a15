"""A covariance on banded storage."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size, thread_count
from .._base.frozen import Columns, Frozen
from .._base.messages import InputError, Option, Value
from .._base.saveable import Saveable
from .._data.numbers import finite_matrix, finite_vector
from .._engine import engine


@dataclass(frozen=True, eq=False, repr=False)
class BandedCovariance(Frozen, Saveable):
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
            raise InputError(
                "The estimate is not positive definite. Fit it with ",
                Option("positive_definite"),
                "=",
                Value(True),
                ".",
            )
        return factor

    def _columns(self, data: Any) -> Floats:
        label = "The right-hand side"
        columns = finite_vector(data, label)[:, None] if np.ndim(data) == 1 else finite_matrix(data, label)
        if len(columns) != len(self.mean):
            raise InputError(f"{label} has {len(columns)} rows, but the covariance has {len(self.mean)}.")
        return columns

    def __repr__(self) -> str:
        return f"BandedCovariance({len(self.mean)} variables, {self.weights} weights, bandwidth {self.bandwidth})"
