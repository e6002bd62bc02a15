"""The covariates of a fit to curves, of which some may change within a subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._base.messages import ColumnName, InputError, Option
from .columns import is_single
from .covariates import Covariate, describe_covariate, distinct_values, encode_settings, require_columns
from .curve_data import CurveData
from .per_subject import Changing, Factor, Values, per_subject_or_visit
from .tables import column_names

_ROUNDING = 8  # units in a time's last place

CovariateColumns = dict[str, Values | Changing]


@dataclass(frozen=True, eq=False)
class _Steps:
    """One covariate's terms. Each holds from its time on, and a subject's first holds before that too."""

    keys: NDArray[Any]  # subject + i time, which NumPy sorts by both
    terms: Floats

    def at(self, subject: Integers, time: Floats) -> Floats:
        asked = subject + 1j * (time + _ROUNDING * np.spacing(np.abs(time)))
        first = np.searchsorted(self.keys.real, subject)
        return self.terms[np.maximum(np.searchsorted(self.keys, asked, "right") - 1, first)]


@dataclass(frozen=True, eq=False)
class Terms:
    """Subjects' rows of the design matrix. The covariates that change come last. Dates count from 1970 here."""

    constant: Floats
    steps: tuple[_Steps, ...] = ()

    @staticmethod
    def of(coding: Sequence[Covariate], columns: CovariateColumns, among: NDArray[np.bool_]) -> "Terms":
        """The columns are of the subjects that `among` picks. The others' terms are 0."""
        blocks = [np.empty((among.sum(), 0))]
        steps = []
        for covariate in coding:
            column = columns[covariate.name]
            if isinstance(column, Changing):
                steps.append(_Steps(column.subject + 1j * column.time, covariate.encode(column.values)))
            elif covariate.changes:
                steps.append(_Steps(np.flatnonzero(among) + 0j, covariate.encode(column)))
            else:
                blocks.append(covariate.encode(column))
        constant = np.zeros((len(among), sum(block.shape[1] for block in blocks)))
        constant[among] = np.hstack(blocks)
        return Terms(constant, tuple(steps))

    def changing_at(self, subject: Integers, time: Floats) -> Floats:
        """The arguments are broadcast together, and the terms run along a new last axis."""
        return np.concatenate([steps.at(subject, time) for steps in self.steps], axis=-1)

    def of_rows(self, curves: CurveData) -> Floats:
        return self.changing_at(curves.rows.subject, curves.rows.time + curves.axis.origin)

    def attached(self, curves: CurveData, centre: Floats, scale: Any = 1) -> CurveData:
        """Return the curves with the "terms" that change in each row. `centre` and `scale` are for all the terms."""
        if not self.steps:
            return curves
        own = slice(self.constant.shape[1], None)
        terms = (self.of_rows(curves) - centre[own]) / np.broadcast_to(scale, centre.shape)[own]
        return replace(curves, stored=curves.stored.whole().carrying(terms=terms))

    def triangle(self, markers: Sequence[CurveData], among: NDArray[np.bool_], weights: Floats | None) -> Floats:
        """Return R of the weighted design's QR. It has a row for each subject, or if terms change each visit."""
        subject = np.concatenate([curves.rows.subject for curves in markers]) if self.steps else np.flatnonzero(among)
        matrix = np.c_[np.ones(len(subject)), self.constant[subject]]
        if self.steps:
            matrix = np.c_[matrix, np.vstack([self.of_rows(curves) for curves in markers])]
        return np.asarray(np.linalg.qr(matrix if weights is None else np.sqrt(weights)[subject, None] * matrix, "r"))


def read_covariates(
    data: Any, curves: CurveData, among: NDArray[np.bool_], wanted: Sequence[str] | None
) -> CovariateColumns:
    columns = per_subject_or_visit(data, curves, wanted, among, may_change=wanted)
    if isinstance(columns.get(curves.names.value), Changing):
        raise InputError(
            ColumnName(curves.names.value), " is the value itself. Leave it out of ", Option("covariates"), "."
        )
    return columns


def distinct_in(column: Values | Changing) -> tuple[list[Any], bool, bool]:
    """Return its distinct values, whether they are a factor's, and whether it changes."""
    values = column.values if isinstance(column, Changing) else column
    return distinct_values(values), isinstance(values, Factor), isinstance(column, Changing)


def coding_of(distinct: Mapping[str, tuple[list[Any], bool, bool]], n_subjects: int) -> tuple[Covariate, ...]:
    covariates = (
        replace(describe_covariate(name, values, is_factor, np.inf if changes else n_subjects), changes=changes)
        for name, (values, is_factor, changes) in distinct.items()
    )
    return tuple(sorted(covariates, key=lambda covariate: covariate.changes))


def apply_coding(
    coding: tuple[Covariate, ...], data: Any, curves: CurveData, among: NDArray[np.bool_] | None = None
) -> Terms:
    """`data` may also be one setting, such as {"sex": "m"}, which then holds for every subject."""
    among = np.ones(len(curves), bool) if among is None else among
    names = [covariate.name for covariate in coding]
    if _is_setting(data, names, curves):
        terms = np.tile(encode_settings(coding, data), (len(curves), 1))
        constant, changing = np.hsplit(terms, [sum(len(each.terms) for each in coding if not each.changes)])
        return Terms(constant, (_Steps(np.arange(len(curves)) + 0j, changing),) if changing.shape[1] else ())
    changing_names = [covariate.name for covariate in coding if covariate.changes]
    columns = {} if data is None or not names else per_subject_or_visit(data, curves, names, among, changing_names)
    require_columns(names, data, columns)
    return Terms.of(coding, columns, among)


def _is_setting(data: Any, names: list[str], curves: CurveData) -> bool:
    """In R, one value is a vector of length 1."""
    keys = set(column_names(data) or ()) if isinstance(data, Mapping) else set()
    if not names or not keys >= set(names) or keys & set(curves.names.ids):
        return False
    cells = (data[name] for name in names)
    return all(is_single(cell) or (len(cell) == 1 and not hasattr(cell, "keys")) for cell in cells)
