"""From a Dask frame to partitions of whole subjects."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, collected_warnings, warn
from .._curves.columns import pick
from .._curves.curves import Curves, Names
from .._curves.per_subject import Covariate, describe_covariate, distinct_values, per_subject, require_independent
from .._curves.times import TimeAxis
from .._fpca.domain import Domain
from .._fpca.effects import Design
from .._fpca.notes import warn_of_copied_rows
from .._fpca.parts import Column, Part
from .._fpca.training import Extent
from ._partitions import Partitions, sizeof

_KEY = "loeve's key"
_ROW_NUMBER = re.compile(r" in row \d+ \(counting from 0\)")


def by_subject(frame: Any, names: Names, covariates: list[str]) -> Any:
    """Return the frame's needed columns, with each subject's rows in one partition."""
    if not hasattr(frame, "npartitions"):
        raise TypeError(
            f"Expected a Dask data frame, not a {type(frame).__name__}. For data in memory, use loeve.fpca."
        )
    wanted = list(dict.fromkeys([*vars(names).values(), *covariates]))
    if frame.index.name in wanted and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    for name in wanted:
        pick(frame._meta, name)
    frame = frame[wanted].reset_index(drop=True)
    ids = frame[names.id]
    if str(ids.dtype) == "category":  # whose categories may differ between partitions
        frame = frame.assign(**{names.id: (ids := ids.astype(ids.dtype.categories.dtype if ids.cat.known else object))})
    if frame.npartitions == 1 or ids.dtype.kind in "iuf":
        return frame if frame.npartitions == 1 else frame.shuffle(names.id, ignore_index=True)
    # Ids that look alike go together, so that they get their warning.
    return frame.assign(**{_KEY: ids.astype("string").str.strip().str.lower()}).shuffle(_KEY, ignore_index=True)[wanted]


def curves_of(table: Any, names: Names) -> Curves:
    try:
        return Curves.from_frame(table, **vars(names))
    except ValueError as error:
        raise ValueError(_ROW_NUMBER.sub("", str(error))) from None  # which would count within a shuffled partition


def warn_once_of_each_kind(messages: list[str]) -> None:
    """Each partition reports on its own rows, so of messages that differ only in those, one will do."""
    kinds = [re.sub(r"[^A-Za-z]|'[^']*'", "", message)[-30:] for message in messages]
    for kind, message in dict(zip(kinds, messages, strict=True)).items():
        warn(message + f" {kinds.count(kind) - 1} other partitions have the like." * (kinds.count(kind) > 1))


@dataclass(frozen=True, eq=False)
class Piece:
    """One partition, checked."""

    curves: Curves
    covariates: dict[str, NDArray[Any]]  # of the subjects that have data
    warnings: list[str]

    @staticmethod
    def of(table: Any, names: Names, covariates: list[str]) -> "Piece":
        with collected_warnings() as warnings:
            warn_of_copied_rows(curves := curves_of(table, names))
        columns = per_subject(table, curves, "covariates", covariates, curves._has_data) if covariates else {}
        return Piece(curves, columns, warnings)

    def report(self) -> tuple[Extent, TimeAxis, list[str]]:
        return Extent.of(self.curves), self.curves._axis, self.warnings

    def distinct(self) -> dict[str, set[Any]]:
        return {name: distinct_values(values) for name, values in self.covariates.items()}

    def terms(self, coding: tuple[Covariate, ...]) -> Floats:
        return np.hstack([covariate.encode(self.covariates[covariate.name]) for covariate in coding])

    def triangle(self, coding: tuple[Covariate, ...]) -> "_Triangle":
        terms = self.terms(coding)
        return _Triangle.of(np.c_[np.ones(len(terms)), terms])

    def part(self, domain: Domain, design: Design | None, n_threads: int) -> Part:
        curves = self.curves
        rows = replace(curves._rows, time=curves._rows.time + (curves._axis.origin - domain.axis.origin))
        matrix = design.matrix(self.terms(design.covariates), curves) if design else None
        return replace(Part.of(curves.ids, Column(rows, domain), n_threads, matrix), keeps_rows=False)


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
    warn_once_of_each_kind([message for messages in warnings for message in messages])
    used = [place for place, extent in enumerate(extents) if extent.n_observations]
    axis = min((axes[place] for place in used), key=lambda own: own.origin, default=TimeAxis())
    for place in used:
        axis.check_same_kind(axes[place], f"Column {names.time!r}")
    shifts = [own.origin - axis.origin for own in axes]
    shifted = [
        replace(e, times=(e.times[0] + days, e.times[1] + days)) for e, days in zip(extents, shifts, strict=True)
    ]
    return Partitions(tuple(pieces.objects[place] for place in used)), sum(shifted[1:], shifted[0]), axis


def design_of(pieces: Partitions, n_subjects: int) -> Design:
    coding = tuple(describe_covariate(*item, n_subjects) for item in pieces.total(Piece.distinct).items())
    rows = pieces.total(Piece.triangle, coding).rows
    require_independent(coding, centred := rows[1:, 1:])
    return Design(coding, n_subjects, rows[0, 1:] / rows[0, 0], centred.T @ centred / n_subjects)
