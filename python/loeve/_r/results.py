"""Turns Python's results into R's vectors, lists and data frames."""

import dataclasses
import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.messages import InputError
from .._base.saveable import Saveable
from .._data.frames import Named, Table, columns_of, uniquely_named
from .._data.given import Given
from .._fits.bootstrap import Bootstrap, MarkerDraws, all_draws
from .._fits.fit import Fit, model_of
from .._model.model import Marker
from .._model.outputs import Residuals, Scores, SetAside, Weights, ZScores
from .._multilevel.result import MultilevelFPCA, split_of
from .._outcomes.result import FunctionalRegression
from .._pls.dependence import ARIMA
from .._saving.files import to_bytes
from .._saving.schema import kind_of
from .._streams.stream import Stream, protected
from .classed import Classed
from .dialect import RDialect
from .wire import NA_INTEGER, Vector


def to_vector(value: Any) -> Vector | None:
    if value is None or isinstance(value, Vector):
        return value
    if isinstance(value, Saveable):
        return _fit(value)
    if isinstance(value, Table):
        return _table(value)
    if isinstance(value, Given):
        return _given(value)
    if isinstance(value, ARIMA):
        return _list({"ar": np.array(value.ar), "d": value.d, "ma": np.array(value.ma)}, **{"class": "loeve_ARIMA"})
    if dataclasses.is_dataclass(value):
        return _list(_members(value))
    if isinstance(value, dict):
        return _list(value)
    if isinstance(value, tuple | list):
        if not value or isinstance(value[0], dict | np.ndarray) or dataclasses.is_dataclass(value[0]):
            return Vector("list", [to_vector(item) for item in value]) if value else None
        is_date = isinstance(value[0], dt.date) and not getattr(value[0], "tzinfo", None)
        return _array(np.array(value, object if isinstance(value[0], str) else "M8[us]" if is_date else None))
    return _array(np.asarray(value).reshape(np.shape(value) or 1))


def _with(vector: Vector, **attributes: Any) -> Vector:
    converted = {name: to_vector(value) for name, value in attributes.items()}
    given = {name: item for name, item in converted.items() if item is not None}
    return dataclasses.replace(vector, attributes=vector.attributes | given)


def _list(members: dict[str, Any], **attributes: Any) -> Vector:
    return _with(Vector("list", [to_vector(item) for item in members.values()]), names=list(members), **attributes)


def _frame(columns: dict[str, Any], **attributes: Any) -> Vector:
    rows = Vector("integer", [NA_INTEGER, -len(next(iter(columns.values()), ()))])
    return _list(columns, **{"class": "data.frame", "row.names": rows}, **attributes)


def frame_of(columns: Named, **attributes: Any) -> Vector:
    return _frame(uniquely_named(columns), **attributes)


def _table(table: Table) -> Vector:
    columns = columns_of(table)
    if isinstance(table, SetAside):
        columns.append(("row", table.row + 1))
    covariance = table.covariance if isinstance(table, Scores) else None
    return frame_of(
        columns, covariance=covariance, rows=table.row + 1 if isinstance(table, Residuals | Weights | ZScores) else None
    )


def _given(cells: Given) -> Vector:
    """Return ids or times in the data's own class."""
    source = cells.source
    like = cells.like
    if isinstance(like, Classed) and not (isinstance(source, Classed) and source.is_like(like)):
        source = like.holding(cells.values) or source
    if isinstance(source, Classed):
        return source.restored()
    is_written = isinstance(source, np.ndarray) and (source.dtype != object or isinstance(next(iter(source), 0), str))
    return _array(source if is_written else cells.values)


def _members(value: Any) -> dict[str, Any]:
    fields = [field.name for field in dataclasses.fields(value)]
    properties = [name for name in dir(type(value)) if isinstance(getattr(type(value), name), property)]
    return {name: getattr(value, name) for name in fields + properties if not name.startswith("_")}


