"""The checked container for functional data."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Integers
from .._results import Columns, data_frame, named_columns, read_only
from .columns import Column, as_matrix, as_numbers, pick, read_column
from .ids import find_subjects, number_subjects
from .storage import Grid, Rows
from .times import TimeAxis, read_times


@dataclass(frozen=True)
class Names:
    id: str = "id"
    time: str = "time"
    value: str = "value"


class Curves:
    """Subjects' measurements over time: checked, copied and sorted once.

    Parameters
    ----------
    id, time, value
        Three columns of equal length, with rows in any order. Ids are numbers or text. Times are numbers, dates,
        ISO date text, timestamps or durations; a day is the unit of all but numbers. Rows whose time or value is
        missing are dropped and counted. Two readings at one time are replicates.

    Examples
    --------
    >>> loeve.Curves(["b", "a", "a", "b"], [0, 3, 1, 2], [1.5, 2.0, 1.0, None])
    Curves(2 subjects, 3 observations of 'value', 1 row dropped)
    """

    _ids: NDArray[Any]
    _stored: Rows | Grid
    _axis: TimeAxis
    _names: Names
    _is_in_given_order: bool  # so that a bare array of outcomes can be matched by position
    _dropped: Integers  # for each subject, then for rows without an id

    def __init__(self, id: Any, time: Any, value: Any) -> None:
        self._read_table(read_column(id, "id"), read_column(time, "time"), read_column(value, "value"), Names())

    @classmethod
    def from_frame(cls, frame: Any, *, id: Any, time: Any, value: Any) -> "Curves":
        """Take three named columns of a pandas, Polars or Arrow table, or of a dict. The names reappear in outputs."""
        ids, times, values = (read_column(pick(frame, name), f"Column {name!r}") for name in (id, time, value))
        curves = cls.__new__(cls)
        curves._read_table(ids, times, values, Names(str(id), str(time), str(value)))
        return curves

    @classmethod
    def from_lists(cls, times: Any, values: Any, *, ids: Any = None) -> "Curves":
        """Take one array of times and one of values for each subject. Subjects keep the given order."""
        if any(isinstance(lists, str | Mapping) or not hasattr(lists, "__len__") for lists in (times, values)):
            raise TypeError("times and values must be lists with one array for each subject.")
        if len(times) != len(values):
            raise ValueError(f"There are times for {len(times)} subjects, but values for {len(values)}.")
        ids = _given_ids(ids, len(times))
        axis, all_times, all_values = None, [np.empty(0)], [np.empty(0)]
        for id, own_times, own_values in zip(ids.tolist(), times, values, strict=True):
            label = f"The time of subject {id!r}"
            time, own_axis = read_times(read_column(own_times, label), axis.origin if axis else None)
            value = as_numbers(read_column(own_values, f"The value of subject {id!r}"))
            if len(time) != len(value):
                raise ValueError(f"Subject {id!r} has {len(time)} times but {len(value)} values.")
            if not np.isnan(time).all():
                axis = axis or own_axis
                axis.check_same_kind(own_axis, label)
            all_times.append(time)
            all_values.append(value)
        subject = np.repeat(np.arange(len(ids)), [len(time) for time in all_times[1:]])
        rows, dropped = _complete_rows(subject, len(ids), np.concatenate(all_times), np.concatenate(all_values))
        return cls._assemble(ids, rows, axis or TimeAxis(), Names(), dropped)

    @classmethod
    def from_grid(cls, values: Any, time: Any, *, ids: Any = None) -> "Curves":
        """Take an n x T matrix, with NaN where a subject was not observed, and its T times. Rows keep their order."""
        matrix = as_matrix(values, "values", copy=True)
        times, axis = read_times(read_column(time, "time"))
        n, n_times = matrix.shape
        if len(times) != n_times:
            hint = " Should values be transposed, to one row a subject?" if len(times) == n else ""
            raise ValueError(f"values has {n_times} columns, but there are {len(times)} times.{hint}")
        ids = _given_ids(values.index if ids is None and hasattr(values, "iloc") else ids, n)
        order = np.argsort(times)
        if (np.diff(times[order]) > 0).all() and not np.isnan(times).any():
            grid = Grid(times[order], matrix if (np.diff(order) > 0).all() else matrix[:, order])
            return cls._assemble(ids, grid, axis, Names(), np.zeros(n + 1, np.int64))
        subject, column = np.nonzero(~np.isnan(matrix))
        rows, dropped = _complete_rows(subject, n, times[column], matrix[subject, column])
        return cls._assemble(ids, rows, axis, Names(), dropped)

    @property
    def ids(self) -> NDArray[Any]:
        """The subjects' ids: sorted for a long table, and in the given order otherwise."""
        return self._ids

    @property
    def n_observations(self) -> int:
        """The number of values."""
        if isinstance(self._stored, Grid):
            return self._stored.values.size - int(np.count_nonzero(self._stored.unobserved))
        return len(self._stored.value)

    @property
    def n_dropped(self) -> int:
        """The number of rows that were left out for a missing time or value."""
        return int(self._dropped.sum())

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        dropped = f", {self.n_dropped} row{'s' * (self.n_dropped > 1)} dropped" if self.n_dropped else ""
        return f"Curves({len(self)} subjects, {self.n_observations} observations of {self._names.value!r}{dropped})"

    def to_dict(self) -> Columns:
        """Return the columns id, time and value under the data's own names, by subject and then by time."""
        rows, names = self._rows, self._names
        columns = self._ids[rows.subject], self._axis.restore(rows.time), rows.value
        return named_columns(zip((names.id, names.time, names.value), columns, strict=True))

    def to_frame(self) -> Any:
        """Return `to_dict` as a pandas frame."""
        return data_frame(self.to_dict())

    def select(self, ids: Any) -> "Curves":
        """Return the subjects with these ids, in the order asked."""
        wanted = read_column([ids] if np.isscalar(ids) else ids, "ids")
        if wanted.cells.dtype == bool and self._ids.dtype != bool:
            raise TypeError("select takes ids, not a mask. Use curves.select(curves.ids[mask]).")
        chosen = find_subjects(self._ids, wanted)
        _refuse_repeats(chosen, self._ids)
        return self._take(chosen)

    def between(self, start: Any = None, end: Any = None) -> "Curves":
        """Return only the visits from `start` to `end`, both included. None is no bound. Every subject stays."""
        first = -np.inf if start is None else self._one_time(start, "start")
        last = np.inf if end is None else self._one_time(end, "end")
        if first > last:
            raise ValueError(f"start ({self._axis.show(first)}) is after end ({self._axis.show(last)}).")
        stored = self._stored
        kept = (stored.time >= first) & (stored.time <= last)
        stored = Grid(stored.time[kept], stored.values[:, kept]) if isinstance(stored, Grid) else stored.where(kept)
        return self._part(self._ids, stored, self._dropped)

    def _part(self, ids: NDArray[Any], stored: Rows | Grid, dropped: Integers) -> "Curves":
        part = copy(self)
        vars(part).pop("_rows", None)
        part._ids, part._stored, part._dropped = read_only(ids), stored, dropped
        return part

    def _one_time(self, time: Any, label: str) -> float:
        if isinstance(time, float) and np.isinf(time):
            return time
        times = self._axis.read(time, label)
        if len(times) != 1:
            raise ValueError(f"{label} must be one time, not {len(times)}.")
        return float(times[0])

    @cached_property
    def _rows(self) -> Rows:
        return self._stored.rows() if isinstance(self._stored, Grid) else self._stored

    @property
    def _has_data(self) -> NDArray[np.bool_]:
        return np.diff(self._rows.offsets) > 0

    def _take(self, chosen: Integers) -> "Curves":
        stored = self._stored
        stored = Grid(stored.time, stored.values[chosen]) if isinstance(stored, Grid) else stored.of(chosen)
        return self._part(self._ids[chosen], stored, np.r_[self._dropped[chosen], 0])

    def _read_table(self, id: Column, time: Column, value: Column, names: Names) -> None:
        if not len(id) == len(time) == len(value):
            lengths = ", ".join(f"{column.label} has {len(column)}" for column in (id, time, value))
            raise ValueError(f"The columns must have the same number of rows: {lengths}.")
        ids, subject = number_subjects(id)
        times, self._axis = read_times(time)
        values = as_numbers(value)
        nameless = np.flatnonzero(subject < 0)
        with_data = nameless[~(np.isnan(times[nameless]) & np.isnan(values[nameless]))]
        if len(with_data):
            raise ValueError(
                f"{id.label} is missing in row {with_data[0]} (counting from 0), which has data. "
                "Give every row its subject's id, or remove the row."
            )
        self._stored, self._dropped = _complete_rows(subject, len(ids), times, values)
        self._ids, self._names, self._is_in_given_order = read_only(ids), names, False

    @classmethod
    def _assemble(
        cls, ids: NDArray[Any], stored: Rows | Grid, axis: TimeAxis, names: Names, dropped: Integers
    ) -> "Curves":
        curves = cls.__new__(cls)
        curves._ids, curves._stored, curves._dropped = read_only(ids), stored, dropped
        curves._axis, curves._names, curves._is_in_given_order = axis, names, True
        return curves


