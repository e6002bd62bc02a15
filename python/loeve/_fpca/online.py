"""Yang and Yao's online mean and covariance."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._checks import Floats, check_output_size, one_of, thread_count, whole_number
from .._curves.curves import Curves
from .._engine import engine
from .._local.binned import PAIR_NODES, bin_lags, noise_from_lags, require_several_lags
from .._local.online import ROUGHNESS, SECOND_MOMENT, TRIPLES, Points, Regression, plug_in
from .._local.online_regression import OnlineEstimate
from .._local.sums import grid_points, interpolate
from .._results import Frozen
from .._saving import Saveable
from .result import FPCA
from .stream import Tally
from .surface import surface_model
from .training import Estimate, Selection

_DESIGNS = ("auto", "sparse", "dense")
_DENSE_VISITS = 20


class _Pairs:
    """The ordered pairs of each subject's residuals, with their product as the response."""

    def __init__(self, argument: tuple[Any, ...], size: float, n_triples: float, n_threads: int) -> None:
        self._argument, self.size, self.n_triples, self._n_threads = argument, size, n_triples, n_threads

    def moments(self, bandwidth: float, n_nodes: int, degree: int) -> Floats:
        return engine.pair_sums(self._argument, n_nodes, bandwidth, False, degree, False, self._n_threads)

    def squares(self, pilot: Floats) -> tuple["_Pairs", Floats]:
        offsets, time, residuals, *scales = self._argument
        return _Pairs((offsets, time, residuals**2, *scales), self.size, self.n_triples, self._n_threads), pilot**2


