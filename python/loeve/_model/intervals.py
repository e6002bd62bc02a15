"""Estimates with intervals."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, flag, normal_quantile, share
from .._base.frozen import read_only
from .._data.frames import Named, Table
from .._data.given import Given


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Table):
    value: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    level: float
    _name: str  # of the value's column

    def _beside(self, *keys: tuple[str, NDArray[Any] | Given]) -> Named:
        values = self.value, self.lower, self.upper, self.sd
        return [*keys, *zip((self._name, "lower", "upper", "sd"), (each.ravel("F") for each in values), strict=True)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.value)} values, {100 * self.level:g}% intervals)"


@dataclass(frozen=True, eq=False, repr=False)
class Band(Intervals):
    """A function's `value`, `sd`, `lower` and `upper` at each `time`.

    As a table, it has the columns time, value, lower, upper and sd. Several functions get the column component too.
    """

    _time_name: str
    _times: Given

    @property
    def time(self) -> NDArray[Any]:
        """The times."""
        return read_only(self._times.values)

    def _columns(self) -> Named:
        if self.value.ndim == 1:
            return self._beside((self._time_name, self._times))
        component, place = np.indices(self.value.T.shape).reshape(2, -1)
        return self._beside(("component", component + 1), (self._time_name, self._times[place]))


@dataclass(frozen=True, eq=False, repr=False)
class EffectBand(Band):
    """A `Band` that also has, at each time, the `p_value` of no effect at that time."""

    p_value: Floats

    def _columns(self) -> Named:
        return [*super()._columns(), ("p_value", self.p_value)]


@dataclass(frozen=True)
class Coefficient:
    """An estimate with its standard error, its interval, which is 95% unless asked otherwise, and the p-value of 0."""

    value: float
    sd: float
    lower: float
    upper: float
    p_value: float

    @staticmethod
    def of(value: Any, variance: Any, df: float, level: float = 0.95) -> "Coefficient":
        own = t_intervals(np.array(value), np.array(variance), level, df)
        return Coefficient(*map(float, (*own[:4], p_values(own.value, own.sd, df))))


class IntervalFields(NamedTuple):
    """The public fields of `Intervals`."""

    value: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    level: float


def t_quantile(level: float, df: float) -> float:
    """Return the half-width, in standard errors, of an interval at this level."""
    from scipy.special import stdtrit

    return -float(stdtrit(df, (1 - level) / 2))


def p_values(value: Floats, sd: Floats, df: float) -> Floats:
    from scipy.special import stdtr

    return 2 * stdtr(df, -np.abs(value) / np.maximum(sd, 1e-100 * np.abs(value) + np.finfo(float).tiny))


def t_intervals(value: Floats, variance: Floats, level: float, df: float) -> IntervalFields:
    level = share(level, "level")
    sd = np.sqrt(variance.clip(0))
    half = t_quantile(level, df) * sd
    return IntervalFields(value, sd, value - half, value + half, level)


def band_from_root(
    value: Floats, root: Floats, u: Floats, level: float, df: float, simultaneous: bool
) -> IntervalFields:
    """The same for a function at the times `u`, whose errors are `root` times standard normals."""
    level = share(level, "level")
    variance = np.sum(root**2, axis=1)
    if not flag(simultaneous, "simultaneous"):
        return t_intervals(value, variance, level, df)
    along = np.argsort(u)
    steps = np.sum(np.diff(root[along], axis=0) ** 2, axis=1)
    length = angles(variance[along[:-1]], variance[along[1:]], steps).sum(keepdims=True)
    pointwise = math.erf(np.max(critical_values(level, length, len(u))) / math.sqrt(2))
    return t_intervals(value, variance, pointwise, df)._replace(level=level)


def angles(first: Floats, second: Floats, step: Floats) -> Floats:
    """Return the angle between two errors, from their variances and that of their difference."""
    sizes = 2 * np.sqrt(first * second)
    return np.arccos(
        np.minimum(np.divide(np.abs(first + second - step), sizes, np.ones_like(sizes), where=sizes > 0), 1)
    )


def critical_values(level: float, length: Floats | None, n_times: Any) -> Floats | float:
    """Return the half-width of a band in standard deviations.

    With a `length`, the sum of the `angles` along a Gaussian path, it holds at all `n_times` times at once. That is
    the lesser of two bounds: the tube formula's, which suits smooth paths, and Šidák's.
    """
    pointwise = normal_quantile(level)
    if length is None:
        return pointwise
    from scipy.special import erfc

    candidates = np.linspace(pointwise, pointwise + 6, 1201)
    tails = erfc(candidates / math.sqrt(2))
    tube = np.interp(length, (1 - level - tails) * np.pi * np.exp(candidates**2 / 2), candidates)
    return np.minimum(tube, np.interp(n_times, math.log(level) / np.log1p(-tails), candidates))


def covariance_root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0))
