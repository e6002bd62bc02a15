"""Each marker's family as its training values show it, and where a discrete one's fit starts."""

from dataclasses import replace

import numpy as np

from .._base.checks import Floats, Integers
from .._base.messages import ColumnName, InputError, Option, Value
from .._estimation.bounds import bounded_gaussian
from .._estimation.screening.report import Report
from .._estimation.shards import Shard, Shards
from .._estimation.training import MarkerData
from .._model.family import Family
from .._model.screening import Reason

MAX_CATEGORIES = 100
_FEWEST_EXACT = 10  # values, which set the scale of censored ones


def family_of(marker: MarkerData) -> Family:
    """Refuse any value that it cannot hold."""
    name = marker.description.name
    kinds = marker.value_kinds
    if marker.is_plain:
        return bounded_gaussian(marker.ranked_values, *marker.data_range.values)
    shards = marker.shards()
    family = _ordinal(marker) if marker.family_name == "ordinal" else Family(marker.family_name)
    family.check_qualifiers(name, set(kinds.qualifiers))
    for example in shards.total(_impossible_rows, family).examples[:1]:
        raise family.impossible(name, Value(example.id), example.value, marker.domain.axis.show(example.time))
    n_exact = marker.data_range.n_observations - kinds.n_censored
    if kinds.n_censored and n_exact < _FEWEST_EXACT:
        remedy = "Fit whether each value is censored, as 0 or 1."
        raise InputError(
            ColumnName(name), f" has {n_exact} values that are not censored, and needs {_FEWEST_EXACT}. {remedy}"
        )
    return replace(family, has_sizes=bool(kinds.qualifiers - {"side"}))


def _impossible_rows(shard: Shard, family: Family) -> Report:
    return Report.of(shard, Reason.VALUE * ~family.can_hold(shard.marker.rows))


def _ordinal(marker: MarkerData) -> Family:
    """Its first thresholds are the logits of the cumulative shares."""
    shards = marker.shards()
    levels = np.array(sorted(shards.total(_some_distinct_values)))
    if len(levels) > MAX_CATEGORIES:
        problem = f" has more than {MAX_CATEGORIES} distinct values, which is the limit for "
        raise InputError(ColumnName(marker.description.name), problem, Option("family"), "=", Value("ordinal"), ".")
    counts = np.cumsum(shards.total(_level_counts, levels))
    thresholds = np.log(counts[:-1] / (counts[-1] - counts[:-1])) if len(levels) > 2 else np.zeros(1)
    return Family("ordinal", levels=levels, labels=marker.categories or (), thresholds=thresholds)


def _some_distinct_values(shard: Shard) -> set[float]:
    return set(np.unique(shard.marker.rows.value)[: MAX_CATEGORIES + 1].tolist())


def _level_counts(shard: Shard, levels: Floats) -> Integers:
    return np.bincount(np.searchsorted(levels, shard.marker.rows.value), minlength=len(levels))


def discrete_start(shards: Shards, family: Family) -> tuple[Shards, float, float]:
    """From rows as the core takes them, return those with a "rough" latent value, and with the link of the overall mean
    in their "offset". Return that link too, and about the least difference on its scale that one value can show."""
    if len(family.thresholds) > 1:
        shares = np.r_[0, 1 / (1 + np.exp(-family.thresholds)), 1]
        middles = (shares[:-1] + shares[1:]) / 2
        return shards.map(_with_rough_grades, np.log(middles / (1 - middles))), 0, 1
    n_rows, total, size = shards.total(_totals)
    if total in (0, size) and family.name != "poisson":
        raise InputError("Every trial has the same result. There is no variation to analyse.")
    rate = total / size
    is_count = family.name == "poisson"
    centre = np.log(rate if is_count else rate / (1 - rate))
    information = total / n_rows * (1 if is_count else 1 - rate)
    return shards.map(_with_rough_links, rate, centre, is_count), float(centre), float((1 + information) ** -0.5)


def _totals(shard: Shard) -> Floats:
    values = shard.marker.rows.value
    return np.array([len(values), values.sum(), shard.marker.rows.sizes.sum()])


def _with_rough_grades(shard: Shard, logits: Floats) -> Shard:
    return shard.carrying(rough=logits[shard.marker.rows.value.astype(int)])


def _with_rough_links(shard: Shard, rate: float, centre: float, is_count: bool) -> Shard:
    """They are the empirical logs or logits, less those of the values that the overall mean leads one to expect."""
    rows = shard.marker.rows
    sizes = shard.marker.rows.sizes
    ratios = (rows.value + 0.5) / (rate * sizes + 0.5)
    if not is_count:
        ratios /= (sizes - rows.value + 0.5) / ((1 - rate) * sizes + 0.5)
    return shard.carrying(rough=np.log(ratios), offset=rows.columns.get("offset", np.zeros(len(sizes))) + centre)
