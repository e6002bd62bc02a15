"""Checks of options, size limits and warnings, for every method."""

import numbers
import os
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_OUTPUT_CELLS = 250_000_000
LARGEST_VALUE = 1e60  # so that sums of fourth powers are finite
MAX_THREADS = 1024


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather this thread's warnings, for a worker to send to the user. `warnings.catch_warnings` is not thread-safe."""
    token = _collected.set(messages := list[str]())
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the user's own line."""
    if (messages := _collected.get()) is not None:
        return messages.append(message)
    frame, level = sys._getframe(), 1
    while frame.f_back and Path(__file__).parent in Path(frame.f_code.co_filename).parents:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def derivative_order(value: Any) -> int:
    if whole_number(value, "derivative", 0) > 2:
        raise ValueError(f"derivative must be 0, 1 or 2, not {value}.")
    return int(value)


def real_number(value: Any, name: str) -> float:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not np.isfinite(float(value)):
        raise ValueError(f"{name} must be finite, not {value}.")
    return float(value)


def positive(value: Any, name: str) -> float:
    if real_number(value, name) <= 0:
        raise ValueError(f"{name} must be positive, not {value}.")
    return float(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def share(value: Any, name: str, *, may_be_one: bool = False) -> float:
    number = real_number(value, name)
    if not (0 < number < 1 or (may_be_one and number == 1)):
        raise ValueError(f"{name} must be between 0 and 1, such as 0.95, not {value}.")
    return number


def normal_quantile(level: Any) -> float:
    """Return the half-width, in standard deviations, of an interval at this level."""
    return -NormalDist().inv_cdf((1 - share(level, "level")) / 2)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def thread_count(n_threads: int | None) -> int:
    if n_threads is not None:
        return min(whole_number(n_threads, "n_threads"), MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_output_size(*shape: int, remedy: str) -> None:
    if np.prod(shape, dtype=float) > MAX_OUTPUT_CELLS:
        size = " x ".join(f"{n:,}" for n in shape)
        raise ValueError(f"The result would hold {size} numbers, and the limit is {MAX_OUTPUT_CELLS:,}. {remedy}")
