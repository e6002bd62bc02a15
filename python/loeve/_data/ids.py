"""Ids: one column or several, numbered in sorted order and matched by value."""

import datetime as dt
import numbers
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._base.checks import Integers
from .._base.foreign import as_data
from .._base.frozen import read_only
from .._base.messages import ColumnName, InputError, Message, Phrase, Row, Value, warn
from .columns import Column, as_series, is_from, is_missing, is_single, items, joined, objects, read_cells, read_column
from .given import Given
from .tables import column_names, pick
from .zones import in_zone

_MARKS_OF_ABSENCE = frozenset({"NA", "<NA>", "NaN", "nan"})
_MOMENTS = (dt.date, dt.timedelta, np.datetime64, np.timedelta64)


@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct ids."""

    values: NDArray[Any]  # tuples, if there are several columns
    columns: tuple[Given, ...]
    are_made_up: bool = False  # so that they say nothing of who a subject is

    @staticmethod
    def of(columns: Sequence[Given]) -> "Ids":
        if len(columns) == 1:
            return Ids(read_only(columns[0].values), tuple(columns))
        tuples = list(zip(*(items(column.values) for column in columns), strict=True))
        return Ids(read_only(objects(tuples)), tuple(columns))

    @staticmethod
    def made_up(numbers: Integers) -> "Ids":
        return replace(Ids.of([Given(numbers)]), are_made_up=True)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, places: Integers) -> "Ids":
        columns = tuple(column[places] for column in self.columns)
        values = columns[0].values if len(columns) == 1 else self.values[places]
        return Ids(read_only(values), columns, self.are_made_up)

    def shown(self, place: Any) -> Value:
        return Value(self.values[place])

    def places_of(self, others: "Ids") -> Integers:
        """Return where each of the others is among these ids, or -1."""
        places = dict(zip(keys(self.values), range(len(self)), strict=True))
        return np.array([places.get(key, -1) for key in keys(others.values)], np.int64)


def keys(values: NDArray[Any]) -> list[Any]:
    """Return hashable ids that are equal whenever the ids are, whichever library or unit holds a timestamp."""
    cells = items(values)
    if values.dtype.kind in "OMm" and any(issubclass(kind, (*_MOMENTS, tuple)) for kind in set(map(type, cells))):
        return [_key(cell) for cell in cells]
    return cells


def _key(id: Any) -> Any:
    if isinstance(id, tuple):
        return tuple(map(_key, id))
    return _moment_key(id) if isinstance(id, _MOMENTS) else id


def _moment_key(id: Any) -> Any:
    is_zoned = isinstance(id, dt.datetime) and id.utcoffset() is not None
    if is_from("pandas", id, "Timestamp", "Timedelta"):
        id = id.to_numpy()
    elif isinstance(id, dt.date | dt.timedelta):
        naive = id.astimezone(dt.UTC).replace(tzinfo=None) if isinstance(id, dt.datetime) and is_zoned else id
        id = np.array(naive, "M8[us]" if isinstance(id, dt.date) else "m8[us]")[()]
    seconds = id.astype(f"{id.dtype.kind}8[s]")
    nanoseconds = (id - seconds).astype("m8[ns]")
    return id.dtype.kind, is_zoned, int(seconds.astype(np.int64)), int(nanoseconds.astype(np.int64))


def stable_hashes(values: NDArray[Any], *, of_lookalikes: bool = False) -> NDArray[np.uint64]:
    """Return a number for each id that is the same in every process, and for 7 as for 7.0."""

    def plain(key: Any) -> Any:
        if isinstance(key, tuple):
            return tuple(map(plain, key))
        if isinstance(key, str) and of_lookalikes:
            key = key.strip().casefold()
            return int(key) if key.removeprefix("-").isdecimal() else key
        is_number = isinstance(key, numbers.Real | Decimal)
        return int(key) if is_number and key % 1 == 0 else key

    def hashed(key: Any) -> int:
        return key % 2**64 if isinstance(key, int) else zlib.crc32(str(key).encode())

    if values.dtype.kind in "iu":
        return values.astype(np.uint64)
    return np.array([hashed(plain(key)) for key in keys(values)], np.uint64)


def id_columns(data: Any, label: str) -> list[Column]:
    """Read one id or a column of them. A frame, a `MultiIndex` or a struct has several columns."""
    data = as_data(data)
    if is_from("pandas", data, "MultiIndex"):
        data = data.to_frame(index=False, allow_duplicates=True)
    series = None if is_single(data) or len(getattr(data, "shape", ())) > 1 else as_series(data)
    if series is not None and isinstance(series.dtype, nw.Struct):
        data = {field.name: series.struct.field(field.name).to_native() for field in series.dtype.fields}
    names = column_names(data)
    if not names:
        return [read_cells(data, ColumnName(label, is_quoted=False))]
    columns = pick(data, names).items()
    return [read_cells(cells, Message("Column ", ColumnName(name), f" of {label}")) for name, cells in columns]


def number_subjects(columns: Sequence[Column], warns: bool = True) -> tuple[Ids, Integers]:
    """Return the sorted distinct ids, and each row's place among them, or -1 where any part of its id is missing."""
    parts = [number_cells(column, warns) for column in columns]
    if len(parts) == 1:
        return Ids.of([parts[0][0]]), parts[0][1]
    if len({len(column) for column in columns}) > 1:
        raise InputError("The id columns must have the same number of rows.")
    subject = parts[0][1]
    for distinct, places in parts[1:]:
        is_complete = (subject >= 0) & (places >= 0)
        pairs = np.ma.array(subject * len(distinct) + places, mask=~is_complete)
        combined, subject = number_cells(read_column(pairs, ""))
    rows = _one_row_of_each(subject, len(combined))
    return Ids.of([distinct[places[rows]] for distinct, places in parts]), subject


