"""The fitted model: one or more markers, whose processes share their scores. It takes and gives the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, check_output_size, derivative_order, flag, whole_number
from .._base.foreign import as_option
from .._base.messages import Api, InputError, Option
from .._data.covariates import Covariate, encode_settings
from .._data.curve_data import CurveData, Names
from .._data.curves import data_of
from .._data.domain import Domain
from .._data.markers import align, place_of
from .._data.storage import Rows
from .effects import Effects, Errors
from .other_marker import refuse_other_marker
from .process import JointProcess, Process, covariance_surface
from .response import is_on_data_scale, probabilities
from .screening import Reason, Screening


@dataclass(frozen=True, eq=False)
class Description:
    """What a fit says of a marker's training data."""

    name: str
    names: Names
    domain: Domain
    n_subjects: int
    n_observations: int
    n_dropped: int
    screening: Screening | None  # None if the fit trusts every row


@dataclass(frozen=True, eq=False)
class Marker(Description):
    process: Process
    effects: Effects | None
    errors: Errors | None  # of its mean and effects, if its estimator knows them
    unit: float  # in which it counts among other markers
    alone: Process | None  # in a joint model, its own fit, which finds its outliers

    @property
    def known_effects(self) -> Effects:
        if self.effects is None:
            raise InputError("The fit has no covariates. Refit with ", Api.FPCA_WITH_COVARIATES, ".")
        return self.effects

    @property
    def is_robust(self) -> bool:
        return self.process.heavy_tails or bool(self.screening and self.screening.finds_wild_values)

    def reasons(self, curves: CurveData) -> NDArray[np.int8]:
        """Return the `Reason` why the screening sets each row aside."""
        return (self.screening or Screening()).reasons(curves.rows, self.domain.seen_from(curves))

    def effect_values(self, u: Floats, derivative: int = 0) -> Floats:
        return self.process.mean_splines.values(u, self.known_effects.coefficients, derivative)

    def mean(self, t: Any, covariates: Any, derivative: int, scale: Any) -> Floats:
        mean = self.latent_mean(t, covariates, derivative)
        if not is_on_data_scale(scale, self.process.family, derivative_order(derivative)):
            return mean
        return (self.alone or self.process).expected_at(self.domain.unit_times(t), mean)

    def probabilities(self, mean: Floats, variance: Floats) -> Floats:
        family = self.process.family
        if family.name != "ordinal":
            raise InputError(f"Only an ordinal fit has categories, and this one's family is {family.name!r}.")
        check_output_size(mean.size, len(family.levels), remedy="Ask for fewer times.")
        return probabilities(family, mean, variance)

    def mean_probabilities(self, t: Any, covariates: Any) -> Floats:
        variance = (self.alone or self.process).variance_at(self.domain.unit_times(t))
        return self.probabilities(self.latent_mean(t, covariates, 0), variance)

    def latent_mean(self, t: Any, covariates: Any, derivative: int) -> Floats:
        u = self.domain.unit_times(t)
        order = derivative_order(derivative)
        mean = self.process.mean_at(u, order)
        if covariates is not None:
            effects = self.known_effects
            terms = encode_settings(effects.covariates, covariates) - effects.centre
            check_output_size(terms.size // len(effects.centre), len(u), remedy="Ask for fewer times.")
            mean = mean + terms @ self.effect_values(u, order).T
        return mean / self.domain.length**order

    def noise_variance_at(self, t: Any) -> Floats:
        return self.process.noise_at(self.domain.unit_times(t))

    def adjusted_rows(self, curves: CurveData, terms: Floats) -> Rows:
        """Return rows that are within the domain as the core takes them, adjusted for their centred terms.

        `terms` are the subjects' own, and the rows carry any that change.
        """
        family = self.process.family
        rows = self.domain.unit_rows(curves)
        if len(rows.value):
            family.check_qualifiers(curves.names.value, set(rows.qualifiers))
        if family.has_link:
            rows = family.for_core(self._possible(curves, rows))
        if self.effects:
            rows = self.process.without(rows, self.effects.coefficients, terms)
        if not family.is_discrete:
            refuse_other_marker(self.process, self.names, curves.names, rows)
        return rows

    def _possible(self, curves: CurveData, rows: Rows) -> Rows:
        """Refuse a value that the family cannot hold, unless the screening sets it aside. It then gets no weight."""
        family = self.process.family
        if curves.categories and family.labels:  # which may list other categories
            own = {label: place + 1 for place, label in enumerate(family.labels)}
            rows = replace(
                rows,
                value=np.array([own.get(label, 0) for label in curves.categories])[rows.value.astype(int) - 1] * 1.0,
            )
        is_possible = family.can_hold(rows)
        if is_possible.all():
            return rows
        for row in np.flatnonzero(~is_possible & (self.reasons(curves) == Reason.NONE))[:1]:
            value = curves.rows.value[row]
            shown = curves.categories[int(value) - 1] if curves.categories else value
            time = curves.axis.show(curves.rows.time[row])
            raise family.impossible(curves.names.value, curves.ids.shown(rows.subject[row]), shown, time)
        harmless = family.levels[0] if family.name == "ordinal" else 1
        return replace(rows, value=np.where(is_possible, rows.value, harmless)).carrying(
            robustness_weight=1.0 * is_possible
        )


@dataclass(frozen=True, eq=False)
class Model:
    markers: tuple[Marker, ...]
    is_joint: bool  # whether it is shown as several markers, even if it has one

    def __post_init__(self) -> None:
        if len({marker.process.eigenvalues.shape for marker in self.markers}) != 1:
            raise ValueError("the markers do not share their components")

    @cached_property
    def joint(self) -> JointProcess:
        processes = tuple(marker.process for marker in self.markers)
        return JointProcess(processes, tuple(marker.unit for marker in self.markers))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(marker.name for marker in self.markers)

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        effects = self.markers[0].effects
        return effects.covariates if effects else ()

    @property
    def measure(self) -> float:
        """The size of the set over which eigenfunctions are orthonormal for the user. In `joint`, that is 1.

        It is the domain's length, or in a joint model 1 for each marker.
        """
        return len(self.markers) if self.is_joint else self.markers[0].domain.length

    def place(self, name: Any) -> int:
        return place_of(name, self.names, self.is_joint)

    def marker(self, name: Any = None) -> Marker:
        return self.markers[self.place(name)]

    def curves_by_name(self, curves: Any) -> dict[str, CurveData]:
        """Read `Curves`, or for a joint model a dict of them, whose subjects are then aligned."""
        return align(curves) if self.is_joint else {self.names[0]: data_of(curves)}

    def checked_count(self, n_components: int) -> int:
        count = whole_number(n_components, "n_components")
        if count > self.joint.rank:
            raise InputError(
                Option("n_components"), f" is {count}, but the fitted covariance has only {self.joint.rank}."
            )
        return count

    @property
    def centre(self) -> Floats:
        """The terms' means in training."""
        effects = self.markers[0].effects
        return effects.centre if effects else np.empty(0)

    def eigenfunctions(self, marker: Marker, t: Any, count: int, derivative: int) -> Floats:
        order = derivative_order(derivative)
        functions = marker.process.functions(marker.domain.unit_times(t), count, order)
        return functions / (marker.domain.length**order * np.sqrt(self.measure))

    def covariance(self, first: Marker, s: Any, second: Marker, t: Any, is_raw: bool) -> Floats:
        """`t` may be None for `s` again. A raw covariance keeps any negative eigenvalues."""
        u = first.domain.unit_times(s, "s")
        v = second.domain.unit_times(s if t is None else t)
        count = len(self.joint.eigenvalues) if is_raw else self.joint.rank
        surface = covariance_surface(first.process, u, second.process, v, count)
        return (surface + surface.T) / 2 if t is None and first is second else surface

    def sample(
        self, n: int, times: dict[str, Any], covariates: Any, noise: bool, seed: Any, scale: Any
    ) -> dict[str, Floats]:
        """Return draws of the markers that `times` names, from one set of scores."""
        n = whole_number(n, "n")
        has_noise = flag(noise, "noise")
        loadings = self.joint.splines.split(self.joint.loadings)
        rank = self.joint.loadings.shape[1]
        check_output_size(n, rank, remedy="Ask for fewer curves.")
        rng = np.random.default_rng(as_option(seed))
        scores = rng.standard_normal((n, rank))
        draws = {}
        for name, t in times.items():
            marker = self.marker(name)
            process = marker.process
            u = marker.domain.unit_times(t)
            check_output_size(n, len(u), remedy="Ask for fewer curves or times.")
            mean = marker.latent_mean(t, covariates, 0)
            if mean.ndim == 2 and len(mean) not in (1, n):
                remedy = f"Give one setting, or one for each of the {n} curves."
                raise InputError(Option("covariates"), f" has {len(mean)} rows. {remedy}")
            values = mean + scores @ process.splines.values(u, loadings[self.place(name)]).T
            if process.residual:
                values += process.residual.sample(n, u, rng)
            draws[name] = process.observed(u, values, has_noise, is_on_data_scale(scale, process.family), rng)
        return draws
