"""One marker's Gaussian process, in which every FPCA estimator ends."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers, check_output_size
from .._base.frozen import Frozen
from .._data.storage import Rows
from .._engine.types import LeaveOneOut, ProcessArgument, Tails
from .family import Family
from .residual import ABSENT, ResidualProcess
from .response import expected, measurements
from .splines import Splines, StackedSplines

# Eigenvalues below this share of the largest are rounding.
_NUMERICAL_ZERO = 1e-14
# Prediction assumes at least this much noise, as a share of the curves' variance, so that it can always be solved.
_LEAST_NOISE = 1e-14
# An eigenfunction of unit norm whose integral is smaller than this has no sign to speak of.
_NO_INTEGRAL = 1e-6
_SIZEABLE = 0.3  # of an eigenfunction's largest coefficient
# With heavy tails, a row starts to lose its weight this many standard deviations from where the others put it.
TAIL_THRESHOLD = 4.0
# A value is wild from 10 standard deviations on, where it has this many times its variance as extra.
_WILD = (10 / TAIL_THRESHOLD) ** 4 - 1
_CONSTANT = Splines(np.array([0.0, 0, 1, 1]), 1)


@dataclass(frozen=True, eq=False)
class VarianceFunction(Frozen):
    """A positive function of time, kept as its logarithm."""

    splines: Splines
    logs: Floats

    def at(self, u: Floats) -> Floats:
        return np.exp(self.splines.values(u, self.logs))


@dataclass(frozen=True, eq=False)
class LevelVarianceFunction(Frozen):
    """A positive function of the curve's level, whose logarithm is linear between these points."""

    levels: Floats
    logs: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.levels.shape != self.logs.shape or len(self.levels) < 2:
            raise ValueError("the level profile's parts have shapes that do not agree")

    def at(self, level: Floats) -> Floats:
        return np.exp(np.interp(level, self.levels, self.logs))


@dataclass(frozen=True)
class Leniency:
    """What widens the standard deviation by which a value is judged an outlier. See cpp/fpca/heavy_tails.hpp."""

    least_variance: float = 0.0
    own_weight: float = 0.0


@dataclass(frozen=True)
class Caution:
    """What widens the bands, since the training data were too few, too short or too skewed to tell the covariance."""

    longest_lag: float = 1.0  # that they show
    variance_factor: float = 1.0  # of a predicted curve
    noise_share: float = 0.0  # that may be part of the curves


