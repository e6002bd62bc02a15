"""A fitted FPCA of several markers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._base.checks import Floats
from .._base.foreign import as_data
from .._base.frozen import Columns, Text
from .._base.messages import InputTypeError, Option
from .._data.curves import Curves
from .._data.markers import by_marker
from .._model.contrasts import average_effect, effect_band, effect_table, mean_band
from .._model.effects import EffectTest
from .._model.intervals import Band, Coefficient, EffectBand
from .._model.outputs import Prediction, Residuals, Scores, SetAside, Weights, ZScores
from .._model.posterior import BandOptions
from .._model.reference_ranges import centiles
from .._model.screening import table_of
from .._model.subjects import Subjects, rows_set_aside
from .bootstrap import Bootstrap
from .fit import Fit, average_noise, component_table, components_in_brief, family_in_words, method_line
from .resampling import resample


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateFPCA(Fit):
    """The means, covariances and joint components of several markers. It holds no subject's data.

    It has every member of `FPCA`, with the same options. What concerns one marker takes its name, and what concerns
    subjects takes a dict of `Curves` by name, from which markers may be absent.

    Each marker counts in units of its own `spread`, and over its domain as a whole, so no marker's unit matters. Each
    adds up to 1 to the eigenvalues' total: the share of its variance that is not noise.

    Attributes
    ----------
    method, n_components, converged, n_iterations, tuning, details, notes
        As in `FPCA`.
    n_subjects : int
        With a value of any marker.
    """

    @property
    def names(self) -> tuple[str, ...]:
        """The markers' names."""
        return self._model.names

    @property
    def domain(self) -> dict[str, tuple[Any, Any]]:
        """Each marker's first and last time."""
        return {marker.name: marker.domain.ends for marker in self._model.markers}

    @property
    def n_observations(self) -> dict[str, int]:
        """The number of each marker's values in training."""
        return {marker.name: marker.n_observations for marker in self._model.markers}

    @property
    def n_dropped(self) -> dict[str, int]:
        """The number of each marker's rows that were left out for a missing time or value."""
        return {marker.name: marker.n_dropped for marker in self._model.markers}

    @property
    def family(self) -> dict[str, str]:
        """Each marker's family."""
        return {marker.name: marker.process.family.name for marker in self._model.markers}

    @property
    def categories(self) -> dict[str, tuple[Any, ...]]:
        """Each ordinal marker's categories."""
        return {marker.name: marker.process.family.categories for marker in self._model.markers}

    @property
    def thresholds(self) -> dict[str, Floats]:
        """Each ordinal marker's thresholds."""
        return {marker.name: marker.process.family.thresholds for marker in self._model.markers}

    @property
    def spread(self) -> dict[str, float]:
        """Each marker's standard deviation around its mean curve, with noise, over its domain."""
        return {marker.name: marker.unit for marker in self._model.markers}

    @property
    def noise_variance(self) -> dict[str, float]:
        """Each marker's variance of a measurement around its subject's curve, averaged over time."""
        return {marker.name: average_noise(marker) for marker in self._model.markers}

    @property
    def robust(self) -> dict[str, bool]:
        """Whether each marker's outliers lose their weight."""
        return {marker.name: marker.is_robust for marker in self._model.markers}

    @property
    def screening(self) -> dict[str, Columns]:
        """Each marker's table of the training rows that were set aside."""
        return {marker.name: table_of(marker.screening) for marker in self._model.markers}

    def noise_variance_at(self, t: Any, name: str) -> Floats:
        """Return one marker's noise variance at each time, with shape (T,)."""
        return self._model.marker(name).noise_variance_at(t)

    def mean(self, t: Any, name: str, covariates: Any = None, *, derivative: int = 0, scale: str = "data") -> Floats:
        """Return one marker's mean curve, with shape (T,), or (n, T) for a table of covariates."""
        return self._model.marker(name).mean(t, covariates, derivative, scale)

    def mean_band(
        self,
        t: Any,
        name: str,
        covariates: Any = None,
        *,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
        scale: str = "data",
    ) -> Band:
        """Return one marker's mean, or its adjusted mean for one setting of the covariates, with a band."""
        return mean_band(self._model.marker(name), t, covariates, level, simultaneous, derivative, scale)

    def effect(
        self,
        name: str,
        t: Any,
        marker: str,
        *,
        against: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
    ) -> EffectBand:
        """Return what one unit of the covariate `name` adds to one marker's mean curve, with a band."""
        return effect_band(self._model.marker(marker), name, t, against, level, simultaneous, derivative)

    def average_effect(
        self, name: str, start: Any = None, end: Any = None, *, marker: str, against: Any = None, level: float = 0.95
    ) -> Coefficient:
        """Return the average over time of a covariate's effect on one marker."""
        return average_effect(self._model.marker(marker), name, start, end, against, level)

    def centiles(self, t: Any, q: Any, name: str, covariates: Any = None) -> Floats:
        """Return the quantiles of one measurement of one marker, with shape (T, len(q))."""
        return centiles(self._model.marker(name), t, q, covariates)

    def z_scores(self, markers: Mapping[str, Curves], *, covariates: Any = None) -> dict[str, ZScores]:
        """Return each value's place among its own marker's `centiles`."""
        return Subjects(self._model, markers, covariates, None).z_scores()

    def test(self, name: str, marker: str | None = None) -> EffectTest:
        """Test that a covariate has no effect on one marker at any time.

        Without `marker`, test that it has none on any: that is the most significant marker's test, with Bonferroni's
        correction.
        """
        if marker is not None:
            return self._model.marker(marker).known_effects.test(name)
        tests = [each.known_effects.test(name) for each in self._model.markers]
        least = min(tests, key=lambda test: test.p_value)
        return EffectTest(least.name, least.statistic, min(len(tests) * least.p_value, 1.0))

    def eigenfunctions(self, t: Any, name: str, *, derivative: int = 0) -> Floats:
        """Return what a unit of each score adds to one marker's curve, with shape (T, K)."""
        return self._model.eigenfunctions(self._model.marker(name), t, self.n_components, derivative)

    def covariance(self, s: Any, t: Any, names: str | tuple[str, str]) -> Floats:
        """Return the covariance of one marker's curve at `s` with another's, or its own, at `t`, with shape (S, T)."""
        return self._covariance(s, t, names, is_raw=False)

    def raw_covariance(self, s: Any, t: Any, names: str | tuple[str, str]) -> Floats:
        """Return the same before any negative eigenvalues were dropped. The likelihood gives none."""
        return self._covariance(s, t, names, is_raw=True)

    def scores(self, markers: Mapping[str, Curves], *, covariates: Any = None, n_threads: int | None = None) -> Scores:
        """Return the K expected scores of each subject, given all its markers."""
        return Subjects(self._model, markers, covariates, n_threads).scores(self.n_components)

    def predict(
        self,
        markers: Mapping[str, Curves],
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
    ) -> dict[str, Prediction]:
        """Return every marker's curves by name, each predicted from all that were given.

        `t` is the times for every marker, or a dict of times for the markers that are wanted.
        """
        options = BandOptions.checked(level, noise, derivative, simultaneous, scale)
        subjects = Subjects(self._model, markers, covariates, n_threads)
        return {
            name: subjects.predict(self._model.place(name), times, options, n_components)
            for name, times in by_marker(t, self.names, "t").items()
        }

    def predict_at(
        self,
        markers: Mapping[str, Curves],
        id: Any,
        time: Any,
        name: str,
        *,
        covariates: Any = None,
        level: float = 0.95,
        noise: bool = False,
        simultaneous: bool = False,
        derivative: int = 0,
        scale: str = "data",
        n_threads: int | None = None,
    ) -> Prediction:
        """Like `predict` for one marker, with one entry for each pair of `id` and `time`, in the order given."""
        options = BandOptions.checked(level, noise, derivative, simultaneous, scale)
        subjects = Subjects(self._model, markers, covariates, n_threads)
        return subjects.predict_at(self._model.place(name), id, time, options)

    def probabilities(
        self,
        t: Any,
        name: str,
        markers: Mapping[str, Curves] | None = None,
        *,
        covariates: Any = None,
        n_threads: int | None = None,
    ) -> Floats:
        """Return the chance of each category of one ordinal marker, overall or for the subjects of `markers`."""
        if markers is None:
            return self._model.marker(name).mean_probabilities(t, covariates)
        return Subjects(self._model, markers, covariates, n_threads).probabilities(self._model.place(name), t)

    def residuals(
        self, markers: Mapping[str, Curves], *, covariates: Any = None, n_threads: int | None = None
    ) -> dict[str, Residuals]:
        """Return each marker's leave-one-out residuals. Each value is predicted from all its subject's others."""
        return Subjects(self._model, markers, covariates, n_threads).residuals()

    def weights(
        self, markers: Mapping[str, Curves], *, covariates: Any = None, n_threads: int | None = None
    ) -> dict[str, Weights]:
        """Return how much each marker's values count. Outliers are found within their own marker."""
        return Subjects(self._model, markers, covariates, n_threads).weights()

    def set_aside(
        self, markers: Mapping[str, Curves], *, covariates: Any = None, n_threads: int | None = None
    ) -> dict[str, SetAside]:
        """Return each marker's rows that the fit does not use."""
        return rows_set_aside(self._model, markers, covariates, n_threads)

    def log_likelihood(
        self, markers: Mapping[str, Curves], *, covariates: Any = None, n_threads: int | None = None
    ) -> Floats:
        """Return the joint log density of each subject's values, in the order of `scores`, with shape (n,)."""
        return Subjects(self._model, markers, covariates, n_threads).log_likelihoods()

    def sample(
        self,
        n: int,
        t: Any,
        *,
        given: Mapping[str, Curves] | None = None,
        covariates: Any = None,
        noise: bool = False,
        seed: Any = None,
        scale: str = "data",
    ) -> dict[str, Floats]:
        """Return n subjects' curves of every marker by name, each with shape (n, T). `t` is as in `predict`."""
        times = by_marker(t, self.names, "t")
        if given is not None:
            return Subjects(self._model, given, covariates, None).sample(n, times, noise, seed, scale)
        return self._model.sample(n, times, covariates, noise, seed, scale)

    def bootstrap(
        self,
        markers: Mapping[str, Curves],
        *,
        covariates: Any = None,
        sample_weight: Any = None,
        level: float = 0.95,
        n_resamples: int = 200,
        seed: Any = 0,
        n_threads: int | None = None,
        progress: bool | None = None,
    ) -> Bootstrap:
        """Return intervals for the means, the eigenvalues and the eigenfunctions. `markers` are the training data."""
        return resample(self, markers, covariates, sample_weight, level, n_resamples, seed, n_threads, progress)

    def plot(self, markers: Mapping[str, Curves] | None = None, *, covariates: Any = None) -> Any:
        """Return a matplotlib figure of each marker's components. With `markers`, it shows the data too."""
        from ..plot import overview

        return overview(self, markers, covariates=covariates)

    def summary(self) -> str:
        """Return a description of the markers, the fit and its components."""
        markers = self._model.markers
        lines = [f"FPCA of {len(markers)} markers of {self.n_subjects} subjects"]
        for marker in markers:
            dropped = f" ({marker.n_dropped} dropped)" if marker.n_dropped else ""
            lines.append(
                f"{marker.name}: {marker.n_subjects} subjects, {marker.n_observations} observations{dropped}, "
                f"{marker.names.time} from {marker.domain}, "
                f"{'' if marker.process.family.has_link else 'noise of '}{family_in_words(marker)}"
            )
        lines += [method_line(self), "", *component_table(self.eigenvalues, self.variance_explained)]
        for marker in markers:
            if marker.effects:
                lines += [
                    "",
                    f"Effects on {marker.name}",
                    *effect_table(marker),
                ]
        return Text("\n".join(lines + [f"\nNote: {note}" for note in self.notes]))

    def __repr__(self) -> str:
        return f"MultivariateFPCA({list(self.names)}, {components_in_brief(self)})"

    def _covariance(self, s: Any, t: Any, names: Any, is_raw: bool) -> Floats:
        pair = [names] if isinstance(names, str) else as_data(names)
        if not hasattr(pair, "__len__") or len(pair) not in (1, 2):
            raise InputTypeError(Option("names"), f" must be one marker's name or a pair of names, not {names!r}.")
        return self._model.covariance(self._model.marker(pair[0]), s, self._model.marker(pair[-1]), t, is_raw)
