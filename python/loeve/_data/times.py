"""Times as numbers, dates or durations. Inside the package they are floats, and a day is the unit of the last two."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.messages import InputError, InputTypeError, Phrase, Row, written
from .columns import Column, is_missing, read_cells
from .given import Given
from .moments import KINDS, as_moments, is_moment
from .numbers import as_number, as_numbers
from .written_dates import looks_written, parse_digits, parse_written
from .zones import in_zone, zone_name

MICROSECOND = 1 / 86_400e6
_DAY = np.timedelta64(1, "D")
_SHOWN_DIGITS = 8
_NO_ROWS = np.empty(0, np.int64)
# How a column holds its times: in a type for them, as Python's objects, as text, or as digits such as 20221231.
Form = Literal["typed", "objects", "text", "digits"]


@dataclass(frozen=True)
class TimeAxis:
    kind: str = "number"
    # Dates count from this day since 1970, which lies near the data so that no precision is lost.
    origin: int = 0
    zone: str = ""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"unknown kind of time {self.kind!r}")

    def check_same_kind(self, other: "TimeAxis", label: Phrase) -> None:
        if other.kind != self.kind:
            raise InputTypeError(label, f" must be {KINDS[self.kind]}, as in the data, but got {KINDS[other.kind]}.")

    def read(self, times: Any, label: Phrase) -> "Times":
        """Return one time, or a column of them, on this axis."""
        asked = read_times(read_cells(times, label), self)
        if np.isnan(asked.values).any():
            raise InputError(label, " has a missing time", Row(int(np.isnan(asked.values).argmax())), ".")
        if len(asked.values):
            self.check_same_kind(asked.axis, label)
        return Times(asked.values, self, asked.column, asked.form)

    def restore(self, values: Floats) -> NDArray[Any]:
        """Return times on this axis as floats, datetime64, timedelta64 or aware datetimes."""
        if self.kind == "number":
            return values.copy()
        days = np.floor(values)
        spans = (days.astype(np.int64) + self.origin) * _DAY
        if (values != days).any():
            spans = spans + np.rint((values - days) / MICROSECOND).astype("timedelta64[us]")
        if self.kind == "duration":
            return spans
        moments = np.datetime64(0, "D") + spans
        return moments if self.kind == "date" else in_zone(moments, self.zone)

    def span(self, length: Any) -> Any:
        """Return a duration in days if times are in days, and anything else as it is."""
        if self.kind != "number" and isinstance(length, dt.timedelta | np.timedelta64):
            return float(np.timedelta64(length) / _DAY)
        return length

    def show(self, value: float) -> str:
        """Return a time as a person would write it."""
        if self.kind == "number":
            n_whole = len(f"{abs(value):.0f}")
            return f"{value + 0:.{min(max(_SHOWN_DIGITS, n_whole + 3), 15)}g}"
        moment = self.restore(np.array([value])).tolist()[0]
        return written(moment) if isinstance(moment, dt.date | dt.timedelta) else f"{value + self.origin:.6g} days"

    def show_length(self, length: float) -> str:
        if self.kind == "number":
            return f"{length:.4g}"
        return f"{length:.4g} days" if length >= 2 else written(dt.timedelta(seconds=float(f"{86_400 * length:.4g}")))


@dataclass(frozen=True, eq=False)
class TimeType:
    """The type of the data's time column, which holds none of its cells."""

    form: Form = "typed"
    dtype: np.dtype[Any] | None = None
    like: Any = None  # as in `Given`

    def cast(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return times in the data's own NumPy type, if that holds them exactly."""
        if self.dtype is None or (self.dtype.kind in "Mm") != (values.dtype.kind in "Mm") or values.dtype == object:
            return values
        with np.errstate(all="ignore"):
            narrowed = values.astype(self.dtype)
            return narrowed if np.array_equal(narrowed.astype(values.dtype), values) else values

    def of_own(self, given: Given) -> Given:
        """Return the data's own times, from `Times.given` or from their values alone."""
        return Given(self.cast(given.values), given.source, self.like)

    def of_asked(self, times: "Times") -> Given:
        """Return times that were asked for: as they were asked if that is the data's form, and else in its type."""
        given = times.given()
        # A column without rows does not show that its numbers would be dates.
        are_digits = times.axis.kind != "number" and self.dtype is not None and self.dtype.kind in "iuf"
        form = "digits" if are_digits else self.form
        if form == "digits" and times.form != form:
            return Given(given.values)
        source = given.source if times.form == form else None
        if self.form == "objects" and source is None and given.values.dtype.kind in "Mm":
            source = times.axis.restore(times.values).astype(object)
        return self.of_own(Given(given.values, source))


@dataclass(frozen=True, eq=False)
class Times:
    """A column of times, read."""

    values: Floats  # with NaN for missing cells
    axis: TimeAxis
    column: Column
    form: Form

    @property
    def type(self) -> TimeType:
        column = self.column
        dtype = column.cells.dtype if self.form == "typed" and column.cells.dtype.kind in "iufMm" else None
        return TimeType(self.form, dtype, None if column.source is None else column.source[_NO_ROWS])

    @property
    def are_exact(self) -> bool:
        """Whether the values and the type are enough to give the cells back."""
        cells = self.column.cells
        is_small = cells.dtype.kind not in "iu" or max(-int(cells.min(initial=0)), int(cells.max(initial=0))) < 2**53
        return self.form == "typed" and self.axis.kind == "number" and is_small

    def given(self, rows: NDArray[Any] | None = None) -> Given:
        """Return some rows, none of them missing, or else all."""
        column = self.column
        rows = np.arange(len(column)) if rows is None else rows
        places = rows if column.codes is None else column.codes[rows]
        if self.form == "typed" and column.zone is None and column.cells.dtype.kind in "iufMm":
            values = column.cells[places]
        else:
            values = self.axis.restore(self.values[rows])
        if column.source is not None:
            return Given(values, column.source[rows])
        return Given(values, None if self.form == "typed" else column.cells[places])


def read_times(column: Column, axis: TimeAxis | None = None) -> Times:
    """Read times of any kind. Dates count from a given axis's origin. On an axis of numbers, 20221231 is a number."""
    cells = column.cells
    zone = column.zone
    form: Form = "typed"
    if cells.dtype.kind in "OUT":
        first = next((cell for cell in cells if not is_missing(cell)), "")
        form = "text" if isinstance(first, str) else "objects" if is_moment(first) else "typed"
        if form == "objects" or (as_number(first) is None and looks_written(first)):
            column = column.distinct()
            cells, zone = as_moments(column, parse_written(column))
    if cells.dtype.kind == "m":
        return Times(as_numbers(Column(column.label, cells, column.codes)), TimeAxis("duration"), column, form)
    if cells.dtype.kind == "M":
        values, origin = _days_since(cells, axis)
        own_axis = TimeAxis("date", origin) if zone is None else TimeAxis("instant", origin, zone_name(zone))
        return Times(column.by_row(values, np.nan), own_axis, column, form)

    numbers = as_numbers(column, "a number or a date such as 2026-04-03")
    moments = None if axis and axis.kind == "number" else parse_digits(column, numbers)
    if moments is None:
        return Times(numbers, TimeAxis(), column, form)
    values, origin = _days_since(moments, axis)
    return Times(values, TimeAxis("date", origin), column, "digits")


def _days_since(moments: NDArray[Any], axis: TimeAxis | None) -> tuple[Floats, int]:
    """Return the days since the axis's origin, or else since the first date, and that origin."""
    if np.datetime_data(moments.dtype)[0] in ("Y", "M", "W", "generic"):
        moments = moments.astype("M8[D]")
    ticks_a_day = int(_DAY // np.ones((), moments.dtype.str.replace("M", "m")))
    # Whole days come off first, since a difference of nanoseconds wraps around after 292 years.
    days, ticks = np.divmod(moments.astype(np.int64), ticks_a_day)
    is_known = ~np.isnat(moments)
    origin = axis.origin if axis else int(days[is_known].min()) if is_known.any() else 0
    return np.where(is_known, (days - origin) + ticks / ticks_a_day, np.nan), origin
