"""What the leave-one-out residuals of a finished fit say: its outliers, and how its errors follow level and subject."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Floats
from .._data.ranked import Spread
from .._engine import engine
from .._estimation.estimator import Estimate
from .._estimation.screening.report import Report
from .._estimation.shards import Shard
from .._model.process import TAIL_THRESHOLD, LevelVarianceFunction, Process, volatility_factor
from .._model.screening import Reason
from .binned_variance import BinnedVariance
from .estimates import components_of
from .iteration import LikelihoodFit

# Levels are measured by the inverse hyperbolic sine of their distance from the centre, in half interquartile ranges.
_LEVEL_NODES = np.linspace(-5, 5, 21)
# Past this many standard deviations, a residual counts for little in any variance.
_IGNORED = 8
_LARGEST = 1e30  # standard deviations, whose powers do not overflow
_EVIDENT = 13.8  # a deviance that chance passes once in a thousand times
_VOLATILITIES = np.array([0, 0.01, 0.03, 0.1, 0.3])
_MEAN_SIZE = np.sqrt(2 / np.pi)  # of a standard normal


@dataclass(frozen=True, eq=False)
class _Findings:
    outliers: Report
    by_level: BinnedVariance

    def __add__(self, other: "_Findings") -> "_Findings":
        return _Findings(self.outliers + other.outliers, self.by_level + other.by_level)


def with_calibrated_bands(estimate: Estimate, fit: LikelihoodFit, place: int) -> tuple[Estimate, Report]:
    """The fit stays as it is. Weighting the rows by their level or their subject would change what its mean means."""
    start = fit.starts[place]
    process = estimate.process
    if start.family.is_discrete:
        return estimate, Report()
    mean = process.mean[:, None]
    if estimate.effects:
        mean = np.c_[mean, fit.design.per_scaled_term(estimate.effects)]
    shards = start.shards.map(_diagnosed, process, mean, components_of(fit, place), start.spread)
    findings = shards.total(_findings_of)

    trend = findings.by_level.trend_test
    if trend.statistic > _EVIDENT:
        nodes = start.spread.centre + start.spread.iqr / 2 * np.sinh(_LEVEL_NODES)
        process = replace(process, level_profile=LevelVarianceFunction(nodes, findings.by_level.logs(len(nodes))))
    deviances = shards.total(_volatility_deviances, process)
    if deviances[0] - deviances.min() > _EVIDENT:
        process = replace(process, volatility=float(_VOLATILITIES[deviances.argmin()]))
    return replace(estimate, process=process), findings.outliers


def _diagnosed(shard: Shard, process: Process, mean: Floats, components: Floats, spread: Spread) -> Shard:
    """`mean` has a column for each of the shard's covariates too."""
    rows = shard.marker.rows
    observed = shard.standardised((0.0, 1.0)).observed  # the process is in the data's units
    argument = process.argument(components)._replace(mean=mean)
    (predicted,) = engine.leave_one_out(observed, [argument], [process.tails(TAIL_THRESHOLD)], shard.n_threads)
    level = predicted["mean"]
    variance = predicted["variance"]
    squares = np.minimum(np.abs(rows.value - level), _LARGEST * np.sqrt(variance)) ** 2 / variance
    if "side" in rows.columns:
        # A censored row has the expected square, which is its squared posterior mean plus its posterior variance.
        share = variance / (variance + predicted["extra_variance"])
        squares = np.where(rows.are_exact, squares, share * predicted["own_distance"] + 1 - share)
    # The subject's r' V^-1 r without each row.
    others = np.repeat(predicted["distances"], np.diff(rows.offsets))
    others -= predicted["own_distance"]

    usable = 1 / (1 + np.square(np.square(squares / _IGNORED**2)))
    on_nodes = np.arcsinh((level - spread.centre) / (spread.iqr / 2 or np.inf)) / np.ptp(_LEVEL_NODES) + 0.5
    by_level = BinnedVariance.of(on_nodes.clip(0, 1), squares, usable, len(_LEVEL_NODES) - 1)
    as_given = shard.with_rows(replace(rows, value=np.exp(rows.value))) if process.family.has_link else shard
    findings = _Findings(Report.of(as_given, Reason.VALUE * process.is_wild(rows, predicted)), by_level)
    return replace(shard.carrying(level=level, squares=squares, others=others.clip(0)), diagnostics=findings)


def _findings_of(shard: Shard) -> _Findings:
    return shard.diagnostics


def _volatility_deviances(shard: Shard, process: Process) -> Floats:
    """Score each volatility by how well a subject's other rows foretell the size of each residual.

    The score is Laplace's likelihood, which heavy tails do not upset.
    """
    rows = shard.marker.rows
    counts = np.diff(rows.offsets)
    sizes = np.sqrt(rows.columns["squares"] / process.level_factor(rows.columns["level"])).clip(max=_IGNORED)
    distances = rows.columns["others"] / np.repeat(process.typical_level_factors(rows), counts)
    n_others = np.repeat(counts - 1.0, counts)
    deviances = []
    for volatility in _VOLATILITIES:
        factors = volatility_factor(volatility, distances, n_others)
        deviances.append(np.sum(2 * sizes / (_MEAN_SIZE * np.sqrt(factors)) + np.log(factors)))
    return np.array(deviances)
