"""Refuses a covariate with a cell that lies apart from all the others."""

import numpy as np

from ..._base.checks import Floats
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


def _terms(shard: Shard, place: int) -> Floats:
    return shard.covariates[np.diff(shard.marker.rows.offsets) > 0, place]


def _cells_outside(shard: Shard, place: int, bounds: Floats) -> tuple[tuple[object, float], ...]:
    terms = _terms(shard, place)
    is_outside = (terms < bounds[0]) | (terms > bounds[1])
    ids = shard.ids[np.diff(shard.marker.rows.offsets) > 0]
    return tuple(zip(items(ids[is_outside]), terms[is_outside], strict=True))
