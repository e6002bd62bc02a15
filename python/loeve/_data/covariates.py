"""Covariates as the terms of a design matrix."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.messages import ColumnName, InputError, InputTypeError, Message, Option, Value
from .columns import is_from, is_single, objects, read_cells
from .curve_data import CurveData
from .ids import keys
from .numbers import as_numbers
from .per_subject import Factor, Values, per_subject
from .tables import pick

MAX_LEVELS = 1000
# A column that the others explain to within this share of its length is collinear with them.
_COLLINEAR = 1e-7


@dataclass(frozen=True)
class Covariate:
    name: str
    levels: tuple[Any, ...] | None  # of a factor; the first is the baseline
    changes: bool = False  # from row to row

    @property
    def terms(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}[{level}]" for level in self.levels[1:]]

    @property
    def label(self) -> Message:
        return Message("The covariate ", ColumnName(self.name))

    def encode(self, values: Values) -> Floats:
        if not len(values):
            return np.empty((0, len(self.terms)))
        if self.levels is None:
            if isinstance(values, Factor):
                raise InputTypeError(self.label, " must be numbers, as in training.")
            return values[:, None]
        if not isinstance(values, Factor):
            if isinstance(self.levels[0], str):
                raise InputTypeError(self.label, " must be text, as in training.")
            distinct, codes = np.unique(values, return_inverse=True)
            values = Factor(distinct.tolist(), codes)
        return np.eye(len(self.levels))[self.places(values.levels)[values.codes], 1:]

    def places(self, levels: list[Any]) -> Any:
        """Match each level by its value, or else by its text."""
        own = self.levels or ()
        by_value = {key: place for place, key in enumerate(keys(objects(own)))}
        by_text = {str(level): place for place, level in enumerate(own)}
        places = []
        for level, key in zip(levels, keys(objects(levels)), strict=True):
            is_whole = isinstance(level, float) and level.is_integer()
            place = by_value.get(key, by_text.get(str(level), by_text.get(f"{level:.0f}") if is_whole else None))
            if place is None:
                raise InputError(self.label, " has the level ", Value(level), ", which training did not have.")
            places.append(place)
        return np.array(places)


def levels_of(covariates: Sequence[Covariate]) -> dict[str, tuple[Any, ...]]:
    return {covariate.name: covariate.levels for covariate in covariates if covariate.levels is not None}


def distinct_values(values: Values) -> list[Any]:
    """Return a factor's levels, or else the least and the greatest number."""
    if isinstance(values, Factor):
        return values.levels
    return sorted({values.min(), values.max()}) if len(values) else []


def describe_covariate(name: str, distinct: Sequence[Any], is_factor: bool, n_subjects: float) -> Covariate:
    covariate = Covariate(name, tuple(map(_storable, distinct)) if is_factor else None)
    if len(distinct) < 2:
        raise InputError(covariate.label, " is the same for every subject. Leave it out.")
    if is_factor and len(distinct) > min(MAX_LEVELS, max(n_subjects // 2, 2)):
        example = Value(distinct[-1])
        raise InputError(covariate.label, f" has {len(distinct)} levels, such as ", example, ". Should it be numbers?")
    return covariate


def _storable(level: Any) -> Any:
    """A file holds text, numbers and dates. Any other level, such as an interval, is known by its text."""
    if is_from("pandas", level, "Timestamp"):
        return level.to_pydatetime(warn=False)
    if isinstance(level, np.datetime64):
        moment = level.astype("M8[us]").item()
        return moment if moment.time() != dt.time() else moment.date()
    level = level.item() if isinstance(level, np.number | np.bool_) else level
    return level if isinstance(level, int | float | dt.date) else str(level)


def require_independent(covariates: tuple[Covariate, ...], centred: Floats) -> None:
    """`centred` has the products of the centred terms, though perhaps fewer rows."""
    terms = [term for covariate in covariates for term in covariate.terms]
    if len(set(terms)) < len(terms):
        raise InputError(f"The covariates' names {terms} repeat. Rename one.")
    left = np.r_[np.abs(np.linalg.qr(centred / np.linalg.norm(centred, axis=0))[1].diagonal()), np.zeros(len(terms))]
    if (left[: len(terms)] < _COLLINEAR).any():
        place = int(np.argmax(left < _COLLINEAR))
        others = f" is collinear with {terms[:place]!r:.200}. Leave one out."
        raise InputError("The covariate ", ColumnName(terms[place]), others)


def learn_covariates(data: Any, curves: CurveData) -> tuple[tuple[Covariate, ...], Floats]:
    """Return the coding of an outcome's covariates, and their design matrix without an intercept."""
    columns = {} if data is None else per_subject(data, curves, "covariates")
    covariates = tuple(
        describe_covariate(name, distinct_values(values), isinstance(values, Factor), len(curves))
        for name, values in columns.items()
    )
    design = np.hstack([np.empty((len(curves), 0)), *(each.encode(columns[each.name]) for each in covariates)])
    if covariates:
        require_independent(covariates, design - design.mean(axis=0))
    return covariates, design


def require_columns(names: list[str], data: Any, columns: Collection[str]) -> None:
    """`names` are a fit's covariates, and `columns` what was found in the data."""
    if data is None and names:
        raise InputError(f"The fit has the covariates {names}, so pass ", Option("covariates"), "=.")
    if data is not None and not names:
        raise InputError("The fit has no ", Option("covariates"), ".")
    for name in names:
        if name not in columns:
            raise InputError(Option("covariates"), " lacks ", ColumnName(name), ".")


def encode_settings(covariates: tuple[Covariate, ...], settings: Any) -> Floats:
    """Return the terms for one value of each covariate, with shape (p,), or for a table of them, with shape (n, p)."""
    columns = pick(settings, [covariate.name for covariate in covariates])
    blocks = []
    for covariate in covariates:
        column = read_cells(columns[covariate.name], covariate.label)
        values = as_numbers(column) if covariate.levels is None else Factor.of(column)
        if (values.codes < 0).any() if isinstance(values, Factor) else np.isnan(values).any():
            raise InputError(column.label, " has a missing value.")
        blocks.append(covariate.encode(values))
    lengths = {len(block) for block in blocks} - {1} or {1}
    if len(lengths) > 1:
        raise InputError(f"The covariates have {sorted(lengths)} values. Give each the same number, or one.")
    terms = np.hstack([np.broadcast_to(block, (max(lengths), block.shape[1])) for block in blocks])
    return terms[0] if all(map(is_single, columns.values())) else terms


def numbers_among(covariates: Sequence[Covariate]) -> dict[int, str]:
    """Return the names of those that are no factors, by their columns in the design matrix."""
    owners = [covariate for covariate in covariates for _ in covariate.terms]
    return {place: covariate.name for place, covariate in enumerate(owners) if not covariate.levels}
