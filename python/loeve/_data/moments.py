"""Dates and durations from Python's objects."""

import datetime as dt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import Column, is_from, is_missing

KINDS = {
    "number": "numbers",
    "duration": "durations",
    "date": "dates or timestamps without a time zone",
    "instant": "timestamps with a time zone",
}
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_NOT_A_TIME = np.iinfo(np.int64).min


def is_moment(cell: Any) -> bool:
    kinds = dt.date | dt.time | dt.timedelta | np.datetime64 | np.timedelta64
    return isinstance(cell, kinds) or is_from("pandas", cell, "Period")


def as_moments(column: Column, cells: list[Any]) -> tuple[NDArray[Any], Any]:
    """Return the column's parsed cells as datetime64 or timedelta64, and their zone if they have one."""
    ticks = np.full(len(cells), _NOT_A_TIME)
    first_kind = None
    zone = None
    for index, cell in enumerate(cells):
        if not is_moment(cell) or cell != cell:
            if is_missing(cell):
                continue
            column.refuse(index, "which is not a date such as 2026-04-03. Correct that cell, or leave it empty.")
        kind, ticks[index] = _microseconds(cell)
        if first_kind is None:
            first_kind = kind
            zone = cell.tzinfo if kind == "instant" else None
        if kind != first_kind:
            column.refuse(index, f"among {KINDS[first_kind]}. Give all times in one form.")
    return ticks.view("m8[us]" if first_kind == "duration" else "M8[us]"), zone


def _microseconds(cell: Any) -> tuple[str, int]:
    """Return a cell's kind, and its distance from 1970 or from zero. A period is its start."""
    if isinstance(cell, dt.datetime):
        offset = cell.utcoffset()
        since = dt.datetime.combine(cell.date(), cell.time()) - _EPOCH - (offset or dt.timedelta())
        return "date" if offset is None else "instant", since // _MICROSECOND
    if isinstance(cell, dt.date):
        return "date", (cell - _EPOCH.date()) // _MICROSECOND
    if isinstance(cell, dt.timedelta):
        return "duration", cell // _MICROSECOND
    if isinstance(cell, dt.time):
        return "duration", (dt.datetime.combine(_EPOCH, cell, None) - _EPOCH) // _MICROSECOND
    if isinstance(cell, np.generic):
        return "date" if cell.dtype.kind == "M" else "duration", int(cell.astype(f"{cell.dtype.kind}8[us]").view("i8"))
    return _microseconds(cell.start_time)
