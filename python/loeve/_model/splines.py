"""Splines on [0, 1]: the form in which every fitted function is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._base.checks import Floats, Integers
from .._base.frozen import Frozen
from .._data.visit_times import VisitTimes
from .._engine import engine
from .._engine.types import SplineArgument


@dataclass(frozen=True, eq=False)
class Splines(Frozen):
    """A B-spline basis. Coefficients have a row for each of its functions, and data a row for each point."""

    knots: Floats
    degree: int

    @staticmethod
    def through(points: Floats, degree: int = 3) -> "Splines":
        """Return a basis that interpolates at these ascending points, with de Boor's averaged knots."""
        degree = min(degree, len(points) - 1)
        inner = np.convolve(points, np.full(degree, 1 / degree), "valid")[1:-1]
        return Splines(np.r_[np.zeros(degree + 1), inner, np.ones(degree + 1)], degree)

    @staticmethod
    def for_times(visit_times: VisitTimes, n_intervals: int) -> "Splines":
        """Return cubic splines whose knots are closer where there are more distinct times."""
        return Splines(np.r_[0, 0, 0, engine.visit_time_breaks(visit_times.argument, n_intervals), 1, 1, 1], 3)

    @property
    def size(self) -> int:
        return len(self.knots) - self.degree - 1

    @property
    def argument(self) -> SplineArgument:
        return SplineArgument(self.knots, self.degree)

    @property
    def integrals(self) -> Floats:
        return (self.knots[self.degree + 1 :] - self.knots[: self.size]) / (self.degree + 1)

    def points_with(self, other: "Splines") -> Floats:
        """Return points in every knot interval of both bases, through which either can be fitted to the other."""
        breaks = np.unique(np.r_[self.knots, other.knots])
        return np.interp(np.arange(4 * len(breaks) - 3) / 4, np.arange(len(breaks)), breaks)

    def values(self, u: Floats, coefficients: Floats, derivative: int = 0) -> Floats:
        columns = coefficients.reshape(self.size, -1)
        return engine.spline_values(self.argument, u, columns, derivative).reshape(len(u), *coefficients.shape[1:])

    def combined(
        self, u: Floats, coefficients: Floats, weights: Floats, owner: Integers, derivative: int = 0
    ) -> Floats:
        """Return at each point the splines' sum, weighted by the row of `weights` that the point's owner has."""
        total = np.zeros(len(u))
        for weight, column in zip(weights.T, coefficients.T, strict=True):
            total += weight[owner] * self.values(u, column, derivative)
        return total

    def fit(self, u: Floats, data: Floats) -> Floats:
        """Return the least-squares coefficients."""
        columns = data.reshape(len(u), -1)
        return engine.spline_coefficients(self.argument, u, columns).reshape(self.size, *data.shape[1:])

    def carried(self, coefficients: Floats, source: "Splines") -> Floats:
        """Return the coefficients of another basis's splines in this one."""
        if source.degree == self.degree and np.array_equal(source.knots, self.knots):
            return coefficients
        u = source.points_with(self)
        return self.fit(u, source.values(u, coefficients))

    def whitened(self, u: Floats, data: Floats) -> Floats:
        """Return coordinates whose squares add up to those of the least-squares fit."""
        return engine.spline_whitened(self.argument, u, data)

    def noise(self, u: Floats) -> Floats:
        """Return the covariance of the least-squares coefficients under white noise of unit variance."""
        return engine.spline_noise(self.argument, u)

    def to_orthonormal(self, coefficients: Floats) -> Floats:
        """Return coordinates in which L2 inner products are dot products."""
        return engine.spline_to_orthonormal(self.argument, coefficients)

    def from_orthonormal(self, coordinates: Floats) -> Floats:
        return engine.spline_from_orthonormal(self.argument, coordinates)

    def eigenpairs(self, covariance: Floats) -> tuple[Floats, Floats]:
        """Return the descending L2 eigenvalues of a covariance of coefficients, and its eigenfunctions."""
        return _eigenpairs(self, covariance)


@dataclass(frozen=True, eq=False)
class StackedSplines:
    """A basis for each of M markers, with the coefficients of one below the other's.

    The inner product is (1 / M) sum_m integral f_m(u) g_m(u) du / unit_m^2.
    """

    bases: tuple[Splines, ...]
    units: tuple[float, ...]

    @property
    def size(self) -> int:
        return sum(basis.size for basis in self.bases)

    @property
    def integrals(self) -> Floats:
        pairs = zip(self.bases, self.units, strict=True)
        return np.concatenate([basis.integrals / unit for basis, unit in pairs]) / len(self.bases)

    def split(self, coefficients: Floats) -> list[Floats]:
        return [coefficients[block] for block in self._blocks]

    def block_diagonal(self, matrices: Sequence[Floats]) -> Floats:
        whole = np.zeros((self.size, self.size))
        for block, matrix in zip(self._blocks, matrices, strict=True):
            whole[block, block] = matrix
        return whole

    def to_orthonormal(self, coefficients: Floats) -> Floats:
        parts = zip(self.bases, self.split(coefficients), self._norms, strict=True)
        return np.vstack([basis.to_orthonormal(own) / norm for basis, own, norm in parts])

    def from_orthonormal(self, coordinates: Floats) -> Floats:
        parts = zip(self.bases, self.split(coordinates), self._norms, strict=True)
        return np.vstack([basis.from_orthonormal(own) * norm for basis, own, norm in parts])

    def eigenpairs(self, covariance: Floats) -> tuple[Floats, Floats]:
        return _eigenpairs(self, covariance)

    @property
    def _blocks(self) -> list[slice]:
        ends = np.cumsum([0, *(basis.size for basis in self.bases)])
        return [slice(start, end) for start, end in pairwise(ends)]

    @property
    def _norms(self) -> Floats:
        return np.sqrt(len(self.bases)) * np.array(self.units)


def _eigenpairs(splines: Splines | StackedSplines, covariance: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(splines.to_orthonormal(splines.to_orthonormal(covariance).T))
    return values[::-1], splines.from_orthonormal(vectors[:, ::-1])
