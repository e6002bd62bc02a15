"""The two ways in which curves are kept: rows by subject, and a grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Integers, thread_count
from .._engine import engine
from .._results import Frozen


@dataclass(frozen=True, eq=False)
class Rows(Frozen):
    """Subject i owns the entries from offsets[i] up to offsets[i + 1], in order of time."""

    offsets: Integers
    time: Floats
    value: Floats

    @staticmethod
    def group(subject: Integers, n_subjects: int, time: Floats, value: Floats) -> "Rows":
        return Rows(**engine.group_rows(subject, n_subjects, time, value, thread_count(None)))

    @property
    def subject(self) -> Integers:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @property
    def argument(self) -> tuple[Any, ...]:
        """As the core takes rows whose times are on [0, 1] already."""
        return self.offsets, self.time, self.value, (0, 1), (0, 1)

    def __add__(self, other: "Rows") -> "Rows":
        offsets = np.r_[self.offsets, other.offsets[1:] + self.offsets[-1]]
        return Rows(offsets, np.r_[self.time, other.time], np.r_[self.value, other.value])

    def where(self, kept: NDArray[np.bool_]) -> "Rows":
        return Rows(np.r_[0, np.cumsum(kept)][self.offsets], self.time[kept], self.value[kept])

    def places(self, subjects: Integers) -> Integers:
        """Return where these subjects' rows are."""
        counts = self.offsets[subjects + 1] - self.offsets[subjects]
        return np.arange(counts.sum()) + np.repeat(self.offsets[subjects + 1] - np.cumsum(counts), counts)

    def of(self, subjects: Integers) -> "Rows":
        places, counts = self.places(subjects), self.offsets[subjects + 1] - self.offsets[subjects]
        return Rows(np.r_[0, np.cumsum(counts)], self.time[places], self.value[places])


@dataclass(frozen=True, eq=False)
class Grid(Frozen):
    """A row for each subject and a column for each of the distinct, ascending times. NaN is unobserved."""

    time: Floats
    values: Floats

    @cached_property
    def unobserved(self) -> NDArray[np.bool_]:
        return np.isnan(self.values)

    def rows(self) -> Rows:
        seen = ~self.unobserved
        time = np.broadcast_to(self.time, seen.shape)[seen]
        return Rows(np.r_[0, np.cumsum(seen.sum(axis=1))], time, self.values[seen])
