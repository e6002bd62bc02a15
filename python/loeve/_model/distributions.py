"""A distribution that SciPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def chi_squared_mixture_tail(weights: NDArray[Any], dfs: NDArray[Any]) -> float:
    """Return the chance that a weighted sum of independent chi-squares is positive. Some weight must be.

    It inverts the moment generating function along the line through its saddle point, where nothing cancels, so tiny
    chances keep their relative accuracy.
    """

    def log_integrand(s: NDArray[Any]) -> NDArray[Any]:
        return -np.log(1 - 2 * s[:, None] * weights) @ dfs / 2 - np.log(s)

    pole = 0.5 / weights.max()
    candidates = pole / (1 + np.exp(np.linspace(-15, 15, 301)))
    saddle = candidates[log_integrand(candidates).argmin()]
    steps = np.linspace(0, 30, 3001)
    width = min(saddle, pole - saddle)
    heights = np.exp(log_integrand(saddle + 1j * width * np.sinh(steps))).real * width * np.cosh(steps)
    return float(np.clip((heights.sum() - heights[0] / 2) * steps[1] / np.pi, 0, 1))
