"""Outcomes and covariates: values that each subject has one of. They are matched by id, never by position."""

import numbers
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._base.checks import Floats, Integers
from .._base.messages import Api, ColumnName, InputError, InputTypeError, Message, Option, Phrase, Value
from .columns import Column, is_from, is_missing, is_single, items, objects, read_column
from .curve_data import CurveData
from .ids import Ids, id_columns, keys, number_cells, number_subjects
from .numbers import as_numbers
from .tables import as_long_table, column_names, index_names, index_of, pick
from .times import TimeAxis, read_times

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True, eq=False)
class Factor:
    levels: list[Any]  # those that occur, in order
    codes: Integers

    @staticmethod
    def of(column: Column) -> "Factor":
        """The order is the one that the column's type declares, or else by number and then by text."""
        distinct, codes = number_cells(column)
        cells = items(distinct.values)
        declared = {key: rank for rank, key in enumerate(keys(objects(column.levels or ())))}
        ranks = [declared.get(key, np.inf) for key in keys(distinct.values)]
        order = sorted(range(len(cells)), key=lambda place: (ranks[place], *natural_order(cells[place])))
        return Factor([cells[place] for place in order], np.r_[np.argsort(order), -1][codes].astype(np.int64))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Factor":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Factor([self.levels[code] for code in used], codes)


Values = Floats | Factor


@dataclass(frozen=True, eq=False)
class Changing:
    """A covariate that changes within subjects, in order of subject and time. Dates count from 1970."""

    subject: Integers
    time: Floats
    values: Values


def natural_order(level: Any) -> tuple[float, str]:
    is_number = isinstance(level, numbers.Real) or _NUMBER.fullmatch(str(level))
    return float(level) if is_number else np.inf, str(level)


def is_factor(column: Column) -> bool:
    cells = column.cells if column.cells.dtype.kind in "OUT" else ()
    return column.levels is not None or any(isinstance(cell, str) and not is_missing(cell) for cell in cells)


def per_subject(
    data: Any, curves: CurveData, label: str, wanted: Collection[str] | None = None, among: Any = slice(None)
) -> dict[str, Values]:
    """Return named columns with an entry for each of the curves' subjects.

    Only the `wanted` columns are read, and only the subjects that `among` picks need an entry and get one.
    """
    columns = _read_columns(data, curves, label, wanted)
    return {name: _match(*column, curves.ids, among) for name, column in columns.items()}


def per_subject_or_visit(
    data: Any, curves: CurveData, wanted: Sequence[str] | None, among: Any, may_change: Collection[str] | None
) -> dict[str, Values | Changing]:
    """The same for covariates. In a table that has the curves' time column too, they may change. None is any."""
    if _is_by_owner(data, curves):
        owners, places = np.unique(curves.owners.of_curves[among], return_inverse=True)
        of_owners: Any = per_subject_or_visit(data, curves.by_owner(), wanted, owners, may_change=())
        return {name: values[places] for name, values in of_owners.items()}
    time_name = curves.names.time
    columns = _read_columns(data, curves, "covariates", None if wanted is None else [*wanted, time_name])
    time = None
    if time_name in columns and time_name not in (wanted or ()):
        subject, column = columns[time_name]
        # A table with one row for each subject may well have a covariate of that name, such as the age at entry.
        if wanted is not None or np.bincount(subject + 1)[1:].max(initial=0) > 1:
            del columns[time_name]
            time = partial(_days, column, curves.axis)
    return {
        name: _match(*own, curves.ids, among, time if may_change is None or name in may_change else None)
        for name, own in columns.items()
    }


def _is_by_owner(data: Any, curves: CurveData) -> bool:
    """Whether it has the subjects' values, and not those of each of their curves. A bare array has the curves'."""
    names = column_names(data)
    has_ids = names is not None or index_of(data) is not None or isinstance(data, Mapping)
    return curves.is_nested and has_ids and curves.names.ids[-1] not in map(str, [*index_names(data), *(names or ())])


