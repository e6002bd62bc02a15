"""Reads a column from any library into NumPy, with its missing cells marked."""

import difflib
import numbers
from collections.abc import Mapping, Set
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats

_MISSING_TEXT = frozenset({"", "na", "nan", "nat"})
_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32})


@dataclass(frozen=True)
class Column:
    label: str  # how messages name it
    cells: NDArray[Any]  # those that are present
    present: NDArray[np.bool_] | None  # None if all are
    zone: Any  # of timestamps that reach NumPy in UTC

    def __len__(self) -> int:
        return len(self.cells if self.present is None else self.present)

    def spread(self, values: NDArray[Any], fill: Any) -> NDArray[Any]:
        """Put one value for each present cell back in its row."""
        if self.present is None:
            return values
        whole = np.full(len(self), fill, values.dtype)
        whole[self.present] = values
        return whole

    def refuse(self, index: int, problem: str) -> NoReturn:
        row = index if self.present is None else np.flatnonzero(self.present)[index]
        cell = self.cells[index : index + 1].tolist()[0]
        raise ValueError(f"{self.label} has {cell!r:.80} in row {row} (counting from 0), {problem}")


def column_names(data: Any) -> Any:
    """Return the names of a table's columns, or None if it is not a table."""
    return list(data) if isinstance(data, Mapping) else getattr(data, "column_names", getattr(data, "columns", None))


def pick(frame: Any, name: Any) -> Any:
    """Return a frame's column."""
    if hasattr(frame, "collect") and not hasattr(frame, "__len__"):
        raise TypeError("The frame is lazy. Pass frame.collect().")
    names = getattr(getattr(frame, "dtype", None), "names", None) or column_names(frame)
    if not isinstance(name, str | numbers.Integral | tuple):
        raise TypeError(f"Name each column, as in time='day'; got a {type(name).__name__}. Curves(...) takes arrays.")
    if names is not None and name not in list(names):
        if name in getattr(getattr(frame, "index", None), "names", ()):
            return frame.index.get_level_values(name)
        spellings = {str(known).casefold(): known for known in names}
        close = difflib.get_close_matches(str(name).casefold(), spellings, n=1)
        hint = f"Did you mean {spellings[close[0]]!r}?" if close else f"The columns are {list(names)!r:.300}."
        raise ValueError(f"There is no column {name!r}. {hint}")
    try:
        return frame[name]
    except (TypeError, LookupError) as error:
        raise TypeError(f"A {type(frame).__name__} did not give a column {name!r}. Pass a frame or a dict.") from error


def read_column(data: Any, label: str) -> Column:
    if isinstance(data, str | bytes | Mapping | Set) or not hasattr(data, "__len__"):
        raise TypeError(f"{label} must be an array, a list or a frame's column, not a {type(data).__name__}.")
    if len(getattr(data, "shape", (0,))) != 1:
        raise ValueError(f"{label} must be one column, but has shape {data.shape}.")

    # Missing cells go first: with them, these libraries hand NumPy floats for integers, which merges large ids.
    absent, zone = None, _zone(data)
    if isinstance(data, np.ma.MaskedArray):
        absent, data = np.ma.getmaskarray(data), data.compressed()
    elif hasattr(data, "drop_nulls") and data.null_count():  # Polars
        absent, data = np.asarray(data.is_null()), data.drop_nulls()
    elif hasattr(data, "drop_null") and data.null_count:  # Arrow
        absent, data = np.asarray(data.is_null()), data.drop_null()
    elif hasattr(data, "dropna") and not (isinstance(data.dtype, np.dtype) and data.dtype.kind != "O"):  # pandas
        absent, data = np.asarray(data.isna()), data.dropna()

    if zone is not None and hasattr(data, "dropna"):
        cells = data.to_numpy(dtype="datetime64[us]")
    elif hasattr(data, "__array__"):
        cells = np.asarray(data)
    else:
        cells = np.fromiter(data, object, len(data))  # NumPy's own guess would turn [1, "a"] into text
    return Column(label, cells, ~absent if absent is not None and absent.any() else None, zone)


