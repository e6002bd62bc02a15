"""Yang and Yao's online mean and covariance."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size, one_of, thread_count, whole_number
from .._base.frozen import Frozen
from .._data.curves import Curves, data_of
from .._data.storage import Rows
from .._engine import engine
from .._estimation.estimator import Estimate
from .._fits.driver import Selection
from .._fits.fpca import FPCA
from .._local.binned import PAIR_NODES, bin_lags, noise_from_lags, require_several_lags
from .._local.sums import grid_points, interpolate
from .._smoothers.pace import Pace
from .._smoothers.surface import SmoothingOptions, surface_process
from .online_regression import OnlineEstimate
from .recursion import (
    GRID_NODES,
    ROUGHNESS,
    SECOND_MOMENT,
    TRIPLES,
    Points,
    Regression,
    nearest_step,
    plug_in,
    rounded_times,
    rounded_values,
)
from .stream import FEWEST_SUBJECTS, Stream, require_enough
from .summary import StreamSummary, count_tuples

_DESIGNS = ("auto", "sparse", "dense")
_DENSE_VISITS = 20
# At the best bandwidth a surface's squared bias is half its variance, and the pilot finds little of that on a ridge.
_FOR_BIAS = 1.5**0.5


class _Pairs:
    """The ordered pairs of each subject's residuals, with their product as the response."""

    def __init__(self, residuals: Rows, rounded: Floats, n_threads: int) -> None:
        self._residuals = residuals
        self._rounded = rounded
        self._n_threads = n_threads
        self.size, self.n_triples, _ = count_tuples(residuals)

    def moments(self, bandwidth: float, n_nodes: int, degree: int, is_rounded: bool) -> Floats:
        rows = self._residuals
        if is_rounded:
            rows = Rows(rows.offsets, rounded_times(rows.time), self._rounded)
        return engine.pair_sums(rows.argument, n_nodes, bandwidth, False, degree, False, self._n_threads)

    def rounded_around(self, pilot: Floats, sd: float) -> "_Pairs":
        return self  # a product's noise is as large as the product

    def squares(self, pilot: Floats) -> tuple["_Pairs", Floats]:
        squares = replace(self._residuals, value=self._residuals.value**2)
        return _Pairs(squares, self._rounded**2, self._n_threads), pilot**2


