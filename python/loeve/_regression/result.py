"""A fitted functional linear regression."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, check_output_size
from .._data.covariates import Covariate, apply_covariates, levels_of
from .._data.curves import Curves, Names
from .._data.frames import Named
from .._data.ids import Ids
from .._fpca.domain import Domain
from .._fpca.result import FPCA
from .._fpca.visits import Visits
from .._intervals import Band, Intervals, band_from_root, covariance_root, t_intervals
from .._messages import InputError
from .._multivariate.result import MultivariateFPCA
from .._results import Columns, Frozen, Text
from .._saving.saveable import Saveable
from .scores import ScorePrior, posterior_scores

# A component is free to err along those that are at most this many times as large.
_LOOSENESS = 10


def visits_of(fit: FPCA | MultivariateFPCA, curves: Any, n_threads: int | None) -> tuple[Curves, Visits]:
    """Return curves that list the subjects, and the subjects' visits."""
    return (curves, fit._visits(curves, None, n_threads)) if isinstance(fit, FPCA) else fit._visits(curves, n_threads)


@dataclass(frozen=True)
class Coefficient:
    """An estimate with its standard error and its 95% interval."""

    value: float
    sd: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False, repr=False)
class OutcomePrediction(Intervals):
    """The predicted outcome's `value`, `sd`, `lower` and `upper` for each of the `ids`."""

    _names: Names
    _ids: Ids

    @property
    def ids(self) -> NDArray[Any]:
        """The subjects' ids."""
        return self._ids.values

    def _columns(self) -> Named:
        return self._beside(*self._names.id_columns(self._ids))