@dataclass(frozen=True, eq=False)
class Process(Frozen):
    """y(u) = mean(u) + sum_k score_k eigenfunction_k(u) + noise, for times u on [0, 1].

    The eigenpairs are those of the curves' projections on the splines. A residual process has finer detail besides.
    It knows nothing of how it was estimated.
    """

    mean_splines: Splines
    mean: Floats
    splines: Splines
    eigenvalues: Floats  # descending; the last may be negative
    eigenfunctions: Floats  # coefficients, as columns
    uncertainty: Floats  # a covariance of coefficients, which prediction adds because the fit is not exact
    noise_variance: float
    noise_profile: VarianceFunction | None = None  # which multiplies it
    level_profile: LevelVarianceFunction | None = None  # which multiplies the variance of any prediction
    heavy_tails: bool = False
    # Where the design cannot tell noise from the curves, the largest noise variance that the data allow.
    most_noise: float = 0.0
    residual: ResidualProcess | None = None
    leniency: Leniency = Leniency()
    volatility: float = 0.0  # see `volatility_factor`
    caution: Caution = Caution()
    family: Family = field(default_factory=Family)  # through which it is seen, as a latent process
    # With a log link, the curves' mean exponential over that of Gaussian ones.
    skew_factor: VarianceFunction | None = None
    dispersion_profile: LevelVarianceFunction | None = None  # which multiplies a count's, in bands and residuals

    def __post_init__(self) -> None:
        super().__post_init__()
        q = self.splines.size
        r = self.eigenvalues.size
        arrays = self.mean, self.eigenvalues, self.eigenfunctions, self.uncertainty, self.projected_residual
        if [array.shape for array in arrays] != [(self.mean_splines.size,), (r,), (q, r), (q, q), (q, q)]:
            raise ValueError("the model's parts have shapes that do not agree")
        if not all(np.isfinite(part).all() for part in (*arrays, self.noise_variance)):
            raise ValueError("the model's parts are not finite")

    def finished(self, centre: float, scale: float) -> "Process":
        """Return the process of centre + scale y, with its eigenpairs as `conventional` leaves them."""
        eigenvalues, eigenfunctions = conventional(self.eigenvalues, self.eigenfunctions, self.splines.integrals)
        by_level = self.level_profile
        return replace(
            self,
            mean=centre + scale * self.mean,
            eigenvalues=scale**2 * eigenvalues,
            eigenfunctions=eigenfunctions,
            uncertainty=scale**2 * self.uncertainty,
            noise_variance=scale**2 * self.noise_variance,
            level_profile=by_level and replace(by_level, levels=centre + scale * by_level.levels),
            most_noise=scale**2 * self.most_noise,
            residual=self.residual and self.residual.times(scale**2),
            leniency=replace(self.leniency, least_variance=scale**2 * self.leniency.least_variance),
        )

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.eigenvalues > 0))

    @property
    def loadings(self) -> Floats:
        """The eigenfunctions times their scores' standard deviations."""
        return self.eigenfunctions[:, : self.rank] * np.sqrt(self.eigenvalues[: self.rank])

    @property
    def projected_residual(self) -> Floats:
        return self.residual.projected if self.residual else np.zeros_like(self.uncertainty)

    def mean_at(self, u: Floats, derivative: int = 0) -> Floats:
        return self.mean_splines.values(u, self.mean, derivative)

    def functions(self, u: Floats, count: int, derivative: int = 0) -> Floats:
        check_output_size(len(u), count, remedy="Ask for fewer times.")
        return self.splines.values(u, self.eigenfunctions[:, :count], derivative)

    def noise_at(self, u: Floats) -> Floats:
        return self._usable_noise * (np.ones(len(u)) if self.noise_profile is None else self.noise_profile.at(u))

    def latent_noise_at(self, u: Floats) -> Floats | float:
        """Return the variance of the Gaussian noise on the latent scale. Some families have their own."""
        return 0.0 if self.family.has_own_noise or not self.noise_variance else self.noise_at(u)

    def variance_at(self, u: Floats) -> Floats:
        """Return the curves' variance."""
        variance = np.sum(self.splines.values(u, self.loadings) ** 2, axis=1)
        if self.residual:
            basis = self.splines.values(u, np.eye(self.splines.size))
            variance += self.residual.variance(u) - np.sum(basis @ self.residual.projected * basis, axis=1)
        return variance.clip(0)

    def expected_at(self, u: Floats, latent_mean: Floats) -> Floats:
        """Return the values' expectation over subjects."""
        if not self.family.has_link:
            return self.family.clipped(latent_mean)
        variance = self.variance_at(u)
        return expected(self.family, latent_mean + self.log_skew(u, variance), variance + self.latent_noise_at(u))

    def log_skew(self, u: Floats, variance: Floats) -> Floats | float:
        """Return the log of the `skew_factor`, in the share in which this is of the curves' whole variance."""
        if self.skew_factor is None:
            return 0.0
        return np.log(self.skew_factor.at(u)) * np.minimum(variance / self.variance_at(u).clip(np.finfo(float).tiny), 1)

    def level_factor(self, level: Floats) -> Floats | float:
        return self.level_profile.at(level) if self.level_profile else 1.0

    def dispersion_at(self, u: Floats, level: Floats) -> Floats:
        """Return a count's, where the log of its expectation is `level`."""
        return self.noise_at(u) * (self.dispersion_profile.at(level) if self.dispersion_profile else 1)

    @property
    def noise_share_in_curves(self) -> float:
        """Where the design cannot tell noise from the curves, a curve's band has it too."""
        return 1 if self.most_noise > 0 else self.caution.noise_share

    def typical_level_factors(self, rows: Rows) -> Floats:
        """Return each subject's mean of that factor at its own values."""
        counts = np.diff(rows.offsets)
        if self.level_profile is None:
            return np.ones(len(counts))
        totals = np.bincount(rows.subject, self.level_factor(rows.value), len(counts))
        return np.where(counts > 0, totals / counts.clip(1), 1)

    def observed(self, u: Floats, latent: Floats, has_noise: bool, is_data: bool, rng: np.random.Generator) -> Floats:
        """Return drawn latent curves as they are asked for: perhaps with noise, and perhaps on the data's scale."""
        variance = self.latent_noise_at(u) * self.level_factor(latent)
        if not has_noise:
            return expected(self.family, latent, variance) if is_data else latent
        latent = latent + np.sqrt(variance) * rng.standard_normal(latent.shape)
        return measurements(self.family, latent, self.dispersion_at(u, latent), rng) if is_data else latent

    def without(self, rows: Rows, coefficients: Floats, terms: Floats) -> Rows:
        """Return rows as the core takes them, allowing for the effects of their subjects' terms and of their own."""
        constant, changing = np.hsplit(coefficients, [terms.shape[1]])
        effects = self.mean_splines.combined(rows.time, constant, terms, rows.subject)
        effects += self.mean_splines.combined(rows.time, changing, rows.terms, np.arange(len(rows.time)))
        if self.family.is_discrete:
            return rows.carrying(offset=rows.columns.get("offset", 0) + effects)
        return replace(rows, value=rows.value - effects)

    def tails(self, threshold: float) -> Tails:
        profile = self.level_profile
        return Tails(
            threshold=np.inf if self.family.is_discrete else threshold,
            levels=profile.levels if profile else np.empty(0),
            logs=profile.logs if profile else np.empty(0),
            least_variance=self.leniency.least_variance,
            own_weight=self.leniency.own_weight,
        )

    def is_wild(self, rows: Rows, predicted: LeaveOneOut) -> NDArray[np.bool_]:
        least = _WILD * (predicted["variance"] + self.leniency.least_variance)
        return (predicted["extra_variance"] > least) & rows.are_exact

    def argument(self, factor: Floats) -> ProcessArgument:
        """`factor` is a root of the coefficients' covariance, without the residual process."""
        noise = self.noise_profile or VarianceFunction(_CONSTANT, np.zeros(_CONSTANT.size))
        return ProcessArgument(
            self.mean_splines.argument,
            self.mean[:, None],
            self.splines.argument,
            factor,
            self.residual.argument if self.residual else ABSENT,
            noise.splines.argument,
            noise.logs + np.log(self._usable_noise),
            self.family.argument(),
        )

    @cached_property
    def _usable_noise(self) -> float:
        return max(self.noise_variance, _LEAST_NOISE * float(np.sum(self.loadings**2) + np.trace(self.uncertainty)))


