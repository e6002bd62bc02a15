"""Local linear regression in one to three dimensions."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, checked_robust, flag, thread_count
from .._base.frozen import Columns, Frozen, read_only
from .._base.messages import ColumnNumber, InputError, Option
from .._base.progress import Progress
from .._base.saveable import Saveable
from .._data.far_cells import far_cells
from .._data.times import TimeAxis
from .._data.written_dates import date_digits
from .._engine import engine
from .points import as_points, complete_rows, per_axis, read_xy, refuse_far_values
from .sums import MOST_INFLATION, LocalFits, is_gaussian, relative_width

# Data are binned when exact sums would weigh more than this many pairs of a point and a target.
_MOST_EXACT_PAIRS = 5e6
# For 1, 2 and 3 dimensions:
_NODES_PER_BANDWIDTH = (24, 15, 8)
_MOST_NODES = (100_000, 1000, 128)
_TUNING_NODES = (501, 41, 13)
_WIDENING = 1.25
# With so wide a window the fit is one plane through all the data.
_WIDEST = 10


@dataclass(frozen=True, eq=False, repr=False)
class LocalLinear(Frozen, Saveable):
    """A regression function at M points.

    Attributes
    ----------
    value, sd : (M,)
        The estimate and its standard error, which leaves out the smoothing's bias.
    bandwidth : (d,)
        For each coordinate, in its own unit, which for dates and durations is a day.
    n_dropped : int
        The number of rows that were left out for a missing x or y.
    tuning : dict of columns
        The ``bandwidth`` that were tried, as shares of each coordinate's range without its far tail,
        with their ``validation_error``.
    """

    value: Floats
    sd: Floats
    bandwidth: Floats
    n_dropped: int
    tuning: Columns
    _at: Floats
    _axis: TimeAxis

    @property
    def at(self) -> NDArray[Any]:
        """The points, with shape (M,) or (M, d)."""
        return read_only(self._axis.restore(self._at))

    def __repr__(self) -> str:
        return f"LocalLinear({len(self.value)} points, bandwidth {np.array2string(self.bandwidth, precision=4)})"


class _NotFinite(Exception):
    pass


class _Smoother:
    """Points, scaled to the unit cube, and their values' departures from an offset."""

    def __init__(self, x: Floats, y: Floats, gaussian: bool, n_threads: int) -> None:
        self._x = x
        self._y = y
        self.gaussian = gaussian
        self._n_threads = n_threads
        self.n, self.d = x.shape
        self.low, self.high = engine.extremes(x)
        if np.isnan(self.low).any():
            raise _NotFinite
        self.span = self.high - self.low
        self.offset = float(y[0])

    def _finite_y(self) -> Floats:
        if not np.isfinite(self._y).all():
            raise _NotFinite
        return self._y

    def rows(self, n_nodes: int | None) -> tuple[Floats, Floats]:
        """Return points, and their totals of 1, y and y^2: the data's own, or those of occupied bins."""
        if n_nodes is None or n_nodes**self.d >= self.n:
            y = self._finite_y() - self.offset
            return (self._x - self.low) / self.span, np.c_[np.ones(self.n), y, y * y]
        bins = engine.bin_points(self._x, self._y, self.offset, self.low, self.high, n_nodes, self._n_threads)
        if not np.isfinite(bins).all():
            self._finite_y()
        occupied = np.flatnonzero(bins[:, 0])
        return np.transpose(np.unravel_index(occupied, (n_nodes,) * self.d)) / (n_nodes - 1), bins[occupied]

    def sums(self, rows: tuple[Floats, Floats], at: Floats, widths: Floats, squared: bool = False) -> Floats:
        return engine.point_sums(rows[0] / widths, rows[1], at / widths, 1, self.gaussian, 1, squared, self._n_threads)

    def core(self) -> "_Smoother":
        """Return the points without a far tail, which would leave the rest in a few bins."""
        low, high = np.quantile(self._x, [0.1, 0.9], axis=0)
        is_near = (np.abs(self._x - (low + high) / 2) <= np.where(high > low, 2 * (high - low), np.inf)).all(axis=1)
        if is_near.all() or np.count_nonzero(is_near) < self.d + 2:
            return self
        core = _Smoother(self._x[is_near], self._finite_y()[is_near], self.gaussian, self._n_threads)
        return core if core.span.all() else self

    def tune(self, progress: Progress) -> Columns:
        """Return the leave-one-out error of each bandwidth."""
        n_nodes = _TUNING_NODES[self.d - 1]
        points, totals = self.rows(n_nodes)
        narrowest = max(2 / n_nodes, self.n ** (-1 / self.d))
        candidates = np.geomspace(2, narrowest, 4 + int(np.log(2 / narrowest) / np.log(_WIDENING)))
        candidates /= relative_width(self.gaussian)
        peak = (1 / np.sqrt(2 * np.pi) if self.gaussian else 0.75) ** self.d
        count, total, squares = totals.T
        around_mean = np.maximum(squares - total * (2 * total.sum() / self.n) + count * (total.sum() / self.n) ** 2, 0)
        errors = []
        for done, width in enumerate(candidates):
            progress.update(done / len(candidates))
            fits = LocalFits(self.sums((points, totals[:, :2]), points, np.full(self.d, width)), self.d)
            kept = 1 - peak * fits.influence[:, 0]
            # A point that its neighbours cannot predict is predicted by the mean.
            alone = fits.singular | (kept < 1e-3)
            residual = np.maximum(squares - 2 * fits.value * total + fits.value**2 * count, 0)
            errors.append(np.where(alone, around_mean, residual / np.where(alone, 1, kept) ** 2).sum() / self.n)
        best = int(np.argmax(np.array(errors) <= min(errors) + 1e-12 * around_mean.mean()))
        return {"bandwidth": candidates, "validation_error": np.array(errors), "chosen": np.arange(len(errors)) == best}

    def fit(self, rows: tuple[Floats, Floats], at: Floats, widths: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the value, its standard error (NaN if the window leaves no residual) and its inflation."""
        k = self.d + 1
        i, j = np.triu_indices(self.d + 1)
        sums = self.sums(rows, at, widths)
        squared = self.sums((rows[0], rows[1][:, :2]), at, widths, True)
        fits = LocalFits(sums[:, :-k], self.d)
        squared_gram = np.empty((len(at), k, k))
        squared_gram[:, i, j] = squared_gram[:, j, i] = squared[:, : len(i)]
        systems = (np.concatenate([sums[:, : len(i)], squared_gram[:, a]], axis=1) for a in range(k))
        residual_df = fits.mass - sum(LocalFits(system, self.d).coefficients[:, a] for a, system in enumerate(systems))
        residual = np.maximum(sums[:, -k] - np.sum(fits.coefficients * sums[:, -2 * k : -k], axis=1), 0)
        noise = residual / np.where(residual_df > 1e-6 * fits.mass, residual_df, np.nan)
        sd = np.sqrt(noise * np.einsum("ma,mab,mb->m", fits.influence, squared_gram, fits.influence).clip(0))
        return self.offset + fits.value, sd, np.where(np.isnan(sd), np.inf, fits.inflation)

    def fit_widening(
        self, rows: tuple[Floats, Floats], at: Floats, widths: Floats, most_inflation: float
    ) -> tuple[Floats, Floats, Floats]:
        """Fit, widening the window of each point that needs it. Returns the factors that it took, too."""
        value, sd, inflation = self.fit(rows, at, widths)
        factors = np.ones(len(at))
        factor = 1.0
        while (poor := np.flatnonzero(inflation > most_inflation)).size and factor * widths.min() < _WIDEST:
            factors[poor] = factor = factor * _WIDENING
            value[poor], sd[poor], inflation[poor] = self.fit(rows, at[poor], factor * widths)
        if np.isinf(inflation).any():
            raise InputError(
                "No bandwidth gives a fit: the points of x lie on a line or plane, or `at` is far outside them."
            )
        return value, sd, factors


def local_linear(
    x: Any,
    y: Any,
    at: Any,
    *,
    bandwidth: Any = None,
    kernel: str = "epanechnikov",
    binned: bool | None = None,
    robust: bool | str = "auto",
    n_threads: int | None = None,
    progress: bool | None = None,
) -> LocalLinear:
    """Estimate E(y | x) at the points `at`, by a kernel-weighted line or plane around each.

    Parameters
    ----------
    x : (n,) or (n, d), with d up to 3
        A single coordinate may be dates, timestamps or durations.
    y : (n,)
        Rows with a missing x or y are dropped and counted.
    at : (M,) or (M, d)
    bandwidth
        A number, or one for each coordinate. The default is the share of each coordinate's range with the least
        leave-one-out error, and widens at points where it would hold too few data.
    kernel
        "epanechnikov" or "gaussian".
    binned
        Whether to bin the data linearly first. The default does so for large data only.
    robust
        Unless False, a value of y that lies far from all the others is refused, if its neighbours do not bear it out.
    n_threads, progress
        As in `fpca`.

    References
    ----------
    Fan and Gijbels (1996). Local Polynomial Modelling and Its Applications. Chapman and Hall.

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> loeve.local_linear(x, 2 * x + 1, [0.25, 1.0]).value
    array([1.5, 3. ])
    """
    options = at, bandwidth, kernel, binned, n_threads, progress
    # Checking plain arrays for NaN would cost as much as smoothing them, so the smoother does it on its way.
    screens = checked_robust(robust) is not False
    if _are_plain(x, y) and not (screens and len(far_cells(y))):
        with suppress(_NotFinite):
            return _smooth(x.reshape(len(x), -1), y, TimeAxis(), 0, *options)
    points, values, axis = read_xy(x, y)
    if screens:
        refuse_far_values(points, values)
    kept_points, kept_values = complete_rows(points, values)
    return _smooth(kept_points, kept_values, axis, len(values) - len(kept_values), *options)


def _smooth(
    points: Floats,
    values: Floats,
    axis: TimeAxis,
    n_dropped: int,
    at: Any,
    bandwidth: Any,
    kernel: str,
    binned: bool | None,
    n_threads: int | None,
    progress: bool | None,
) -> LocalLinear:
    n, d = points.shape
    if n < d + 2:
        raise InputError(
            f"There are {n} points with an x and a y, and a fit with standard errors needs at least {d + 2}."
        )
    targets = as_points(at, "at", d, axis)
    smoother = _Smoother(np.ascontiguousarray(points), values, is_gaussian(kernel), thread_count(n_threads))
    if not smoother.span.all():
        raise InputError("Column ", ColumnNumber(smoother.span.argmin()), " of x is constant. Leave it out.")

    tuning: Columns = {}
    with Progress("local_linear", progress) as bar:
        if bandwidth is None:
            core = smoother.core()
            tuning = core.tune(bar)
            widths = tuning["bandwidth"][tuning["chosen"]] * core.span / smoother.span
        else:
            widths = per_axis(bandwidth, d, axis) / smoother.span
    narrowest = np.clip(widths.min() * relative_width(smoother.gaussian), 1e-9, 0.25)
    n_nodes = int(_NODES_PER_BANDWIDTH[d - 1] / narrowest) + 2
    use_bins = (
        n * len(targets) * min(2 * widths[0], 1) > _MOST_EXACT_PAIRS if binned is None else flag(binned, "binned")
    )
    rows = smoother.rows(n_nodes if use_bins and n_nodes <= _MOST_NODES[d - 1] else None)

    unit = (targets - smoother.low) / smoother.span
    value, sd, factors = smoother.fit_widening(rows, unit, widths, MOST_INFLATION if bandwidth is None else 1e9)
    if bandwidth is not None and factors.max(initial=1) > 1:
        place = targets[factors.argmax()]
        enough = 1.01 * factors.max() * widths * smoother.span
        where = axis.show(place[0]) if d == 1 else _shown(place)
        raise InputError(
            f"The bandwidth is too small at {where}, where the window holds too few points. ",
            Option("bandwidth"),
            f"={_shown(enough)} would work.",
        )
    if not np.isfinite(value).all():
        raise InputError("y has values too large to square. Change their unit.")
    at = np.array(targets[:, 0] if d == 1 else targets)
    return LocalLinear(value, sd, widths * smoother.span, n_dropped, tuning, at, axis)


def _are_plain(x: Any, y: Any) -> bool:
    if not all(type(data) is np.ndarray and data.dtype == float and data.ndim > 0 and data.size > 0 for data in (x, y)):
        return False
    return y.shape == x.shape[:1] and (x.shape[1:] in ((1,), (2,), (3,)) or (x.ndim == 1 and not date_digits(x)))


def _shown(point: Floats) -> str:
    text = ", ".join(f"{coordinate:.4g}" for coordinate in point)
    return text if len(point) == 1 else f"({text})"
