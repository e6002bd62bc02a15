"""Finds codes for missing values: exact values that recur, apart from the rest, where no other visit points."""

from typing import NamedTuple

import numpy as np

from ..._base.checks import Floats, Integers
from ..._data.ranked import Ranked
from ..._model.screening import follows_own_row
from ..shards import Shard, Shards
from .company import count_by_bin

_FEWEST = 3
_FEWEST_OTHERS = 20
# Distances from the rest's 99th percentile are in units of that percentile's from the 75th. A Gaussian rest then has
# its codes from 4.4 standard deviations on.
_APART = 1.25
_ABSURD = 20
_NEARLY_ALL = 0.9
_LEAST_STEPS = 2  # of the values' resolution, in that unit


class Candidate(NamedTuple):
    value: float
    sign: int  # of its side
    high: float  # the 90th percentile of the rest on that side, times `sign`
    is_absurd: bool


def candidates(values: Ranked) -> list[Candidate]:
    return [*_above(values, 1), *_above(-values, -1)]


def codes_among(shards: Shards, values: Ranked) -> Floats:
    return np.array([each.value for each in candidates(values) if _is_code(each, *shards.total(_company, each))])


def _above(values: Ranked, sign: int) -> list[Candidate]:
    """`values` are times `sign`."""
    table = values.values
    steps = np.diff(table)
    # Each run of equal values starts after one of these places.
    places = np.flatnonzero((steps[:-1] > 0) & (steps[1:] == 0))
    n_below = values.ranks[places] + 1
    places = places[n_below >= max(values.n / 2, _FEWEST_OTHERS)]
    if not len(places):
        return []
    value = table[places + 1]
    rest = np.searchsorted(values.ranks, np.outer([0.75, 0.9, 0.99], values.ranks[places]))
    upper, high, edge = table[rest]
    step = steps[steps > 0].min()
    distance = (value - edge) / np.maximum(edge - upper, _LEAST_STEPS * step)
    # A whole negative number is apart from measurements that cannot be negative.
    is_only_negative = (sign * value < 0) & (sign * table[places] >= 0) & (value % 1 == 0) & (sign < 0)
    is_apart = (distance > _APART) | (is_only_negative & (value - table[places] > _LEAST_STEPS * step))
    # In a long tail of whole numbers, the values nearby outnumber it.
    count = values.ranks[np.searchsorted(table, value, "right") - 1] - values.ranks[places]
    n_nearby = values.ranks[places] + 1 - values.ranks[np.searchsorted(table, (value + edge) / 2)]
    is_candidate = is_apart & (count > n_nearby)
    # Codes come in families, such as -9 and -8, of which the inner hides the outer.
    is_candidate |= np.cumsum(is_candidate) > 0
    return [
        Candidate(float(sign * value[j]), sign, float(high[j]), bool(distance[j] > _ABSURD))
        for j in np.flatnonzero(is_candidate)
    ]


def _company(shard: Shard, candidate: Candidate) -> list[Integers]:
    """Return what `_is_code` takes."""
    rows = shard.marker.rows
    is_equal = rows.value == candidate.value
    edges = np.flatnonzero(follows_own_row(rows)[1:] & (is_equal[1:] != is_equal[:-1]))
    neighbours = rows.value[edges + is_equal[edges]]
    subject = rows.subject
    has_other = np.bincount(subject, ~is_equal, len(rows.offsets) - 1) > 0
    flags = is_equal & has_other[subject], candidate.sign * neighbours > candidate.high
    u = shard.marker.domain.to_unit(rows.time)
    return [count_by_bin(u[is_equal]), count_by_bin(u), np.array([*map(np.count_nonzero, flags), len(neighbours)])]


def _is_code(candidate: Candidate, equal_by_time: Integers, rows_by_time: Integers, counts: Integers) -> bool:
    n = equal_by_time.sum()
    n_among_others, n_high_neighbours, n_neighbours = counts
    # As at a baseline, where all subjects have it.
    is_usual = (equal_by_time >= _NEARLY_ALL * rows_by_time) & (rows_by_time > _FEWEST)
    is_by_design = equal_by_time[is_usual].sum() >= _NEARLY_ALL * n
    # As at a floor or a ceiling, or in subjects who never leave it.
    is_predicted = n_high_neighbours > n_neighbours / 2 or n_among_others < n / 4
    return bool(n >= _FEWEST and not is_by_design and (candidate.is_absurd or not is_predicted))
