"""How large the slope may be along the components that a fit leaves out, by empirical Bayes.

Along the k-th component the slope is N(0, size k^-decay), as in Hall and Horowitz's (2007) smoothness classes. The
size and the decay are averaged over their posterior.
"""

from typing import NamedTuple

import numpy as np

from .._base.checks import Floats

_DECAYS = np.arange(-4.0, 9)
# Of the decay's normal prior.
_USUAL_DECAY = 2
_DECAY_SD = 1
_SIZES = np.geomspace(1e-2, 1e8, 31)  # over the least that the data could show


class SlopeMoments(NamedTuple):
    second: Floats  # E(b b')
    further: Floats  # the variances along later components, which the data do not show


def slope_moments(triangle: Floats, steps: Floats, variance: float, n_further: int) -> SlopeMoments:
    """The data are steps ~ N(triangle b, variance I)."""
    count = len(steps)
    ranks = np.arange(1.0, count + n_further + 1)
    # No decay makes the slope grow where nothing shows it.
    shapes = ranks ** -_DECAYS[:, None]
    shapes[:, count:] = np.minimum(shapes[:, count:], shapes[:, count - 1 : count])
    roots = np.sqrt(shapes[:, :count])
    left, singular, right = np.linalg.svd(triangle * roots[:, None] / np.sqrt(variance))
    scores = (steps @ left / np.sqrt(variance))[:, None]
    # The axes are the decay, the size and the singular direction.
    sizes = _SIZES[:, None] * max(steps @ steps / variance / _SIZES[-5], 1) / singular[:, None, :1] ** 2
    totals = 1 + sizes * singular[:, None] ** 2
    deviances = (
        np.sum(np.log(totals) + scores**2 / totals, axis=2) + ((_DECAYS[:, None] - _USUAL_DECAY) / _DECAY_SD) ** 2
    )
    weights = np.exp((deviances.min() - deviances) / 2)
    weights /= weights.sum()

    directions = right * roots[:, None]
    means = (sizes * singular[:, None] * scores / totals) @ directions
    spreads = np.sum(weights[..., None] * sizes / totals, axis=1)
    each = np.r_[
        (np.sqrt(weights)[..., None] * means).reshape(-1, count),
        (np.sqrt(spreads)[..., None] * directions).reshape(-1, count),
    ]
    further = np.sum(weights * sizes[..., 0], axis=1) @ shapes[:, count:]
    return SlopeMoments(each.T @ each, further)
