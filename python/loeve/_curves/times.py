"""Times as numbers, dates or durations. Inside the package they are floats, and a day is the unit of the last two."""

import datetime as dt
import re
import zoneinfo
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats
from .columns import Column, as_numbers, is_missing, read_column

MICROSECOND = 1 / 86_400e6
_DAY = np.timedelta64(1, "D")
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
_KINDS = {
    "number": "numbers",
    "duration": "durations",
    "date": "dates or timestamps without a time zone",
    "instant": "timestamps with a time zone",
}


@dataclass(frozen=True)
class TimeAxis:
    kind: str = "number"
    # Dates count from this day since 1970, which lies near the data so that no precision is lost.
    origin: int = 0
    zone: str = ""

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise ValueError(f"unknown kind of time {self.kind!r}")

    def check_same_kind(self, other: "TimeAxis", label: str) -> None:
        if other.kind != self.kind:
            raise TypeError(f"{label} must be {_KINDS[self.kind]}, as in the data, but got {_KINDS[other.kind]}.")

    def read(self, times: Any, label: str) -> Floats:
        """Return one time, or a column of them, on this axis."""
        single = isinstance(times, str) or not hasattr(times, "__len__") or getattr(times, "shape", None) == ()
        if single:
            times = times.reshape(1) if isinstance(times, np.ndarray) else [times]
        values, axis = read_times(read_column(times, label), self.origin)
        if np.isnan(values).any():
            raise ValueError(f"{label} has a missing time at position {np.isnan(values).argmax()} (counting from 0).")
        if len(values):
            self.check_same_kind(axis, label)
        return values

    def restore(self, values: Floats) -> NDArray[Any]:
        """Return times on this axis in the user's kind."""
        if self.kind == "number":
            return values.copy()
        days = np.floor(values)
        spans = (days.astype(np.int64) + self.origin) * _DAY
        if (values != days).any() or self.kind == "instant":
            spans = spans + np.rint((values - days) / MICROSECOND).astype("timedelta64[us]")
        if self.kind == "duration":
            return spans
        moments = np.datetime64(0, "D") + spans
        if self.kind == "date":
            return moments
        zone = zoneinfo.ZoneInfo(self.zone) if self.zone else dt.UTC
        return np.array([moment.replace(tzinfo=dt.UTC).astimezone(zone) for moment in moments.tolist()], object)

    def span(self, length: Any) -> Any:
        """Return a duration in days if times are in days, and anything else as it is."""
        if self.kind != "number" and isinstance(length, dt.timedelta | np.timedelta64):
            return float(np.timedelta64(length) / _DAY)
        return length

    def show(self, value: float) -> str:
        if self.kind in ("number", "duration"):
            return f"{value:.12g}" + " days" * (self.kind == "duration")
        return str(self.restore(np.array([value]))[0]).removesuffix(".000000")


def read_times(column: Column, origin: int | None = None) -> tuple[Floats, TimeAxis]:
    """Return floats, with NaN for missing cells, and their axis. Dates count from `origin` if it is given."""
    cells, zone = column.cells, column.zone
    if cells.dtype.kind in "OUT":
        first = next((cell for cell in cells if not is_missing(cell)), None)
        if isinstance(first, dt.date | dt.timedelta | np.datetime64 | np.timedelta64) or _is_date_text(first):
            cells, zone = _parse_moments(column)
    if cells.dtype.kind not in "Mm":
        return as_numbers(column, "a number or a date such as 2026-04-03"), TimeAxis()

    if np.datetime_data(cells.dtype)[0] in ("Y", "M", "generic"):
        cells = cells.astype("datetime64[D]" if cells.dtype.kind == "M" else "timedelta64[s]")
    if cells.dtype.kind == "m":
        return column.spread(cells / _DAY, np.nan), TimeAxis("duration")
    if origin is None:
        known = cells[~np.isnat(cells)]
        origin = int(known.min().astype("datetime64[D]").astype(np.int64)) if len(known) else 0
    axis = TimeAxis("date", origin) if zone is None else TimeAxis("instant", origin, _zone_name(zone))
    return column.spread((cells - np.datetime64(origin, "D")) / _DAY, np.nan), axis


def _is_date_text(cell: Any) -> bool:
    return isinstance(cell, str) and _ISO_DATE.match(cell) is not None


def _zone_name(zone: Any) -> str:
    """Return the zone's name in the time zone database, or "" for a bare offset, whose times are shown in UTC."""
    try:
        return zoneinfo.ZoneInfo(str(zone)).key
    except (KeyError, ValueError):
        return ""


def _parse_moment(cell: Any) -> tuple[str, Any, Any] | None:
    """Return a cell's kind, its value for NumPy and its zone, or None if it is not a date or a duration."""
    if _is_date_text(cell):
        try:
            cell = dt.datetime.fromisoformat(cell.strip())
        except ValueError:
            return None
    if isinstance(cell, dt.datetime) and cell.utcoffset() is not None:
        return "instant", np.datetime64(cell.astimezone(dt.UTC).replace(tzinfo=None), "us"), cell.tzinfo
    if isinstance(cell, dt.date | np.datetime64):
        return "date", np.datetime64(cell).astype("datetime64[us]"), None
    if isinstance(cell, dt.timedelta | np.timedelta64):
        return "duration", np.timedelta64(cell, "us"), None
    return None


def _parse_moments(column: Column) -> tuple[NDArray[Any], Any]:
    moments: list[Any] = []
    parsed_text: dict[str, Any] = {}  # dates repeat, and parsing is slow
    first = None
    for index, cell in enumerate(column.cells.tolist()):
        parsed = parsed_text.get(cell) if isinstance(cell, str) else None
        if parsed is None:
            if is_missing(cell):
                moments.append("NaT")
                continue
            parsed = _parse_moment(cell)
            if parsed is None:
                column.refuse(index, "which is not a date such as 2026-04-03. Correct that cell, or leave it empty.")
            if isinstance(cell, str):
                parsed_text[cell] = parsed
        first = first or parsed
        if parsed[0] != first[0]:
            column.refuse(index, f"among {_KINDS[first[0]]}. Give all times in one form.")
        moments.append(parsed[1])
    assert first is not None
    return np.array(moments, first[1].dtype), first[2]
