"""The checked container for functional data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Integers
from .._base.foreign import as_data, as_option, is_from_r
from .._base.messages import ColumnName, InputError, InputTypeError, Message, Option, Row
from .columns import Column, as_series, is_from, is_single, joined, read_column
from .curve_data import CurveData, Names, default_id_names
from .frames import Named, Table
from .ids import Ids, find_subjects, id_columns, number_subjects
from .numbers import as_numbers
from .storage import Grid, Rows
from .tables import column_names, index_of, pick, read_named
from .times import TimeAxis, Times, read_times
from .values import Values, as_qualifier, read_grid_values, read_values

Read = TypeVar("Read")


class Curves(Table):
    """Subjects' measurements over time: checked, copied and sorted once.

    As a table, they have the columns id, time and value under the data's own names, by subject and then by time.

    Parameters
    ----------
    id, time, value
        Three columns of equal length, with rows in any order. Ids are of any type, or a frame of several columns.
        Times are numbers, dates, timestamps or durations, also as text; a day is the unit of all but numbers. Rows
        whose time or value is missing are dropped and counted. Two readings at one time are replicates. Values are
        numbers, booleans or ordered categories. Text such as "<0.1" or ">500" is a censored value.
    curve
        For subjects with several curves: which day, trial or scan each row belongs to. See `multilevel_fpca`.
    below, above
        Censoring: values at or past a limit are known only to lie past it. Give one limit, a limit for each row, or
        a flag for each row whose value is then its limit.
    trials
        For successes out of several trials: one number, or one for each row.
    exposure
        For counts: the time or the population in which each arose.

    Examples
    --------
    >>> loeve.Curves(["b", "a", "a", "b"], [0, 3, 1, 2], [1.5, 2.0, 1.0, None])
    Curves(2 subjects, 3 observations of 'value', 1 row dropped)
    """

    _data: CurveData

    def __init__(
        self,
        id: Any,
        time: Any,
        value: Any,
        *,
        curve: Any = None,
        below: Any = None,
        above: Any = None,
        trials: Any = None,
        exposure: Any = None,
    ) -> None:
        options = {"below": below, "above": above, "trials": trials, "exposure": exposure}
        id = as_data(id)
        ids = [_read(id, "id")] if is_single(id) else id_columns(id, "id")
        id_names = _id_names(id, len(ids))
        if curve is not None:
            ids = [*ids, _read(curve, "curve")]
            id_names = (*id_names, "curve")
        names = Names(id_names, qualifiers=_single(options))
        data = _read_table(ids, _read(time, "time"), _read(value, "value"), names, options)
        self._data = replace(data, is_nested=curve is not None)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        id: Any,
        time: Any,
        value: Any,
        curve: Any = None,
        below: Any = None,
        above: Any = None,
        trials: Any = None,
        exposure: Any = None,
    ) -> "Curves":
        """Take named columns of a pandas, Polars, Arrow or xarray table, of a lazy frame, or of a dict.

        `id` may be a list of columns that together name a subject. The names reappear in outputs. The other
        options are those of `Curves`, and may name columns too.
        """
        frame = as_data(frame)
        id_names = as_id_names(id, frame)
        if curve is not None:
            if as_option(curve) in id_names:
                raise InputError(Option("curve"), " must name a column that is not among the subject's ids.")
            id_names.append(as_option(curve))
        time = as_option(time)
        value = as_option(value)
        options = {"below": below, "above": above, "trials": trials, "exposure": exposure}
        given = _single(options)
        named = {option: name for option, name in given.items() if isinstance(name, str)}
        wanted = pick(frame, [*id_names, time, value, *named.values()])
        columns = {name: read_named(cells, name) for name, cells in wanted.items()}
        options |= {option: columns[name] for option, name in named.items()}
        names = Names(tuple(map(str, id_names)), str(time), str(value), given)
        data = _read_table([columns[name] for name in id_names], columns[time], columns[value], names, options)
        return cls._of(replace(data, is_nested=curve is not None))

    @classmethod
    def from_lists(
        cls,
        times: Any,
        values: Any,
        *,
        ids: Any = None,
        curve: Any = None,
        below: Any = None,
        above: Any = None,
        trials: Any = None,
        exposure: Any = None,
    ) -> "Curves":
        """Take one array of times and one of values for each subject. Subjects keep the given order.

        The other options are those of `Curves`: each is one number, or has an array for each subject. With `curve`,
        each array is one curve, and `ids` and `curve` have an entry for it.
        """
        times = _as_lists(times)
        values = _as_lists(values)
        if len(times) != len(values):
            raise InputError(f"There are times for {len(times)} subjects, but values for {len(values)}.")
        subjects, names = _given_ids(ids, curve, len(times))
        time_columns = _read_lists(times, "time", subjects)
        value_columns = _read_lists(values, "value", subjects)
        counts = np.array([len(column) for column in time_columns], np.int64)
        for place, column in enumerate(value_columns):
            if len(column) != counts[place]:
                lengths = f" has {counts[place]} times but {len(column)} values."
                raise InputError("Subject ", subjects.shown(place), lengths)
        subject = np.repeat(np.arange(len(subjects)), counts)
        options = {"below": below, "above": above, "trials": trials, "exposure": exposure}
        names = replace(names, qualifiers=_single(options))
        for name, option in options.items():
            if not is_single(as_qualifier(option)):
                options[name] = joined(_read_lists(_as_lists(option), name, subjects), name)
        value = _read_together(value_columns, "value", partial(read_values, options=options))
        data = _of_rows(subjects, names, True, subject, _read_together(time_columns, "time", read_times), value)
        return cls._of(replace(data, is_nested=curve is not None))

    @classmethod
    def from_grid(
        cls,
        values: Any,
        time: Any,
        *,
        ids: Any = None,
        curve: Any = None,
        below: Any = None,
        above: Any = None,
        trials: Any = None,
        exposure: Any = None,
    ) -> "Curves":
        """Take an n x T matrix, with NaN where a subject was not observed, and its T times. Rows keep their order.

        The other options are those of `Curves`: each is one number, or an n x T matrix. With `curve`, each row is one
        curve, and `ids` and `curve` have an entry for it.
        """
        if is_from("xarray", values, "DataArray") and values.ndim == 2:
            values = values.to_pandas()
        options = {"below": below, "above": above, "trials": trials, "exposure": exposure}
        matrix, cells = read_grid_values(values, options)
        times = read_times(_read(time, "time"))
        n, n_times = matrix.shape
        if len(times.values) != n_times:
            hint = " Should values be transposed, to one row a subject?" if len(times.values) == n else ""
            raise InputError(f"values has {n_times} columns, but there are {len(times.values)} times.{hint}")
        subjects, names = _given_ids(index_of(values) if ids is None else ids, curve, n)
        names = replace(names, qualifiers=_single(options))
        order = np.argsort(times.values)
        if cells.columns or np.isnan(times.values).any() or (np.diff(times.values[order]) == 0).any():
            data = _of_rows(subjects, names, True, np.repeat(np.arange(n), n_times), times, cells)
            return cls._of(replace(data, is_nested=curve is not None))
        matrix = matrix if (np.diff(order) > 0).all() else matrix[:, order]
        grid = Grid(times.values[order], matrix, _carried(times, order), n_times * np.arange(n))
        dropped = np.r_[np.count_nonzero(grid.unobserved, axis=1), 0]
        return cls._of(
            CurveData(subjects, names, True, grid, dropped, times.axis, times.type, is_nested=curve is not None)
        )

    @property
    def ids(self) -> NDArray[Any]:
        """The subjects' ids: sorted for a long table, and in the given order otherwise. Several columns give tuples."""
        return self._subjects.values

    @property
    def n_observations(self) -> int:
        """The number of values."""
        return self._data.n_observations

    @property
    def n_dropped(self) -> int:
        """The number of rows, or of a grid's cells, that were left out for a missing time or value."""
        return self._data.n_dropped

    def __len__(self) -> int:
        return len(self._subjects)

    def __repr__(self) -> str:
        dropped = f", {self.n_dropped} row{'s' * (self.n_dropped > 1)} dropped" if self.n_dropped else ""
        curves = f"{len(self._data)} curves, " if self._data.is_nested else ""
        values = f"{self.n_observations} observations of {self._data.names.value!r}"
        return f"Curves({len(self)} subjects, {curves}{values}{dropped})"

    def select(self, ids: Any) -> "Curves":
        """Return the subjects with these ids, in the order asked."""
        known = self._subjects
        if id_columns(ids, "ids")[0].cells.dtype == bool and known.columns[0].values.dtype != bool:
            raise InputTypeError("select takes ids, not a mask. Use curves.select(curves.ids[mask]).")
        chosen = find_subjects(known, ids, "ids")
        _refuse_repeats(chosen, known)
        if self._data.is_nested:
            places = np.full(len(known), -1)
            places[chosen] = np.arange(len(chosen))
            places = places[self._data.owners.of_curves]
            chosen = np.argsort(places, kind="stable")[np.count_nonzero(places < 0) :]
        return self._of(self._data.take(chosen))

    def between(self, start: Any = None, end: Any = None) -> "Curves":
        """Return only the visits from `start` to `end`, both included. None is no bound. Every subject stays."""
        axis = self._data.axis
        first = -np.inf if start is None else _one_time(start, "start", axis)
        last = np.inf if end is None else _one_time(end, "end", axis)
        if first > last:
            raise InputError(Option("start"), f" ({axis.show(first)}) is after end ({axis.show(last)}).")
        times = self._data.stored.time
        return self._of(self._data.where((times >= first) & (times <= last)))

    @property
    def _subjects(self) -> Ids:
        return self._data.owners.ids if self._data.is_nested else self._data.ids

    def _columns(self) -> Named:
        data = self._data
        rows = data.stored.whole()
        ids = data.names.id_columns(data.ids[rows.subject])
        qualifiers: dict[str, Any] = rows.qualifiers
        if "side" in qualifiers:
            qualifiers = {"below": qualifiers["side"] < 0, "above": qualifiers["side"] > 0}
        return [*ids, (data.names.time, data.given_times(rows)), (data.names.value, rows.value), *qualifiers.items()]

    @classmethod
    def _of(cls, data: CurveData) -> "Curves":
        curves = cls.__new__(cls)
        curves._data = data  # noqa: SLF001
        return curves


