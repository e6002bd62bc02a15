"""A column of values, with what qualifies each: its censoring, its number of trials, or its exposure."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Floats
from .._base.foreign import as_data, as_option, is_from_r
from .._base.messages import InputError, Option, Row, Value
from .columns import Column, is_missing, is_single, objects, read_cells
from .numbers import as_matrix, as_number, as_numbers

_CENSORED_TEXT = re.compile(r"\s*(?:([<≤])|[>≥])\s*=?(.+)")
_SIDES = {"below": -1, "above": 1}
_ANSWERS = dict.fromkeys(["no", "n", "false", "absent"], 0) | dict.fromkeys(["yes", "y", "true", "present"], 1)
_FEW_LIMITS = 3  # More distinct values than this are hardly all limits.


class Values(NamedTuple):
    numbers: Floats  # a censored row has its limit
    columns: dict[str, Floats]  # any of "side", which is -1 below a limit and 1 above, "trials" and "exposure"
    categories: tuple[str, ...] | None  # if they are ordered. Unless they are numbers, these count as 1, 2, ...


def read_values(column: Column, options: dict[str, Any]) -> Values:
    """`options` has below, above, trials and exposure: each None, one number, or a column."""
    column = _with_answers_as_numbers(column)
    categories = _labels(column)
    if categories:
        places = {level: place + 1 for place, level in enumerate(column.levels or ())}
        column = replace(column, cells=np.array([places.get(cell, np.nan) for cell in column.cells.tolist()], float))
    return _qualified(*_numbers_and_sides(column), options, categories)


def _qualified(
    numbers: Floats, side: Floats | None, given: dict[str, Any], categories: tuple[str, ...] | None
) -> Values:
    options = {name: as_qualifier(option) for name, option in given.items() if as_data(option) is not None}
    for name in sorted(_SIDES.keys() & options.keys()):
        numbers, side = _censored(numbers, np.zeros(len(numbers)) if side is None else side, name, options[name])
    columns = {} if side is None or not side.any() else {"side": side}
    for name in {"trials", "exposure"} & options.keys():
        columns[name] = _sizes(numbers, name, options[name])
        numbers = np.where(columns[name] == 0, np.nan, numbers)  # nothing was observed
    if len(columns) > 1:
        raise InputError(
            "Values can be censored, or have ",
            Option("trials"),
            ", or have an ",
            Option("exposure"),
            ". These have two.",
        )
    return Values(numbers, columns, categories)


def read_grid_values(data: Any, options: dict[str, Any]) -> tuple[Floats, Values]:
    """Return a matrix of values, and the same read row by row. The options are numbers or matrices."""
    sides = []

    def read(column: Column) -> Floats:
        numbers, side = _numbers_and_sides(column)
        sides.append(np.zeros(len(numbers)) if side is None else side)
        return numbers

    matrix = as_matrix(data, "values", copy=True, read=read)
    flat = {}
    for name, given in options.items():
        option = as_qualifier(given)
        if not is_single(option):
            option = as_matrix(option, name)
            if option.shape != matrix.shape:
                raise InputError(Option(name), f" has shape {option.shape}, and the values have {matrix.shape}.")
            option = option.ravel()
        flat[name] = option
    values = _qualified(matrix.ravel(), np.transpose(sides).ravel() if sides else None, flat, None)
    return values.numbers.reshape(matrix.shape), values


def as_qualifier(option: Any) -> Any:
    return as_option(option) if is_from_r(option) and len(option) == 1 else as_data(option)


def _with_answers_as_numbers(column: Column) -> Column:
    """Text that is all "no" and "yes", or the like, is 0 and 1."""
    if column.cells.dtype.kind not in "OUT":
        return column
    first = next((cell for cell in column.cells if not is_missing(cell)), "")
    if str(first).strip().casefold() not in _ANSWERS or len(column.levels or ()) > 2:
        return column
    cells = [
        np.nan if is_missing(cell) else _ANSWERS.get(str(cell).strip().casefold()) for cell in column.cells.tolist()
    ]
    return column if None in cells else Column(column.label, np.array(cells, float), column.codes)


def _labels(column: Column) -> tuple[str, ...] | None:
    if not column.is_ordered or not column.levels:
        return None
    numbers = [as_number(level) for level in column.levels]
    are_numbers = None not in numbers and (np.diff(np.array(numbers)) > 0).all()
    return () if are_numbers else tuple(map(str, column.levels))


def _numbers_and_sides(column: Column) -> tuple[Floats, Floats | None]:
    """Text such as "<0.1" is a limit."""
    if column.cells.dtype.kind not in "OUT":
        return as_numbers(column), None
    cells = column.cells.tolist()
    side = np.zeros(len(cells))
    for place, cell in enumerate(cells):
        match = _CENSORED_TEXT.fullmatch(cell) if isinstance(cell, str) else None
        limit = as_number(match[2]) if match else None
        if match and limit is not None and np.isfinite(limit):
            cells[place] = limit
            side[place] = -1 if match[1] else 1
    return as_numbers(replace(column, cells=objects(cells))), column.by_row(side, 0)


def _for_each_row(option: Any, name: str, n_rows: int) -> Floats:
    cells = as_numbers(read_cells(option, Option(name)))
    if not is_single(option) and len(cells) != n_rows:
        raise InputError(Option(name), f" has {len(cells)} entries, and there are {n_rows} values.")
    return np.broadcast_to(cells, n_rows)


def _censored(numbers: Floats, side: Floats, name: str, option: Any) -> tuple[Floats, Floats]:
    """The option is one limit, a limit for each row, or a flag for each row whose value is its limit."""
    if isinstance(option, bool | np.bool_):
        raise InputError(Option(name), " must be a limit, or a flag for each row, and not ", Value(option), ".")
    cells = _for_each_row(option, name, len(numbers))
    if not is_single(option) and np.isin(cells[~np.isnan(cells)], [0, 1]).all():
        stops_at_zero = np.fmax.reduce(_SIDES[name] * numbers, initial=-np.inf) == 0
        if np.all(cells == 0) and stops_at_zero and read_cells(option, name).cells.dtype.kind == "f":
            problem = " is 0.0 in every row, which flags no value. For a limit of 0, pass "
            raise InputError(Option(name), problem, Option(name), "=0. For flags, pass booleans.")
        is_censored = cells == 1
        if is_censored.all() and len(np.unique(numbers)) > _FEW_LIMITS:
            problem = " is 1 or true in every row, which flags every value as censored. For a limit of 1, pass "
            raise InputError(Option(name), problem, Option(name), "=1.")
        lacks_limit = is_censored & np.isnan(numbers)
        if lacks_limit.any():
            row = Row(int(lacks_limit.argmax()))
            raise InputError(Option(name), " flags a missing value", row, ". Give such rows their limit as the value.")
    else:
        is_censored = _SIDES[name] * (numbers - cells) >= 0
        numbers = np.where(is_censored, cells, numbers)
    is_both = is_censored & (side == -_SIDES[name])
    if is_both.any():
        raise InputError("The value", Row(int(is_both.argmax())), " is censored both from below and from above.")
    return numbers, np.where(is_censored, _SIDES[name], side)


def _sizes(numbers: Floats, name: str, option: Any) -> Floats:
    sizes = _for_each_row(option, name, len(numbers))
    is_valid = (sizes > 0) | ((sizes == 0) & (numbers == 0))
    if name == "trials":
        is_valid &= sizes == np.round(sizes)
    is_wrong = ~is_valid & ~np.isnan(numbers)
    if is_wrong.any():
        row = int(is_wrong.argmax())
        wanted = "a whole number above 0" if name == "trials" else "above 0"
        raise InputError(Option(name), " is ", Value(sizes[row]), Row(row), f", and must be {wanted}.")
    return sizes