def as_curves(curves: Any) -> Curves:
    if not isinstance(curves, Curves):
        raise TypeError(
            f"Expected Curves, not a {type(curves).__name__}. "
            "Make them with loeve.Curves.from_frame(table, id=..., time=..., value=...), from_lists or from_grid."
        )
    return curves


def _complete_rows(subject: Integers, n_subjects: int, time: Floats, value: Floats) -> tuple[Rows, Integers]:
    incomplete = np.isnan(time) | np.isnan(value)
    dropped = np.bincount(subject[incomplete] % (n_subjects + 1), minlength=n_subjects + 1)
    if incomplete.any():
        subject, time, value = subject[~incomplete], time[~incomplete], value[~incomplete]
    return Rows.group(subject, n_subjects, time, value), dropped


def _given_ids(ids: Any, n_subjects: int) -> NDArray[Any]:
    if ids is None:
        return np.arange(n_subjects)
    distinct, places = number_subjects(read_column([ids] if np.isscalar(ids) else ids, "ids"))
    if len(places) != n_subjects:
        raise ValueError(f"There are {len(places)} ids for {n_subjects} subjects.")
    if (places < 0).any():
        raise ValueError(f"ids is missing at position {(places < 0).argmax()} (counting from 0).")
    _refuse_repeats(places, distinct)
    return distinct[places]


def _refuse_repeats(places: Integers, ids: NDArray[Any]) -> None:
    repeated = ids[np.bincount(places, minlength=len(ids)) > 1]
    if len(repeated):
        raise ValueError(f"ids lists {repeated[:1].tolist()[0]!r} more than once. Each subject needs its own id.")
