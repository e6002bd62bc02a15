"""What the leave-one-out residuals say of a fit's noise: its outliers, and its change with time and level."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Floats
from .._estimation.screening import Fence, Outliers
from .._estimation.shards import Shard
from .._model.posterior import Posterior
from .._model.process import TAIL_THRESHOLD, Process
from .binned_variance import BinnedVariance

TIME_INTERVALS = 8
# Levels are measured by the inverse hyperbolic sine of their distance from the centre, in half interquartile ranges.
_LEVEL_NODES = np.linspace(-5, 5, 21)
# An outlier is this many standard deviations from its prediction,
OUTLYING = 10
# and this many of the variation within subjects, so that the smallest wrinkle in a spectrum is not one.
MATERIAL = 3
# Past this many, a residual counts for little in any variance.
_IGNORED = 8
_SIZE_EDGES = 2.0 ** np.arange(-20, 4.1, 0.25)
NORMAL_MEDIAN = 0.6745
# Heavy tails alone bring the median residual down to this share of the normal one. Less means a polluted fit.
_LEAST_CLEAN_MEDIAN = 0.6
# Chance passes these once in a thousand times, and once in 100,000.
_EVIDENT = 13.8
_CERTAIN = 23
_ROWS_FOR_A_PROFILE = 400  # with fewer, its own error can outweigh its gain
_LEAST_NOISE = 0.12  # of a residual's variance
_ROWS_AT_ONCE = 2**16  # which stay in the cache
_FEWEST_INLIERS = 10
_LEAST_INLIER_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class ResidualDiagnostics:
    sizes: Floats  # a histogram of the standardised residuals
    outliers: Outliers
    shift: float  # how much the rows' new weights would change the standardised squares
    n_surprises: int  # outliers that had their full weight
    robustness_weight: float
    by_time: BinnedVariance
    by_level: BinnedVariance

    def __add__(self, other: "ResidualDiagnostics") -> "ResidualDiagnostics":
        return ResidualDiagnostics(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def n_rows(self) -> float:
        return float(self.sizes.sum())

    @property
    def varies_with_time(self) -> bool:
        """Where the mean moves, time and level are hard to tell apart, and so are the noise and the curves' own
        variance. Weighting by time harms forecasts unless it really is the noise that changes."""
        time = self.by_time.trend_test
        is_noisy = self.by_time.sums[0].sum() > _LEAST_NOISE * self.n_rows
        needed = _CERTAIN if self.n_rows < _ROWS_FOR_A_PROFILE else _EVIDENT
        return time.statistic > needed and time.size > self.by_level.trend_test.size and is_noisy

    @property
    def varies_with_level(self) -> bool:
        time = self.by_time.trend_test
        level = self.by_level.trend_test
        return level.size > 0 and max(time.statistic, level.statistic) > _EVIDENT

    @property
    def can_tell(self) -> bool:
        """Whether there are enough rows that agree, for the others to be called outliers."""
        return self.robustness_weight >= max(_FEWEST_INLIERS, _LEAST_INLIER_SHARE * self.n_rows)

    @property
    def scale(self) -> float:
        """The unit in which to judge the residuals: 1, unless outliers have inflated the fit's variances."""
        median = np.interp(self.n_rows / 2, np.cumsum(self.sizes)[:-1], _SIZE_EDGES)
        return min(1.0, float(median) / NORMAL_MEDIAN / _LEAST_CLEAN_MEDIAN)


def level_nodes(fence: Fence) -> Floats:
    return fence.centre + fence.iqr / 2 * np.sinh(_LEVEL_NODES)


def diagnosed(shard: Shard, process: Process, effects: Floats, fence: Fence, scale: float) -> Shard:
    """Return the shard with its diagnostics, and with the weights that `process` gives its rows.

    `effects` has the mean's coefficients for each of the shard's covariates.
    """
    groups = np.array_split(np.arange(len(shard.ids)), len(shard.marker.rows.time) // _ROWS_AT_ONCE + 1)
    pieces = [shard] if len(groups) == 1 else (shard.subjects(own) for own in groups)
    weights, residuals, each_piece = zip(
        *(_diagnose(piece, process, effects, fence, scale) for piece in pieces), strict=True
    )
    shard = shard.carrying(robustness_weight=np.concatenate(weights), residual=np.concatenate(residuals))
    return replace(shard, diagnostics=sum(each_piece[1:], each_piece[0]))


def diagnostics_of(shard: Shard) -> ResidualDiagnostics:
    return shard.diagnostics


def _diagnose(
    shard: Shard, process: Process, effects: Floats, fence: Fence, scale: float
) -> tuple[Floats, Floats, ResidualDiagnostics]:
    marker = shard.marker
    rows = replace(marker.rows.bare(), time=marker.domain.to_unit(marker.rows.time))
    if effects.size:
        known = process.mean_splines.combined(rows.time, effects, shard.covariates, rows.subject)
        rows = replace(rows, value=rows.value - known)
    predicted = Posterior.of_one(process, rows, shard.n_threads).leave_one_out(scale * TAIL_THRESHOLD)
    level = predicted["mean"]
    variance = predicted["variance"]
    robustness_weight = predicted["robustness_weight"]

    noise = process.noise_at(rows.time)
    error = np.abs(rows.value - level)
    variance += noise
    z = np.minimum(error / np.sqrt(variance * process.level_factor(level)), 1e30)
    within = np.sqrt(process.eigenvalues[1 : process.rank].sum() + process.noise_variance)
    outliers = np.flatnonzero(z > scale * OUTLYING)
    outliers = outliers[error[outliers] > scale * np.maximum(MATERIAL * within, OUTLYING * np.sqrt(variance[outliers]))]
    squares = z * z
    usable = 1 / (1 + np.square(np.square(squares / (scale * _IGNORED) ** 2)))
    change = np.abs(robustness_weight - (1 if marker.robustness_weight is None else marker.robustness_weight))
    on_nodes = np.arcsinh((level - fence.centre) / (fence.iqr / 2 or np.inf)) / np.ptp(_LEVEL_NODES) + 0.5
    bins = (4 * np.log2(z.clip(_SIZE_EDGES[0], _SIZE_EDGES[-1]) / _SIZE_EDGES[0])).astype(np.int64) + 1
    residuals = rows.value - process.mean_at(rows.time)
    return (
        robustness_weight,
        residuals,
        ResidualDiagnostics(
            np.bincount(bins, minlength=len(_SIZE_EDGES) + 1).astype(float),
            Outliers.among(shard, outliers, z[outliers]),
            float(np.sum(change * np.maximum(squares, TAIL_THRESHOLD**2))),
            int(np.count_nonzero(change[outliers] > 0.5)),
            float(robustness_weight.sum()),
            BinnedVariance.of(rows.time, squares, usable * noise / variance, TIME_INTERVALS),
            BinnedVariance.of(on_nodes.clip(0, 1), squares, usable, len(_LEVEL_NODES) - 1),
        ),
    )
