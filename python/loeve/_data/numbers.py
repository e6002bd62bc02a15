"""Columns and matrices as floats."""

import numbers
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.foreign import as_data
from .._base.messages import ColumnNumber, InputError, InputTypeError, Message, Phrase, Row, Value
from .columns import Column, is_missing, read_column

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32})


def as_number(cell: Any) -> float | None:
    """Return NaN for a missing cell, and None for one that is not a number."""
    if is_missing(cell):
        return np.nan
    if isinstance(cell, np.timedelta64) or not isinstance(cell, numbers.Real | Decimal | np.bool_ | str):
        return None
    try:
        return None if isinstance(cell, str) and "_" in cell else float(cell)
    except (ValueError, OverflowError):
        return None


def as_numbers(column: Column, expected: str = "a number") -> Floats:
    """Return floats, with NaN for missing cells. A duration counts its days. The result may share the user's memory."""
    cells = column.cells
    if cells.dtype.kind in "biuf" or (cells.dtype.kind == "O" and set(map(type, cells)) <= _PLAIN_NUMBERS):
        values = cells.astype(float, copy=False)
    elif cells.dtype.kind == "m":
        values = cells.astype("m8[s]" if cells.dtype in ("m8[Y]", "m8[M]", "m8") else cells.dtype, copy=False)
        values = values / np.timedelta64(1, "D")
    elif cells.dtype.kind in "OUST":
        texts = np.char.decode(cells, errors="replace") if cells.dtype.kind == "S" else cells
        parsed = [as_number(cell) for cell in texts.tolist()]
        if None in parsed:
            column.refuse(parsed.index(None), f"which is not {expected}. Correct that cell, or convert the column.")
        values = np.array(parsed, float)
    else:
        raise InputTypeError(column.label, f" holds {cells.dtype}, where each cell should be {expected}.")
    infinite = np.isinf(values)
    if infinite.any():
        remedy = "which is infinite. Was it the log of 0? Correct it, or set it to "
        column.refuse(int(infinite.argmax()), remedy, Value(np.nan), ".")
    return column.by_row(values, np.nan)


def unmasked(data: Any) -> Any:
    """Return a masked array with NaN in its masked cells, and anything else as it is."""
    if not isinstance(data, np.ma.MaskedArray):
        return data
    if not np.ma.is_masked(data):
        return data.data
    return np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)


def as_matrix(data: Any, label: str, *, copy: bool = False, read: Callable[[Column], Floats] = as_numbers) -> Floats:
    """Return a matrix of floats, with NaN for missing cells. Without `copy` it may share the user's memory."""
    data = as_data(data)
    if hasattr(data, "toarray"):
        raise InputTypeError(f"{label} must be dense. Pass its .toarray().")
    cells = np.asarray(unmasked(data)) if hasattr(data, "__array__") else np.array(data, object)
    if cells.ndim != 2:
        raise InputError(f"{label} must be a matrix, with rows of equal length, but has shape {cells.shape}.")
    if cells.dtype.kind in "biuf":
        matrix = cells.astype(float, order="C", copy=copy)
        if not np.isinf(matrix).any():
            return matrix
    matrix = np.empty(cells.shape)
    for j in range(cells.shape[1]):
        matrix[:, j] = read(Column(Message("Column ", ColumnNumber(j), f" of {label}"), cells[:, j]))
    return matrix


def finite_vector(data: Any, label: Phrase) -> Floats:
    if isinstance(data, np.ndarray) and _is_plainly_finite(data, 1):
        return data
    values = as_numbers(read_column(data, label))
    if np.isnan(values).any():
        raise InputError(label, " is missing", Row(int(np.isnan(values).argmax())), ". Remove or fill it.")
    return values


def finite_matrix(data: Any, label: str) -> Floats:
    if isinstance(data, np.ndarray) and _is_plainly_finite(data, 2):
        return data
    matrix = as_matrix(data, label)
    if np.isnan(matrix).any():
        raise InputError(label, " is missing", Row(*np.argwhere(np.isnan(matrix))[0]), ". Remove or fill it.")
    return matrix


def _is_plainly_finite(array: NDArray[Any], ndim: int) -> bool:
    """Check the usual case in one pass, with no copy."""
    if type(array) is not np.ndarray or array.ndim != ndim or array.dtype != float or not array.flags.c_contiguous:
        return False
    with np.errstate(all="ignore"):
        return bool(np.isfinite(np.vdot(array, array)))
