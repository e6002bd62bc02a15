"""How a count's overdispersion changes with its curve's level. It scales the bands, and leaves the fit as it is."""

import numpy as np

from .._base.checks import Floats
from .._engine import engine
from .._estimation.shards import Shard, Shards
from .._model.process import LevelVarianceFunction, Process

_LEVELS = np.arange(-4.0, 10.1, 0.5)  # the logs of expected counts
_LOG_FACTORS = np.arange(-4.0, 5.1, 0.5)
_EVIDENT = 10.8  # a chi-squared that chance passes once in a thousand times
_STIFFNESS = 2  # the log-likelihood that a change by a factor of e between neighbouring levels costs


def dispersion_profile(predicted: Shards, process: Process) -> LevelVarianceFunction | None:
    """The rows carry their leave-one-out "level", the "variance" of that, and their "dispersion".

    If a score test finds a trend, each level gets the factor that is likeliest under a random-walk prior.
    """
    scores, products = predicted.total(_trend_scores, process)
    trend = np.array([-products[0, 1], products[0, 0]])  # which leaves out the constant
    if not (trend @ scores) ** 2 > _EVIDENT * trend @ products @ trend:
        return None
    logs = predicted.total(_log_densities, process)
    # Viterbi's algorithm
    prices = _STIFFNESS * np.subtract.outer(_LOG_FACTORS, _LOG_FACTORS) ** 2
    best = logs[0]
    choices = []
    for own in logs[1:]:
        choices.append(np.argmax(best - prices, axis=1))
        best = own + np.max(best - prices, axis=1)
    path = [int(best.argmax())]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return LevelVarianceFunction(_LEVELS, _LOG_FACTORS[path[::-1]])


def _sites(shard: Shard, process: Process, log_factor: float) -> Floats:
    rows = shard.marker.rows
    dispersion = rows.columns["dispersion"] * np.exp(log_factor)
    columns = rows.value, 1, 0, dispersion, rows.columns["level"], rows.columns["variance"] + dispersion
    return engine.family_sites(process.family.argument(), np.array(np.broadcast_arrays(*columns)).T, shard.n_threads)


def _trend_scores(shard: Shard, process: Process) -> list[Floats]:
    level = shard.marker.rows.columns["level"]
    scores = _sites(shard, process, 0)[:, 3:4] * np.c_[np.ones(len(level)), level]
    return [scores.sum(axis=0), scores.T @ scores]


def _log_densities(shard: Shard, process: Process) -> Floats:
    """Return their sums, by the nearest level and by factor."""
    nearest = np.searchsorted((_LEVELS[1:] + _LEVELS[:-1]) / 2, shard.marker.rows.columns["level"])
    return np.transpose([np.bincount(nearest, _sites(shard, process, own)[:, 2], len(_LEVELS)) for own in _LOG_FACTORS])
