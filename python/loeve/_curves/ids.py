"""Turns a column of ids into subject numbers."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Integers, warn
from .columns import Column, is_missing, read_column


def number_subjects(column: Column, warns: bool = True) -> tuple[NDArray[Any], Integers]:
    """Return the sorted distinct ids, and each row's place among them, or -1 where the id is missing."""
    cells = column.cells
    if cells.dtype.kind in "OUST":
        ids, subject = _number_objects(column)
        if warns:
            _warn_of_lookalikes(ids.tolist(), column.label)
    else:
        # Tables usually list a subject's rows together, and then only the first of each run needs sorting.
        starts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]][: len(cells)])
        ids, places = np.unique(cells[starts], return_inverse=True)
        known = ids == ids
        ids = ids[known]
        subject = np.repeat(np.where(known[places], places, -1), np.diff(starts, append=len(cells)))

    if ids.dtype.kind == "f" and len(ids) and np.abs(ids).max() >= 2.0 ** (np.finfo(ids.dtype).nmant + 1):
        raise ValueError(
            f"{column.label} holds floats as large as {np.abs(ids).max():.6g}, at which different ids round to the "
            "same number. Read the column as integers or text."
        )
    return ids, column.spread(subject.astype(np.int64, copy=False), -1)


def _number_objects(column: Column) -> tuple[NDArray[Any], Integers]:
    cells = column.cells.tolist()
    try:
        places = dict.fromkeys(cells, -1)
    except TypeError:
        raise TypeError(f"{column.label} must hold single numbers or text, not lists or the like.") from None
    # "NA" may be someone's initials, so among ids only blank text is missing.
    known = [id for id in places if (id.strip() if isinstance(id, str) else not is_missing(id))]
    all_numbers = all(isinstance(id, numbers.Real) for id in known)
    if all_numbers or set(map(type, known)) == {str}:
        known.sort()
    else:
        known.sort(key=lambda id: (0, id) if isinstance(id, numbers.Real) else (1, str(id), type(id).__name__))
    places.update(zip(known, range(len(known)), strict=True))

    ids = np.fromiter(known, object, len(known))
    if all_numbers and np.array(known).tolist() == known:
        ids = np.array(known)
    return ids, np.fromiter(map(places.__getitem__, cells), np.int64, len(cells))


def _warn_of_lookalikes(ids: list[Any], label: str) -> None:
    if not any(isinstance(id, str) for id in ids):
        return
    seen: dict[str, Any] = {}
    for id in ids:
        other = seen.setdefault(str(id).strip().casefold(), id)
        if other is not id:
            warn(
                f"{label} has both {other!r} and {id!r}. They are kept as two subjects; "
                "if they are one, make the ids equal first."
            )
            return


def find_subjects(ids: NDArray[Any], wanted: Column) -> Integers:
    """Return the place among `ids` of each wanted id."""
    distinct, which = number_subjects(wanted, warns=False)
    if (which < 0).any():
        raise ValueError(f"{wanted.label} has no id in row {(which < 0).argmax()} (counting from 0).")
    places = {id: place for place, id in enumerate(ids.tolist())}
    try:
        return np.array([places[id] for id in distinct.tolist()], np.int64)[which]
    except KeyError as error:
        known = f"Their ids look like {ids[:1].tolist()[0]!r}." if len(ids) else "They have no subjects."
        raise ValueError(f"The curves have no subject {error.args[0]!r}. {known}") from None


def find_pairs(ids: NDArray[Any], wanted: Any, n_times: int) -> Integers:
    """Return the subject of each of `n_times` times, from one id for all of them or one for each."""
    subject = find_subjects(ids, read_column([wanted] * n_times if np.isscalar(wanted) else wanted, "id"))
    if len(subject) != n_times:
        raise ValueError(f"id and time must come in pairs, but there are {len(subject)} and {n_times}.")
    return subject
