"""Checks of options and size limits, for every method."""

import numbers
import os
from collections.abc import Collection
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .foreign import as_option
from .messages import InputError, InputTypeError, Message, Option, Phrase, Value

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_OUTPUT_CELLS = 250_000_000
LARGEST_VALUE = 1e60  # so that sums of fourth powers are finite
MAX_THREADS = 1024


def whole_number(value: Any, name: str, least: int = 1) -> int:
    value = as_option(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputTypeError(Option(name), " must be a whole number, not ", Value(value), ".")
    if value < least:
        raise InputError(Option(name), f" must be at least {least}, not {value}.")
    return int(value)


def derivative_order(value: Any) -> int:
    order = whole_number(value, "derivative", 0)
    if order > 2:
        raise InputError(Option("derivative"), f" must be 0, 1 or 2, not {order}.")
    return order


def real_number(value: Any, name: str) -> float:
    value = as_option(value)
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, numbers.Real):
        raise InputTypeError(Option(name), " must be a number, not ", Value(value), ".")
    if not np.isfinite(float(value)):
        raise InputError(Option(name), " must be finite, not ", Value(value), ".")
    return float(value)


def positive(value: Any, name: str) -> float:
    number = real_number(value, name)
    if number <= 0:
        raise InputError(Option(name), f" must be positive, not {as_option(value)}.")
    return number


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    value = as_option(value)
    if not isinstance(value, str) or value not in choices:
        raise InputError(Option(name), f" must be one of {', '.join(map(repr, choices))}, not ", Value(value), ".")
    return value


def share(value: Any, name: str, *, may_be_one: bool = False) -> float:
    number = real_number(value, name)
    if not (0 < number < 1 or (may_be_one and number == 1)):
        raise InputError(Option(name), f" must be between 0 and 1, such as 0.95, not {as_option(value)}.")
    return number


def normal_quantile(level: Any) -> float:
    """Return the half-width, in standard deviations, of an interval at this level."""
    return -NormalDist().inv_cdf((1 - share(level, "level")) / 2)


def flag(value: Any, name: str) -> bool:
    value = as_option(value)
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(Option(name), " must be ", Value(True), " or ", Value(False), ", not ", Value(value), ".")
    return bool(value)


def thread_count(n_threads: int | None) -> int:
    n_threads = as_option(n_threads)
    if n_threads is not None:
        return min(whole_number(n_threads, "n_threads"), MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_output_size(*shape: int, remedy: Phrase) -> None:
    if np.prod(shape, dtype=float) > MAX_OUTPUT_CELLS:
        size = " x ".join(f"{n:,}" for n in shape)
        raise InputError(f"The result would hold {size} numbers, and the limit is {MAX_OUTPUT_CELLS:,}. ", remedy)


def checked_robust(robust: Any) -> bool | None:
    """Return None for "auto"."""
    robust = as_option(robust)
    if isinstance(robust, bool | np.bool_):
        return bool(robust)
    if not isinstance(robust, str) or robust != "auto":
        either = Message(Value(True), " or ", Value(False))
        raise InputError(Option("robust"), ' must be "auto", ', either, ", not ", Value(robust), ".")
    return None