@dataclass(frozen=True, eq=False)
class _State(Frozen):
    tally: Tally
    design: str
    pilot_blocks: int | None
    mean: Regression
    covariance: Regression
    lags: Floats  # the residuals' pairs by lag, for the noise
    n_blocks: int = 0

    def total_variance(self, u: Floats) -> Floats:
        """Return V(t), the variance of a measurement."""
        return interpolate(self.mean.squares.surface, u).clip(self.mean.variance / 100)

    def curve_variance(self, u: Floats) -> Floats:
        return self.covariance.value(np.c_[u, u]).clip(0, self.total_variance(u))

    def product_variances(self, s: Floats, t: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the paper's V1(s, t), V2(s, t), V2(t, s) and V3(s, t), as they are for Gaussian data."""
        square = self.covariance.value(np.c_[s, t]) ** 2
        (total_s, total_t), (curve_s, curve_t) = map(self.total_variance, (s, t)), map(self.curve_variance, (s, t))
        return (
            total_s * total_t + square,
            total_s * curve_t + square,
            total_t * curve_s + square,
            curve_s * curve_t + square,
        )


def _dense_mean_rule(state: _State, n: float, d: int, curvature: float, variance: float) -> float:
    between_curves = max(variance - noise_from_lags(state.lags), 0)
    return plug_in(n, d, curvature, variance + between_curves / ROUGHNESS)


def _dense_covariance_rule(state: _State, n: float, d: int, curvature: float, variance: float) -> float:
    _, second, _, third = (float(part.mean()) for part in state.product_variances(*grid_points(15, 2).T[:, :, None]))
    cubic = [SECOND_MOMENT**2 * curvature, 0, 0, 0, -2 * third, -2 * ROUGHNESS * second, -2 * ROUGHNESS**2 * variance]
    return float(np.abs(np.roots(cubic)).max()) * n ** (-1 / 6)  # by Cauchy, the positive root is the largest


@dataclass(init=False, eq=False, repr=False)
class OnlineFPCA(Saveable, kind="online_fpca"):
    """A local linear mean and covariance in constant memory, with plug-in bandwidths that shrink as blocks arrive.

    **A subject must arrive whole**, in one block. Visits that come later count as another subject's, and their
    covariance with the earlier ones is lost.

    Parameters
    ----------
    domain
        (start, end): the times that the stream takes.
    n_candidates, pilot_blocks
        As in `OnlineLocalLinear`.
    design
        The paper's bandwidth rule: "sparse" or "dense". "auto" is dense while subjects average 20 visits or more.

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

    _state: _State

    def __init__(
        self, domain: Any, *, n_candidates: int = 10, design: str = "auto", pilot_blocks: int | None = None
    ) -> None:
        one_of(design, "design", _DESIGNS)
        pilot_blocks = None if pilot_blocks is None else whole_number(pilot_blocks, "pilot_blocks")
        mean, covariance = Regression.empty(1, n_candidates), Regression.empty(2, n_candidates)
        self._state = _State(Tally.on(domain), design, pilot_blocks, mean, covariance, np.zeros((PAIR_NODES, 6)))

    def update(self, curves: Curves, *, n_threads: int | None = None) -> "OnlineFPCA":
        """Take a block of whole subjects, and return this stream. A refused or interrupted block changes nothing."""
        old, threads = self._state, thread_count(n_threads)
        tally, (offsets, time, value, (start, length), _) = old.tally.admit(curves)
        u, y = np.clip((time - start) / length, 0, 1), value - tally.offset
        run_pilots = old.pilot_blocks is None or old.n_blocks < old.pilot_blocks
        is_dense = old.design == "dense" or (
            old.design == "auto" and tally.n_observations >= _DENSE_VISITS * tally.n_subjects
        )

        mean = old.mean.updated(
            Points(u[:, None], y), run_pilots, partial(_dense_mean_rule, old) if is_dense else plug_in
        )
        # A block's residuals are from the mean as it stands now, and are never revised.
        residuals = offsets, u, y - mean.value(u[:, None]), (0, 1), (0, 1)
        lags = old.lags + bin_lags(residuals)
        state = replace(old, tally=tally, mean=mean, lags=lags, n_blocks=old.n_blocks + bool(len(y)))

        pairs = _Pairs(residuals, tally.n_pairs - old.tally.n_pairs, tally.n_triples - old.tally.n_triples, threads)
        rule = partial(_dense_covariance_rule, state) if is_dense else plug_in
        self._state = replace(state, covariance=old.covariance.updated(pairs, run_pilots, rule))
        return self

    def fit(self, *, n_components: int | None = None, variance_explained: float = 0.99) -> FPCA:
        """Return the FPCA of all subjects so far."""
        state, tally, selection = self._state, self._state.tally, Selection(n_components, variance_explained)
        tally.require_data()
        if plain := tally.stand_in():
            return tally.result(plain, selection)
        require_several_lags(state.lags)
        surfaces = state.mean.main.surface, state.covariance.main.surface
        model = surface_model(*surfaces, noise_from_lags(state.lags), tally.n_subjects).finished(tally.offset, 1)
        details = {
            "mean_bandwidth": state.mean.bandwidth * tally.domain.length,
            "covariance_bandwidth": state.covariance.bandwidth * tally.domain.length,
        }
        return tally.result(Estimate("online local linear smoothing", model, details=details), selection)

    def mean_interval(self, t: Any, *, level: float = 0.95) -> OnlineEstimate:
        """Return the mean with the pointwise intervals of the paper's Theorem 1."""
        state, tally, domain = self._state, self._state.tally, self._state.tally.domain
        tally.require_data()
        times = domain.read(t)
        u, mean = domain.to_unit(times)[:, None], state.mean
        variance = mean.local_variance(u, state.total_variance(u)) + state.curve_variance(u) * tally.n_pairs / mean.n**2
        value, bandwidth = tally.offset + mean.value(u), np.array([mean.bandwidth * domain.length])
        return OnlineEstimate.of(domain.axis.restore(times), value, mean.bias(u), variance, level, bandwidth)

    def covariance_interval(self, s: Any, t: Any = None, *, level: float = 0.95) -> OnlineEstimate:
        """Return the covariance with the pointwise intervals of the paper's Theorem 2, with shape (S, T)."""
        state, tally, domain = self._state, self._state.tally, self._state.tally.domain
        tally.require_data()
        require_several_lags(state.lags)
        times = domain.read(s, "s"), domain.read(s if t is None else t)
        check_output_size(len(times[0]), len(times[1]), 16, remedy="Ask for fewer times.")
        first, second = (u.reshape(-1, 1) for u in np.meshgrid(*map(domain.to_unit, times), indexing="ij"))
        both, covariance = np.c_[first, second], state.covariance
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
            doubling * local + v3 * tally.n_quadruples / covariance.n**2,
        )
        value, bias, variance = (part.reshape(len(times[0]), len(times[1])) for part in parts)
        bandwidth = np.full(2, covariance.bandwidth * domain.length)
        return OnlineEstimate.of(tuple(map(domain.axis.restore, times)), value, bias, variance, level, bandwidth)

    def __repr__(self) -> str:
        tally = self._state.tally
        return f"OnlineFPCA({tally.domain}, {self._state.n_blocks} blocks, {tally.n_subjects} subjects)"
