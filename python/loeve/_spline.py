"""Splines on [0, 1]: the form in which every fitted function is kept."""

from dataclasses import dataclass

import numpy as np

from ._checks import Floats, Integers
from ._data.census import Census
from ._engine import engine
from ._results import Frozen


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
    def for_times(census: Census, n_intervals: int) -> "Splines":
        """Return cubic splines whose knots are closer where the census has more distinct times."""
        return Splines(np.r_[0, 0, 0, engine.census_breaks(vars(census), n_intervals), 1, 1, 1], 3)

    @staticmethod
    def joined(bases: list["Splines"]) -> "Splines":
        """Return bases of one degree laid end to end on [0, 1], with a jump between each and the next."""
        knots = [(place + basis.knots[: basis.size]) / len(bases) for place, basis in enumerate(bases)]
        return Splines(np.r_[np.concatenate(knots), np.ones(bases[0].degree + 1)], bases[0].degree)

    @property
    def size(self) -> int:
        return len(self.knots) - self.degree - 1

    @property
    def argument(self) -> tuple[Floats, int]:
        return self.knots, self.degree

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
        values, vectors = np.linalg.eigh(self.to_orthonormal(self.to_orthonormal(covariance).T))
        return values[::-1], self.from_orthonormal(vectors[:, ::-1])
