"""Tells when a stream is sent subjects that it has already had, from a small sample of their ids' hashes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.frozen import Frozen

SAMPLE_SIZE = 1024
# A sketch that is saved for others has only enough to show that it is being merged twice.
_SHARED_SIZE = 32
# A hash keeps this many significant bits, so under 1% of new ids match by chance.
_BITS = 16
# Page's CUSUM: each sampled id adds 1 if it recurs, and takes this share away.
_TOLERATED = 0.1
_ALARM = 4  # the sum at which the stream refuses


def uniform(hashes: NDArray[np.uint64]) -> Floats:
    """Spread hashes evenly over [0, 1), however regular they are."""
    for _ in range(3):
        hashes = (hashes + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
        hashes ^= hashes >> np.uint64(32)
    return (hashes >> np.uint64(11)) / 2.0**53


@dataclass(frozen=True, eq=False)
class IdSample(Frozen):
    """A bottom-k sample: the hashes of all ids that are below a ceiling."""

    hashes: Floats  # ascending, and padded with ones
    ceiling: float = 1.0
    evidence: float = 0.0  # that ids recur

    @staticmethod
    def empty() -> "IdSample":
        return IdSample(np.ones(SAMPLE_SIZE))

    @staticmethod
    def of(hashes: NDArray[np.uint64]) -> "IdSample":
        mantissa, exponent = np.frexp(uniform(hashes))
        return IdSample(np.ldexp(np.floor(mantissa * 2**_BITS), exponent - _BITS)).lowest(SAMPLE_SIZE)

    def __add__(self, other: "IdSample") -> "IdSample":
        ceiling = min(self.ceiling, other.ceiling)
        mine, theirs = (each.hashes[each.hashes < ceiling] for each in (self, other))
        excess = np.count_nonzero(np.isin(mine, theirs)) - _TOLERATED * min(len(mine), len(theirs))
        evidence = max(max(self.evidence, other.evidence) + float(excess), 0)
        return IdSample(np.r_[mine, theirs], ceiling, evidence).lowest(SAMPLE_SIZE)

    @property
    def many_recur(self) -> bool:
        return self.evidence >= _ALARM

    def shared(self) -> "IdSample":
        return self.lowest(_SHARED_SIZE)

    def lowest(self, count: int) -> "IdSample":
        hashes = np.r_[np.unique(self.hashes), np.ones(SAMPLE_SIZE + 1)]
        ceiling = min(self.ceiling, float(hashes[count]))
        return IdSample(np.where(hashes < ceiling, hashes, 1)[:SAMPLE_SIZE], ceiling, self.evidence)
