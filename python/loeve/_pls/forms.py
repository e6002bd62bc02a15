"""The PLS path of all rows or of a fold's, in whichever form is fastest and accurate enough."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Integers
from .._engine import engine

# The Gram and dual forms square the condition number. Past this ratio of the steps' sizes they keep under ten digits.
_MOST_CONDITION = 1e3
# A component of the direct form costs as much as this many columns of a Gram matrix, since it waits on memory.
_PASS_COST = 30
_CELLS_IN_CACHE = 2**22
_CHUNK_CELLS = 2**18
# A column that has less than this share of its squares left once it is centred is constant.
_CONSTANT = 1e-13


@dataclass(frozen=True, eq=False)
class Fold:
    test: Integers
    train: Integers | None = None  # all other rows


@dataclass(frozen=True, eq=False)
class Path:
    """Components with scores of unit length, for columns that were centred and multiplied by `column_factors`."""

    form: str
    parts: dict[str, Any]  # as the core gives them
    centre: Floats  # of [X, Y], from the rows' shift
    column_factors: Floats
    x_squares: float
    y_squares: Floats

    def __len__(self) -> int:
        return len(self.parts["sizes"])

    @property
    def is_accurate(self) -> bool:
        sizes = self.parts["sizes"]
        is_well_conditioned = (
            not len(sizes)
            or max(sizes.max(), np.sqrt(self.x_squares / len(self.centre))) < _MOST_CONDITION * sizes.min()
        )
        return self.form == "direct" or (is_well_conditioned and not self.parts["ran_out_of_rank"])

    def padded(self, name: str, count: int) -> Floats:
        """Return a part with `count` components, of which those that do not exist are zero."""
        part = self.parts[name][..., :count]
        return np.concatenate([part, np.zeros((*part.shape[:-1], count - part.shape[-1]))], axis=-1)

    def coefficients(self, count: int) -> Floats:
        """Return (count + 1, p, responses), for 0 to `count` components."""
        rotations, y_loadings = (
            self.column_factors * self.padded("rotations", count).T,
            self.padded("y_loadings", count).T,
        )
        path = np.zeros((count + 1, rotations.shape[1], y_loadings.shape[1]))
        np.cumsum(rotations[:, :, None] * y_loadings[:, None], axis=0, out=path[1:])
        return path


class Rows:
    """The matrix [row_factors * (x - shift), y, constant], of which only chunks are ever formed.

    The constant is the column whose multiple is the intercept: ones, weighted and whitened as the rows are.
    """

    def __init__(
        self, x: NDArray[Any], shift: Floats, row_factors: Floats | None, y: Floats, constant: Floats, rounding: Floats
    ) -> None:
        self.x, self.shift, self.row_factors, self.y, self.constant = x, shift, row_factors, y, constant
        self.rounding = rounding  # of one entry of each column
        self.n, self.p = x.shape

    def chunks(self, rows: Integers | None = None) -> Iterator[Floats]:
        count, width = self.n if rows is None else len(rows), self.p + self.y.shape[1] + 1
        step = max(min(max(_CHUNK_CELLS // width, 2 * width), self.n // 4), 64)
        buffer = np.empty((min(step, count), width))
        for start in range(0, count, step):
            own = slice(start, start + step) if rows is None else rows[start : start + step]
            chunk = buffer[: min(step, count - start)]
            np.subtract(self.x[own], self.shift, out=chunk[:, : self.p])
            if self.row_factors is not None:
                chunk[:, : self.p] *= self.row_factors[own, None]
            chunk[:, self.p : -1], chunk[:, -1] = self.y[own], self.constant[own]
            yield chunk

    def column_chunks(self) -> Iterator[Floats]:
        step = max(min(max(_CHUNK_CELLS // self.n, 2 * self.n), self.p // 2), 64)
        for start in range(0, self.p, step):
            chunk = self.x[:, start : start + step] - self.shift[start : start + step]
            yield chunk if self.row_factors is None else chunk * self.row_factors[:, None]

    def gram(self, rows: Integers | None = None) -> Floats:
        chunks = self.chunks(rows)
        first = next(chunks)
        total = first.T @ first
        for chunk in chunks:
            total += chunk.T @ chunk
        return total

    def squared_errors(self, path: Path, count: int, rows: Integers) -> Floats:
        """Return the residual squares on these rows, for 0 to `count` components and each response."""
        rotations, y_loadings = (
            path.column_factors[:, None] * path.padded("rotations", count),
            path.padded("y_loadings", count),
        )
        squares = np.zeros((count + 1, self.y.shape[1]))
        for chunk in self.chunks(rows):
            scores = chunk[:, : self.p] @ rotations - chunk[:, -1:] * (path.centre[: self.p] @ rotations)
            residuals = chunk[:, self.p : -1] - chunk[:, -1:] * path.centre[self.p :]
            squares[0] += np.sum(residuals**2, axis=0)
            for c, loading in enumerate(y_loadings):
                squares[1:, c] += np.sum((residuals[:, c, None] - np.cumsum(scores * loading, axis=1)) ** 2, axis=0)
        return squares


def _projector(constant: Floats) -> Floats:
    """Return v such that v @ z is the multiple of the constant in z."""
    return constant / (constant @ constant or 1)


class Solver:
    def __init__(
        self,
        rows: Rows,
        count: int,
        folds: list[Fold],
        scale: bool,
        n_threads: int,
        refuse: Callable[[], None],
        form: str | None = None,
    ) -> None:
        """`refuse` raises for data that are not finite, which the first sums reveal at no cost."""
        self._rows, self._count, self._scale, self._n_threads, self._refuse = rows, count, scale, n_threads, refuse
        self._is_forced, n, p = form is not None, rows.n, rows.p
        if form is None:
            is_direct = min(n, p) > _PASS_COST * count * (len(folds) + 1) or (
                p >= n and (scale or (not folds and n * p < _CELLS_IN_CACHE))
            )
            form = "direct" if is_direct else "gram" if n > p else "dual"
        self.form = form
        # Each fold's Gram matrix is kept if the folds share out the rows and all fit in half of x's memory.
        shares_out = (
            bool(folds) and all(fold.train is None for fold in folds) and sum(len(fold.test) for fold in folds) == n
        )
        keeps_grams = form == "gram" and shares_out and 2 * len(folds) * p <= n
        with np.errstate(all="ignore"):
            self._fold_grams = {fold: rows.gram(fold.test) for fold in folds} if keeps_grams else {}

    def path(self, fold: Fold | None = None) -> Path:
        if self.form != "direct":
            path = self._by_gram(fold) if self.form == "gram" else self._by_kernel(fold)
            if path.is_accurate or self._is_forced:
                return path
        return self._directly(fold)

    def squared_errors(self, path: Path, fold: Fold) -> Floats:
        if fold in self._fold_grams and path.form == "gram":
            coefficients, p, q = path.coefficients(self._count), self._rows.p, self._rows.y.shape[1]
            intercepts = path.centre[p:] - path.centre[:p] @ coefficients
            picks = np.broadcast_to(np.eye(q), (len(coefficients), q, q))
            vectors = (
                np.concatenate([-coefficients, picks, -intercepts[:, None]], axis=1)
                .transpose(0, 2, 1)
                .reshape(-1, p + q + 1)
            )
            squares = np.sum(vectors @ self._fold_grams[fold] * vectors, axis=1).reshape(-1, q)
            if (squares > 1e-8 * squares[0]).all():  # or too many digits have cancelled
                return squares
        return self._rows.squared_errors(path, self._count, fold.test)

    def _checked(self, sums: Floats) -> Floats:
        if not np.isfinite(sums).all():
            self._refuse()
        return sums

    def _column_factors(self, squares: Floats, before_centring: Floats, constant_squares: float) -> Floats:
        varies = squares > np.maximum(_CONSTANT * before_centring, self._rows.rounding**2 * constant_squares)
        if not self._scale:
            return np.where(varies, 1.0, 0.0)
        return np.sqrt(max((constant_squares or self._rows.n) - 1, 1) / np.where(varies, squares, np.inf))

    @cached_property
    def _gram(self) -> Floats:
        with np.errstate(all="ignore"):
            return self._checked(sum(self._fold_grams.values(), np.zeros(1)) if self._fold_grams else self._rows.gram())

    def _by_gram(self, fold: Fold | None) -> Path:
        rows, p, gram = self._rows, self._rows.p, self._gram
        if fold is not None and fold.train is not None:
            gram = rows.gram(fold.train)
        elif fold is not None:
            gram = gram - (self._fold_grams[fold] if self._fold_grams else rows.gram(fold.test))
        centre = gram[-1, :-1] / (gram[-1, -1] or 1)
        centred = np.multiply.outer(-centre, gram[-1, :-1])
        centred += gram[:-1, :-1]
        squares = centred.diagonal().copy()
        factors = self._column_factors(squares[:p], self._gram.diagonal()[:p], gram[-1, -1])
        if (factors != 1).any():
            centred[:p] *= factors[:, None]
            centred[:, :p] *= factors
        parts = engine.pls_gram(centred[:p, :p], centred[:p, p:], self._count)
        # The Gram matrix cannot tell a step that only follows the input's rounding, so the direct form must judge it.
        rounding = np.sqrt(rows.n) * rows.rounding * factors
        parts["ran_out_of_rank"] |= bool((np.linalg.norm(rounding[:, None] * parts["rotations"], axis=0) > 1).any())
        return Path("gram", parts, centre, factors, float(squares[:p] @ factors**2), squares[p:])

    def _training(self, fold: Fold | None) -> Floats:
        """Return 1 for each training row and 0 for the others."""
        used = np.full(self._rows.n, float(fold is None or fold.train is None))
        if fold is not None:
            used[fold.test if fold.train is None else fold.train] = fold.train is not None
        return used

    @cached_property
    def _kernel(self) -> Floats:
        with np.errstate(all="ignore"):
            return self._checked(sum((chunk @ chunk.T for chunk in self._rows.column_chunks()), np.zeros(1)))

    def _by_kernel(self, fold: Fold | None) -> Path:
        rows, used = self._rows, np.flatnonzero(self._training(fold))
        constant, kernel = rows.constant[used], self._kernel.take(used, axis=0).take(used, axis=1)
        projector = _projector(constant)
        kernel -= np.multiply.outer(constant, projector @ kernel)
        kernel -= np.multiply.outer(kernel @ projector, constant)
        y = rows.y[used] - np.multiply.outer(constant, projector @ rows.y[used])
        parts = engine.pls_dual(kernel, y, self._count)

        # A fold needs only its rotations.
        names = ["rotations"] if fold is not None else ["rotations", "weights", "loadings"]
        duals = np.concatenate([parts[name] for name in names], axis=1)
        left = np.zeros((rows.n, duals.shape[1] + 1))
        left[used] = np.c_[projector, duals - np.multiply.outer(constant, projector @ duals)]
        primal = np.concatenate([chunk.T @ left for chunk in rows.column_chunks()])
        parts.update(zip(names, np.split(primal[:, 1:], len(names), axis=1), strict=True))
        rounding = np.sqrt(rows.n) * rows.rounding
        parts["ran_out_of_rank"] |= bool((np.linalg.norm(rounding[:, None] * parts["rotations"], axis=0) > 1).any())
        centre = np.r_[primal[:, 0], projector @ rows.y[used]]
        return Path("dual", parts, centre, np.ones(rows.p), float(np.trace(kernel)), np.sum(y**2, axis=0))

    @cached_property
    def _by_rows(self) -> Floats:
        x = self._rows.x
        return x if x.dtype == float and x.strides[1] == x.itemsize else np.ascontiguousarray(x, float)

    def _directly(self, fold: Fold | None) -> Path:
        rows, used = self._rows, self._training(fold)
        constant = used * rows.constant
        design = self._by_rows, rows.shift, used if rows.row_factors is None else used * rows.row_factors, constant
        raw_squares, with_constant = self._checked(engine.pls_column_sums(*design, self._n_threads)).T
        centre = np.r_[with_constant / (constant @ constant or 1), _projector(constant) @ rows.y]
        squares = raw_squares - centre[: rows.p] * with_constant
        factors = self._column_factors(squares, raw_squares, float(constant @ constant))
        y, x_squares = (
            used[:, None] * rows.y - np.multiply.outer(constant, centre[rows.p :]),
            float(squares @ factors**2),
        )
        rounding = factors * (np.sqrt(rows.n) * rows.rounding + 10 * np.finfo(float).eps * np.sqrt(raw_squares))
        parts = engine.pls_direct(*design, factors, y, self._count, rounding, np.sqrt(x_squares), self._n_threads)
        return Path("direct", parts, centre, factors, x_squares, np.sum(y**2, axis=0))
