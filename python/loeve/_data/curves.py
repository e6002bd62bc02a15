"""The checked container for functional data."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Integers
from .._messages import ColumnName, InputError, InputTypeError, Message, Option, Row
from .columns import Column, as_series, is_from, is_single, joined, read_column
from .frames import Named, Table
from .given import Given
from .ids import Ids, find_subjects, id_columns, number_subjects
from .numbers import as_matrix, as_numbers
from .storage import Grid, Rows
from .tables import column_names, index_of, pick, read_named
from .times import TimeAxis, Times, TimeType, read_times


@dataclass(frozen=True)
class Names:
    ids: tuple[str, ...] = ("id",)
    time: str = "time"
    value: str = "value"

    def id_columns(self, ids: Ids) -> Named:
        """Return the id columns of a result. Subjects that have another number of them are called id1, id2, ..."""
        names = self.ids if len(self.ids) == len(ids.columns) else _default_id_names(len(ids.columns))
        return list(zip(names, ids.columns, strict=True))


class Curves(Table):
    """Subjects' measurements over time: checked, copied and sorted once.

    As a table, they have the columns id, time and value under the data's own names, by subject and then by time.

    Parameters
    ----------
    id, time, value
        Three columns of equal length, with rows in any order. Ids are of any type, or a frame of several columns.
        Times are numbers, dates, timestamps or durations, also as text; a day is the unit of all but numbers. Rows
        whose time or value is missing are dropped and counted. Two readings at one time are replicates.

    Examples
    --------
    >>> loeve.Curves(["b", "a", "a", "b"], [0, 3, 1, 2], [1.5, 2.0, 1.0, None])
    Curves(2 subjects, 3 observations of 'value', 1 row dropped)
    """

    _ids: Ids
    # Each row carries its "row" in the input, its "time" as given unless the float tells it, and any such "digits".
    _stored: Rows | Grid
    _axis: TimeAxis
    _time_type: TimeType
    _names: Names
    _is_in_given_order: bool  # so that a bare array of outcomes can be matched by position
    _dropped: Integers  # for each subject, then for rows without an id

    def __init__(self, id: Any, time: Any, value: Any) -> None:
        ids = [_read(id, "id")] if is_single(id) else id_columns(id, "id")
        self._read_table(ids, _read(time, "time"), _read(value, "value"), Names(_id_names(id, len(ids))))

    @classmethod
    def from_frame(cls, frame: Any, *, id: Any, time: Any, value: Any) -> "Curves":
        """Take named columns of a pandas, Polars, Arrow or xarray table, of a lazy frame, or of a dict.

        `id` may be a list of columns that together name a subject. The names reappear in outputs.
        """
        id_names = as_id_names(id, frame)
        columns = {name: read_named(cells, name) for name, cells in pick(frame, [*id_names, time, value]).items()}
        names = Names(tuple(map(str, id_names)), str(time), str(value))
        curves = cls.__new__(cls)
        curves._read_table([columns[name] for name in id_names], columns[time], columns[value], names)
        return curves

    @classmethod
    def from_lists(cls, times: Any, values: Any, *, ids: Any = None) -> "Curves":
        """Take one array of times and one of values for each subject. Subjects keep the given order."""
        if any(is_single(lists) or isinstance(lists, Mapping) for lists in (times, values)):
            raise InputTypeError("times and values must be lists with one array for each subject.")
        if len(times) != len(values):
            raise InputError(f"There are times for {len(times)} subjects, but values for {len(values)}.")
        subjects = _given_ids(ids, len(times))
        time_columns, value_columns = _read_lists(times, "time", subjects), _read_lists(values, "value", subjects)
        counts = np.array([len(column) for column in time_columns], np.int64)
        for place, column in enumerate(value_columns):
            if len(column) != counts[place]:
                lengths = f" has {counts[place]} times but {len(column)} values."
                raise InputError("Subject ", subjects.shown(place), lengths)
        subject = np.repeat(np.arange(len(subjects)), counts)
        value = np.concatenate([np.empty(0), *map(as_numbers, value_columns)])
        curves = cls._of(subjects, Names(_id_names(ids, len(subjects.columns))), is_in_given_order=True)
        curves._take_rows(subject, _read_times_together(time_columns), value)
        return curves

    @classmethod
    def from_grid(cls, values: Any, time: Any, *, ids: Any = None) -> "Curves":
        """Take an n x T matrix, with NaN where a subject was not observed, and its T times. Rows keep their order."""
        if is_from("xarray", values, "DataArray") and values.ndim == 2:
            values = values.to_pandas()
        matrix = as_matrix(values, "values", copy=True)
        times = read_times(_read(time, "time"))
        n, n_times = matrix.shape
        if len(times.values) != n_times:
            hint = " Should values be transposed, to one row a subject?" if len(times.values) == n else ""
            raise InputError(f"values has {n_times} columns, but there are {len(times.values)} times.{hint}")
        ids = index_of(values) if ids is None else ids
        subjects = _given_ids(ids, n)
        curves = cls._of(subjects, Names(_id_names(ids, len(subjects.columns))), is_in_given_order=True)
        order = np.argsort(times.values)
        if np.isnan(times.values).any() or (np.diff(times.values[order]) == 0).any():
            curves._take_rows(np.repeat(np.arange(n), n_times), times, matrix.ravel())
            return curves
        matrix = matrix if (np.diff(order) > 0).all() else matrix[:, order]
        grid = Grid(times.values[order], matrix, _carried(times, order), n_times * np.arange(n))
        curves._stored, curves._dropped = grid, np.r_[np.count_nonzero(grid.unobserved, axis=1), 0]
        curves._axis, curves._time_type = times.axis, times.type
        return curves

    @property
    def ids(self) -> NDArray[Any]:
        """The subjects' ids: sorted for a long table, and in the given order otherwise. Several columns give tuples."""
        return self._ids.values

    @property
    def n_observations(self) -> int:
        """The number of values."""
        if isinstance(self._stored, Grid):
            return self._stored.values.size - int(np.count_nonzero(self._stored.unobserved))
        return len(self._stored.value)

    @property
    def n_dropped(self) -> int:
        """The number of rows, or of a grid's cells, that were left out for a missing time or value."""
        return int(self._dropped.sum())

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        dropped = f", {self.n_dropped} row{'s' * (self.n_dropped > 1)} dropped" if self.n_dropped else ""
        return f"Curves({len(self)} subjects, {self.n_observations} observations of {self._names.value!r}{dropped})"

    def select(self, ids: Any) -> "Curves":
        """Return the subjects with these ids, in the order asked."""
        if id_columns(ids, "ids")[0].cells.dtype == bool and self._ids.columns[0].values.dtype != bool:
            raise InputTypeError("select takes ids, not a mask. Use curves.select(curves.ids[mask]).")
        chosen = find_subjects(self._ids, ids, "ids")
        _refuse_repeats(chosen, self._ids)
        return self._take(chosen)

    def between(self, start: Any = None, end: Any = None) -> "Curves":
        """Return only the visits from `start` to `end`, both included. None is no bound. Every subject stays."""
        first = -np.inf if start is None else self._one_time(start, "start")
        last = np.inf if end is None else self._one_time(end, "end")
        if first > last:
            raise InputError(Option("start"), f" ({self._axis.show(first)}) is after end ({self._axis.show(last)}).")
        stored = self._stored
        return self._part(self._ids, stored.where((stored.time >= first) & (stored.time <= last)), self._dropped)

    def _columns(self) -> Named:
        rows = self._stored.whole()
        ids = self._names.id_columns(self._ids[rows.subject])
        return [*ids, (self._names.time, self._given_times(rows)), (self._names.value, rows.value)]

    def _given_times(self, rows: Rows) -> Given:
        return self._time_type.of_own(rows.columns["time"] if "time" in rows.columns else Given(rows.time))

    def _read_as(self, axis: TimeAxis) -> "Curves":
        """On an axis of plain numbers, those that happen to look like dates are numbers too."""
        if axis.kind != "number" or self._time_type.form != "digits":
            return self
        stored = replace(self._stored, time=self._stored.columns["digits"])
        curves = self._part(self._ids, stored, self._dropped)
        curves._axis = axis
        return curves

    def _part(self, ids: Ids, stored: Rows | Grid, dropped: Integers) -> "Curves":
        part = copy(self)
        vars(part).pop("_rows", None)
        part._ids, part._stored, part._dropped = ids, stored, dropped
        return part

    def _one_time(self, time: Any, name: str) -> float:
        if isinstance(time, float) and np.isinf(time):
            return time
        times = self._axis.read(time, Option(name)).values
        if len(times) != 1:
            raise InputError(Option(name), f" must be one time, not {len(times)}.")
        return float(times[0])

    @cached_property
    def _rows(self) -> Rows:
        return self._stored.bare()

    @property
    def _has_data(self) -> NDArray[np.bool_]:
        return np.diff(self._rows.offsets) > 0

    def _take(self, chosen: Integers) -> "Curves":
        return self._part(self._ids[chosen], self._stored.of(chosen), np.r_[self._dropped[chosen], 0])

    @classmethod
    def _of(cls, ids: Ids, names: Names, is_in_given_order: bool) -> "Curves":
        curves = cls.__new__(cls)
        curves._ids, curves._names, curves._is_in_given_order = ids, names, is_in_given_order
        return curves

    def _read_table(self, ids: Sequence[Column], time: Column, value: Column, names: Names) -> None:
        if len({len(column) for column in (*ids, time, value)}) > 1:
            lengths = ", ".join(f"{Message(column.label)} has {len(column)}" for column in (*ids, time, value))
            raise InputError(f"The columns must have the same number of rows: {lengths}.")
        self._ids, subject = number_subjects(ids)
        self._names, self._is_in_given_order = names, False
        times, values = read_times(time), as_numbers(value)
        nameless = np.flatnonzero(subject < 0)
        with_data = nameless[~(np.isnan(times.values[nameless]) & np.isnan(values[nameless]))]
        if len(with_data):
            row = int(with_data[0])
            label = next(column.label for column in ids if number_subjects([column], warns=False)[1][row] < 0)
            remedy = "Give every row its subject's id, or remove the row."
            raise InputError(label, " is missing", Row(row), f", which has data. {remedy}")
        self._take_rows(subject, times, values)

    def _take_rows(self, subject: Integers, times: Times, value: Floats) -> None:
        """A grid's times repeat for each subject."""
        n, time = len(self._ids), times.values
        time = time if len(time) == len(value) else np.resize(time, len(value))
        is_incomplete = np.isnan(time) | np.isnan(value)
        self._dropped = np.bincount(subject[is_incomplete] % (n + 1), minlength=n + 1)
        if is_incomplete.any():
            complete = np.flatnonzero(~is_incomplete)
            rows, order = Rows.group(subject[complete], n, time[complete], value[complete])
            order = complete[order]
        else:
            rows, order = Rows.group(subject, n, time, value)
        places = order if len(time) == len(times.values) else order % len(times.values)
        self._stored = replace(rows, columns=_carried(times, places) | {"row": order})
        self._axis, self._time_type = times.axis, times.type


