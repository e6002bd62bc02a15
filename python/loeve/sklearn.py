"""Estimators for scikit-learn's `Pipeline` and `GridSearchCV`. Each keeps loeve's own result in ``result_``."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import loeve

from ._base.checks import Floats
from ._base.messages import InputError
from ._data.numbers import as_number, unmasked
from ._data.tables import column_names

try:
    from sklearn import base
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError:
    raise ImportError('loeve.sklearn needs scikit-learn 1.6 or later. Install it, or the extra "[sklearn]".') from None

__all__ = ["FPCA", "BandedCovariance", "PLSRegression", "QuadroClassifier"]


def _named(estimator: Any, X: Floats) -> Any:
    """Return the columns by name if they had names, so that the result and its messages have them too."""
    names = getattr(estimator, "feature_names_in_", None)
    return X if names is None else dict(zip(names, X.T, strict=True))


def _times_in_names(X: Any) -> Floats | None:
    times = np.array([as_number(name) for name in column_names(X) or [None]], float)
    return times if np.isfinite(times).all() else None


def _new_rows(estimator: Any, X: Any, **checks: Any) -> Floats:
    check_is_fitted(estimator)
    return validate_data(estimator, unmasked(X), reset=False, **checks)


class FPCA(base.TransformerMixin, base.BaseEstimator):
    """Turn rows that are curves, with NaN at unobserved times, into their scores.

    Parameters
    ----------
    time
        Each column's time. The default is a frame's column names if they are numbers, and else 0, 1, 2 and so on.
    n_components, variance_explained, robust, n_threads
        As in `loeve.fpca`.

    Attributes
    ----------
    result_ : loeve.FPCA
    n_components_ : int
    mean_, components_ : (T,) and (K, T)
    explained_variance_, explained_variance_ratio_ : (K,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 12)).cumsum(axis=1)
    >>> X[::2, ::3] = np.nan
    >>> loeve.sklearn.FPCA(n_components=2).fit_transform(X).shape
    (40, 2)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        time: Any = None,
        variance_explained: float = 0.99,
        robust: bool | str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.time = time
        self.variance_explained = variance_explained
        self.robust = robust
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to the rows of `X`."""
        named_times = _times_in_names(X)
        X = validate_data(self, unmasked(X), ensure_all_finite="allow-nan", ensure_min_samples=2, ensure_min_features=2)
        options = self.get_params()
        self.time_ = next(
            time for time in (options.pop("time"), named_times, np.arange(X.shape[1])) if time is not None
        )
        self.result_ = fit = loeve.fpca(loeve.Curves.from_grid(X, self.time_), family="gaussian", **options)
        self.n_components_ = fit.n_components
        self.mean_ = fit.mean(self.time_, scale="latent")
        self.components_ = fit.eigenfunctions(self.time_).T
        self.explained_variance_ = fit.eigenvalues
        self.explained_variance_ratio_ = fit.variance_explained
        return self

    def transform(self, X: Any) -> Floats:
        """Return the scores, with shape (n, K)."""
        curves = loeve.Curves.from_grid(_new_rows(self, X, ensure_all_finite="allow-nan"), self.time_)
        return self.result_.scores(curves, n_threads=self.n_threads).values.copy()

    def inverse_transform(self, X: Any) -> Floats:
        """Return the curves that these scores stand for, with shape (n, T)."""
        check_is_fitted(self)
        return self.mean_ + check_array(unmasked(X)) @ self.components_

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return pc1, pc2 and so on."""
        base.OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # for its checks
        return np.array([f"pc{k + 1}" for k in range(self.n_components_)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class PLSRegression(
    base.ClassNamePrefixFeaturesOutMixin,
    base.TransformerMixin,
    base.MultiOutputMixin,
    base.RegressorMixin,
    base.BaseEstimator,
):
    """Partial least squares, which chooses its own number of components unless it is given one.

    The parameters are those of `loeve.pls`. Unlike scikit-learn's, it does not scale the features by default.

    Attributes
    ----------
    result_ : loeve.PLS
    n_components_ : int
    coef_, intercept_
        With shapes (p,) and (), or (q, p) and (q,) for a matrix of responses.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        max_components: int = 20,
        select: str = "cv",
        folds: Any = 10,
        dependence: Any = None,
        scale: bool = False,
        robust: bool | str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.select = select
        self.folds = folds
        self.dependence = dependence
        self.scale = scale
        self.robust = robust
        self.n_threads = n_threads

    def fit(
        self, X: Any, y: Any, *, groups: Any = None, series: Any = None, time: Any = None, weights: Any = None
    ) -> Self:
        """Fit. The options have a value for each row, as in `loeve.pls`, where `weights` is ``sample_weight``."""
        X, y = validate_data(self, unmasked(X), unmasked(y), multi_output=True, y_numeric=True, ensure_min_samples=2)
        by_row = {"groups": groups, "series": series, "time": time, "sample_weight": weights}
        self.result_ = fit = loeve.pls(_named(self, X), y, **by_row, **self.get_params(deep=False))
        self.n_components_ = fit.n_components
        self.coef_ = fit.coef.T
        self.intercept_ = fit.intercept
        self._n_features_out = fit.n_components
        return self

    def predict(self, X: Any) -> Floats:
        """Return each row's prediction."""
        X = _new_rows(self, X)
        return self.result_.predict(X)

    def transform(self, X: Any, y: Any = None) -> Floats:
        """Return the features' scores, with shape (n, K). `y` is not used."""
        X = _new_rows(self, X)
        return self.result_.transform(X)


class BandedCovariance(base.BaseEstimator):
    """The covariance of ordered features. The parameters are those of `loeve.banded_covariance`.

    Attributes
    ----------
    result_ : loeve.BandedCovariance
    bandwidth_ : int
    location_ : (p,)
    """

    def __init__(
        self,
        bandwidth: int | None = None,
        *,
        weights: str = "taper",
        loss: str = "frobenius",
        alpha: float | None = None,
        select: str = "sure",
        n_threads: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.weights = weights
        self.loss = loss
        self.alpha = alpha
        self.select = select
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to the rows of `X`."""
        X = validate_data(self, unmasked(X), ensure_min_samples=3)
        self.result_ = loeve.banded_covariance(_named(self, X), **self.get_params())
        self.bandwidth_ = self.result_.bandwidth
        self.location_ = self.result_.mean
        return self

    @property
    def covariance_(self) -> Floats:
        """The whole matrix, made when it is asked for."""
        return self.result_.to_dense()

    @property
    def precision_(self) -> Floats:
        """Its inverse."""
        return self.result_.solve(np.eye(len(self.covariance_)))

    def mahalanobis(self, X: Any) -> Floats:
        """Return each row's squared Mahalanobis distance from the mean."""
        centred = (_new_rows(self, X) - self.location_).T
        return np.sum(centred * self.result_.solve(centred), axis=0)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the rows' mean Gaussian log-likelihood."""
        return float(
            -(self.mahalanobis(X).mean() + self.result_.logdet() + self.n_features_in_ * np.log(2 * np.pi)) / 2
        )


class QuadroClassifier(base.ClassifierMixin, base.BaseEstimator):
    """A sparse quadratic rule for two classes. The parameters are those of `loeve.quadro`.

    Attributes
    ----------
    result_ : loeve.Quadro
    classes_ : (2,)
    terms_ : dict
        The selected terms, by feature name.
    """

    def __init__(
        self,
        strength: Any = None,
        *,
        moments: str = "auto",
        kurtosis: float | None = None,
        shrink: bool = True,
        scale: bool = True,
        max_terms: int = 150,
        n_threads: int | None = None,
    ) -> None:
        self.strength = strength
        self.moments = moments
        self.kurtosis = kurtosis
        self.shrink = shrink
        self.scale = scale
        self.max_terms = max_terms
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to rows with two distinct labels."""
        X, y = validate_data(self, unmasked(X), unmasked(y), ensure_min_samples=2)
        check_classification_targets(y)
        kind = type_of_target(y)
        if kind != "binary":
            raise InputError(f"Only binary classification is supported. The type of the target is {kind}.")
        self.result_ = loeve.quadro(_named(self, X), y, **self.get_params())
        self.classes_ = np.unique(y)
        self.terms_ = self.result_.terms
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return a number for each row, which is positive for the second class."""
        X = _new_rows(self, X)
        return self.result_.decision_function(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's label."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
