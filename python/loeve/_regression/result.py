"""A fitted functional linear regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, check_output_size, share, thread_count
from .._curves.curves import Curves, as_curves
from .._curves.per_subject import Covariate, apply_covariates
from .._distributions import t_quantile
from .._fpca.result import FPCA
from .._results import Columns, Frozen, Text, data_frame, named_columns
from .._saving import Saveable
from .scores import ScorePrior, posterior_scores


@dataclass(frozen=True)
class Coefficient:
    """An estimate with its standard error and its 95% interval."""

    value: float
    sd: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False, repr=False)
class _Intervals(Frozen):
    value: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    level: float
    _names: tuple[str, str]

    def _table(self, keys: NDArray[Any]) -> Columns:
        return named_columns(
            zip((*self._names, "lower", "upper"), (keys, self.value, self.lower, self.upper), strict=True)
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.value)} values, {100 * self.level:g}% intervals)"


@dataclass(frozen=True, eq=False, repr=False)
class Band(_Intervals):
    """A function's `value`, `sd`, `lower` and `upper` at each `time`."""

    time: NDArray[Any]

    def to_dict(self) -> Columns:
        """Return the columns time, value, lower and upper."""
        return self._table(self.time)

    def to_frame(self) -> Any:
        """Return `to_dict` as a pandas frame."""
        return data_frame(self.to_dict())


@dataclass(frozen=True, eq=False, repr=False)
class OutcomePrediction(_Intervals):
    """The predicted outcome's `value`, `sd`, `lower` and `upper` for each of the `ids`."""

    ids: NDArray[Any]

    def to_dict(self) -> Columns:
        """Return the columns id, outcome, lower and upper."""
        return self._table(self.ids)

    def to_frame(self) -> Any:
        """Return `to_dict` as a pandas frame."""
        return data_frame(self.to_dict())


@dataclass(frozen=True, eq=False, repr=False)
class FunctionalRegression(Frozen, Saveable, kind="functional_regression"):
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
    fpca : FPCA
        The fit to the curves.
    """

    coefficients: dict[str, Coefficient]
    method: str
    n_components: int
    noise_variance: float
    tuning: Columns
    fpca: FPCA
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

    def slope(self, t: Any) -> Floats:
        """Return the slope, with shape (T,), in outcome units per value unit and time unit."""
        return self._slope_design(t) @ self._score_slopes

    def slope_band(self, t: Any, *, level: float = 0.95) -> Band:
        """Return the slope with a pointwise band."""
        design, domain = self._slope_design(t), self.fpca._domain
        check_output_size(len(design), self.fpca._model.splines.size, remedy="Ask for fewer times.")
        model, slopes = self.fpca._model, self._score_slopes
        # The fit's uncertainty is that of the mean and the scaled components together, in about equal shares.
        rows = model.splines.values(self.fpca._unit(t), np.eye(model.splines.size)) / domain.length
        of_components = np.sum(rows @ model.uncertainty * rows, axis=1) / (len(slopes) + 1)
        variance = np.sum(design @ self._slope_error * design, axis=1)
        variance += of_components * np.sum(slopes**2 / model.eigenvalues[: len(slopes)])
        parts = self._intervals(design @ self._score_slopes, variance, level)
        return Band(*parts, (self.fpca._names.time, "slope"), domain.axis.restore(domain.read(t)))

    def predict(
        self, curves: Curves, covariates: Any = None, *, level: float = 0.95, n_threads: int | None = None
    ) -> OutcomePrediction:
        """Return each subject's outcome with a prediction interval, which is wider where its visits say less."""
        known = apply_covariates(self._covariates, covariates, as_curves(curves)) - self._covariate_means
        slopes = self._score_slopes
        means, covariances = posterior_scores(self.fpca, curves, len(slopes), thread_count(n_threads))
        if self._prior is not None:
            means, covariances = self._prior.update(means, covariances, known)
        design = np.c_[np.ones(len(curves)), known, means]
        variance = (
            self.noise_variance + covariances @ slopes @ slopes + np.sum(design @ self._covariance * design, axis=1)
        )
        parts = self._intervals(design @ self._estimates, variance, level)
        return OutcomePrediction(*parts, (self.fpca._names.id, self._outcome), curves.ids)

    def summary(self) -> str:
        """Return a description of the fit, with the table of its coefficients."""
        width = max(map(len, self.coefficients))
        lines = [
            f"Regression of {self._outcome} on {self.fpca._names.value}, for {self.fpca.n_subjects} subjects",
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
        return f"FunctionalRegression({self._outcome!r} on {self.fpca._names.value!r}, {self.method})"

    @property
    def _score_slopes(self) -> Floats:
        return self._estimates[1 + len(self._covariate_means) :]

    def _slope_design(self, t: Any) -> Floats:
        return self.fpca._functions(self.fpca._unit(t), len(self._score_slopes)) / self.fpca._domain.length

    def _intervals(self, value: Floats, variance: Floats, level: float) -> tuple[Floats, Floats, Floats, Floats, float]:
        sd = np.sqrt(variance.clip(0))
        half = t_quantile(share(level, "level"), self._freedom) * sd
        return value, sd, value - half, value + half, level
