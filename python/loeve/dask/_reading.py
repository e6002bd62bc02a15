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
from .._data.covariates import Covariate, describe_covariate, distinct_values, require_independent
from .._data.curve_data import CurveData, Names
from .._data.curves import data_of
from .._data.domain import Domain
from .._data.markers import by_marker
from .._data.per_subject import Factor, Values, per_subject
from .._data.times import TimeAxis
from .._estimation.data_range import DataRange
from .._estimation.screening.screen import screened
from .._estimation.shards import MarkerRows, Shard
from .._estimation.training import MarkerData, Training, count_linked, naming, require_link
from .._model.effects import Design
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
    covariates: dict[str, Values]  # of the subjects that have any
    warnings: list[LoeveWarning]

    @staticmethod
    def of(table: Any, reading: Reading) -> "Piece":
        with collected_warnings() as warnings, without_rows():
            markers = [data_of(curves) for curves in reading.curves(table)]
            has_data = np.array([curves.has_data for curves in markers])
            columns = {}
            if reading.covariates:
                table = reading.with_factors(table)
                columns = per_subject(table, markers[0], "covariates", reading.covariates, has_data.any(axis=0))
        return Piece(markers, has_data, columns, warnings)

    def report(self) -> "_Report":
        ranges = [DataRange.of(curves.stored, curves.n_dropped) for curves in self.markers]
        n_subjects = int(self.has_data.any(axis=0).sum())
        categories = [curves.categories for curves in self.markers]
        return _Report(ranges, n_subjects, count_linked(self.has_data), self.markers[0].axis, categories, self.warnings)

    def distinct(self) -> dict[str, tuple[list[Any], bool]]:
        return {name: (distinct_values(values), isinstance(values, Factor)) for name, values in self.covariates.items()}

    def terms(self, coding: tuple[Covariate, ...]) -> Floats:
        return np.hstack([covariate.encode(self.covariates[covariate.name]) for covariate in coding])

    def triangle(self, coding: tuple[Covariate, ...]) -> "_Triangle":
        terms = self.terms(coding)
        return _Triangle.of(np.c_[np.ones(len(terms)), terms])

    def shard(self, place: int, domain: Domain, design: Design | None, n_threads: int) -> Shard:
        curves = self.markers[place]
        rows = replace(curves.rows, time=curves.rows.time + (curves.axis.origin - domain.axis.origin))
        matrix = design.matrix(self.terms(design.covariates), self.has_data.max(axis=0)) if design else None
        return Shard.of(curves.ids.values, MarkerRows(rows, domain), n_threads, matrix)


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
    frame: Any, markers: Sequence[Names], covariates: Sequence[str], domain: Any, n_threads: int, is_joint: bool
) -> Training:
    """Shuffle and check a Dask frame, and leave its shards on the workers."""
    frame = needed_columns(frame, markers, covariates)
    grouped, reading = by_subject(frame, markers, covariates)
    pieces = Partitions.of(grouped).map(Piece.of, reading)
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
    design = _design(pieces, declared, n_subjects) if covariates else None
    on_cluster = tuple(
        _MarkerOnCluster(
            description,
            data_range,
            domains.get(description.name) is not None,
            pieces.map(Piece.shard, place, description.domain, design, n_threads),
            categories=reports[0].categories[place],
        )
        for place, (description, data_range) in enumerate(described)
    )
    return Training(on_cluster, n_subjects, design, is_joint)


def _covariate(name: str, by_piece: list[tuple[list[Any], bool]], declared: list[Any], n_subjects: int) -> Covariate:
    """`by_piece` has each piece's distinct values, and whether they are a factor's."""
    cells = objects([value for values, _ in by_piece for value in values])
    distinct = Factor.of(Column(ColumnName(name), cells, levels=tuple(declared))).levels
    return describe_covariate(name, distinct, any(is_factor for _, is_factor in by_piece), n_subjects)


def _design(pieces: Partitions, declared: dict[str, list[Any]], n_subjects: int) -> Design:
    """`declared` has the order of each covariate's levels, as far as its type tells."""
    by_piece = pieces.each(Piece.distinct)
    coding = tuple(
        _covariate(name, [own[name] for own in by_piece], declared[name], n_subjects) for name in by_piece[0]
    )
    rows = pieces.total(Piece.triangle, coding).rows
    centred = rows[1:, 1:]
    require_independent(coding, centred)
    return Design(coding, n_subjects, rows[0, 1:] / rows[0, 0], centred.T @ centred / n_subjects)
