"""Plots of curves and fits. Each draws on `ax`, or on a new figure, and returns the axes. They need matplotlib."""

try:
    import matplotlib  # noqa: F401
except ImportError:
    raise ImportError('Plots need matplotlib. Install it, or install loeve with the extra "[plot]".') from None

from ._centiles import centiles
from ._data import curves, design
from ._fpca import (
    categories,
    covariance,
    effect,
    eigenfunctions,
    mean,
    modes,
    overview,
    residuals,
    scores,
    scree,
    subjects,
)
from ._multilevel import icc
from ._regression import loadings, pls_scores, slope
from ._tuning import tuning

__all__ = [
    "categories",
    "centiles",
    "covariance",
    "curves",
    "design",
    "effect",
    "eigenfunctions",
    "icc",
    "loadings",
    "mean",
    "modes",
    "overview",
    "pls_scores",
    "residuals",
    "scores",
    "scree",
    "slope",
    "subjects",
    "tuning",
]
