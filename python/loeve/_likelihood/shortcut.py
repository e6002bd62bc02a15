"""The shortcut for a dense grid that shows each curve all but exactly. There the likelihood has nothing to add to the
sample covariance, which takes one product of matrices."""

import numpy as np

from .._base.checks import Floats
from .._base.progress import Progress
from .._estimation.estimator import Estimate
from .._estimation.screening import Fence
from .._estimation.training import MarkerInMemory
from .dense import fit_dense, interpolated
from .grid import dense_grid

_FAINT_NOISE = 1e-3  # of the whole variance
# Louder noise is still harmless if many curves lie in so few splines that those hold no more than this share of it.
_HELD_NOISE = 0.05
_MOST_SMOOTH_SPLINES = 50
_FEW_CURVES = 100
# A column's largest second difference over its mean one. Gaussian noise reaches about 6.
_SUSPICIOUS = 9
_STRETCHES = 8
_UNEVEN = 1.5
_CELLS_AT_ONCE = 2**16  # which stay in the cache


def from_sample_covariance(marker: MarkerInMemory, progress: Progress) -> Estimate | None:
    """Return None if there is no such grid, or if it may have outliers or noise that matters."""
    grid = dense_grid(marker)
    if grid is None:
        return None
    u = marker.domain.to_unit(grid.time)
    values = interpolated(grid, u)
    typical, largest = _second_differences(values)
    fence = Fence.between(*marker.value_quantiles([0.25, 0.75]))
    if (
        not fence.holds(marker.data_range.values)
        or (largest > _SUSPICIOUS * np.minimum(typical, np.median(typical)).clip(_least(values))).any()
    ):
        return None
    estimate, moments = fit_dense(grid, values, u, progress)
    process = estimate.process
    noise_share = process.noise_variance * len(u) / moments.trace
    if noise_share <= _FAINT_NOISE:
        return estimate
    is_smooth = process.splines.size <= _MOST_SMOOTH_SPLINES and moments.n >= _FEW_CURVES
    is_harmless = is_smooth and noise_share * process.splines.size / len(u) <= _HELD_NOISE
    return estimate if is_harmless and _is_even(typical, values.size) else None


def _second_differences(values: Floats) -> tuple[Floats, Floats]:
    """Return their mean and their largest size in each inner column, around the mean curve's."""
    of_mean = np.diff(values.mean(axis=0), 2)
    total, largest = np.zeros((2, len(of_mean)))
    for block in np.array_split(values, min(values.size // _CELLS_AT_ONCE + 1, len(values))):
        sizes = np.abs(np.diff(block, 2) - of_mean)
        total += sizes.sum(axis=0)
        np.maximum(largest, sizes.max(axis=0), out=largest)
    return total / len(values), largest


def _least(values: Floats) -> float:
    """A wrinkle far smaller than the curves' own variation is no outlier."""
    return float(np.median(np.diff(values[:_FEW_CURVES], axis=0).std(axis=1))) / _SUSPICIOUS


def _is_even(typical: Floats, n_cells: int) -> bool:
    """Whether the noise stays the same over time, but for chance."""
    stretches = [part.mean() for part in np.array_split(typical, _STRETCHES)]
    return bool(max(stretches) <= (_UNEVEN + 6 * np.sqrt(_STRETCHES / n_cells)) * min(stretches))