@dataclass(frozen=True, eq=False)
class JointProcess:
    """Markers' processes that share their scores, and so have the same eigenvalues."""

    processes: tuple[Process, ...]
    units: tuple[float, ...] = (1.0,)  # in which each counts: see `StackedSplines`

    @cached_property
    def splines(self) -> StackedSplines:
        return StackedSplines(tuple(process.splines for process in self.processes), self.units)

    @property
    def eigenvalues(self) -> Floats:
        return self.processes[0].eigenvalues

    @property
    def rank(self) -> int:
        return self.processes[0].rank

    @cached_property
    def eigenfunctions(self) -> Floats:
        return np.vstack([process.eigenfunctions for process in self.processes])

    @cached_property
    def uncertainty(self) -> Floats:
        return self.splines.block_diagonal([process.uncertainty for process in self.processes])

    @cached_property
    def loadings(self) -> Floats:
        """A square root of the coefficients' covariance, without the residual processes."""
        if any(process.residual for process in self.processes):
            return _factor(self.splines, self._smooth_covariance)
        return np.vstack([process.loadings for process in self.processes])

    @cached_property
    def argument(self) -> list[ProcessArgument]:
        """With the fit's own uncertainty, for prediction."""
        return self._argument(_factor(self.splines, self._smooth_covariance + self.uncertainty))

    @property
    def exact_argument(self) -> list[ProcessArgument]:
        return self._argument(self.loadings)

    def truncated(self, count: int) -> "JointProcess":
        processes = (
            replace(
                each, eigenvalues=each.eigenvalues[:count], eigenfunctions=each.eigenfunctions[:, :count], residual=None
            )
            for each in self.processes
        )
        return JointProcess(tuple(processes), self.units)

    def score_coordinates(self, n_components: int, coefficients: Floats) -> Floats:
        """Return the leading eigenfunctions' inner products with these stacked splines."""
        leading = self.splines.to_orthonormal(self.eigenfunctions[:, :n_components])
        return leading.T @ self.splines.to_orthonormal(coefficients)

    def score_weights(self, n_components: int) -> Floats:
        """Return the columns whose inner products with a curve's coefficients are its leading scores."""
        return self.score_coordinates(n_components, np.eye(self.splines.size)).T

    def score_covariance(self, n_components: int) -> Floats:
        """Return the leading scores' prior covariance in a prediction, which has the fit's uncertainty."""
        weights = self.score_weights(n_components)
        return np.diag(self.eigenvalues[:n_components]) + weights.T @ self.uncertainty @ weights

    @property
    def _smooth_covariance(self) -> Floats:
        loadings = np.vstack([process.loadings for process in self.processes])
        return loadings @ loadings.T - self.splines.block_diagonal([each.projected_residual for each in self.processes])

    def _argument(self, factor: Floats) -> list[ProcessArgument]:
        return [process.argument(own) for process, own in zip(self.processes, self.splines.split(factor), strict=True)]


