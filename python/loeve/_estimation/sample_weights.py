"""Sampling weights. Only their ratios matter."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.messages import InputError, InputTypeError, Option, Value
from .._data.curve_data import CurveData
from .._data.per_subject import Factor, only, per_subject

_FEWEST_EFFECTIVE = 2


def read_weights(data: Any, curves: CurveData, has_data: NDArray[np.bool_]) -> Floats:
    """Return one for every subject, which is 0 without data."""
    values = only(per_subject(data, curves, "sample_weight", among=has_data), "sample_weight")
    if isinstance(values, Factor):
        raise InputTypeError(Option("sample_weight"), " must be numbers, and not ", Value(values.levels[0]), ".")
    weights = np.zeros(len(curves))
    weights[has_data] = values
    for place in np.flatnonzero(weights < 0)[:1]:
        whose = curves.ids.shown(place)
        raise InputError(
            Option("sample_weight"), " is ", Value(weights[place]), " for subject ", whose, ". It must not be negative."
        )
    return weights


def kish_scale(total: float, squares: float) -> float:
    """Return what makes the weights add up to the effective sample size (sum w)^2 / sum w^2 (Kish 1965).

    The likelihood's sums then vary as it expects, so that it smooths and prunes no less than it should.
    """
    if not total**2 >= _FEWEST_EFFECTIVE * squares > 0:
        raise InputError(Option("sample_weight"), " leaves all the weight to one subject, or to none.")
    return total / squares
