"""Estimates with intervals."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._checks import Floats, flag, normal_quantile, share
from ._data.frames import Named, Table
from ._data.given import Given
from ._distributions import t_quantile
from ._results import read_only


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Table):
    value: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    level: float
    _name: str  # of the value's column

    def _beside(self, *keys: tuple[str, NDArray[Any] | Given]) -> Named:
        values = self.value, self.lower, self.upper
        return [*keys, *zip((self._name, "lower", "upper"), (each.ravel("F") for each in values), strict=True)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.value)} values, {100 * self.level:g}% intervals)"


@dataclass(frozen=True, eq=False, repr=False)
class Band(Intervals):
    """A function's `value`, `sd`, `lower` and `upper` at each `time`.

    As a table, it has the columns time, value, lower and upper. Several functions get the column component too.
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


def t_intervals(
    value: Floats, variance: Floats, level: float, freedom: float
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """Return the public fields of `Intervals`."""
    sd = np.sqrt(variance.clip(0))
    half = t_quantile(share(level, "level"), freedom) * sd
    return value, sd, value - half, value + half, level


def band_from_root(
    value: Floats, root: Floats, u: Floats, level: float, freedom: float, simultaneous: bool
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """The same for a function at the times `u`, whose errors are `root` times standard normals."""
    variance, pointwise = np.sum(root**2, axis=1), share(level, "level")
    if flag(simultaneous, "simultaneous"):
        along = np.argsort(u)
        steps = np.sum(np.diff(root[along], axis=0) ** 2, axis=1)
        length = angles(variance[along[:-1]], variance[along[1:]], steps).sum(keepdims=True)
        pointwise = math.erf(np.max(critical_values(level, length, len(u))) / math.sqrt(2))
    return (*t_intervals(value, variance, pointwise, freedom)[:4], level)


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
    candidates = np.linspace(pointwise, pointwise + 6, 1201)
    tails = np.array([math.erfc(c / math.sqrt(2)) for c in candidates])
    tube = np.interp(length, (1 - level - tails) * np.pi * np.exp(candidates**2 / 2), candidates)
    return np.minimum(tube, np.interp(n_times, math.log(level) / np.log1p(-tails), candidates))


def covariance_root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0))
