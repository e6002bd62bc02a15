"""Results as plain dicts, lists, arrays, numbers and text, under the names of the schema."""

import datetime as dt
import functools
import types
import typing
from typing import Any

import numpy as np

from .._base.saveable import Saveable
from .._estimation.estimator import Estimator
from .._streams.stream import Stream, stream_with
from .schema import ESTIMATORS, KINDS, RECORDS, kind_of

_hints: Any = functools.cache(typing.get_type_hints)
_RECORD_OF = KINDS | ESTIMATORS
_MOMENTS: dict[str, Any] = {"datetime": dt.datetime, "date": dt.date}  # as a factor's levels may be


def to_plain(value: Any) -> Any:
    if isinstance(value, Saveable | Estimator):
        return {"kind": kind_of(value), "fields": _fields(value, _RECORD_OF[kind_of(value)])}
    if type(value) in RECORDS:
        return _fields(value, type(value))
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: to_plain(item) for name, item in value.items()}
    if isinstance(value, dt.date):
        return {"datetime" if isinstance(value, dt.datetime) else "date": value.isoformat()}
    return value.item() if isinstance(value, np.generic) else value


def _fields(value: Any, record: type) -> dict[str, Any]:
    return {name: to_plain(getattr(value, attribute)) for name, attribute in RECORDS[record].items()}


def from_plain(value: Any, hint: Any) -> Any:
    """Build a value of the hinted type, or raise if the plain value is not one."""
    origin = typing.get_origin(hint) or hint
    arguments = typing.get_args(hint)
    if hint is Any:
        return _single(value)
    if origin in (types.UnionType, typing.Union):
        if types.NoneType in arguments:
            return None if value is None else from_plain(value, arguments[0])
        return _checked(from_plain(value, Saveable), hint)
    if issubclass(origin, Saveable | Estimator):
        return _checked(_record(value["fields"], _RECORD_OF[value["kind"]]), origin)
    if origin in RECORDS:
        return _record(value, origin)
    if origin is tuple:
        return tuple(from_plain(item, arguments[0]) for item in value)
    if origin is dict:
        return {name: from_plain(item, arguments[1]) for name, item in value.items()}
    if origin is np.ndarray and _checked(value, origin).dtype.kind not in "biuf":
        raise TypeError(f"found an array of {value.dtype}")
    return float(value) if origin is float and isinstance(value, int) else _checked(value, origin)


def _record(fields: dict[str, Any], record: Any) -> Any:
    attributes = RECORDS[record]
    hints = _hints(record)
    if fields.keys() != attributes.keys():
        raise TypeError(f"found other fields than expected: {sorted(fields.keys() ^ attributes.keys())}")
    members = {attribute: from_plain(fields[name], hints[attribute]) for name, attribute in attributes.items()}
    return stream_with(record, members["_state"]) if issubclass(record, Stream) else record(**members)


def _single(value: Any) -> Any:
    if isinstance(value, dict):
        ((name, text),) = value.items()
        return _MOMENTS[name].fromisoformat(text)
    return _checked(value, str | int | float)


def _checked(value: Any, expected: Any) -> Any:
    if not isinstance(value, expected):
        raise TypeError(f"found {type(value).__name__} in place of {getattr(expected, '__name__', expected)}")
    return value
