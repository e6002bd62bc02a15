"""The PLS path of all rows or of a fold's, in whichever form is fastest and accurate enough."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.checks import Floats
from .._engine import engine
from .._engine.types import PlsPath
from .rows import Fold, Path, Rows, are_a_partition, error_squares

# The Gram and dual forms square the condition number. Past this ratio of the steps' sizes they keep under ten digits.
_MOST_CONDITION = 1e3
# A component of the direct form costs as much as this many columns of a Gram matrix, since it waits on memory.
_PASS_COST = 30
_CELLS_IN_CACHE = 2**22
# A column that has less than this share of its squares left once it is centred is constant.
_CONSTANT = 1e-13
# A difference of sums that is below this share of them has lost too many digits.
_CANCELLED = 1e-5


@dataclass(frozen=True, eq=False)
class FoldFit:
    """A fold's held-out errors for each size, and the least that gives its coefficients later."""

    squares: Floats
    rotations: Floats  # of the features, or in the dual form of the rows
    y_loadings: Floats
    is_dual: bool


def _choose_form(n: int, p: int, count: int, n_folds: int, scale: bool) -> str:
    if min(n, p) > _PASS_COST * count * (n_folds + 1):
        return "direct"
    if n > p:
        return "gram"
    # Each fold has its own scaling, and so would need its own kernel.
    return "direct" if scale or (not n_folds and n * p < _CELLS_IN_CACHE) else "dual"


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
        self._rows = rows
        self._count = count
        self._scale = scale
        self._n_threads = n_threads
        self._refuse = refuse
        self._is_forced = form is not None
        self._form = form or _choose_form(rows.n, rows.p, count, len(folds), scale)
        # Each fold's Gram matrix is kept if the folds share out the rows and all fit in half of x's memory.
        shares_out = sum(len(fold.test) for fold in folds) == rows.n and are_a_partition(folds)
        keeps_grams = self._form == "gram" and shares_out and 2 * len(folds) * rows.p <= rows.n
        self._fold_grams = {fold: rows.gram(fold.test) for fold in folds} if keeps_grams else {}
        self._training_gram: Floats | None = None

    def path(self, fold: Fold | None = None) -> Path:
        if self._form != "direct":
            path = self._by_gram(fold) if self._form == "gram" else self._by_kernel(fold)
            if self._is_forced or self._is_accurate(path.parts, path.x_squares, self._rounding_share(path)):
                return path
            if fold is None:
                self._form = "direct"  # since the folds will be no better
        return self._directly(fold)

    def validate(self, fold: Fold) -> FoldFit:
        if self._form == "dual":
            parts, constant, x_squares = self._in_dual(fold)
            if self._is_accurate(parts, x_squares, 0):
                path = Path("dual", parts, np.zeros(0), np.zeros(0), 0, np.zeros(0))
                rows = self._rows
                projector = _projector(constant)
                rotations, y_loadings = (path.padded(name, self._count) for name in ("rotations", "y_loadings"))
                scores = (
                    self._kernel[fold.test] - rows.constant[fold.test, None] * (projector @ self._kernel)
                ) @ rotations
                residuals = rows.y[fold.test] - rows.constant[fold.test, None] * (projector @ rows.y)
                return FoldFit(error_squares(residuals, scores, y_loadings), rotations, y_loadings, True)
        path = self.path(fold)
        rotations = path.column_factors[:, None] * path.padded("rotations", self._count)
        return FoldFit(self._squared_errors(path, fold), rotations, path.padded("y_loadings", self._count), False)

    def coefficients(self, fits: list[FoldFit], size: int) -> list[Floats]:
        coefficients = [fit.rotations[:, :size] @ fit.y_loadings[:, :size].T for fit in fits]
        duals = [place for place, fit in enumerate(fits) if fit.is_dual]
        if duals:
            primal = self._rows.transposed_times(np.concatenate([coefficients[place] for place in duals], axis=1))
            for place, own in zip(duals, np.split(primal, len(duals), axis=1), strict=True):
                coefficients[place] = own
        return coefficients

    def _is_accurate(self, parts: PlsPath, x_squares: float, rounding_share: float) -> bool:
        largest = parts["sizes"].max(initial=np.sqrt(max(x_squares, 0) / self._rows.p))
        is_well_conditioned = largest < _MOST_CONDITION * parts["sizes"].min(initial=np.inf)
        return bool(is_well_conditioned and not parts["ran_out_of_rank"] and rounding_share < 1)

    def _rounding_share(self, path: Path) -> float:
        """Return the largest share of a component that the input's own rounding may make up."""
        squares = self._rows.n * (self._rows.rounding * path.column_factors) ** 2
        return float(np.einsum("j,jk,jk->k", squares, path.parts["rotations"], path.parts["rotations"]).max(initial=0))

    def _squared_errors(self, path: Path, fold: Fold) -> Floats:
        if fold in self._fold_grams and path.form == "gram":
            coefficients = path.coefficients(self._count)
            p = self._rows.p
            q = self._rows.y.shape[1]
            vectors = np.empty((len(coefficients), q, p + q + 1))
            vectors[..., :p] = coefficients.transpose(0, 2, 1)
            vectors[..., p:-1] = -np.eye(q)
            vectors[..., -1] = path.centre[p:] - path.centre[:p] @ coefficients
            vectors = vectors.reshape(-1, p + q + 1)
            squares = np.sum(vectors @ self._fold_grams[fold] * vectors, axis=1).reshape(-1, q)
            if (squares > 1e-8 * squares[0]).all():  # or too many digits have cancelled
                return squares
        return self._rows.squared_errors(path, self._count, fold.test)

    def _checked(self, sums: Floats) -> Floats:
        if not np.isfinite(sums.diagonal() if sums.ndim == 2 else sums).all():
            self._refuse()
        return sums

    def _column_factors(self, squares: Floats, before_centring: Floats, constant_squares: float) -> Floats:
        varies = squares > np.maximum(_CONSTANT * before_centring, self._rows.rounding**2 * constant_squares)
        if not self._scale:
            return np.where(varies, 1.0, 0.0)
        return np.sqrt(max((constant_squares or self._rows.n) - 1, 1) / np.where(varies, squares, np.inf))

    @cached_property
    def _gram(self) -> Floats:
        if not self._fold_grams:
            return self._checked(self._rows.gram())
        first, *others = map(self._checked, self._fold_grams.values())
        total = first.copy()
        for gram in others:
            total += gram
        return total

    def _by_gram(self, fold: Fold | None) -> Path:
        rows = self._rows
        p = self._rows.p
        gram = self._gram
        if fold is not None and fold.train is not None:
            gram = rows.gram(fold.train)
        elif fold is not None:
            held_out = self._fold_grams[fold] if self._fold_grams else rows.gram(fold.test)
            gram = self._training_gram = np.subtract(gram, held_out, out=self._training_gram)
            if (gram.diagonal() < _CANCELLED * self._gram.diagonal()).any():  # the fold holds a huge outlier
                gram = rows.gram(np.flatnonzero(self._training(fold)[0]))
        length = np.sqrt(gram[-1, -1]) if gram[-1, -1] > 0 else 1
        along = gram[-1, :-1] / length
        squares = gram.diagonal()[:-1] - along**2
        factors = self._column_factors(squares[:p], gram.diagonal()[:p], gram[-1, -1])
        cross = factors[:, None] * (gram[p:-1, :p].T - np.outer(along[:p], along[p:]))
        parts = engine.pls_gram(gram, along[:p], factors, cross, self._count)
        return Path("gram", parts, along / length, factors, float(squares[:p] @ factors**2), squares[p:])

    def _training(self, fold: Fold | None) -> tuple[Floats, Floats, Floats]:
        """Return 1 for each training row and 0 for the others, and on those rows the constant and the centred y."""
        rows = self._rows
        used = np.full(self._rows.n, float(fold is None or fold.train is None))
        if fold is not None:
            used[fold.test if fold.train is None else fold.train] = fold.train is not None
        constant = used * rows.constant
        return used, constant, used[:, None] * rows.y - np.outer(constant, _projector(constant) @ rows.y)

    @cached_property
    def _kernel(self) -> Floats:
        return self._checked(self._rows.kernel())

    def _in_dual(self, fold: Fold | None) -> tuple[PlsPath, Floats, float]:
        used, constant, y = self._training(fold)
        x_squares = used @ self._kernel.diagonal() - _projector(constant) @ self._kernel @ constant
        return engine.pls_dual(self._kernel, constant, used, y, self._count), constant, float(x_squares)

    def _by_kernel(self, fold: Fold | None) -> Path:
        rows = self._rows
        parts, constant, x_squares = self._in_dual(fold)
        dual = np.column_stack([_projector(constant), parts["rotations"], parts["weights"], parts["loadings"]])
        primal = rows.transposed_times(dual)
        parts["rotations"], parts["weights"], parts["loadings"] = np.split(primal[:, 1:], 3, axis=1)
        centre = np.r_[primal[:, 0], _projector(constant) @ rows.y]
        y_squares = np.sum(self._training(fold)[2] ** 2, axis=0)
        return Path("dual", parts, centre, np.ones(rows.p), x_squares, y_squares)

    @cached_property
    def _by_rows(self) -> Floats:
        return np.ascontiguousarray(self._rows.x, float)

    def _directly(self, fold: Fold | None) -> Path:
        rows = self._rows
        threads = self._n_threads
        used, constant, y = self._training(fold)
        design = (self._by_rows, rows.shift, used * rows.row_factors)
        constant_squares = float(constant @ constant)
        raw_squares = self._checked(engine.pls_column_squares(*design, threads))
        x_centre = engine.pls_transposed_times(*design, _projector(constant)[:, None], threads)[:, 0]
        squares = raw_squares - constant_squares * x_centre**2
        factors = self._column_factors(squares, raw_squares, constant_squares)
        x_squares = float(squares @ factors**2)
        rounding = factors * (np.sqrt(rows.n) * rows.rounding + 10 * np.finfo(float).eps * np.sqrt(raw_squares))
        parts = engine.pls_direct(*design, constant, factors, y, self._count, rounding, np.sqrt(x_squares), threads)
        centre = np.concatenate([x_centre, _projector(constant) @ rows.y])
        return Path("direct", parts, centre, factors, x_squares, np.sum(y**2, axis=0))
