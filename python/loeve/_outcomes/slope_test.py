"""The test that the curves have no bearing on the outcome."""

import numpy as np

from .._base.checks import Floats
from .._model.distributions import chi_squared_mixture_tail
from .._model.effects import EffectTest

_TESTED_SCORES = 10


def slope_test(fixed: Floats, scores: Floats, residuals: Floats, weights: Floats) -> EffectTest:
    """A score test, from the Pearson residuals of the fit without the curves, and that fit's working weights.

    The k-th score's squared partial correlation with the residuals has the weight 1 / k. So no choice of components
    enters, and the statistic is a ratio of quadratic forms, whose distribution is exact for Gaussian outcomes.
    """
    n, n_fixed = fixed.shape
    count = min(scores.shape[1], _TESTED_SCORES, n - n_fixed - 1)
    frame = np.linalg.qr(np.sqrt(weights)[:, None] * np.c_[fixed, scores[:, :count]])[0]
    along = frame.T @ residuals
    squares = np.sum((residuals - frame[:, :n_fixed] @ along[:n_fixed]) ** 2)
    shares = 1 / np.arange(1, count + 1)
    ratio = min(float(shares @ along[n_fixed:] ** 2 / squares), 1 - np.finfo(float).eps) if squares else 0.0
    dfs = np.r_[np.ones(count), n - n_fixed - count]
    tail = chi_squared_mixture_tail(np.r_[shares - ratio, -ratio], dfs)
    return EffectTest("slope", ratio * (n - n_fixed) / shares.sum(), tail)
