"""Finds exact values that recur apart from all the rest, as codes for missing data do."""

from typing import NamedTuple

import numpy as np

from .ranked import Ranked

_FEWEST_OTHERS = 20
# Distances from the rest's 99th percentile are in units of that percentile's from the 75th. A Gaussian rest then has
# its codes from 4.4 standard deviations on.
_APART = 1.25
_ABSURD = 20
_LEAST_STEPS = 2  # of the values' resolution, in that unit
_FAMILY = 4  # codes on one side
_NINES = [float(f"{'9' * before}.{'9' * after}") for before in range(7) for after in range(1, 5)]  # such as 99.9


class Candidate(NamedTuple):
    value: float
    sign: int  # of its side
    high: float  # the 90th percentile of the rest on that side, times `sign`
    is_apart: bool  # or else only the one negative value, next to the others
    is_negative: bool  # among values that cannot be
    is_absurd: bool


def candidates(values: Ranked) -> list[Candidate]:
    return [*_above(values, 1), *_above(-values, -1)]


def _above(values: Ranked, sign: int) -> list[Candidate]:
    """`values` are times `sign`."""
    table = values.values
    ranks = values.ranks
    steps = np.diff(table)
    # Each run of equal values starts after one of these places.
    places = np.flatnonzero((steps[:-1] > 0) & (steps[1:] == 0))
    places = places[ranks[places] + 1 >= max(values.n / 2, _FEWEST_OTHERS)]
    if not len(places):
        return []
    value = table[places + 1]
    lower, upper, high, edge = table[np.searchsorted(ranks, np.outer([0.25, 0.75, 0.9, 0.99], ranks[places]))]
    resolution = _LEAST_STEPS * steps[steps > 0].min()
    # Values may pile up at that percentile, and then the quartile on the other side sets the unit.
    distance = (value - edge) / np.maximum(edge - upper, (edge - lower) / 3).clip(resolution)
    is_negative = (sign < 0) & (value > 0) & (table[places] <= 0) & (value % 1 == 0)
    is_apart = (distance > _APART) | (is_negative & (value - table[places] > resolution))
    # A sale price recurs too. As codes people choose whole numbers or nines, and none between 0 and the rest.
    is_whole_or_nines = (value % 1 == 0) | np.isin(np.abs(value), _NINES)
    is_towards_zero = value < 0
    is_apart &= (is_whole_or_nines & ~is_towards_zero) | (distance > _ABSURD)
    suspects = np.flatnonzero(is_apart | (is_negative & (value == table[-1])))
    if not len(suspects):
        return []

    # In a long tail, or among round answers, the values nearby and beyond outnumber it.
    ends = ranks[np.searchsorted(table, value, "right") - 1]
    counts = ends - ranks[places]
    n_nearby = ranks[places] + 1 - ranks[np.searchsorted(table, (value + edge) / 2)]
    for j in suspects:
        family = j + np.argsort(-counts[j:], kind="stable")[:_FAMILY]
        n_beyond = values.n - 1 - ends[j] - counts[family[family != j]].sum()
        if counts[j] > n_nearby[j] * is_apart[j] + n_beyond:
            # Codes come in families, such as -9 and -8, of which the inner hides the outer.
            flags = [(is_apart[k] or k > j, is_negative[k], distance[k] > _ABSURD) for k in family]
            return [
                Candidate(float(sign * value[k]), sign, float(high[k]), *map(bool, own))
                for k, own in zip(family, flags, strict=True)
            ]
    return []
