"""Local linear regression on a stream of blocks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.checks import Floats, checked_robust, normal_quantile, whole_number
from .._base.frozen import Frozen
from .._base.messages import InputError, Option, Row
from .._data.columns import read_cells
from .._data.times import TimeAxis, read_times
from .._local.points import as_points, complete_rows, is_matrix, read_xy, refuse_far_values
from .._local.sums import grid_points, interpolate
from .recursion import Points, Regression
from .stream import FEWEST_SUBJECTS, Stream, require_enough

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
    def of(
        at: Any, value: Floats, bias: Floats, variance: Floats, level: float, bandwidth: Floats, widening: float = 1
    ) -> "OnlineEstimate":
        # At a good bandwidth the bias is about half the standard error. A far larger one is the pilot's own error.
        half = widening * normal_quantile(level) * np.sqrt(variance)
        bias = np.clip(bias, -2 * np.sqrt(variance), 2 * np.sqrt(variance))
        return OnlineEstimate(at, value, np.sqrt(variance), value - bias - half, value - bias + half, bandwidth)

    def __repr__(self) -> str:
        return f"OnlineEstimate({self.value.size} points, bandwidth {np.array2string(self.bandwidth, precision=4)})"


@dataclass(frozen=True, eq=False)
class RegressionState(Frozen):
    low: Floats
    high: Floats
    axis: TimeAxis
    pilot_blocks: int | None
    regression: Regression
    # The first few points, with their values in a last column. They are taken again as one block, so that no constant
    # is one point's.
    opening: Floats | None
    offset: float = 0.0  # the opening values' mean, taken from every value so that sums do not cancel
    sd: float = 0.0  # and their standard deviation
    n_blocks: int = 0
    n_dropped: int = 0

    def with_points(self, u: Floats, y: Floats) -> "RegressionState":
        state = self
        if self.opening is not None:
            opening = np.r_[self.opening, np.c_[u, y]]
            u = opening[:, :-1]
            y = opening[:, -1]
            ascending = np.sort(y)  # so that the order of the rows changes no bit
            state = replace(
                self,
                regression=self.regression.emptied(),
                opening=opening if len(y) < FEWEST_SUBJECTS else None,
                offset=float(ascending.mean()),
                sd=float(ascending.std()),
            )
        y = y - state.offset
        run_pilots = self.pilot_blocks is None or self.n_blocks < self.pilot_blocks
        regression = state.regression.updated(Points.of(u, y, state.sd), run_pilots)
        return replace(state, regression=regression, n_blocks=self.n_blocks + 1)

    def to_unit(self, points: Floats, label: str) -> Floats:
        outside = ((points < self.low) | (points > self.high)).any(axis=1)
        if outside.any():
            row = int(outside.argmax())
            shown = ", ".join(map(self.axis.show, points[row]))
            raise InputError(f"{label} has {shown}", Row(row), ", outside the domain.")
        return (points - self.low) / (self.high - self.low)


@dataclass(init=False, eq=False, repr=False)
class OnlineLocalLinear(Stream[RegressionState]):
    """Local linear regression in constant memory, with a plug-in bandwidth that shrinks as blocks arrive.

    Parameters
    ----------
    domain
        (start, end), or one such pair for each of up to three coordinates. A single one may be dates or durations.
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

    _state: RegressionState

    def __init__(self, domain: Any, *, n_candidates: int = 10, pilot_blocks: int | None = None) -> None:
        axis = TimeAxis() if is_matrix(domain) else read_times(read_cells(domain, Option("domain"))).axis
        ends = as_points(domain, "domain", 2) if axis.kind == "number" else as_points(domain, "domain", 1, axis).T
        if not 1 <= len(ends) <= 3 or ends.shape[1] != 2 or (ends[:, 0] >= ends[:, 1]).any():
            raise InputError(Option("domain"), " must be (start, end) with start < end, or up to three such pairs.")
        pilot_blocks = None if pilot_blocks is None else whole_number(pilot_blocks, "pilot_blocks")
        low, high = ends.T.copy()
        d = len(ends)
        regression = Regression.empty(d, n_candidates)
        no_points = np.empty((0, d + 1))
        self._state = RegressionState(low, high, axis, pilot_blocks, regression, no_points)

    @property
    def n_dropped(self) -> int:
        """The number of rows that were left out for a missing x or y."""
        return self._state.n_dropped

    def update(self, x: Any, y: Any, *, robust: bool | str = "auto") -> "OnlineLocalLinear":
        """Take a block of points, and return this stream. A refused or interrupted block changes nothing.

        `robust` is as in `local_linear`.
        """
        with self._lock:
            state = self._state
            points, values, _ = read_xy(x, y, len(state.low), state.axis)
            u, kept = complete_rows(state.to_unit(points, "x"), values)
            if np.abs(kept).max(initial=0) > _LARGEST_VALUE:
                raise InputError("y has values too large to square. Change their unit.")
            if checked_robust(robust) is not False:
                refuse_far_values(points, values)
            state = replace(state, n_dropped=state.n_dropped + len(values) - len(kept))
            self._state = state.with_points(u, kept) if len(kept) else state
        return self

    def _protected(self) -> "OnlineLocalLinear":
        state = self._state
        require_enough(int(state.regression.n), "points")
        return self._with(state)

    def estimate(self, at: Any = None, *, level: float = 0.95) -> OnlineEstimate:
        """Return the estimate at points in the domain. The default is the grid that it is kept on."""
        state = self._state
        regression = state.regression
        if not regression.n:
            raise InputError("The stream has no data yet. Call update(x, y) first.")
        if at is None:
            u = grid_points(regression.main.n_nodes, regression.d)
            points = state.low + (state.high - state.low) * u
        else:
            points = as_points(at, "at", regression.d, state.axis)
            u = state.to_unit(points, "at")
        variance = regression.local_variance(
            u, interpolate(regression.squares.surface, u).clip(regression.variance / 100)
        )
        value = state.offset + regression.value(u)
        bandwidth = regression.bandwidth * (state.high - state.low)
        at = state.axis.restore(points[:, 0] if regression.d == 1 else points)
        return OnlineEstimate.of(at, value, regression.bias(u), variance, level, bandwidth)

    def __repr__(self) -> str:
        return f"OnlineLocalLinear({self._state.n_blocks} blocks, {self._state.regression.n:.0f} points)"
