"""Ids and times as the user gave them, so that a table of results joins to its input."""

from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Given:
    """A column of a result."""

    values: NDArray[Any]  # for attributes and `to_dict`
    source: Any = None  # the same cells for frames: a narwhals series, an R vector or an array
    like: Any = None  # an empty column of the data, whose type frames take if it can hold the cells

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, places: NDArray[Any]) -> "Given":
        return replace(self, values=self.values[places], source=None if self.source is None else self.source[places])
