"""Binned sums of curves. They add in any order, and give the mean, covariance and noise at any bandwidth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import Floats, Integers
from .._base.frozen import Columns, Frozen
from .._base.messages import Api, InputError
from .._engine import engine
from .._engine.types import CurvesArgument
from .sums import LocalFits, grid_points, relative_width

ROW_NODES = 1001
PAIR_NODES = 301
# Cross-validation needs only a coarse picture.
_TUNING_NODES = 101
_TUNING_GRID = 51
_MEAN_BANDWIDTHS = np.geomspace(1, 0.008, 31)
_COVARIANCE_BANDWIDTHS = np.geomspace(0.8, 0.03, 16)
# A Gaussian likelihood would give 2. Rows of one subject are correlated, so they say less.
_TEMPERATURE = 4
_NOISE_LAG = 0.1
ONE, Y, Z, YZ, YY, ZZ = range(6)


def _hats(n_nodes: int, n_coarse: int) -> Floats:
    """Return the n_nodes x n_coarse matrix that interpolates linearly between even nodes."""
    return np.maximum(1 - np.abs(np.linspace(0, n_coarse - 1, n_nodes)[:, None] - np.arange(n_coarse)), 0)


def _less(pairs: Floats, first: Any, second: Any) -> Floats:
    """Return the pairs' channels after `first` is taken from y and `second` from z."""
    one, y, z, yz, yy, zz = np.moveaxis(pairs, -1, 0)
    new_y = y - first * one
    new_z = z - second * one
    return np.stack(
        [one, new_y, new_z, yz - first * z - second * new_y, yy - first * (y + new_y), zz - second * (z + new_z)], -1
    )


@dataclass(frozen=True, eq=False)
class RowBins(Frozen):
    """For each fold and node, the rows' weighted sums of 1, y and y^2."""

    sums: Floats

    @staticmethod
    def of(curves: CurvesArgument, folds: Integers, n_folds: int, by_subject: bool = False) -> "RowBins":
        return RowBins(engine.bin_rows(curves, folds, n_folds, ROW_NODES, by_subject).reshape(n_folds, -1, 3))

    def less(self, offset: float) -> "RowBins":
        return RowBins(self.sums @ np.array([[1, -offset, offset**2], [0, 1, -2 * offset], [0, 0, 1]]))

    def counts_at(self, n_nodes: int) -> Floats:
        return self.sums[..., 0].sum(axis=0) @ _hats(ROW_NODES, n_nodes)

    def moments(self, at: Floats, bandwidth: float, gaussian: bool) -> Floats:
        return _line_sums(self.sums.sum(axis=0)[:, :2], at, bandwidth, gaussian)

    def tune(self, gaussian: bool, n_rows: int) -> Columns:
        """Cross-validate. The curve is flat and noisy near its least, so each bandwidth gets a weight by its error."""
        n_nodes = ROW_NODES // 4 + 1
        folds = _hats(ROW_NODES, n_nodes).T @ self.sums
        nodes = np.linspace(0, 1, n_nodes)
        table = _cross_validate(
            _MEAN_BANDWIDTHS,
            gaussian,
            folds[..., 0],
            folds[..., 1],
            lambda fold, width: _line_sums(folds[fold, :, :2], nodes, width, gaussian),
        )
        errors = table["validation_error"]
        weight, _, squares = self.sums.sum(axis=(0, 1))
        residual_variance = max(squares / weight + errors.min(), 1e-9 * squares / weight) or 1
        weights = np.exp((errors.min() - errors) * n_rows / (_TEMPERATURE * residual_variance))
        return table | {"weight": weights / weights.sum()}


def _line_sums(totals: Floats, at: Floats, bandwidth: float, gaussian: bool) -> Floats:
    return engine.point_sums(grid_points(len(totals), 1), totals, at[:, None], bandwidth, gaussian, 1, False, 1)


