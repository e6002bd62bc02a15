"""The uncertainty of a fit, as its refits to resampled subjects show it."""

from dataclasses import dataclass

import numpy as np

from .._checks import Floats, check_output_size, derivative_order
from .._data.curves import Names
from .._data.frames import Named
from .._intervals import Band, Intervals, band_from_root, t_intervals
from .._results import Frozen
from .._saving.saveable import Saveable
from .._spline import Splines
from .domain import Domain


class Eigenvalues(Intervals):
    """The `value`, `sd`, `lower` and `upper` of each of the K eigenvalues."""

    def _columns(self) -> Named:
        return self._beside(("component", np.arange(1, len(self.value) + 1)))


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
    _domain: Domain
    _names: Names
    _mean_splines: Splines
    _splines: Splines
    # Along the last axis, the fit's own and then each refit's. Functions are kept as coefficients.
    _means: Floats
    _eigenvalues: Floats
    _eigenfunctions: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        count, n = self._eigenvalues.shape
        if (self._means.shape, self._eigenfunctions.shape) != (
            (self._mean_splines.size, n),
            (self._splines.size, count, n),
        ):
            raise ValueError("the refits have shapes that do not agree")

    @property
    def n_resamples(self) -> int:
        """The number of refits."""
        return self._means.shape[1] - 1

    @property
    def eigenvalues(self) -> Eigenvalues:
        """Intervals for the eigenvalues, which are symmetric in their logarithms."""
        values = self._eigenvalues * self._domain.length
        value, sd = values[:, 0], values[:, 1:].std(axis=1, ddof=1)
        spread = np.exp(t_intervals(0 * value, (sd / value) ** 2, self.level, self._freedom)[3].clip(max=20))
        return Eigenvalues(value, sd, value / spread, value * spread, self.level, "eigenvalue")

    def mean(self, t: object, *, simultaneous: bool = False, derivative: int = 0) -> Band:
        """Return the mean with its band, with shape (T,). The options are those of `FPCA.predict`."""
        return self._band(self._mean_splines, self._means, self._names.value, t, simultaneous, derivative)

    def eigenfunctions(self, t: object, *, simultaneous: bool = False, derivative: int = 0) -> Band:
        """Return the eigenfunctions with their bands, with shape (T, K).

        Components whose eigenvalues are close trade places between refits, and so get wide bands.
        """
        coefficients = self._eigenfunctions / np.sqrt(self._domain.length)
        return self._band(self._splines, coefficients, "eigenfunction", t, simultaneous, derivative)

    def __repr__(self) -> str:
        return f"Bootstrap({self._names.value!r}, {self.n_resamples} resamples, {100 * self.level:g}% intervals)"

    @property
    def _freedom(self) -> float:
        return 1 / (1 / (self.n_subjects - 1) + 1 / (self.n_resamples - 1))

    def _band(
        self, splines: Splines, coefficients: Floats, name: str, t: object, simultaneous: bool, order: int
    ) -> Band:
        times, order = self._domain.read(t), derivative_order(order)
        check_output_size(len(times.values), *coefficients.shape[1:], remedy="Ask for fewer times.")
        u, columns = self._domain.to_unit(times.values), coefficients.reshape(splines.size, -1, self.n_resamples + 1)
        bands = []
        for values in np.moveaxis(splines.values(u, columns, order) / self._domain.length**order, 1, 0):
            # From the fit, and not from the refits' own mean, so that the bias of refitting widens the band.
            root = (values[:, 1:] - values[:, :1]) / np.sqrt(self.n_resamples)
            bands.append(band_from_root(values[:, 0], root, u, self.level, self._freedom, simultaneous)[:4])
        value, sd, lower, upper = np.moveaxis(np.array(bands), 0, -1).reshape(4, len(u), *coefficients.shape[1:-1])
        return Band(value, sd, lower, upper, self.level, name, self._names.time, times.given())
