"""Estimates with intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._checks import Floats, share
from ._distributions import t_quantile
from ._results import Columns, Table, named_columns


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Table):
    value: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    level: float
    _names: tuple[str, str]

    def _table(self, keys: NDArray[Any]) -> Columns:
        return named_columns(
            zip((*self._names, "lower", "upper"), (keys, self.value, self.lower, self.upper), strict=True)
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.value)} values, {100 * self.level:g}% intervals)"


@dataclass(frozen=True, eq=False, repr=False)
class Band(Intervals):
    """A function's `value`, `sd`, `lower` and `upper` at each `time`."""

    time: NDArray[Any]

    def to_dict(self) -> Columns:
        """Return the columns time, value, lower and upper."""
        return self._table(self.time)


def t_intervals(
    value: Floats, variance: Floats, level: float, freedom: float
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """Return the public fields of `Intervals`."""
    sd = np.sqrt(variance.clip(0))
    half = t_quantile(share(level, "level"), freedom) * sd
    return value, sd, value - half, value + half, level
