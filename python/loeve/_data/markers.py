"""Several markers of the same subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import Integers, one_of
from .._base.foreign import as_data, as_option
from .._base.messages import InputError, InputTypeError
from .._data.curves import data_of
from .._data.ids import union
from .curve_data import CurveData
from .ids import Ids


def align(markers: Any) -> dict[str, CurveData]:
    """Return the markers with one list of subjects: the one that they share, or else the sorted union."""
    markers = as_data(markers)
    if not isinstance(markers, Mapping) or not markers or not all(isinstance(name, str) for name in markers):
        raise InputTypeError("Expected the markers as a dict of Curves by name, such as {'albumin': curves}.")
    given = {name: data_of(curves) for name, curves in markers.items()}
    first, *others = (curves.ids.values for curves in given.values())
    if all(first.dtype == other.dtype and np.array_equal(first, other) for other in others):
        return given

    ids, places = union([curves.ids for curves in given.values()], "The markers' id")
    ends = np.cumsum([len(curves) for curves in given.values()])
    return {name: _among(given[name], ids, own) for name, own in zip(given, np.split(places, ends[:-1]), strict=True)}


def _among(curves: CurveData, ids: Ids, places: Integers) -> CurveData:
    """Return the curves with more subjects, among whom theirs are at these places."""
    rows = curves.stored.whole()
    counts = np.zeros(len(ids), np.int64)
    counts[places] = np.diff(rows.offsets)
    rows = replace(rows.of(np.argsort(places)), offsets=np.r_[0, np.cumsum(counts)])
    dropped = np.zeros(len(ids) + 1, np.int64)
    dropped[np.r_[places, -1]] = curves.dropped
    return replace(curves, ids=ids, stored=rows, dropped=dropped, is_in_given_order=False)


def place_of(name: Any, names: Sequence[str], is_joint: bool) -> int:
    """Return where the marker of this name is. Unless the fit is joint, the name may be None."""
    if is_joint:
        return names.index(one_of(name, "The marker's name", names))
    if as_option(name) not in (None, names[0]):
        raise InputError(f"The fit has one marker, {names[0]!r}, so leave the name out.")
    return 0


def by_marker(option: Any, names: Any, label: str) -> dict[str, Any]:
    """Return an option by marker. It is one value for all of them, or a dict for some."""
    option = as_data(option)
    if not isinstance(option, Mapping):
        return dict.fromkeys(names, option)
    unknown = [name for name in option if name not in names]
    if unknown:
        raise InputError(f"{label} names {unknown[0]!r}, but the markers are {list(names)}.")
    return dict(option)
