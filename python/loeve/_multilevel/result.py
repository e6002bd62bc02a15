"""The result of `multilevel_fpca`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.checks import Floats, one_of
from .._base.frozen import Columns, Frozen, Text, read_only
from .._base.messages import InputError, Option, Value
from .._base.saveable import Saveable
from .._data.curves import Curves, nested_data_of
from .._fits.fit import component_table, family_line, method_line, model_of
from .._model.contrasts import effect_table
from .._model.effects import EffectTest
from .._model.intervals import Band, Coefficient, EffectBand
from .._model.model import Model
from .._model.outputs import Prediction, Scores, SetAside
from .._model.posterior import BandOptions
from .._model.subjects import rows_set_aside
from .split import Split


@dataclass(frozen=True, eq=False, repr=False)
class Level:
    """The variation between subjects, or that of each subject's curves around its own.

    Attributes
    ----------
    n_components : int
        K, the number of components that `eigenfunctions` and `scores` return.
    """

    n_components: int
    _split: Split
    _is_between: bool

    @property
    def eigenvalues(self) -> Floats:
        """The variances of the K scores, descending."""
        return read_only(self._model.joint.eigenvalues[: self.n_components] * self._model.measure)

    @property
    def variance_explained(self) -> Floats:
        """Each of the K components' share of this level's variance."""
        eigenvalues = self._model.joint.eigenvalues
        return read_only(eigenvalues[: self.n_components] / eigenvalues.sum())

    def eigenfunctions(self, t: Any, *, derivative: int = 0) -> Floats:
        """Return this level's principal components, with shape (T, K)."""
        return self._model.eigenfunctions(self._model.marker(), t, self.n_components, derivative)

    def covariance(self, s: Any, t: Any = None) -> Floats:
        """Return this level's covariance, without noise, with shape (S, T)."""
        marker = self._model.marker()
        return self._model.covariance(marker, s, marker, t, is_raw=False)

    def scores(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> Scores:
        """Return the K expected scores of each subject, or within subjects those of each curve."""
        data = nested_data_of(curves)
        posterior = self._split.posterior(data, covariates, n_threads)
        own = posterior["between"] if self._is_between else posterior["within"]
        model = self._model
        weights = model.joint.score_coordinates(self.n_components, self._split.loadings) * np.sqrt(model.measure)
        names = model.marker().names
        whose = (replace(names, ids=names.ids[:-1]), data.owners.ids) if self._is_between else (names, data.ids)
        return Scores(*whose, own["means"] @ weights.T, weights @ own["covariances"] @ weights.T)

    def __repr__(self) -> str:
        return f"Level({'between' if self._is_between else 'within'} subjects, {self.n_components} components)"

    @property
    def _model(self) -> Model:
        return self._split.between_model if self._is_between else self._split.within_model


@dataclass(frozen=True, eq=False, repr=False)
class MultilevelFPCA(Frozen, Saveable):
    """A mean, and the covariances between and within subjects. It holds no subject's data.

    Its mean, effects, bands and tests are as in `FPCA`, with subjects as the independent units.

    Attributes
    ----------
    converged : bool
    """

    converged: bool
    _split: Split
    _n_components: tuple[int, ...]  # between, and within

    @property
    def between(self) -> Level:
        """How subjects' own curves differ."""
        return Level(self._n_components[0], self._split, _is_between=True)

    @property
    def within(self) -> Level:
        """How a subject's curves differ from its own."""
        return Level(self._n_components[1], self._split, _is_between=False)

    @property
    def n_subjects(self) -> int:
        """With data, in training."""
        return self._split.n_subjects

    @property
    def n_curves(self) -> int:
        """With data, in training."""
        return self._split.whole.n_subjects

    @property
    def n_observations(self) -> int:
        """The number of values in training."""
        return self._split.whole.n_observations

    @property
    def domain(self) -> tuple[Any, Any]:
        """The first and last time at which the fit can be evaluated."""
        return self._split.whole.domain

    @property
    def family(self) -> str:
        """The values' family. The levels are those of its latent curves."""
        return self._split.whole.family

    @property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        """The levels of each covariate that is a factor, the baseline first."""
        return self._split.whole.levels

    @property
    def noise_variance(self) -> float:
        """The variance of a measurement around its own curve."""
        return self._split.whole.noise_variance

    @property
    def screening(self) -> Columns:
        """A table of the training rows that were set aside. Its ``subjects`` count curves."""
        return self._split.whole.screening

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know about this fit. In them, each curve is a subject."""
        return self._split.whole.notes

    def icc(self, t: Any) -> Floats:
        """Return the intraclass correlation: the share of the noise-free curves' variance that is between subjects."""
        u = self._split.model.marker().domain.unit_times(t)
        between, within = (own.marker().process.variance_at(u) for own in level_models(self))
        return between / (between + within).clip(np.finfo(float).tiny)

    def mean(self, t: Any, covariates: Any = None, *, derivative: int = 0, scale: str = "data") -> Floats:
        """Return the mean curve."""
        return self._split.whole.mean(t, covariates=covariates, derivative=derivative, scale=scale)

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
        """Return the mean curve, or that for one setting of the covariates, with its band."""
        return self._split.whole.mean_band(
            t, covariates, level=level, simultaneous=simultaneous, derivative=derivative, scale=scale
        )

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
        """Return what one unit of a covariate adds to the mean curve, with a band."""
        return self._split.whole.effect(
            name, t, against=against, level=level, simultaneous=simultaneous, derivative=derivative
        )

    def average_effect(
        self, name: str, start: Any = None, end: Any = None, *, against: Any = None, level: float = 0.95
    ) -> Coefficient:
        """Return an effect's average over time, with its interval and p-value."""
        return self._split.whole.average_effect(name, start, end, against=against, level=level)

    def test(self, name: str) -> EffectTest:
        """Test that a covariate has no effect at any time."""
        return self._split.whole.test(name)

    def predict(
        self,
        curves: Curves,
        t: Any,
        *,
        of: str = "curve",
        covariates: Any = None,
        level: float = 0.95,
        noise: bool = False,
        simultaneous: bool = False,
        scale: str = "data",
        n_threads: int | None = None,
    ) -> Prediction:
        """Return curves with bands, each from all its subject's rows. The other options are those of `FPCA.predict`.

        Parameters
        ----------
        of
            "curve" gives a row for each of the curves. "subject" gives each subject's own curve, which is the mean of
            all that it could have. "new" gives a curve that each subject has yet to have, such as another day.
        """
        data = nested_data_of(curves)
        options = BandOptions.checked(level, noise, 0, simultaneous, scale)
        of = one_of(of, "of", ("curve", "subject", "new"))
        if of == "curve":
            return self._split.of_curves(data, t, covariates, options, n_threads)
        if of == "subject" and options.noise:
            raise InputError(
                "A measurement belongs to a curve. For a future one, pass ", Option("of"), "=", Value("new"), "."
            )
        return self._split.of_subjects(data, t, covariates, options, n_threads, is_new_curve=of == "new")

    def set_aside(self, curves: Curves, *, covariates: Any = None, n_threads: int | None = None) -> SetAside:
        """Return the rows that the fit does not use, each with its reason."""
        (table,) = rows_set_aside(model_of(self._split.whole), nested_data_of(curves), covariates, n_threads).values()
        return table

    def plot(self) -> Any:
        """Return a matplotlib figure of the mean, each level's components and the intraclass correlation."""
        from ..plot import overview

        return overview(self)

    def summary(self) -> str:
        """Return a description of the data, the fit and each level's components."""
        whole = self._split.whole
        marker = model_of(whole).marker()
        totals = np.array([own.joint.eigenvalues.sum() for own in level_models(self)])
        lines = [
            f"Multilevel FPCA of {marker.name} over {marker.names.time}, from {marker.domain}",
            f"Data:   {self.n_subjects} subjects, {self.n_curves} curves, {self.n_observations} observations",
            method_line(replace(whole, converged=self.converged)),
            family_line(marker),
        ]
        for name, level, share in zip(
            ("Between", "Within"), (self.between, self.within), totals / totals.sum(), strict=True
        ):
            lines += ["", f"{name} subjects: {share:.1%} of the curves' variance"]
            lines += component_table(level.eigenvalues, level.variance_explained)
        if marker.effects:
            lines += ["", *effect_table(marker)]
        return Text("\n".join(lines + [f"\nNote: {note}" for note in self.notes]))

    def __repr__(self) -> str:
        between, within = self._n_components
        name = self._split.model.marker().name
        return f"MultilevelFPCA({name!r}, {between} components between subjects, {within} within)"


def split_of(fit: MultilevelFPCA) -> Split:
    return fit._split  # noqa: SLF001


def level_models(fit: MultilevelFPCA) -> tuple[Model, Model]:
    return split_of(fit).between_model, split_of(fit).within_model
