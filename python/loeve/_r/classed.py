"""R's factors, dates, timestamps, durations and 64-bit integers, which come back with the class that they had."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.messages import InputError
from .._data.columns import Column, objects
from .wire import NA_INTEGER, Vector

_EPOCH = np.datetime64(0, "us")
_MICROSECOND = np.timedelta64(1, "us")
_NA_INTEGER64 = np.iinfo(np.int64).min
_LONGEST = 2.0**62  # microseconds


@dataclass(frozen=True, eq=False)
class Classed:
    """A vector as `portable_vector` in r/R/bridge.R describes it. It is the source of a `Column`."""

    vector: Vector

    def __getitem__(self, rows: NDArray[Any]) -> "Classed":
        return Classed(replace(self.vector, items=self.vector.items[rows]))

    @property
    def kind(self) -> str:
        return self.vector.get("kind")[0]

    def column(self) -> Column:
        items = self.vector.items
        kind = self.kind
        if kind == "factor":
            levels = self.vector.get("levels")
            used, codes = np.unique(np.r_[0, items.clip(0)], return_inverse=True)
            cells = objects([levels[code - 1] for code in used[1:]])
            is_ordered = "ordered" in self.restored().get("class")
            return Column("", cells, codes[1:] - 1, True, levels=tuple(levels), is_ordered=is_ordered, source=self)
        if kind == "integer64":
            whole = items.view(np.int64)
            is_known = whole != _NA_INTEGER64
            return Column("", whole[is_known], np.where(is_known, np.cumsum(is_known) - 1, -1), source=self)
        numbers = np.where(items == NA_INTEGER, np.nan, items) if self.vector.type == "integer" else items
        ticks = np.rint(numbers * (1e6 * self.vector.get("seconds")[0]))
        if (np.abs(ticks) > _LONGEST).any():
            raise InputError(f"A {kind} is infinite, or far out of range. Correct it, or set it to NA.")
        spans = ticks.astype("m8[us]")
        zone = (self.vector.get("zone") or [None])[0]
        return Column("", spans if kind == "difftime" else _EPOCH + spans, zone=zone, source=self)

    def restored(self) -> Vector:
        original = self.vector.attributes["original"]
        return replace(self.vector, attributes=dict(zip(original.get("names"), original.items, strict=True)))

    def is_like(self, other: "Classed") -> bool:
        mine, theirs = (each.restored() for each in (self, other))
        return all(mine.get(name) == theirs.get(name) for name in ("class", "units", "tzone"))

    def holding(self, values: NDArray[Any]) -> "Classed | None":
        """Return other values in this class, or None if it cannot hold them."""
        items: Any
        if self.kind == "factor":
            codes = {level: place + 1 for place, level in enumerate(self.vector.get("levels"))}
            items = np.array([codes.get(value, np.nan) for value in values.tolist()])
        elif self.kind == "integer64":
            is_whole = values.dtype.kind in "iuf" and (values % 1 == 0).all()
            return Classed(replace(self.vector, items=values.astype(np.int64).view(float))) if is_whole else None
        else:
            if values.dtype == object:  # timestamps with a zone
                seconds = np.array([moment.timestamp() for moment in values])
            else:
                seconds = (values if values.dtype.kind == "m" else values - _EPOCH) / _MICROSECOND / 1e6
            items = seconds / self.vector.get("seconds")[0]
        if self.vector.type == "integer" and not (items % 1 == 0).all():
            return None
        return Classed(replace(self.vector, items=items))
