"""The two ways in which curves are kept: rows by subject, and a grid."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers, thread_count
from .._base.frozen import Frozen
from .._engine import engine
from .._engine.types import CurvesArgument, RowsArgument

QUALIFIERS = ("side", "trials", "exposure")  # the columns without which a value means nothing, as in `Values`


def _at(columns: dict[str, Any], places: Integers) -> dict[str, Any]:
    return {name: column[places] for name, column in columns.items()}


@dataclass(frozen=True, eq=False)
class Rows(Frozen):
    """Subject i owns the entries from offsets[i] up to offsets[i + 1], in order of time."""

    offsets: Integers
    time: Floats
    value: Floats
    columns: dict[str, Any] = field(default_factory=dict)  # whatever else each row carries, by name

    @staticmethod
    def group(subject: Integers, n_subjects: int, time: Floats, value: Floats) -> tuple["Rows", Integers]:
        """Return the rows, and where each was in the input."""
        grouped = engine.group_rows(subject, n_subjects, time, value, thread_count(None))
        return Rows(grouped["offsets"], grouped["time"], grouped["value"]), grouped["order"]

    @property
    def subject(self) -> Integers:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @property
    def weights(self) -> Floats:
        """As the core takes them: none if all are 1."""
        return self.columns.get("robustness_weight", np.empty(0))

    @property
    def argument(self) -> CurvesArgument:
        """As the core takes rows whose times are on [0, 1] already."""
        return CurvesArgument(self.offsets, self.time, self.value)

    @property
    def qualifiers(self) -> dict[str, Floats]:
        return {name: self.columns[name] for name in QUALIFIERS if name in self.columns}

    @property
    def sizes(self) -> Floats:
        """The trials or the exposures, or else ones."""
        return self.columns.get("trials", self.columns.get("exposure", np.ones(len(self.value))))

    @property
    def per_unit(self) -> Floats:
        return self.value / self.sizes

    @property
    def are_exact(self) -> NDArray[np.bool_]:
        """Whether each is not censored."""
        return self.columns["side"] == 0 if "side" in self.columns else np.ones(len(self.value), bool)

    @property
    def terms(self) -> Floats:
        """Of the covariates that change from row to row."""
        return self.columns.get("terms", np.empty((len(self.value), 0)))

    def with_columns(self, curves: CurvesArgument) -> RowsArgument:
        """Return these rows' `curves` with the other columns that the core takes, but for any `terms`."""
        trials, sides, offsets = (self.columns.get(name, np.empty(0)) for name in ("trials", "side", "offset"))
        return RowsArgument(curves, self.weights, trials, sides, offsets, np.empty((0, 0)))

    def __add__(self, other: "Rows") -> "Rows":
        offsets = np.r_[self.offsets, other.offsets[1:] + self.offsets[-1]]
        columns = {name: np.r_[column, other.columns[name]] for name, column in self.columns.items()}
        return Rows(offsets, np.r_[self.time, other.time], np.r_[self.value, other.value], columns)

    def carrying(self, **columns: Any) -> "Rows":
        return replace(self, columns=self.columns | columns)

    def showing(self, column: str) -> "Rows":
        """Return bare rows with that column as their values."""
        return Rows(self.offsets, self.time, self.columns[column])

    def where(self, kept: NDArray[np.bool_]) -> "Rows":
        return self._take(np.r_[0, np.cumsum(kept)][self.offsets], np.flatnonzero(kept))

    def places(self, subjects: Integers) -> Integers:
        """Return where these subjects' rows are."""
        counts = self.offsets[subjects + 1] - self.offsets[subjects]
        return np.arange(counts.sum()) + np.repeat(self.offsets[subjects + 1] - np.cumsum(counts), counts)

    def of(self, subjects: Integers) -> "Rows":
        counts = self.offsets[subjects + 1] - self.offsets[subjects]
        return self._take(np.r_[0, np.cumsum(counts)], self.places(subjects))

    def at_times(self, time: Floats) -> "Rows":
        """Return the rows with other times, in order again."""
        grouped, order = Rows.group(self.subject, len(self.offsets) - 1, time, self.value)
        return grouped.carrying(**_at(self.columns, order))

    def as_recorded(self) -> tuple["Rows", Any]:
        """Undo any folding into one period. Return the rows, and the index that finds them among these."""
        if "unfolded" not in self.columns:
            return self, slice(None)
        rows = self.carrying(place=np.arange(len(self.time))).at_times(self.columns["unfolded"])
        return rows, rows.columns["place"]

    def bare(self) -> "Rows":
        kept = {name: self.columns[name] for name in (*QUALIFIERS, "terms", "unfolded") if name in self.columns}
        return Rows(self.offsets, self.time, self.value, kept)

    def whole(self) -> "Rows":
        return self

    def _take(self, offsets: Integers, places: Integers) -> "Rows":
        return Rows(offsets, self.time[places], self.value[places], _at(self.columns, places))


@dataclass(frozen=True, eq=False)
class Grid(Frozen):
    """A row for each subject and a column for each of the distinct, ascending times. NaN is unobserved."""

    time: Floats
    values: Floats
    columns: dict[str, Any] = field(default_factory=dict)  # as in `Rows`, with an entry for each time
    first_rows: Integers | None = None  # what each subject adds to the column "row"

    @cached_property
    def unobserved(self) -> NDArray[np.bool_]:
        return np.isnan(self.values)

    def where(self, kept: NDArray[np.bool_]) -> "Grid":
        return Grid(self.time[kept], self.values[:, kept], _at(self.columns, np.flatnonzero(kept)), self.first_rows)

    def of(self, subjects: Integers) -> "Grid":
        first_rows = None if self.first_rows is None else self.first_rows[subjects]
        return Grid(self.time, self.values[subjects], self.columns, first_rows)

    def bare(self) -> Rows:
        """Return the rows with only their times and values."""
        seen = ~self.unobserved
        time = np.broadcast_to(self.time, seen.shape)[seen]
        return Rows(np.r_[0, np.cumsum(seen.sum(axis=1))], time, self.values[seen])

    def whole(self) -> Rows:
        """Return the rows with all that they carry."""
        subject, place = np.nonzero(~self.unobserved)
        rows = self.bare()
        columns = _at(self.columns, place)
        if self.first_rows is not None:
            columns["row"] += self.first_rows[subject]
        return Rows(rows.offsets, rows.time, rows.value, columns)