def union(lists: Sequence[Ids], label: str) -> tuple[Ids, Integers]:
    """Return the sorted ids that are in any list, and the place among them of each list's ids in turn."""
    if len({len(ids.columns) for ids in lists}) > 1:
        raise InputError(f"{label} must have the same number of columns in each.")
    by_column = zip(*(ids.columns for ids in lists), strict=True)
    columns = [joined([Column(label, given.values) for given in column], label) for column in by_column]
    ids, places = number_subjects(columns)
    pairs = zip(ids.columns, lists[0].columns, strict=True)
    return Ids.of([replace(own, like=first.source) for own, first in pairs]), places


def number_cells(column: Column, warns: bool = True) -> tuple[Given, Integers]:
    """Return a column's sorted distinct cells, and each row's place among them, or -1 where it is missing."""
    if column.cells.dtype.kind in "OUST":
        column = column.distinct()
        values, places = _sort_objects(column)
        _check_text(column, values, warns)
    else:
        values, places = _sort_array(column.cells)
    if values.dtype.kind == "f" and len(values) and np.abs(values).max() >= 2.0 ** (np.finfo(values.dtype).nmant + 1):
        raise InputError(
            column.label,
            f" holds floats as large as {np.abs(values).max():.6g}, at which different ids round to the same number. "
            "Read the column as integers or text.",
        )
    places = column.by_row(places.astype(np.int64, copy=False), -1)
    source = None if column.source is None else column.source[_one_row_of_each(places, len(values))]
    if column.zone is not None:
        is_pandas = isinstance(source, nw.Series) and source.implementation.is_pandas()  # which keeps nanoseconds
        values = objects(source.to_list()) if source is not None and is_pandas else in_zone(values, column.zone)
    return Given(values, source), places


def _one_row_of_each(places: Integers, count: int) -> Integers:
    rows = np.zeros(count + 1, np.int64)
    rows[places] = np.arange(len(places))
    return rows[:count]


def _sort_array(cells: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    # Tables usually list a subject's rows together, and then only the first of each run needs sorting.
    starts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]][: len(cells)])
    values, places = np.unique(cells[starts], return_inverse=True)
    is_known = values == values
    return values[is_known], np.repeat(np.where(is_known[places], places, -1), np.diff(starts, append=len(cells)))


