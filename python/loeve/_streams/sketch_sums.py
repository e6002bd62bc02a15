"""A sketch's state: binned sums, and marks that count the subjects behind each node."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._base.folds import N_FOLDS
from .._base.frozen import Columns, Frozen
from .._data.storage import Rows
from .._engine import engine
from .._local.binned import ONE, PAIR_NODES, ROW_NODES, PairBins, RowBins, chosen_bandwidth
from .._local.sums import relative_width
from .recurrence import uniform
from .summary import StreamSummary

N_PAIRS = PAIR_NODES * (PAIR_NODES + 1) // 2
# The sums have a layer for each fold, and a last one for the subjects that were pooled when a sketch was saved.
N_LAYERS = N_FOLDS + 1
_SHAPES = (N_LAYERS, ROW_NODES, 3), (N_LAYERS, N_PAIRS, 6), (ROW_NODES,), (N_PAIRS,), (PAIR_NODES, 2), (2,)
_BITS = 64
# The best bandwidth for n subjects is c n^-rate, for the mean and for the covariance.
RATES = np.array([1 / 5, 1 / 6])


@dataclass(frozen=True, eq=False)
class SketchSums(Frozen):
    summary: StreamSummary
    rows: RowBins
    pairs: PairBins
    row_marks: Integers  # see cpp/local/pooling.hpp
    pair_marks: Integers
    lags: Floats  # what the residuals' sums by lag lost when the pairs were pooled
    # Pools have no folds, so they are cross-validated before they are made. This sums log c over their subjects.
    log_constants: Floats
    n_pooled: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        arrays = self.rows.sums, self.pairs.sums, self.row_marks, self.pair_marks, self.lags, self.log_constants
        if tuple(array.shape for array in arrays) != _SHAPES:
            raise ValueError("the sketch's sums have the wrong shape")

    @staticmethod
    def empty(summary: StreamSummary) -> "SketchSums":
        rows, pairs, row_marks, pair_marks, *others = map(np.zeros, _SHAPES)
        marks = row_marks.astype(np.int64), pair_marks.astype(np.int64)
        return SketchSums(summary, RowBins(rows), PairBins(pairs), *marks, others[0], others[1])

    def with_rows(self, summary: StreamSummary, rows: Rows, hashes: NDArray[np.uint64], n_threads: int) -> "SketchSums":
        """`summary` has the rows already, and `hashes` are of their subjects' ids."""
        argument = replace(rows, value=rows.value - summary.offset).argument
        folds = folds_by_hash(hashes)
        bits = (uniform(hashes) * 2**20).astype(np.int64) % _BITS
        return replace(
            self,
            summary=summary,
            rows=RowBins(self.rows.sums + RowBins.of(argument, folds, N_LAYERS).sums),
            pairs=self.pairs.with_curves(argument, folds, n_threads),
            row_marks=self.row_marks | engine.mark_rows(argument, bits, ROW_NODES),
            pair_marks=self.pair_marks | engine.mark_pairs(argument, bits, PAIR_NODES),
        )

    def __add__(self, other: "SketchSums") -> "SketchSums":
        shift = self.summary.offset - other.summary.offset
        return SketchSums(
            self.summary + other.summary,
            RowBins(self.rows.sums + other.rows.less(shift).sums),
            PairBins(self.pairs.sums + other.pairs.less(shift).sums),
            self.row_marks | other.row_marks,
            self.pair_marks | other.pair_marks,
            self.lags + other.lags,
            self.log_constants + other.log_constants,
            self.n_pooled + other.n_pooled,
        )

    def tune_mean(self, gaussian: bool) -> Columns:
        folds = RowBins(self.rows.sums[:N_FOLDS])
        n_rows = round(folds.sums[..., ONE].sum())
        return self._with_pools(0, folds.tune(gaussian, n_rows) if n_rows else None, gaussian)

    def tune_covariance(self, residuals: PairBins, gaussian: bool) -> Columns:
        folds = PairBins(residuals.sums[:N_FOLDS])
        has_pairs = folds.sums[..., ONE].sum() > 0.5
        return self._with_pools(1, folds.tune(gaussian) if has_pairs else None, gaussian)

    def _with_pools(self, place: int, of_folds: Columns | None, gaussian: bool) -> Columns:
        """Return the pools' and the folds' bandwidths, each carried to all the subjects and weighted by its own."""
        if of_folds and not self.n_pooled:
            return of_folds
        n = self.summary.n_subjects
        rate = RATES[place]
        widths = [np.exp(self.log_constants[place] / self.n_pooled) * n**-rate / relative_width(gaussian)]
        counts = [self.n_pooled]
        if of_folds:
            widths.append(chosen_bandwidth(of_folds) * (1 - self.n_pooled / n) ** rate)
            counts.append(n - self.n_pooled)
        weights = np.array(counts) / sum(counts)
        return {"bandwidth": np.array(widths), "validation_error": np.zeros(len(widths)), "weight": weights}


def folds_by_hash(hashes: NDArray[np.uint64]) -> Integers:
    """Knuth's multiplicative hash, whose high bits spread runs of ids evenly."""
    high = hashes * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return (high * np.uint64(N_FOLDS) >> np.uint64(32)).astype(np.int64)
