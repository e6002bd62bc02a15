"""A mergeable summary of curves, from which a local linear FPCA can be fitted at any time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._base.checks import thread_count
from .._base.foreign import as_data
from .._base.messages import InputError, InputTypeError, warn
from .._data.curves import Curves, data_of
from .._data.ids import stable_hashes
from .._estimation.estimator import Estimate
from .._fits.driver import Selection
from .._fits.fpca import FPCA
from .._local.binned import PAIR_NODES, noise_from_lags, require_several_lags
from .._smoothers.pace import Pace
from .._smoothers.surface import Smoothing, SmoothingOptions, surface_process
from .pooling import pooled
from .sketch_sums import SketchSums
from .stream import Stream, state_of
from .summary import INSTEAD, StreamSummary, refuse_recurrence

_MOST_BINNING_NOISE = 0.3  # of the estimated noise variance


@dataclass(init=False, eq=False, repr=False)
class FPCASketch(Stream[SketchSums]):
    """Binned sums of curves, of a fixed size (13 MB), which merge exactly in any order.

    **A subject must arrive once and whole**, in one block of one sketch. `save` keeps only averages over five subjects
    or more.

    Parameters
    ----------
    domain
        (start, end): the times that the sketch takes.
    robust
        "auto" sets each block's plainly wrong rows aside with a warning, True without one, and False not at all.
    check_ids
        Whether to refuse a block, or another sketch, in which many ids recur.

    Examples
    --------
    >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
    >>> here = loeve.FPCASketch((0, 5200)).update(curves.select(curves.ids[:100]))
    >>> there = loeve.FPCASketch((0, 5200)).update(curves.select(curves.ids[100:]))
    >>> here.merge(there).fit().n_subjects
    312
    """

    _state: SketchSums

    def __init__(self, domain: Any, *, robust: bool | str = "auto", check_ids: bool = True) -> None:
        self._state = SketchSums.empty(StreamSummary.on(domain, check_ids, robust))

    def update(self, curves: Curves, *, n_threads: int | None = None) -> "FPCASketch":
        """Take a block of whole subjects, and return this sketch. A refused or interrupted block changes nothing."""
        with self._lock:
            data = data_of(curves)
            summary, rows = self._state.summary.admit(data)
            self._state = self._state.with_rows(summary, rows, stable_hashes(data.ids.values), thread_count(n_threads))
        return self

    def merge(self, other: "FPCASketch") -> "FPCASketch":
        """Return a new sketch of both sketches' subjects."""
        other = as_data(other)
        if not isinstance(other, FPCASketch):
            raise InputTypeError(f"A sketch merges only with another FPCASketch, not with a {type(other).__name__}.")
        larger, smaller = sorted((self._state, state_of(other)), key=lambda sums: -sums.summary.n_observations)
        first = larger.summary
        second = smaller.summary
        if (
            replace(first.domain.axis, zone="") != replace(second.domain.axis, zone="")
            or first.domain.ends != second.domain.ends
        ):
            raise InputError(f"The sketches' domains differ, so their bins do too: {first.domain} and {second.domain}.")
        if second.n_observations and first.names.value != second.names.value:
            raise InputError(f"The sketches hold different measures: {first.names.value!r} and {second.names.value!r}.")
        is_copy = second.n_observations and np.array_equal(larger.rows.sums, smaller.rows.sums)
        if is_copy and first.ids and second.ids:
            refuse_recurrence()
        return self._with(larger + smaller)

    def _protected(self) -> "FPCASketch":
        return self._with(pooled(self._state))

    def fit(
        self,
        *,
        mean_bandwidth: Any = None,
        covariance_bandwidth: Any = None,
        kernel: str = "epanechnikov",
        n_grid: int = 101,
        n_components: int | None = None,
        variance_explained: float = 0.99,
    ) -> FPCA:
        """Return the FPCA of all subjects so far. The options are those of `fpca_local_linear`."""
        sums = self._state
        summary = sums.summary
        selection = Selection(n_components, variance_explained)
        options = SmoothingOptions.checked(summary.domain.axis, mean_bandwidth, covariance_bandwidth, kernel, n_grid)
        smoothing = Smoothing(summary.domain, options)
        summary.require_data()
        plain = None if options.has_bandwidth else summary.fallback_estimate()
        if plain:
            return summary.result(plain, selection)
        gaussian = smoothing.gaussian
        nodes = np.linspace(0, 1, PAIR_NODES)
        smoothing.choose("mean", sums.tune_mean)
        mean = smoothing.smooth("mean", lambda width: sums.rows.moments(nodes, width, gaussian), nodes)
        residuals = sums.pairs.less(mean)
        lags = residuals.by_lag() + sums.lags
        require_several_lags(lags)
        smoothing.choose("covariance", partial(sums.tune_covariance, residuals))
        covariance = smoothing.smooth(
            "covariance", lambda width: residuals.moments(options.n_grid, width, gaussian), is_pooled=sums.n_pooled > 0
        )
        # Binning moves each row to a node, where the mean differs. That passes for noise.
        of_binning = np.average(np.gradient(mean) ** 2, weights=sums.rows.counts_at(PAIR_NODES)) / 6
        noise = noise_from_lags(lags)
        if of_binning > _MOST_BINNING_NOISE * noise > 0:
            warn("The mean is too steep for a sketch's bins, which inflates the noise. ", INSTEAD)
        process = surface_process(mean, covariance, noise, summary.n_subjects)
        estimate = Estimate(
            "local linear smoothing of a sketch",
            process.finished(summary.offset, 1),
            smoothing.tuning,
            details=smoothing.details,
            tuned=Pace(smoothing.tuned),
        )
        return summary.result(estimate, selection)

    def __repr__(self) -> str:
        summary = self._state.summary
        return f"FPCASketch({summary.domain}, {summary.n_subjects} subjects, {summary.n_observations} observations)"
