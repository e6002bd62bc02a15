"""The moments of dense curves on a common grid."""

import numpy as np

from .._base.checks import Floats
from .._model.splines import Splines

# Past this many times, work on the data is cheaper than forming their covariance.
_MOST_TIMES_SQUARED = 1600
# Rows are centred and multiplied in chunks of this many cells, which stay in the cache and let Ctrl-C through.
_CHUNK_CELLS = 2**19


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
