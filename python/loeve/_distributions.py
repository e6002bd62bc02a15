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


def chi_squared_mixture_tail(weights: np.ndarray, freedoms: np.ndarray) -> float:
    """Return the chance that a weighted sum of independent chi-squares is positive. Some weight must be.

    It inverts the moment generating function along the line through its saddle point, where nothing cancels, so tiny
    chances keep their relative accuracy.
    """

    def log_integrand(s: np.ndarray) -> np.ndarray:
        return -np.log(1 - 2 * s[:, None] * weights) @ freedoms / 2 - np.log(s)

    pole = 0.5 / weights.max()
    candidates = pole / (1 + np.exp(np.linspace(-15, 15, 301)))
    saddle = candidates[log_integrand(candidates).argmin()]
    steps, width = np.linspace(0, 30, 3001), min(saddle, pole - saddle)
    heights = np.exp(log_integrand(saddle + 1j * width * np.sinh(steps))).real * width * np.cosh(steps)
    return float(np.clip((heights.sum() - heights[0] / 2) * steps[1] / np.pi, 0, 1))
