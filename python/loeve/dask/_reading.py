"""What a fit needs to know of all the partitions before it starts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._base.messages import ColumnName, LoeveWarning, Message, collected_warnings, warn
from .._data.columns import Column, objects
from .._data.covariates import Covariate
from .._data.curve_data import CurveData, Names
from .._data.curves import data_of
from .._data.domain import Domain
from .._data.markers import by_marker
from .._data.per_subject import Factor
from .._data.terms import CovariateColumns, Terms, coding_of, distinct_in, read_covariates
from .._data.times import TimeAxis
from .._estimation.data_range import DataRange
from .._estimation.sample_weights import kish_scale, read_weights
from .._estimation.screening.screen import screened
from .._estimation.shards import MarkerRows, Shard
from .._estimation.training import MarkerData, Training, count_linked, naming, require_link
from .._model.effects import Design, require_few_terms
from .._model.screening import Screening
from ._partitions import Partitions, sizeof
from ._shuffle import Reading, by_subject, declared_levels, needed_columns, without_rows


def warn_once_of_each_topic(warnings: Sequence[LoeveWarning]) -> None:
    """Each partition reports on its own rows, so of warnings that differ only in those, one will do."""
    counts = Counter(warning.topic for warning in warnings)
    for topic, warning in {warning.topic: warning for warning in warnings}.items():
        others = f" {counts[topic] - 1} other partitions have the like." * (counts[topic] > 1)
        warn(warning.message, others, category=type(warning), topic=topic)


@dataclass(frozen=True, eq=False)
class Piece:
    """One partition, checked."""

    markers: list[CurveData]
    has_data: NDArray[np.bool_]  # markers x subjects
    covariates: CovariateColumns  # of the subjects that have any
    weights: Floats | None
    warnings: list[LoeveWarning]

    @staticmethod
    def of(table: Any, reading: Reading) -> "Piece":
        with collected_warnings() as warnings, without_rows():
            markers = [data_of(curves) for curves in reading.curves(table)]
            has_data = np.array([curves.has_data for curves in markers])
            among = has_data.max(axis=0)
            columns = {}
            if reading.covariates:
                columns = read_covariates(reading.with_factors(table), markers[0], among, reading.covariates)
            weights = (
                read_weights(table[[*markers[0].names.ids, reading.weight]], markers[0], among)
                if reading.weight
                else None
            )
        return Piece(markers, has_data, columns, weights, warnings)

    def report(self) -> "_Report":
        ranges = [DataRange.of(curves.stored, curves.n_dropped) for curves in self.markers]
        n_subjects = int(self.has_data.any(axis=0).sum())
        categories = [curves.categories for curves in self.markers]
        return _Report(ranges, n_subjects, count_linked(self.has_data), self.markers[0].axis, categories, self.warnings)

    def distinct(self) -> dict[str, tuple[list[Any], bool, bool]]:
        return {name: distinct_in(column) for name, column in self.covariates.items()}

    def weight_sums(self) -> Floats:
        assert self.weights is not None
        return np.array([self.weights.sum(), self.weights @ self.weights])

    def triangle(self, coding: tuple[Covariate, ...]) -> "_Triangle":
        among = self.has_data.max(axis=0)
        return _Triangle(Terms.of(coding, self.covariates, among).triangle(self.markers, among, self.weights))

    def shard(self, place: int, domain: Domain, design: Design, per_weight: float, n_threads: int) -> Shard:
        terms = Terms.of(design.covariates, self.covariates, self.has_data.max(axis=0))
        curves = terms.attached(self.markers[place], design.centre, design.scale)
        rows = replace(curves.rows, time=curves.rows.time + (curves.axis.origin - domain.axis.origin))
        shard = Shard.of(curves.ids.values, MarkerRows(rows, domain), n_threads, design.matrix(terms))
        return replace(shard, sample_weights=None if self.weights is None else per_weight * self.weights)


@sizeof.register(Piece)
def _size_of_piece(piece: Piece) -> int:
    arrays = [array for curves in piece.markers for array in (curves.rows.offsets, curves.rows.time, curves.rows.value)]
    return sum(map(sizeof, (piece.markers[0].ids.values, *arrays, *piece.covariates.values())))


class _Report(NamedTuple):
    ranges: list[DataRange]
    n_subjects: int
    n_linked: Integers
    axis: TimeAxis
    categories: list[tuple[str, ...] | None]
    warnings: list[LoeveWarning]

    def range_on(self, axis: TimeAxis, place: int) -> DataRange:
        own = self.ranges[place]
        days = self.axis.origin - axis.origin
        return replace(own, times=(own.times[0] + days, own.times[1] + days))


@dataclass(frozen=True, eq=False)
class _MarkerOnCluster(MarkerData):
    partitions: Partitions

    def shards(self) -> Partitions:
        return self.partitions

    def _folded(self, domain: Domain) -> Self:
        partitions = self.partitions.map(Shard.folded, domain)
        return replace(self, partitions=partitions, data_range=partitions.total(_range_of))

    def _without(self, screening: Screening, domain: Domain) -> Self:
        partitions = self.partitions.map(screened, screening, domain)
        return replace(self, partitions=partitions, data_range=partitions.total(_range_of))


def _range_of(shard: Shard) -> DataRange:
    return DataRange.of(shard.marker.rows)


@dataclass(frozen=True, eq=False)
class _Triangle:
    """A few rows with the same products as many."""

    rows: Floats

    @staticmethod
    def of(rows: Floats) -> "_Triangle":
        return _Triangle(np.asarray(np.linalg.qr(rows, "r")))

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return _Triangle.of(np.r_[self.rows, other.rows])


def training_of(
    frame: Any,
    markers: Sequence[Names],
    covariates: Sequence[str],
    weight: str | None,
    domain: Any,
    n_threads: int,
    is_joint: bool,
) -> Training:
    """Shuffle and check a Dask frame, and leave its shards on the workers."""
    frame = needed_columns(frame, markers, [*covariates, weight] if weight else covariates)
    grouped, reading = by_subject(frame, markers, covariates)
    pieces = Partitions.of(grouped).map(Piece.of, replace(reading, weight=weight))
    reports: tuple[_Report, ...] = pieces.each(Piece.report)
    warn_once_of_each_topic([warning for report in reports for warning in report.warnings])
    used = [place for place, report in enumerate(reports) if report.n_subjects]
    pieces = Partitions(tuple(pieces.objects[place] for place in used))
    axis = min((reports[place].axis for place in used), key=lambda own: own.origin, default=TimeAxis())
    for place in used:
        axis.check_same_kind(reports[place].axis, Message("Column ", ColumnName(markers[0].time)))

    domains = by_marker(domain, [names.value for names in markers], "domain")
    described = []
    for place, names in enumerate(markers):
        data_range = reduce(DataRange.__add__, (report.range_on(axis, place) for report in reports))
        with naming(names.value, is_joint):
            own_domain = data_range.checked_domain(domains.get(names.value), axis, names)
        described.append((data_range.described(names.value, names, own_domain), data_range))
    for place, names in enumerate(markers):
        require_link(names.value, sum(report.n_linked[place] for report in reports))

    n_subjects = sum(report.n_subjects for report in reports)
    declared = {name: declared_levels(frame[name]) for name in covariates}
    design = _design(pieces, declared, n_subjects) if covariates else Design()
    per_weight = kish_scale(*pieces.total(Piece.weight_sums)) if weight else 1.0
    on_cluster = tuple(
        _MarkerOnCluster(
            description,
            data_range,
            domains.get(description.name) is not None,
            pieces.map(Piece.shard, place, description.domain, design, per_weight, n_threads),
            categories=reports[0].categories[place],
        )
        for place, (description, data_range) in enumerate(described)
    )
    return Training(on_cluster, n_subjects, design, is_joint, is_simple_sample=not weight)


def _distinct(
    name: str, by_piece: list[tuple[list[Any], bool, bool]], declared: list[Any]
) -> tuple[list[Any], bool, bool]:
    """Join the pieces' `distinct_in`."""
    values, are_factors, changes = zip(*by_piece, strict=True)
    cells = objects([value for own in values for value in own])
    return Factor.of(Column(ColumnName(name), cells, levels=tuple(declared))).levels, any(are_factors), any(changes)


def _design(pieces: Partitions, declared: dict[str, list[Any]], n_subjects: int) -> Design:
    """`declared` has the order of each covariate's levels, as far as its type tells."""
    by_piece = pieces.each(Piece.distinct)
    distinct = {name: _distinct(name, [own[name] for own in by_piece], declared[name]) for name in by_piece[0]}
    coding = coding_of(distinct, n_subjects)
    require_few_terms(coding)
    return Design.of(coding, n_subjects, pieces.total(Piece.triangle, coding).rows)
