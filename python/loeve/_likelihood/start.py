"""One marker's rows as the iteration first sees them: standardised, and without weight where they are far out."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Floats
from .._base.messages import InputError
from .._data.ranked import Ranked, Spread
from .._data.visit_times import VisitTimes
from .._estimation.screening.tails import Tails
from .._estimation.shards import Shard, Shards
from .._estimation.training import MarkerData
from .._model.family import BINOMIAL, Family
from .._model.screening import Limits, Reason, Screening
from .families import discrete_start, family_of

MAX_ROWS_PER_SUBJECT = 200_000  # a pass holds about 10 kB for each
# Equal values at the first time are by design if ties would make them so less often than this.
_BY_CHANCE = 1e-6
_FEWEST_AT_BASELINE = 5


@dataclass(frozen=True)
class Start:
    shards: Shards
    visit_times: VisitTimes
    standardisation: tuple[float, float]  # the centre and the scale, on the link's scale
    starts_at_zero: bool  # whether every curve has the centre as its value at the domain's start
    spread: Spread
    tails: Tails
    family: Family
    has_noise: bool = True

    @staticmethod
    def of(marker: MarkerData) -> "Start":
        """An outlier with its full weight can earn a component of its own, and then looks tame. So the first passes go
        without every row that is at all far out. The iteration lets back those that it can explain."""
        shards = marker.shards()
        if shards.total(_n_too_long):
            raise InputError(
                f"A subject has more than {MAX_ROWS_PER_SUBJECT:,} values, which is the limit. "
                "Average them in bins of time, or cut the curves into periods."
            )
        family = family_of(marker)
        if family.is_discrete:
            has_noise = family.law != BINOMIAL or shards.total(_n_with_several_trials) > 0
            shards, centre, step = discrete_start(shards.map(_for_core, family), family)
            return Start(shards, marker.visit_times, (centre, 1), False, Spread(0, 1, step), Tails(), family, has_noise)

        tails = marker.findings.tails
        if tails.doubts:
            shards = shards.map(_without_doubts, tails.doubts)
        values = marker.ranked_values
        if family.has_link:
            shards = shards.map(_for_core, family)
            values = Ranked(values.n, np.log(values.values))
        spread = Spread.of(values)
        centre, scale = _standardisation(shards, spread.centre)
        is_censored = marker.value_kinds.n_censored > 0
        baseline = None if is_censored or marker.domain.is_periodic else _exact_baseline(shards, marker.visit_times)
        if is_censored:
            spread = replace(spread, step=0)  # the ties are the limits
        standardisation = centre if baseline is None else baseline, scale
        shards = shards.map(Shard.standardised, standardisation)
        starts_at_zero = baseline is not None
        return Start(shards, marker.visit_times, standardisation, starts_at_zero, spread, tails, family)


def _for_core(shard: Shard, family: Family) -> Shard:
    return shard.with_rows(family.for_core(shard.marker.rows))


def _n_with_several_trials(shard: Shard) -> int:
    return int(np.count_nonzero(shard.marker.rows.columns.get("trials", 1) > 1))


def _n_too_long(shard: Shard) -> int:
    return int(np.count_nonzero(np.diff(shard.marker.rows.offsets) > MAX_ROWS_PER_SUBJECT))


def _standardisation(shards: Shards, near: float) -> tuple[float, float]:
    count, total, squares = shards.total(Shard.moments, near)
    variance = max(squares / count - (total / count) ** 2, 0)
    return float(near + total / count), float(np.sqrt(variance)) or 1.0


def _without_doubts(shard: Shard, doubts: Limits) -> Shard:
    reasons = Screening(limits=(doubts,)).reasons(shard.marker.rows, shard.marker.domain)
    return shard.carrying(robustness_weight=(reasons != Reason.VALUE).astype(float))


def _exact_baseline(shards: Shards, visit_times: VisitTimes) -> float | None:
    """Return the value that all the curves start from, as changes from baseline do, if there is one."""
    if visit_times.counts[0] < _FEWEST_AT_BASELINE:
        return None
    values = shards.total(_first_values)
    if len(values) != 1:
        return None
    (value,) = values
    n_first, n_equal, n_rows = shards.total(_count_ties, value)
    share_tied = (n_equal - n_first) / max(n_rows - n_first, 1)
    return value if n_first >= _FEWEST_AT_BASELINE and share_tied ** (n_first - 1) < _BY_CHANCE else None


def _at_start(shard: Shard) -> Floats:
    return shard.marker.rows.value[shard.marker.rows.time == shard.marker.domain.start]


def _first_values(shard: Shard) -> set[float]:
    values = _at_start(shard)
    return {float(values.min()), float(values.max())} if len(values) else set()


def _count_ties(shard: Shard, value: float) -> Floats:
    values = shard.marker.rows.value
    return np.array([len(_at_start(shard)), np.count_nonzero(values == value), len(values)], float)