@dataclass(frozen=True, eq=False)
class PairBins(Frozen):
    """For each fold and packed pair of nodes a >= b, the sums of 1, y, z, y z, y^2 and z^2, with y at a and z at b."""

    sums: Floats

    @staticmethod
    def of(
        curves: CurvesArgument, folds: Integers, n_folds: int, n_threads: int, by_subject: bool = False
    ) -> "PairBins":
        sums = engine.bin_pairs(curves, folds, n_folds, PAIR_NODES, by_subject, False, n_threads)
        return PairBins(sums.reshape(n_folds, -1, 6))

    def with_curves(self, curves: CurvesArgument, folds: Integers, n_threads: int) -> "PairBins":
        """Return these sums and the curves'. Adding in place spares a second large array for each small block."""
        sums = engine.bin_pairs(curves, folds, len(self.sums), PAIR_NODES, False, False, n_threads)
        sums += self.sums.reshape(sums.shape)
        return PairBins(sums.reshape(self.sums.shape))

    def less(self, mean: float | Floats) -> "PairBins":
        """Return the sums of the residuals from a constant, or from a mean that is given at the nodes."""
        a, b = np.tril_indices(PAIR_NODES)
        at_nodes = np.broadcast_to(mean, PAIR_NODES)
        return PairBins(_less(self.sums, at_nodes[a], at_nodes[b]))

    @cached_property
    def _squares(self) -> Floats:
        """The counts and the products as symmetric matrices, for each fold."""
        a, b = np.indices((PAIR_NODES, PAIR_NODES))
        packed = np.maximum(a, b) * (np.maximum(a, b) + 1) // 2 + np.minimum(a, b)
        return np.array([self.sums[..., channel].take(packed, axis=1) for channel in (ONE, YZ)])

    def moments(self, n_grid: int, bandwidth: float, gaussian: bool) -> Floats:
        counts, products = self._squares.sum(axis=1)
        return engine.binned_pair_sums(counts, products, n_grid, bandwidth, gaussian)

    def tune(self, gaussian: bool) -> Columns:
        coarsen = _hats(PAIR_NODES, _TUNING_NODES)
        to_grid = _hats(_TUNING_NODES, _TUNING_GRID)
        counts, products = coarsen.T @ self._squares @ coarsen
        table = _cross_validate(
            _COVARIANCE_BANDWIDTHS,
            gaussian,
            to_grid.T @ counts @ to_grid,
            to_grid.T @ products @ to_grid,
            lambda fold, width: engine.binned_pair_sums(counts[fold], products[fold], _TUNING_GRID, width, gaussian),
        )
        # Where visits are at a few set times, all narrow windows fit alike. The widest of them is the safest.
        errors = table["validation_error"]
        best = np.argmax(errors <= errors.min() + 1e-9 * np.abs(errors).max())
        return table | {"weight": np.where(np.arange(len(errors)) == best, 1.0, 0.0)}

    def by_lag(self) -> Floats:
        """Return the same as `bin_lags`."""
        a, b = np.tril_indices(PAIR_NODES)
        return np.stack([np.bincount(a - b, channel) for channel in _variogram(self.sums.sum(axis=0)).T], axis=1)


def _variogram(pairs: Floats) -> Floats:
    return np.c_[pairs[:, ONE], (pairs[:, YY] + pairs[:, ZZ]) / 2 - pairs[:, YZ]]


def chosen_bandwidth(tuning: Columns) -> float:
    return float(np.exp(tuning["weight"] @ np.log(tuning["bandwidth"])))


def _cross_validate(
    half_widths: Floats, gaussian: bool, counts: Floats, totals: Floats, moments: Callable[[int, float], Floats]
) -> Columns:
    """Score each bandwidth, from the widest down, on each fold's counts and totals at the nodes of a grid."""
    bandwidths = half_widths / relative_width(gaussian)
    used = [fold for fold in range(len(counts)) if counts[fold].max() > 1e-9 * counts.max()]
    errors = np.zeros(len(bandwidths))
    for place, width in enumerate(bandwidths if len(used) > 1 else []):
        parts = [moments(fold, width) for fold in used]
        for index, fold in enumerate(used):
            others = np.sum(parts[:index] + parts[index + 1 :], axis=0)
            fit = LocalFits(others, counts.ndim - 1).tame(counts.shape[1:], half_widths[place])
            errors[place] += np.sum(fit * (counts[fold] * fit - 2 * totals[fold]))
    return {"bandwidth": bandwidths, "validation_error": errors / counts.sum()}


def bin_lags(curves: CurvesArgument, by_subject: bool = False, n_threads: int = 1) -> Floats:
    """Return for each lag in nodes the pairs' sums of 1 and of (y - z)^2 / 2."""
    one_fold = np.zeros(len(curves[0]) - 1, np.int64)
    return _variogram(engine.bin_pairs(curves, one_fold, 1, PAIR_NODES, by_subject, True, n_threads))


def require_several_lags(sums: Floats) -> None:
    """Refuse pairs that all have one lag, to within the binning. Nothing then leads from them to the diagonal."""
    seen = np.flatnonzero(sums[:, ONE] > 1e-9 * sums[:, ONE].sum())
    if len(seen) and seen[0] > 0 and np.ptp(seen) <= 2:
        raise InputError(
            "Every pair of a subject's visits is the same time apart, as with only two visit times. This method "
            "cannot estimate variances from that. Use ",
            Api.FPCA,
            ", which can.",
        )


def noise_from_lags(sums: Floats) -> float:
    """Extrapolate half the squared difference of a subject's residuals to a lag of zero, along lag^2.

    `sums` is from `bin_lags`. The answer is 0 if the lags cannot tell.
    """
    lags = np.linspace(0, 1, len(sums))
    counts, halves = sums.T
    # Lag zero already holds both orders of each pair, and the other lags one.
    sides = np.where(lags > 0, 2, 1)
    for reach in _NOISE_LAG * 1.5 ** np.arange(8):
        kernel = sides * np.maximum(1 - (lags / reach) ** 2, 0)
        square = (lags / reach) ** 2
        moments = np.array(
            [[*(kernel * counts @ square**p for p in range(3)), kernel @ halves, kernel * square @ halves]]
        )
        fit = LocalFits(moments, 1)
        if fit.inflation[0] < 10 and fit.mass[0] > 1e-9 * counts.sum():
            return max(float(fit.value[0]), 0)
    return 0
