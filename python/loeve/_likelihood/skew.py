"""The mean on the data's scale under a log link, where latent curves are not Gaussian.

A Gaussian curve's mean exponential is exp(mean + variance / 2). If much of the variance is from subjects far below the
rest, as those who have stopped, that is many times too large. The average of the subjects' own predictions is not, and
like the model it allows for dropout.
"""

import numpy as np

from .._base.checks import Floats
from .._estimation.shards import Shard, Shards
from .._model.posterior import BandOptions
from .._model.process import Process, VarianceFunction
from .._model.splines import Splines

_MOST_TIMES = 25
_LARGEST_LOG = 300


def skew_factor(sample: Shards, process: Process) -> VarianceFunction:
    """Return that average over the Gaussian formula."""
    u = np.unique(process.splines.knots)
    u = u[np.linspace(0, len(u) - 1, min(len(u), _MOST_TIMES)).round().astype(int)]
    n, totals = sample.total(_moments, process, u)
    return VarianceFunction(Splines(np.r_[0, u, 1], 1), np.log(totals / n) - process.variance_at(u) / 2)


def _moments(shard: Shard, process: Process, u: Floats) -> list[Floats]:
    """Return the weighted sums of 1 and of the expected exp(curve - mean)."""
    curve = shard.diagnostics.curves(0, u, BandOptions())
    variance = np.minimum(curve.sd**2, process.variance_at(u))  # any more is the fit's own uncertainty
    values = np.exp(np.clip(curve.value - process.mean_at(u) + variance / 2, -_LARGEST_LOG, _LARGEST_LOG))
    return [np.array(shard.weights.sum()), shard.weights @ values]
