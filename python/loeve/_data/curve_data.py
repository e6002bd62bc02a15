"""Checked curves, as the rest of the package reads them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._base.messages import ColumnName, InputError
from .columns import Column
from .frames import Named
from .given import Given
from .ids import Ids, number_subjects
from .storage import Grid, Rows
from .times import TimeAxis, TimeType


@dataclass(frozen=True)
class Names:
    ids: tuple[str, ...] = ("id",)
    time: str = "time"
    value: str = "value"
    # The options below, above, trials and exposure, where they were one number or the name of a column.
    qualifiers: dict[str, Any] = field(default_factory=dict, compare=False)

    def id_columns(self, ids: Ids) -> Named:
        """Return the id columns of a result. Subjects that have another number of them are called id1, id2, ..."""
        names = self.ids if len(self.ids) == len(ids.columns) else default_id_names(len(ids.columns))
        return list(zip(names, ids.columns, strict=True))


def default_id_names(count: int) -> tuple[str, ...]:
    return ("id",) if count == 1 else tuple(f"id{place + 1}" for place in range(count))


@dataclass(frozen=True, eq=False)
class Owners:
    """The subjects, where each has several curves."""

    ids: Ids
    of_curves: Integers

    @staticmethod
    def of(curves: Ids) -> "Owners":
        """The curves' last id column tells those of one subject apart. Subjects come in their first curves' order."""
        columns = curves.columns[:-1]
        _, sorted_places = number_subjects([Column("id", column.values) for column in columns], warns=False)
        firsts = np.unique(sorted_places, return_index=True)[1]
        ids = Ids.of([column[np.sort(firsts)] for column in columns])
        return Owners(ids, np.argsort(np.argsort(firsts))[sorted_places])

    def counts(self) -> Integers:
        return np.bincount(self.of_curves, minlength=len(self.ids))

    def averages(self, rows: Floats) -> Floats:
        """From a row for each curve, return one for each subject."""
        totals = np.zeros((len(self.ids), rows.shape[1]))
        np.add.at(totals, self.of_curves, rows)
        return totals / self.counts()[:, None]


@dataclass(frozen=True, eq=False)
class CurveData:
    """Where subjects have several curves, each curve is a subject here, and has its `owners`' id and its own."""

    ids: Ids
    names: Names
    is_in_given_order: bool  # so that a bare array of outcomes can be matched by position
    # Each row carries its "row" in the input, its "time" as given unless the float tells it, and any such "digits".
    stored: Rows | Grid
    dropped: Integers  # for each subject, then for rows without an id
    axis: TimeAxis
    time_type: TimeType
    categories: tuple[str, ...] | None = None  # as in `Values`
    is_nested: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def owners(self) -> Owners:
        assert self.is_nested
        return Owners.of(self.ids)

    @cached_property
    def rows(self) -> Rows:
        """With only their times, values and qualifiers."""
        return self.stored.bare()

    @property
    def n_observations(self) -> int:
        if isinstance(self.stored, Grid):
            return self.stored.values.size - int(np.count_nonzero(self.stored.unobserved))
        return len(self.stored.value)

    @property
    def n_dropped(self) -> int:
        return int(self.dropped.sum())

    @property
    def has_data(self) -> NDArray[np.bool_]:
        return (
            ~np.asarray(self.stored.unobserved.all(axis=1))
            if isinstance(self.stored, Grid)
            else np.diff(self.stored.offsets) > 0
        )

    def with_data(self) -> "CurveData":
        has_data = self.has_data
        return self if has_data.all() else self.take(np.flatnonzero(has_data))

    def by_owner(self) -> "CurveData":
        """Return what stands for the owners, where a table is matched to them."""
        names = replace(self.names, ids=self.names.ids[:-1])
        return replace(self, ids=self.owners.ids, names=names, is_in_given_order=False, is_nested=False)

    def require_plain_values(self) -> None:
        """For an estimator that knows only Gaussian values."""
        if isinstance(self.stored, Rows) and self.stored.qualifiers:
            problem = " is censored, or has trials or an exposure. This estimator takes only plain values. Use fpca."
            raise InputError(ColumnName(self.names.value), problem)

    def take(self, subjects: Integers) -> "CurveData":
        dropped = np.r_[self.dropped[subjects], 0]
        return replace(self, ids=self.ids[subjects], stored=self.stored.of(subjects), dropped=dropped)

    def where(self, is_kept: NDArray[np.bool_]) -> "CurveData":
        """`is_kept` has an entry for each of the stored times. Every subject stays."""
        return replace(self, stored=self.stored.where(is_kept))

    def with_rows(self, is_kept: NDArray[np.bool_]) -> "CurveData":
        """The same, with an entry for each of the `rows`. A grid stays one."""
        stored = self.stored
        if isinstance(stored, Rows):
            return self.where(is_kept)
        values = stored.values.copy()
        values[~stored.unobserved] = np.where(is_kept, self.rows.value, np.nan)
        return replace(self, stored=replace(stored, values=values))

    def given_times(self, rows: Rows) -> Given:
        """Return the times of these curves' whole rows, as the user gave them."""
        return self.time_type.of_own(rows.columns["time"] if "time" in rows.columns else Given(rows.time))

    def read_as(self, axis: TimeAxis) -> "CurveData":
        """On an axis of plain numbers, those that happen to look like dates are numbers too."""
        if axis.kind != "number" or self.time_type.form != "digits":
            return self
        return replace(self, stored=replace(self.stored, time=self.stored.columns["digits"]), axis=axis)