@dataclass(frozen=True, eq=False)
class OnlineState(Frozen):
    summary: StreamSummary
    design: str
    pilot_blocks: int | None
    mean: Regression
    covariance: Regression
    lags: Floats  # the residuals' pairs by lag, for the noise
    # The rows of the first few subjects. They are taken again as one block, so that no constant is one subject's.
    opening: Rows | None
    sd: float = 0.0  # the opening values' standard deviation
    n_blocks: int = 0

    def reopened(self, summary: StreamSummary, rows: Rows) -> "OnlineState":
        """Return the state before any block, with the constants of these rows."""
        return replace(
            self,
            summary=summary.centred(),
            mean=self.mean.emptied(),
            covariance=self.covariance.emptied(),
            lags=np.zeros_like(self.lags),
            opening=rows if summary.n_subjects < FEWEST_SUBJECTS else None,
            sd=float(rows.value.std()),
        )

    def with_rows(self, rows: Rows, n_threads: int) -> "OnlineState":
        """The summary has the rows already."""
        summary = self.summary
        u = rows.time[:, None]
        y = rows.value - self.summary.offset
        run_pilots = self.pilot_blocks is None or self.n_blocks < self.pilot_blocks
        is_dense = self.design == "dense" or (
            self.design == "auto" and summary.n_observations >= _DENSE_VISITS * summary.n_subjects
        )
        points = Points.of(u, y, self.sd)
        mean = self.mean.updated(points, run_pilots, partial(_dense_mean_rule, self) if is_dense else plug_in)

        # A block's residuals are from the mean as it stands now, and are never revised.
        residuals = replace(rows, value=y - mean.value(u))
        # Linear binning would keep a lone pair's exact lag.
        at_nodes = replace(residuals, time=nearest_step(rows.time, PAIR_NODES) / (PAIR_NODES - 1))
        state = replace(self, mean=mean, lags=self.lags + bin_lags(at_nodes.argument), n_blocks=self.n_blocks + 1)

        pairs = _Pairs(residuals, rounded_values(residuals.value, mean.variance**0.5), n_threads)
        rule = partial(_dense_covariance_rule, state) if is_dense else plug_in
        if summary.design_summary:
            summary = replace(summary, design_summary=summary.design_summary.recentred())
        return replace(state, summary=summary, covariance=self.covariance.updated(pairs, run_pilots, rule))

    def total_variance(self, u: Floats) -> Floats:
        """Return V(t), the variance of a measurement."""
        return interpolate(self.mean.squares.surface, u).clip(self.mean.variance / 100)

    def curve_variance(self, u: Floats) -> Floats:
        return self.covariance.value(np.c_[u, u]).clip(0, self.total_variance(u))

    def product_variances(self, s: Floats, t: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the paper's V1(s, t), V2(s, t), V2(t, s) and V3(s, t), as they are for Gaussian data."""
        square = self.covariance.value(np.c_[s, t]) ** 2
        total_s, total_t = map(self.total_variance, (s, t))
        curve_s, curve_t = map(self.curve_variance, (s, t))
        return (
            total_s * total_t + square,
            total_s * curve_t + square,
            total_t * curve_s + square,
            curve_s * curve_t + square,
        )


def _dense_mean_rule(state: OnlineState, n: float, d: int, curvature: float, variance: float) -> float:
    between_curves = max(variance - noise_from_lags(state.lags), 0)
    return plug_in(n, d, curvature, variance + between_curves / ROUGHNESS)


def _dense_covariance_rule(state: OnlineState, n: float, d: int, curvature: float, variance: float) -> float:
    _, second, _, third = (float(part.mean()) for part in state.product_variances(*grid_points(15, 2).T[:, :, None]))
    cubic = [SECOND_MOMENT**2 * curvature, 0, 0, 0, -2 * third, -2 * ROUGHNESS * second, -2 * ROUGHNESS**2 * variance]
    return float(np.abs(np.roots(cubic)).max()) * n ** (-1 / 6)  # by Cauchy, the positive root is the largest


@dataclass(init=False, eq=False, repr=False)
class OnlineFPCA(Stream[OnlineState]):
    """A local linear mean and covariance in constant memory, with plug-in bandwidths that shrink as blocks arrive.

    **A subject must arrive once and whole**, in one block. `save` keeps no exact time or value.

    Parameters
    ----------
    domain
        (start, end): the times that the stream takes.
    n_candidates, pilot_blocks
        As in `OnlineLocalLinear`.
    design
        The paper's bandwidth rule: "sparse" or "dense". "auto" is dense while subjects average 20 visits or more.
    robust
        "auto" sets each block's plainly wrong rows aside with a warning, True without one, and False not at all.
    check_ids
        Whether to refuse a block in which many ids recur.

    References
    ----------
    Yang and Yao (2023). Online estimation for functional data. JASA 118, 1630-1644.

    Examples
    --------
    >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
    >>> stream = loeve.OnlineFPCA((0, 5200))
    >>> for ids in np.array_split(curves.ids, 6):
    ...     _ = stream.update(curves.select(ids))
    >>> stream.fit().n_subjects
    312
    """

    _state: OnlineState

    def __init__(
        self,
        domain: Any,
        *,
        n_candidates: int = 10,
        design: str = "auto",
        pilot_blocks: int | None = None,
        robust: bool | str = "auto",
        check_ids: bool = True,
    ) -> None:
        design = one_of(design, "design", _DESIGNS)
        pilot_blocks = None if pilot_blocks is None else whole_number(pilot_blocks, "pilot_blocks")
        mean = Regression.empty(1, n_candidates)
        covariance = Regression.empty(2, n_candidates)
        summary = StreamSummary.on(domain, check_ids, robust)
        no_rows = Rows(np.zeros(1, np.int64), np.empty(0), np.empty(0))
        self._state = OnlineState(summary, design, pilot_blocks, mean, covariance, np.zeros((PAIR_NODES, 2)), no_rows)

    def update(self, curves: Curves, *, n_threads: int | None = None) -> "OnlineFPCA":
        """Take a block of whole subjects, and return this stream. A refused or interrupted block changes nothing."""
        with self._lock:
            threads = thread_count(n_threads)
            summary, rows = self._state.summary.admit(data_of(curves))
            state = replace(self._state, summary=summary)
            if len(rows.value):
                if state.opening is not None:
                    rows = state.opening + rows
                    state = state.reopened(summary, rows)
                state = state.with_rows(rows, threads)
            self._state = state
        return self

    def _protected(self) -> "OnlineFPCA":
        state = self._state
        require_enough(state.summary.n_subjects, "subjects")
        design_summary = state.summary.design_summary and state.summary.design_summary.protected()
        return self._with(replace(state, summary=replace(state.summary, design_summary=design_summary)))

    def fit(self, *, n_components: int | None = None, variance_explained: float = 0.99) -> FPCA:
        """Return the FPCA of all subjects so far."""
        state = self._state
        selection = Selection(n_components, variance_explained)
        summary = state.summary
        summary.require_data()
        plain = summary.fallback_estimate()
        if plain:
            return summary.result(plain, selection)
        require_several_lags(state.lags)
        surfaces = state.mean.main.surface, state.covariance.main.surface
        process = surface_process(*surfaces, noise_from_lags(state.lags), summary.n_subjects).finished(
            summary.offset, 1
        )
        details = {
            "mean_bandwidth": state.mean.bandwidth * summary.domain.length,
            "covariance_bandwidth": state.covariance.bandwidth * summary.domain.length,
        }
        widths = details["mean_bandwidth"], details["covariance_bandwidth"]
        tuned = Pace(SmoothingOptions(*widths, "epanechnikov", GRID_NODES[0], may_widen=True))
        estimate = Estimate("online local linear smoothing", process, details=details, tuned=tuned)
        return summary.result(estimate, selection)

    def mean_interval(self, t: Any, *, level: float = 0.95) -> OnlineEstimate:
        """Return the mean with the pointwise intervals of the paper's Theorem 1."""
        state = self._state
        summary = state.summary
        domain = state.summary.domain
        summary.require_data()
        times = domain.read(t).values
        u = domain.to_unit(times)[:, None]
        mean = state.mean
        variance = (
            mean.local_variance(u, state.total_variance(u)) + state.curve_variance(u) * summary.n_pairs / mean.n**2
        )
        value = summary.offset + mean.value(u)
        bandwidth = np.array([mean.bandwidth * domain.length])
        return OnlineEstimate.of(domain.axis.restore(times), value, mean.bias(u), variance, level, bandwidth)

    def covariance_interval(self, s: Any, t: Any = None, *, level: float = 0.95) -> OnlineEstimate:
        """Return the covariance with the intervals of the paper's Theorem 2, widened for bias, with shape (S, T)."""
        state = self._state
        summary = state.summary
        domain = state.summary.domain
        summary.require_data()
        require_several_lags(state.lags)
        times = domain.read(s, "s").values, domain.read(s if t is None else t).values
        check_output_size(len(times[0]), len(times[1]), 16, remedy="Ask for fewer times.")
        first, second = (u.reshape(-1, 1) for u in np.meshgrid(*map(domain.to_unit, times), indexing="ij"))
        both = np.c_[first, second]
        covariance = state.covariance
        v1, v2_first, v2_second, v3 = state.product_variances(first, second)
        shared_row = v2_first * state.mean.inverse_density(first) + v2_second * state.mean.inverse_density(second)
        local = (
            covariance.local_variance(both, v1)
            + ROUGHNESS * covariance.main.powers[0, TRIPLES] * shared_row / covariance.n**2
        )
        # On the diagonal each pair counts twice. The theorem's step is spread here over the windows' overlap.
        doubling = 1 + np.maximum(1 - np.abs(first - second)[:, 0] / covariance.bandwidth, 0)
        parts = (
            covariance.value(both),
            covariance.bias(both),
            doubling * local + v3 * summary.n_quadruples / covariance.n**2,
        )
        value, bias, variance = (part.reshape(len(times[0]), len(times[1])) for part in parts)
        bandwidth = np.full(2, covariance.bandwidth * domain.length)
        return OnlineEstimate.of(
            tuple(map(domain.axis.restore, times)), value, bias, variance, level, bandwidth, _FOR_BIAS
        )

    def __repr__(self) -> str:
        summary = self._state.summary
        return f"OnlineFPCA({summary.domain}, {self._state.n_blocks} blocks, {summary.n_subjects} subjects)"
