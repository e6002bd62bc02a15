"""Several markers of the same subjects."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._curves.columns import Column
from .._curves.curves import Curves, as_curves
from .._curves.ids import number_subjects
from .._curves.storage import Rows


def align(markers: Any) -> dict[str, Curves]:
    """Return the markers with one list of subjects: the one that they share, or else the sorted union."""
    if not isinstance(markers, Mapping) or not markers or not all(isinstance(name, str) for name in markers):
        raise TypeError("Expected the markers as a dict of Curves by name, such as {'albumin': curves}.")
    first, *others = map(as_curves, markers.values())
    if all(np.array_equal(first.ids, other.ids) and first.ids.dtype == other.ids.dtype for other in others):
        return dict(markers)

    lists = [curves.ids for curves in markers.values()]
    joined = np.concatenate(lists, dtype=None if len({ids.dtype for ids in lists}) == 1 else object)
    ids, places = number_subjects(Column("The markers' ids", joined, None, None))
    aligned = {}
    for name, curves in markers.items():
        own, places = places[: len(curves)], places[len(curves) :]
        rows = Rows.group(own[curves._rows.subject], len(ids), curves._rows.time, curves._rows.value)
        dropped = np.zeros(len(ids) + 1, np.int64)
        dropped[np.r_[own, -1]] = curves._dropped
        aligned[name] = curves._part(ids, rows, dropped)
        aligned[name]._is_in_given_order = False
    return aligned


def each(option: Any, names: Any, label: str) -> dict[str, Any]:
    """Return an option by marker. It is one value for all of them, or a dict for some."""
    if not isinstance(option, Mapping):
        return dict.fromkeys(names, option)
    if unknown := [name for name in option if name not in names]:
        raise ValueError(f"{label} names {unknown[0]!r}, but the markers are {list(names)}.")
    return dict(option)
