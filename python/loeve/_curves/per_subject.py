"""Outcomes and covariates: values that each subject has one of. They are matched by id, never by position."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats
from .columns import Column, as_numbers, column_names, is_missing, pick, read_column
from .curves import Curves
from .ids import number_subjects

MAX_LEVELS = 1000
# A column that the others explain to within this share of its length is collinear with them.
_COLLINEAR = 1e-7


def per_subject(
    data: Any, curves: Curves, label: str, wanted: Collection[str] | None = None, among: Any = slice(None)
) -> dict[str, NDArray[Any]]:
    """Return named columns with an entry for each of the curves' subjects: floats, or objects for a factor.

    Only the `wanted` columns are read, and only the subjects that `among` picks need an entry and get one.
    """
    return {
        name: _match(ids, column, curves, among, label if name == label else f"{name!r} in {label}")
        for name, (ids, column) in _columns(data, curves, label).items()
        if wanted is None or name in wanted
    }


def _columns(data: Any, curves: Curves, label: str) -> dict[str, tuple[Any, Any]]:
    """Return each column of any layout with its ids."""
    id_name = curves._names.id
    names = column_names(data)
    if names is not None and id_name in map(str, names):
        key = next(name for name in names if str(name) == id_name)
        return {str(name): (data[key], data[name]) for name in names if name != key}
    if hasattr(data, "iloc"):
        columns = {label if data.name is None else data.name: data} if names is None else {n: data[n] for n in names}
        return {str(name): (data.index, column) for name, column in columns.items()}
    if isinstance(data, Mapping):
        first = next(iter(data.values()), None)
        if isinstance(first, str) or not hasattr(first, "__len__"):
            return {label: (list(data), list(data.values()))}
        if isinstance(first, Mapping) and not set(data).isdisjoint(curves.ids.tolist()):
            return _columns({name: {id: row.get(name) for id, row in data.items()} for name in first}, curves, label)
        return {str(name): only(_columns(column, curves, repr(name)), repr(name)) for name, column in data.items()}

    if not curves._is_in_given_order:
        raise TypeError(
            f"{label} must say which subject each value belongs to, since a long table's subjects are sorted. "
            f"Pass a dict by id, a pandas Series indexed by id, or a table with the column {id_name!r}."
        )
    if names is None and np.ndim(data) == 2:
        data = {f"x{j + 1}": column for j, column in enumerate(np.transpose(data))}
        return _columns(data, curves, label)
    columns = {label: data} if names is None else {name: data[name] for name in names}
    return {str(name): (curves.ids, column) for name, column in columns.items()}


def only(columns: dict[str, Any], label: str) -> Any:
    if len(columns) != 1:
        raise ValueError(f"{label} must have one column besides the id, but has {list(columns)!r:.200}.")
    return next(iter(columns.values()))


class _Level(str):
    """A factor's level, which knows its place: as its type declares it, or else by number and then by text."""

    place: float

    @staticmethod
    def of(text: str, ranks: dict[str, int]) -> "_Level":
        level = _Level(text)
        level.place = ranks.get(text, float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else np.inf)
        return level


def _declared_levels(data: Any) -> Any:
    dtype = getattr(data, "dtype", None)
    return dtype.categories if dtype is not None and str(dtype).startswith(("category", "Enum")) else ()


def _is_factor(data: Any, column: Column) -> bool:
    is_categorical = any(word in str(getattr(data, "dtype", "")).lower() for word in ("categor", "enum"))
    return is_categorical or (
        column.cells.dtype.kind in "OUT"
        and any(isinstance(cell, str) and not is_missing(cell) for cell in column.cells)
    )


def _match(id_data: Any, data: Any, curves: Curves, among: Any, label: str) -> NDArray[Any]:
    ids, which = number_subjects(read_column(id_data, f"The id of {label}"), warns=False)
    column, levels = read_column(data, label), None
    if len(column) != len(which):
        raise ValueError(f"{label} has {len(column)} values for {len(which)} ids.")
    if _is_factor(data, column):
        levels, codes = number_subjects(column)
        values = np.where(codes < 0, np.nan, codes)
    else:
        values = as_numbers(column)

    places = {id: place for place, id in enumerate(curves.ids.tolist())}
    subject = np.array([*(places.get(id, -1) for id in ids.tolist()), -1])[which]
    known = (subject >= 0) & ~np.isnan(values)
    subject, values, matched = subject[known], values[known], np.full(len(curves), np.nan)
    matched[subject] = values

    def shown(value: float) -> Any:
        return float(value) if levels is None else levels.tolist()[int(value)]

    if (differs := matched[subject] != values).any():
        row = differs.argmax()
        raise ValueError(
            f"{label} varies within subject {curves.ids.tolist()[subject[row]]!r}: it is both {shown(values[row])!r} "
            f"and {shown(matched[subject[row]])!r}. Give one value for each subject, such as the first."
        )
    matched = matched[among]
    if (absent := np.flatnonzero(np.isnan(matched))).size:
        others = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
        raise ValueError(
            f"{label} is missing for subject {curves.ids[among].tolist()[absent[0]]!r}{others}. "
            "Supply it, or leave those subjects out with curves.select."
        )
    if levels is None:
        return matched
    ranks = {str(level): rank for rank, level in enumerate(_declared_levels(data))}
    return np.array([_Level.of(str(level), ranks) for level in levels.tolist()], object)[matched.astype(int)]


