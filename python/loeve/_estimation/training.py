"""Checked training data: each marker's shards, wherever they are, and the covariates' design."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers, one_of, thread_count
from .._base.foreign import as_data
from .._base.messages import InputError, LoeveError, Message, Option, Phrase
from .._data.curve_data import CurveData
from .._data.curves import data_of
from .._data.domain import Domain
from .._data.markers import align, by_marker
from .._data.ranked import Ranked, evenly_spread
from .._data.storage import Grid
from .._data.terms import Terms, coding_of, distinct_in, read_covariates
from .._data.visit_times import VisitTimes
from .._engine.types import CurvesArgument
from .._model.effects import Design, require_few_terms
from .._model.family import NAMES
from .._model.model import Description
from .._model.screening import Reason, Screening
from .data_range import DataRange, stored_values
from .dense_grid import DenseGrid
from .periods import FEWEST_PHASES, periodic_domain
from .sample_weights import kish_scale, read_weights
from .screening.covariates import refuse_far_covariates
from .screening.grids import looks_clean
from .screening.screen import Findings, Scope, scope_for, screen
from .shards import InMemory, MarkerRows, Shard, Shards, values_of
from .value_kinds import ValueKinds

MAX_MARKERS = 30
_SAMPLED_VALUES = 4096


@dataclass(frozen=True, eq=False)
class MarkerData(ABC):
    """One marker's training data, in this process or on a cluster."""

    description: Description  # whose counts are of the data as given
    data_range: DataRange  # of the rows that are fitted
    is_domain_given: bool
    findings: Findings = field(default_factory=Findings, kw_only=True)
    family: str = field(default="gaussian", kw_only=True)  # as asked, so perhaps "auto"
    categories: tuple[str, ...] | None = field(default=None, kw_only=True)  # as in `Values`

    @property
    def domain(self) -> Domain:
        return self.description.domain

    @abstractmethod
    def shards(self) -> Shards:
        """Every marker's shards list the same subjects."""

    @cached_property
    def visit_times(self) -> VisitTimes:
        return self.shards().total(Shard.visit_times)

    @cached_property
    def ranked_values(self) -> Ranked:
        return self.findings.values or self.shards().ranked(values_of)

    @cached_property
    def value_kinds(self) -> ValueKinds:
        return self.shards().total(ValueKinds.of)

    @property
    def family_name(self) -> str:
        """Values may turn out to be binary once their codes are set aside."""
        return self.value_kinds.family(self.categories is not None) if self.family == "auto" else self.family

    @property
    def is_plain(self) -> bool:
        return self.family_name == "gaussian" and not self.value_kinds.qualifiers

    def with_period(self, period: Any) -> Self:
        domain = self.domain  # which in a refit is periodic already
        if not domain.is_periodic:
            domain = periodic_domain(self.shards(), domain, self.is_domain_given, period)
        folded = replace(self._folded(domain), description=replace(self.description, domain=domain))
        if np.count_nonzero(folded.visit_times.counts) < FEWEST_PHASES or not folded.data_range.has_two_times:
            problem = (
                f" leaves the visits at fewer than {FEWEST_PHASES} distinct times within it, or each subject's at one."
            )
            raise InputError(Option("period"), problem)
        return folded

    @abstractmethod
    def _folded(self, domain: Domain) -> Self:
        """Return the data with their times moved into one period."""

    def screened(self, widest: Scope) -> Self:
        scope = min(scope_for(self.family_name, self.value_kinds, self.categories is not None), widest)
        findings, domain = screen(self.shards(), self.domain, self.is_domain_given or self.domain.is_periodic, scope)
        kept = self._without(findings.screening, domain) if findings.report.examples else self
        description = replace(self.description, domain=domain, screening=findings.screening)
        if kept is not self:
            kept.data_range.checked_domain(None, domain.axis, description.names)
        return replace(kept, description=description, findings=findings)

    @abstractmethod
    def _without(self, screening: Screening, domain: Domain) -> Self:
        """Return the data without the rows that are set aside."""


