"""Turns R's values, as `portable` in r/R/bridge.R leaves them, into a Python function's arguments."""

import difflib
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._base.messages import ColumnName, InputError, InputTypeError, Option
from .._data.columns import Column, items, objects, read_column
from .._data.curves import Curves
from .._data.ids import Ids
from .._data.numbers import as_numbers
from .._data.tables import read_named
from .._data.times import read_times
from .._pls.dependence import ARIMA
from .._saving.files import from_bytes
from .classed import Classed
from .wire import NA_INTEGER, Vector

_MAKERS: dict[str, Any] = {
    "frame": Curves.from_frame,
    "grid": Curves.from_grid,
    "ARIMA": ARIMA,
    "numbered": lambda *, n: Ids.made_up(np.arange(1, n + 1)),
}


class _Table(dict[str, Any]):
    """Named columns that are a matrix too."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(next(iter(self.values()), ())), len(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.column_stack([as_numbers(read_named(cells, name)) for name, cells in self.items()])


@dataclass(frozen=True)
class _Unusable:
    """A table's column that is refused only if it is read."""

    name: str
    problem: str
    length: int

    def __len__(self) -> int:
        return self.length

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise InputTypeError("Column ", ColumnName(self.name), self.problem)


def to_python(vector: Vector | None, column: str | None = None) -> Any:
    """`column` is the vector's name in a table."""
    if vector is None or vector.type == "raw":
        return vector and vector.items
    kind = (vector.get("kind") or [None])[0]
    if vector.type != "list":
        return _array(vector, kind, column is not None)
    if kind == "unusable":
        (problem,), (length,) = (item.items for item in vector.items)
        if column is None:
            raise InputTypeError(f"An argument{problem}")
        return _Unusable(column, problem, int(length))
    if kind in _MAKERS:
        return call(_MAKERS[kind], vector)
    names = vector.get("names") or [""] * len(vector.items)
    items = [to_python(item, name if kind == "table" else None) for name, item in zip(names, vector.items, strict=True)]
    if kind == "saved":
        return from_bytes(items[0], "The fit's state")
    if kind == "function":
        return _interpolation(*items)
    if kind != "table" and not (names and all(names)):
        return items
    if len(set(names)) < len(names):
        raise InputError(f"There are two columns called {next(n for n in names if names.count(n) > 1)!r}.")
    return (_Table if kind == "table" else dict)(zip(names, items, strict=True))


def _array(vector: Vector, kind: str | None, is_column: bool) -> Any:
    items = vector.items
    if vector.type == "double" and kind != "integer64":
        items[np.isnan(items)] = np.nan  # R's NA is a signalling NaN
    if "original" in vector.attributes:
        return Classed(vector).column()
    if kind == "text":
        column = Column("", objects(vector.get("levels")), items.clip(0).astype(np.int64) - 1, is_distinct=True)
        if is_column and "dim" not in vector.attributes:
            return column
        array = column.by_row(column.cells, None)
    elif vector.type == "double":
        array = items
    else:
        array = items.astype(bool if vector.type == "logical" else np.int64)
        absent = items == NA_INTEGER
        array = np.ma.array(array, mask=absent) if absent.any() else array
    shape = vector.get("dim")
    if shape is None:
        return array
    array = array.reshape(shape, order="F")
    names = vector.get("colnames")
    return _Table(zip(names, array.T, strict=True)) if names and len(set(names)) == len(names) else array


def _interpolation(times: Any, values: Any) -> Callable[[Any], Any]:
    axis = read_times(read_column(times, "time")).axis

    def days(column: Any) -> Any:
        return axis.read(column, "time").values

    return lambda at: np.interp(days(at), days(times), values)


def _adapted(value: Any, parameter: inspect.Parameter | None) -> Any:
    """R has no scalars. Since data come first and options by keyword, an option of length 1 is one."""
    if parameter is None:
        return as_scalar(value)
    if parameter.name in ("times", "values") and type(value) is dict:
        return list(value.values())  # as `split` names them
    hints = typing.get_args(parameter.annotation) or (parameter.annotation,)
    is_option = parameter.kind is parameter.KEYWORD_ONLY or bool({int, float, str} & set(hints))
    return as_scalar(value) if is_option else value


def as_scalar(value: Any) -> Any:
    """Return a vector of length 1 as its one value, and anything else as it is."""
    if isinstance(value, Column) and len(value) == 1 and value.zone is None:
        value = value.by_row(objects(items(value.cells)), None)
    if not isinstance(value, np.ndarray) or value.shape != (1,):
        return value
    item = value[0]
    if np.ma.is_masked(item) or item is None:
        return np.nan
    if isinstance(item, float) and item.is_integer() and abs(item) < 2**53:
        return int(item)
    return item.item() if isinstance(item, np.floating | np.int64 | np.bool_) else item


def _parameters_of(function: Any, n_unnamed: int, names: list[str]) -> list[inspect.Parameter | None]:
    """Return the parameter of each unnamed argument, and then of each named one."""
    known = inspect.signature(function).parameters
    return [*[*known.values(), *[None] * n_unnamed][:n_unnamed], *map(known.get, names)]


def call(function: Any, arguments: Vector) -> Any:
    pairs = list(zip(arguments.get("names") or [""] * len(arguments.items), arguments.items, strict=True))
    unnamed = [item for name, item in pairs if not name]
    named = {name: item for name, item in pairs if name}
    parameters = _parameters_of(function, len(unnamed), list(named))
    unknown = [name for name, parameter in zip(named, parameters[len(unnamed) :], strict=True) if parameter is None]
    if unknown:
        known = inspect.signature(function).parameters
        hint = "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(unknown[0], known, n=1))
        raise InputTypeError("There is no argument '", Option(unknown[0]), f"'.{hint}")
    values = [
        _adapted(to_python(item), each) for item, each in zip([*unnamed, *named.values()], parameters, strict=True)
    ]
    return function(*values[: len(unnamed)], **dict(zip(named, values[len(unnamed) :], strict=True)))
