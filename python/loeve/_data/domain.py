"""The stretch of time that a fit covers, and the way between the user's times and [0, 1]."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.messages import InputError, Message, Option, warn
from .._data.storage import Rows
from .._data.times import MICROSECOND, TimeAxis, Times
from .._engine.types import CurvesArgument
from .curve_data import CurveData
from .given import Given

# A time this far outside the domain, as a share of its length, is an end that was rounded, perhaps to float32.
_ROUNDING = 2e-7
# Splines can be trusted this far past the data, as a share of their span, or as far as this many rows would reach.
_MARGIN = 0.05
_MARGIN_IN_ROWS = 10
_PHASE_DIGITS = 9  # so that one time of day is the same on every day


@dataclass(frozen=True)
class Domain:
    """The model lives from `start` to `end`. If the user's domain reaches well past the data, it is the `outer` one.

    A periodic one takes any time, less whole lengths. Its `outer` is the period that is shown.
    """

    axis: TimeAxis
    start: float
    end: float
    outer: tuple[float, ...] = ()
    is_periodic: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.length < np.inf:
            raise InputError(Option("domain"), f" must run from an earlier time to a later one, not {self}.")

    @staticmethod
    def given(ends: Any, axis: TimeAxis) -> "Domain":
        times = axis.read(ends, Option("domain")).values
        if len(times) != 2:
            raise InputError(Option("domain"), f" must be a pair of times, (start, end), not {len(times)} of them.")
        return Domain(axis, float(times[0]), float(times[1]))

    def around(self, first: float, last: float, n_rows: float) -> "Domain":
        """Return this domain, with the model kept to the stretch between the data's first and last time."""
        margin = max(_MARGIN, _MARGIN_IN_ROWS / n_rows) * (last - first)
        start = first if self.start < first - margin else self.start
        end = last if self.end > last + margin else self.end
        return self if (start, end) == (self.start, self.end) else Domain(self.axis, start, end, (self.start, self.end))

    @property
    def whole(self) -> "Domain":
        return Domain(self.axis, self.outer[0], self.outer[1], (), self.is_periodic) if self.outer else self

    @property
    def shown(self) -> tuple[float, ...]:
        """The ends of the stretch that the model covers."""
        return self.outer if self.is_periodic and self.outer else (self.start, self.end)

    def __str__(self) -> str:
        return " to ".join(map(self.axis.show, self.shown)) + ", as a period" * self.is_periodic

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def ends(self) -> tuple[Any, Any]:
        start, end = self.axis.restore(np.array(self.outer or [self.start, self.end]))
        return (float(start), float(end)) if self.axis.kind == "number" else (start, end)

    def outside(self, times: Floats) -> NDArray[np.bool_]:
        if self.is_periodic:
            return np.zeros(np.shape(times), bool)
        slack = max(_ROUNDING * self.length, 0 if self.axis.kind == "number" else MICROSECOND)
        return (times < self.start - slack) | (times > self.end + slack)

    def to_unit(self, times: Floats) -> Floats:
        u = (times - self.start) / self.length
        return np.round(u % 1, _PHASE_DIGITS) % 1 if self.is_periodic else np.clip(u, 0, 1)

    def folded(self, rows: Rows) -> Rows:
        """Return the rows with their times moved into this period."""
        rows = rows.carrying(unfolded=rows.columns.get("unfolded", rows.time))
        return rows.at_times(self.start + self.length * self.to_unit(rows.time))

    def folded_curves(self, curves: CurveData) -> CurveData:
        """The same, if it is periodic. They still show their times as given."""
        if not self.is_periodic:
            return curves
        rows = curves.stored.whole()
        rows = rows.carrying(time=rows.columns.get("time", Given(rows.time)))
        return replace(curves, stored=self.seen_from(curves).folded(rows))

    def shown_curves(self, curves: CurveData) -> CurveData:
        """For plots: if it is periodic, with their times moved into the period that is shown."""
        return self.whole.folded_curves(curves)

    def beyond(self, times: Floats) -> Floats:
        """Return how far each time lies past the model's stretch, in its lengths, and negative before it."""
        return self.outside(times) * (times - np.clip(times, self.start, self.end)) / self.length

    def show(self, u: float) -> str:
        time = float(f"{u * self.length:.9g}") + self.start
        return self.axis.show(self.shown[0] + (time - self.shown[0]) % self.length if self.is_periodic else time)

    def read(self, times: Any, label: str = "t") -> Times:
        """Return the user's times on the axis. They must be in the domain."""
        asked = self.axis.read(times, label)
        outside = self.whole.outside(asked.values)
        if outside.any():
            raise InputError(
                f"{label} = {self.axis.show(asked.values[outside.argmax()])} is outside the fitted domain, "
                f"{self.whole}. "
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
        return Domain(curves.axis, self.start + shift, self.end + shift, (), self.is_periodic)

    def within(self, curves: CurveData, marker: str | None = None) -> CurveData:
        """Return the visits that a fit on this domain can use."""
        curves = self.folded_curves(curves.read_as(self.axis))
        domain = self.seen_from(curves)
        n_outside = np.count_nonzero(domain.outside(curves.rows.time))
        if not n_outside:
            return curves
        of_marker = "" if marker is None else f" of {marker!r}"
        where = "the times that had data in training" if self.outer else "the fitted domain"
        remedy = Message("") if self.outer else Message(" To use them, refit with a wider ", Option("domain"), "=.")
        warn(
            f"{n_outside} of the visits{of_marker} are outside {where}, {self}, and were left out.",
            remedy,
            topic="visits outside the domain",
        )
        return curves.where(~domain.outside(curves.stored.time))

    def unit_rows(self, curves: CurveData) -> Rows:
        """The curves are `within` this domain."""
        return replace(curves.rows, time=self.seen_from(curves).to_unit(curves.rows.time))

    def argument(self, rows: Rows, centre: float = 0, scale: float = 1) -> CurvesArgument:
        """Return rows as the core takes them: with their times on [0, 1], and their values standardised."""
        return CurvesArgument(rows.offsets, rows.time, rows.value, (self.start, self.length), (centre, scale))
