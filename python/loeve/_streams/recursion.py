"""Yang and Yao's online local linear regression, on the unit cube. Each step returns a new state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from .._base.checks import Floats, Integers, whole_number
from .._base.frozen import Frozen
from .._base.messages import InputError, Option
from .._engine import engine
from .._local.sums import LocalFits, fill_from_neighbours, grid_points, interpolate
from .stream import FEWEST_SUBJECTS

# The integrals of u^2 W and of W^2, for Epanechnikov's kernel.
SECOND_MOMENT = 0.2
ROUGHNESS = 0.6
_PEAK = 0.75
MAX_CANDIDATES = 100
# For 1, 2 and 3 dimensions:
GRID_NODES = (101, 51, 16)
_PILOT_NODES = (31, 13, 7)
_PILOT_CONSTANT = 0.7
_PILOT_SLOTS = 3  # in more than one dimension
_WIDEST = 1.0
# Until it has this many points, a line's bandwidth may rise again, since the first plug-in values are wild.
_SETTLED_POINTS = 100
# The powers of the blocks' pseudo-bandwidths that a slot sums, weighted by the blocks' sizes.
CENTROID, BIAS, VARIANCE, TRIPLES = range(4)
# The sums of a window with only a few points would give them back. It gets them rounded, to these shares of the domain
# and of the noise's standard deviation, which is far less than its own standard error.
_TIME_STEPS = 128
_VALUE_STEP = 1 / 4
_EDGE = 0.382  # keeps edges off round numbers, where the last bit would decide


def nearest_step(u: Floats, n_steps: int) -> Floats:
    """Return which of n even steps each time is at, from 0."""
    return np.floor(u * (n_steps - 1) + _EDGE)


def rounded_times(u: Floats) -> Floats:
    return (nearest_step(u, _TIME_STEPS) + 0.5) / _TIME_STEPS


def rounded_values(y: Floats, sd: float) -> Floats:
    """If no standard deviation is known yet, these values give the scale, to the nearest power of two."""
    if not sd and not y.any():
        return y
    step = _VALUE_STEP * (sd or 2 ** np.rint(np.log2(np.abs(y).max())))
    return (np.floor(y / step) + 0.5) * step


def online_efficiency_bound(n_candidates: int, n_dimensions: int = 1) -> float:
    """Return Yang and Yao's lower bound on the batch estimator's integrated squared error over the online one's.

    Examples
    --------
    >>> round(loeve.online_efficiency_bound(10), 4)
    0.9819
    """
    count = whole_number(n_candidates, "n_candidates")
    d = whole_number(n_dimensions, "n_dimensions")
    ratio = (d + 4) / (d + 3)
    first = ratio ** (d + 2) * (d + 4) / (d + 2) - ratio ** (d + 4)
    second = ratio ** (2 * d + 4) * (d + 4) / (2 * d + 4) - ratio ** (d + 4)
    return 1 / (1 + (2 * d * first + 4 * second) / (d + 4) / count + d * first**2 / (d + 4) / count**2)


def match(centroids: Floats, bandwidth: float, exponent: float) -> tuple[Floats, Integers]:
    """Return a block's candidate bandwidths, and the old slot that each continues."""
    candidates = bandwidth * (np.arange(len(centroids), 0, -1) / len(centroids)) ** exponent
    return candidates, np.abs(candidates[:, None] - centroids).argmin(axis=1)


class Block(Protocol):
    """New data. Moments are at the even nodes of the unit cube."""

    size: float
    n_triples: float

    def moments(self, bandwidth: float, n_nodes: int, degree: int, is_rounded: bool) -> Floats: ...

    def rounded_around(self, pilot: Floats, sd: float) -> "Block":
        """Return the block with only its departures from the pilot rounded, which have this standard deviation."""

    def squares(self, pilot: Floats) -> tuple["Block", Floats | float]:
        """Return a block whose regression function, less the second result, is the variance around the pilot."""