@dataclass(frozen=True, eq=False)
class MarkerInMemory(MarkerData):
    curves: CurveData
    n_threads: int
    covariates: Floats | None = None  # as `Design.matrix` gives them
    # As in `Shard`.
    sample_weights: Floats | None = None
    clusters: Integers | None = None

    @staticmethod
    def checked(name: str, curves: CurveData, domain: Any, n_threads: int) -> "MarkerInMemory":
        data_range = DataRange.of(curves.stored, curves.n_dropped)
        own_domain = data_range.checked_domain(domain, curves.axis, curves.names)
        description = data_range.described(name, curves.names, own_domain)
        return MarkerInMemory(
            description, data_range, as_data(domain) is not None, curves, n_threads, categories=curves.categories
        )

    def resampled(self, subjects: Integers, n_threads: int) -> "MarkerInMemory":
        curves = self.curves.take(subjects)
        covariates = None if self.covariates is None else self.covariates[subjects]
        return MarkerInMemory(self.description, DataRange.of(curves.stored), True, curves, n_threads, covariates)

    def _folded(self, domain: Domain) -> Self:
        curves = domain.folded_curves(self.curves)
        return replace(self, curves=curves, data_range=DataRange.of(curves.stored))

    def screened(self, widest: Scope) -> Self:
        grid = self.dense_grid if self.is_plain else None
        if grid and looks_clean(grid, self.ranked_values, self.data_range.values):
            kept = replace(self, description=replace(self.description, screening=Screening()))
            vars(kept).update(ranked_values=self.ranked_values)
        else:
            kept = super().screened(widest)
        if kept.curves is self.curves:
            vars(kept).update(dense_grid=grid, value_kinds=self.value_kinds)  # which are cached
        return kept

    def _without(self, screening: Screening, domain: Domain) -> Self:
        curves = self.curves.with_rows(screening.reasons(self.curves.rows, domain) == Reason.NONE)
        curves = curves.where(~domain.outside(curves.stored.time)) if domain != self.domain else curves
        return replace(self, curves=curves, data_range=DataRange.of(curves.stored))

    @cached_property
    def value_kinds(self) -> ValueKinds:
        """A large grid is not turned into rows for this."""
        if isinstance(self.curves.stored, Grid) and self.data_range.values != (0, 1):
            return ValueKinds(frozenset(), are_binary=False, n_censored=0)
        return super().value_kinds

    @cached_property
    def dense_grid(self) -> DenseGrid | None:
        return DenseGrid.of(self.curves, self.data_range.n_subjects, self.domain)

    def shard(self) -> Shard:
        rows = MarkerRows(self.curves.rows, self.domain)
        shard = Shard.of(self.curves.ids.values, rows, self.n_threads, self.covariates)
        return replace(shard, sample_weights=self.sample_weights, clusters=self.clusters)

    def shards(self) -> InMemory:
        return InMemory(self.shard())

    @cached_property
    def standardisation(self) -> tuple[float, float]:
        """The values' mean and standard deviation."""
        values = self.curves.rows.value
        return float(values.mean()), float(values.std())

    @property
    def argument(self) -> CurvesArgument:
        """The standardised rows, for the core."""
        return self.domain.argument(self.curves.rows, *self.standardisation)

    @cached_property
    def visit_times(self) -> VisitTimes:
        stored = self.curves.stored
        if isinstance(stored, Grid) and self.data_range.n_observations == stored.values.size:
            return VisitTimes.of_grid(self.domain.to_unit(stored.time), len(stored.values))
        return self.shard().visit_times()

    @cached_property
    def ranked_values(self) -> Ranked:
        """For a dense grid, those of an even sample."""
        grid = self.dense_grid
        if self.findings.values or not grid or grid.cells.values.size <= _SAMPLED_VALUES:
            return super().ranked_values
        values = stored_values(grid.cells)
        values = values[(evenly_spread(_SAMPLED_VALUES) * len(values)).astype(int)]
        return Ranked.of(values[~np.isnan(values)])


