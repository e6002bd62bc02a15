"""From a Dask frame to partitions of whole subjects, each of which reads as it would in the whole table."""

import graphlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from .._base.messages import InputTypeError, LoeveError, Row
from .._data.columns import Column, objects
from .._data.curve_data import Names
from .._data.curves import Curves
from .._data.ids import number_subjects, rank, stable_hashes
from .._data.tables import pick, read_named
from .._data.written_dates import date_parts, parse_written
from ._partitions import Partitions

_KEY = "loeve's key"


@contextmanager
def without_rows() -> Iterator[None]:
    """A row's number would count within a partition, which the user has never seen."""
    try:
        yield
    except LoeveError as error:
        raise type(error)(*(part for part in error.message.parts if not isinstance(part, Row))) from None


@dataclass(frozen=True, eq=False)
class Reading:
    """What a partition must know of the whole frame."""

    markers: tuple[Names, ...]  # which differ only in their value column and its qualifiers
    covariates: tuple[str, ...]
    dtypes: dict[str, Any]
    dates: frozenset[str] = frozenset()  # all the dates that are text, which together show the order of day and month
    orders: dict[str, Any] = field(default_factory=dict)  # the types of values that are ordered categories
    weight: str | None = None  # the column of sampling weights

    def curves(self, table: Any) -> list[Curves]:
        """Return each marker's, all with the same subjects."""
        table = table.astype(self.orders) if self.orders else table
        columns = {name: read_named(table[name], name) for name in self.dtypes}
        ids = list(self.markers[0].ids)
        time = self.markers[0].time
        columns[time] = replace(columns[time], other_dates=self.dates)
        with without_rows():
            return [
                Curves.from_frame(columns, id=ids, time=time, value=names.value, **names.qualifiers)
                for names in self.markers
            ]

    def with_factors(self, table: Any) -> Any:
        return table.astype({name: "category" for name in self.covariates if self.dtypes[name] == "category"})


def empty_like(frame: Any) -> Any:
    """Return a pandas frame with a Dask frame's columns and no rows, or None for anything else."""
    return getattr(frame, "_meta", None)


def needed_columns(frame: Any, markers: Sequence[Names], covariates: Sequence[str]) -> Any:
    if not hasattr(frame, "npartitions"):
        raise InputTypeError(
            f"Expected a Dask frame, not a {type(frame).__name__}. For data in memory, use loeve.fpca and its methods."
        )
    values = [names.value for names in markers]
    values += [name for names in markers for name in names.qualifiers.values() if isinstance(name, str)]
    wanted = list(dict.fromkeys([*markers[0].ids, markers[0].time, *values, *covariates]))
    pick(empty_like(frame), wanted)
    if not set(wanted) <= set(frame.columns):
        frame = frame.reset_index()
    return frame[wanted].reset_index(drop=True)


def by_subject(frame: Any, markers: Sequence[Names], covariates: Sequence[str]) -> tuple[Any, Reading]:
    """Return a frame of `needed_columns` with each subject's rows in one partition, and how to read it."""
    names = markers[0]
    values = (frame[each.value] for each in markers)
    orders = {column.name: whole_type(column) for column in values if getattr(column.dtype, "ordered", False)}
    reading = Reading(tuple(markers), tuple(covariates), dict(frame.dtypes), _dates(frame[names.time]), orders)
    plain = _without_categories(empty_like(frame))
    meta = plain.assign(**{_KEY: np.empty(0, np.uint64)})
    keyed = frame.map_partitions(_keyed, names.ids, dict(plain.dtypes), meta=meta, enforce_metadata=False)
    grouped = keyed if frame.npartitions == 1 else keyed.shuffle(_KEY, ignore_index=True)
    return grouped[list(frame.columns)], reading


def _without_categories(table: Any) -> Any:
    """Dask's shuffle loses categories that differ between partitions, and mixes up their codes."""
    return table.astype({name: object for name, dtype in table.dtypes.items() if dtype == "category"})


def _keyed(table: Any, id_names: Sequence[str], dtypes: dict[str, Any]) -> Any:
    """Ids that look alike get one key, so that they meet and get their message."""
    with without_rows():
        ids, subject = number_subjects([read_named(table[name], name) for name in id_names], warns=False)
    keys = np.r_[stable_hashes(ids.values, of_lookalikes=True), np.uint64(0)][subject]
    table = _without_categories(table)
    return table.assign(**{name: exactly_as(table[name], dtypes[name]) for name in id_names}, **{_KEY: keys})


def exactly_as(column: Any, dtype: Any) -> Any:
    """Return the column in this type if that changes no cell. A partition may not have its frame's types."""
    if column.dtype != dtype:
        with suppress(TypeError, ValueError):
            cast = column.astype(dtype)
            if (cast.astype(object) == column.astype(object))[column.notna()].all():
                return cast
    return column


def _dates(times: Any) -> frozenset[str]:
    if times.dtype.kind not in "OU":
        return frozenset()
    dates = frozenset(Partitions.of(times).total(lambda cells: date_parts(cells.dropna().unique().tolist())))
    with without_rows():
        parse_written(Column(read_named([], times.name).label, objects(sorted(dates))))  # which refuses a mixture
    return dates


def whole_type(column: Any) -> Any:
    """Return the column's type, with its categories if Dask does not know them."""
    dtype = column.dtype
    return (
        type(dtype)(declared_levels(column), dtype.ordered) if dtype == "category" and not column.cat.known else dtype
    )


def declared_levels(column: Any) -> list[Any]:
    """Return a categorical column's levels in an order that each partition's agrees with, sorted where none tells."""
    if column.dtype != "category":
        return []
    if column.cat.known:
        return list(column.cat.categories)
    orders = Partitions.of(column).each(lambda cells: list(cells.astype("category").cat.categories))
    sorter: graphlib.TopologicalSorter[Any] = graphlib.TopologicalSorter({level: [] for own in orders for level in own})
    for earlier, later in (pair for own in orders for pair in pairwise(own)):
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except graphlib.CycleError:  # the partitions disagree, so there is no declared order
        return sorted({level for own in orders for level in own}, key=rank)
    levels: list[Any] = []
    ready: list[Any] = []
    while sorter.is_active():
        ready += sorter.get_ready()
        least = min(ready, key=rank)
        ready.remove(least)
        levels.append(least)
        sorter.done(least)
    return levels
