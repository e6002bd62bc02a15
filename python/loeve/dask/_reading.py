"""What a fit needs to know of all the partitions before it starts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import Floats
from .._data.columns import Column, objects
from .._data.covariates import Covariate, describe_covariate, distinct_values, require_independent
from .._data.curves import Curves, Names
from .._data.per_subject import Factor, Values, per_subject
from .._data.times import TimeAxis
from .._fpca.domain import Domain
from .._fpca.effects import Design
from .._fpca.notes import warn_of_copied_rows
from .._fpca.parts import MarkerRows, Part
from .._fpca.training import Extent
from .._messages import ColumnName, LoeveWarning, Message, collected_warnings, warn
from ._partitions import Partitions, sizeof
from ._shuffle import Reading, without_rows


def warn_once_of_each_topic(warnings: Sequence[LoeveWarning]) -> None:
    """Each partition reports on its own rows, so of warnings that differ only in those, one will do."""
    counts = Counter(warning.topic for warning in warnings)
    for topic, warning in {warning.topic: warning for warning in warnings}.items():
        others = f" {counts[topic] - 1} other partitions have the like." * (counts[topic] > 1)
        warn(warning.message, others, category=type(warning), topic=topic)


@dataclass(frozen=True, eq=False)
class Piece:
    """One partition, checked."""

    curves: Curves
    covariates: dict[str, Values]  # of the subjects that have data
    warnings: list[LoeveWarning]

    @staticmethod
    def of(table: Any, reading: Reading) -> "Piece":
        with collected_warnings() as warnings, without_rows():
            warn_of_copied_rows(curves := reading.curves(table))
            columns = (
                per_subject(reading.with_factors(table), curves, "covariates", reading.covariates, curves._has_data)
                if reading.covariates
                else {}
            )
        return Piece(curves, columns, warnings)

    def report(self) -> tuple[Extent, TimeAxis, list[LoeveWarning]]:
        return Extent.of(self.curves), self.curves._axis, self.warnings

    def distinct(self) -> dict[str, tuple[list[Any], bool]]:
        return {name: (distinct_values(values), isinstance(values, Factor)) for name, values in self.covariates.items()}

    def terms(self, coding: tuple[Covariate, ...]) -> Floats:
        return np.hstack([covariate.encode(self.covariates[covariate.name]) for covariate in coding])

    def triangle(self, coding: tuple[Covariate, ...]) -> "_Triangle":
        terms = self.terms(coding)
        return _Triangle.of(np.c_[np.ones(len(terms)), terms])

    def part(self, domain: Domain, design: Design | None, n_threads: int) -> Part:
        curves = self.curves
        rows = replace(curves._rows, time=curves._rows.time + (curves._axis.origin - domain.axis.origin))
        matrix = design.matrix(self.terms(design.covariates), curves) if design else None
        return replace(Part.of(curves.ids, MarkerRows(rows, domain), n_threads, matrix), keeps_rows=False)


@sizeof.register(Piece)
def _size_of_piece(piece: Piece) -> int:
    return sum(map(sizeof, (piece.curves.ids, *vars(piece.curves._rows).values(), *piece.covariates.values())))


@dataclass(frozen=True, eq=False)
class _Triangle:
    """A few rows with the same products as many."""

    rows: Floats

    @staticmethod
    def of(rows: Floats) -> "_Triangle":
        return _Triangle(np.asarray(np.linalg.qr(rows, "r")))

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return _Triangle.of(np.r_[self.rows, other.rows])


def survey(pieces: Partitions, names: Names) -> tuple[Partitions, Extent, TimeAxis]:
    """Return the pieces that have data, and the extent of all on one axis."""
    extents, axes, warnings = zip(*pieces.each(Piece.report), strict=True)
    warn_once_of_each_topic([warning for own in warnings for warning in own])
    used = [place for place, extent in enumerate(extents) if extent.n_observations]
    axis = min((axes[place] for place in used), key=lambda own: own.origin, default=TimeAxis())
    for place in used:
        axis.check_same_kind(axes[place], Message("Column ", ColumnName(names.time)))
    shifts = [own.origin - axis.origin for own in axes]
    shifted = [
        replace(e, times=(e.times[0] + days, e.times[1] + days)) for e, days in zip(extents, shifts, strict=True)
    ]
    return Partitions(tuple(pieces.objects[place] for place in used)), sum(shifted[1:], shifted[0]), axis


def _covariate(name: str, found: list[tuple[list[Any], bool]], declared: list[Any], n_subjects: int) -> Covariate:
    """`found` has each piece's distinct values, and whether they are a factor's."""
    cells = objects([value for values, _ in found for value in values])
    distinct = Factor.of(Column(ColumnName(name), cells, levels=tuple(declared))).levels
    return describe_covariate(name, distinct, any(is_factor for _, is_factor in found), n_subjects)


def design_of(pieces: Partitions, declared: dict[str, list[Any]], n_subjects: int) -> Design:
    """`declared` has the order of each covariate's levels, as far as its type tells."""
    found = pieces.each(Piece.distinct)
    coding = tuple(_covariate(name, [own[name] for own in found], declared[name], n_subjects) for name in found[0])
    rows = pieces.total(Piece.triangle, coding).rows
    require_independent(coding, centred := rows[1:, 1:])
    return Design(coding, n_subjects, rows[0, 1:] / rows[0, 0], centred.T @ centred / n_subjects)
