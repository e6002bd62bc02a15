"""loeve's errors and warnings.

A message is a sequence of parts. Plain text is shown as it is, so a user's own words are never rewritten. Rows, values,
options and names from the API are objects, which each front end words in its own `Dialect`.
"""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from enum import Enum
from pathlib import Path
from typing import Any, Union

import numpy as np

_LONGEST_VALUE = 80  # characters


@dataclass(frozen=True)
class Row:
    """Reads " in row 3", with the column of a matrix if there is one."""

    index: int
    column: int | None = None


@dataclass(frozen=True)
class ColumnName:
    name: Any
    is_quoted: bool = True


@dataclass(frozen=True)
class ColumnNumber:
    index: int


@dataclass(frozen=True)
class Option:
    name: str


@dataclass(frozen=True)
class Value:
    """A cell of the data, or the setting of an option."""

    value: Any


class Api(Enum):
    """Words that hold for Python alone."""

    FPCA = "loeve.fpca"
    FPCA_OR_DASK = "loeve.fpca or loeve.dask.fpca"
    FPCA_WITH_COVARIATES = "loeve.fpca(curves, covariates=...)"
    BETWEEN = "curves.between(start, end)"
    SELECT = "curves.select"
    BY_ID = "a dict by id, a pandas Series indexed by id, or a table"
    FEATURE_NAMES = "fit.feature_names"
    PARSE_DATES = "pandas.to_datetime and its format="
    SEVERAL_IDS = 'id=["site", "patient"]'
    SAVE_EXACT = "save(path, exact=True)"


Phrase = Union[str, Row, ColumnName, ColumnNumber, Option, Value, Api, "Message"]


class Dialect:
    """Python's way to word the parts."""

    def row(self, row: Row) -> str:
        column = "" if row.column is None else f", column {row.column}"
        return f" in row {row.index}{column} (counting from 0)"

    def index(self, index: int) -> int:
        return index

    def value(self, value: Any) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(self.value, value))})"
        if isinstance(value, np.datetime64 | np.timedelta64):
            value = value.astype(f"{value.dtype.kind}8[us]")
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, date | time | timedelta):
            return written(value)
        return repr(value)[:_LONGEST_VALUE]

    def api(self, api: Api) -> str:
        return api.value

    def word(self, part: Phrase) -> str:
        match part:
            case Row():
                return self.row(part)
            case ColumnName(name, is_quoted):
                return repr(name) if is_quoted else name
            case ColumnNumber(index):
                return str(self.index(index))
            case Option(name):
                return name
            case Value(value):
                return self.value(value)
            case Api():
                return self.api(part)
            case Message():
                return "".join(map(self.word, part.parts))
        return part


def written(when: date | time | timedelta) -> str:
    """Return a time as a person would write it, without the seconds or the clock where they are zero."""
    if isinstance(when, timedelta):
        return _written_duration(when)
    if isinstance(when, time):
        if when.microsecond:
            return f"{when:%H:%M:%S.%f}".rstrip("0")
        return f"{when:%H:%M:%S}" if when.second else f"{when:%H:%M}"
    if not isinstance(when, datetime):
        return when.isoformat()
    if when.tzinfo is None and when.time() == time():
        return when.date().isoformat()
    return f"{when.date().isoformat()} {written(when.time())} {when.tzname() or ''}".rstrip()


def _written_duration(span: timedelta) -> str:
    if span < timedelta():
        return f"-{_written_duration(-span)}"
    minutes, seconds = divmod(span.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    counts = span.days, hours, minutes, seconds + span.microseconds / 1e6
    units = "day" if span.days == 1 else "days", "h", "min", "s"
    return " ".join(f"{count:.8g} {unit}" for count, unit in zip(counts, units, strict=True) if count) or "0"


class Message:
    """Parts that read as one text."""

    def __init__(self, *parts: Phrase) -> None:
        nested = (part.parts if isinstance(part, Message) else (part,) for part in parts)
        self.parts: tuple[Phrase, ...] = tuple(each for group in nested for each in group)

    def __str__(self) -> str:
        return Dialect().word(self)


class _Located(Exception):
    """What errors and warnings share."""

    def __init__(self, *parts: Phrase) -> None:
        self.message = Message(*parts)
        super().__init__(str(self.message))

    @property
    def row(self) -> int | None:
        """The row of the input that is at fault, counting from 0, or None."""
        return next((int(part.index) for part in self.message.parts if isinstance(part, Row)), None)

    @property
    def column(self) -> Any:
        """The name of the column that is at fault, or its number in a matrix, or None."""
        for part in self.message.parts:
            if isinstance(part, ColumnName):
                return part.name
            if isinstance(part, ColumnNumber):
                return int(part.index)
        places = (part.column for part in self.message.parts if isinstance(part, Row))
        return next((int(column) for column in places if column is not None), None)

    @property
    def option(self) -> str | None:
        """The name of the option that is at fault, or that would help, or None."""
        return next((part.name for part in self.message.parts if isinstance(part, Option)), None)


class LoeveError(_Located):
    """The base of loeve's errors."""


class InputError(LoeveError, ValueError):
    """Data or an option that loeve cannot use. It is a `ValueError` and a `LoeveError`."""


class InputTypeError(LoeveError, TypeError):
    """Data or an option of the wrong type. It is a `TypeError` and a `LoeveError`."""


class LoeveWarning(_Located, Warning):
    """The base of loeve's warnings."""

    topic = ""  # the same for warnings that differ only in the rows that they name


class DataWarning(LoeveWarning, UserWarning):
    """Something in the data deserves a look. It is a `UserWarning` and a `LoeveWarning`."""


class ConvergenceWarning(LoeveWarning, RuntimeWarning):
    """An iteration stopped short of its tolerance. It is a `RuntimeWarning` and a `LoeveWarning`."""


_collected: ContextVar[list[LoeveWarning] | None] = ContextVar("collected", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[LoeveWarning]]:
    """Gather this thread's warnings, for a worker to send to the user. `warnings.catch_warnings` is not thread-safe."""
    gathered: list[LoeveWarning] = []
    token = _collected.set(gathered)
    try:
        yield gathered
    finally:
        _collected.reset(token)


def warn(*parts: Phrase, category: type[LoeveWarning] = DataWarning, topic: str = "") -> None:
    """Warn, pointing at the user's own line."""
    warning = category(*parts)
    warning.topic = topic or str(warning)
    gathered = _collected.get()
    if gathered is not None:
        gathered.append(warning)
        return
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_back and Path(__file__).parents[1] in Path(frame.f_code.co_filename).parents:
        frame = frame.f_back
        level += 1
    warnings.warn(warning, stacklevel=level)
