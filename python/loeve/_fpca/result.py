"""The one result of every FPCA estimator."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._checks import Floats, Integers, check_output_size, derivative_order, flag, thread_count, whole_number
from .._data.covariates import apply_covariates, encode_settings, levels_of
from .._data.curves import Curves, Names, as_curves
from .._data.given import Given
from .._data.ids import Ids, find_pairs
from .._data.storage import Rows
from .._intervals import Band, band_from_root, covariance_root
from .._messages import Api, InputError, Option
from .._results import Columns, Frozen, Text, read_only
from .._saving.saveable import Saveable
from .domain import Domain
from .effects import Effects, EffectTest
from .model import Model
from .other_marker import refuse_other_marker
from .outputs import Prediction, Residuals, Scores, Weights, component_table
from .visits import Request, Visits

if TYPE_CHECKING:
    from .bootstrap import Bootstrap


@dataclass(frozen=True, eq=False, repr=False)
class FPCA(Frozen, Saveable):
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
    _options: dict[str, Any] = field(default_factory=dict)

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
        """The variance of a measurement around its subject's curve. If that changes with time, it is the average."""
        return self._model.noise_variance

    @property
    def robust(self) -> bool:
        """Whether outliers lose their weight, in the fit and in its scores and predictions."""
        return self._model.heavy_tails

    @property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        """The levels of each covariate that is a factor, in the type in which they were given, the baseline first."""
        return levels_of(self._effects.covariates if self._effects else ())

    def noise_variance_at(self, t: Any) -> Floats:
        """Return the noise variance at each time, with shape (T,)."""
        return self._model.noise_at(self._unit(t))

    def mean(self, t: Any, *, covariates: Any = None, derivative: int = 0) -> Floats:
        """Return the mean curve, or its first or second derivative, with shape (T,).

        In a fit with covariates it is for the training subjects' average, or for a setting such as
        ``covariates={"sex": "f", "age": 50}``. A table of n settings gives shape (n, T).
        """
        u, order = self._unit(t), derivative_order(derivative)
        mean = self._model.mean_splines.values(u, self._model.mean, order)
        if covariates is not None:
            effects = self._known_effects
            shifts = encode_settings(effects.covariates, covariates) - effects.centre
            check_output_size(shifts.size // len(effects.centre), len(u), remedy="Ask for fewer times.")
            mean = mean + shifts @ self._effect_values(u, order).T
        return mean / self._domain.length**order

    def effect(
        self, name: str, t: Any, *, level: float = 0.95, simultaneous: bool = False, derivative: int = 0
    ) -> Band:
        """Return what one unit of a covariate adds to the mean curve, with a band. The options are those of `predict`.

        A factor's effects are against its first level. Each is named like ``"diet[B]"``, or by the factor alone if it
        has two levels.
        """
        effects, times, order = self._known_effects, self._domain.read(t), derivative_order(derivative)
        place, u = effects.place(name), self._domain.to_unit(times.values)
        columns = np.c_[effects.coefficients[:, place], covariance_root(effects.covariances[place])]
        check_output_size(len(u), columns.shape[1], remedy="Ask for fewer times.")
        values = self._model.mean_splines.values(u, columns, order) / self._domain.length**order
        parts = band_from_root(values[:, 0].copy(), values[:, 1:], u, level, effects.freedom, simultaneous)
        return Band(*parts, effects.terms[place], self._names.time, times.given())

    def test(self, name: str) -> EffectTest:
        """Test that a covariate, with all its levels, or one level such as ``"diet[B]"``, has no effect at any time."""
        return self._known_effects.test(name)

    def eigenfunctions(self, t: Any, *, derivative: int = 0) -> Floats:
        """Return the principal components, with shape (T, K). Each has unit L2 norm and a positive integral."""
        order = derivative_order(derivative)
        return self._model.functions(self._unit(t), self.n_components, order) / self._domain.length ** (order + 0.5)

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
        return Scores(self._names, curves._ids, means, covariances)

    def predict(
        self,
        curves: Curves,
        t: Any,
        *,
        covariates: Any = None,
        level: float = 0.95,
        noise: bool = False,
        simultaneous: bool = False,
        derivative: int = 0,
        n_components: int | None = None,
        n_threads: int | None = None,
    ) -> Prediction:
        """Return each subject's curve at the times `t`, given its own visits, with a band.

        Parameters
        ----------
        covariates
            The subjects' own, if the fit has any.
        level
            The band's coverage.
        noise
            Whether the band is for a future measurement, and not for the curve without noise.
        simultaneous
            Whether the band holds at all the times `t` at once, and not only at each.
        derivative
            1 or 2 gives the curve's velocity or acceleration, per unit of time.
        n_components
            Predict by the mean and this many components only. The band widens by what that leaves out.

        Examples
        --------
        >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
        >>> loeve.fpca(curves).predict(curves.select([2, 4]), [365, 730]).value.round(1)
        array([[3.7, 3.6],
               [2.8, 2.7]])
        """
        request = Request(level, noise, derivative, simultaneous)
        times, shifts = self._domain.read(t), self._shifts(curves, covariates)
        u = self._domain.to_unit(times.values)
        count = None if n_components is None else self._model.checked_count(n_components)
        forecast = self._visits(curves, shifts, n_threads).curves(u, request, self._model, count)
        if self._effects:
            forecast.value[...] += shifts @ self._effect_values(u, derivative).T
        forecast.rescale(self._domain.length**-derivative)
        return Prediction.of(self._names, curves._ids, curves._time_type.of_asked(times), forecast, level)

    def predict_at(
        self,
        curves: Curves,
        id: Any,
        time: Any,
        *,
        covariates: Any = None,
        level: float = 0.95,
        noise: bool = False,
        simultaneous: bool = False,
        derivative: int = 0,
        n_threads: int | None = None,
    ) -> Prediction:
        """Like `predict`, with one entry for each pair of `id` and `time`, in the order given."""
        request = Request(level, noise, derivative, simultaneous)
        times, shifts = self._domain.read(time, "time"), self._shifts(curves, covariates)
        subject, u = find_pairs(curves._ids, id, len(times.values)), self._domain.to_unit(times.values)
        forecast = self._visits(curves, shifts, n_threads).curves_at(subject, u, request, self._model)
        if self._effects:
            splines = self._model.mean_splines
            forecast.value[...] += splines.combined(u, self._effects.coefficients, shifts, subject, derivative)
        forecast.rescale(self._domain.length**-derivative)
        return Prediction.of(self._names, curves._ids[subject], curves._time_type.of_asked(times), forecast, level)

    def residuals(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> Residuals:
        """Return the leave-one-out residuals, which are standard normal where the model holds."""
        ids, times, rows, visits = self._by_row(curves, covariates, n_threads)
        return Residuals(self._names, ids, times, rows, visits.residuals())

    def weights(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> Weights:
        """Return how much each value counts. Unless the fit is `robust`, every weight is 1."""
        ids, times, rows, visits = self._by_row(curves, covariates, n_threads)
        return Weights(self._names, ids, times, rows, visits.trust())

    def sample(self, n: int, t: Any, *, covariates: Any = None, noise: bool = False, seed: Any = None) -> Floats:
        """Return n Gaussian curves with the fitted mean and covariance, with shape (n, T).

        Parameters
        ----------
        covariates
            One setting, or a table of n, as in `mean`.
        noise
            Whether to add the noise of a measurement.
        seed
            Anything that `numpy.random.default_rng` takes. The default gives new curves each time.
        """
        u, model, rng = self._unit(t), self._model, np.random.default_rng(seed)
        check_output_size(whole_number(n, "n"), max(len(u), model.rank), remedy="Ask for fewer curves or times.")
        mean = self.mean(t, covariates=covariates)
        if mean.ndim == 2 and len(mean) != n:
            raise InputError(
                Option("covariates"), f" has {len(mean)} rows. Give one setting, or one for each of the {n} curves."
            )
        root = model.functions(u, model.rank) * np.sqrt(model.eigenvalues[: model.rank])
        values = mean + rng.standard_normal((n, model.rank)) @ root.T
        if flag(noise, "noise"):
            values += np.sqrt(model.noise_at(u) * model.level_factor(values)) * rng.standard_normal(values.shape)
        return values

    def bootstrap(
        self,
        curves: Curves,
        *,
        covariates: Any = None,
        level: float = 0.95,
        n_resamples: int = 200,
        seed: Any = 0,
        n_threads: int | None = None,
        progress: bool | None = None,
    ) -> "Bootstrap":
        """Return intervals for the mean, the eigenvalues and the eigenfunctions, by refitting to resampled subjects.

        `curves` and `covariates` are the training data.

        Examples
        --------
        >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="platelet")
        >>> band = loeve.fpca(curves).bootstrap(curves, n_resamples=50).mean([0, 1000], simultaneous=True)
        >>> band.lower.round(-1), band.upper.round(-1)
        (array([250., 210.]), array([280., 240.]))
        """
        from .resampling import resample  # which imports every estimator

        self._unit_rows(as_curves(curves), None)  # which refuses another marker
        return resample(self, curves, covariates, level, n_resamples, seed, n_threads, progress)

    def plot(self, curves: Curves | None = None, *, covariates: Any = None) -> Any:
        """Return a matplotlib figure with a one-page overview. With `curves`, it shows the data too."""
        from ..plot import overview

        return overview(self, curves, covariates=covariates)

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
        return self._domain.unit_times(t, label)

    def _surface(self, s: Any, t: Any, count: int) -> Floats:
        u = self._unit(s, "s")
        surface = self._model.surface(u, u if t is None else self._unit(t), count)
        return (surface + surface.T) / 2 if t is None else surface

    @property
    def _known_effects(self) -> Effects:
        if self._effects is None:
            raise InputError("The fit has no covariates. Refit with ", Api.FPCA_WITH_COVARIATES, ".")
        return self._effects

    def _effect_values(self, u: Floats, derivative: int) -> Floats:
        return self._model.mean_splines.values(u, self._known_effects.coefficients, derivative)

    def _shifts(self, curves: Curves, covariates: Any) -> Floats:
        """Return each subject's terms less their training means."""
        terms = apply_covariates(self._effects.covariates if self._effects else (), covariates, as_curves(curves))
        return terms - self._effects.centre if self._effects else terms

    def _unit_rows(self, curves: Curves, shifts: Floats | None) -> Rows:
        """Return the rows less the covariates' effects."""
        rows = self._domain.unit_rows(curves)
        if self._effects and shifts is not None:
            known = self._model.mean_splines.combined(rows.time, self._effects.coefficients, shifts, rows.subject)
            rows = replace(rows, value=rows.value - known)
        refuse_other_marker(self._model, self._names, curves._names, rows)
        return rows

    def _visits(self, curves: Curves, shifts: Floats | None, n_threads: int | None) -> Visits:
        return Visits.under(self._model, self._unit_rows(curves, shifts), thread_count(n_threads))

    def _by_row(self, curves: Curves, covariates: Any, n_threads: int | None) -> tuple[Ids, Given, Integers, Visits]:
        """Return the id, time and place in the input of each row in the domain, and the rows before any is judged."""
        curves = self._domain.within(curves)
        unit_rows = self._unit_rows(curves, self._shifts(curves, covariates))
        visits = Visits.trusting(self._model, unit_rows, thread_count(n_threads))
        rows = curves._stored.whole()
        return curves._ids[rows.subject], curves._given_times(rows), rows.columns["row"], visits