@dataclass(frozen=True, eq=False)
class Training:
    markers: tuple[MarkerData, ...]
    n_subjects: int  # with a value of any marker
    design: Design
    is_joint: bool  # as in `Model`
    is_simple_sample: bool = True  # whether the subjects are independent, and all count alike

    @staticmethod
    def of(curves: Any, domain: Any, n_threads: int | None) -> "Training":
        """Check one marker's `Curves`."""
        data = data_of(curves)
        marker = MarkerInMemory.checked(data.names.value, data, domain, thread_count(n_threads))
        return Training((marker,), marker.data_range.n_subjects, Design(), is_joint=False)

    @staticmethod
    def of_markers(curves: Any, domain: Any, n_threads: int | None) -> "Training":
        """The same for a dict of `Curves` by name."""
        aligned = align(curves)
        require_few_markers(len(aligned))
        domains = by_marker(domain, aligned, "domain")
        markers = []
        for name, own in aligned.items():
            with naming(name):
                markers.append(MarkerInMemory.checked(name, own, domains.get(name), thread_count(n_threads)))
        has_data = np.array([own.has_data for own in aligned.values()])
        for marker, n_linked in zip(markers, count_linked(has_data), strict=True):
            example = marker.curves.ids.shown(marker.curves.has_data.argmax())
            hint = Message(" Its ids look like ", example, ": do the others' too?")
            require_link(marker.description.name, n_linked, hint)
        n_subjects = int(has_data.any(axis=0).sum())
        return Training(tuple(markers), n_subjects, Design(), is_joint=True)

    def with_families(self, family: Any) -> "Training":
        """`family` is one name for all the markers, or for several a dict of names by marker."""
        names = [marker.description.name for marker in self.markers]
        asked = by_marker(family, names, "family") if self.is_joint else {names[0]: family}
        families = (one_of(asked.get(name, "auto"), "family", ("auto", *NAMES)) for name in names)
        return replace(self, markers=tuple(replace(each, family=next(families)) for each in self.markers))

    def screened(self, robust: bool | None) -> "Training":
        """Return the training data without the rows that are plainly wrong, unless `robust` is False."""
        if robust is False:
            return self
        if self.design.n_terms:
            refuse_far_covariates(self.markers[0].shards(), self.design)
        # A covariate that changes may make a lone value large, which only the model can tell.
        widest = Scope.CODES if self.design.n_changing else Scope.ALL
        markers = []
        for marker in self.markers:
            with naming(marker.description.name, self.is_joint):
                markers.append(marker.screened(widest))
        if all(new.data_range is old.data_range for new, old in zip(markers, self.markers, strict=True)):
            return replace(self, markers=tuple(markers))
        first, *others = (marker.shards() for marker in markers)
        return replace(self, markers=tuple(markers), n_subjects=first.beside(others).total(Shard.n_with_data))

    @property
    def markers_in_memory(self) -> list[MarkerInMemory]:
        """For what cannot be done by sums over shards."""
        markers = [marker for marker in self.markers if isinstance(marker, MarkerInMemory)]
        assert len(markers) == len(self.markers), "this estimator needs the data in memory"
        return markers

    @property
    def has_data(self) -> NDArray[np.bool_]:
        return np.any([marker.curves.has_data for marker in self.markers_in_memory], axis=0)

    def resampled(self, subjects: Integers, n_threads: int) -> "Training":
        markers = tuple(marker.resampled(subjects, n_threads) for marker in self.markers_in_memory)
        return replace(self, markers=markers, n_subjects=len(subjects))

    def as_curves(self) -> "Training":
        """Return the data of nested curves, whose errors are by subject."""
        markers = (replace(marker, clusters=marker.curves.owners.of_curves) for marker in self.markers_in_memory)
        return replace(self, markers=tuple(markers))

    def modelled(self, family: Any, covariates: Any, sample_weight: Any, period: Any) -> "Training":
        """Return the data with the likelihood's options."""
        return self.with_families(family).with_weights(sample_weight).with_covariates(covariates).with_period(period)

    def with_weights(self, sample_weight: Any) -> "Training":
        sample_weight = as_data(sample_weight)
        if sample_weight is None:
            return self
        curves = self.markers_in_memory[0].curves
        if curves.is_nested:  # and then all have data
            weights = read_weights(sample_weight, curves.by_owner(), np.ones(len(curves.owners.ids), bool))
        else:
            weights = read_weights(sample_weight, curves, self.has_data)
        weights /= weights.max() or 1
        weights *= kish_scale(weights.sum(), np.sum(weights**2))
        weights = weights[curves.owners.of_curves] if curves.is_nested else weights
        markers = tuple(replace(marker, sample_weights=weights) for marker in self.markers_in_memory)
        return replace(self, markers=markers, is_simple_sample=False)

    def with_covariates(self, covariates: Any, wanted: list[str] | None = None) -> "Training":
        """It follows `with_weights`. `wanted` may name the covariates to read."""
        covariates = as_data(covariates)
        if covariates is None:
            return self
        first = self.markers_in_memory[0]
        has_data = self.has_data
        columns = read_covariates(covariates, first.curves, has_data, wanted)
        coding = coding_of({name: distinct_in(column) for name, column in columns.items()}, self.n_subjects)
        require_few_terms(coding)
        terms = Terms.of(coding, columns, has_data)
        curves = [marker.curves for marker in self.markers_in_memory]
        design = Design.of(coding, self.n_subjects, terms.triangle(curves, has_data, first.sample_weights))
        markers = tuple(
            replace(
                marker,
                curves=terms.attached(marker.curves, design.centre, design.scale),
                covariates=design.matrix(terms),
            )
            for marker in self.markers_in_memory
        )
        return replace(self, markers=markers, design=design)

    def with_period(self, period: Any) -> "Training":
        """It follows `with_covariates`, which needs the times as they were given."""
        if as_data(period) is None:
            return self
        return replace(self, markers=tuple(marker.with_period(period) for marker in self.markers))


@contextmanager
def naming(marker: str, is_needed: bool = True) -> Iterator[None]:
    """Make errors say which marker they are about."""
    try:
        yield
    except LoeveError as error:
        if not is_needed:
            raise
        raise type(error)(f"Marker {marker!r}: ", error.message) from None


def require_few_markers(count: int) -> None:
    if count > MAX_MARKERS:
        raise InputError(f"There are {count} markers, and the limit is {MAX_MARKERS}.")


def count_linked(has_data: NDArray[np.bool_]) -> Integers:
    """From a table of markers x subjects, return how many of each marker's subjects have another, if there is one."""
    return np.count_nonzero(has_data & (has_data.sum(axis=0) >= min(len(has_data), 2)), axis=1)


def require_link(marker: str, n_linked: int, hint: Phrase = "") -> None:
    if not n_linked:
        raise InputError(f"No subject has both {marker!r} and another marker, so nothing links them.", hint)
