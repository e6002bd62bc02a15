"""The uncertainty of a fit, as its refits to resampled subjects show it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size, derivative_order
from .._base.frozen import Frozen
from .._base.saveable import Saveable
from .._data.curve_data import Names
from .._data.domain import Domain
from .._data.frames import Named
from .._data.markers import place_of
from .._model.extrapolation import past_the_data
from .._model.family import Family
from .._model.intervals import Band, Intervals, band_from_root, t_intervals
from .._model.response import is_on_data_scale, unlinked
from .._model.splines import Splines

_LARGEST_LOG = 20  # of an interval's end over its eigenvalue


class Eigenvalues(Intervals):
    """The `value`, `sd`, `lower` and `upper` of each of the K eigenvalues."""

    def _columns(self) -> Named:
        return self._beside(("component", np.arange(1, len(self.value) + 1)))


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


def all_draws(bootstrap: Bootstrap) -> tuple[tuple[MarkerDraws, ...], bool]:
    """Return the markers, and whether the fit was joint."""
    return bootstrap._markers, bootstrap._is_joint  # noqa: SLF001


def draws_of(bootstrap: Bootstrap, name: str | None) -> MarkerDraws:
    markers, is_joint = all_draws(bootstrap)
    return markers[place_of(name, [marker.name for marker in markers], is_joint)]
