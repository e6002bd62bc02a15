"""Models for the dependence between rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import Floats, Integers, whole_number
from .._base.messages import InputError, InputTypeError, Option, Row
from .._data.columns import read_column
from .._data.ids import id_columns, number_subjects
from .._data.numbers import finite_matrix, finite_vector
from .._data.times import read_times
from .._engine import engine

MAX_ORDER = 1000
_GAP = 1.5  # times the usual step
_ASYMMETRY = 1e-8


@dataclass(frozen=True, init=False)
class ARIMA:
    """After d differences, ``z_t = sum(ar[j] z_(t-1-j)) + e_t + sum(ma[j] e_(t-1-j))``, as in R and statsmodels.

    Examples
    --------
    >>> loeve.ARIMA(0.9, 1)
    ARIMA(ar=(0.9,), d=1, ma=())
    """

    ar: tuple[float, ...]
    d: int
    ma: tuple[float, ...]

    def __init__(self, ar: Any = (), d: int = 0, ma: Any = ()) -> None:
        for name, given in (("ar", ar), ("ma", ma)):
            if isinstance(given, int | np.integer) and given:
                raise InputTypeError(
                    f"{name} takes coefficients, such as [0.9], and not an order. ",
                    Option("dependence"),
                    '="auto" fits them.',
                )
            values = finite_vector([given] if np.isscalar(given) else given, name)
            object.__setattr__(self, name, tuple(np.trim_zeros(values, "b").tolist()))
        object.__setattr__(self, "d", whole_number(d, "d", 0))
        if max(len(self.ar), self.d, len(self.ma)) > MAX_ORDER:
            raise InputError(f"An ARIMA model's orders must be at most {MAX_ORDER}.")
        if not (np.abs(engine.partial_autocorrelations(self.ar)) < 1).all():
            raise InputError(f"ar={list(self.ar)} is not stationary. For a unit root, use d=1.")

    @property
    def argument(self) -> tuple[Floats, int, Floats]:
        return np.array(self.ar), self.d, np.array(self.ma)


class Runs:
    """The rows' order in time, and where a filter must restart: at each new series and after each gap."""

    def __init__(self, n: int, series: Any, time: Any, weights: Floats | None = None) -> None:
        label = np.zeros(n, np.int64) if series is None else row_labels(series, "series", n)
        self.order: Integers | None = None if series is None else np.argsort(label, kind="stable")
        if time is None:
            starts = np.diff(label if self.order is None else label[self.order]) != 0
        else:
            times = read_times(read_column(time, Option("time"))).values
            if len(times) != n or np.isnan(times).any():
                raise InputError(Option("time"), f" needs one time, and no missing one, for each of the {n} rows.")
            self.order = np.lexsort((times, label))
            starts = np.diff(label[self.order]) != 0
            steps = np.diff(times[self.order])
            repeated = ~starts & (steps == 0)
            if repeated.any():
                first, second = self.order[repeated.argmax() + np.arange(2)]
                raise InputError(
                    "The time",
                    Row(second),
                    " is the same as",
                    Row(first),
                    ". If they are different runs, give ",
                    Option("series"),
                    "=.",
                )
            if not starts.all():
                starts |= steps > _GAP * np.median(steps[~starts])
        if weights is not None and not weights.all():  # a row of no weight is a gap, or it would leak into the next
            order = self.in_order(np.arange(n))
            used = weights[order] > 0
            run = np.cumsum(np.r_[False, starts] | ~used)[used]
            self.order = order[used]
            starts = np.diff(run) != 0
        self.offsets: Integers = np.r_[0, np.flatnonzero(starts) + 1, len(starts) + 1]

    def in_order(self, rows: Any) -> Any:
        return rows if self.order is None else rows[self.order]

    def fit(self, series: Floats, most: int | None = None) -> tuple[ARIMA, float]:
        """Return the AR model that BIC prefers, and the share of the variance that it leaves."""
        n = int(self.offsets[-1])
        autoregression = engine.fit_autoregression(
            self.in_order(series), self.offsets, min(most or int(10 * np.log10(n)), n // 10)
        )
        return ARIMA(autoregression["ar"]), autoregression["variance_left"]

    def whiten(self, rows: Floats, model: ARIMA | Floats, n_threads: int) -> Floats:
        """Return the rows' innovations, each in its row's place. `rows` may be overwritten."""
        if not isinstance(model, ARIMA):
            return np.asarray(np.linalg.solve(model, rows), float)
        ordered = self.in_order(rows)
        engine.arima_whiten(ordered, self.offsets, *model.argument, n_threads)
        if self.order is not None:
            rows[self.order] = ordered
        return rows

    def n_used_up(self, model: ARIMA) -> int:
        return int(np.minimum(np.diff(self.offsets), model.d).sum())


def row_labels(data: Any, label: str, n: int) -> Integers:
    places = number_subjects(id_columns(data, label))[1]
    if len(places) != n or (places < 0).any():
        raise InputError(f"{label} needs one label, and no missing one, for each of the {n} rows.")
    return places


def covariance_root(data: Any, n: int) -> Floats:
    covariance = finite_matrix(data, "dependence")
    if covariance.shape != (n, n):
        raise InputError(f"A row covariance must be {n} x {n}, but has shape {covariance.shape}.")
    if np.abs(covariance - covariance.T).max() > _ASYMMETRY * np.abs(covariance).max():
        raise InputError("The row covariance must be symmetric.")
    try:
        root = np.asarray(np.linalg.cholesky(covariance), float)
        if (root.diagonal() ** 2 > n * np.finfo(float).eps * covariance.diagonal()).all():
            return root
    except np.linalg.LinAlgError:
        pass
    raise InputError("The row covariance is not positive definite.")
