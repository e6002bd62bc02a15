"""From a Gaussian latent value to the data's scale: expectations, bands, draws and quantile residuals.

Throughout, `noise` is the variance of Gaussian noise on the latent scale.
A count's `dispersion` is the variance of its gamma factor.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Floats, one_of
from .._base.messages import InputError, Option, Value
from .._data.storage import Rows
from .._engine import engine
from .family import GAUSSIAN, ORDINAL, Family

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_CELLS_AT_ONCE = 2**16
_NO_VARIANCE = 1e-10  # on the scale of a logit
_LARGEST_LOG = 300  # whose exponential can still be squared
_LARGEST_RATE = 2.0**50  # up to which floats count exactly
_LEAST_TAIL = 1e-15


class Response(NamedTuple):
    value: Floats
    sd: Floats
    lower: Floats
    upper: Floats


def is_on_data_scale(scale: Any, family: Family, derivative: int = 0) -> bool:
    is_data = one_of(scale, "scale", ("data", "latent")) == "data"
    if is_data and derivative and family.has_link:
        problem = f"The derivatives of a fit of the family {family.name!r} are those of its latent curves. Pass "
        raise InputError(problem, Option("scale"), "=", Value("latent"), ".")
    return is_data and not derivative


def logistic_moment(mean: Floats, variance: Any, power: int = 1) -> Floats:
    """Return E p^power, where logit(p) is Gaussian. That is the chance of so many successes in as many trials."""
    from scipy.special import expit

    if np.max(variance, initial=0) < _NO_VARIANCE:
        return expit(mean) ** power
    means, variances = (each.ravel() for each in np.broadcast_arrays(mean, np.maximum(variance, _NO_VARIANCE)))
    logs = np.empty(len(means))
    for first in range(0, len(means), _CELLS_AT_ONCE):
        some = slice(first, first + _CELLS_AT_ONCE)
        rows = np.array(np.broadcast_arrays(power, power, 0, 0, means[some], variances[some]), float).T
        logs[some] = engine.family_sites(Family("binomial").argument(), rows, 1)[:, 2]
    return np.exp(logs.clip(max=0)).reshape(np.broadcast_shapes(mean.shape, np.shape(variance)))


def exceedances(family: Family, mean: Floats, variance: Any) -> Floats:
    """Return the chance that an ordinal value is above each level but the last, along a new last axis."""
    chances = np.stack([logistic_moment(mean - threshold, variance) for threshold in family.thresholds], axis=-1)
    return np.minimum.accumulate(chances, axis=-1)


def probabilities(family: Family, mean: Floats, variance: Any) -> Floats:
    return -np.diff(exceedances(family, mean, variance), prepend=1, append=0, axis=-1)


def expected(family: Family, mean: Floats, variance: Any) -> Floats:
    """Return the expectation of a value, for one trial or one unit of exposure. `variance` has the noise."""
    if family.name == "ordinal":
        return np.clip(family.levels[0] + exceedances(family, mean, variance) @ np.diff(family.levels), *_range(family))
    if family.name == "binomial":
        return logistic_moment(mean, variance)
    return _exp(mean + variance / 2) if family.has_link else family.clipped(mean)


def linked(family: Family, values: Floats) -> Floats:
    """Take expectations to a scale without bounds: their logs, or the logits of their places in their range."""
    if family.has_log_link:
        return np.log(values.clip(_exp(-np.inf)))
    lowest, highest = _range(family)
    shares = ((values - lowest) / (highest - lowest)).clip(_LEAST_TAIL, 1 - _LEAST_TAIL)
    return np.log(shares / (1 - shares))


def unlinked(family: Family, values: Floats) -> Floats:
    if family.has_log_link:
        return _exp(values)
    lowest, highest = _range(family)
    return lowest + (highest - lowest) * logistic_moment(values, 0)


def curve_band(family: Family, mean: Floats, sd: Floats, critical: Any, noise: Any) -> Response:
    """Of the expected value given the latent curve, whose posterior has this mean and standard deviation."""
    value = expected(family, mean, sd**2 + noise)
    lower, upper = (expected(family, mean + side * critical * sd, noise) for side in (-1, 1))
    if family.name == "binomial" and not np.any(noise):
        sd = np.sqrt((logistic_moment(mean, sd**2, 2) - value**2).clip(0))
    elif family.name in ("binomial", "ordinal"):
        squares = ((expected(family, mean + node * sd, noise) - value) ** 2 for node in _NODES)
        sd = np.sqrt(sum(weight * square for weight, square in zip(_WEIGHTS, squares, strict=True)))
    elif family.has_link:
        sd = value * np.sqrt(np.expm1(np.minimum(sd**2, _LARGEST_LOG)))
    return Response(value, sd, lower, upper)


def measurement_band(
    family: Family, mean: Floats, variance: Floats, dispersion: Any, critical: Any, sizes: Any = 1.0
) -> Response:
    """Of a discrete measurement over its trials or exposure, with quantiles as the band. `variance` has noise."""
    from scipy.special import ndtr

    tail = ndtr(-np.broadcast_to(critical, mean.shape))
    value = expected(family, mean, variance)
    sizes = np.round(sizes) if family.name == "binomial" else sizes
    if family.name == "poisson":
        excess = (1 + dispersion) * np.exp(variance.clip(max=_LARGEST_LOG / 2)) - 1
        sd = np.sqrt(value) * np.sqrt(1 / sizes + value * excess)
    elif family.name == "binomial":
        of_two = logistic_moment(mean, variance, 2) if family.has_sizes else value
        sd = np.sqrt((of_two - value**2 + (value - of_two) / sizes).clip(0))
    else:
        sd = np.sqrt(np.sum(probabilities(family, mean, variance) * (family.levels - value[..., None]) ** 2, axis=-1))
    ends = (discrete_quantiles(family, mean, variance, dispersion, share, sizes) / sizes for share in (tail, 1 - tail))
    return Response(value, sd, *ends)


def discrete_quantiles(
    family: Family, mean: Floats, variance: Floats, dispersion: Any, share: Floats, sizes: Any = 1.0
) -> Floats:
    """Return the least value whose distribution function reaches the share."""
    from scipy.special import expit, ndtri

    if family.name == "ordinal":
        return family.levels[np.sum(1 - exceedances(family, mean, variance) < share[..., None], axis=-1)]
    if not family.has_sizes and family.name == "binomial":
        return (1 - expected(family, mean, variance) < share).astype(float)
    latent = mean + ndtri(share) * np.sqrt(variance)
    if family.name == "poisson":
        guess = sizes * _exp(latent)
        return _least_count(
            _count_distribution, (mean + np.log(sizes), variance, dispersion), share, guess, _LARGEST_RATE
        )
    return _least_count(_successes_distribution, (sizes, mean, variance), share, sizes * expit(latent), sizes)


def measurements(family: Family, latent: Floats, dispersion: Floats, rng: np.random.Generator) -> Floats:
    """Draw values, given latent ones that have their noise."""
    if family.name == "ordinal":
        return family.levels[np.searchsorted(family.thresholds, latent + rng.logistic(size=latent.shape))]
    if family.name == "binomial":
        return (latent + rng.logistic(size=latent.shape) > 0).astype(float)
    rates = expected(family, latent, 0)
    if family.name != "poisson":
        return rates
    return rng.poisson(rng.gamma(1 / dispersion, dispersion * rates).clip(max=_LARGEST_RATE)).astype(float)


def quantile_residuals(family: Family, rows: Rows, mean: Floats, variance: Floats, dispersion: Floats) -> Floats:
    """Return Dunn and Smyth's (1996), of rows as the core takes them. Their randomisation is seeded.

    A discrete or censored value stands for an interval of probabilities. One is drawn from it, and turned into a
    standard normal's quantile.
    """
    from scipy.special import ndtr, ndtri

    uniform = np.random.default_rng(0).random(len(mean))
    if family.law == GAUSSIAN:
        z = (rows.value - mean) / np.sqrt(variance)
        side = rows.columns["side"]
        return np.where(side == 0, z, -side * ndtri((uniform * ndtr(-side * z)).clip(_LEAST_TAIL)))
    before, upto = (_distribution(family, rows, rows.value - step, mean, variance, dispersion) for step in (1, 0))
    return ndtri((before + uniform * (upto - before)).clip(_LEAST_TAIL, 1 - _LEAST_TAIL))


def _distribution(family: Family, rows: Rows, y: Floats, mean: Floats, variance: Floats, dispersion: Floats) -> Floats:
    """Return P(Y <= y)."""
    if family.name == "poisson":
        return np.where(y < 0, 0, _count_distribution(y.clip(0), mean, variance, dispersion))
    if "trials" in rows.columns:
        n = rows.columns["trials"]
        return np.select([y < 0, y >= n], [0, 1], _successes_distribution(y.clip(0, n - 1), n, mean, variance))
    thresholds = family.thresholds if family.law == ORDINAL else np.zeros(1)
    chances = logistic_moment(thresholds.take(y.astype(int), mode="clip") - mean, variance)
    return np.select([y < 0, y >= len(thresholds)], [0, 1], chances)


def _count_distribution(y: Floats, mean: Floats, variance: Floats, dispersion: Floats) -> Floats:
    """A negative binomial count is at most y if y + 1 / dispersion trials have at most y successes."""
    return _successes_distribution(y, y + 1 / dispersion, mean + np.log(dispersion), variance)


def _successes_distribution(y: Floats, n: Floats, mean: Floats, variance: Floats) -> Floats:
    """There are at most y successes if the (y + 1)-th of n uniforms, a beta variable, is past their probability.

    That is integrated by Gauss-Hermite quadrature over whichever logit is the narrower.
    """
    from scipy.special import betainc, betaincinv, expit, logit, ndtr

    a = y + 1
    b = n - y
    sd = np.sqrt(variance)
    by_latent = variance < 1 / a + 1 / b
    by_beta = ~by_latent
    shapes, places = np.unique(a[by_beta] + 1j * b[by_beta], return_inverse=True)
    chances = np.zeros(len(mean))
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        chances[by_latent] += weight * betainc(b[by_latent], a[by_latent], expit(-(mean + node * sd)[by_latent]))
        quantiles = logit(betaincinv(shapes.real, shapes.imag, ndtr(node)))[places]
        chances[by_beta] += weight * ndtr((quantiles - mean[by_beta]) / sd[by_beta])
    return chances


def _least_count(
    distribution: Callable[..., Floats], parameters: tuple[Any, ...], share: Floats, guess: Floats, most: Any
) -> Floats:
    """Return the least at which distribution(count, *parameters) reaches the share. A guess is doubled, then halved."""
    shape = guess.shape
    share, guess, most, *columns = (each.ravel() for each in np.broadcast_arrays(share, guess, most, *parameters))
    low = np.full(len(share), -1.0)
    high = np.full(len(share), np.inf)
    while (is_open := high - low > 1).any():
        guess = np.floor(np.minimum(guess, most))
        reaches = guess >= most
        asked = is_open & ~reaches
        reaches[asked] = distribution(*(each[asked] for each in (guess, *columns))) >= share[asked]
        high = np.where(is_open & reaches, guess, high)
        low = np.where(is_open & ~reaches, guess, low)
        guess = np.where(np.isinf(high), 2 * low + 1, (low + high) / 2)
    return high.reshape(shape)


def _range(family: Family) -> tuple[float, float]:
    return (family.levels[0], family.levels[-1]) if family.name == "ordinal" else (0, 1)


def _exp(logs: Any) -> Floats:
    return np.exp(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG))
