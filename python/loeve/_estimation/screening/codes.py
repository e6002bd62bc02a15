"""Finds codes for missing values: exact values that recur, apart from the rest, where no other visit points."""

import numpy as np

from ..._base.checks import Floats, Integers
from ..._data.code_values import Candidate, candidates
from ..._data.ranked import Ranked
from ..._model.screening import follows_own_row
from ..shards import Shard, Shards
from .company import count_by_bin

_FEWEST = 3
_NEARLY_ALL = 0.9
# By chance a tenth of its neighbours are in the rest's nearest tenth. It is foretold if this share are, or for a
# value that is not apart the second.
_FORETOLD = 0.5
_HINTED = 0.25
_SUDDEN = 6  # times the mean step between visits


def codes_among(shards: Shards, values: Ranked) -> Floats:
    codes = [each.value for each in candidates(values) if _is_code(each, *shards.total(_company, each))]
    others = values.values[~np.isin(values.values, codes)]
    if _has_lone_zero(others):
        zero = Candidate(
            0.0, -1, high=-np.quantile(others[others > 0], 0.1), is_apart=True, is_negative=False, is_absurd=False
        )
        (n_falls, falls), (n_steps, steps) = shards.total(_falls_and_steps, np.array(codes))
        if falls * n_steps > _SUDDEN * steps * n_falls and _is_code(zero, *shards.total(_company, zero)):
            codes.append(0.0)
    return np.array(codes)


def _has_lone_zero(table: Floats) -> bool:
    """Whether 0 recurs among positive values that stop short of it, unlike counts. It is then near their range, but may
    be far from each subject's curve."""
    positive = np.unique(table[table > 0])
    is_common = _FEWEST <= np.count_nonzero(table == 0) < len(positive)
    return bool(is_common and table[0] == 0 and positive[0] > 2 * np.diff(positive).min())


def _falls_and_steps(shard: Shard, codes: Floats) -> Floats:
    """Return the number and the total size of the changes to or from 0, and of those between positive values."""
    rows = shard.marker.rows
    rows = rows.where(~np.isin(rows.value, codes))
    changes = np.abs(np.diff(rows.value))
    n_zeros = np.convolve(rows.value == 0, [1, 1])[1:-1] if len(changes) else changes
    chosen = (changes[follows_own_row(rows)[1:] & (n_zeros == count)] for count in (1, 0))
    return np.array([[len(each), each.sum()] for each in chosen])


def _company(shard: Shard, candidate: Candidate) -> list[Integers]:
    """Return what `_is_code` takes."""
    rows = shard.marker.rows
    is_equal = rows.value == candidate.value
    edges = np.flatnonzero(follows_own_row(rows)[1:] & (is_equal[1:] != is_equal[:-1]))
    neighbours = rows.value[edges + is_equal[edges]]
    subject = rows.subject
    has_other = np.bincount(subject, ~is_equal, len(rows.offsets) - 1) > 0
    flags = is_equal & has_other[subject], candidate.sign * neighbours >= candidate.high
    u = shard.marker.domain.to_unit(rows.time)
    return [count_by_bin(u[is_equal]), count_by_bin(u), np.array([*map(np.count_nonzero, flags), len(neighbours)])]


def _is_code(candidate: Candidate, equal_by_time: Integers, rows_by_time: Integers, counts: Integers) -> bool:
    n = equal_by_time.sum()
    n_among_others, n_high_neighbours, n_neighbours = counts
    # As at a baseline, where all subjects have it.
    is_usual = (equal_by_time >= _NEARLY_ALL * rows_by_time) & (rows_by_time > _FEWEST)
    is_by_design = equal_by_time[is_usual].sum() >= _NEARLY_ALL * n
    # As at a floor or a ceiling, or in subjects who never leave it.
    is_predicted = (
        n_high_neighbours > (_FORETOLD if candidate.is_apart else _HINTED) * n_neighbours or n_among_others < n / 4
    )
    return bool(n >= _FEWEST and not is_by_design and (candidate.is_absurd or not is_predicted))
