"""The stretch of time that a fit covers, and the way between the user's times and [0, 1]."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.messages import InputError, Option, warn
from .._data.storage import Rows
from .._data.times import MICROSECOND, TimeAxis, Times
from .._engine.types import CurvesArgument
from .curve_data import CurveData

# A time this far outside the domain, as a share of its length, is an end that was rounded, perhaps to float32.
_ROUNDING = 2e-7


@dataclass(frozen=True)
class Domain:
    axis: TimeAxis
    start: float
    end: float

    def __post_init__(self) -> None:
        if not 0 < self.length < np.inf:
            raise InputError(Option("domain"), f" must run from an earlier time to a later one, not {self}.")

    @staticmethod
    def given(ends: Any, axis: TimeAxis) -> "Domain":
        times = axis.read(ends, Option("domain")).values
        if len(times) != 2:
            raise InputError(Option("domain"), f" must be a pair of times, (start, end), not {len(times)} of them.")
        return Domain(axis, float(times[0]), float(times[1]))

    def __str__(self) -> str:
        return f"{self.axis.show(self.start)} to {self.axis.show(self.end)}"

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def ends(self) -> tuple[Any, Any]:
        start, end = self.axis.restore(np.array([self.start, self.end]))
        return (float(start), float(end)) if self.axis.kind == "number" else (start, end)

    def outside(self, times: Floats) -> NDArray[np.bool_]:
        slack = max(_ROUNDING * self.length, 0 if self.axis.kind == "number" else MICROSECOND)
        return (times < self.start - slack) | (times > self.end + slack)

    def to_unit(self, times: Floats) -> Floats:
        return np.clip((times - self.start) / self.length, 0, 1)

    def show(self, u: float) -> str:
        return self.axis.show(float(f"{u * self.length:.9g}") + self.start)

    def read(self, times: Any, label: str = "t") -> Times:
        """Return the user's times on the axis. They must be in the domain."""
        asked = self.axis.read(times, label)
        outside = self.outside(asked.values)
        if outside.any():
            raise InputError(
                f"{label} = {self.axis.show(asked.values[outside.argmax()])} is outside the fitted domain, {self}. "
                "Ask for times within it, or refit with a wider ",
                Option("domain"),
                "=.",
            )
        return asked

    def unit_times(self, times: Any, label: str = "t") -> Floats:
        return self.to_unit(self.read(times, label).values)

    def seen_from(self, curves: CurveData) -> "Domain":
        """Return this domain on the curves' axis, whose dates may count from another day."""
        if not curves.n_observations:
            return self
        self.axis.check_same_kind(curves.axis, "The curves' times")
        shift = self.axis.origin - curves.axis.origin
        return Domain(curves.axis, self.start + shift, self.end + shift)

    def within(self, curves: CurveData, marker: str | None = None) -> CurveData:
        """Return the visits that a fit on this domain can use."""
        curves = curves.read_as(self.axis)
        domain = self.seen_from(curves)
        n_outside = np.count_nonzero(domain.outside(curves.rows.time))
        if not n_outside:
            return curves
        of_marker = "" if marker is None else f" of {marker!r}"
        warn(
            f"{n_outside} of the visits{of_marker} are outside the fitted domain, {self}, and were left out. "
            "To use them, refit with a wider ",
            Option("domain"),
            "=.",
            topic="visits outside the domain",
        )
        return curves.where(~domain.outside(curves.stored.time))

    def unit_rows(self, curves: CurveData) -> Rows:
        """The curves are `within` this domain."""
        return replace(curves.rows, time=self.seen_from(curves).to_unit(curves.rows.time))

    def argument(self, rows: Rows, centre: float = 0, scale: float = 1) -> CurvesArgument:
        """Return rows as the core takes them: with their times on [0, 1], and their values standardised."""
        return CurvesArgument(rows.offsets, rows.time, rows.value, (self.start, self.length), (centre, scale))