def as_curves(curves: Any) -> Curves:
    if not isinstance(curves, Curves):
        raise InputTypeError(
            f"Expected Curves, not a {type(curves).__name__}. "
            "Make them with loeve.Curves.from_frame(table, id=..., time=..., value=...), from_lists or from_grid."
        )
    return curves


def as_id_names(id: Any, frame: Any) -> list[Any]:
    """Return the names of the id columns. In pandas, a tuple may be the name of one."""
    is_several = isinstance(id, list) or (isinstance(id, tuple) and id not in (column_names(frame) or ()))
    names = list(id) if is_several or (isinstance(id, np.ndarray) and id.dtype.kind in "OU") else [id]
    if not names or (len(names) > 1 and len(set(map(str, names))) < len(names)):
        raise InputError(Option("id"), " must name one column, or several different ones.")
    return names


def _read(data: Any, name: str) -> Column:
    return read_column(data, ColumnName(name, is_quoted=False))


def _default_id_names(count: int) -> tuple[str, ...]:
    return ("id",) if count == 1 else tuple(f"id{place + 1}" for place in range(count))


def _id_names(ids: Any, count: int) -> tuple[str, ...]:
    """Several id columns keep their names, if they have any."""
    if count == 1:
        return _default_id_names(1)
    if is_from("pandas", ids, "MultiIndex"):
        return _default_id_names(count) if None in ids.names else tuple(map(str, ids.names))
    series = None if column_names(ids) else as_series(ids)
    return tuple(map(str, column_names(ids) or [field.name for field in series.dtype.fields]))  # type: ignore[union-attr]