@dataclass(frozen=True, eq=False, repr=False)
class FunctionalRegression(Frozen, Saveable):
    """``outcome = intercept + integral of slope(t) X(t) dt + covariates' effects + noise``, for the noise-free curve X.

    Attributes
    ----------
    coefficients : dict of Coefficient
        "intercept", then each covariate by name. A factor's levels are "name[level]", against its first level.
    method : str
    n_components : int
        The principal or PLS components that the slope uses.
    noise_variance : float
        The outcome's variance given the whole curve and the covariates.
    tuning : dict of columns
        Each ``setting`` that was tried, a number of components or a ridge penalty, with its ``criterion``.
    fpca : FPCA or MultivariateFPCA
        The fit to the curves.
    """

    coefficients: dict[str, Coefficient]
    method: str
    n_components: int
    noise_variance: float
    tuning: Columns
    fpca: FPCA | MultivariateFPCA
    _outcome: str
    _covariates: tuple[Covariate, ...]
    _covariate_means: Floats
    _prior: ScorePrior | None
    # Of the constant, the centred covariates and the scores for time on [0, 1].
    _estimates: Floats
    _covariance: Floats
    _slope_error: Floats  # a covariance of the scores' coefficients that allows for the slope's bias too
    _freedom: float

    @property
    def intercept(self) -> float:
        """The outcome for a curve of zeros, with every covariate zero or at its first level."""
        return self.coefficients["intercept"].value

    @property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        """The levels of each covariate that is a factor, as in `FPCA`."""
        return levels_of(self._covariates)

    def slope(self, t: Any, name: str | None = None) -> Floats:
        """Return the slope, with shape (T,), in outcome units per value unit and time unit.

        With several curves, `name` says whose.
        """
        u, unit, *_ = self._locate(t, name)
        return self.fpca._model.functions(u, len(self._score_slopes)) @ self._score_slopes / unit

    def slope_band(self, t: Any, name: str | None = None, *, level: float = 0.95, simultaneous: bool = False) -> Band:
        """Return the slope with a band, which holds at each of the times `t`, or if `simultaneous` at all at once."""
        (u, unit, domain, label), model, slopes = self._locate(t, name), self.fpca._model, self._score_slopes
        functions, variances = model.eigenfunctions[:, : len(slopes)], model.eigenvalues[: len(slopes)]
        # The fit's uncertainty is that of the mean and the scaled components together, in about equal shares. But a
        # small component is held at right angles to a large one, and so cannot err much along it.
        shares = slopes**2 / variances / (len(slopes) + 1)
        held = 1 - np.minimum(_LOOSENESS * variances[:, None] / variances, 1)
        along = model.score_coordinates(len(slopes), model.uncertainty)
        twice = functions * (shares @ held) @ along
        within = held.T * shares @ held * model.score_coordinates(len(slopes), along.T) + self._slope_error
        covariance = shares.sum() * model.uncertainty - twice - twice.T + functions @ within @ functions.T
        check_output_size(len(u), model.splines.size, remedy="Ask for fewer times.")
        root = model.splines.values(u, covariance_root(covariance))
        parts = band_from_root(self.slope(t, name), root / unit, u, level, self._freedom, simultaneous)
        return Band(*parts, "slope", label, domain.read(t).given())

    def predict(
        self,
        curves: Curves | Mapping[str, Curves],
        covariates: Any = None,
        *,
        level: float = 0.95,
        n_threads: int | None = None,
    ) -> OutcomePrediction:
        """Return each subject's outcome with a prediction interval, which is wider where its visits say less."""
        (subjects, visits), slopes = visits_of(self.fpca, curves, n_threads), self._score_slopes
        known = apply_covariates(self._covariates, covariates, subjects) - self._covariate_means
        means, covariances = posterior_scores(visits, len(slopes))
        if self._prior is not None:
            means, covariances = self._prior.update(means, covariances, known)
        design = np.c_[np.ones(len(subjects)), known, means]
        variance = (
            self.noise_variance + covariances @ slopes @ slopes + np.sum(design @ self._covariance * design, axis=1)
        )
        parts = t_intervals(design @ self._estimates, variance, level, self._freedom)
        names = self.fpca._names if isinstance(self.fpca, FPCA) else self.fpca._markers[0].names
        return OutcomePrediction(*parts, self._outcome, names, subjects._ids)

    def summary(self) -> str:
        """Return a description of the fit, with the table of its coefficients."""
        width = max(map(len, self.coefficients))
        lines = [
            f"Regression of {self._outcome} on {', '.join(self._curve_names)}, for {self.fpca.n_subjects} subjects",
            f"Method: {self.method}, with {self.n_components} components",
            f"Noise:  standard deviation {np.sqrt(self.noise_variance):.4g}",
            "",
            f"{'':{width}}    estimate          sd   95% interval",
            *(
                f"{name:{width}}  {c.value:10.4g}  {c.sd:10.4g}   {c.lower:.4g} to {c.upper:.4g}"
                for name, c in self.coefficients.items()
            ),
        ]
        return Text("\n".join(lines))

    def __repr__(self) -> str:
        return f"FunctionalRegression({self._outcome!r} on {', '.join(map(repr, self._curve_names))}, {self.method})"

    @property
    def _score_slopes(self) -> Floats:
        return self._estimates[1 + len(self._covariate_means) :]

    @property
    def _curve_names(self) -> tuple[str, ...]:
        return (self.fpca._names.value,) if isinstance(self.fpca, FPCA) else self.fpca.names

    def _locate(self, t: Any, name: str | None) -> tuple[Floats, float, Domain, str]:
        """Return the times on the model's axis, the unit of the slope there, and the times' domain and name."""
        fit = self.fpca
        if isinstance(fit, FPCA):
            if name not in (None, fit._names.value):
                raise InputError(f"The regression has one curve, {fit._names.value!r}, so leave the name out.")
            return fit._unit(t), fit._domain.length, fit._domain, fit._names.time
        marker = fit._marker(name)
        unit = marker.domain.length * marker.spread * len(fit.names)
        return fit._unit(t, marker.name), unit, marker.domain, marker.names.time
