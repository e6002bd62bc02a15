"""The PLS path under one model of the rows, and the size chosen on it."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Floats
from .._base.messages import InputError, Option
from .._base.progress import Progress
from .data import Data
from .dependence import ARIMA, Runs
from .forms import FoldFit, Solver
from .result import PLS
from .rows import Fold, Path, are_a_partition

_DISCREPANCY_MARGIN = 1.5
_MOST_KEPT_CELLS = 2**22
_FOLDS_AT_ONCE = 64
# The mean of Q is known exactly. Its spread is taken from a fifth of the rows, within these bounds.
_ROWS_FOR_LIMITS = 40, 400


@dataclass(frozen=True)
class _Validation:
    criterion: Floats
    rmsecv: Floats
    fits: list[FoldFit]  # empty if they would take too much memory


class Fit:
    def __init__(
        self,
        data: Data,
        runs: Runs,
        model: ARIMA | Floats | None,
        count: int,
        folds: list[Fold],
        rule: str,
        scale: bool,
        n_threads: int,
        progress: Progress,
    ) -> None:
        self._data = data
        self._runs = runs
        self._model = model
        self._count = count
        self._n = data.n_used - (runs.n_used_up(model) if isinstance(model, ARIMA) else 0)
        if self._n < 2:
            raise InputError("Differencing leaves fewer than two rows. Check ", Option("series"), "= and time=.")
        solver = Solver(data.rows(runs, model, n_threads), count, folds, scale, n_threads, data.refuse)
        self._path = path = solver.path()
        explained = np.cumsum(
            np.r_[np.zeros((1, len(path.y_squares))), path.padded("y_loadings", count).T ** 2], axis=0
        )
        self._residual_squares = np.maximum(path.y_squares - explained, 0)
        self._validation = self._validate(solver, folds, progress) if folds else None

        self._one_se = None
        self._coef_sd = None
        if self._validation:
            errors = self._validation.criterion
            self._one_se = int(np.argmax(errors * (1 - 1 / np.sqrt(self._n)) <= errors.min()))
            self.size = self._one_se if rule == "one_se" else int(np.argmax(errors <= errors.min() + 1e-9 * errors[0]))
            if are_a_partition(folds) and len(folds) > 1:
                self._coef_sd = self._jackknife_sd(solver, folds, self._validation.fits)
            self._validation.fits.clear()
        else:
            self.size = count if rule == "given" else self._discrepancy_size()
        self._coefficients = path.coefficients(count)

    @property
    def coef(self) -> Floats:
        return self._coefficients[self.size]

    @property
    def is_exact(self) -> bool:
        return bool(self._residual_squares[self.size].sum() <= 1e-12 * self._residual_squares[0].sum())

    def _discrepancy_size(self) -> int:
        path = self._path
        steps = np.arange(len(self._path))
        x_left = path.x_squares - np.r_[0, np.cumsum(np.sum(path.parts["loadings"] ** 2, axis=0))][:-1]
        noise = self._residual_squares[steps].sum(axis=1) / np.maximum(self._n - 1 - steps, 1)
        return int(np.argmax(np.r_[path.parts["gradients"] ** 2 <= _DISCREPANCY_MARGIN * noise * x_left, True]))

    def _validate(self, solver: Solver, folds: list[Fold], progress: Progress) -> _Validation:
        data = self._data
        count = self._count
        raw = None if self._model is None else data.rows()
        squares, raw_squares = np.zeros((2, count + 1, data.y.shape[1]))
        fits = []
        for done, fold in enumerate(folds):
            progress.update(done / len(folds))
            fit = solver.validate(fold)
            squares += fit.squares
            if fit.rotations.size * len(folds) <= _MOST_KEPT_CELLS:
                fits.append(fit)
            if raw is not None:
                raw_squares += raw.squared_errors(self._with_level(solver.path(fold), fold), count, fold.test)
        n_tested = sum(len(fold.test) if data.weights is None else data.weights[fold.test].sum() for fold in folds) or 1
        rmsecv = np.sqrt((squares if raw is None else raw_squares) / n_tested)
        return _Validation(np.sqrt(squares.mean(axis=1) / n_tested), rmsecv, fits if len(fits) == len(folds) else [])

    def _jackknife_sd(self, solver: Solver, folds: list[Fold], fits: list[FoldFit]) -> Floats:
        origin = self._path.coefficients(self.size)[-1].copy()
        shifts, squares = np.zeros((2, *origin.shape))
        for start in range(0, len(folds), _FOLDS_AT_ONCE):
            some = slice(start, start + _FOLDS_AT_ONCE)
            for coefficients in solver.coefficients(fits[some] or [solver.validate(f) for f in folds[some]], self.size):
                shifts += coefficients - origin
                squares += (coefficients - origin) ** 2
        return np.sqrt(np.maximum(squares - shifts**2 / len(folds), 0) * (len(folds) - 1) / len(folds))

    def _with_level(self, path: Path, fold: Fold | None = None) -> Path:
        """Differences say nothing of the level, so it is anchored at the last row, or at the last before a fold."""
        if not (isinstance(self._model, ARIMA) and self._model.d):
            return path
        data = self._data
        order = self._runs.in_order(np.arange(self._data.n))
        row = order[-1]
        if fold is not None:
            held = np.isin(order, fold.test)
            row = order[
                held.argmax() - 1
                if held.argmax() not in self._runs.offsets
                else held.argmax() + held[held.argmax() :].argmin()
            ]
        return replace(path, centre=np.r_[data.x[row] - data.x_shift, data.y[row] - data.y_shift])

    def _spread(
        self, x_mean: Floats, x_scale: Floats, rotations: Floats, loadings: Floats, sizes: Floats
    ) -> tuple[Floats, float, float]:
        """Return the scores' covariance, and the mean and variance of a new row's Q."""
        data = self._data
        is_plain = self._model is None
        k = len(sizes)
        used = np.arange(data.n) if data.weights is None else np.flatnonzero(data.weights)
        wanted = min(max(len(used) // 5, _ROWS_FOR_LIMITS[0]), _ROWS_FOR_LIMITS[1])
        rows = data.x[used[:: max(len(used) // wanted, 1)] if is_plain else used].astype(float, copy=False)
        rows -= x_mean
        if (x_scale != 1).any():
            rows /= x_scale
        scores = rows @ rotations
        total = np.einsum("ij,ij->i", rows, rows)
        products = loadings.T @ loadings
        q = np.maximum(total + np.sum(scores * (scores @ products - 2 * (rows @ loadings)), axis=1), 1e-14 * total)
        if is_plain and q.any():
            q *= (
                max(self._path.x_squares - products.diagonal() @ sizes**2, 1e-14 * self._path.x_squares)
                / self._n
                / q.mean()
            )
        # New rows lie further from the plane than those that it was fitted to.
        q *= (self._n + k + 1) / max(self._n - k - 1, 1)
        covariance = np.diag(sizes**2 / (self._n - 1)) if is_plain else scores.T @ scores / (len(scores) - 1)
        return covariance, float(q.mean()), float(q.var())

    def result(self) -> PLS:
        data = self._data
        path = self._with_level(self._path)
        k = self.size
        p = self._data.p
        validation = self._validation
        x_centre = data.x_shift + path.centre[:p]
        y_centre = data.y_shift + path.centre[p:]
        sizes = path.padded("sizes", k)
        per_size = 1 / np.where(sizes > 0, sizes, 1)
        rotations = path.padded("rotations", k) * sizes
        loadings = path.padded("loadings", k) * per_size
        y_loadings = path.padded("y_loadings", k)
        x_scale = 1 / np.where(path.column_factors > 0, path.column_factors, 1)
        x_mean = x_centre if self._model is None else np.average(data.x, axis=0, weights=data.weights).astype(float)

        covariance, q_mean, q_variance = self._spread(x_mean, x_scale, rotations, loadings, sizes)

        def shaped(array: Floats) -> Floats:
            return array[..., 0] if data.is_vector else array

        return PLS(
            n_components=k,
            coef_path=shaped(self._coefficients),
            intercept_path=shaped(y_centre - x_centre @ self._coefficients),
            rmse=shaped(np.sqrt(self._residual_squares / self._n)),
            rmsecv=shaped(validation.rmsecv) if validation else None,
            criterion=validation.criterion if validation else None,
            n_components_one_se=self._one_se,
            coef_sd=None if self._coef_sd is None else shaped(self._coef_sd),
            x_weights=path.padded("weights", k),
            x_loadings=loadings,
            x_rotations=rotations,
            y_loadings=y_loadings * per_size,
            x_variance_explained=np.einsum("jk,jk->k", loadings, loadings) * sizes**2 / (path.x_squares or 1),
            y_variance_explained=np.sum(y_loadings**2, axis=0) / (path.y_squares.sum() or 1),
            x_mean=x_mean,
            x_scale=x_scale,
            feature_names=data.names,
            response_names=data.response_names,
            form=path.form,
            _n_rows=self._n,
            _arima=self._model if isinstance(self._model, ARIMA) else None,
            _had_row_covariance=isinstance(self._model, np.ndarray),
            _score_covariance=covariance,
            _q_mean=q_mean,
            _q_variance=q_variance,
        )
