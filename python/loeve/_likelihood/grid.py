"""Finds dense curves on a common grid, and takes their moments."""

import numpy as np

from .._base.checks import Floats
from .._data.storage import Grid
from .._estimation.training import MarkerInMemory
from .._model.splines import Splines

MIN_TIMES = 50
MIN_FILLED = 0.8  # of each subject's row and of each time's column
# Past this many times, work on the data is cheaper than forming their covariance.
_MOST_TIMES_SQUARED = 1600
# Rows are centred and multiplied in chunks of this many cells, which stay in the cache and let Ctrl-C through.
_CHUNK_CELLS = 2**19


def dense_grid(marker: MarkerInMemory) -> Grid | None:
    """Return the subjects that have data as a matrix, if they suit this route."""
    curves = marker.curves
    n = marker.data_range.n_subjects
    if curves.n_observations < MIN_FILLED * MIN_TIMES * n:
        return None
    stored = curves.stored
    if isinstance(stored, Grid):
        grid = stored
    else:
        times = np.unique(stored.time)
        if curves.n_observations < MIN_FILLED * len(times) * n:
            return None
        values = np.full((len(curves), len(times)), np.nan)
        values[stored.subject, np.searchsorted(times, stored.time)] = stored.value
        grid = Grid(times, values)
        if values.size - np.count_nonzero(grid.unobserved) < curves.n_observations:
            return None  # replicates
    if curves.n_observations < grid.values.size:
        subjects, columns = (np.flatnonzero(~grid.unobserved.all(axis=axis)) for axis in (1, 0))
        grid = Grid(grid.time[columns], grid.values[np.ix_(subjects, columns)])
        if max(grid.unobserved.mean(axis=axis).max() for axis in (0, 1)) > 1 - MIN_FILLED + 1e-9:
            return None
    u = marker.domain.to_unit(grid.time)
    spans_domain = u[0] <= u[1] - u[0] and 1 - u[-1] <= u[-1] - u[-2]
    return grid if spans_domain and len(u) >= MIN_TIMES else None


class GridMoments:
    """The mean and sample covariance of a complete matrix. The latter is kept as a root if that is smaller."""

    def __init__(self, values: Floats, u: Floats) -> None:
        self.n = len(values)
        self.u = u
        self.mean = values.mean(axis=0)
        self._is_square = len(u) <= min(self.n, _MOST_TIMES_SQUARED)
        if self._is_square:
            self._matrix = np.zeros((len(u), len(u)))
            step = max(_CHUNK_CELLS // len(u), len(u))
            for start in range(0, self.n, step):
                centred = values[start : start + step] - self.mean
                self._matrix += centred.T @ centred
            self._matrix /= self.n - 1
            self.trace = float(np.trace(self._matrix))
        else:
            self._matrix = np.ascontiguousarray((values - self.mean).T) / np.sqrt(self.n - 1)
            self.trace = float(np.vdot(self._matrix, self._matrix))

    def explained(self, splines: Splines) -> float:
        """Return the part of the trace that lies in these splines."""
        half = splines.whitened(self.u, self._matrix)
        return float(np.trace(splines.whitened(self.u, half.T)) if self._is_square else np.vdot(half, half))

    def of_coefficients(self, splines: Splines) -> Floats:
        """Return the covariance of the curves' least-squares coefficients."""
        half = splines.fit(self.u, self._matrix)
        return splines.fit(self.u, half.T) if self._is_square else half @ half.T