def data_of(curves: Any) -> CurveData:
    """For what takes each subject to have one curve."""
    data = any_data_of(curves)
    if data.is_nested and data is not curves:
        raise InputError(
            "These subjects have several curves each, which are not independent. Use multilevel_fpca. To take them as "
            "independent all the same, make the ",
            Option("curve"),
            " column a part of ",
            Option("id"),
            ".",
        )
    return data


def nested_data_of(curves: Any) -> CurveData:
    data = any_data_of(curves)
    if not data.is_nested:
        raise InputError("Say which of its subject's curves each row belongs to, with ", Option("curve"), "=.")
    return data


def any_data_of(curves: Any) -> CurveData:
    if isinstance(curves, CurveData):
        return curves
    if not isinstance(curves, Curves):
        raise InputTypeError(
            f"Expected Curves, not a {type(curves).__name__}. "
            "Make them with loeve.Curves.from_frame(table, id=..., time=..., value=...), from_lists or from_grid."
        )
    return curves._data  # noqa: SLF001


def _read_table(ids: Sequence[Column], time: Column, value: Column, names: Names, options: dict[str, Any]) -> CurveData:
    if len({len(column) for column in (*ids, time, value)}) > 1:
        lengths = ", ".join(f"{Message(column.label)} has {len(column)}" for column in (*ids, time, value))
        raise InputError(f"The columns must have the same number of rows: {lengths}.")
    subjects, subject = number_subjects(ids)
    times = read_times(time)
    values = read_values(value, options)
    nameless = np.flatnonzero(subject < 0)
    with_data = nameless[~(np.isnan(times.values[nameless]) & np.isnan(values.numbers[nameless]))]
    if len(with_data):
        row = int(with_data[0])
        label = next(column.label for column in ids if number_subjects([column], warns=False)[1][row] < 0)
        remedy = "Give every row its subject's id, or remove the row."
        raise InputError(label, " is missing", Row(row), f", which has data. {remedy}")
    return _of_rows(subjects, names, False, subject, times, values)


