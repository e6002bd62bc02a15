"""A fitted PLS regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size, share, whole_number
from .._base.foreign import as_data
from .._base.frozen import Frozen
from .._base.messages import InputError, InputTypeError, Option
from .._base.saveable import Saveable
from .._data.features import read_new_features
from .._engine import engine
from .data import read_responses
from .dependence import ARIMA


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics(Frozen):
    """How unusual new rows are.

    Attributes
    ----------
    t2, t2_limit
        Hotelling's distance of each row's scores, and the value that a share `level` of ordinary rows stay under.
    q, q_limit
        The same for each row's squared distance from the components' plane.
    """

    t2: Floats
    t2_limit: float
    q: Floats
    q_limit: float
    level: float

    def __repr__(self) -> str:
        beyond = np.count_nonzero(self.t2 > self.t2_limit), np.count_nonzero(self.q > self.q_limit)
        return f"Diagnostics({len(self.t2)} rows, {beyond[0]} past the T2 limit, {beyond[1]} past the Q limit)"


@dataclass(frozen=True, eq=False, repr=False)
class PLS(Frozen, Saveable):
    """A partial least squares regression of q responses on p features, with K components.

    Entry k of a path is for k components, from 0. Where y was a vector, the axis of length q is left out.

    Attributes
    ----------
    n_components : int
        K. Components past the data's rank are zero.
    coef_path : (sizes, p, q)
    intercept_path : (sizes, q)
        In raw units.
    rmse : (sizes, q)
        On the training rows; under `dependence`, of the whitened ones.
    rmsecv : (sizes, q) or None
        The cross-validated error of `predict`, in the responses' own units.
    criterion : (sizes,) or None
        The cross-validated error that chose K: over all responses, and of the whitened rows under `dependence`.
    n_components_one_se : int or None
        The fewest components whose criterion is within one standard error of the least.
    coef_sd : (p, q) or None
        The coefficients' jackknife standard errors, from folds that share out the rows.
    x_weights, x_loadings, x_rotations : (p, K)
    y_loadings : (q, K)
        For centred, and if asked scaled, features. The weights have unit length, and the rotations give the scores.
    x_variance_explained, y_variance_explained : (K,)
        Each component's share.
    x_mean, x_scale : (p,)
    feature_names, response_names : tuple of str, or None
    form : str
        How it was computed: one of the forms of `loeve.core.krylov_pls`.
    """

    n_components: int
    coef_path: Floats
    intercept_path: Floats
    rmse: Floats
    rmsecv: Floats | None
    criterion: Floats | None
    n_components_one_se: int | None
    coef_sd: Floats | None
    x_weights: Floats
    x_loadings: Floats
    x_rotations: Floats
    y_loadings: Floats
    x_variance_explained: Floats
    y_variance_explained: Floats
    x_mean: Floats
    x_scale: Floats
    feature_names: tuple[str, ...] | None
    response_names: tuple[str, ...] | None
    form: str
    _n_rows: int
    _arima: ARIMA | None
    _had_row_covariance: bool
    _score_covariance: Floats
    _q_mean: float
    _q_variance: float

    @property
    def coef(self) -> Floats:
        """The coefficients, (p,) or (p, q), in raw units."""
        return self.coef_path[self.n_components]

    @property
    def intercept(self) -> Any:
        """A number, or one for each response."""
        return self.intercept_path[self.n_components]

    @property
    def dependence(self) -> ARIMA | str | None:
        """The rows' model: an `ARIMA`, "covariance" if a matrix was given, or None for independent rows."""
        return "covariance" if self._had_row_covariance else self._arima

    @property
    def vip(self) -> Floats:
        """Each feature's importance in the projection. The squares average 1."""
        shares = self.y_variance_explained
        return np.sqrt(len(self.x_mean) * (self.x_weights**2 @ shares) / (shares.sum() or 1))

    def predict(self, X: Any, *, n_components: int | None = None) -> Floats:
        """Return the regression's prediction for each row, with K components or with any number on the path."""
        k = self.n_components if n_components is None else whole_number(n_components, "n_components", 0)
        if k >= len(self.coef_path):
            raise InputError(Option("n_components"), f" is {k}, but the path ends at {len(self.coef_path) - 1}.")
        return self._centred(X) @ self.coef_path[k] + (self.intercept_path[k] + self.x_mean @ self.coef_path[k])

    def forecast(self, X: Any, history: Any) -> Floats:
        """Predict the rows that directly follow `history`, adding the forecast of the residual series.

        Parameters
        ----------
        X
            The next rows' features, in order.
        history
            (X, y): the latest rows of the same series, in order and with no gap.
        """
        if self._had_row_covariance:
            raise InputError("A row covariance says nothing of future rows. Fit with an ARIMA model to forecast.")
        history = as_data(history)
        if not isinstance(history, tuple | list) or len(history) != 2:
            raise InputTypeError(Option("history"), " must be the pair (X, y) of the rows that came before.")
        fitted = self.predict(history[0])
        prediction = self.predict(X)
        y, names, _ = read_responses(history[1], len(fitted))
        if names and self.response_names and names != self.response_names:
            raise InputError(
                Option("history"), f" has the responses {names}, but the model was fitted on {self.response_names}."
            )
        model = self._arima or ARIMA()
        if y.size != fitted.size or len(y) < max(model.d, 1):
            raise InputError(
                Option("history"), f" needs {max(model.d, 1)} rows or more, with the responses that were fitted."
            )
        ahead = engine.arima_forecast(y - fitted.reshape(y.shape), len(prediction), *model.argument)
        return prediction + ahead.reshape(prediction.shape)

    def transform(self, X: Any) -> Floats:
        """Return the scores, (n, K)."""
        return self._centred(X) @ (self.x_rotations / self.x_scale[:, None])

    def inverse_transform(self, scores: Any) -> Floats:
        """Return the features that these scores stand for, (n, p)."""
        scores = read_new_features(scores, None, self.n_components, "scores")
        check_output_size(len(scores), len(self.x_mean), remedy="Take the rows in groups.")
        return self.x_mean + scores @ self.x_loadings.T * self.x_scale

    def diagnose(self, X: Any, *, level: float = 0.95) -> Diagnostics:
        """Return Hotelling's T2 and the residual Q of new rows, with limits that assume roughly Gaussian features."""
        from scipy.special import chdtri, fdtri

        level = share(level, "level")
        n = self._n_rows
        exists = self.x_weights.any(axis=0)
        rows = self._centred(X) / self.x_scale
        scores = rows @ self.x_rotations
        k = int(np.count_nonzero(exists))
        q = np.sum((rows - scores @ self.x_loadings.T) ** 2, axis=1)
        covariance = self._score_covariance[np.ix_(exists, exists)]
        t2 = np.sum(scores[:, exists] * np.linalg.solve(covariance, scores[:, exists].T).T, axis=1)
        t2_limit = k * (n * n - 1) / (n * (n - k)) * float(fdtri(k, n - k, level)) if k else 0.0
        # Box's scaled chi-squared, with the mean and variance of Q.
        unit = max(self._q_variance / (2 * self._q_mean), 1e-6 * self._q_mean) if self._q_mean else 0
        q_limit = unit * float(chdtri(self._q_mean / unit, 1 - level)) if unit else 0.0
        return Diagnostics(t2, t2_limit, q, q_limit, level)

    def _centred(self, X: Any) -> Floats:
        return read_new_features(X, self.feature_names, len(self.x_mean)) - self.x_mean

    def __repr__(self) -> str:
        rows = f", rows {self.dependence}" if self.dependence else ""
        return f"PLS({len(self.x_mean)} features, {self.n_components} components{rows})"
