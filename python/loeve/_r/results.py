"""Turns Python's results into R's vectors, lists and data frames."""

import dataclasses
import datetime as dt
import io
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._curves.curves import Curves
from .._fpca.bootstrap import Bootstrap
from .._fpca.outputs import Prediction, Scores
from .._fpca.result import FPCA
from .._intervals import Intervals
from .._multivariate.result import MultivariateFPCA
from .._pls.dependence import ARIMA
from .._regression.result import FunctionalRegression
from .._results import Table, named_columns
from .._saving import Saveable, write_file
from .wire import NA_INTEGER, Vector

# Text in quotes is the user's, and stays as it is.
_QUOTED = r"""(?<!\w)'[^']*'(?!\w)"""
_COUNTED = r"\b(?:[Rr]ows?|[Cc]olumn|position) \d+(?: and \d+)?"
_WORDS = {
    " (counting from 0)": "",
    "curves.between(start, end)": "only the visits within it",
    "curves.select": "subset()",
    "Use loeve.fpca or loeve.dask.fpca": "Use fpca()",
    "loeve.fpca(curves, covariates=...)": "fpca(data, covariates = ...)",
    "loeve.fpca": "fpca()",
    "a dict by id, a pandas Series indexed by id, or a table": "a data frame",
    "set it to NaN": "set it to NA",
    "fit.feature_names": "fit$feature_names",
    "True": "TRUE",
    "False": "FALSE",
    "None": "NULL",
    "nan": "NA",
    "inf": "Inf",
}
_PHRASE = re.compile(
    "|".join([_QUOTED, _COUNTED, *(r"\b" * w[0].isalpha() + re.escape(w) + r"\b" * w[-1].isalpha() for w in _WORDS)])
)


def in_r_terms(message: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if match[0].startswith("'"):
            return match[0]
        return _WORDS.get(match[0], re.sub(r"\d+", lambda number: str(int(number[0]) + 1), match[0]))

    return _PHRASE.sub(translated, message)


def to_vector(value: Any) -> Vector | None:
    if value is None or isinstance(value, Vector):
        return value
    if isinstance(value, Saveable):
        return _fit(value)
    if isinstance(value, Table | Curves):
        return _table(value)
    if isinstance(value, ARIMA):
        return _list({"ar": np.array(value.ar), "d": value.d, "ma": np.array(value.ma)}, **{"class": "loeve_ARIMA"})
    if dataclasses.is_dataclass(value):
        return _list(_members(value))
    if isinstance(value, dict):
        return _list(value)
    if isinstance(value, tuple | list):
        if not value or isinstance(value[0], dict | np.ndarray) or dataclasses.is_dataclass(value[0]):
            return Vector("list", [to_vector(item) for item in value]) if value else None
        return _array(np.array(value, object if isinstance(value[0], str) else None))
    return _array(np.asarray(value).reshape(np.shape(value) or 1))


def _with(vector: Vector, **attributes: Any) -> Vector:
    given = {name: item for name, value in attributes.items() if (item := to_vector(value)) is not None}
    return dataclasses.replace(vector, attributes=vector.attributes | given)


def _list(members: dict[str, Any], **attributes: Any) -> Vector:
    return _with(Vector("list", [to_vector(item) for item in members.values()]), names=list(members), **attributes)


def _frame(columns: dict[str, Any], **attributes: Any) -> Vector:
    rows = Vector("integer", [NA_INTEGER, -len(next(iter(columns.values()), ()))])
    return _list(columns, **{"class": "data.frame", "row.names": rows}, **attributes)


def _table(table: Table | Curves) -> Vector:
    columns = list(table.to_dict().items())
    if isinstance(table, Prediction | Intervals):
        columns.append(("sd", table.sd.ravel("C" if isinstance(table, Prediction) else "F")))
    return _frame(named_columns(columns), covariance=table.covariance if isinstance(table, Scores) else None)


def _members(value: Any) -> dict[str, Any]:
    fields = [field.name for field in dataclasses.fields(value)]
    properties = [name for name in dir(type(value)) if isinstance(getattr(type(value), name), property)]
    return {name: getattr(value, name) for name in fields + properties if not name.startswith("_")}


def _fit(fit: Any) -> Vector:
    members = _members(fit)
    if "tuning" in members:
        members["tuning"] = _frame(members["tuning"])
    if "notes" in members:
        members["notes"] = Vector("text", [in_r_terms(note) for note in members["notes"]])
    members |= _layout(fit)
    write_file(fit, state := io.BytesIO())
    members["description"] = in_r_terms(fit.summary() if hasattr(fit, "summary") else repr(fit))
    members["state"] = Vector("raw", np.frombuffer(state.getbuffer(), np.uint8))
    return _list(members, **{"class": [f"loeve_{fit._kind}", "loeve_fit"]})


def _layout(fit: Any) -> dict[str, Any]:
    """Return what R needs to read new subjects for a fit, and to choose its default times."""
    if isinstance(fit, FunctionalRegression):
        return _layout(fit.fpca) | {"covariates": [covariate.name for covariate in fit._covariates]}
    if isinstance(fit, MultivariateFPCA):
        return {"columns": vars(fit._markers[0].names) | {"value": fit.names}, "is_joint": True}
    if isinstance(fit, FPCA) and (effects := fit._effects):
        return {
            "columns": fit._names,
            "covariates": [each.name for each in effects.covariates],
            "effects": effects.terms,
        }
    return {"columns": fit._names, "domain": fit._domain.ends} if isinstance(fit, FPCA | Bootstrap) else {}


def _array(array: NDArray[Any]) -> Vector:
    flat, kind = array.ravel("F"), array.dtype.kind
    if kind == "M":
        vector = _with(Vector("double", (flat - np.datetime64(0, "D")) / np.timedelta64(1, "D")), **{"class": "Date"})
    elif kind == "m":
        vector = _with(Vector("double", flat / np.timedelta64(1, "D")), units="days", **{"class": "difftime"})
    elif kind == "O" and len(flat) and isinstance(flat[0], dt.datetime):
        seconds = Vector("double", [moment.timestamp() for moment in flat])
        vector = _with(seconds, tzone=str(flat[0].tzinfo), **{"class": ["POSIXct", "POSIXt"]})
    elif kind in "OU":
        vector = Vector("text", [str(item) for item in flat.tolist()])
    elif kind in "iu" and np.abs(flat).max(initial=0) > 2**53:
        vector = _with(Vector("double", flat.astype(np.int64).view(float)), **{"class": "integer64"})
    elif kind in "iu" and np.abs(flat).max(initial=0) < -NA_INTEGER:
        vector = Vector("integer", flat)
    else:
        vector = Vector("logical" if kind == "b" else "double", flat)
    return _with(vector, dim=array.shape) if array.ndim > 1 else vector
