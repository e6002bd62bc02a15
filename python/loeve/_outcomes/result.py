"""A fitted functional linear regression."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, check_output_size
from .._base.frozen import Columns, Frozen, Text
from .._base.messages import InputError
from .._base.saveable import Saveable
from .._data.covariates import Covariate, levels_of
from .._data.curve_data import Names
from .._data.curves import Curves
from .._data.frames import Named
from .._data.ids import Ids
from .._data.terms import apply_coding
from .._fits.fit import model_of
from .._fits.fpca import FPCA
from .._fits.multivariate import MultivariateFPCA
from .._model.effects import EffectTest, ratio_in_words
from .._model.family import Family, dispersion_in_words
from .._model.intervals import Band, Coefficient, Intervals, band_from_root, covariance_root, t_intervals, t_quantile
from .._model.model import Marker
from .._model.process import JointProcess
from .._model.response import curve_band, measurement_band
from .._model.subjects import Subjects
from .scores import ScorePrior, posterior_scores

# A component is free to err along those that are at most this many times as large.
_LOOSENESS = 10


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

    For a binomial or a Poisson outcome, the right side is the logit or the log of its mean.

    Attributes
    ----------
    coefficients : dict of Coefficient
        "intercept", then each covariate by name. A factor's levels are "name[level]", against its first level.
    method : str
    n_components : int
        The principal or PLS components that the slope uses.
    noise_variance : float
        The outcome's variance given the whole curve and the covariates. For counts it is the negative binomial's
        dispersion, and for a binomial outcome 0.
    tuning : dict of columns
        Each ``setting`` that was tried, a number of components or a ridge penalty, with its ``criterion``.
    fpca : FPCA or MultivariateFPCA
        The fit to the curves.
    outcome : str
        Its name.
    """

    coefficients: dict[str, Coefficient]
    method: str
    n_components: int
    noise_variance: float
    tuning: Columns
    fpca: FPCA | MultivariateFPCA
    outcome: str
    _family: Family
    _test: EffectTest | None  # which files before format 3 lack
    _covariates: tuple[Covariate, ...]
    _covariate_means: Floats
    _prior: ScorePrior | None
    # Of the constant, the centred covariates and the scores for time on [0, 1].
    _estimates: Floats
    _covariance: Floats
    _slope_error: Floats  # a covariance of the scores' coefficients that allows for the slope's bias too
    _df: float

    @property
    def family(self) -> str:
        """The outcome's."""
        return self._family.name

    @property
    def intercept(self) -> float:
        """The outcome for a curve of zeros, with every covariate zero or at its first level."""
        return self.coefficients["intercept"].value

    @property
    def covariates(self) -> tuple[str, ...]:
        """The covariates' names."""
        return tuple(covariate.name for covariate in self._covariates)

    @property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        """The levels of each covariate that is a factor, as in `FPCA`."""
        return levels_of(self._covariates)

    def slope(self, t: Any, name: str | None = None) -> Floats:
        """Return the slope, with shape (T,), in outcome units per value unit and time unit.

        With several curves, `name` says whose. Past the times that had data it is 0, since the fit uses none of those.
        """
        marker = model_of(self.fpca).marker(name)
        times = marker.domain.read(t).values
        functions = marker.process.functions(marker.domain.to_unit(times), len(self._score_slopes))
        return ~marker.domain.outside(times)[:, None] * functions @ self._score_slopes / self._slope_unit(marker)

    def slope_band(self, t: Any, name: str | None = None, *, level: float = 0.95, simultaneous: bool = False) -> Band:
        """Return the slope with a band, which holds at each of the times `t`, or if `simultaneous` at all at once."""
        model = model_of(self.fpca)
        place = model.place(name)
        marker = model.markers[place]
        times = marker.domain.read(t)
        u = marker.domain.to_unit(times.values)
        check_output_size(len(u), model.joint.splines.size, remedy="Ask for fewer times.")
        root = model.joint.splines.split(covariance_root(self._slope_covariance(model.joint)))[place]
        errors = marker.process.splines.values(u, root) / self._slope_unit(marker)
        # Past the data, nothing says that the true slope is any smaller than it is within them.
        size = np.linalg.norm(self._score_slopes) * marker.unit / self._slope_unit(marker)
        errors = np.c_[errors, size * marker.domain.outside(times.values)]
        band = band_from_root(self.slope(t, name), errors, u, level, self._df, simultaneous)
        return Band(*band, "slope", marker.names.time, times.given())

    def test(self) -> EffectTest:
        """Test that the slope is 0 at all times, for all the curves, given the covariates."""
        if self._test is None:
            raise InputError("This fit was saved by an earlier release, which had no test. Fit it again.")
        return self._test

    def predict(
        self,
        curves: Curves | Mapping[str, Curves],
        covariates: Any = None,
        *,
        level: float = 0.95,
        n_threads: int | None = None,
    ) -> OutcomePrediction:
        """Return each subject's outcome with a prediction interval, which is wider where its visits say less.

        For a binomial outcome, the value and the interval are those of its probability.
        """
        model = model_of(self.fpca)
        subjects = Subjects(model, curves, None, n_threads)
        slopes = self._score_slopes
        known = apply_coding(self._covariates, covariates, subjects.listed).constant - self._covariate_means
        means, covariances = posterior_scores(subjects.posterior, len(slopes))
        if self._prior is not None:
            means, covariances = self._prior.update(means, covariances, known)
        design = np.c_[np.ones(len(means)), known, means]
        of_estimates = np.sum(design @ self._covariance * design, axis=1)
        noise = 0 if self._family.has_own_noise else self.noise_variance
        variance = noise + covariances @ slopes @ slopes + of_estimates
        intervals = t_intervals(design @ self._estimates, variance, level, self._df)
        if self.family == "poisson":
            band = measurement_band(
                self._family, intervals.value, variance, self.noise_variance, t_quantile(intervals.level, self._df)
            )
        else:
            band = curve_band(self._family, intervals.value, intervals.sd, t_quantile(intervals.level, self._df), 0)
        return OutcomePrediction(*band, intervals.level, self.outcome, model.markers[0].names, subjects.listed.ids)

    def summary(self) -> str:
        """Return a description of the fit, with the table of its coefficients."""
        curves = ", ".join(model_of(self.fpca).names)
        width = max(map(len, self.coefficients))
        noise = f"standard deviation {np.sqrt(self.noise_variance):.4g}"
        lines = [
            f"Regression of {self.outcome} on {curves}, for {self.fpca.n_subjects} subjects",
            f"Method: {self.method}, with {self.n_components} components",
            {
                "gaussian": f"Noise:  {noise}",
                "poisson": f"Family: poisson, with {dispersion_in_words(self.noise_variance)}",
            }.get(self.family, "Family: binomial"),
            *([f"Slope:  p-value of none {self._test.p_value:.2g}"] if self._test else []),
            "",
            f"{'':{width}}    estimate          sd     p-value   95% interval",
        ]
        for name, own in self.coefficients.items():
            lines.append(f"{name:{width}}  {own.value:10.4g}  {own.sd:10.4g}  {own.p_value:10.2g}")
            lines[-1] += f"   {own.lower:.4g} to {own.upper:.4g}"
            if self._family.ratio and name != "intercept":
                lines[-1] += f"   {self._family.ratio} {ratio_in_words(own.value, own.lower, own.upper)}"
        return Text("\n".join(lines + [f"\nNote on the curves: {note}" for note in self.fpca.notes]))

    def __repr__(self) -> str:
        curves = ", ".join(map(repr, model_of(self.fpca).names))
        return f"FunctionalRegression({self.outcome!r} on {curves}, {self.method})"

    @property
    def _score_slopes(self) -> Floats:
        return self._estimates[1 + len(self._covariate_means) :]

    def _slope_unit(self, marker: Marker) -> float:
        """What the joint process's inner product divides a marker's integral by."""
        return marker.domain.length * marker.unit**2 * len(model_of(self.fpca).markers)

    def _slope_covariance(self, joint: JointProcess) -> Floats:
        """Return the covariance of the slope's coefficients, in the stacked splines."""
        slopes = self._score_slopes
        count = len(slopes)
        functions = joint.eigenfunctions[:, :count]
        variances = joint.eigenvalues[:count]
        # The fit's uncertainty is that of the mean and the scaled components together, in about equal shares. But a
        # small component is held at right angles to a large one, and so cannot err much along it.
        shares = slopes**2 / variances / (count + 1)
        held = 1 - np.minimum(_LOOSENESS * variances[:, None] / variances, 1)
        along = joint.score_coordinates(count, joint.uncertainty)
        twice = functions * (shares @ held) @ along
        within = held.T * shares @ held * joint.score_coordinates(count, along.T)
        every = joint.eigenfunctions[:, : len(self._slope_error)]
        of_components = shares.sum() * joint.uncertainty - twice - twice.T + functions @ within @ functions.T
        return of_components + every @ self._slope_error @ every.T
