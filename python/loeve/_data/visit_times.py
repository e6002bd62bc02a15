"""When the subjects were seen, in a form that adds across blocks of subjects."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from .._base.checks import Floats
from .._base.frozen import Frozen
from .._engine import engine
from .._engine.types import CurvesArgument, VisitCounts

# With no more distinct times than this, smoothness cannot tell the curves from the noise.
FEW_TIMES = 5
# This many repeated readings can.
ENOUGH_REPLICATES = 20
SAME_TIME = 1e-7


@dataclass(frozen=True, eq=False)
class VisitTimes(Frozen):
    """For times on [0, 1]. See cpp/curves/visit_times.hpp."""

    counts: Floats
    first: Floats
    last: Floats
    n_subjects: float
    longest_follow_up: float
    n_replicates: float

    @staticmethod
    def of(curves: CurvesArgument, n_threads: int) -> "VisitTimes":
        return VisitTimes(**engine.count_visit_times(curves, n_threads))

    @staticmethod
    def of_grid(u: Floats, n_subjects: int) -> "VisitTimes":
        one = VisitTimes.of(CurvesArgument(np.array([0, len(u)]), u, u), 1)
        return one.scaled(n_subjects)

    @property
    def argument(self) -> VisitCounts:
        return cast(VisitCounts, vars(self))

    def scaled(self, factor: float) -> "VisitTimes":
        counts = ("counts", "n_subjects", "n_replicates")
        return replace(self, **{name: factor * getattr(self, name) for name in counts})

    def __add__(self, other: "VisitTimes") -> "VisitTimes":
        return VisitTimes(
            self.counts + other.counts,
            np.minimum(self.first, other.first),
            np.maximum(self.last, other.last),
            self.n_subjects + other.n_subjects,
            max(self.longest_follow_up, other.longest_follow_up),
            self.n_replicates + other.n_replicates,
        )

    @property
    def few_times(self) -> Floats | None:
        """The distinct times, if there are only a few."""
        used = np.flatnonzero(self.counts)
        is_few = len(used) <= FEW_TIMES and (self.last[used] - self.first[used] <= SAME_TIME).all()
        return self.first[used] if is_few else None

    @property
    def stretches(self) -> tuple[Floats, Floats]:
        """Where each stretch without visits starts and ends. The first and last reach the domain's ends."""
        used = np.flatnonzero(self.counts)
        return np.r_[0, self.last[used]], np.r_[self.first[used], 1]
