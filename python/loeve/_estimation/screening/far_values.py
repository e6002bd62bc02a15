"""Finds the subjects and the single values that lie apart from all the others, with nothing to bear them out."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base.checks import Floats
from ..._data.domain import Domain
from ..._data.gaps import LEAST_RATIO, Gap, gaps
from ..._data.ranked import Ranked, Spread
from ..._model.screening import Limits, Reason, logarithms, median_sizes
from ..shards import Shard, Shards
from .residuals import company_of, rough_mean, rows_by_bin, sizes_of, step_sizes, with_displacements, with_residuals

_MOST_SUBJECTS = 0.2
_MOST_ROWS = 0.22
_ORDINARY = 0.75  # a quantile of the residuals' sizes, below which no subject is far
_PREDICTED = 25  # a chi-squared of the far subjects' covariates, which marks them as a group
_MOST_WEIGHED = 3  # subjects. More bear each other out no further, since a whole site may use another unit.
_HARMLESS = 0.3  # of the typical residual: a smaller wrinkle does no harm
_HARMLESS_STEPS = 2  # nor does one of so many steps, in counts
_LEAST_FACTOR = 2.4  # between two units
_PLAIN_FACTOR = 5


class FarValues(NamedTuple):
    limits: Limits
    # The rest are of the rows within them.
    displaced: Shards  # which carry their "residual" and their "displacement"
    residuals: Ranked  # sizes
    displacements: Ranked
    steps: Ranked  # between successive residuals
    harmless: float  # a size


def far_values(
    shards: Shards, domain: Domain, times: Ranked, spread: Spread, skips_ties: bool, are_logs: bool = False
) -> FarValues:
    harmless = np.log(_LEAST_FACTOR) / LEAST_RATIO if are_logs else 0
    gaps_of = partial(gaps, plain=np.log(_PLAIN_FACTOR) if are_logs else np.inf)
    limits = rough_mean(shards, domain, times, spread)
    shards = shards.map(with_residuals, limits, skips_ties)
    residuals = shards.ranked(sizes_of, "residual")
    if not residuals.n:
        return FarValues(limits, shards, residuals, residuals, residuals, harmless)

    ordinary = max(residuals.quantiles([_ORDINARY])[0], harmless)
    of_subjects, has_far_group = _subject_limit(
        shards, gaps_of(shards.ranked(_subject_sizes), _MOST_SUBJECTS, ordinary)
    )
    if of_subjects:
        limits = replace(limits, subject=of_subjects)
        shards = shards.map(within, limits)
        residuals = shards.ranked(sizes_of, "residual")

    harmless = max(harmless, _HARMLESS * residuals.quantiles([0.5])[0], _HARMLESS_STEPS * spread.step)
    if not has_far_group:
        limits = replace(limits, residual=_row_limit(shards, "residual", gaps_of(residuals, _MOST_ROWS, harmless)))
    if limits.residual:
        shards = shards.map(within, limits)

    shards = shards.map(with_displacements)
    displacements = shards.ranked(sizes_of, "displacement")
    limits = replace(
        limits, displacement=_row_limit(shards, "displacement", gaps_of(displacements, _MOST_ROWS, harmless))
    )
    if limits.displacement:
        shards = shards.map(within, limits).map(with_displacements)
    return FarValues(limits, shards, residuals, displacements, shards.ranked(step_sizes), harmless)


def far_ratios(found: FarValues, domain: Domain, times: Ranked, values: Ranked) -> Limits | None:
    """Another unit and a slipped decimal multiply, and so stand out among the logarithms of positive values.

    The values are first raised by about the noise, or noise alone would take those near 0 far out.
    """
    least, lower, upper, most = values.quantiles([0, 0.25, 0.75, 1])
    if least < 0 or lower in (0, upper) or most < _LEAST_FACTOR * least:
        return None
    offset = float(found.steps.quantiles([0.5])[0]) if found.steps.n else 0
    if not offset:
        return None
    lower, upper = np.log([lower + offset, upper + offset])
    spread = Spread((lower + upper) / 2, upper - lower, 0)
    limits = far_values(
        found.displaced.map(with_logarithms, offset), domain, times, spread, skips_ties=False, are_logs=True
    ).limits
    return replace(limits, log_offset=offset) if limits.has_any else None


def with_logarithms(shard: Shard, offset: float) -> Shard:
    return shard.with_rows(logarithms(shard.marker.rows, offset))


def within(shard: Shard, limits: Limits) -> Shard:
    return shard.where(limits.reasons(shard.marker.rows, shard.marker.domain) == Reason.NONE)


def _subject_limit(shards: Shards, found: list[Gap]) -> tuple[float | None, bool]:
    """Return the limit, and whether the covariates mark some far subjects as a group."""
    limit = None
    for gap in found:
        covariates = shards.total(_covariates_beyond, gap.limit)
        if np.max(covariates**2, initial=0) > _PREDICTED * gap.n_above and gap.n_above > 2:
            return limit, True
        if gap.outweighs(min(gap.n_above, _MOST_WEIGHED)):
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


def _row_limit(shards: Shards, column: str, found: list[Gap]) -> float | None:
    """Go down the gaps until the rows above one have company."""
    limit = None
    for gap in found:
        company = shards.total(company_of, column, gap.limit, limit or np.inf)
        # No curve leaps so far from all the others, though its own neighbours come along.
        is_absurd = gap.is_vast and column == "residual"
        if (company.are_in_runs and not is_absurd) or company.are_crowded(shards.total(rows_by_bin)):
            break
        limit = gap.limit
    return limit
