"""What every FPCA estimator does before and after its own mathematics."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._checks import Floats, share, thread_count, warn, whole_number
from .._curves.curves import Curves, Grid, Names, Rows, as_curves
from .._results import Columns
from .domain import Domain
from .effects import Effects
from .model import Model
from .notes import notes_on, warn_of_copied_rows
from .result import FPCA

# Fourth powers of values must neither overflow nor vanish.
LARGEST_VALUE, _SMALLEST_SPREAD = 1e60, 1e-60
# Residuals below this share of the values' spread are a smoother's rounding.
_NO_RESIDUAL = 1e-8
# A fit's whole spread below this share of the values' range is the splines' own error.
_SPLINE_ERROR = 1e-7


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


class Selection:
    """How many components to keep."""

    def __init__(self, n_components: int | None, variance_explained: float) -> None:
        self._count = None if n_components is None else whole_number(n_components, "n_components")
        self._share = share(variance_explained, "variance_explained", may_be_one=True)

    def count(self, model: Model, converged: bool, n_iterations: int) -> int:
        if not model.rank:
            raise ValueError("The estimated covariance is zero: there is no variation between subjects beyond noise.")
        if not converged:
            warn(f"The fit did not converge in {n_iterations} iterations, and may be inexact.", RuntimeWarning)
        cumulative = np.cumsum(model.eigenvalues[: model.rank])
        return self._count or int(np.searchsorted(cumulative, self._share * cumulative[-1])) + 1

    def result(self, estimate: Estimate, sizes: tuple[int, int, int], domain: Domain, names: Names) -> FPCA:
        """`sizes` counts the subjects, the observations and the dropped rows."""
        count = self.count(estimate.model, estimate.converged, estimate.n_iterations)
        report = estimate.converged, estimate.n_iterations, estimate.tuning, estimate.details, estimate.notes
        return FPCA(estimate.method, count, *report, *sizes, estimate.model, domain, names, estimate.effects)


class Training:
    """Checked curves and options."""

    def __init__(
        self, curves: Curves, n_components: int | None, variance_explained: float, domain: Any, n_threads: int | None
    ) -> None:
        self.curves = as_curves(curves)
        self._selection = Selection(n_components, variance_explained)
        self.n_threads = thread_count(n_threads)
        if not curves.n_observations:
            raise ValueError("There are no rows with both a time and a value. FPCA needs several subjects' visits.")

        first, last = _follow_up(curves)
        self.n_subjects = len(first)
        if self.n_subjects < 2:
            raise ValueError("Only one subject has data. FPCA needs at least two, and is reliable from about ten.")
        if (first == last).all():
            raise ValueError(
                "No subject was seen at two different times, so nothing shows how a curve moves. "
                f"Check that {curves._names.id!r} names the subject, and not the row."
            )
        self.domain = Domain(curves._axis, float(first.min()), float(last.max()))
        if domain is not None:
            seen, self.domain = self.domain, Domain.given(domain, curves._axis)
            if self.domain.outside(np.array([seen.start, seen.end])).any():
                raise ValueError(
                    f"The data run from {seen}, which is outside the domain, {self.domain}. "
                    "Widen it, or fit curves.between(start, end)."
                )

        values = curves._stored.values if isinstance(curves._stored, Grid) else curves._stored.value
        low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
        if low == high:
            raise ValueError(f"Every value is {low:g}. There is no variation to analyse.")
        if max(-low, high) > LARGEST_VALUE or high - low < _SMALLEST_SPREAD:
            raise ValueError(
                f"The values run from {low:g} to {high:g}, too extreme to compute with. Change their unit."
            )

        self._follow_up, self._range = last - first, high - low
        warn_of_copied_rows(curves)

    @cached_property
    def standardisation(self) -> tuple[float, float]:
        values = self.curves._rows.value
        return float(values.mean()), float(values.std())

    @property
    def argument(self) -> tuple[Any, ...]:
        return self.domain.argument(self.curves._rows, *self.standardisation)

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.n_subjects, self.curves.n_observations, self.curves.n_dropped

    def checked_notes(self, curve_variance: float, noise_variance: float) -> tuple[str, ...]:
        if curve_variance + noise_variance < (_SPLINE_ERROR * self._range) ** 2:
            raise ValueError("Every value lies on the mean curve. There is no variation between subjects to analyse.")
        return notes_on(self.curves, self.domain, self._follow_up, curve_variance, noise_variance)

    def result(self, estimate: Estimate) -> FPCA:
        notes = self.checked_notes(estimate.model.eigenvalues.clip(0).sum(), estimate.model.noise_variance)
        return self._selection.result(replace(estimate, notes=notes), self.sizes, self.domain, self.curves._names)


def residual_scale(residuals: Rows, training: Training) -> float:
    """Return the root mean square of the residuals from a mean."""
    scale = float(np.sqrt(np.mean(residuals.value**2)))
    if scale < _NO_RESIDUAL * training.standardisation[1]:
        raise ValueError("Every value lies on the mean curve. There is no variation between subjects to analyse.")
    return scale


def _follow_up(curves: Curves) -> tuple[Floats, Floats]:
    """Return the first and last time of each subject that has data."""
    stored = curves._stored
    if isinstance(stored, Grid):
        unobserved = stored.unobserved
        seen = ~unobserved.all(axis=1)
        first = stored.time[unobserved.argmin(axis=1)[seen]]
        last = stored.time[::-1][unobserved[:, ::-1].argmin(axis=1)[seen]]
    else:
        seen = np.diff(stored.offsets) > 0
        first, last = stored.time[stored.offsets[:-1][seen]], stored.time[stored.offsets[1:][seen] - 1]
    return first, last
