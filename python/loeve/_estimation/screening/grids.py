"""A quick look at a dense grid, which costs far less than screening its cells as rows."""

import numpy as np

from ..._base.checks import Floats
from ..._data.code_values import candidates
from ..._data.gaps import gaps
from ..._data.ranked import Ranked
from ..._model.screening import STUCK_REPEATS
from ..dense_grid import DenseGrid

_MOST_SHARE = 0.25
_MOST_STRAYS = 10  # rows off the grid, which are only held against its range


def looks_clean(grid: DenseGrid, some_values: Ranked, extremes: tuple[float, float]) -> bool:
    """Whether no cell, subject or time stands out, and no value recurs suspiciously. `extremes` are of all the rows."""
    if grid.n_strays > _MOST_STRAYS or grid.has_spikes or candidates(some_values) or _has_long_run(grid.cells.values):
        return False
    if grid.n_strays and extremes != (np.nanmin(grid.cells.values), np.nanmax(grid.cells.values)):
        return False
    times = grid.u - np.median(grid.u)
    return not any(gaps(Ranked.of(np.abs(sizes)), _MOST_SHARE) for sizes in (times, grid.wrinkles.distances))


def _has_long_run(cells: Floats) -> bool:
    is_repeat = cells[:, 1:] == cells[:, :-1]
    is_repeat = is_repeat[np.count_nonzero(is_repeat, axis=1) >= STUCK_REPEATS]
    counts = np.cumsum(np.pad(is_repeat, [(0, 0), (1, 0)]), axis=1)
    return bool(np.any(counts[:, STUCK_REPEATS:] - counts[:, :-STUCK_REPEATS] == STUCK_REPEATS))
