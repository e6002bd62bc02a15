"""Finds gaps that part the largest sizes from the rest. A long tail has none, however heavy it is."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .ranked import Ranked

LEAST_RATIO = 2  # of the sizes on either side
_WIDE_RATIO = 3
VAST_RATIO = 10  # past which no number of subjects bear each other out
_BY_CHANCE = 0.005
_SPACINGS = 12  # below a gap, at least, from which the tail's index is taken
_TAIL = 0.75  # of the sizes, the largest share that they may come from
_FEWEST_SPACINGS = 4


class Gap(NamedTuple):
    below: float
    above: float
    median: float  # of the sizes above
    n_above: int

    @property
    def limit(self) -> float:
        """Halfway across on a log scale, but near enough to hold for other data too."""
        return float(min(np.sqrt(self.below * self.above), _WIDE_RATIO * self.below))

    @property
    def is_vast(self) -> bool:
        return self.above > VAST_RATIO * self.below

    def outweighs(self, n_subjects: int) -> bool:
        """The more subjects lie beyond a gap, the wider it must be."""
        return self.median > min(1 + n_subjects, VAST_RATIO) * self.below


def gaps(sizes: Ranked, most_share: float, floor: float = 0, plain: float = np.inf) -> list[Gap]:
    """Return those with no more than this share above them, the highest first. Less than `floor` counts as that.

    In a Pareto tail, k log(x_k / x_k+1) for the k-th largest size is exponential, with a mean that Hill's estimator
    takes from the m spacings below. Their ratio is F on 2 and 2m degrees of freedom (Bhattacharya, Kallitsis and
    Stoev 2019). A wide gap below a `plain` size needs no such test, which few sizes could not pass.
    """
    descending = sizes.values[::-1]
    floored = np.maximum(descending, floor)
    counts = sizes.ranks + 1  # of the sizes that are as large, since the ranks are symmetric
    is_wide = (floored[:-1] > LEAST_RATIO * floored[1:]) & (counts[:-1] <= max(most_share * sizes.n, 1))
    found = []
    for place in np.flatnonzero(is_wide):
        first = place + 1
        end = np.searchsorted(counts, min(3 * counts[first] + _SPACINGS, _TAIL * sizes.n), "right")
        tail = descending[first:end]
        if not len(tail) or tail[-1] <= 0 or counts[end - 1] - counts[first] < _FEWEST_SPACINGS:
            continue
        m = counts[end - 1] - counts[first]
        hill = counts[first : end - 1] @ -np.diff(np.log(tail)) / m
        n_skipped = counts[first] - counts[place] - 1
        spacing = counts[place] * np.log(floored[place] / floored[first])
        is_plain = floored[place] > max(plain, _WIDE_RATIO * floored[first])
        if is_plain or spacing > hill * (n_skipped + m * (_BY_CHANCE ** (-1 / m) - 1)):
            median = descending[np.searchsorted(counts, (counts[place] + 1) / 2)]
            found.append(Gap(float(floored[first]), float(floored[place]), float(median), int(counts[place])))
    return found


def outer_gaps(values: Ranked, most_share: float) -> Iterator[tuple[int, float, Gap]]:
    """Yield the gaps at both ends, each with its side's sign and its origin, where the bulk ends on the other side."""
    for sign, ranked in (1, values), (-1, -values):
        origin = float(ranked.quantiles([most_share])[0])
        for gap in gaps(Ranked(ranked.n, ranked.values - origin), most_share):
            yield sign, sign * origin, gap
