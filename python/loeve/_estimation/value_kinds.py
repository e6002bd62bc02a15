"""What a marker's values are like, and so which family "auto" means."""

from dataclasses import dataclass

import numpy as np

from .shards import Shard


@dataclass(frozen=True)
class ValueKinds:
    qualifiers: frozenset[str]  # the columns that any rows carry
    are_binary: bool
    n_censored: int

    @staticmethod
    def of(shard: Shard) -> "ValueKinds":
        rows = shard.marker.rows
        are_binary = bool(np.all((rows.value == 0) | (rows.value == 1)))
        return ValueKinds(frozenset(rows.qualifiers), are_binary, int(np.count_nonzero(rows.columns.get("side", 0))))

    def __add__(self, other: "ValueKinds") -> "ValueKinds":
        are_binary = self.are_binary and other.are_binary
        return ValueKinds(self.qualifiers | other.qualifiers, are_binary, self.n_censored + other.n_censored)

    def family(self, are_ordered: bool) -> str:
        if "exposure" in self.qualifiers:
            return "poisson"
        if "trials" in self.qualifiers or (self.are_binary and not self.qualifiers):
            return "binomial"
        return "ordinal" if are_ordered else "gaussian"
