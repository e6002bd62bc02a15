"""Reads a matrix of features, with its column names if it has any."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.foreign import as_data
from .._base.messages import Api, ColumnName, ColumnNumber, InputError, Message, Phrase, Row, Value
from .columns import is_from
from .numbers import as_matrix, finite_vector
from .tables import column_names, pick

FeatureNames = tuple[str, ...] | None


def read_features(data: Any, label: str = "X") -> tuple[NDArray[Any], FeatureNames]:
    """Return a matrix of float32 or float64 that may share the user's memory. `require_finite` completes the check."""
    data = as_data(data)
    labels = column_names(data)
    if labels is None:
        is_plain = type(data) is np.ndarray and data.ndim == 2 and data.dtype in (np.float32, np.float64)
        return data if is_plain else as_matrix(data, label), None

    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise InputError(f"{label} has two columns called {next(n for n in names if names.count(n) > 1)!r}.")
    if is_from("pandas", data, "DataFrame") and all(dtype in (np.float32, np.float64) for dtype in data.dtypes):
        matrix = np.asarray(data)
    else:
        columns = [
            finite_vector(cells, Message("Column ", ColumnName(name), f" of {label}"))
            for name, cells in pick(data, labels).items()
        ]
        if len({len(column) for column in columns}) != 1:
            raise InputError(f"{label} needs one or more columns, all of one length.")
        matrix = np.stack(columns, axis=1)
    return matrix, names


def require_finite(matrix: NDArray[Any], names: FeatureNames, label: str = "X") -> None:
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        place = Row(row), " of column ", feature(names, column)
        raise InputError(f"{label} has ", Value(matrix[row, column]), *place, ". Remove the row, or fill the cell.")


def feature(names: FeatureNames, place: int) -> Phrase:
    return ColumnName(names[place]) if names else ColumnNumber(place)


def read_new_features(data: Any, names: FeatureNames, n_features: int, label: str = "X") -> NDArray[Any]:
    """Read rows for a fitted model. If both have names, they must agree, in order too."""
    matrix, new_names = read_features(data, label)
    if names and new_names and names != new_names:
        absent = sorted(set(names) - set(new_names))[:5]
        extra = sorted(set(new_names) - set(names))[:5]
        if absent or extra:
            raise InputError(
                f"{label} lacks the columns {absent}." if absent else f"{label} has the unknown columns {extra}."
            )
        raise InputError(
            f"{label} has its columns in another order than in training. Select them by ", Api.FEATURE_NAMES, "."
        )
    if matrix.shape[1] != n_features:
        raise InputError(f"{label} has {matrix.shape[1]} columns, but the model was fitted on {n_features}.")
    require_finite(matrix, new_names, label)
    return matrix
