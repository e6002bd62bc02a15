"""Quantiles that NumPy lacks."""

import math
from collections.abc import Callable

import numpy as np


def _quantile(log_density: Callable[[np.ndarray], np.ndarray], centre: float, spread: float, level: float) -> float:
    """Invert the distribution of a logarithm, whose density is smooth and bell-shaped, by the trapezoid rule."""
    x = centre + spread * np.sinh(np.linspace(-4.5, 4.5, 8001))
    logs = log_density(x)
    density = np.exp(logs - logs.max())
    cumulative = np.r_[0, np.cumsum((density[1:] + density[:-1]) * np.diff(x))]
    return math.exp(np.interp(level * cumulative[-1], cumulative, x))


def chi_squared_quantile(level: float, freedom: float) -> float:
    spread = math.sqrt(2 / freedom) + 1 / freedom
    return _quantile(lambda x: (freedom * x - np.exp(np.minimum(x, 700))) / 2, math.log(freedom), spread, level)


def f_quantile(level: float, above: float, below: float) -> float:
    def log_density(x: np.ndarray) -> np.ndarray:
        return (above * x - (above + below) * np.logaddexp(0, x + math.log(above / below))) / 2

    return _quantile(log_density, 0, math.sqrt(2 / above + 2 / below), level)


def t_quantile(level: float, freedom: float) -> float:
    """Return the half-width, in standard errors, of an interval at this level."""
    return math.sqrt(f_quantile(level, 1, freedom))
