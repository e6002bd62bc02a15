"""Tells rows that a join has copied from replicates that happen to agree."""

from dataclasses import dataclass

import numpy as np

from ..._model.screening import follows_own_row
from ..shards import Shard

# Rounded replicates agree no more than this many times as often as they differ by one step.
_MOST_TIES_PER_STEP = 10
_HARMLESS = 2  # copies
_EVIDENT = 4  # a log-likelihood ratio
_ONE_STEP = 1.5  # times the least difference


@dataclass(frozen=True)
class Ties:
    """Of each subject's successive rows."""

    n_moves: int  # to a later time
    n_stays: int  # those that keep the value
    n_repeats: int  # of a time
    n_copies: int  # those that keep the value
    step: float  # the least difference among the other repeats
    n_steps: int  # that differ by that

    @staticmethod
    def of(shard: Shard) -> "Ties":
        rows, _ = shard.marker.rows.as_recorded()
        follows = follows_own_row(rows)[1:]
        is_repeat = follows & (rows.time[1:] == rows.time[:-1])
        is_tied = follows & (rows.value[1:] == rows.value[:-1])
        differing = np.flatnonzero(is_repeat & ~is_tied)
        differences = rows.value[differing + 1] - rows.value[differing]
        step = differences.min(initial=np.inf)
        n_repeats = int(np.count_nonzero(is_repeat))
        n_copies = n_repeats - len(differing)
        n_moves = int(np.count_nonzero(follows)) - n_repeats
        n_steps = int(np.count_nonzero(differences < _ONE_STEP * step))
        return Ties(n_moves, int(np.count_nonzero(is_tied)) - n_copies, n_repeats, n_copies, step, n_steps)

    def __add__(self, other: "Ties") -> "Ties":
        step = min(self.step, other.step)
        return Ties(
            self.n_moves + other.n_moves,
            self.n_stays + other.n_stays,
            self.n_repeats + other.n_repeats,
            self.n_copies + other.n_copies,
            step,
            sum(each.n_steps for each in (self, other) if each.step < _ONE_STEP * step),
        )

    @property
    def are_common(self) -> bool:
        return self.n_stays > self.n_moves / 2

    @property
    def show_copies(self) -> bool:
        """Whether repeats agree more often than rounding explains, and more often than successive visits do."""
        if self.n_copies <= max(_MOST_TIES_PER_STEP * self.n_steps, _HARMLESS):
            return False
        chance = (self.n_stays + 1) / (self.n_moves + 2)
        expected = chance * self.n_repeats
        n_others = self.n_repeats - self.n_copies
        evidence = self.n_copies * np.log(self.n_copies / expected)
        evidence += n_others * np.log(max(n_others, 1) / (self.n_repeats - expected))
        return bool(self.n_copies > expected and evidence > _EVIDENT)