@dataclass(frozen=True, eq=False)
class Track(Frozen):
    """One local polynomial fit's slots."""

    n_dimensions: int
    degree: int
    moments: Floats  # slots x nodes x moments
    powers: Floats  # slots x 4

    @staticmethod
    def empty(n_slots: int, n_nodes: int, d: int, degree: int) -> "Track":
        design = engine.monomials(d, degree)
        width = len(design) + sum(sum(powers) <= degree for powers in design)
        return Track(d, degree, np.zeros((n_slots, n_nodes**d, width)), np.zeros((n_slots, 4)))

    @property
    def n_nodes(self) -> int:
        return round(self.moments.shape[1] ** (1 / self.n_dimensions))

    @cached_property
    def fits(self) -> LocalFits:
        return LocalFits(self.moments[0], self.n_dimensions, self.degree)

    @cached_property
    def surface(self) -> Floats:
        rough_bandwidth = (self.powers[0, BIAS] / self.powers[0, CENTROID]) if self.powers[0, CENTROID] else _WIDEST
        return np.nan_to_num(self.fits.tame((self.n_nodes,) * self.n_dimensions, rough_bandwidth))

    def updated(self, block: Block, bandwidth: float, n_before: float) -> "Track":
        d = self.n_dimensions
        candidates, old = match(self.powers[:, CENTROID] / max(n_before, 1), bandwidth, 1 / (d + 3 + self.degree))
        moments = np.empty_like(self.moments)
        for slot, width in enumerate(candidates):
            before = self.moments[old[slot]]
            new = block.moments(width, self.n_nodes, self.degree, False)
            np.add(before, new, out=moments[slot])
            of_one_point = (_PEAK / width) ** d  # at most
            is_thin = (moments[slot, :, 0] < (FEWEST_SUBJECTS - _EDGE) * of_one_point) & (new[:, 0] != 0)
            if is_thin.any():
                new = block.moments(width, self.n_nodes, self.degree, True)
                moments[slot, is_thin] = before[is_thin] + new[is_thin]
        added = candidates[:, None] ** [1, 2, -d, -1] * [block.size, block.size, block.size, block.n_triples]
        return replace(self, moments=moments, powers=self.powers[old] + added)


def plug_in(n: float, d: int, curvature: float, variance: float) -> float:
    """Return the bandwidth of least asymptotic error for n independent points."""
    return float((d * ROUGHNESS**d * variance / (SECOND_MOMENT**2 * curvature * n)) ** (1 / (d + 4)))


