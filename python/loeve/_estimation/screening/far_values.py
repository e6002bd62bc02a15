"""Finds the subjects and the single values that lie apart from all the others, with nothing to bear them out."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.checks import Floats, Integers
from ..._data.domain import Domain
from ..._data.gaps import gaps
from ..._data.ranked import Ranked, Spread
from ..._model.screening import Limits, Reason, displacements, follows_own_row, median_sizes
from ..._model.splines import Splines
from ..shards import Shard, Shards
from .company import Company, count_by_bin

_FENCE = 8  # interquartile ranges. The rough mean goes without the values beyond.
_MOST_INTERVALS = 22
_ROWS_PER_INTERVAL = 40
_FLATNESS = 1e-3  # a penalty on the rough mean's slopes, in rows, which holds it where there are none
_MOST_SUBJECTS = 0.1
_MOST_ROWS = 0.22
_ORDINARY = 0.85  # a quantile of the residuals' sizes, below which no subject is far
_PREDICTED = 25  # a chi-squared of the far subjects' covariates, which marks them as a group
# A wrinkle smaller than this share of the typical residual does no harm.
_HARMLESS = 0.3
_HARMLESS_STEPS = 2  # nor does one of so many steps, in counts
_NORMAL_90 = 1.645
_STEPS_75 = 1.627  # the same for the difference of two normals, at 75%
# In standard deviations of the displacements. The likelihood's heavy tails start at the first, and are called for by
# the second.
_TAIL = 4
_EXTREME = 10
_FAR = 2
_ONE_SIDED = 0.8
_SIGN_TEST = 2.5  # standard errors
_GAUSSIAN_TAIL = 0.01  # a share beyond `_TAIL` that is no sign of outliers
_LONG_TAIL = 0.008  # a share beyond it whose loss would move the mean


@dataclass(frozen=True)
class Tails:
    """What the rows that are kept say of their extremes."""

    are_real: bool = False  # as with peaks, steps and skewed noise, which heavy tails would erase
    have_common_time: bool = False  # as at a narrow peak that some subjects have
    doubts: Limits | None = None  # past which a row may be an outlier that only a model can tell


def far_values(shards: Shards, domain: Domain, times: Ranked, spread: Spread, skips_ties: bool) -> tuple[Limits, Tails]:
    """With `skips_ties`, a value that a neighbour shares is no part of the spread. Else mostly 0 would mean exactly."""
    limits = _rough_mean(shards, domain, times, spread)
    residuals = shards.map(_with_residuals, limits, skips_ties)

    sizes = residuals.ranked(_sizes, "residual")
    if not sizes.n:
        return limits, Tails(are_real=True)
    of_subjects, has_far_group = _subject_limit(residuals, sizes.quantiles([_ORDINARY])[0])
    limits = replace(limits, subject=of_subjects)
    if limits.subject:
        residuals = residuals.map(_within, limits)
        sizes = residuals.ranked(_sizes, "residual")
    residual_sd = sizes.quantiles([0.9])[0] / _NORMAL_90
    floor = max(_HARMLESS * sizes.quantiles([0.5])[0], _HARMLESS_STEPS * spread.step)
    limits = replace(limits, residual=None if has_far_group else _row_limit(residuals, "residual", sizes, floor))
    if limits.residual:
        residuals = residuals.map(_within, limits)

    displaced = residuals.map(_with_displacements)
    sizes = displaced.ranked(_sizes, "displacement")
    limits = replace(limits, displacement=_row_limit(displaced, "displacement", sizes, floor))
    if limits.displacement:
        displaced = displaced.map(_within, limits).map(_with_displacements)
    sd = max(sizes.quantiles([0.9])[0] / _NORMAL_90, floor / _TAIL)
    # Where curves are smooth, a median follows them exactly. Their own steps are still not extreme.
    steps = displaced.ranked(_step_sizes)
    sd = max(sd, steps.quantiles([0.75])[0] / _STEPS_75) if steps.n else sd
    if skips_ties or _is_skewed(displaced.total(_sides, residual_sd, sd), sizes.n):
        return limits, Tails(are_real=True)
    return limits, _tails(displaced, limits, sd, sizes.n)


def _rough_mean(shards: Shards, domain: Domain, times: Ranked, spread: Spread) -> Limits:
    """Return least-squares splines, with knots halfway between even spacing and the times' quantiles."""
    shares = np.linspace(0, 1, min(times.n // _ROWS_PER_INTERVAL + 2, _MOST_INTERVALS) + 1)
    breaks = (shares + domain.to_unit(times.quantiles(shares))) / 2
    splines = Splines(np.r_[np.zeros(4), breaks[1:-1], np.ones(4)], 3)
    products = shards.total(_spline_products, splines, spread)
    slopes = np.diff(np.eye(splines.size), axis=0)
    mean = np.linalg.solve(products[:-1, :-1] + _FLATNESS * slopes.T @ slopes, products[:-1, -1])
    return Limits(splines, spread.centre + spread.iqr * mean)


def _spline_products(shard: Shard, splines: Splines, spread: Spread) -> Floats:
    is_near = np.abs(shard.marker.rows.value - spread.centre) <= _FENCE * spread.iqr
    shard = shard if is_near.all() else shard.where(is_near)
    return shard.standardised((spread.centre, spread.iqr)).start_sums(0, splines.knots, False)["all"]


def _with_residuals(shard: Shard, limits: Limits, skips_ties: bool) -> Shard:
    rows = shard.marker.rows
    shard = shard.carrying(residual=limits.residuals(rows, shard.marker.domain).value)
    if not skips_ties:
        return shard
    is_tied = follows_own_row(rows) & (np.diff(rows.value, prepend=np.nan) == 0)
    is_tied[:-1] |= is_tied[1:]
    return shard.carrying(is_untied=~is_tied)


def _with_displacements(shard: Shard) -> Shard:
    return shard.carrying(displacement=displacements(shard.marker.rows.showing("residual"), shard.n_threads))


def _within(shard: Shard, limits: Limits) -> Shard:
    return shard.where(limits.reasons(shard.marker.rows, shard.marker.domain) == Reason.NONE)


def _sizes(shard: Shard, column: str) -> Floats:
    columns = shard.marker.rows.columns
    return np.abs(columns[column][columns.get("is_untied", slice(None))])


def _step_sizes(shard: Shard) -> Floats:
    rows = shard.marker.rows
    return np.abs(np.diff(rows.columns["residual"])[follows_own_row(rows)[1:]])


def _subject_limit(residuals: Shards, floor: float) -> tuple[float | None, bool]:
    """Return the limit, and whether the covariates mark some far subjects as a group."""
    limit = None
    for gap in gaps(residuals.ranked(_subject_sizes), _MOST_SUBJECTS, floor):
        covariates = residuals.total(_covariates_beyond, gap.limit)
        if np.max(covariates**2, initial=0) > _PREDICTED * gap.n_above and gap.n_above > 2:
            return limit, True
        if gap.outweighs(gap.n_above):
            limit = gap.limit
    return limit, False


def _subject_sizes(shard: Shard) -> Floats:
    rows = shard.marker.rows
    counts = np.diff(rows.offsets)
    if "is_untied" in rows.columns:
        counts = np.bincount(rows.subject, rows.columns["is_untied"], len(counts)) > counts / 2
    return median_sizes(rows.showing("residual"), shard.n_threads)[counts > 0]


def _covariates_beyond(shard: Shard, limit: float) -> Floats:
    return shard.covariates[median_sizes(shard.marker.rows.showing("residual")) > limit].sum(axis=0)


def _row_limit(shards: Shards, column: str, sizes: Ranked, floor: float) -> float | None:
    """Go down the gaps until the rows above one have company."""
    limit = None
    for gap in gaps(sizes, _MOST_ROWS, floor):
        company = shards.total(_company, column, gap.limit, limit or np.inf)
        # No curve leaps so far from all the others, though its own neighbours come along.
        is_absurd = gap.is_vast and column == "residual"
        if (company.are_in_runs and not is_absurd) or company.are_crowded(shards.total(_rows_by_bin)):
            break
        limit = gap.limit
    return limit


def _company(shard: Shard, column: str, lowest: float, highest: float = np.inf) -> Company:
    rows = shard.marker.rows
    sizes = np.abs(rows.columns[column])
    places = np.flatnonzero((sizes > lowest) & (sizes <= highest))
    u = shard.marker.domain.to_unit(rows.time[places])
    return Company.of(rows.showing("residual"), places, rows.columns[column][places], u)


def _rows_by_bin(shard: Shard) -> Integers:
    return count_by_bin(shard.marker.domain.to_unit(shard.marker.rows.time))


def _sides(shard: Shard, residual_sd: float, sd: float) -> Integers:
    """Return how many lie above and below, for the residuals and the displacements, when far and in the tails."""
    columns = shard.marker.rows.columns
    counts = [
        [np.count_nonzero(columns[name] > at * unit), np.count_nonzero(columns[name] < -at * unit)]
        for name, unit in (("residual", residual_sd), ("displacement", sd))
        for at in (_FAR, _TAIL)
    ]
    return np.reshape(counts, (2, 2, 2))


def _is_skewed(sides: Integers, n_rows: int) -> bool:
    """Whether a tail is long, and by a sign test on one side only."""
    totals = sides.sum(axis=2)
    is_one_sided = np.ptp(sides, axis=2) > np.maximum(_SIGN_TEST * np.sqrt(totals), (2 * _ONE_SIDED - 1) * totals)
    return bool(is_one_sided.any() and totals[:, 1].max() > _LONG_TAIL * n_rows)


def _tails(displaced: Shards, limits: Limits, sd: float, n_rows: int) -> Tails:
    n_tail, n_extreme, n_steps = displaced.total(_tail_counts, sd)
    if n_extreme or n_steps:
        company = displaced.total(_company, "displacement", _EXTREME * sd)
        is_crowded = company.are_crowded(displaced.total(_rows_by_bin))
        if is_crowded or company.n_with_neighbour + n_steps > company.n_alone:
            return Tails(are_real=True, have_common_time=is_crowded)
    elif n_tail <= _GAUSSIAN_TAIL * n_rows:
        return Tails()
    return Tails(doubts=Limits(limits.splines, limits.mean, displacement=_TAIL * sd))


def _tail_counts(shard: Shard, sd: float) -> Integers:
    """Return the rows in the tails, the extreme ones, and the extreme steps that last."""
    rows = shard.marker.rows
    displacement = rows.columns["displacement"]
    tail = displacement[np.abs(displacement) > _TAIL * sd]
    steps = np.abs(np.diff(rows.columns["residual"] - displacement)) > _EXTREME * sd
    flags = np.abs(tail) > _EXTREME * sd, steps & follows_own_row(rows)[1:]
    return np.array([len(tail), *map(np.count_nonzero, flags)])