def covariance_surface(first: Process, u: Floats, second: Process, v: Floats, count: int) -> Floats:
    """Return the curves' covariance with this many eigenpairs, for one process twice or two of a joint one."""
    check_output_size(len(u), len(v), remedy="Ask for fewer times.")
    surface = first.functions(u, count) * first.eigenvalues[:count] @ second.functions(v, count).T
    if first is second and first.residual:
        surface += first.residual.beyond_splines(first.splines, u, v)
    return surface


def volatility_factor(volatility: float, distances: Floats, n_rows: Floats | Integers) -> Floats:
    """Return what multiplies the variance of a subject's predictions, as in a Student t process.

    `distances` are the subjects' r' V^-1 r, whose expectations are their numbers of rows.
    """
    return (1 + volatility * distances) / (1 + volatility * n_rows)


def conventional(eigenvalues: Floats, eigenfunctions: Floats, integrals: Floats) -> tuple[Floats, Floats]:
    """Drop the null eigenpairs, and give each eigenfunction a positive integral. `integrals` are the splines'."""
    is_kept = np.abs(eigenvalues) > _NUMERICAL_ZERO * np.abs(eigenvalues).max(initial=0)
    functions = eigenfunctions[:, is_kept]
    areas = integrals @ functions
    first_sizeable = (np.abs(functions) > _SIZEABLE * np.abs(functions).max(axis=0)).argmax(axis=0)
    tie_break = functions[first_sizeable, np.arange(functions.shape[1])]
    return eigenvalues[is_kept], functions * np.sign(np.where(np.abs(areas) > _NO_INTEGRAL, areas, tie_break))


def _factor(splines: StackedSplines, covariance: Floats) -> Floats:
    values, functions = splines.eigenpairs(covariance)
    count = max(np.count_nonzero(values > _NUMERICAL_ZERO * values[0]), 1)
    return np.ascontiguousarray(functions[:, :count] * np.sqrt(values[:count].clip(0)))
