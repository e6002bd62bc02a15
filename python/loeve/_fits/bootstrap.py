"""The uncertainty of a fit, as its refits to resampled subjects show it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size, derivative_order, normal_quantile
from .._base.frozen import Frozen
from .._base.messages import InputError, InputTypeError
from .._base.saveable import Saveable
from .._data.curve_data import Names
from .._data.domain import Domain
from .._data.frames import Named
from .._data.markers import place_of
from .._model.extrapolation import past_the_data
from .._model.family import Family
from .._model.intervals import Band, Intervals, band_from_root, t_intervals, t_quantile
from .._model.model import Marker
from .._model.response import is_on_data_scale, unlinked
from .._model.splines import Splines
from .fit import Fit, model_of

_LARGEST_LOG = 20  # of an interval's end over its eigenvalue


class Eigenvalues(Intervals):
    """The `value`, `sd`, `lower` and `upper` of each of the K eigenvalues."""

    def _columns(self) -> Named:
        return self._beside(("component", np.arange(1, len(self.value) + 1)))


class Estimates(Intervals):
    """The `value`, `sd`, `lower` and `upper` of a number, or of each entry of an array."""

    def _columns(self) -> Named:
        return self._beside()

    def __repr__(self) -> str:
        if np.ndim(self.value):
            return super().__repr__()
        return f"{self.value:.4g} ({100 * self.level:g}% interval {self.lower:.4g} to {self.upper:.4g})"


@dataclass(frozen=True, eq=False)
class MarkerDraws(Frozen):
    name: str
    names: Names
    domain: Domain
    mean_splines: Splines
    splines: Splines
    # Coefficients. Along the last axis are the fit's own, and then each refit's.
    means: Floats
    eigenfunctions: Floats
    family: Family
    expected: Floats | None  # where there is a link: the mean on the data's scale, taken through that link
    effects: Floats
    variances: Floats  # the noise's, and then any thresholds


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Frozen, Saveable):
    """Intervals and bands for a fit's parts. It holds no subject's data.

    Attributes
    ----------
    level : float
    n_subjects : int
    """

    level: float
    n_subjects: int
    _eigenvalues: Floats  # components x draws
    _markers: tuple[MarkerDraws, ...]
    # As in `Model`.
    _is_joint: bool
    _measure: float
    _fit: Fit | None  # which files before format 3 lack

    def __post_init__(self) -> None:
        super().__post_init__()
        count, n = self._eigenvalues.shape
        for marker in self._markers:
            shapes = (marker.mean_splines.size, n), (marker.splines.size, count, n)
            if (marker.means.shape, marker.eigenfunctions.shape) != shapes:
                raise ValueError("the refits have shapes that do not agree")

    @property
    def n_resamples(self) -> int:
        """The number of refits."""
        return self._eigenvalues.shape[1] - 1

    @property
    def eigenvalues(self) -> Eigenvalues:
        """Intervals for the eigenvalues, which are symmetric in their logarithms."""
        draws = self._eigenvalues * self._measure
        value = draws[:, 0]
        sd = draws[:, 1:].std(axis=1, ddof=1)
        of_logs = t_intervals(0 * value, (sd / value) ** 2, self.level, self._df)
        factor = np.exp(of_logs.upper.clip(max=_LARGEST_LOG))
        return Eigenvalues(value, sd, value / factor, value * factor, self.level, "eigenvalue")

    def mean(
        self, t: Any, name: str | None = None, *, simultaneous: bool = False, derivative: int = 0, scale: str = "data"
    ) -> Band:
        """Return the mean with its band, with shape (T,). With several markers, `name` says whose.

        The options are those of `FPCA.predict`.
        """
        marker = draws_of(self, name)
        family = marker.family
        is_data = is_on_data_scale(scale, family, derivative_order(derivative))
        draws = marker.expected if is_data and marker.expected is not None else marker.means
        band = self._band(marker, marker.mean_splines, draws, marker.names.value, t, simultaneous, derivative)
        if not is_data:
            return band
        to_data = partial(unlinked, family) if family.has_link else family.clipped
        sd = (to_data(band.value + band.sd) - to_data(band.value - band.sd)) / 2 if family.has_link else band.sd
        return replace(band, value=to_data(band.value), sd=sd, lower=to_data(band.lower), upper=to_data(band.upper))

    def eigenfunctions(
        self, t: Any, name: str | None = None, *, simultaneous: bool = False, derivative: int = 0
    ) -> Band:
        """Return the eigenfunctions with their bands, with shape (T, K).

        Components whose eigenvalues are close trade places between refits, and so get wide bands.
        """
        marker = draws_of(self, name)
        coefficients = marker.eigenfunctions / np.sqrt(self._measure)
        return self._band(marker, marker.splines, coefficients, "eigenfunction", t, simultaneous, derivative)

    def apply(self, function: Callable[[Any], Any]) -> Estimates:
        """Return a percentile interval for any number, or array of numbers, that `function` computes from a fit.

        A refit has its own mean, effects, K components and noise variance. Its fine detail and bands are the fit's.

        Examples
        --------
        >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="platelet")
        >>> boot = loeve.fpca(curves).bootstrap(curves, n_resamples=50)
        >>> boot.apply(lambda fit: fit.mean(1000) - fit.mean(0)).upper < 0
        array([ True])
        """
        if not callable(function):
            raise InputTypeError("apply takes a function of a fit, such as lambda fit: fit.eigenvalues[0].")
        return interval_from(self, [function(fit) for fit in refits_of(self)])

    def __repr__(self) -> str:
        names = ", ".join(repr(marker.name) for marker in self._markers)
        return f"Bootstrap({names}, {self.n_resamples} resamples, {100 * self.level:g}% intervals)"

    @property
    def _df(self) -> float:
        return 1 / (1 / (self.n_subjects - 1) + 1 / (self.n_resamples - 1))

    def _band(
        self, marker: MarkerDraws, splines: Splines, draws: Floats, label: str, t: Any, simultaneous: bool, order: int
    ) -> Band:
        times = marker.domain.read(t)
        u = marker.domain.to_unit(times.values)
        order = derivative_order(order)
        check_output_size(len(u), *draws.shape[1:], remedy="Ask for fewer times.")
        columns = draws.reshape(splines.size, -1, self.n_resamples + 1)
        bands = []
        unit = marker.domain.length**order
        for coefficients in np.moveaxis(columns, 1, 0):
            values = splines.values(u, coefficients, order) / unit
            unknown = past_the_data(splines, coefficients[:, 0], marker.domain.beyond(times.values), order)
            # From the fit, and not from the refits' own mean, so that the bias of refitting widens the band.
            root = np.c_[(values[:, 1:] - values[:, :1]) / np.sqrt(self.n_resamples), np.sqrt(unknown) / unit]
            bands.append(band_from_root(values[:, 0], root, u, self.level, self._df, simultaneous)[:4])
        value, sd, lower, upper = np.moveaxis(np.array(bands), 0, -1).reshape(4, len(u), *draws.shape[1:-1])
        return Band(value, sd, lower, upper, self.level, label, marker.names.time, times.given())


def refits_of(bootstrap: Bootstrap) -> Iterator[Fit]:
    """Yield the fit, and then each refit."""
    fit = bootstrap._fit  # noqa: SLF001
    if fit is None:
        raise InputError("This bootstrap was saved by an earlier release, which did not keep its fit. Run it again.")
    yield fit
    model = model_of(fit)
    for place in range(1, bootstrap.n_resamples + 1):
        eigenvalues = bootstrap._eigenvalues[:, place]  # noqa: SLF001
        pairs = zip(model.markers, all_draws(bootstrap)[0], strict=True)
        markers = tuple(_refitted(marker, draws, eigenvalues, place) for marker, draws in pairs)
        yield replace(fit, _model=replace(model, markers=markers))


def _refitted(marker: Marker, draws: MarkerDraws, eigenvalues: Floats, place: int) -> Marker:
    process = marker.process
    count = len(eigenvalues)
    process = replace(
        process,
        mean=draws.means[:, place],
        eigenvalues=np.r_[eigenvalues.clip(np.finfo(float).tiny), process.eigenvalues[count:]],
        eigenfunctions=np.c_[draws.eigenfunctions[..., place], process.eigenfunctions[:, count:]],
        noise_variance=float(draws.variances[0, place]),
        family=replace(process.family, thresholds=draws.variances[1:, place]),
    )
    effects = marker.effects and replace(marker.effects, coefficients=draws.effects[..., place])
    return replace(marker, process=process, effects=effects, alone=marker.alone and process)


def interval_from(bootstrap: Bootstrap, results: Any) -> Estimates:
    """`results` are the fit's and then each refit's. Percentiles suit even a number that jumps."""
    try:
        values = np.array(results, float)
    except (TypeError, ValueError):
        wanted = "a number, or an array of one shape, for every refit. Of a band or an estimate, take its value."
        raise InputTypeError(f"The function must give {wanted}") from None
    if not np.isfinite(values).all():
        raise InputError("The function gave a number that is not finite, for the fit or for one of its refits.")
    value = values[0]
    errors = values[1:] - value
    # A few refits reach only a lower level. From there, and for few subjects, the ends are stretched as t's would be.
    reached = min(bootstrap.level, 1 - 2 / len(values))
    stretch = t_quantile(bootstrap.level, bootstrap.n_subjects - 1) / normal_quantile(reached)
    below, above = stretch * np.quantile(errors, [(1 - reached) / 2, (1 + reached) / 2], axis=0, method="weibull")
    sd = np.sqrt(np.mean(errors**2, axis=0))
    return Estimates(value, sd, value + np.minimum(below, 0), value + np.maximum(above, 0), bootstrap.level, "value")


def all_draws(bootstrap: Bootstrap) -> tuple[tuple[MarkerDraws, ...], bool]:
    """Return the markers, and whether the fit was joint."""
    return bootstrap._markers, bootstrap._is_joint  # noqa: SLF001


def draws_of(bootstrap: Bootstrap, name: str | None) -> MarkerDraws:
    markers, is_joint = all_draws(bootstrap)
    return markers[place_of(name, [marker.name for marker in markers], is_joint)]