@dataclass(frozen=True, eq=False)
class Regression:
    main: Track
    cubic: Track  # the pilot for the curvature
    linear: Track  # the pilot from which residuals are taken
    squares: Track  # their squares' regression
    n: float = 0.0
    n_in_pilots: float = 0.0
    variance: float = 0.0  # of the response around the regression function, averaged over the cube
    bandwidth: float = _WIDEST

    @staticmethod
    def empty(d: int, n_candidates: int) -> "Regression":
        n_candidates = whole_number(n_candidates, "n_candidates")
        if n_candidates > MAX_CANDIDATES:
            raise InputError(Option("n_candidates"), f" must be at most {MAX_CANDIDATES}, not {n_candidates}.")
        slots = n_candidates if d == 1 else _PILOT_SLOTS
        nodes = _PILOT_NODES[d - 1]
        cubic = Track.empty(slots, nodes, d, 3)
        linear = Track.empty(slots, nodes, d, 1)
        return Regression(Track.empty(n_candidates, GRID_NODES[d - 1], d, 1), cubic, linear, linear)

    def emptied(self) -> "Regression":
        return Regression.empty(self.d, len(self.main.powers))

    @property
    def d(self) -> int:
        return self.main.n_dimensions

    @cached_property
    def laplacian(self) -> Floats:
        """At the pilots' nodes, and NaN where too few data are near."""
        fits = self.cubic.fits
        powers = np.array(engine.monomials(self.d, 1))
        pure_squares = np.flatnonzero((powers == 2).any(axis=1))
        return np.where(fits.inflation < 1e3, 2 * fits.coefficients[:, pure_squares].sum(axis=1), np.nan)

    @property
    def curvature(self) -> float:
        """The mean of the squared Laplacian over the data, away from the edges."""
        nodes = grid_points(self.cubic.n_nodes, self.d)
        used = (np.abs(nodes - 0.5) < 0.46).all(axis=1) & ~np.isnan(self.laplacian)
        density = self.cubic.fits.mass[used]
        return float(self.laplacian[used] ** 2 @ density / density.sum()) if used.any() else 0.0

    def updated(
        self, block: Block, run_pilots: bool, rule: Callable[[float, int, float, float], float] = plug_in
    ) -> "Regression":
        if not block.size:
            return self
        state = self
        n = self.n + block.size
        d = self.d
        if run_pilots or not self.n:
            before = self.n_in_pilots
            wide, narrow = (_PILOT_CONSTANT * (before + block.size) ** (-1 / (d + order)) for order in (6, 4))
            linear = self.linear.updated(block, narrow, before)
            residual_block, excess = block.squares(linear.surface)
            squares = self.squares.updated(residual_block, narrow, before)
            variance = max(float(np.mean(squares.surface - excess)), 0)
            variance = self.variance + block.size / (before + block.size) * (variance - self.variance)
            cubic = self.cubic.updated(block, wide, before)
            state = replace(
                self, cubic=cubic, linear=linear, squares=squares, n_in_pilots=before + block.size, variance=variance
            )

        curvature = state.curvature
        bandwidth = rule(n, d, curvature, state.variance) if curvature > 0 else _WIDEST
        widest = self.bandwidth if d == 1 and self.n >= _SETTLED_POINTS else _WIDEST
        bandwidth = min(max(bandwidth, 1 / (self.main.n_nodes - 1)), widest)
        block = block.rounded_around(state.linear.surface, state.variance**0.5)
        return replace(state, main=self.main.updated(block, bandwidth, self.n), n=n, bandwidth=bandwidth)

    def mean_power(self, power: int) -> float:
        """Return the paper's rho: the average over the data of a power of their pseudo-bandwidths."""
        return float(self.main.powers[0, power] / self.n)

    def value(self, u: Floats) -> Floats:
        return interpolate(self.main.surface, u)

    def bias(self, u: Floats) -> Floats:
        laplacian = np.nan_to_num(fill_from_neighbours(self.laplacian.reshape((self.cubic.n_nodes,) * self.d)))
        return SECOND_MOMENT / 2 * self.mean_power(BIAS) * interpolate(laplacian, u)

    def inverse_density(self, u: Floats) -> Floats:
        """Return 1 / f, raised near edges as the fit's variance is. An empty window counts as holding one point."""
        fits = self.main.fits
        of_one_point = self.n * (self.bandwidth / _PEAK) ** self.d
        inverse = np.where(fits.singular, of_one_point, np.minimum(self.n * fits.influence[:, 0], of_one_point))
        return interpolate(inverse.reshape(self.main.surface.shape), u)

    def local_variance(self, u: Floats, response_variance: Floats) -> Floats:
        """Return the part of the estimate's variance that independent points would give."""
        return ROUGHNESS**self.d * response_variance * self.mean_power(VARIANCE) * self.inverse_density(u) / self.n


class Points:
    def __init__(self, u: Floats, y: Floats, round_values: Callable[[], Floats]) -> None:
        """The rows are in a fixed order. Their values are rounded only if some window needs that."""
        self._u = u
        self._y = y
        self._round_values = round_values
        self._totals = np.c_[np.ones(len(y)), y]
        self.size = float(len(y))
        self.n_triples = 0.0

    @staticmethod
    def of(u: Floats, y: Floats, sd: float) -> "Points":
        order = np.lexsort((y, *u.T[::-1]))  # so that the order of the rows changes no bit
        return Points(u[order], y[order], lambda: rounded_values(y[order], sd))

    @cached_property
    def _rounded(self) -> tuple[Floats, Floats]:
        return rounded_times(self._u), np.c_[self._totals[:, 0], self._round_values()]

    def moments(self, bandwidth: float, n_nodes: int, degree: int, is_rounded: bool) -> Floats:
        u, totals = self._rounded if is_rounded else (self._u, self._totals)
        nodes = grid_points(n_nodes, u.shape[1])
        if degree == 1 and u.shape[1] == 1:
            return engine.running_sums(u[:, 0], totals, nodes[:, 0], bandwidth)
        return engine.point_sums(u, totals, nodes, bandwidth, False, degree, False, 1)

    def rounded_around(self, pilot: Floats, sd: float) -> "Points":
        def rounded() -> Floats:
            residuals = self._y - interpolate(pilot, self._u)
            return interpolate(pilot, rounded_times(self._u)) + rounded_values(residuals, sd)

        return Points(self._u, self._y, rounded)

    def squares(self, pilot: Floats) -> tuple["Points", float]:
        fitted = interpolate(pilot, self._u)
        return Points(self._u, (self._y - fitted) ** 2, lambda: (self._round_values() - fitted) ** 2), 0