def _carried(times: Times, rows: Integers) -> dict[str, Any]:
    columns: dict[str, Any] = {"row": rows}
    if not times.are_exact:
        columns["time"] = times.given(rows)
    if times.form == "digits":
        columns["digits"] = as_numbers(times.column)[rows]
    return columns


def _read_lists(lists: Any, name: str, subjects: Ids) -> list[Column]:
    series = as_series(lists) if len(getattr(lists, "shape", (0,))) == 1 else None
    return [
        read_column(cells, Message(f"The {name} of subject ", subjects.shown(place)))
        for place, cells in enumerate(lists if series is None else series.to_list())
    ]


def _read_times_together(columns: list[Column]) -> Times:
    """One subject's dates may not show the order of day and month, which all of them do."""
    try:
        return read_times(joined(columns, "time"))
    except InputError as error:
        if error.row is None:
            raise
        ends = np.cumsum([len(column) for column in columns])
        place = int(np.searchsorted(ends, error.row, "right"))
        row = Row(error.row - ends[place] + len(columns[place]))
        parts = (row if isinstance(part, Row) else part for part in error.message.parts[1:])
        raise InputError(columns[place].label, *parts) from None


def _given_ids(ids: Any, n_subjects: int) -> Ids:
    if isinstance(ids, Ids):
        return ids
    if ids is None or (is_from("pandas", ids, "RangeIndex") and ids.name is None and ids.equals(type(ids)(n_subjects))):
        return Ids.made_up(np.arange(n_subjects))
    distinct, places = number_subjects(id_columns(ids, "ids"))
    if len(places) != n_subjects:
        raise InputError(f"There are {len(places)} ids for {n_subjects} subjects.")
    if (places < 0).any():
        raise InputError(Option("ids"), " is missing", Row(int(np.argmax(places < 0))), ".")
    _refuse_repeats(places, distinct)
    return distinct[places]


def _refuse_repeats(places: Integers, ids: Ids) -> None:
    repeated = np.flatnonzero(np.bincount(places, minlength=len(ids)) > 1)
    if len(repeated):
        raise InputError("ids lists ", ids.shown(repeated[0]), " more than once. Each subject needs its own id.")