def _of_rows(
    ids: Ids, names: Names, is_in_given_order: bool, subject: Integers, times: Times, values: Values
) -> CurveData:
    """A grid's times repeat for each subject."""
    n = len(ids)
    value = values.numbers
    time = times.values if len(times.values) == len(value) else np.resize(times.values, len(value))
    is_incomplete = np.isnan(time) | np.isnan(value)
    dropped = np.bincount(subject[is_incomplete] % (n + 1), minlength=n + 1)
    if is_incomplete.any():
        complete = np.flatnonzero(~is_incomplete)
        rows, order = Rows.group(subject[complete], n, time[complete], value[complete])
        order = complete[order]
    else:
        rows, order = Rows.group(subject, n, time, value)
    places = order if len(time) == len(times.values) else order % len(times.values)
    rows = rows.carrying(**_carried(times, places) | {"row": order})
    rows = rows.carrying(**{name: column[order] for name, column in values.columns.items()})
    return CurveData(ids, names, is_in_given_order, rows, dropped, times.axis, times.type, values.categories)


def _single(options: dict[str, Any]) -> dict[str, Any]:
    """Return those that are one number or one name."""
    given = {name: as_option(option) for name, option in options.items()}
    return {
        name: option if isinstance(option, str) else float(option)
        for name, option in given.items()
        if isinstance(option, str | Real)
    }


