"""Microaggregation of a sketch, so that a saved one holds only averages over several subjects.

Neighbouring nodes are pooled. Each pool keeps its rounded weight and one average, at the node nearest to its centroid.
A local linear fit is unchanged by that to first order.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Floats, Integers
from .._base.messages import InputError
from .._engine import engine
from .._local.binned import ONE, PAIR_NODES, ROW_NODES, YZ, PairBins, RowBins, Y, chosen_bandwidth
from .._local.sums import LocalFits
from .design_summary import in_whole_stretches, seen_stretches
from .sketch_sums import RATES, SketchSums
from .stream import EXACT_INSTEAD, FEWEST_SUBJECTS
from .summary import StreamSummary

# With fewer subjects that have pairs of visits, pools are so wide that the fit suffers.
FEWEST_POOLED = 50
_MARK = 2**FEWEST_SUBJECTS - 1  # of a pool: it claims the fewest subjects, and does not say which
# A small site's own mean follows its subjects, which shrinks their residuals' products. Merging could not undo that.
_OVERSMOOTHING = 1.5
_EMPTY = 1e-9  # a weight that is only rounding
_A, _B = np.tril_indices(PAIR_NODES)


@dataclass(frozen=True)
class _Pools:
    nodes: Integers  # pools x coordinates
    weights: Floats
    averages: Floats

    @staticmethod
    def of(nodes: Integers, weights: Floats, totals: Floats, marks: Integers) -> "_Pools":
        used = np.flatnonzero(weights > _EMPTY)
        nodes = nodes[used]
        weights = weights[used]
        totals = totals[used]
        pool = engine.pool_nodes(nodes.astype(float), weights, marks[used], FEWEST_SUBJECTS)
        if len(pool) < len(used):
            raise InputError(f"Fewer than {FEWEST_SUBJECTS} of the sketch's subjects have two visits. ", EXACT_INSTEAD)
        pooled = np.bincount(pool, weights)
        centroids = np.transpose([np.bincount(pool, weights * x) / pooled for x in nodes.T])
        # A weight's fraction would show where the visit at the pool's edge was.
        rounded = np.rint(pooled).clip(FEWEST_SUBJECTS)
        return _Pools(np.rint(centroids).astype(np.int64), rounded, np.bincount(pool, totals) / pooled)

    def at_nodes(self, places: Integers, size: int) -> Floats:
        """Return the weights and the totals, at these places among all nodes."""
        return np.array([np.bincount(places, terms, size) for terms in (self.weights, self.weights * self.averages)])


def pooled(sums: SketchSums) -> SketchSums:
    if not sums.summary.n_observations:
        return sums
    if sums.summary.n_subjects < FEWEST_POOLED:
        raise InputError(
            f"The sketch has {sums.summary.n_subjects} subjects, and needs {FEWEST_POOLED} to be saved without showing "
            "their rows. Add more, or merge it with another first. ",
            EXACT_INSTEAD,
        )
    if not sums.summary.n_pairs:
        raise InputError("None of the sketch's subjects has two visits. ", EXACT_INSTEAD)
    n = sums.summary.n_subjects
    nodes = np.linspace(0, 1, PAIR_NODES)
    offset = float(sums.summary.offset + sums.rows.sums[..., Y].sum() / sums.summary.n_observations)
    shift = offset - sums.summary.offset
    rows = _pooled_rows(sums.rows.less(shift), sums.row_marks)

    def mean_at(width: float) -> Floats:
        return LocalFits(rows.moments(nodes, width, False), 1).tame((PAIR_NODES,), width)

    mean_width = chosen_bandwidth(sums.tune_mean(False))
    residuals = sums.pairs.less(mean_at(mean_width) + shift)
    widths = np.array([mean_width, chosen_bandwidth(sums.tune_covariance(residuals, False))])

    # Products are pooled as residuals from a mean that the pooled rows give.
    mean = mean_at(_OVERSMOOTHING * mean_width)
    pairs = _pooled_pairs(sums.pairs.less(mean + shift), sums.pair_marks, _between_pools(rows, nodes) - mean)

    lag_marks = np.zeros(PAIR_NODES, np.int64)
    np.bitwise_or.at(lag_marks, _A - _B, sums.pair_marks)
    return SketchSums(
        _pooled_summary(sums.summary, offset, rows, lag_marks),
        rows,
        pairs.less(-mean),
        np.where(rows.sums[-1, :, ONE] > 0, _MARK, 0),
        np.where(pairs.sums[-1, :, ONE] > 0, _MARK, 0),
        _pooled_lags(residuals.by_lag() + sums.lags, lag_marks) - pairs.by_lag(),
        n * np.log(widths * n**RATES),
        n,
    )


def _count(marks: Integers) -> Integers:
    """Return the least number of subjects behind each mark."""
    return np.unpackbits(np.ascontiguousarray(marks)[:, None].view(np.uint8), axis=1).sum(axis=1)


def _pooled_rows(rows: RowBins, marks: Integers) -> RowBins:
    weights, totals, _ = rows.sums.sum(axis=0).T
    pools = _Pools.of(np.arange(ROW_NODES)[:, None], weights, totals, marks)
    weights, totals = pools.at_nodes(pools.nodes[:, 0], ROW_NODES)
    layers = np.zeros_like(rows.sums)
    layers[-1] = np.c_[weights, totals, totals**2 / weights.clip(1)]
    return RowBins(layers)


def _between_pools(rows: RowBins, u: Floats) -> Floats:
    weights, totals, _ = rows.sums[-1].T
    used = np.flatnonzero(weights)
    return np.interp(u, used / (ROW_NODES - 1), totals[used] / weights[used])


def _pooled_pairs(residuals: PairBins, marks: Integers, mean_residuals: Floats) -> PairBins:
    """The rows' mean residuals stand in for the pairs' own, whose differences would show a subject who left."""
    orders = np.where(_A == _B, 2, 1)  # a node on the diagonal holds each pair in both
    weights, products = (residuals.sums[..., channel].sum(axis=0) / orders for channel in (ONE, YZ))
    pools = _Pools.of(np.c_[_A, _B], weights, products, marks)
    a, b = pools.nodes.T
    weights, products = orders * pools.at_nodes(a * (a + 1) // 2 + b, len(orders))
    y = mean_residuals[_A]
    z = mean_residuals[_B]
    layers = np.zeros_like(residuals.sums)
    layers[-1] = np.c_[weights, weights * y, weights * z, products, weights * y * y, weights * z * z]
    return PairBins(layers)


def _pooled_lags(lags: Floats, marks: Integers) -> Floats:
    orders = np.r_[2, np.ones(PAIR_NODES - 1)]
    pools = _Pools.of(np.arange(PAIR_NODES)[:, None], lags[:, 0] / orders, lags[:, 1] / orders, marks)
    return np.transpose(orders * pools.at_nodes(pools.nodes[:, 0], PAIR_NODES))


def _pooled_summary(summary: StreamSummary, offset: float, rows: RowBins, lag_marks: Integers) -> StreamSummary:
    design_summary = summary.design_summary
    if design_summary:
        design_summary = design_summary.less(offset - summary.offset).recentred().protected()
        visits = design_summary.visits
        if visits:
            is_common = visits.subjects >= FEWEST_SUBJECTS  # which only a few replicates are not, by now
            visits = replace(visits, pairs=visits.pairs * is_common, subjects=visits.subjects * is_common)
        centroids = np.flatnonzero(rows.sums[-1, :, ONE]) / (ROW_NODES - 1)
        is_seen = seen_stretches(centroids)
        reaches = _count(np.bitwise_or.accumulate(lag_marks[::-1])) >= FEWEST_SUBJECTS
        longest = in_whole_stretches(np.count_nonzero(reaches) / PAIR_NODES)
        design_summary = replace(
            design_summary, visits=visits, is_seen=is_seen, longest_follow_up=longest, omits_rare=True
        )
    return replace(summary, ids=summary.ids and summary.ids.shared(), offset=offset, design_summary=design_summary)
