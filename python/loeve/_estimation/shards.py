"""The training data as shards of whole subjects, in this process or on a cluster's workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._data.domain import Domain
from .._data.ranked import Ranked
from .._data.storage import Rows
from .._data.visit_times import VisitTimes
from .._engine import engine
from .._engine.types import CurvesArgument, ObservedArgument, PassInput, PassSums, StartSums

Total = TypeVar("Total")


@dataclass(frozen=True, eq=False)
class MarkerRows:
    """One marker's rows, with all that turns them into the core's."""

    rows: Rows  # which may carry their "robustness_weight"
    domain: Domain
    standardisation: tuple[float, float] = (0.0, 1.0)

    @property
    def robustness_weight(self) -> Floats | None:
        return self.rows.columns.get("robustness_weight")

    @property
    def argument(self) -> CurvesArgument:
        return self.domain.argument(self.rows, *self.standardisation)


@dataclass(frozen=True, eq=False)
class Shard:
    """Its methods return sums over its subjects, or a new shard."""

    ids: NDArray[Any]
    markers: tuple[MarkerRows, ...]
    covariates: Floats  # centred and scaled
    n_threads: int
    diagnostics: Any = None  # which the likelihood's driver attaches
    sample_weights: Floats | None = None  # as `kish_scale` scales them
    clusters: Integers | None = None  # if these subjects are curves: whose each is

    @staticmethod
    def of(ids: NDArray[Any], marker: MarkerRows, n_threads: int, covariates: Floats | None = None) -> "Shard":
        return Shard(ids, (marker,), np.empty((len(ids), 0)) if covariates is None else covariates, n_threads)

    @property
    def weights(self) -> Floats:
        """By which each subject counts: 0 without data."""
        has_data = sum(np.diff(marker.rows.offsets) for marker in self.markers) > 0
        return np.where(has_data, 1.0 if self.sample_weights is None else self.sample_weights, 0.0)

    @property
    def marker(self) -> MarkerRows:
        """The only one."""
        return self.markers[0]

    def with_rows(self, rows: Rows) -> "Shard":
        return replace(self, markers=(replace(self.marker, rows=rows),))

    def carrying(self, **columns: Floats) -> "Shard":
        return self.with_rows(self.marker.rows.carrying(**columns))

    def where(self, is_kept: NDArray[np.bool_]) -> "Shard":
        """Every subject stays."""
        return self.with_rows(self.marker.rows.where(is_kept))

    def on(self, domain: Domain) -> "Shard":
        return replace(self, markers=(replace(self.marker, domain=domain),))

    def standardised(self, standardisation: tuple[float, float]) -> "Shard":
        return replace(self, markers=(replace(self.marker, standardisation=standardisation),))

    def subjects(self, chosen: Integers) -> "Shard":
        markers = tuple(replace(marker, rows=marker.rows.of(chosen)) for marker in self.markers)
        weights = None if self.sample_weights is None else self.sample_weights[chosen]
        clusters = None if self.clusters is None else self.clusters[chosen]
        return Shard(self.ids[chosen], markers, self.covariates[chosen], self.n_threads, None, weights, clusters)

    def only(self, marker: int) -> "Shard":
        return replace(self, markers=(self.markers[marker],))

    def beside(self, *others: "Shard") -> "Shard":
        """Return a shard with all their markers. They have the same subjects."""
        markers = tuple(marker for shard in (self, *others) for marker in shard.markers)
        return replace(self, markers=markers, diagnostics=None)

    def n_with_data(self) -> int:
        return int(np.count_nonzero(sum(np.diff(marker.rows.offsets) for marker in self.markers)))

    def sizes(self) -> Floats:
        """Return the total weight of the subjects, and that of the independent ones."""
        weights = self.weights
        if self.clusters is None:
            return np.full(2, weights.sum())
        of_clusters = np.zeros(len(weights))
        np.maximum.at(of_clusters, self.clusters, weights)
        return np.array([weights.sum(), of_clusters.sum()])

    def folded(self, domain: Domain) -> "Shard":
        return self.on(domain).with_rows(domain.folded(self.marker.rows))

    def visit_times(self) -> VisitTimes:
        return VisitTimes.of(self.marker.argument, self.n_threads)

    def moments(self, centre: float) -> Floats:
        """Return the weighted sums of 1, of the values' distances from `centre`, and of their squares."""
        distances = self.marker.rows.value - centre
        weights = self.marker.robustness_weight
        weighted = distances if weights is None else weights * distances
        count = len(distances) if weights is None else weights.sum()
        return np.array([count, weighted.sum(), np.sum(weighted * distances)])

    def design_products(self) -> Floats:
        """Return X'X, where X has a constant and the covariates of each subject with data."""
        terms = self.covariates[np.diff(self.marker.rows.offsets) > 0]
        design = np.c_[np.ones(len(terms)), terms]
        return design.T @ design

    def start_sums(self, marker: int, knots: Floats, has_effects: bool) -> StartSums:
        covariates = self.covariates if has_effects else self.covariates[:, :0]
        own = self.markers[marker]
        if "rough" in own.rows.columns:  # the values of a discrete family, on its link's scale
            own = replace(own, rows=own.rows.showing("rough"))
        return engine.likelihood_start_sums(own.rows.with_columns(own.argument), covariates, knots, self.n_threads)

    def pass_sums(self, model: PassInput) -> PassSums:
        return engine.likelihood_sums(self.observed, model, self.n_threads)

    @property
    def observed(self) -> ObservedArgument:
        markers = [own.rows.with_columns(own.argument)._replace(terms=own.rows.terms) for own in self.markers]
        weights = np.empty(0) if self.sample_weights is None else self.sample_weights
        return ObservedArgument(markers, self.covariates, weights)


class Shards(Protocol):
    def total(self, function: Callable[..., Total], *arguments: Any) -> Total:
        """Return the sum of function(shard, *arguments) over the shards."""

    def map(self, function: Callable[..., Shard], *arguments: Any) -> "Shards":
        """Return the shards function(shard, *arguments)."""

    def beside(self, others: Sequence[Self]) -> "Shards":
        """Return the shards with the others' markers too."""

    def ranked(self, function: Callable[..., Floats], *arguments: Any) -> Ranked:
        """Return the order statistics of all the shards' function(shard, *arguments)."""


def values_of(shard: Shard) -> Floats:
    return shard.marker.rows.value


@dataclass(frozen=True)
class InMemory:
    """All the subjects as one shard."""

    shard: Shard

    def total(self, function: Callable[..., Total], *arguments: Any) -> Total:
        return function(self.shard, *arguments)

    def map(self, function: Callable[..., Shard], *arguments: Any) -> "InMemory":
        return InMemory(function(self.shard, *arguments))

    def beside(self, others: Sequence["InMemory"]) -> "InMemory":
        return InMemory(self.shard.beside(*(other.shard for other in others)))

    def ranked(self, function: Callable[..., Floats], *arguments: Any) -> Ranked:
        return Ranked.of(function(self.shard, *arguments))
