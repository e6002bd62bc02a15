"""Local linear regression on a stream of blocks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import Floats, normal_quantile, whole_number
from .._curves.columns import finite_vector
from .._results import Frozen
from .._saving import Saveable
from .online import Points, Regression
from .sums import as_points, grid_points, interpolate

_LARGEST_VALUE = 1e120


@dataclass(frozen=True, eq=False, repr=False)
class OnlineEstimate(Frozen):
    """An online estimate with pointwise intervals.

    Attributes
    ----------
    at
        The points.
    value, sd
        The estimate and its asymptotic standard error.
    lower, upper
        The interval, centred on the estimate less its estimated bias.
    bandwidth : (d,)
        The current bandwidth, in each coordinate's unit.
    """

    at: Any
    value: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    bandwidth: Floats

    @staticmethod
    def of(at: Any, value: Floats, bias: Floats, variance: Floats, level: float, bandwidth: Floats) -> "OnlineEstimate":
        # At a good bandwidth the bias is about half the standard error. A far larger one is the pilot's own error.
        half, bias = (
            normal_quantile(level) * np.sqrt(variance),
            np.clip(bias, -2 * np.sqrt(variance), 2 * np.sqrt(variance)),
        )
        return OnlineEstimate(at, value, np.sqrt(variance), value - bias - half, value - bias + half, bandwidth)

    def __repr__(self) -> str:
        return f"OnlineEstimate({self.value.size} points, bandwidth {np.array2string(self.bandwidth, precision=4)})"


@dataclass(frozen=True, eq=False)
class _State(Frozen):
    low: Floats
    high: Floats
    pilot_blocks: int | None
    regression: Regression
    offset: float = 0.0  # the first block's mean, taken from every value so that sums do not cancel
    n_blocks: int = 0


@dataclass(init=False, eq=False, repr=False)
class OnlineLocalLinear(Saveable, kind="online_local_linear"):
    """Local linear regression in constant memory, with a plug-in bandwidth that shrinks as blocks arrive.

    Parameters
    ----------
    domain
        (start, end), or one such pair for each of up to three coordinates.
    n_candidates
        L, the number of bandwidths whose sums are kept. `online_efficiency_bound` gives the price of a small one.
    pilot_blocks
        Stop the pilot fits behind the bandwidth after this many blocks, to save time. The default never does.

    References
    ----------
    Yang and Yao (2023). Online estimation for functional data. JASA 118, 1630-1644.

    Examples
    --------
    >>> stream, x = loeve.OnlineLocalLinear((0, 1)), np.linspace(0, 1, 50)
    >>> stream.update(x, 2 * x).update(x, 2 * x).estimate([0.25]).value
    array([0.5])
    """

    _state: _State

    def __init__(self, domain: Any, *, n_candidates: int = 10, pilot_blocks: int | None = None) -> None:
        ends = as_points(domain, "domain", 2)
        if not 1 <= len(ends) <= 3 or (ends[:, 0] >= ends[:, 1]).any():
            raise ValueError("domain must be (start, end) with start < end, or up to three such pairs.")
        pilot_blocks = None if pilot_blocks is None else whole_number(pilot_blocks, "pilot_blocks")
        self._state = _State(
            ends[:, 0].copy(), ends[:, 1].copy(), pilot_blocks, Regression.empty(len(ends), n_candidates)
        )

    def update(self, x: Any, y: Any) -> "OnlineLocalLinear":
        """Take a block of points, and return this stream. A refused or interrupted block changes nothing."""
        state = self._state
        u, values = self._unit(x, "x"), finite_vector(y, "y")
        if len(u) != len(values):
            raise ValueError(f"x has {len(u)} rows, but y has {len(values)}.")
        if np.abs(values).max(initial=0) > _LARGEST_VALUE:
            raise ValueError("y has values too large to square. Change their unit.")
        if len(values):
            offset = state.offset if state.n_blocks else float(np.sort(values).mean())
            run_pilots = state.pilot_blocks is None or state.n_blocks < state.pilot_blocks
            regression = state.regression.updated(Points(u, values - offset), run_pilots)
            self._state = replace(state, regression=regression, offset=offset, n_blocks=state.n_blocks + 1)
        return self

    def estimate(self, at: Any = None, *, level: float = 0.95) -> OnlineEstimate:
        """Return the estimate at points in the domain. The default is the grid that it is kept on."""
        state, regression = self._state, self._state.regression
        if not regression.n:
            raise ValueError("The stream has no data yet. Call update(x, y) first.")
        u = grid_points(regression.main.n_nodes, regression.d) if at is None else self._unit(at, "at")
        points = state.low + (state.high - state.low) * u
        variance = regression.local_variance(
            u, interpolate(regression.squares.surface, u).clip(regression.variance / 100)
        )
        value, bandwidth = state.offset + regression.value(u), regression.bandwidth * (state.high - state.low)
        return OnlineEstimate.of(
            points[:, 0] if regression.d == 1 else points, value, regression.bias(u), variance, level, bandwidth
        )

    def _unit(self, data: Any, label: str) -> Floats:
        low, high = self._state.low, self._state.high
        points = as_points(data, label, len(low))
        outside = ((points < low) | (points > high)).any(axis=1)
        if outside.any():
            row = outside.argmax()
            raise ValueError(f"{label} has {points[row].tolist()} in row {row} (counting from 0), outside the domain.")
        return (points - low) / (high - low)

    def __repr__(self) -> str:
        return f"OnlineLocalLinear({self._state.n_blocks} blocks, {self._state.regression.n:.0f} points)"
