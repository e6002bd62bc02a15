"""What bears out some extreme rows: their subjects' neighbouring visits, or other subjects at the same time."""

from dataclasses import dataclass

import numpy as np

from ..._base.checks import Floats, Integers
from ..._data.storage import Rows
from ..trend import binned

_SHARED = 0.25  # of a row's distance, that a neighbour must have gone too
_AT_END = 0.25  # how much a first or last row counts as alone, since a step may start there
_BINS = 2048
_MERGED = (1, 8, 64)  # bins, in each width that is tried
_CROWD = 3
_EVIDENT = 8  # a log-likelihood ratio, with allowance for the many bins


@dataclass(frozen=True, eq=False)
class Company:
    n_alone: float
    n_with_neighbour: int
    starts: Integers  # of their runs, by bin of time

    @staticmethod
    def of(residuals: Rows, places: Integers, distances: Floats, u: Floats) -> "Company":
        """`distances` are by how much the rows at these places stand out, and `u` their times on [0, 1]."""
        subject = np.searchsorted(residuals.offsets, places, "right") - 1
        neighbours = places + np.array([[-1], [1]])
        is_own = (neighbours >= residuals.offsets[subject]) & (neighbours < residuals.offsets[subject + 1])
        falls = (residuals.value[places] - residuals.value[np.where(is_own, neighbours, places)]) / distances
        has_neighbour = (is_own & (falls < 1 - _SHARED)).any(axis=0)
        n_alone = np.where(is_own.all(axis=0), 1, _AT_END) @ ~has_neighbour
        is_start = ~is_own[0] | (np.diff(places, prepend=-2) > 1)
        return Company(float(n_alone), int(has_neighbour.sum()), count_by_bin(u[is_start]))

    def __add__(self, other: "Company") -> "Company":
        return Company(
            self.n_alone + other.n_alone,
            self.n_with_neighbour + other.n_with_neighbour,
            self.starts + other.starts,
        )

    @property
    def are_in_runs(self) -> bool:
        return self.n_with_neighbour > self.n_alone

    def are_crowded(self, rows_by_bin: Integers) -> bool:
        """Whether most lie in stretches of time that have far more than their share, by a Poisson test."""
        total = self.starts.sum()
        if total < _CROWD:
            return False
        for width in _MERGED:
            seen = self.starts.reshape(-1, width).sum(axis=1)
            is_many = seen >= _CROWD
            seen = seen[is_many] - 1  # the first has to be somewhere
            expected = (total - 1) * rows_by_bin.reshape(-1, width).sum(axis=1)[is_many] / rows_by_bin.sum()
            evidence = seen * np.log(seen / expected) - seen + expected
            if np.sum(seen[(seen > 2 * expected) & (evidence > _EVIDENT)] + 1) > total / 2:
                return True
        return False


def count_by_bin(u: Floats) -> Integers:
    return np.bincount(binned(u, _BINS)[0], minlength=_BINS)
