"""The screening that every estimator of curves shares. It needs no model, and works from evidence and not from size.

An error stands alone: a gap parts it from the other values, and neither its subject's neighbouring visits nor other
subjects bear it out. See docs/dirty-data.md.
"""

from dataclasses import dataclass, field, replace

from ..._base.checks import Floats
from ..._data.domain import Domain
from ..._data.ranked import Ranked, Spread
from ..._model.screening import Limits, Reason, Screening
from ..shards import Shard, Shards, values_of
from .codes import codes_among
from .copies import Ties
from .far_values import far_ratios, far_values, within
from .report import Report
from .stuck import shows_stuck_runs
from .tails import Tails, tails_of
from .times import without_far_times

FEWEST_ROWS = 12  # in which anything can stand out


@dataclass(frozen=True, eq=False)
class Findings:
    screening: Screening = field(default_factory=Screening)
    report: Report = field(default_factory=Report)
    tails: Tails = field(default_factory=Tails)
    values: Ranked | None = None  # if none were set aside


def screen(shards: Shards, domain: Domain, is_domain_given: bool) -> tuple[Findings, Domain]:
    """Return the findings, and the domain without any mistyped times."""
    times = shards.ranked(_times_of)
    kept = shards
    own_domain = domain if is_domain_given or times.n < FEWEST_ROWS else without_far_times(shards, times, domain)
    ties = shards.total(Ties.of)
    screening = Screening(drops_copies=ties.show_copies)
    if screening.has_rules or own_domain != domain:
        kept = shards.map(screened, screening, own_domain)

    if times.n < FEWEST_ROWS:
        return _findings(shards, screening, domain), domain
    values = kept.ranked(values_of)
    screening = replace(screening, codes=codes_among(kept, values))
    if len(screening.codes):
        kept = kept.map(screened, screening, own_domain)
        values = kept.ranked(values_of)

    if shows_stuck_runs(kept, ties if kept is shards else kept.total(Ties.of), values):
        screening = replace(screening, drops_stuck_runs=True)
        kept = kept.map(screened, screening, own_domain)
        values = kept.ranked(values_of)
    if kept is not shards:
        times = kept.ranked(_times_of)

    limits, tails = _limits(kept, own_domain, times, values, ties.are_common)
    screening = replace(screening, limits=tuple(each for each in limits if each.has_any))
    if screening.has_rules or own_domain != domain:
        return replace(_findings(shards, screening, own_domain), tails=tails), own_domain
    return Findings(tails=tails, values=values), domain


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