def _days(column: Column, axis: TimeAxis) -> Floats:
    times = read_times(column, axis)
    axis.check_same_kind(times.axis, column.label)
    return times.values + axis.origin


def _read_columns(
    data: Any, curves: CurveData, label: str, wanted: Collection[str] | None
) -> dict[str, tuple[Integers, Column]]:
    return {
        name: (
            subject,
            read_column(cells, Option(label) if name == label else Message(ColumnName(name), " in ", Option(label))),
        )
        for name, (subject, cells) in _columns(data, curves, label, wanted).items()
        if wanted is None or name in wanted
    }


def refuse_ids_as_covariates(names: Collection[str], id_names: Collection[str]) -> None:
    """A table's id columns say whose each row is, so they would be left out of the model."""
    for name in names:
        if name in id_names:
            raise InputError(ColumnName(name), " is an id column. To make it a covariate, copy it under another name.")


def only(columns: dict[str, Any], label: str) -> Any:
    if len(columns) != 1:
        raise InputError(Option(label), f" must have one column besides the id, but has {list(columns)!r:.200}.")
    return next(iter(columns.values()))


def _columns(
    data: Any, curves: CurveData, label: str, wanted: Collection[str] | None = None
) -> dict[str, tuple[Integers, Any]]:
    """Return each column of any layout, after the place among the curves of each row's subject."""
    data = as_long_table(data)
    if is_from("pandas", data, "Series"):
        data = data.to_frame(label if data.name is None else data.name)
    names = column_names(data)
    id_names = curves.names.ids
    by_text = {str(name): name for name in [*index_names(data), *(names or ())]}
    others = [name for name in names or () if str(name) not in id_names and (wanted is None or str(name) in wanted)]
    is_by_id = isinstance(data, Mapping) and is_single(next(iter(data.values()), ()))  # where "id" may be Idaho
    if set(id_names) <= by_text.keys() and not is_by_id:
        table = pick(data, [*(by_text[name] for name in id_names), *others])
        ids = [read_column(table[by_text[name]], Message(ColumnName(name), f" in {label}")) for name in id_names]
        subject = _subjects(ids, curves)
        return {str(name): (subject, table[name]) for name in others}
    if index_of(data) is not None:
        subject = _subjects(id_columns(data.index, f"The index of {label}"), curves)
        # After training, a table may well have other subjects too. One with a row for each visit is still suspect.
        is_suspect = wanted is None or len(data) == curves.n_observations + curves.n_dropped
        if is_suspect and not curves.is_in_given_order and _may_number_rows(data.index, subject):
            raise InputError(
                Option(label),
                f" has no column {id_names[0]!r}, and its index may only number its rows. Include the id column, "
                f"or if the index holds the ids, name it with .rename_axis({id_names[0]!r}).",
            )
        return {str(name): (subject, data[name]) for name in others}
    if isinstance(data, Mapping):
        return _columns_of_mapping(data, curves, label)

    if names is None and not is_single(data) and len(data) and all(isinstance(name, str) for name in data):
        is_names = not curves.is_in_given_order or len(data) != len(curves)
        if is_names and label == "covariates":
            refuse_ids_as_covariates(data, id_names)
            raise InputTypeError(
                Option(label), f" must hold values, and not only names. Pass the table's columns {[*id_names, *data]}."
            )
    if not curves.is_in_given_order:
        raise InputTypeError(
            Option(label),
            " must say which subject each value belongs to, since a long table's subjects are sorted. Pass ",
            Api.BY_ID,
            f" with the column{'s' * (len(id_names) > 1)} {' and '.join(map(repr, id_names))}.",
        )
    if names is not None:
        columns = pick(data, others)
    elif np.ndim(data) == 2:
        columns = {f"x{j + 1}": column for j, column in enumerate(np.transpose(data))}
    else:
        columns = {label: data}
    return {str(name): (np.arange(len(curves)), column) for name, column in columns.items()}


def _may_number_rows(index: Any, subject: Integers) -> bool:
    """pandas' own numbering starts at 0, and survives sorting and filtering."""
    return index.name is None and index.dtype.kind in "iu" and 0 in index and bool((subject < 0).any())


