"""The result of every FPCA estimator for one marker."""

from dataclasses import dataclass
from typing import Any

from .._base.checks import Floats
from .._base.frozen import Columns, Text
from .._data.curves import Curves
from .._model.contrasts import average_effect, effect_band, effect_table, mean_band
from .._model.effects import EffectTest
from .._model.intervals import Band, Coefficient, EffectBand
from .._model.outputs import Prediction, Residuals, Scores, SetAside, Weights, ZScores
from .._model.posterior import BandOptions
from .._model.reference_ranges import centiles
from .._model.screening import table_of
from .._model.subjects import Subjects, rows_set_aside
from .bootstrap import Bootstrap
from .fit import Fit, component_table, components_in_brief, family_line, method_line
from .resampling import resample


@dataclass(frozen=True, eq=False, repr=False)
class FPCA(Fit):
    """A fitted mean, covariance and noise. It holds no subject's data, so it can be shared.

    Times are taken in the data's own kind, one or many, anywhere in `domain`. Eigenvalues are in squared value units
    times time units.

    Attributes
    ----------
    method : str
        The estimator.
    n_components : int
        K, the number of components that `eigenfunctions` and `scores` return.
    converged : bool
        Whether the iteration met its tolerance. If not, a note or a warning gives the reason.
    n_iterations : int
        For the likelihood, every pass over the data.
    tuning : dict of columns
        Each setting that the estimator tried, and how it fared.
    details : dict of numbers
        What is particular to the estimator, such as its bandwidths or its objective.
    notes : tuple of str
        What a reader should know about this fit. `summary` prints them.
    n_subjects : int
        With data, in training.
    """

    @property
    def n_observations(self) -> int:
        """The number of values in training."""
        return self._model.marker().n_observations

    @property
    def n_dropped(self) -> int:
        """The number of rows that were left out for a missing time or value."""
        return self._model.marker().n_dropped

    @property
    def domain(self) -> tuple[Any, Any]:
        """The first and last time at which the fit can be evaluated."""
        return self._model.marker().domain.ends

    @property
    def family(self) -> str:
        """The values' family. All but `mean`, `predict`, `predict_at` and `sample` describe its latent curves."""
        return self._model.marker().process.family.name

    @property
    def categories(self) -> tuple[Any, ...]:
        """An ordinal fit's categories, in order. Other fits have none."""
        return self._model.marker().process.family.categories

    @property
    def thresholds(self) -> Floats:
        """An ordinal fit's: logit P(y <= categories[k]) = thresholds[k] - latent curve. The first is 0."""
        return self._model.marker().process.family.thresholds

    @property
    def noise_variance(self) -> float:
        """The variance of a measurement around its subject's curve. If that changes with time, it is the average."""
        return self._model.marker().process.noise_variance

    @property
    def robust(self) -> bool:
        """Whether outliers lose their weight, in the fit and in its scores and predictions."""
        return self._model.marker().is_robust

    @property
    def screening(self) -> Columns:
        """A table of the training rows that were set aside: each ``reason``, with its ``rows`` and ``subjects``."""
        return table_of(self._model.marker().screening)

    def noise_variance_at(self, t: Any) -> Floats:
        """Return the noise variance at each time, with shape (T,)."""
        return self._model.marker().noise_variance_at(t)

    def mean(self, t: Any, covariates: Any = None, *, derivative: int = 0, scale: str = "data") -> Floats:
        """Return the mean curve, or its first or second derivative, with shape (T,).

        In a fit with covariates it is for the training subjects' average, or for a setting such as
        ``covariates={"sex": "f", "age": 50}``. A table of n settings gives shape (n, T).

        It is the expected value over subjects, such as a prevalence. `scale` is as in `predict`.
        """
        return self._model.marker().mean(t, covariates, derivative, scale)

    def mean_band(
        self,
        t: Any,
        covariates: Any = None,
        *,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
        scale: str = "data",
    ) -> Band:
        """Return the mean with its band, or for one setting of the covariates that group's adjusted mean."""
        return mean_band(self._model.marker(), t, covariates, level, simultaneous, derivative, scale)

    def effect(
        self,
        name: str,
        t: Any,
        *,
        against: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
    ) -> EffectBand:
        """Return what one unit of a covariate adds to the mean curve, with a band and a p-value at each time.

        A factor's effects are against its first level, or the one that `against` names. Each is named like
        ``"diet[B]"``, or by the factor alone if it has two levels. The other options are those of `predict`.
        """
        return effect_band(self._model.marker(), name, t, against, level, simultaneous, derivative)

    def average_effect(
        self, name: str, start: Any = None, end: Any = None, *, against: Any = None, level: float = 0.95
    ) -> Coefficient:
        """Return an effect's average from `start` to `end`, with its interval. None is an end of the data."""
        return average_effect(self._model.marker(), name, start, end, against, level)

    def centiles(self, t: Any, q: Any, covariates: Any = None) -> Floats:
        """Return the quantiles of one measurement over subjects, with shape (T, len(q)). `covariates` is as in `mean`.

        `q` is shares, such as ``[0.03, 0.5, 0.97]``, or percentages if any is 1 or more.
        """
        return centiles(self._model.marker(), t, q, covariates)

    def z_scores(self, curves: Curves, *, covariates: Any = None) -> ZScores:
        """Return each value's place among the `centiles`, as a standard normal's quantile."""
        return Subjects(self._model, curves, covariates, None).z_scores()[self._model.marker().name]

    def test(self, name: str) -> EffectTest:
        """Test that a covariate, with all its levels, or one level such as ``"diet[B]"``, has no effect at any time."""
        return self._model.marker().known_effects.test(name)

    def eigenfunctions(self, t: Any, *, derivative: int = 0) -> Floats:
        """Return the principal components, with shape (T, K). Each has unit L2 norm and a positive integral."""
        return self._model.eigenfunctions(self._model.marker(), t, self.n_components, derivative)

    def covariance(self, s: Any, t: Any = None) -> Floats:
        """Return the curves' covariance, without noise, with shape (S, T). It has every component, not only K."""
        marker = self._model.marker()
        return self._model.covariance(marker, s, marker, t, is_raw=False)

    def raw_covariance(self, s: Any, t: Any = None) -> Floats:
        """Return the covariance as it was estimated, before any negative eigenvalues were dropped."""
        marker = self._model.marker()
        return self._model.covariance(marker, s, marker, t, is_raw=True)

    def scores(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> Scores:
        """Return the K expected scores of each subject, whether or not it was in the training data."""
        return Subjects(self._model, curves, covariates, n_threads).scores(self.n_components)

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
        scale: str = "data",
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
        scale
            "data" gives expected values, such as probabilities or counts for one unit of exposure. "latent" gives the
            Gaussian curve on the link's scale, which keeps to no bound.
        n_components
            Predict by the mean and this many components only. The band widens by what that leaves out.

        Examples
        --------
        >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
        >>> loeve.fpca(curves).predict(curves.select([2, 4]), [365, 730]).value.round(1)
        array([[3.7, 3.6],
               [2.8, 2.7]])
        """
        options = BandOptions.checked(level, noise, derivative, simultaneous, scale)
        return Subjects(self._model, curves, covariates, n_threads).predict(0, t, options, n_components)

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
        scale: str = "data",
        n_threads: int | None = None,
    ) -> Prediction:
        """Like `predict`, with one entry for each pair of `id` and `time`, in the order given."""
        options = BandOptions.checked(level, noise, derivative, simultaneous, scale)
        return Subjects(self._model, curves, covariates, n_threads).predict_at(0, id, time, options)

    def probabilities(
        self, t: Any, curves: Curves | None = None, *, covariates: Any = None, n_threads: int | None = None
    ) -> Floats:
        """Return the chance of each of an ordinal fit's `categories`, with shape (T, categories).

        With `curves` they are each subject's own, with shape (n, T, categories). Without, `covariates` is as in `mean`.
        """
        if curves is None:
            return self._model.marker().mean_probabilities(t, covariates)
        return Subjects(self._model, curves, covariates, n_threads).probabilities(0, t)

    def residuals(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> Residuals:
        """Return the leave-one-out residuals, which are standard normal where the model holds.

        Those of discrete and censored values are randomised quantile residuals, with a fixed seed.
        """
        return Subjects(self._model, curves, covariates, n_threads).residuals()[self._model.marker().name]

    def weights(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> Weights:
        """Return how much each value counts. It is 0 if set aside, and otherwise 1 unless the fit is `robust`."""
        return Subjects(self._model, curves, covariates, n_threads).weights()[self._model.marker().name]

    def set_aside(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> SetAside:
        """Return the rows that the fit does not use, each with its reason. The curves may be old or new."""
        return rows_set_aside(self._model, curves, covariates, n_threads)[self._model.marker().name]

    def log_likelihood(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> Floats:
        """Return the log density of each subject's values, in the order of `curves.ids`, with shape (n,).

        It is that of a Gaussian with the fit's `mean`, and its `covariance` plus `noise_variance_at` on the diagonal.
        For other families and censored values, it is expectation propagation's approximation.
        Outliers count in full, even if the fit is `robust`. A subject without visits gets 0.
        """
        return Subjects(self._model, curves, covariates, n_threads).log_likelihoods()

    def sample(
        self,
        n: int,
        t: Any,
        *,
        given: Curves | None = None,
        covariates: Any = None,
        noise: bool = False,
        seed: Any = None,
        scale: str = "data",
    ) -> Floats:
        """Return n curves, whose latent Gaussian ones have the fitted mean and covariance, with shape (n, T).

        Parameters
        ----------
        given
            Subjects' visits. The draws are then of each one's own curve, with shape (subjects, n, T), and `covariates`
            is as in `predict`.
        covariates
            One setting, or a table of n, as in `mean`.
        noise
            Whether to add the noise of a measurement.
        seed
            Anything that `numpy.random.default_rng` takes. The default gives new curves each time.
        scale
            As in `predict`.
        """
        name = self._model.marker().name
        if given is not None:
            return Subjects(self._model, given, covariates, None).sample(n, {name: t}, noise, seed, scale)[name]
        return self._model.sample(n, {name: t}, covariates, noise, seed, scale)[name]

    def bootstrap(
        self,
        curves: Curves,
        *,
        covariates: Any = None,
        sample_weight: Any = None,
        level: float = 0.95,
        n_resamples: int = 200,
        seed: Any = 0,
        n_threads: int | None = None,
        progress: bool | None = None,
    ) -> Bootstrap:
        """Return intervals for the mean, the eigenvalues and the eigenfunctions, by refitting to resampled subjects.

        `curves`, `covariates` and `sample_weight` are the training data.

        Examples
        --------
        >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="platelet")
        >>> band = loeve.fpca(curves).bootstrap(curves, n_resamples=50).mean([0, 1000], simultaneous=True)
        >>> band.lower.round(-1), band.upper.round(-1)
        (array([250., 210.]), array([280., 240.]))
        """
        return resample(self, curves, covariates, sample_weight, level, n_resamples, seed, n_threads, progress)

    def plot(self, curves: Curves | None = None, *, covariates: Any = None) -> Any:
        """Return a matplotlib figure with a one-page overview. With `curves`, it shows the data too."""
        from ..plot import overview

        return overview(self, curves, covariates=covariates)

    def summary(self) -> str:
        """Return a description of the data, the fit and its components."""
        marker = self._model.marker()
        dropped = f" ({self.n_dropped} dropped for a missing time or value)" if self.n_dropped else ""
        lines = [
            f"FPCA of {marker.name} over {marker.names.time}, from {marker.domain}",
            f"Data:   {self.n_subjects} subjects, {self.n_observations} observations{dropped}",
            method_line(self),
            *(f"        {name.replace('_', ' ')} {value:.4g}" for name, value in self.details.items()),
            family_line(marker),
            "",
            *component_table(self.eigenvalues, self.variance_explained),
        ]
        if marker.effects:
            lines += ["", *effect_table(marker)]
        return Text("\n".join(lines + [f"\nNote: {note}" for note in self.notes]))

    def __repr__(self) -> str:
        return f"FPCA({self._model.marker().name!r}, {components_in_brief(self)})"
