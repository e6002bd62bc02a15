"""Refuses a covariate with a cell that lies apart from all the others."""

import numpy as np

from ..._base.checks import Floats, Integers
from ..._base.messages import ColumnName, Message, Value
from ..._data.columns import items
from ..._data.covariates import numbers_among
from ..._data.far_cells import far_bounds, refuse_cell
from ..._data.ranked import Ranked
from ..._model.effects import Design
from ..shards import Shard, Shards


def refuse_far_covariates(shards: Shards, design: Design) -> None:
    for place, name in numbers_among(design.covariates).items():
        terms = shards.ranked(_terms, place)
        given = design.as_given(place, terms.values)
        bounds = (np.array(far_bounds(Ranked(terms.n, given))) - design.centre[place]) / design.scale[place]
        cells = shards.total(_cells_outside, place, bounds) if np.isfinite(bounds).any() else ()
        if cells:
            id, term = cells[0]
            refuse_cell(
                ColumnName(name),
                float(design.as_given(place, np.array(term))),
                Message(" for subject ", Value(id)),
                len(cells),
            )


def _cells(shard: Shard, place: int) -> tuple[Integers, Floats]:
    """Return the subjects and a term's values: one for each subject, or for each row if it changes."""
    rows = shard.marker.rows
    n_constant = shard.covariates.shape[1]
    if place >= n_constant:
        return rows.subject, rows.terms[:, place - n_constant]
    subjects = np.flatnonzero(np.diff(rows.offsets))
    return subjects, shard.covariates[subjects, place]


def _terms(shard: Shard, place: int) -> Floats:
    return _cells(shard, place)[1]


def _cells_outside(shard: Shard, place: int, bounds: Floats) -> tuple[tuple[object, float], ...]:
    subjects, terms = _cells(shard, place)
    is_outside = (terms < bounds[0]) | (terms > bounds[1])
    return tuple(zip(items(shard.ids[subjects[is_outside]]), terms[is_outside], strict=True))
