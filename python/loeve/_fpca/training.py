"""What every FPCA estimator does before and after its own mathematics."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._checks import LARGEST_VALUE, Floats, Integers, share, thread_count, whole_number
from .._data.census import ENOUGH_REPLICATES, Census
from .._data.curves import Curves, Names, as_curves
from .._data.storage import Grid, Rows
from .._data.times import TimeAxis
from .._messages import Api, ConvergenceWarning, InputError, Option, warn
from .._results import Columns
from .domain import Domain
from .effects import Effects
from .model import Model
from .notes import SKEW_SHARES, Schedule, notes_on_design, notes_on_model, notes_on_values, warn_of_copied_rows
from .parts import MarkerRows, Part
from .result import FPCA

# Residuals below this share of the values' spread are a smoother's rounding.
_NO_RESIDUAL = 1e-8
# A fit's whole spread below this share of its mean's range is the splines' own error.
_SPLINE_ERROR = 1e-7
_SAMPLED_VALUES = 4096
NO_VARIATION = "Every value lies on the mean curve. There is no variation between subjects to analyse."


@dataclass(frozen=True)
class Estimate:
    """An estimator's answer."""

    method: str
    model: Model
    tuning: Columns = field(default_factory=dict)
    converged: bool = True
    n_iterations: int = 0
    notes: tuple[str, ...] = ()
    details: dict[str, float] = field(default_factory=dict)
    effects: Effects | None = None
    options: dict[str, Any] = field(default_factory=dict)  # that a refit needs, and `details` lacks


@dataclass(frozen=True)
class Extent:
    """The size and range of some subjects' data."""

    n_subjects: int
    n_observations: int
    n_dropped: int
    times: tuple[float, float]
    values: tuple[float, float]
    has_two_times: bool  # in one subject

    @staticmethod
    def of(curves: Curves) -> "Extent":
        first, last = _follow_up(curves)
        values = _values(curves)
        # A grid's own times are all in the domain, even where a column is empty.
        times = curves._stored.time if isinstance(curves._stored, Grid) else np.r_[first, last]
        return Extent(
            len(first),
            curves.n_observations,
            curves.n_dropped,
            (float(times.min(initial=np.inf)), float(times.max(initial=-np.inf))),
            (float(np.fmin.reduce(values, initial=np.inf)), float(np.fmax.reduce(values, initial=-np.inf))),
            bool((first < last).any()),
        )

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(
            self.n_subjects + other.n_subjects,
            self.n_observations + other.n_observations,
            self.n_dropped + other.n_dropped,
            (min(self.times[0], other.times[0]), max(self.times[1], other.times[1])),
            (min(self.values[0], other.values[0]), max(self.values[1], other.values[1])),
            self.has_two_times or other.has_two_times,
        )

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.n_subjects, self.n_observations, self.n_dropped

    def checked_domain(self, domain: Any, axis: TimeAxis, names: Names) -> Domain:
        """Refuse data that no FPCA can fit, and return the user's domain or else the data's."""
        if not self.n_observations:
            raise InputError("There are no rows with both a time and a value. FPCA needs several subjects' visits.")
        if self.n_subjects < 2:
            raise InputError("Only one subject has data. FPCA needs at least two, and is reliable from about ten.")
        if not self.has_two_times:
            raise InputError(
                "No subject was seen at two different times, so nothing shows how a curve moves. "
                f"Check that {' with '.join(map(repr, names.ids))} names the subject, and not the row."
            )
        seen = Domain(axis, *self.times)
        chosen = seen if domain is None else Domain.given(domain, axis)
        if chosen.outside(np.array(self.times)).any():
            raise InputError(
                f"The data run from {seen}, which is outside the domain, {chosen}. Widen ",
                Option("domain"),
                "=, or fit ",
                Api.BETWEEN,
                ".",
            )
        low, high = self.values
        if low == high:
            raise InputError(f"Every value is {low + 0:g}. There is no variation to analyse.")
        if max(-low, high) > LARGEST_VALUE or high - low < 1 / LARGEST_VALUE:
            raise InputError(
                f"The values run from {low:g} to {high:g}, too extreme to compute with. Change their unit."
            )
        return chosen


class Selection:
    """How many components to keep."""

    def __init__(self, n_components: int | None, variance_explained: float) -> None:
        self._count = None if n_components is None else whole_number(n_components, "n_components")
        self._share = share(variance_explained, "variance_explained", may_be_one=True)

    def count(self, model: Model, converged: bool, n_iterations: int) -> int:
        if not model.rank:
            raise InputError("The estimated covariance is zero: there is no variation between subjects beyond noise.")
        if not converged:
            warn(
                f"The fit did not converge in {n_iterations} iterations, and may be inexact.",
                category=ConvergenceWarning,
            )
        cumulative = np.cumsum(model.eigenvalues[: model.rank])
        return self._count or int(np.searchsorted(cumulative, self._share * cumulative[-1])) + 1

    def result(self, estimate: Estimate, sizes: tuple[int, int, int], domain: Domain, names: Names) -> FPCA:
        """`sizes` counts the subjects, the observations and the dropped rows."""
        count = self.count(estimate.model, estimate.converged, estimate.n_iterations)
        report = estimate.converged, estimate.n_iterations, estimate.tuning, estimate.details, estimate.notes
        model, effects, options = estimate.model, estimate.effects, estimate.options
        return FPCA(estimate.method, count, *report, *sizes, model, domain, names, effects, options)