def _sort_objects(column: Column) -> tuple[NDArray[Any], Integers]:
    cells = column.cells.tolist()
    # "NA" may be someone's initials, so among ids only blank text is missing.
    known = [place for place, id in enumerate(cells) if (id.strip() if isinstance(id, str) else not _is_absent(id))]
    kinds = set(map(type, column.cells[known]))
    are_numbers = all(issubclass(kind, numbers.Real) for kind in kinds)
    if are_numbers or kinds == {str}:
        known.sort(key=cells.__getitem__)
    else:
        known.sort(key=lambda place: rank(cells[place]))
    places = np.full(len(cells), -1)
    places[known] = np.arange(len(known))
    values = column.cells[known]
    if are_numbers and np.array(values.tolist()).tolist() == values.tolist():
        values = np.array(values.tolist())
    return values, places


def _is_absent(id: Any) -> bool:
    if isinstance(id, tuple):
        return any(not part.strip() if isinstance(part, str) else _is_absent(part) for part in id)
    return is_missing(id)


def rank(id: Any) -> tuple[Any, ...]:
    """Order ids of any types: numbers, then tuples by their parts, then the rest by their text."""
    if isinstance(id, numbers.Real | Decimal):
        return 0, id
    return (1, tuple(map(rank, id))) if isinstance(id, tuple) else (2, str(id), type(id).__name__)


def _check_text(column: Column, values: NDArray[Any], warns: bool) -> None:
    texts = [id for id in values.tolist() if isinstance(id, str)] if values.dtype == object else []
    try:
        "".join(texts).encode()
    except UnicodeEncodeError as error:
        bad = texts[np.searchsorted(np.cumsum(list(map(len, texts))), error.start, "right")]
        column.refuse(column.cells.tolist().index(bad), "which is not valid text. Read the file in its own encoding.")
    if 0 < len(texts) < len(values):
        spellings = {text.strip(): text for text in texts}
        for id in values.tolist():
            spelling = str(int(id)) if isinstance(id, float) and id.is_integer() else str(id)
            if not isinstance(id, str) and spelling in spellings:
                both = Message(column.label, " has both ", Value(id), " and the text ", Value(spellings[spelling]))
                raise InputError(both, ". If they are one, read the whole column as text. If not, rename one.")
    absent = _MARKS_OF_ABSENCE.intersection(texts)
    if warns and absent:
        advice = "It is kept like any other text. If it marks missing cells, read them as missing."
        warn(column.label, " has the text ", Value(min(absent)), f". {advice}", topic="text for missing")
    if warns and len({text.strip().casefold() for text in texts}) < len(texts):
        _warn_of_lookalikes(texts, column.label)


def _warn_of_lookalikes(texts: list[str], label: Phrase) -> None:
    seen: dict[str, str] = {}
    for text in texts:
        other = seen.setdefault(text.strip().casefold(), text)
        if other != text:
            advice = "They are kept apart. If they are one, spell them alike."
            warn(label, f" has both {other!r} and {text!r}. {advice}", topic="lookalike ids")
            return


def find_subjects(ids: Ids, wanted: Any, label: str) -> Integers:
    """Return the place among `ids` of each wanted id."""
    is_one_of_several = len(ids.columns) > 1 and isinstance(wanted, tuple) and not any(map(_is_tuple, wanted))
    distinct, which = number_subjects(id_columns([wanted] if is_one_of_several else wanted, label), warns=False)
    if (which < 0).any():
        raise InputError(f"{label} has no id", Row(int(np.argmax(which < 0))), ".")
    places = ids.places_of(distinct)
    if (places < 0).any():
        known = Message("Their ids look like ", ids.shown(0), ".") if len(ids) else "They have no subjects."
        raise InputError("The curves have no subject ", distinct.shown(np.argmax(places < 0)), ". ", known)
    return places[which]


def _is_tuple(id: Any) -> bool:
    return isinstance(id, tuple)


def find_pairs(ids: Ids, wanted: Any, n_times: int) -> Integers:
    """Return the subject of each of `n_times` times, from one id for all of them or one for each."""
    subject = find_subjects(ids, wanted, "id")
    if len(subject) == 1:
        return subject.repeat(n_times)
    if len(subject) != n_times:
        raise InputError(f"id and time must come in pairs, but there are {len(subject)} and {n_times}.")
    return subject