def _zone(data: Any) -> Any:
    dtype = getattr(data, "dtype", None) or getattr(data, "type", None)
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    return getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().casefold() in _MISSING_TEXT
    if cell is None or cell is np.ma.masked or type(cell).__name__ == "NAType":
        return True
    return np.ndim(cell) == 0 and bool(cell != cell)


def _number(cell: Any) -> float | None:
    if is_missing(cell):
        return np.nan
    if isinstance(cell, np.timedelta64) or not isinstance(cell, numbers.Real | Decimal | np.bool_ | str):
        return None
    try:
        return None if isinstance(cell, str) and "_" in cell else float(cell)
    except (ValueError, OverflowError):
        return None


def as_numbers(column: Column, expected: str = "a number") -> Floats:
    """Return floats, with NaN for missing cells. The result may share the user's memory."""
    cells = column.cells
    if cells.dtype.kind in "biuf" or (cells.dtype.kind == "O" and set(map(type, cells)) <= _PLAIN_NUMBERS):
        values = cells.astype(float, copy=False)
    elif cells.dtype.kind in "OUST":
        parsed = [_number(cell) for cell in (cells.astype(str) if cells.dtype.kind == "S" else cells).tolist()]
        if None in parsed:
            column.refuse(parsed.index(None), f"which is not {expected}. Correct that cell, or convert the column.")
        values = np.array(parsed, float)
    else:
        raise TypeError(f"{column.label} holds {cells.dtype}, where each cell should be {expected}.")
    infinite = np.isinf(values)
    if infinite.any():
        column.refuse(int(infinite.argmax()), "which is infinite. Was it the log of 0? Correct it, or set it to NaN.")
    return column.spread(values, np.nan)


def as_matrix(data: Any, label: str, *, copy: bool = False) -> Floats:
    """Return a matrix of floats, with NaN for missing cells. Without `copy` it may share the user's memory."""
    if hasattr(data, "toarray"):
        raise TypeError(f"{label} must be dense. Pass its .toarray().")
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    cells = np.asarray(data) if hasattr(data, "__array__") else np.array(data, object)
    if cells.ndim != 2:
        raise ValueError(f"{label} must be a matrix, with rows of equal length, but has shape {cells.shape}.")
    if cells.dtype.kind in "biuf":
        matrix = cells.astype(float, order="C", copy=copy)
        if not np.isinf(matrix).any():
            return matrix
    matrix = np.empty(cells.shape)
    for j in range(cells.shape[1]):
        matrix[:, j] = as_numbers(Column(f"Column {j} of {label}", cells[:, j], None, None))
    return matrix


def finite_vector(data: Any, label: str) -> Floats:
    if isinstance(data, np.ndarray) and _is_plainly_finite(data, 1):
        return data
    values = as_numbers(read_column(data, label))
    if np.isnan(values).any():
        raise ValueError(f"{label} is missing in row {np.isnan(values).argmax()} (counting from 0). Remove or fill it.")
    return values


def finite_matrix(data: Any, label: str) -> Floats:
    if isinstance(data, np.ndarray) and _is_plainly_finite(data, 2):
        return data
    matrix = as_matrix(data, label)
    if np.isnan(matrix).any():
        row, column = np.argwhere(np.isnan(matrix))[0]
        raise ValueError(f"{label} is missing in row {row}, column {column} (counting from 0). Remove or fill it.")
    return matrix


def _is_plainly_finite(array: NDArray[Any], ndim: int) -> bool:
    """Check the usual case in one pass, with no copy."""
    if type(array) is not np.ndarray or array.ndim != ndim or array.dtype != float or not array.flags.c_contiguous:
        return False
    with np.errstate(all="ignore"):
        return bool(np.isfinite(np.vdot(array, array)))