@dataclass(frozen=True)
class Covariate:
    name: str
    levels: tuple[str, ...] | None  # of a factor; the first is the baseline

    @property
    def terms(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}[{level}]" for level in self.levels[1:]]

    def encode(self, values: NDArray[Any]) -> Floats:
        if len(values) and (values.dtype == object) != (self.levels is not None):
            raise TypeError(
                f"The covariate {self.name!r} must be {'text' if self.levels else 'numbers'}, as in training."
            )
        if self.levels is None:
            return values[:, None]
        if unseen := set(values) - set(self.levels):
            raise ValueError(f"The covariate {self.name!r} has the level {min(unseen)!r}, which training did not have.")
        return (values[:, None] == np.array(self.levels[1:], object)).astype(float)


def describe_covariate(name: str, distinct: Collection[Any], n_subjects: int) -> Covariate:
    """`distinct` has a factor's levels, or else any different numbers that there are."""
    if len(distinct) < 2:
        raise ValueError(f"The covariate {name!r} is the same for every subject. Leave it out.")
    if not isinstance(next(iter(distinct)), str):
        return Covariate(name, None)
    levels = tuple(map(str, sorted(distinct, key=lambda level: (level.place, level))))
    if len(levels) > min(MAX_LEVELS, max(n_subjects // 2, 2)):
        raise ValueError(
            f"The covariate {name!r} has {len(levels)} levels, such as {levels[-1]!r}. Should it be numbers?"
        )
    return Covariate(name, levels)


def distinct_values(values: NDArray[Any]) -> set[Any]:
    return set(values) if values.dtype == object or not len(values) else {values.min(), values.max()}


def require_independent(covariates: tuple[Covariate, ...], centred: Floats) -> None:
    """`centred` has the products of the centred terms, though perhaps fewer rows."""
    terms = [term for covariate in covariates for term in covariate.terms]
    if len(set(terms)) < len(terms):
        raise ValueError(f"The covariates' names {terms} repeat. Rename one.")
    left = np.r_[np.abs(np.linalg.qr(centred / np.linalg.norm(centred, axis=0))[1].diagonal()), np.zeros(len(terms))]
    if (left[: len(terms)] < _COLLINEAR).any():
        place = int(np.argmax(left < _COLLINEAR))
        raise ValueError(f"The covariate {terms[place]!r} is collinear with {terms[:place]!r:.200}. Leave one out.")


def learn_covariates(
    data: Any, curves: Curves, among: Any = slice(None), wanted: list[str] | None = None
) -> tuple[tuple[Covariate, ...], Floats]:
    """Return the covariates' coding, and their design matrix without an intercept."""
    columns, n = {} if data is None else per_subject(data, curves, "covariates", wanted, among), len(curves.ids[among])
    covariates = tuple(describe_covariate(name, distinct_values(values), n) for name, values in columns.items())
    design = np.hstack([np.empty((n, 0)), *(covariate.encode(columns[covariate.name]) for covariate in covariates)])
    if covariates:
        require_independent(covariates, design - design.mean(axis=0))
    return covariates, design


def apply_covariates(covariates: tuple[Covariate, ...], data: Any, curves: Curves, among: Any = slice(None)) -> Floats:
    names = [covariate.name for covariate in covariates]
    if (data is None) == bool(names):
        raise ValueError(
            f"The fit has the covariates {names}, so pass covariates=." if names else "The fit has no covariates."
        )
    columns = {} if data is None else per_subject(data, curves, "covariates", names, among)
    if absent := [name for name in names if name not in columns]:
        raise ValueError(f"covariates lacks {absent[0]!r}.")
    return np.hstack([np.empty((len(curves.ids[among]), 0)), *(c.encode(columns[c.name]) for c in covariates)])


def encode_settings(covariates: tuple[Covariate, ...], settings: Any) -> Floats:
    """Return the terms for one value of each covariate, with shape (p,), or for a table of them, with shape (n, p)."""
    columns = {covariate: pick(settings, covariate.name) for covariate in covariates}
    blocks = []
    for covariate, cells in columns.items():
        column = read_column([cells] if np.ndim(cells) == 0 else cells, f"The covariate {covariate.name!r}")
        if column.present is not None or (covariate.levels is None and any(map(is_missing, column.cells))):
            raise ValueError(f"{column.label} has a missing value.")
        levels = np.array([str(cell) for cell in column.cells.tolist()], object)
        blocks.append(covariate.encode(as_numbers(column) if covariate.levels is None else levels))
    lengths = {len(block) for block in blocks} - {1} or {1}
    if len(lengths) > 1:
        raise ValueError(f"The covariates have {sorted(lengths)} values. Give each the same number, or one.")
    terms = np.hstack([np.broadcast_to(block, (max(lengths), block.shape[1])) for block in blocks])
    return terms[0] if all(np.ndim(cells) == 0 for cells in columns.values()) else terms