def reviewed(
    estimate: Estimate, census: Schedule, domain: Domain, more_notes: list[str], omits_rare: bool = False
) -> Estimate:
    """Add the notes on the design and the model, and allow for what the design leaves unknown."""
    model = estimate.model
    if model.eigenvalues.clip(0).sum() + model.noise_variance < (_SPLINE_ERROR * np.ptp(model.mean)) ** 2:
        raise InputError(NO_VARIATION)
    if (u := census.few_times) is not None and census.n_replicates < ENOUGH_REPLICATES and model.rank:
        most_noise = np.linalg.eigvalsh(model.surface(u, u, model.rank))[0].clip(0) + model.noise_variance
        model = replace(model, most_noise=float(most_noise))
    notes = (*estimate.notes, *notes_on_design(census, domain, omits_rare), *notes_on_model(model), *more_notes)
    return replace(estimate, model=model, notes=notes)


class Training:
    """Checked curves and options."""

    is_resample = False  # of curves that have had their warnings

    def __init__(
        self, curves: Curves, n_components: int | None, variance_explained: float, domain: Any, n_threads: int | None
    ) -> None:
        self.curves, self.extent = curves, Extent.of(as_curves(curves))
        self._selection = Selection(n_components, variance_explained)
        self.n_threads = thread_count(n_threads)
        self.domain = self.extent.checked_domain(domain, curves._axis, curves._names)
        warn_of_copied_rows(curves)

    def resampled(self, chosen: Integers, n_threads: int) -> "Training":
        other = Training.__new__(Training)
        other.curves, other.domain, other.n_threads = self.curves._take(chosen), self.domain, n_threads
        other.extent, other.is_resample = Extent.of(other.curves), True
        return other

    @cached_property
    def standardisation(self) -> tuple[float, float]:
        values = self.curves._rows.value
        return float(values.mean()), float(values.std())

    @property
    def argument(self) -> tuple[Any, ...]:
        return self.domain.argument(self.curves._rows, *self.standardisation)

    def part(self, covariates: Floats | None = None) -> Part:
        return Part.of(self.curves.ids, MarkerRows(self.curves._rows, self.domain), self.n_threads, covariates)

    def residual_part(self, residuals: Rows) -> Part:
        """Return residuals from a mean, standardised by their root mean square."""
        scale = float(np.sqrt(np.mean(residuals.value**2)))
        if scale < _NO_RESIDUAL * self.standardisation[1]:
            raise InputError(NO_VARIATION)
        return self.part().changed({"rows": residuals, "standardisation": (0.0, scale)})

    @cached_property
    def census(self) -> Census:
        stored = self.curves._stored
        if isinstance(stored, Grid) and self.extent.n_observations == stored.values.size:
            return Census.of_grid(self.domain.to_unit(stored.time), len(stored.values))
        return Census.of(self.domain.argument(self.curves._rows), self.n_threads)

    @cached_property
    def some_values(self) -> Floats:
        """All the values, or an even sample of many."""
        values = _values(self.curves)
        if len(values) > _SAMPLED_VALUES and 2 * self.extent.n_observations > len(values):
            # Steps of the golden ratio cannot fall into time with a grid's columns.
            values = values[(np.arange(_SAMPLED_VALUES) * (5**0.5 - 1) / 2 % 1 * len(values)).astype(int)]
        return values[~np.isnan(values)]

    def reviewed(self, estimate: Estimate) -> Estimate:
        skew = notes_on_values(self.extent.values[0], np.quantile(self.some_values, SKEW_SHARES))
        return reviewed(estimate, self.census, self.domain, skew)

    def result(self, estimate: Estimate) -> FPCA:
        return self._selection.result(self.reviewed(estimate), self.extent.sizes, self.domain, self.curves._names)


def _values(curves: Curves) -> Floats:
    return curves._stored.values.ravel() if isinstance(curves._stored, Grid) else curves._stored.value


def _follow_up(curves: Curves) -> tuple[Floats, Floats]:
    """Return the first and last time of each subject that has data."""
    stored = curves._stored
    if isinstance(stored, Grid) and stored.values.size:
        unobserved = stored.unobserved
        seen = ~unobserved.all(axis=1)
        first = stored.time[unobserved.argmin(axis=1)[seen]]
        last = stored.time[::-1][unobserved[:, ::-1].argmin(axis=1)[seen]]
    else:
        rows = curves._rows
        seen = np.diff(rows.offsets) > 0
        first, last = rows.time[rows.offsets[:-1][seen]], rows.time[rows.offsets[1:][seen] - 1]
    return first, last
