"""What shows whether smoothing suits a stream's data. It is coarse, so that a saved stream holds no visit's time."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.frozen import Frozen
from .._base.messages import InputError
from .._data.storage import Rows
from .._data.visit_times import VisitTimes
from .._estimation.trend import Trend
from .._smoothers.few_times import VisitMoments
from .._smoothers.unsmoothable import squares_within
from .stream import EXACT_INSTEAD, FEWEST_SUBJECTS

STRETCHES = 64  # of the domain


def seen_stretches(u: Floats) -> NDArray[np.bool_]:
    """Return whether each stretch holds one of these times."""
    stretches = np.minimum(u * STRETCHES, STRETCHES - 1).astype(np.int64)
    return np.bincount(stretches, minlength=STRETCHES) > 0


def in_whole_stretches(length: float) -> float:
    """Round a share of the domain up."""
    return float(np.ceil(length * STRETCHES)) / STRETCHES


@dataclass(frozen=True, eq=False)
class DesignSummary(Frozen):
    """Times are on [0, 1], and values are less the summary's offset."""

    is_seen: NDArray[np.bool_]  # whether each stretch has a visit
    longest_follow_up: float  # rounded up to whole stretches
    n_replicates: float
    visits: VisitMoments | None
    totals: Floats  # of 1, y and y^2
    within: float  # squares from the subjects' own means
    trend: Trend  # of the rows since the stream was last loaded, since its narrow bins are not saved
    omits_rare: bool = False  # whether the first two leave out what only a few subjects show

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.is_seen.shape, self.totals.shape) != ((STRETCHES,), (3,)):
            raise ValueError("the summary's parts have the wrong shape")

    @staticmethod
    def of(rows: Rows) -> "DesignSummary":
        visit_times = VisitTimes.of(rows.argument, 1)
        y = rows.value
        return DesignSummary(
            seen_stretches(rows.time),
            in_whole_stretches(visit_times.longest_follow_up),
            visit_times.n_replicates,
            VisitMoments.of(rows.argument, visit_times),
            np.array([len(y), y.sum(), np.sum(y * y)]),
            squares_within(rows),
            Trend.of(rows.time, y),
        )

    def less(self, offset: float) -> "DesignSummary":
        n, y, squares = self.totals
        totals = np.array([n, y - offset * n, squares - offset * (2 * y - offset * n)])
        visits = self.visits and self.visits.less(offset)
        return replace(self, visits=visits, totals=totals, trend=self.trend.less(offset))

    def __add__(self, other: "DesignSummary") -> "DesignSummary":
        return DesignSummary(
            self.is_seen | other.is_seen,
            max(self.longest_follow_up, other.longest_follow_up),
            self.n_replicates + other.n_replicates,
            self.visits and other.visits and self.visits.merged(other.visits),
            self.totals + other.totals,
            self.within + other.within,
            self.trend + other.trend,
            self.omits_rare or other.omits_rare,
        )

    def recentred(self) -> "DesignSummary":
        return replace(self, visits=self.visits and self.visits.recentred())

    def protected(self) -> "DesignSummary":
        if self.visits:
            apart = ~np.eye(len(self.visits.u), dtype=bool)
            counts = np.r_[self.visits.seen, self.visits.subjects[apart]]
            if ((counts > 0) & (counts < FEWEST_SUBJECTS)).any():
                raise InputError(
                    f"The stream has only a few visit times, and under {FEWEST_SUBJECTS} subjects were seen at one of "
                    "them, or at some two. A file would show their values. Add subjects, or leave those visits out. ",
                    EXACT_INSTEAD,
                )
        return replace(self, trend=Trend(np.zeros_like(self.trend.sums)))

    @property
    def moments(self) -> tuple[float, float]:
        """The values' mean and variance."""
        n, y, squares = self.totals
        return y / n, max(squares / n - (y / n) ** 2, 0)

    @property
    def few_times(self) -> Floats | None:
        return self.visits.u if self.visits else None

    @property
    def stretches(self) -> tuple[Floats, Floats]:
        """As in `VisitTimes`."""
        used = np.flatnonzero(self.is_seen)
        return np.r_[0, used + 1] / STRETCHES, np.r_[used, STRETCHES] / STRETCHES
