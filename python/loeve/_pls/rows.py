"""The rows that PLS is solved on, and what solving gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._engine import engine
from .._engine.types import PlsPath

_CHUNK_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class Fold:
    test: Integers
    train: Integers | None = None  # all other rows


@dataclass(frozen=True, eq=False)
class Path:
    """Components with scores of unit length, for columns that were centred and multiplied by `column_factors`."""

    form: str
    parts: PlsPath
    centre: Floats  # of [X, Y], from the rows' shift
    column_factors: Floats
    x_squares: float
    y_squares: Floats

    def __len__(self) -> int:
        return len(self.parts["sizes"])

    def padded(self, name: Literal["weights", "rotations", "loadings", "y_loadings", "sizes"], count: int) -> Floats:
        """Return a part with `count` components, of which those that do not exist are zero."""
        part = self.parts[name][..., :count]
        absent = count - part.shape[-1]
        return np.concatenate([part, np.zeros((*part.shape[:-1], absent))], axis=-1) if absent else part

    def coefficients(self, count: int) -> Floats:
        """Return (count + 1, p, responses), for 0 to `count` components."""
        rotations = self.padded("rotations", count)
        q = len(self.y_squares)
        steps = np.tri(count + 1, count, -1)[:, None] * self.padded("y_loadings", count)
        path = steps.reshape((count + 1) * q, count) @ rotations.T
        path *= self.column_factors
        return path.reshape(count + 1, q, len(rotations)).transpose(0, 2, 1)


@np.errstate(over="ignore")  # a wild row may lie infinitely far from a fold's fit, which rules that size out
def error_squares(residuals: Floats, scores: Floats, y_loadings: Floats) -> Floats:
    """Return each response's squared errors as the components are added, from none on."""
    squares = np.empty((scores.shape[1] + 1, len(y_loadings)))
    squares[0] = np.sum(residuals**2, axis=0)
    for c, loading in enumerate(y_loadings):
        squares[1:, c] = np.sum((residuals[:, c, None] - np.cumsum(scores * loading, axis=1)) ** 2, axis=0)
    return squares


class Rows:
    """The matrix [row_factors * (x - shift), y, constant], of which only chunks are ever formed.

    The constant is the column whose multiple is the intercept: ones, weighted and whitened as the rows are.
    """

    def __init__(
        self, x: NDArray[Any], shift: Floats, row_factors: Floats, y: Floats, constant: Floats, rounding: Floats
    ) -> None:
        self.x = x if x.flags.aligned and min(x.strides) > 0 else np.ascontiguousarray(x)
        self.shift = shift
        self.row_factors = row_factors
        self.y = y
        self.constant = constant
        self.rounding = rounding  # of one entry of each column
        self.n, self.p = x.shape
        self._rest = np.c_[y, constant]
        self._buffer = np.empty((0, 0))

    def chunks(self, rows: Integers | None = None) -> Iterator[Floats]:
        rows = np.arange(self.n) if rows is None else rows
        width = self.p + self._rest.shape[1]
        step = min(max(min(max(_CHUNK_CELLS // width, 2 * width), self.n // 4), 16), len(rows))
        if len(self._buffer) < step:
            self._buffer = np.empty((step, width))
        for start in range(0, len(rows), step):
            chunk = self._buffer[: min(step, len(rows) - start)]
            engine.pls_pack_rows(self.x, self.shift, self.row_factors, self._rest, rows[start : start + step], chunk)
            yield chunk

    def column_chunks(self) -> Iterator[Floats]:
        step = max(min(max(_CHUNK_CELLS // self.n, 2 * self.n), self.p // 4), 16)
        rows = np.arange(self.n)
        buffer = np.empty(self.n * step)
        for start in range(0, self.p, step):
            x = self.x[:, start : start + step]
            shift = self.shift[start : start + step]
            chunk = buffer[: x.size].reshape(x.shape)
            engine.pls_pack_rows(x, shift, self.row_factors, np.empty((self.n, 0)), rows, chunk)
            yield chunk

    def gram(self, rows: Integers | None = None) -> Floats:
        return _sum_of_squares(self.chunks(rows))

    def kernel(self) -> Floats:
        return _sum_of_squares(chunk.T for chunk in self.column_chunks())

    def transposed_times(self, columns: Floats) -> Floats:
        product = np.empty((self.p, columns.shape[1]))
        start = 0
        for chunk in self.column_chunks():
            end = start + chunk.shape[1]
            np.matmul(chunk.T, columns, out=product[start:end])
            start = end
        return product

    def squared_errors(self, path: Path, count: int, rows: Integers) -> Floats:
        """Return the residual squares on these rows, for 0 to `count` components and each response."""
        rotations = path.column_factors[:, None] * path.padded("rotations", count)
        squares = np.zeros((count + 1, self.y.shape[1]))
        for chunk in self.chunks(rows):
            scores = chunk[:, : self.p] @ rotations - chunk[:, -1:] * (path.centre[: self.p] @ rotations)
            residuals = chunk[:, self.p : -1] - chunk[:, -1:] * path.centre[self.p :]
            squares += error_squares(residuals, scores, path.padded("y_loadings", count))
        return squares


def _sum_of_squares(chunks: Iterator[Floats]) -> Floats:
    with np.errstate(all="ignore"):
        first = next(chunks)
        total = first.T @ first
        part = None
        for chunk in chunks:
            part = np.matmul(chunk.T, chunk, out=part)
            total += part
    return total


def are_a_partition(folds: list[Fold]) -> bool:
    """Whether no row is held out twice, and each fold trains on all its other rows."""
    return all(fold.train is None for fold in folds) and np.bincount(np.concatenate([f.test for f in folds])).max() == 1
