"""On a grid, all the curves' scores come from a few products of matrices."""

import numpy as np

from .._base.checks import Floats
from .._data.curve_data import CurveData
from .._data.storage import Grid
from .._model.model import Model

_MOST_RANK = 60


def scores_on_grid(model: Model, curves: CurveData, count: int) -> tuple[Floats, Floats] | None:
    """Return their means and covariances, or None unless the components and even noise are all the model."""
    marker = model.marker()
    process = marker.process
    grid = curves.stored
    domain = marker.domain
    has_rules = marker.screening and marker.screening.has_rules
    if not isinstance(grid, Grid) or process.residual or has_rules or curves.axis != domain.axis:
        return None
    u = domain.to_unit(grid.time)
    if domain.outside(grid.time).any() or process.rank > _MOST_RANK:
        return None
    loadings = process.splines.values(u, process.loadings)
    weighted = loadings / process.noise_at(u)[:, None]
    if grid.unobserved.any():
        products = (weighted[:, :, None] * loadings[:, None]).reshape(len(u), -1)
        information = (~grid.unobserved @ products).reshape(-1, process.rank, process.rank)
        gradients = np.where(grid.unobserved, 0, grid.values - process.mean_at(u)) @ weighted
    else:
        information = (weighted.T @ loadings)[None]
        gradients = grid.values @ weighted - process.mean_at(u) @ weighted
    covariances = np.linalg.inv(np.eye(process.rank) + information)[:, :count]
    sd = np.sqrt(process.eigenvalues[:count])
    return (covariances @ gradients[..., None])[..., 0] * sd, covariances[..., :count] * np.outer(sd, sd)