def _one_time(time: Any, name: str, axis: TimeAxis) -> float:
    if isinstance(time, float) and np.isinf(time):
        return time
    times = axis.read(time, Option(name)).values
    if len(times) != 1:
        raise InputError(Option(name), f" must be one time, not {len(times)}.")
    return float(times[0])


def _as_lists(data: Any) -> Any:
    lists = as_data(data)
    if is_from_r(data) and isinstance(lists, Mapping):
        return list(lists.values())  # as R's `split` names them
    if is_single(lists) or isinstance(lists, Mapping):
        raise InputTypeError("times and values must be lists with one array for each subject.")
    return lists


def as_id_names(id: Any, frame: Any) -> list[Any]:
    """Return the names of the id columns. In pandas, a tuple may be the name of one."""
    id = as_option(id)
    is_several = isinstance(id, list) or (isinstance(id, tuple) and id not in (column_names(frame) or ()))
    names = list(id) if is_several or (isinstance(id, np.ndarray) and id.dtype.kind in "OU") else [id]
    if not names or (len(names) > 1 and len(set(map(str, names))) < len(names)):
        raise InputError(Option("id"), " must name one column, or several different ones.")
    return names


def _read(data: Any, name: str) -> Column:
    return read_column(data, ColumnName(name, is_quoted=False))


def _id_names(ids: Any, count: int) -> tuple[str, ...]:
    """Several id columns keep their names, if they have any."""
    if count == 1:
        return default_id_names(1)
    if is_from("pandas", ids, "MultiIndex"):
        return default_id_names(count) if None in ids.names else tuple(map(str, ids.names))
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


def _read_together(columns: list[Column], label: str, read: Callable[[Column], Read]) -> Read:
    """One subject's dates may not show the order of day and month, which all of them do."""
    try:
        return read(joined(columns, label))
    except InputError as error:
        if error.row is None or error.message.parts[0] != label:
            raise
        ends = np.cumsum([len(column) for column in columns])
        place = int(np.searchsorted(ends, error.row, "right"))
        row = Row(error.row - ends[place] + len(columns[place]))
        parts = (row if isinstance(part, Row) else part for part in error.message.parts[1:])
        raise InputError(columns[place].label, *parts) from None


def _given_ids(ids: Any, curve: Any, n_subjects: int) -> tuple[Ids, Names]:
    ids = as_data(ids)
    if curve is None:
        subjects = _read_ids(ids, n_subjects)
        return subjects, Names(_id_names(ids, len(subjects.columns)))
    if ids is None or isinstance(ids, Ids):
        raise InputError("With ", Option("curve"), ", give each curve's subject in ", Option("ids"), ".")
    columns = id_columns(ids, "ids")
    return _in_given_order([*columns, _read(curve, "curve")], n_subjects), Names(
        (*_id_names(ids, len(columns)), "curve")
    )


def _read_ids(ids: Any, n_subjects: int) -> Ids:
    if isinstance(ids, Ids):
        return ids
    if ids is None or (is_from("pandas", ids, "RangeIndex") and ids.name is None and ids.equals(type(ids)(n_subjects))):
        return Ids.made_up(np.arange(n_subjects))
    return _in_given_order(id_columns(ids, "ids"), n_subjects)


def _in_given_order(columns: Sequence[Column], n_subjects: int) -> Ids:
    distinct, places = number_subjects(columns)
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
