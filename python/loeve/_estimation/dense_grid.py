"""Finds dense curves on a common grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._data.curve_data import CurveData
from .._data.domain import Domain
from .._data.storage import Grid, Rows

MIN_TIMES = 50
MIN_FILLED = 0.5  # of each subject's row and of each time's column
# So small a share of the rows may be off the grid, repeat a cell or belong to a short subject. They say little.
_MOST_STRAYS = 0.01
# A column's largest second difference over its mean one. Gaussian noise reaches about 6.
_SUSPICIOUS = 9
_SOME_CURVES = 100
_CELLS_AT_ONCE = 2**16  # which stay in the cache


class Wrinkles(NamedTuple):
    """Of the curves less their mean."""

    typical: Floats  # the second differences' mean size in each inner column
    largest: Floats
    distances: Floats  # each curve's root mean square


@dataclass(frozen=True, eq=False)
class DenseGrid:
    cells: Grid  # of the subjects that have data
    u: Floats
    n_strays: int  # rows that are not in it

    @staticmethod
    def of(curves: CurveData, n_subjects: int, domain: Domain) -> "DenseGrid | None":
        n_rows = curves.n_observations
        if n_rows < (1 - _MOST_STRAYS) * MIN_FILLED * MIN_TIMES * n_subjects:
            return None
        grid = curves.stored if isinstance(curves.stored, Grid) else _on_common_times(curves.stored, n_subjects)
        if len(grid.time) < MIN_TIMES:
            return None
        if grid.unobserved.any():
            grid = grid.where(_is_filled(grid.unobserved[~grid.unobserved.all(axis=1)], 0))
            grid = grid.of(np.flatnonzero(_is_filled(grid.unobserved, 1))) if len(grid.time) else grid
        n_strays = n_rows - grid.values.size + int(np.count_nonzero(grid.unobserved))
        u = domain.to_unit(grid.time)
        if len(u) < MIN_TIMES or n_strays > _MOST_STRAYS * n_rows:
            return None
        spans_domain = u[0] <= u[1] - u[0] and 1 - u[-1] <= u[-1] - u[-2]
        return DenseGrid(grid, u, n_strays) if spans_domain else None

    @cached_property
    def interpolated(self) -> Floats:
        """The values, with each unobserved cell filled by a straight line around the mean."""
        grid = self.cells
        if not grid.unobserved.any():
            return grid.values
        values = grid.values.copy()
        mean = np.nanmean(grid.values, axis=0)
        for row in np.flatnonzero(grid.unobserved.any(axis=1)):
            gap = grid.unobserved[row]
            values[row, gap] = mean[gap] + np.interp(self.u[gap], self.u[~gap], (values[row] - mean)[~gap])
        return values

    @cached_property
    def wrinkles(self) -> Wrinkles:
        values = self.interpolated
        mean = values.mean(axis=0)
        total, largest = np.zeros((2, len(mean) - 2))
        squares = []
        counts = np.full(len(total), len(values))
        n_blocks = min(values.size // _CELLS_AT_ONCE + 1, len(values))
        for block, gaps in zip(
            *(np.array_split(each, n_blocks) for each in (values, self.cells.unobserved)), strict=True
        ):
            centred = block - mean
            squares.append(np.einsum("ij,ij->i", centred, centred))
            sizes = np.abs(np.diff(centred, 2))
            np.maximum(largest, sizes.max(axis=0), out=largest)
            if gaps.any():  # whose straight lines have none
                is_filled = gaps[:, :-2] | gaps[:, 1:-1] | gaps[:, 2:]
                sizes *= ~is_filled
                counts -= is_filled.sum(axis=0)
            total += sizes.sum(axis=0)
        return Wrinkles(total / counts.clip(1), largest, np.sqrt(np.concatenate(squares) / len(mean)))

    @cached_property
    def has_spikes(self) -> bool:
        """A wrinkle far smaller than the curves' own variation is none."""
        typical, largest, _ = self.wrinkles
        variation = np.median(np.diff(self.interpolated[:_SOME_CURVES], axis=0).std(axis=1))
        return bool((largest > np.maximum(_SUSPICIOUS * np.minimum(typical, np.median(typical)), variation)).any())


def _is_filled(unobserved: NDArray[np.bool_], axis: int) -> NDArray[np.bool_]:
    return unobserved.mean(axis=axis) <= 1 - MIN_FILLED + 1e-9


def _on_common_times(rows: Rows, n_subjects: int) -> Grid:
    times, counts = np.unique(rows.time, return_counts=True)
    times = times[counts >= MIN_FILLED * n_subjects]
    values = np.full((len(rows.offsets) - 1, len(times)), np.nan)
    if len(times):
        columns = np.searchsorted(times, rows.time).clip(max=len(times) - 1)
        is_common = times[columns] == rows.time
        places = slice(None) if is_common.all() else is_common
        values[rows.subject[places], columns[places]] = rows.value[places]
    return Grid(times, values)
