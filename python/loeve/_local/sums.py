"""Kernel sums, and the local fits that they give."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, check_output_size, one_of, thread_count, whole_number
from .._base.frozen import Frozen, read_only
from .._base.messages import InputError, Option
from .._data.numbers import finite_vector
from .._engine import engine
from .points import as_points, per_axis

# A local line whose variance is more than this many times the window's average's is an extrapolation.
# At the edge of even data the figure is 3.4, and in a cube's corner about 8.
MOST_INFLATION = 25
# A fit is too noisy to keep if it rests on less than both this share of the average window and this many points.
_THIN_SHARE = 0.1
_THIN_POINTS = 5


def relative_width(gaussian: bool) -> float:
    """Return the kernel's half-width at a bandwidth of 1: that of the Epanechnikov kernel with the same variance."""
    return 5**0.5 if gaussian else 1


def is_gaussian(kernel: Any) -> bool:
    return one_of(kernel, "kernel", ("epanechnikov", "gaussian")) == "gaussian"


@lru_cache(maxsize=16)
def grid_points(n_nodes: int, n_dimensions: int) -> Floats:
    """Return the even nodes of the unit cube, the last axis running fastest."""
    return read_only(np.indices((n_nodes,) * n_dimensions).reshape(n_dimensions, -1).T.copy() / (n_nodes - 1))


def interpolate(values: Floats, u: Floats) -> Floats:
    """Interpolate linearly between values at the even nodes of the unit cube."""
    position = np.clip(u, 0, 1) * (len(values) - 1)
    low = np.minimum(position.astype(int), len(values) - 2)
    share = position - low
    total = np.zeros(len(u))
    for corner in np.ndindex((2,) * values.ndim):
        total += values[tuple((low + corner).T)] * np.where(corner, share, 1 - share).prod(axis=1)
    return total


def fill_from_neighbours(values: Floats) -> Floats:
    """Fill NaN on a grid: linearly on a line, and otherwise with the mean of the known neighbours, growing inward."""
    known = np.flatnonzero(~np.isnan(values))
    if values.ndim == 1 and len(known):
        return np.interp(np.arange(len(values)), known, values[known])
    while (unknown := np.isnan(values)).any() and not unknown.all():
        padded = np.pad(values, 1, constant_values=np.nan)
        inner = (slice(1, -1),) * values.ndim
        around = np.array([np.roll(padded, step, axis)[inner] for axis in range(values.ndim) for step in (1, -1)])
        count = np.count_nonzero(~np.isnan(around), axis=0)
        values = np.where(unknown & (count > 0), np.nansum(around, axis=0) / count.clip(1), values)
    return values


class LocalFits:
    """A local polynomial at each point, from that point's row of moments."""

    def __init__(self, moments: Floats, n_dimensions: int, degree: int = 1) -> None:
        solved = engine.solve_local(moments, n_dimensions, degree)
        self.coefficients: Floats = solved["coefficients"]
        self.influence: Floats = solved["influence"]
        self.inflation: Floats = solved["inflation"]
        self.mass = moments[:, 0]
        self._total = moments[:, -self.coefficients.shape[1]]
        self._first = moments[:, 1 : 1 + n_dimensions]

    @property
    def singular(self) -> NDArray[np.bool_]:
        return np.isinf(self.inflation)

    @property
    def value(self) -> Floats:
        return self.coefficients[:, 0]

    def tame(self, shape: tuple[int, ...], half_width: float) -> Floats:
        """Return values on a grid, with neither NaN nor wild ones as long as any window holds data.

        Where the fit extrapolates it is drawn toward the window's average. A window with data only at its rim, or
        with hardly any, is filled in from its neighbours.
        """
        mass = np.where(self.mass > 0, self.mass, np.nan)
        average = self._total / mass
        off_centre = np.abs(self._first).max(axis=1) / mass > half_width / 2
        values = average + np.minimum(MOST_INFLATION / self.inflation, 1) * (self.value - average)
        support = self.mass / np.where(self.singular, 1, np.minimum(self.inflation, MOST_INFLATION))
        thin = support < min(_THIN_SHARE * self.mass.mean(), _THIN_POINTS * (0.75 / half_width) ** len(shape))
        reliable = np.where(off_centre | thin, np.nan, values)
        return fill_from_neighbours((values if np.isnan(reliable).all() else reliable).reshape(shape))


@dataclass(frozen=True, eq=False, repr=False)
class KernelSums(Frozen):
    """The normal equations of a local polynomial at each of M points.

    Attributes
    ----------
    gram : (M, k, k)
        The sum of ``weight * kernel * z z'``, where z holds the k monomials of ``x - at``.
    moment : (M, k)
        The sum of ``weight * kernel * z * y``.
    powers : (k, d)
        The monomials' powers: 1, then the coordinates, and so on.
    """

    gram: Floats
    moment: Floats
    powers: NDArray[np.int64]

    def __repr__(self) -> str:
        return f"KernelSums({len(self.moment)} points, {len(self.powers)} terms)"


def kernel_sums(
    x: Any,
    y: Any,
    at: Any,
    bandwidth: Any,
    *,
    degree: int = 1,
    kernel: str = "epanechnikov",
    weights: Any = None,
    n_threads: int | None = None,
) -> KernelSums:
    """Return the exact sums of a local polynomial fit. They add across blocks of data.

    The kernel is the product over the coordinates of ``W((x - at) / bandwidth) / bandwidth``.

    Parameters
    ----------
    x : (n,) or (n, d), with d up to 3
    y, weights : (n,)
    at : (M,) or (M, d)
    bandwidth : a number, or one for each coordinate
    degree : from 0 to 3
    kernel : "epanechnikov" or "gaussian"

    Examples
    --------
    >>> sums = loeve.core.kernel_sums([0, 1, 2], [1, 3, 5], [0.5], 2)
    >>> np.linalg.solve(sums.gram[0], sums.moment[0])  # the value and the slope
    array([2., 2.])
    """
    points = as_points(x, "x")
    values = finite_vector(y, "y")
    n, d = points.shape
    weight = np.ones(n) if weights is None else finite_vector(weights, "weights")
    if not n == len(values) == len(weight):
        raise InputError(f"x has {n} rows, y has {len(values)} and weights has {len(weight)}. They must be equal.")
    degree = whole_number(degree, "degree", 0)
    if degree > 3:
        raise InputError(Option("degree"), f" must be at most 3, not {degree}.")
    targets = as_points(at, "at", d)
    widths = per_axis(bandwidth, d)
    design = np.array(engine.monomials(d, degree))[:, :d]
    powers = design[design.sum(axis=1) <= degree]
    check_output_size(len(targets), len(powers), len(powers), remedy="Ask for fewer points.")

    origin = points[:1].sum(axis=0)
    totals = np.c_[weight, weight * values]
    points = (points - origin) / widths
    targets = (targets - origin) / widths
    sums = engine.point_sums(points, totals, targets, 1, is_gaussian(kernel), degree, False, thread_count(n_threads))
    sums *= np.prod(widths ** (np.r_[design, powers] - 1), axis=1)
    products = ((powers[:, None] + powers)[:, :, None] == design).all(axis=3).argmax(axis=2)
    return KernelSums(sums[:, products], sums[:, len(design) :], powers)
