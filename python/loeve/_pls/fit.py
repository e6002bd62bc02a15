"""Partial least squares regression, for independent or dependent rows."""

from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size, checked_robust, flag, one_of, thread_count, whole_number
from .._base.foreign import as_option
from .._base.messages import InputError, Option, Value, warn
from .._base.progress import Progress
from .data import Data
from .dependence import ARIMA, Runs, covariance_root
from .folds import make_folds
from .result import PLS
from .selection import Fit

_SELECTIONS = ("cv", "one_se", "discrepancy")
_REFITS = 2
# Plain PLS warns if an AR model of at most this order leaves less than this share of the residuals' variance.
_CHECKED_ORDER = 3
_CHECKED_SHARE = 0.8
_FEWEST_CHECKED_ROWS = 30
_MOST_CHECKED_ROWS = 2000


def pls(
    X: Any,
    y: Any,
    *,
    n_components: int | None = None,
    max_components: int = 20,
    select: str = "cv",
    folds: Any = 10,
    groups: Any = None,
    dependence: Any = None,
    series: Any = None,
    time: Any = None,
    scale: bool = False,
    sample_weight: Any = None,
    robust: bool | str = "auto",
    n_threads: int | None = None,
    progress: bool | None = None,
) -> PLS:
    """Regress y on X by partial least squares.

    With k components, the coefficients minimise the squared error within the span of X'y, (X'X) X'y, and so on up to
    k terms. Dependent rows are whitened first, without which the estimate loses accuracy or does not converge.

    Parameters
    ----------
    X : (n, p), a matrix or a frame
    y : (n,) or (n, q)
    n_components
        A given number skips the selection.
    max_components
        The most that the selection tries.
    select
        "cv" takes the least cross-validated error, and "one_se" the fewest components within a standard error of it.
        "discrepancy" stops once the gradient is no larger than noise would make it, and needs no folds.
    folds
        A number; "loo" to leave out one row or group at a time; "forward" to predict each later block from those
        before it; a fold label for each row; pairs (train, test) of row numbers; or a scikit-learn splitter.
    groups
        A label for each row. Rows that share one, such as replicates, stay in one fold.
    dependence
        None, "auto" to fit an AR model to the residuals, an `ARIMA`, or the rows' n x n covariance.
    series, time
        For each row, its run and its time. The filter restarts with each run and after each gap.
    scale
        Whether to give the features unit variance first.
    sample_weight : (n,)
    robust
        Unless False, a value of y that lies far from all the others is refused, if its features do not bear it out.
    n_threads, progress
        As in `fpca`.

    References
    ----------
    Singer, Krivobokova, Munk and de Groot (2016). Partial least squares for dependent data. Biometrika 103, 351-362.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> loeve.pls(X, X @ [1, 2, 3] + 4).coef.round(6)
    array([1., 2., 3.])
    """
    data = Data(X, y, sample_weight)
    if checked_robust(robust) is not False:
        data.refuse_far_responses()
    select = one_of(select, "select", _SELECTIONS)
    most = min(whole_number(max_components, "max_components"), data.p, data.n_used - 1)
    count = most if n_components is None else whole_number(n_components, "n_components", 0)
    check_output_size(count + 1, data.p, data.y.shape[1], remedy="Ask for fewer components.")
    folds = as_option(folds)
    dependence = as_option(dependence)
    runs = Runs(data.n, series, time, data.weights)
    threads = thread_count(n_threads)
    scale = flag(scale, "scale")

    with Progress("pls", progress) as bar:

        def fit(model: ARIMA | Floats | None) -> Fit:
            is_validated = n_components is None and select != "discrepancy"
            own_folds = make_folds(folds, groups, data, runs, model is not None) if is_validated else []
            rule = "given" if n_components is not None else select
            return Fit(data, runs, model, count, own_folds, rule, scale, threads, bar)

        if dependence is None:
            selected = fit(None)
            _warn_of_dependence(data, runs, selected)
        elif isinstance(dependence, ARIMA):
            selected = fit(None if dependence == ARIMA() else dependence)
        elif not isinstance(dependence, str):
            if data.n_used < data.n:
                raise InputError("With a row covariance, leave out the rows of weight 0, in the covariance too.")
            selected = fit(covariance_root(dependence, data.n))
        elif dependence == "auto":
            _refuse_sorted(runs.in_order(data.y))
            model = runs.fit(data.y)[0]
            selected = fit(model if model.ar else None)
            for _ in range(_REFITS):
                previous = model
                model = ARIMA() if selected.is_exact else runs.fit(data.residuals(selected.coef))[0]
                selected = selected if model == previous else fit(model if model.ar else None)
        else:
            raise InputError(
                Option("dependence"),
                " must be ",
                Value(None),
                f', "auto", an ARIMA or a covariance matrix, not {dependence!r}.',
            )
    return selected.result()


def _refuse_sorted(y: Floats) -> None:
    steps = np.diff(y, axis=0)
    if (((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)).any():
        raise InputError(
            "y only rises or only falls, so the rows look sorted by y and not by time. Restore their order or give ",
            Option("time"),
            "=. If y is a cumulative series, give dependence=ARIMA(d=1).",
        )


def _warn_of_dependence(data: Data, runs: Runs, selected: Fit) -> None:
    if data.n_used >= _FEWEST_CHECKED_ROWS and not selected.is_exact:
        # In plain order, the first rows tell as much as all would.
        rows = slice(_MOST_CHECKED_ROWS if runs.order is None else None)
        residuals = data.residuals(selected.coef, rows)
        left = (runs if len(residuals) == data.n else Runs(len(residuals), None, None)).fit(residuals, _CHECKED_ORDER)[
            1
        ]
        if left < _CHECKED_SHARE:
            warn(
                f"Earlier rows predict {1 - left:.0%} of the residuals' variance. If the rows are a time series, ",
                Option("dependence"),
                '="auto" will be more accurate; if they are replicates, give groups=. '
                "dependence=ARIMA() declares them independent.",
            )