def _fit(fit: Any) -> Vector:
    members = _members(fit)
    if "tuning" in members:
        members["tuning"] = _frame(members["tuning"])
    if isinstance(fit, Fit):
        tables = members["screening"]
        is_joint = model_of(fit).is_joint
        members["screening"] = {name: _frame(table) for name, table in tables.items()} if is_joint else _frame(tables)
    if isinstance(fit, MultilevelFPCA):
        members["screening"] = _frame(members["screening"])
    if "notes" in members:
        members["notes"] = Vector("text", list(members["notes"]))
    members |= _layout(fit)
    members["description"] = fit.summary() if hasattr(fit, "summary") else repr(fit)
    members["state"] = _state(fit)
    if isinstance(fit, Stream):
        # R keeps the exact state beside the list, where saveRDS does not see it.
        members["exact_state"] = members["state"]
        try:
            members["state"] = _state(protected(fit))
        except InputError as refusal:
            members["state"] = None
            members["unsaved"] = RDialect().word(refusal.message)
    return _list(members, **{"class": [f"loeve_{kind_of(fit)}", "loeve_fit"]})


def _state(fit: Saveable) -> Vector:
    return Vector("raw", np.frombuffer(to_bytes(fit), np.uint8))


def _layout(fit: Any) -> dict[str, Any]:
    """Return what R needs to read new subjects for a fit, and to choose its default times."""
    if isinstance(fit, FunctionalRegression):
        return _layout(fit.fpca) | {"covariates": fit.covariates}
    if isinstance(fit, MultilevelFPCA):
        return _layout(split_of(fit).whole) | {"is_nested": True}
    if isinstance(fit, Bootstrap):
        return _layout_of_markers(*all_draws(fit))
    if not isinstance(fit, Fit):
        return {}
    model = model_of(fit)
    layout = _layout_of_markers(model.markers, model.is_joint)
    if model.covariates:
        layout["covariates"] = [covariate.name for covariate in model.covariates]
        layout["may_change"] = any(covariate.changes for covariate in model.covariates)
        layout["effects"] = model.markers[0].known_effects.terms
    return layout


def _layout_of_markers(markers: Sequence[Marker | MarkerDraws], is_joint: bool) -> dict[str, Any]:
    names = markers[0].names
    columns = {"id": names.ids, "time": names.time, "value": [marker.name for marker in markers]}
    layout = {"columns": columns, "qualifiers": {marker.name: marker.names.qualifiers for marker in markers}}
    if is_joint:
        return layout | {"domain": {marker.name: marker.domain.ends for marker in markers}, "is_joint": True}
    return layout | {"domain": markers[0].domain.ends}


def _array(array: NDArray[Any]) -> Vector:
    flat = array.ravel("F")
    kind = array.dtype.kind
    if kind == "M":
        vector = _with(Vector("double", (flat - np.datetime64(0, "D")) / np.timedelta64(1, "D")), **{"class": "Date"})
    elif kind == "m":
        vector = _with(Vector("double", flat / np.timedelta64(1, "D")), units="days", **{"class": "difftime"})
    elif kind == "O" and len(flat) and isinstance(flat[0], dt.datetime):
        seconds = Vector("double", [moment.timestamp() for moment in flat])
        vector = _with(seconds, tzone=str(flat[0].tzinfo), **{"class": ["POSIXct", "POSIXt"]})
    elif kind in "OU":
        vector = Vector("text", [item if isinstance(item, str) else str(item) for item in flat.tolist()])
    elif kind in "iu" and np.abs(flat).max(initial=0) > 2**53:
        vector = _with(Vector("double", flat.astype(np.int64).view(float)), **{"class": "integer64"})
    elif kind in "iu" and np.abs(flat).max(initial=0) < -NA_INTEGER:
        vector = Vector("integer", flat)
    else:
        vector = Vector("logical" if kind == "b" else "double", flat)
    return _with(vector, dim=array.shape) if array.ndim > 1 else vector
