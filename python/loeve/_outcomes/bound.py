"""How well any estimator can do in functional linear regression."""

import math

import numpy as np

from .._base.checks import real_number, whole_number
from .._base.messages import InputError

# The half-distance between two slopes, in standard errors, that maximises a^2 Phi(-a).
_HARDEST_STEP = 1.19
_N_TERMS = 200_000


def minimax_rate(*, alpha: float, beta: float) -> float:
    """Return r, such that the least worst-case integrated squared error of the slope has the order n^-r.

    The curves' eigenvalues fall as j^-alpha, and the slope's coefficients at least as j^-beta.

    Examples
    --------
    >>> loeve.minimax_rate(alpha=2, beta=2)
    0.5
    """
    alpha, beta = _checked_decays(alpha, beta)
    return (2 * beta - 1) / (alpha + 2 * beta)


def minimax_lower_bound(n: int, *, alpha: float, beta: float, radius: float, noise_sd: float) -> float:
    """Return Assouad's lower bound on the worst-case integrated squared error of any estimator of the slope.

    The eigenvalues are j^-alpha, the slope's coefficients are at most ``radius * j^-beta``, and the noise is Gaussian.
    With ``s_j = noise_sd * sqrt(j^alpha / n)`` and ``a_j = min(radius * j^-beta, 1.19 s_j)``, the bound is the sum of
    ``2 a_j^2 Phi(-a_j / s_j)``. Its first 200,000 terms are taken, which can only lower it.

    Examples
    --------
    >>> round(loeve.minimax_lower_bound(1600, alpha=2, beta=2, radius=4, noise_sd=0.5), 3)
    0.016
    """
    from scipy.special import erfc

    alpha, beta = _checked_decays(alpha, beta)
    radius = real_number(radius, "radius")
    noise_sd = real_number(noise_sd, "noise_sd")
    if min(radius, noise_sd) <= 0:
        raise InputError("radius and noise_sd must be positive.")
    log_j = np.log(np.arange(1, _N_TERMS + 1))
    log_error = math.log(noise_sd) + (alpha * log_j - math.log(whole_number(n, "n"))) / 2
    log_step = np.minimum(math.log(radius) - beta * log_j, math.log(_HARDEST_STEP) + log_error)
    affinity = erfc(np.exp(log_step - log_error) / math.sqrt(2))
    return float(np.exp(2 * log_step) @ affinity)


def _checked_decays(alpha: float, beta: float) -> tuple[float, float]:
    alpha = real_number(alpha, "alpha")
    beta = real_number(beta, "beta")
    if alpha <= 1 or beta <= 0.5:
        raise InputError("The curves' variance is finite only for alpha > 1, and the slope's norm only for beta > 1/2.")
    return alpha, beta
