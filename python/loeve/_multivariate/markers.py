"""Several markers of the same subjects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.curves import Curves, as_curves
from .._data.ids import union
from .._messages import InputError, InputTypeError


def align(markers: Any) -> dict[str, Curves]:
    """Return the markers with one list of subjects: the one that they share, or else the sorted union."""
    if not isinstance(markers, Mapping) or not markers or not all(isinstance(name, str) for name in markers):
        raise InputTypeError("Expected the markers as a dict of Curves by name, such as {'albumin': curves}.")
    first, *others = map(as_curves, markers.values())
    if all(first.ids.dtype == other.ids.dtype and np.array_equal(first.ids, other.ids) for other in others):
        return dict(markers)

    ids, places = union([curves._ids for curves in markers.values()], "The markers' ids")
    aligned = {}
    for name, curves in markers.items():
        own, places = places[: len(curves)], places[len(curves) :]
        rows = curves._stored.whole()
        counts = np.zeros(len(ids), np.int64)
        counts[own] = np.diff(rows.offsets)
        rows = replace(rows.of(np.argsort(own)), offsets=np.r_[0, np.cumsum(counts)])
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
        raise InputError(f"{label} names {unknown[0]!r}, but the markers are {list(names)}.")
    return dict(option)
