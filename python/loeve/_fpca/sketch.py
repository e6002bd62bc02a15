"""A mergeable summary of curves, from which a local linear FPCA can be fitted at any time."""

import numbers
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Integers, thread_count, warn
from .._curves.curves import Curves
from .._folds import N_FOLDS
from .._local.binned import PAIR_NODES, ROW_NODES, PairBins, RowBins, noise_from_lags, require_several_lags
from .._saving import Saveable
from .result import FPCA
from .stream import INSTEAD, Tally
from .surface import Smoothing, surface_model
from .training import Estimate, Selection

_SHAPES = (N_FOLDS, ROW_NODES, 3), (N_FOLDS, PAIR_NODES * (PAIR_NODES + 1) // 2, 6)
_MOST_BINNING_NOISE = 0.3  # of the estimated noise variance


@dataclass(frozen=True, eq=False)
class _Sums:
    tally: Tally
    rows: RowBins
    pairs: PairBins

    def __post_init__(self) -> None:
        if (self.rows.sums.shape, self.pairs.sums.shape) != _SHAPES:
            raise ValueError("the sketch's sums have the wrong shape")


@dataclass(init=False, eq=False, repr=False)
class FPCASketch(Saveable, kind="fpca_sketch"):
    """Binned sums of curves, of a fixed size (11 MB), which merge exactly in any order.

    **A subject must arrive whole**, in one block of one sketch. Visits that come later count as another subject's,
    and their covariance with the earlier ones is lost.

    Parameters
    ----------
    domain
        (start, end): the times that the sketch takes.

    Examples
    --------
    >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
    >>> here = loeve.FPCASketch((0, 5200)).update(curves.select(curves.ids[:100]))
    >>> there = loeve.FPCASketch((0, 5200)).update(curves.select(curves.ids[100:]))
    >>> here.merge(there).fit().n_subjects
    312
    """

    _sums: _Sums

    def __init__(self, domain: Any) -> None:
        rows, pairs = map(np.zeros, _SHAPES)
        self._sums = _Sums(Tally.on(domain), RowBins(rows), PairBins(pairs))

    def update(self, curves: Curves, *, n_threads: int | None = None) -> "FPCASketch":
        """Take a block of whole subjects, and return this sketch. A refused or interrupted block changes nothing."""
        old = self._sums
        tally, argument = old.tally.admit(curves)
        folds = _folds_by_hash(curves.ids)
        rows, pairs = (
            RowBins.of(argument, folds, N_FOLDS),
            PairBins.of(argument, folds, N_FOLDS, thread_count(n_threads)),
        )
        self._sums = _Sums(tally, RowBins(old.rows.sums + rows.sums), PairBins(old.pairs.sums + pairs.sums))
        return self

    def merge(self, other: "FPCASketch") -> "FPCASketch":
        """Return a new sketch of both sketches' subjects."""
        if not isinstance(other, FPCASketch):
            raise TypeError(f"A sketch merges only with another FPCASketch, not with a {type(other).__name__}.")
        larger, smaller = sorted((self._sums, other._sums), key=lambda sums: -sums.tally.n_observations)
        first, second = larger.tally, smaller.tally
        if (
            replace(first.domain.axis, zone="") != replace(second.domain.axis, zone="")
            or first.domain.ends != second.domain.ends
        ):
            raise ValueError(f"The sketches' domains differ, so their bins do too: {first.domain} and {second.domain}.")
        if second.n_observations and first.names.value != second.names.value:
            raise ValueError(f"The sketches hold different measures: {first.names.value!r} and {second.names.value!r}.")
        shift = first.offset - second.offset
        merged = FPCASketch.__new__(FPCASketch)
        merged._sums = _Sums(
            first + second,
            RowBins(larger.rows.sums + smaller.rows.less(shift).sums),
            PairBins(larger.pairs.sums + smaller.pairs.less(shift).sums),
        )
        return merged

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
        sums, tally = self._sums, self._sums.tally
        selection = Selection(n_components, variance_explained)
        smoothing = Smoothing(tally.domain, mean_bandwidth, covariance_bandwidth, kernel, n_grid)
        tally.require_data()
        if not smoothing.bandwidths and (plain := tally.stand_in()):
            return tally.result(plain, selection)
        gaussian, nodes = smoothing.gaussian, np.linspace(0, 1, PAIR_NODES)
        smoothing.choose("mean", lambda gaussian: sums.rows.tune(gaussian, tally.n_observations))
        mean = smoothing.smooth("mean", lambda width: sums.rows.moments(nodes, width, gaussian), nodes)
        residuals = sums.pairs.less(mean)
        require_several_lags(lags := residuals.by_lag())
        smoothing.choose("covariance", residuals.tune)
        covariance = smoothing.smooth("covariance", lambda width: residuals.moments(n_grid, width, gaussian))
        # Binning moves each row to a node, where the mean differs. That passes for noise.
        of_binning = np.average(np.gradient(mean) ** 2, weights=sums.rows.counts_at(PAIR_NODES)) / 6
        if of_binning > _MOST_BINNING_NOISE * (noise := noise_from_lags(lags)) > 0:
            warn(f"The mean is too steep for a sketch's bins, which inflates the noise. {INSTEAD}")
        model = surface_model(mean, covariance, noise, tally.n_subjects)
        estimate = Estimate(
            "local linear smoothing of a sketch",
            model.finished(tally.offset, 1),
            smoothing.tuning,
            details=smoothing.details,
            options=smoothing.options,
        )
        return tally.result(estimate, selection)

    def __repr__(self) -> str:
        tally = self._sums.tally
        return f"FPCASketch({tally.domain}, {tally.n_subjects} subjects, {tally.n_observations} observations)"


def _folds_by_hash(ids: NDArray[Any]) -> Integers:
    """Return each id's fold. It is the same in every process, and for 7 as for 7.0."""

    def key(id: Any) -> int:
        is_whole = isinstance(id, numbers.Real) and id % 1 == 0
        return int(id) % 2**64 if is_whole else zlib.crc32(str(id).encode(errors="surrogatepass"))

    keys = ids.astype(np.uint64) if ids.dtype.kind in "iu" else np.array([key(id) for id in ids.tolist()], np.uint64)
    # Knuth's multiplicative hash, whose high bits spread runs of ids evenly.
    return ((keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) * np.uint64(N_FOLDS) >> np.uint64(32)).astype(
        np.int64
    )
