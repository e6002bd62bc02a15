"""The shortcut for a dense grid that shows each curve all but exactly. There the likelihood has nothing to add to the
sample covariance, which takes one product of matrices."""

import numpy as np

from .._base.checks import Floats
from .._base.progress import Progress
from .._estimation.estimator import Estimate
from .._estimation.training import MarkerInMemory
from .dense import fit_dense, variance_lost

_FAINT_NOISE = 1e-3  # of the whole variance
_MOST_LOST = 0.005  # of it, to unobserved cells
# Louder noise is still harmless if many curves lie in so few splines that those hold no more than this share of it.
_HELD_NOISE = 0.05
_MOST_SMOOTH_SPLINES = 50
_FEW_CURVES = 100
_STRETCHES = 8
_UNEVEN = 1.5


def from_sample_covariance(marker: MarkerInMemory, progress: Progress) -> Estimate | None:
    """Return None if there is no such grid, or if it may have outliers, or noise or gaps that matter."""
    grid = marker.dense_grid
    if grid is None or grid.has_spikes:
        return None
    u = grid.u
    estimate, moments = fit_dense(grid, progress)
    process = estimate.process
    if variance_lost(grid, process) > _MOST_LOST * moments.trace:
        return None
    noise_share = process.noise_variance * len(u) / moments.trace
    if noise_share <= _FAINT_NOISE:
        return estimate
    is_smooth = process.splines.size <= _MOST_SMOOTH_SPLINES and moments.n >= _FEW_CURVES
    is_harmless = is_smooth and noise_share * process.splines.size / len(u) <= _HELD_NOISE
    return estimate if is_harmless and _is_even(grid.wrinkles.typical, grid.cells.values.size) else None


def _is_even(typical: Floats, n_cells: int) -> bool:
    """Whether the noise stays the same over time, but for chance."""
    stretches = [part.mean() for part in np.array_split(typical, _STRETCHES)]
    return bool(max(stretches) <= (_UNEVEN + 6 * np.sqrt(_STRETCHES / n_cells)) * min(stretches))
