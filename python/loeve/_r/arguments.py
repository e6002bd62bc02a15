"""Turns R's values, as `portable` in r/R/bridge.R leaves them, into a Python function's arguments."""

import inspect
import io
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._curves.columns import read_column
from .._curves.curves import Curves
from .._curves.times import read_times
from .._pls.dependence import ARIMA
from .._saving import read_file
from .wire import NA_INTEGER, Vector

_MAKERS: dict[str, Any] = {
    "frame": Curves.from_frame,
    "grid": Curves.from_grid,
    "ARIMA": ARIMA,
}
_MICROSECONDS = {"Date": 86_400e6, "POSIXct": 1e6, "difftime": 1e6}


@dataclass(frozen=True)
class _Type:
    tz: str | None = None
    categories: list[str] | None = None

    def __str__(self) -> str:
        return "category" if self.categories is not None else "timestamp"


@dataclass(frozen=True)
class _Column:
    """A factor or timestamps, which describe themselves as other libraries' columns do."""

    cells: NDArray[Any]
    dtype: _Type

    def __len__(self) -> int:
        return len(self.cells)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.cells

    def __getitem__(self, index: Any) -> Any:
        return self.cells[index]


class _Table(dict[str, Any]):
    """Named columns that are a matrix too."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(next(iter(self.values()), ())), len(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        columns = [np.ma.filled(c.astype(float), np.nan) if np.ma.isMaskedArray(c) else c for c in self.values()]
        return np.column_stack(columns)


def to_python(vector: Vector | None) -> Any:
    if vector is None or vector.type == "raw":
        return vector and vector.items
    kind = (vector.get("kind") or [None])[0]
    if vector.type != "list":
        return _array(vector, kind)
    names, items = vector.get("names") or [""] * len(vector.items), [to_python(item) for item in vector.items]
    if kind == "saved":
        return read_file(io.BytesIO(items[0]), "The fit's state")
    if kind == "function":
        return _interpolation(*items)
    if kind in _MAKERS:
        return call(_MAKERS[kind], vector)
    if kind != "table" and not (names and all(names)):
        return items
    if len(set(names)) < len(names):
        raise ValueError(f"There are two columns called {next(n for n in names if names.count(n) > 1)!r}.")
    return (_Table if kind == "table" else dict)(zip(names, items, strict=True))


def _array(vector: Vector, kind: str | None) -> Any:
    items = vector.items
    if vector.type == "text":
        array = np.array(items, object)
    elif kind in ("factor", "text"):
        array = np.array([None, *vector.get("levels")], object)[items.clip(0)]
    elif kind in _MICROSECONDS:
        array = np.rint(items * _MICROSECONDS[kind]).astype("m8[us]")
        array = array if kind == "difftime" else np.datetime64(0, "us") + array
    elif kind == "integer64":
        array = np.ma.masked_equal(items.view(np.int64), np.iinfo(np.int64).min)
    elif vector.type == "double":
        array = items
    else:
        array, absent = items.astype(bool if vector.type == "logical" else np.int64), items == NA_INTEGER
        array = np.ma.array(array, mask=absent) if absent.any() else array
    if kind in ("factor", "POSIXct"):
        return _Column(array, _Type((vector.get("zone") or [None])[0], vector.get("levels")))
    if (shape := vector.get("dim")) is None:
        return array
    array, names = array.reshape(shape, order="F"), vector.get("colnames")
    return _Table(zip(names, array.T, strict=True)) if names and len(set(names)) == len(names) else array


def _interpolation(times: Any, values: Any) -> Callable[[Any], Any]:
    def days(column: Any) -> Any:
        return read_times(read_column(column, "time"), 0)[0]

    return lambda at: np.interp(days(at), days(times), values)


def adapted(value: Any, parameter: inspect.Parameter | None) -> Any:
    """R has no scalars. Since data come first and options by keyword, an option of length 1 is one."""
    if (
        isinstance(value, dict)
        and parameter
        and parameter.name in ("times", "values")
        and not isinstance(value, _Table)
    ):
        return list(value.values())  # as `split` names them
    hints = () if parameter is None else typing.get_args(parameter.annotation) or (parameter.annotation,)
    is_option = parameter is None or parameter.kind is parameter.KEYWORD_ONLY or bool({int, float, str} & set(hints))
    is_plain = isinstance(value, np.ndarray | _Column) and np.shape(value) == (1,)
    if not is_option or not is_plain or (isinstance(value, _Column) and value.dtype.tz):
        return value
    if np.ma.is_masked(item := value[0]) or item is None:
        return np.nan
    if isinstance(item, float) and item.is_integer() and abs(item) < 2**53:
        return int(item)
    return item.item() if isinstance(item, np.floating | np.int64 | np.bool_) else item


def parameters_of(function: Any, n_unnamed: int, names: list[str]) -> list[inspect.Parameter | None]:
    """Return the parameter of each unnamed argument, and then of each named one."""
    known = inspect.signature(function).parameters
    return [*[*known.values(), *[None] * n_unnamed][:n_unnamed], *map(known.get, names)]


def call(function: Any, arguments: Vector) -> Any:
    pairs = list(zip(arguments.get("names") or [""] * len(arguments.items), arguments.items, strict=True))
    unnamed, named = [item for name, item in pairs if not name], {name: item for name, item in pairs if name}
    parameters = parameters_of(function, len(unnamed), list(named))
    if unknown := [name for name, found in zip(named, parameters[len(unnamed) :], strict=True) if found is None]:
        raise TypeError(f"There is no argument {unknown[0]!r}.")
    values = [
        adapted(to_python(item), each) for item, each in zip([*unnamed, *named.values()], parameters, strict=True)
    ]
    return function(*values[: len(unnamed)], **dict(zip(named, values[len(unnamed) :], strict=True)))
