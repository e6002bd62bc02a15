"""The screening that every estimator of curves shares. It needs no model, and works from evidence and not from size.

An error stands alone: a gap parts it from the other values, and neither its subject's neighbouring visits nor other
subjects bear it out. See docs/dirty-data.md.
"""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from ..._base.checks import Floats
from ..._data.domain import Domain
from ..._data.ranked import Ranked, Spread
from ..._model.screening import Limits, Reason, Screening
from ..shards import Shard, Shards, values_of
from ..value_kinds import ValueKinds
from .codes import codes_among
from .copies import Ties
from .far_values import far_ratios, far_values, with_logarithms, within
from .report import Report
from .stuck import shows_stuck_runs
from .tails import Tails, tails_of
from .times import without_far_times

FEWEST_ROWS = 12  # in which anything can stand out
_SMALL_OFFSET = 1e-3  # of the least value


@dataclass(frozen=True, eq=False)
class Findings:
    screening: Screening = field(default_factory=Screening)
    report: Report = field(default_factory=Report)
    tails: Tails = field(default_factory=Tails)
    values: Ranked | None = None  # if none were set aside


class Scope(IntEnum):
    """How much of a marker's rows can be judged without a model."""

    DESIGN = 0  # only times and copies
    CODES = 1
    LOGS = 2  # far values too, among their logarithms
    ALL = 3


def scope_for(family: str, kinds: ValueKinds, are_categories: bool) -> Scope:
    """A value with trials or an exposure may be large for that alone."""
    if family == "binomial" or are_categories or kinds.qualifiers - {"side"}:
        return Scope.DESIGN
    return {"ordinal": Scope.CODES, "gaussian": Scope.ALL}.get(family, Scope.LOGS)


def screen(shards: Shards, domain: Domain, is_domain_given: bool, scope: Scope = Scope.ALL) -> tuple[Findings, Domain]:
    """Return the findings, and the domain without any mistyped times."""
    times = shards.ranked(_times_of)
    own_domain = domain if is_domain_given or times.n < FEWEST_ROWS else without_far_times(shards, times, domain)
    kept = shards.map(_uncensored) if shards.total(_has_censoring) else shards
    ties = kept.total(Ties.of)
    # Replicates of a few categories may nearly always agree. Copies always do.
    screening = Screening(drops_copies=ties.show_copies and (scope > Scope.CODES or not ties.n_steps))
    if screening.has_rules or own_domain != domain:
        kept = kept.map(screened, screening, own_domain)

    values = kept.ranked(values_of) if scope > Scope.DESIGN else None
    tails = Tails()
    if values and times.n >= FEWEST_ROWS and values.n >= FEWEST_ROWS // 2:
        screening = replace(screening, codes=codes_among(kept, values))
        if len(screening.codes):
            kept = kept.map(screened, screening, own_domain)
            values = kept.ranked(values_of)
        if scope > Scope.CODES:
            if shows_stuck_runs(kept, ties if kept is shards else kept.total(Ties.of), values):
                screening = replace(screening, drops_stuck_runs=True)
                kept = kept.map(screened, screening, own_domain)
                values = kept.ranked(values_of)
            times = times if kept is shards else kept.ranked(_times_of)
            limits, tails = (_limits if scope == Scope.ALL else _log_limits)(
                kept, own_domain, times, values, ties.are_common
            )
            screening = replace(screening, limits=tuple(each for each in limits if each.has_any))
    if screening.has_rules or own_domain != domain:
        return replace(_findings(shards, screening, own_domain), tails=tails), own_domain
    return Findings(tails=tails, values=values if kept is shards else None), domain


def _has_censoring(shard: Shard) -> int:
    return int("side" in shard.marker.rows.columns)


def _uncensored(shard: Shard) -> Shard:
    return shard.where(shard.marker.rows.are_exact)


def _log_limits(
    shards: Shards, domain: Domain, times: Ranked, values: Ranked, are_tied: bool
) -> tuple[list[Limits], Tails]:
    """For counts and lognormal values. A value that these cannot hold is left for the family to refuse."""
    least = values.values[0]
    offset = 1.0 if np.all(values.values == np.round(values.values)) else _SMALL_OFFSET * least
    if least < 0 or not offset:
        return [], Tails()
    spread = Spread.of(Ranked(values.n, np.log(values.values + offset)))
    if not spread.iqr:
        return [], Tails(are_real=True)
    found = far_values(shards.map(with_logarithms, offset), domain, times, spread, are_tied, are_logs=True)
    tails = Tails(are_real=True) if are_tied else tails_of(found)
    doubts = tails.doubts and replace(tails.doubts, log_offset=offset)
    return [replace(found.limits, log_offset=offset)], replace(tails, doubts=doubts)


def _limits(
    shards: Shards, domain: Domain, times: Ranked, values: Ranked, are_tied: bool
) -> tuple[list[Limits], Tails]:
    """Look on the values' own scale, and then among their logarithms."""
    spread = Spread.of(values)
    if not spread.iqr:
        return [], Tails(are_real=True)
    found = far_values(shards, domain, times, spread, are_tied)
    if are_tied:
        return [found.limits], Tails(are_real=True)
    values = found.displaced.ranked(values_of) if found.limits.has_any else values
    of_ratios = far_ratios(found, domain, times, values)
    if not of_ratios:
        return [found.limits], tails_of(found)
    rest = found.displaced.map(within, of_ratios)
    last = far_values(rest, domain, times, Spread.of(rest.ranked(values_of)), are_tied)
    return [found.limits, of_ratios, last.limits], tails_of(last)


def _findings(shards: Shards, screening: Screening, domain: Domain) -> Findings:
    report = shards.total(_report, screening, domain)
    return Findings(screening.counting(report.counts), report)


def screened(shard: Shard, screening: Screening, domain: Domain) -> Shard:
    """Return the shard on this domain, without the rows that are set aside."""
    return shard.where(screening.reasons(shard.marker.rows, domain) == Reason.NONE).on(domain)


def _report(shard: Shard, screening: Screening, domain: Domain) -> Report:
    return Report.of(shard, screening.reasons(shard.marker.rows, domain))


def _times_of(shard: Shard) -> Floats:
    return shard.marker.rows.time
