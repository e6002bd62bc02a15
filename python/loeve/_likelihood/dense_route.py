"""Decides how dense curves on a common grid are fitted."""

from dataclasses import replace

import numpy as np

from .._data.storage import Grid
from .._estimation.screening import Fence, Outliers
from .._estimation.training import MarkerInMemory
from .._model.process import Process
from .dense import fit_dense, interpolated
from .grid import GridMoments, dense_grid
from .noise import NoiseFit
from .passes import Passes
from .spikes import Roughness
from .stand_ins import fit_grid

# Filled cells carry no noise, so only a grid this complete may stand in for its rows.
_NEARLY_COMPLETE = 0.995
_MOST_SMOOTH_SPLINES = 50
_FAINT_NOISE = 1e-3  # of the whole variance
# The likelihood beats the plain covariance of smooth curves if the splines hold this share of noise, or there are few.
_NOISY = 0.05
_FEW_CURVES = 100


def fit_on_grid(marker: MarkerInMemory, robust: bool | None, passes: Passes) -> NoiseFit | None:
    """Return None if there is no such grid, or if the likelihood of the rows would do better."""
    grid = dense_grid(marker)
    if grid is None:
        return None
    u = marker.domain.to_unit(grid.time)
    values = interpolated(grid, u)
    roughness = Roughness(values)
    outliers = Outliers()
    fence = Fence.between(*marker.value_quantiles([0.25, 0.75]))
    if roughness.is_suspicious or not fence.holds(marker.data_range.values):
        is_spike, distances = roughness.spikes()
        is_spike &= ~grid.unobserved
        outliers = Outliers.among(marker.shard(), np.flatnonzero(is_spike[~grid.unobserved]), distances[is_spike])
        if outliers.count and robust is not False:
            grid = Grid(grid.time, np.where(is_spike, np.nan, grid.values))
            if grid.unobserved.all(axis=0).any() or grid.unobserved.all(axis=1).any():
                return None
            values = interpolated(grid, u)
            roughness = Roughness(values)

    estimate, moments = fit_dense(grid, values, u, passes.progress)
    noise_share = estimate.process.noise_variance * len(u) / moments.trace
    if estimate.process.splines.size <= _MOST_SMOOTH_SPLINES and noise_share > _FAINT_NOISE:
        if roughness.is_uneven:
            return None
        if _gains_from_smoothing(estimate.process, moments, noise_share):
            if np.count_nonzero(grid.unobserved) > (1 - _NEARLY_COMPLETE) * grid.values.size:
                return None
            estimate = fit_grid(moments, marker.n_threads, passes)
    process = replace(estimate.process, heavy_tails=outliers.count > 0 if robust is None else robust)
    return NoiseFit(replace(estimate, process=process), outliers)


def _gains_from_smoothing(process: Process, moments: GridMoments, noise_share: float) -> bool:
    return noise_share * process.splines.size / len(moments.u) > _NOISY or moments.n < _FEW_CURVES
