"""PLS's checked data, as plain or whitened rows."""

from functools import partial
from typing import Any, NoReturn

import numpy as np

from .._base.checks import LARGEST_VALUE, Floats, Integers
from .._base.foreign import as_data
from .._base.messages import ColumnNumber, InputError, InputTypeError, Message, Option
from .._data.columns import Column, read_column
from .._data.far_cells import refuse_far_outcome
from .._data.features import FeatureNames, read_features, require_finite
from .._data.numbers import finite_vector
from .._data.tables import column_names
from .dependence import ARIMA, Runs
from .rows import Rows

_SAMPLE_ROWS = 7


def read_responses(y: Any, n: int) -> tuple[Floats, FeatureNames, bool]:
    """Return an n x q matrix, its names, and whether it came as a vector."""
    y = as_data(y)
    shape = getattr(y, "shape", None)
    if shape or isinstance(y, Column) or column_names(y) is not None:
        is_vector = column_names(y) is None and len(shape or ()) < 2
    else:
        is_vector = not any(np.ndim(row) for row in list(y)[:1])
    if is_vector and read_column(y, "y").levels is not None:
        raise InputTypeError("y is a factor, and PLS needs numbers. Give a column of 0 and 1 for each of its levels.")
    matrix, names = (finite_vector(y, "y")[:, None], None) if is_vector else read_features(y, "y")
    require_finite(matrix, names, "y")
    if len(matrix) != n:
        raise InputError(f"X has {n} rows, but y has {len(matrix)}.")
    return matrix.astype(float, copy=False), names, is_vector


class Data:
    def __init__(self, x: Any, y: Any, sample_weight: Any = None) -> None:
        self.x, self.names = read_features(x)
        self.n, self.p = self.x.shape
        self.y, self.response_names, self.is_vector = read_responses(y, self.n)
        self.weights: Floats | None = None
        self.n_used = self.n
        if sample_weight is not None:
            weights = finite_vector(sample_weight, "sample_weight")
            if len(weights) != self.n or weights.min(initial=0) < 0:
                raise InputError(
                    Option("sample_weight"), f" needs a weight of 0 or more for each of the {self.n} rows."
                )
            self.n_used = int(np.count_nonzero(weights))
            self.weights = weights * (self.n_used / (weights.sum() or 1))
        if self.n_used < 2 or not self.p or not self.y.shape[1]:
            raise InputError(
                f"PLS needs two rows or more, a feature and a response, but X is {self.n_used} x {self.p}."
            )

        # A rough centre, for accuracy alone. A median is exact for a constant column, and ignores an outlier.
        sample = np.arange(self.n) if self.weights is None else np.flatnonzero(self.weights)
        sample = sample[:: max(len(sample) // _SAMPLE_ROWS, 1)]
        x_sample = self.x[sample].astype(float, copy=False)
        y_sample = self.y[sample]
        self.x_shift, self.y_shift = (np.sort(rows, axis=0)[len(rows) // 2] for rows in (x_sample, y_sample))
        sizes = np.abs(x_sample).max(), np.abs(self.y).max()
        if not all(size == 0 or 1 / LARGEST_VALUE < size < LARGEST_VALUE for size in sizes):
            self.refuse()
        self._rounding = np.finfo(self.x.dtype).eps / 2 * np.abs(self.x_shift)

    def refuse(self) -> NoReturn:
        require_finite(self.x, self.names)
        raise InputError("X or y has values too large or too small to compute with. Change their unit.")

    def refuse_far_responses(self) -> None:
        for place, y in enumerate(self.y.T):
            name = "y" if self.is_vector else Message("Column ", ColumnNumber(place), " of y")
            used = y if self.weights is None else np.where(self.weights > 0, y, np.nan)
            refuse_far_outcome(name, used, partial(self._have_far_scores, used))

    def _have_far_scores(self, y: Floats, places: Integers) -> bool:
        """Whether most of these rows are beyond all the others on the others' first component too."""
        is_other = ~np.isnan(y)
        is_other[places] = False
        mean = y[is_other].mean()
        centred = np.where(is_other, y - mean, 0)
        scores = self.x @ (centred @ self.x)
        is_beyond = np.where(
            y[places] > mean,
            scores[places] > scores[is_other].max(),
            scores[places] < scores[is_other].min(),
        )
        return bool(is_beyond.mean() > 0.5)

    def rows(self, runs: Runs | None = None, model: ARIMA | Floats | None = None, n_threads: int = 1) -> Rows:
        roots = np.ones(self.n) if self.weights is None else np.sqrt(self.weights)
        x = self.x
        shift = self.x_shift
        y = self.y - self.y_shift
        constant = np.ones(self.n)
        if runs is not None and model is not None:
            require_finite(x, self.names)
            whitened = np.empty((self.n, self.p + y.shape[1] + 1))
            np.subtract(x, shift, out=whitened[:, : self.p])
            whitened[:, self.p : -1] = y
            whitened[:, -1] = 1
            whitened = runs.whiten(whitened, model, n_threads)
            x = whitened[:, : self.p]
            shift = 0 * shift
            y = whitened[:, self.p : -1]
            constant = whitened[:, -1].copy()
        return Rows(x, shift, roots, roots[:, None] * y, roots * constant, self._rounding)

    def residuals(self, coefficients: Floats, rows: Any = slice(None)) -> Floats:
        """Return y - X coefficients, up to a constant."""
        x = self.x[rows]
        # For float32, matmul would first make a copy in float64.
        return self.y[rows] - (x @ coefficients if x.dtype == float else np.einsum("ij,jk->ik", x, coefficients))
