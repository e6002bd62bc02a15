"""The parts in which every FPCA estimator ends."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._checks import Floats, check_output_size, whole_number
from .._messages import InputError, Option
from .._results import Frozen
from .._spline import Splines

# Eigenvalues below this share of the largest are rounding.
_NUMERICAL_ZERO = 1e-14
# Prediction assumes at least this much noise, as a share of the curves' variance, so that it can always be solved.
_LEAST_NOISE = 1e-14
# An eigenfunction of unit norm whose integral is smaller than this has no sign to speak of.
_NO_INTEGRAL = 1e-6
# With heavy tails, a row starts to lose its weight this many standard deviations from where the others put it.
TAIL_THRESHOLD = 4.0


@dataclass(frozen=True, eq=False)
class Profile(Frozen):
    """A positive function of time, kept as its logarithm."""

    splines: Splines
    logs: Floats

    def at(self, u: Floats) -> Floats:
        return np.exp(self.splines.values(u, self.logs))


@dataclass(frozen=True, eq=False)
class LevelProfile(Frozen):
    """A positive function of the curve's level, whose logarithm is linear between these points."""

    levels: Floats
    logs: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.levels.shape != self.logs.shape or len(self.levels) < 2:
            raise ValueError("the level profile's parts have shapes that do not agree")


@dataclass(frozen=True, eq=False)
class Model(Frozen):
    """A Gaussian process with white noise, for times on [0, 1]. It knows nothing of how it was estimated."""

    mean_splines: Splines
    mean: Floats
    splines: Splines
    eigenvalues: Floats  # descending; the last may be negative
    eigenfunctions: Floats  # coefficients, as columns
    uncertainty: Floats  # a covariance of coefficients, which prediction adds because the fit is not exact
    noise_variance: float
    noise_profile: Profile | None = None  # which multiplies it
    level_profile: LevelProfile | None = None  # which multiplies the variance of any prediction
    heavy_tails: bool = False
    # Where the design cannot tell noise from the curves, the largest noise variance that the data allow.
    most_noise: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        q, arrays = self.splines.size, (self.mean, self.eigenvalues, self.eigenfunctions, self.uncertainty)
        r = self.eigenvalues.size
        if [array.shape for array in arrays] != [(self.mean_splines.size,), (r,), (q, r), (q, q)]:
            raise ValueError("the model's parts have shapes that do not agree")
        if not all(np.isfinite(part).all() for part in (*arrays, self.noise_variance)):
            raise ValueError("the model's parts are not finite")

    def finished(self, centre: float, scale: float) -> "Model":
        """Return the model in the user's units, without null eigenpairs and with each eigenfunction's sign fixed."""
        kept = np.abs(self.eigenvalues) > _NUMERICAL_ZERO * np.abs(self.eigenvalues).max(initial=0)
        functions = self.eigenfunctions[:, kept]
        integrals = self.splines.integrals @ functions
        first_sizeable = (np.abs(functions) > 0.3 * np.abs(functions).max(axis=0)).argmax(axis=0)
        tie_break = functions[first_sizeable, np.arange(functions.shape[1])]
        return replace(
            self,
            mean=centre + scale * self.mean,
            eigenvalues=scale**2 * self.eigenvalues[kept],
            eigenfunctions=functions * np.sign(np.where(np.abs(integrals) > _NO_INTEGRAL, integrals, tie_break)),
            uncertainty=scale**2 * self.uncertainty,
            noise_variance=scale**2 * self.noise_variance,
            level_profile=self.level_profile
            and LevelProfile(centre + scale * self.level_profile.levels, self.level_profile.logs),
            most_noise=scale**2 * self.most_noise,
        )

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.eigenvalues > 0))

    @property
    def shares(self) -> Floats:
        return self.eigenvalues[: self.rank] / self.eigenvalues[: self.rank].sum()

    def checked_count(self, n_components: int) -> int:
        if whole_number(n_components, "n_components") > self.rank:
            raise InputError(
                Option("n_components"), f" is {n_components}, but the fitted covariance has only {self.rank}."
            )
        return int(n_components)

    def functions(self, u: Floats, count: int, derivative: int = 0) -> Floats:
        check_output_size(len(u), count, remedy="Ask for fewer times.")
        return self.splines.values(u, self.eigenfunctions[:, :count], derivative)

    def surface(self, u: Floats, v: Floats, count: int) -> Floats:
        check_output_size(len(u), len(v), remedy="Ask for fewer times.")
        return self.functions(u, count) * self.eigenvalues[:count] @ self.functions(v, count).T

    def noise_at(self, u: Floats) -> Floats:
        return self._usable_noise * (np.ones(len(u)) if self.noise_profile is None else self.noise_profile.at(u))

    def level_factor(self, level: Floats) -> Floats | float:
        profile = self.level_profile
        return 1.0 if profile is None else np.exp(np.interp(level, profile.levels, profile.logs))

    @cached_property
    def prediction_factor(self) -> Floats:
        """A square root of the coefficients' covariance, with the fit's own uncertainty."""
        root = self.eigenfunctions[:, : self.rank] * np.sqrt(self.eigenvalues[: self.rank])
        values, functions = self.splines.eigenpairs(root @ root.T + self.uncertainty)
        kept = values > _NUMERICAL_ZERO * values[0]
        return np.ascontiguousarray(functions[:, kept] * np.sqrt(values[kept]))

    @property
    def _usable_noise(self) -> float:
        return max(self.noise_variance, _LEAST_NOISE * float(np.sum(self.prediction_factor**2)))

    @property
    def argument(self) -> tuple[Any, ...]:
        return self.mean_splines.argument, self.mean, self.splines.argument, self.prediction_factor, self._usable_noise

    def score_coordinates(self, n_components: int, coefficients: Floats) -> Floats:
        """Return the leading eigenfunctions' inner products with these splines."""
        leading = self.splines.to_orthonormal(self.eigenfunctions[:, :n_components])
        return leading.T @ self.splines.to_orthonormal(coefficients)

    def score_targets(self, n_components: int) -> Floats:
        """Return the map from the factor's standard normals to the leading scores."""
        return self.score_coordinates(n_components, self.prediction_factor)
