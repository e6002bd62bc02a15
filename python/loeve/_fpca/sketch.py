"""A mergeable summary of curves, from which a local linear FPCA can be fitted at any time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._checks import thread_count
from .._data.curves import Curves
from .._data.ids import stable_hashes
from .._local.binned import PAIR_NODES, noise_from_lags, require_several_lags
from .._messages import InputError, InputTypeError, warn
from .._saving.stream import Stream
from .pooling import pooled
from .result import FPCA
from .sketch_sums import SketchSums
from .stream import INSTEAD, Tally, refuse_recurrence
from .surface import Smoothing, surface_model
from .training import Estimate, Selection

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

    def __init__(self, domain: Any, *, check_ids: bool = True) -> None:
        self._state = SketchSums.empty(Tally.on(domain, check_ids))

    def update(self, curves: Curves, *, n_threads: int | None = None) -> "FPCASketch":
        """Take a block of whole subjects, and return this sketch. A refused or interrupted block changes nothing."""
        with self._lock:
            tally, rows = self._state.tally.admit(curves)
            self._state = self._state.with_rows(tally, rows, stable_hashes(curves.ids), thread_count(n_threads))
        return self

    def merge(self, other: "FPCASketch") -> "FPCASketch":
        """Return a new sketch of both sketches' subjects."""
        if not isinstance(other, FPCASketch):
            raise InputTypeError(f"A sketch merges only with another FPCASketch, not with a {type(other).__name__}.")
        larger, smaller = sorted((self._state, other._state), key=lambda sums: -sums.tally.n_observations)
        first, second = larger.tally, smaller.tally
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
        tally = sums.tally
        selection = Selection(n_components, variance_explained)
        smoothing = Smoothing(tally.domain, mean_bandwidth, covariance_bandwidth, kernel, n_grid)
        tally.require_data()
        if not smoothing.bandwidths and (plain := tally.stand_in()):
            return tally.result(plain, selection)
        gaussian, nodes = smoothing.gaussian, np.linspace(0, 1, PAIR_NODES)
        smoothing.choose("mean", sums.tune_mean)
        mean = smoothing.smooth("mean", lambda width: sums.rows.moments(nodes, width, gaussian), nodes)
        residuals = sums.pairs.less(mean)
        require_several_lags(lags := residuals.by_lag() + sums.lags)
        smoothing.choose("covariance", partial(sums.tune_covariance, residuals))
        covariance = smoothing.smooth(
            "covariance", lambda width: residuals.moments(n_grid, width, gaussian), is_pooled=sums.n_pooled > 0
        )
        # Binning moves each row to a node, where the mean differs. That passes for noise.
        of_binning = np.average(np.gradient(mean) ** 2, weights=sums.rows.counts_at(PAIR_NODES)) / 6
        if of_binning > _MOST_BINNING_NOISE * (noise := noise_from_lags(lags)) > 0:
            warn("The mean is too steep for a sketch's bins, which inflates the noise. ", INSTEAD)
        model = surface_model(mean, covariance, noise, tally.n_subjects)
        estimate = Estimate(
            "local linear smoothing of a sketch",
            model.finished(tally.offset, 1),
            smoothing.tuning,
            details=smoothing.details,
            options=smoothing.options | {"by_subject": False},
        )
        return tally.result(estimate, selection)

    def __repr__(self) -> str:
        tally = self._state.tally
        return f"FPCASketch({tally.domain}, {tally.n_subjects} subjects, {tally.n_observations} observations)"
