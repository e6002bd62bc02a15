"""Refuses a covariate or an outcome with cells that lie apart from all the others."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from .._base.checks import LARGEST_VALUE, Floats, Integers
from .._base.messages import InputError, Message, Option, Phrase, Row, Value
from .code_values import candidates
from .gaps import outer_gaps
from .ranked import Ranked

_MOST_SHARE = 0.1
# No other visit can tell against such a cell, so its gap must be as wide as that of so many subjects.
_FEWEST_COUNTED = 3
_SAMPLED = 1000
_NEAR = 10  # times a quartile's distance from the median


def far_bounds(values: Ranked) -> tuple[float, float]:
    """Return the bounds outside which values are plainly apart."""
    bounds = {-1: -np.inf, 1: np.inf}
    for sign, origin, gap in outer_gaps(values, _MOST_SHARE):
        if gap.outweighs(max(gap.n_above, _FEWEST_COUNTED)):
            bounds[sign] = origin + sign * gap.limit
    # A code may be far more common. A dose of 0 is none.
    for code in candidates(values):
        if code.value and (code.is_absurd or (code.is_negative and code.is_apart)):
            halfway = (code.sign * code.value + code.high) / 2
            bounds[code.sign] = code.sign * min(code.sign * bounds[code.sign], halfway)
    return bounds[-1], bounds[1]


def far_cells(values: Floats) -> Integers:
    """Return their places. Values that are missing, or too large to compute with, are ignored."""
    # Most large data have nothing nearly so far out, and are spared a sort.
    if len(values) > _SAMPLED:
        sample = np.sort(values[:: len(values) // _SAMPLED])
        lower, middle, upper = sample[len(sample) // 4 :: len(sample) // 4][:3]
        with np.errstate(invalid="ignore", over="ignore"):
            if max(values.max() - middle, middle - values.min()) < _NEAR * min(upper - middle, middle - lower):
                return np.empty(0, np.int64)
    is_finite = np.abs(values) < LARGEST_VALUE
    low, high = far_bounds(Ranked.of(values[is_finite])) if is_finite.any() else (0, 0)
    return np.flatnonzero(is_finite & ((values < low) | (values > high)))


def refuse_far_outcome(name: Phrase, values: Floats, is_borne_out: Callable[[Integers], bool]) -> None:
    """`is_borne_out` says whether the predictors account for the values at some places."""
    places = far_cells(values)
    if len(places) and not is_borne_out(places):
        refuse_cell(name, values[places[0]], Row(places[0]), len(places))


def refuse_cell(name: Phrase, value: float, where: Phrase, count: int) -> NoReturn:
    others = f", as are {count - 1} more" * (count > 1)
    raise InputError(
        name,
        f" is {value:.8g}",
        where,
        f". That is far from all its other values{others}, and would decide the fit. Correct it or leave it out. ",
        Message("If it is right, pass ", Option("robust"), "=", Value(False), "."),
    )