def _columns_of_mapping(data: Mapping[Any, Any], curves: CurveData, label: str) -> dict[str, tuple[Integers, Any]]:
    """It is a value by id, a row by id, or a column of any layout by name."""
    first = next(iter(data.values()), None)
    if is_single(first):
        subject = _subjects([read_column(list(data), f"The id of {label}")], curves, must_match=False)
        if len(data) and (subject < 0).all() and all(isinstance(key, str) for key in data) and label == "covariates":
            raise InputError(
                Option(label),
                f" has the keys {list(data)!r:.100}, which are no subject's id. ",
                f"Give each subject's values, as in a table with the column {curves.names.ids[0]!r}.",
            )
        return {label: (subject, list(data.values()))}
    if isinstance(first, Mapping) and not set(keys(objects(data))).isdisjoint(keys(curves.ids.values)):
        return _columns({name: {id: row.get(name) for id, row in data.items()} for name in first}, curves, label)
    return {str(name): only(_columns(column, curves, repr(name)), repr(name)) for name, column in data.items()}


def _subjects(columns: Sequence[Column], curves: CurveData, must_match: bool = True) -> Integers:
    """Return -1 for a row whose subject the curves do not have."""
    distinct, which = number_subjects(columns, warns=False)
    places = curves.ids.places_of(distinct)
    if len(distinct) and len(curves) and (places < 0).all() and must_match:
        theirs = Message(", but the curves' look like ", curves.ids.shown(0), ". Give both the same ids, in one type.")
        raise InputError(columns[0].label, " matches no subject. Its ids look like ", distinct.shown(0), theirs)
    return np.r_[places, -1][which]


def _match(subject: Integers, column: Column, ids: Ids, among: Any, times: Callable[[], Floats] | None = None) -> Any:
    """With the rows' `times`, a column that varies within subjects is `Changing`."""
    if len(column) != len(subject):
        raise InputError(column.label, f" has {len(column)} values for {len(subject)} ids.")
    factor = Factor.of(column) if is_factor(column) else None
    values = as_numbers(column) if factor is None else np.where(factor.codes < 0, np.nan, factor.codes)
    is_known = (subject >= 0) & ~np.isnan(values)
    subject = subject[is_known]
    values = values[is_known]
    matched = np.full(len(ids), np.nan)
    matched[subject] = values

    def shown(value: float) -> Phrase:
        return Value(value if factor is None else factor.levels[int(value)])

    differs = matched[subject] != values
    if differs.any() and times is None:
        row = differs.argmax()
        both = Message("it is both ", shown(values[row]), " and ", shown(matched[subject[row]]))
        remedy = ". Give one value for each subject, such as the first. In fpca, a table with the times too may vary."
        raise InputError(column.label, " varies within subject ", ids.shown(subject[row]), ": ", both, remedy)
    changing = None
    if differs.any() and times is not None:
        time = times()[is_known]
        rows = np.lexsort((time, subject))
        rows = rows[~np.isnan(time[rows]) & np.isin(subject[rows], np.arange(len(ids))[among])]
        for row in rows[1:][(np.diff(subject[rows]) == 0) & (np.diff(time[rows]) == 0) & (np.diff(values[rows]) != 0)][
            :1
        ]:
            raise InputError(column.label, " has two values at one time for subject ", ids.shown(subject[row]), ".")
        own = values[rows] if factor is None else Factor(factor.levels, values[rows].astype(np.int64))[:]
        changing = Changing(subject[rows], time[rows], own)
        matched[np.setdiff1d(subject, changing.subject)] = np.nan
    absent = np.arange(len(ids))[among][np.isnan(matched[among])]
    if len(absent):
        others = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
        remedy_parts = ". Supply it, or leave those subjects out with ", Api.SELECT, "."
        raise InputError(column.label, " is missing for subject ", ids.shown(absent[0]), others, *remedy_parts)
    return changing or (matched[among] if factor is None else Factor(factor.levels, matched[among].astype(np.int64))[:])
