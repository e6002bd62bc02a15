"""Tells a stuck sensor, which repeats its last reading, from curves that really stand still."""

import numpy as np

from ..._base.checks import Floats, Integers
from ..._data.ranked import Ranked
from ..._model.screening import STUCK_REPEATS, repeats_in_run
from ..shards import Shard, Shards
from .copies import Ties

_FEWEST_ROWS = 2 * STUCK_REPEATS  # One short run does little harm, and may be real.
_MOST_ROWS = 0.2
_RARE_TIES = 0.1  # of the other moves to a later time
_SEVERAL_REPEATS = 3
_DISTINCT = 0.75  # of the long runs' values


def shows_stuck_runs(shards: Shards, ties: Ties, values: Ranked) -> bool:
    """Values that really stand still, as prices do, have more short runs than long ones. Those at a floor or a ceiling
    share their value."""
    if not _FEWEST_ROWS <= ties.n_stays < (_MOST_ROWS + _RARE_TIES) * ties.n_moves:
        return False
    runs = shards.map(_with_repeats)
    n_long, n_short, n_stuck = runs.total(_counts)
    are_other_ties_rare = ties.n_stays - n_stuck <= _RARE_TIES * ties.n_moves
    if not (n_long > n_short and _FEWEST_ROWS <= n_stuck <= _MOST_ROWS * values.n and are_other_ties_rare):
        return False
    held = runs.ranked(_held_values).values
    is_plateau = np.isin(held, [0, *values.quantiles([0, 1])]).any() or len(np.unique(held)) < _DISTINCT * len(held)
    return not is_plateau


def _with_repeats(shard: Shard) -> Shard:
    """Each run's first repeat carries how many there are."""
    rows, _ = shard.marker.rows.as_recorded()
    repeats = repeats_in_run(rows)
    return shard.with_rows(rows.carrying(repeats=np.where(np.diff(repeats, prepend=0) > 0, repeats, 0)))


def _counts(shard: Shard) -> Integers:
    repeats = shard.marker.rows.columns["repeats"]
    long = repeats[repeats >= STUCK_REPEATS]
    return np.array([len(long), np.count_nonzero(repeats >= _SEVERAL_REPEATS) - len(long), long.sum()])


def _held_values(shard: Shard) -> Floats:
    rows = shard.marker.rows
    return rows.value[rows.columns["repeats"] >= STUCK_REPEATS]
