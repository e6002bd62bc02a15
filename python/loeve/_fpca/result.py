"""The one result of every FPCA estimator."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, check_output_size, thread_count
from .._curves.curves import Curves, Names, as_curves
from .._curves.ids import find_pairs
from .._curves.per_subject import apply_covariates, encode_settings
from .._intervals import Band, t_intervals
from .._results import Columns, Frozen, Text, read_only
from .._saving import Saveable
from .domain import Domain
from .effects import Effects, EffectTest
from .model import Model
from .outputs import Prediction, Residuals, Scores, component_table
from .visits import Visits


@dataclass(frozen=True, eq=False, repr=False)
class FPCA(Frozen, Saveable, kind="fpca"):
    """A fitted mean, covariance and noise. It holds no subject's data, so it can be shared.

    Times are taken in the data's own kind, one or many, anywhere in `domain`.

    Attributes
    ----------
    method : str
        The estimator.
    n_components : int
        K, the number of components that `eigenfunctions` and `scores` return.
    converged : bool
    n_iterations : int
    tuning : dict of columns
        Each setting that the estimator tried, and how it fared.
    details : dict of numbers
        What is particular to the estimator, such as its bandwidths or its objective.
    notes : tuple of str
        What a reader should know about this fit. `summary` prints them.
    n_subjects, n_observations, n_dropped : int
        The size of the training data.
    """

    method: str
    n_components: int
    converged: bool
    n_iterations: int
    tuning: Columns
    details: dict[str, float]
    notes: tuple[str, ...]
    n_subjects: int
    n_observations: int
    n_dropped: int
    _model: Model
    _domain: Domain
    _names: Names
    _effects: Effects | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._model.checked_count(self.n_components)

    @property
    def domain(self) -> tuple[Any, Any]:
        """The first and last time at which the fit can be evaluated."""
        return self._domain.ends

    @property
    def eigenvalues(self) -> Floats:
        """The variances of the K scores, descending, in squared value units times time units."""
        return read_only(self._model.eigenvalues[: self.n_components] * self._domain.length)

    @property
    def variance_explained(self) -> Floats:
        """Each of the K components' share of the curves' whole variance."""
        return read_only(self._model.shares[: self.n_components])

    @property
    def noise_variance(self) -> float:
        """The variance of a measurement around its subject's curve."""
        return self._model.noise_variance

    def mean(self, t: Any, *, covariates: Any = None) -> Floats:
        """Return the mean curve, with shape (T,).

        In a fit with covariates it is for the training subjects' average, or for a setting such as
        ``covariates={"sex": "f", "age": 50}``. A table of n settings gives shape (n, T).
        """
        u = self._unit(t)
        mean = self._model.mean_splines.values(u, self._model.mean)
        if covariates is None:
            return mean
        effects = self._known_effects
        shifts = encode_settings(effects.covariates, covariates) - effects.centre
        check_output_size(shifts.size // len(effects.centre), len(u), remedy="Ask for fewer times.")
        return mean + shifts @ self._effect_values(u).T

    def effect(self, name: str, t: Any, *, level: float = 0.95) -> Band:
        """Return what one unit of a covariate adds to the mean curve, with a pointwise band.

        A factor's effects are against its first level. Each is named like ``"diet[B]"``, or by the factor alone if it
        has two levels.
        """
        effects, times = self._known_effects, self._domain.read(t)
        place, splines, u = effects.place(name), self._model.mean_splines, self._domain.to_unit(times)
        value, variance = (
            splines.values(u, effects.coefficients[:, place]),
            splines.variances(u, effects.covariances[place]),
        )
        parts = t_intervals(value, variance, level, effects.freedom)
        return Band(*parts, (self._names.time, effects.terms[place]), self._domain.axis.restore(times))

    def test(self, name: str) -> EffectTest:
        """Test that a covariate, with all its levels, or one level such as ``"diet[B]"``, has no effect at any time."""
        return self._known_effects.test(name)

    def eigenfunctions(self, t: Any) -> Floats:
        """Return the principal components, with shape (T, K). Each has unit L2 norm and a positive integral."""
        return self._model.functions(self._unit(t), self.n_components) / np.sqrt(self._domain.length)

    def covariance(self, s: Any, t: Any = None) -> Floats:
        """Return the curves' covariance, without noise, with shape (S, T). It has every component, not only K."""
        return self._surface(s, t, self._model.rank)

    def raw_covariance(self, s: Any, t: Any = None) -> Floats:
        """Return the covariance as it was estimated, before any negative eigenvalues were dropped."""
        return self._surface(s, t, len(self._model.eigenvalues))

    def scores(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> Scores:
        """Return the K expected scores of each subject, whether or not it was in the training data."""
        means, covariances = self._visits(curves, self._shifts(curves, covariates), n_threads).scores(self.n_components)
        means *= np.sqrt(self._domain.length)
        covariances *= self._domain.length
        return Scores(curves.ids, means, covariances, self._names)

    def predict(
        self,
        curves: Curves,
        t: Any,
        *,
        covariates: Any = None,
        level: float = 0.95,
        noise: bool = False,
        n_components: int | None = None,
        n_threads: int | None = None,
    ) -> Prediction:
        """Return each subject's curve at the times `t`, given its own visits, with a pointwise band.

        Parameters
        ----------
        covariates
            The subjects' own, if the fit has any.
        level
            The band's coverage.
        noise
            Whether the band is for a future measurement, and not for the curve without noise.
        n_components
            Predict by the mean and this many components only. The band widens by what that leaves out.

        Examples
        --------
        >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
        >>> loeve.fpca(curves).predict(curves.select([2, 4]), [365, 730]).value.round(1)
        array([[3.7, 3.6],
               [2.8, 2.7]])
        """
        times, shifts = self._domain.read(t), self._shifts(curves, covariates)
        u, count = (
            self._domain.to_unit(times),
            None if n_components is None else self._model.checked_count(n_components),
        )
        value, variance = self._visits(curves, shifts, n_threads).curves(u, count)
        if self._effects:
            value += shifts @ self._effect_values(u).T
        return self._prediction(curves.ids, times, value, variance, level, noise)

    def predict_at(
        self,
        curves: Curves,
        id: Any,
        time: Any,
        *,
        covariates: Any = None,
        level: float = 0.95,
        noise: bool = False,
        n_threads: int | None = None,
    ) -> Prediction:
        """Like `predict`, with one entry for each pair of `id` and `time`, in the order given."""
        times, shifts = self._domain.read(time, "time"), self._shifts(curves, covariates)
        subject, u = find_pairs(curves.ids, id, len(times)), self._domain.to_unit(times)
        value, variance = self._visits(curves, shifts, n_threads).curves_at(subject, u)
        if self._effects:
            value += self._effects.of_rows(self._model.mean_splines, shifts, subject, u)
        return self._prediction(curves.ids[subject], times, value, variance, level, noise)

    def residuals(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> Residuals:
        """Return the leave-one-out residuals, which are standard normal where the model holds."""
        domain, rows = self._domain.rows_within(curves)
        within = curves._part(curves.ids, rows, curves._dropped)
        values = self._visits(within, self._shifts(curves, covariates), n_threads).residuals()
        return Residuals(curves.ids[rows.subject], domain.axis.restore(rows.time), values, self._names)

    def summary(self) -> str:
        """Return a description of the data, the fit and its components."""
        names = self._names
        dropped = f" ({self.n_dropped} dropped for a missing time or value)" if self.n_dropped else ""
        state = "converged" if self.converged else "NOT CONVERGED"
        lines = [
            f"FPCA of {names.value} over {names.time}, from {self._domain}",
            f"Data:   {self.n_subjects} subjects, {self.n_observations} observations{dropped}",
            f"Method: {self.method}" + (f", {state} after {self.n_iterations} iterations" if self.n_iterations else ""),
            *(f"        {name.replace('_', ' ')} {value:.4g}" for name, value in self.details.items()),
            f"Noise:  standard deviation {np.sqrt(self.noise_variance):.4g}",
            "",
            *component_table(self.eigenvalues, self.variance_explained),
        ]
        if self._effects:
            lines += ["", *self._effects.table(self._model.mean_splines)]
        return Text("\n".join(lines + [f"\nNote: {note}" for note in self.notes]))

    def __repr__(self) -> str:
        kept = f"{self.n_components} component{'s' * (self.n_components > 1)}"
        return f"FPCA({self._names.value!r}, {kept}, {self.variance_explained.sum():.1%} of the variance)"

    def _unit(self, t: Any, label: str = "t") -> Floats:
        return self._domain.to_unit(self._domain.read(t, label))

    def _surface(self, s: Any, t: Any, count: int) -> Floats:
        u = self._unit(s, "s")
        surface = self._model.surface(u, u if t is None else self._unit(t), count)
        return (surface + surface.T) / 2 if t is None else surface

    @property
    def _known_effects(self) -> Effects:
        if self._effects is None:
            raise ValueError("The fit has no covariates. Refit with loeve.fpca(curves, covariates=...).")
        return self._effects

    def _effect_values(self, u: Floats) -> Floats:
        return self._model.mean_splines.values(u, self._known_effects.coefficients)

    def _shifts(self, curves: Curves, covariates: Any) -> Floats:
        """Return each subject's terms less their training means."""
        terms = apply_covariates(self._effects.covariates if self._effects else (), covariates, as_curves(curves))
        return terms - self._effects.centre if self._effects else terms

    def _visits(self, curves: Curves, shifts: Floats | None, n_threads: int | None) -> Visits:
        rows = self._domain.unit_rows(curves)
        if self._effects and shifts is not None:
            known = self._effects.of_rows(self._model.mean_splines, shifts, rows.subject, rows.time)
            rows = replace(rows, value=rows.value - known)
        return Visits.under(self._model, rows, thread_count(n_threads))

    def _prediction(
        self, ids: NDArray[Any], times: Floats, value: Floats, variance: Floats, level: float, noise: bool
    ) -> Prediction:
        variance = self._model.with_noise(variance, self._domain.to_unit(times), noise)
        return Prediction.of(ids, self._domain.axis.restore(times), value, variance, level, self._names)
