"""From a smoothed mean and covariance on a grid to a process. The local linear estimators share this."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.checks import Floats, positive, whole_number
from .._base.foreign import as_option
from .._base.frozen import Columns
from .._base.messages import InputError, Option
from .._data.domain import Domain
from .._data.times import TimeAxis
from .._local.binned import chosen_bandwidth
from .._local.sums import LocalFits, is_gaussian, relative_width
from .._model.process import Process
from .._model.splines import Splines

MAX_GRID = 501
_RESTRICTED_NODES = 101
# The bandwidth that is best for the covariance's integrated error flattens the later components.
_UNDERSMOOTHING = 0.6
_WIDEST_FOR_COMPONENTS = 0.25
# If the lags show no noise at all, predictions assume this share of the curves' variance.
_LEAST_NOISE = 1e-4
_WIDENING = 1.1
_MOST_SINGULAR = 0.1  # of the windows that hold data


@dataclass(frozen=True)
class SmoothingOptions:
    # In the times' unit, or None for cross-validation.
    mean_bandwidth: float | None
    covariance_bandwidth: float | None
    kernel: str
    n_grid: int
    undersmooths: bool = False  # whether the covariance gets less than cross-validation chooses
    may_widen: bool = False  # whether a bandwidth above that leaves a window singular is mended, and not refused

    @staticmethod
    def checked(axis: TimeAxis, mean: Any, covariance: Any, kernel: str, n_grid: int) -> "SmoothingOptions":
        def bandwidth(asked: Any, name: str) -> float | None:
            asked = as_option(asked)
            is_tuned = asked is None or (isinstance(asked, str) and asked == "cv")
            return None if is_tuned else positive(axis.span(asked), name)

        kernel = "gaussian" if is_gaussian(kernel) else "epanechnikov"
        n_grid = whole_number(n_grid, "n_grid", 4)
        if n_grid > MAX_GRID:
            raise InputError(Option("n_grid"), f" must be at most {MAX_GRID}, not {n_grid}.")
        widths = bandwidth(mean, "mean_bandwidth"), bandwidth(covariance, "covariance_bandwidth")
        return SmoothingOptions(*widths, kernel, n_grid, undersmooths=covariance is None)

    @property
    def has_bandwidth(self) -> bool:
        return self.mean_bandwidth is not None or self.covariance_bandwidth is not None


class Smoothing:
    """The smoothing of one data set, whose bandwidths it finds as it goes. They are shares of the domain."""

    def __init__(self, domain: Domain, options: SmoothingOptions) -> None:
        self.domain = domain
        self.gaussian = is_gaussian(options.kernel)
        self.n_grid = options.n_grid
        asked = {"mean": options.mean_bandwidth, "covariance": options.covariance_bandwidth}
        self.bandwidths = {name: width / domain.length for name, width in asked.items() if width is not None}
        self._options = options
        self._given = set() if options.may_widen else set(self.bandwidths)
        self._tables: dict[str, Columns] = {}

    @property
    def tuned(self) -> SmoothingOptions:
        """The options with which a refit smooths alike."""
        mean, covariance = (self.bandwidths[name] * self.domain.length for name in ("mean", "covariance"))
        return SmoothingOptions(mean, covariance, self._options.kernel, self.n_grid, may_widen=True)

    @property
    def grid(self) -> Floats:
        return np.linspace(0, 1, self.n_grid)

    @property
    def is_tuned(self) -> bool:
        return len(self.bandwidths) < 2

    def choose(self, name: str, tune: Callable[[bool], Columns]) -> None:
        if name not in self.bandwidths:
            table = tune(self.gaussian)
            errors = table["validation_error"]
            width = chosen_bandwidth(table)
            self._tables[name] = table | {"validation_error": errors - errors.min()}
            if name == "covariance" and self._options.undersmooths:
                width = min(_UNDERSMOOTHING * width, _WIDEST_FOR_COMPONENTS / relative_width(self.gaussian))
            self.bandwidths[name] = width

    def smooth(
        self, name: str, moments: Callable[[float], Floats], points: Floats | None = None, is_pooled: bool = False
    ) -> Floats:
        """Return the mean at `points`, or the covariance on the grid, from the moments at a bandwidth."""
        d = 2 if points is None else 1
        width = self.bandwidths[name]
        fits = LocalFits(moments(width), d)
        shape = (self.n_grid, self.n_grid) if points is None else (len(points),)
        if name not in self._given:
            while not fits.mass.any():  # the grid's nodes may all miss the few times at which there are visits
                width = 2 * width
                fits = LocalFits(moments(width), d)
            # With a few common visit times, a window that holds one pair of them would copy it onto the diagonal.
            while d == 2 and width < 1 and _singular_share(fits, is_pooled) > _MOST_SINGULAR:
                width = _WIDENING * width
                fits = LocalFits(moments(width), d)
                self.bandwidths[name] = width
            return fits.tame(shape, width * relative_width(self.gaussian))
        if fits.singular.any():
            nodes = np.unravel_index(fits.singular.argmax(), shape)
            u = (self.grid if points is None else points)[list(nodes)]
            place = " and ".join(map(self.domain.show, u))
            while width < 2 and fits.singular.any():
                width = max(_WIDENING * width, 1e-3)
                fits = LocalFits(moments(width), d)
            cure = f"{name}_bandwidth={1.01 * width * self.domain.length:.3g} would work."
            raise InputError(
                Option(f"{name}_bandwidth"),
                f" is too small at {place}, where the window holds too few "
                f"{'pairs of visits' if d == 2 else 'visits'}. {cure if width < 2 else 'Leave it out for a safe fit.'}",
            )
        return fits.value.reshape(shape)

    @property
    def details(self) -> dict[str, float]:
        return {f"{name}_bandwidth": width * self.domain.length for name, width in self.bandwidths.items()}

    @property
    def tuning(self) -> Columns:
        tables = self._tables.values()
        if not tables:
            return {}
        columns = {name: np.concatenate([table[name] for table in tables]) for name in next(iter(tables))}
        is_covariance = np.concatenate(
            [np.full(len(t["weight"]), name == "covariance") for name, t in self._tables.items()]
        )
        return {"is_covariance": is_covariance} | columns | {"bandwidth": columns["bandwidth"] * self.domain.length}


def _singular_share(fits: LocalFits, is_pooled: bool) -> float:
    """Pooling leaves few points wherever visits are rare, so then each window counts by the pairs that it holds."""
    return float(np.average(fits.singular, weights=fits.mass if is_pooled else fits.mass > 0))


def interpolating_mean(values: Floats) -> tuple[Splines, Floats]:
    """Return the splines and the coefficients that pass through values at even nodes of [0, 1]."""
    nodes = np.linspace(0, 1, len(values))
    splines = Splines.through(nodes)
    return splines, splines.fit(nodes, values)


def interpolating_covariance(surface: Floats) -> tuple[Splines, tuple[Floats, Floats]]:
    """The same for a surface, with its eigenpairs in place of coefficients."""
    nodes = np.linspace(0, 1, len(surface))
    splines = Splines.through(nodes)
    return splines, splines.eigenpairs(splines.fit(nodes, splines.fit(nodes, surface).T))


def surface_process(mean: Floats, covariance: Floats, noise_variance: float, n_subjects: int) -> Process:
    """For a stream, which has no rows to calibrate with. The negative eigenvalues are pure error, and show its size."""
    splines, (values, functions) = interpolating_covariance(covariance)
    uncertainty = functions * np.where(values > 0, values / n_subjects, -values) @ functions.T
    noise_variance = noise_variance or _LEAST_NOISE * float(values.clip(0).sum())
    return Process(*interpolating_mean(mean), splines, values, functions, uncertainty, noise_variance)


def restricted(process: Process, start: float, end: float) -> Process:
    """Return a stream's process on this part of [0, 1], which becomes the whole."""
    nodes = np.linspace(0, 1, _RESTRICTED_NODES)
    u = start + (end - start) * nodes
    splines = Splines.through(nodes)
    carried = splines.fit(nodes, process.splines.values(u, np.eye(process.splines.size)))
    functions = carried @ process.eigenfunctions
    eigenvalues, eigenfunctions = splines.eigenpairs(functions * process.eigenvalues @ functions.T)
    return replace(
        process,
        mean_splines=splines,
        mean=splines.fit(nodes, process.mean_at(u)),
        splines=splines,
        eigenvalues=eigenvalues,
        eigenfunctions=eigenfunctions,
        uncertainty=carried @ process.uncertainty @ carried.T,
        caution=replace(process.caution, longest_lag=min(process.caution.longest_lag / (end - start), 1)),
    ).finished(0, 1)
