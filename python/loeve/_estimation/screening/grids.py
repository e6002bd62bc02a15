"""A quick look at a dense grid, which costs far less than screening its cells as rows."""

import numpy as np

from ..._data.code_values import candidates
from ..._data.gaps import gaps
from ..._data.ranked import Ranked
from ..dense_grid import DenseGrid

_MOST_SHARE = 0.25
_MOST_STRAYS = 10  # rows off the grid, which are only held against its range


def looks_clean(grid: DenseGrid, some_values: Ranked, extremes: tuple[float, float]) -> bool:
    """Whether no cell, subject or time stands out, and no value recurs like a code. `extremes` are of all the rows."""
    if grid.n_strays > _MOST_STRAYS or grid.has_spikes or candidates(some_values):
        return False
    if grid.n_strays and extremes != (np.nanmin(grid.cells.values), np.nanmax(grid.cells.values)):
        return False
    times = grid.u - np.median(grid.u)
    return not any(gaps(Ranked.of(np.abs(sizes)), _MOST_SHARE) for sizes in (times, grid.wrinkles.distances))
