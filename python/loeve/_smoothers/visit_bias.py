"""Whether subjects are seen more often because of their values. Pooled rows then describe the wrong population."""

from dataclasses import dataclass, field

import numpy as np

from .._base.checks import Floats
from .._base.frozen import Frozen
from .._data.storage import Rows
from .._estimation.training import MarkerInMemory
from .._estimation.trend import Trend

_ROWS_PER_BIN = 50
_MOST_BINS = 32
_STANDARD_ERRORS = 3
_LEAST_DIFFERENCE = 0.1  # of a standard deviation between subjects
# The lag between all successive visits is shorter than this share of a typical subject's.
_MORE_OFTEN = 0.8


@dataclass(frozen=True, eq=False)
class VisitBias(Frozen):
    """Sums over subjects with m visits, which add across blocks."""

    # For their mean residuals s, and for the mean products of their residuals: the sums of (m - mean m) (s - mean s),
    # of its variance, and of m times the standard deviation of s.
    scores: Floats = field(default_factory=lambda: np.zeros((2, 3)))
    # Of the follow-up, m - 1, their ratio, and 1.
    lags: Floats = field(default_factory=lambda: np.zeros(4))

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.scores.shape, self.lags.shape) != ((2, 3), (4,)):
            raise ValueError("the visits' sums have the wrong shape")

    @staticmethod
    def of(rows: Rows) -> "VisitBias":
        """The times are on [0, 1], and the values about centred."""
        counts = np.diff(rows.offsets)
        if len(counts) < 2 or np.ptp(counts) == 0:
            return VisitBias()
        rows = rows.where(np.repeat(counts > 1, counts))
        starts = np.unique(rows.offsets)
        m = np.diff(starts)
        if len(m) < 2:
            return VisitBias()
        trend = Trend.of(rows.time, rows.value, min(len(rows.time) // _ROWS_PER_BIN + 1, _MOST_BINS))
        residuals = trend.residuals(rows.time, rows.value)
        totals, squares = np.add.reduceat([residuals, residuals**2], starts[:-1], axis=1)
        levels = np.array([totals / m, (totals**2 - squares) / (m * (m - 1))])
        levels -= levels.mean(axis=1, keepdims=True)
        excess = m - m.mean()
        scores = np.c_[levels @ excess, levels**2 @ excess**2, m.sum() * levels.std(axis=1)]
        follow_up = rows.time[starts[1:] - 1] - rows.time[starts[:-1]]
        return VisitBias(scores, np.array([follow_up.sum(), np.sum(m - 1), np.sum(follow_up / (m - 1)), len(m)]))

    def __add__(self, other: "VisitBias") -> "VisitBias":
        return VisitBias(self.scores + other.scores, self.lags + other.lags)

    @property
    def is_evident(self) -> bool:
        """Whether weights by row and by subject disagree. Dropout makes them do so too, but shortens no lag."""
        score, variance, scale = self.scores.T
        disagree = (score**2 > _STANDARD_ERRORS**2 * variance) & (np.abs(score) > _LEAST_DIFFERENCE * scale)
        follow_up, n_lags, own_lags, n_subjects = self.lags
        return bool(disagree.any() and follow_up * n_subjects < _MORE_OFTEN * own_lags * n_lags)


def evenly_thinned(rows: Rows) -> Rows:
    """Return no more of each subject's rows than most subjects have, drawn by a hash of their times."""
    counts = np.diff(rows.offsets)
    most = max(np.quantile(counts[counts > 0], 0.25), 2)
    subject = rows.subject
    ranks = np.empty(len(subject), np.int64)
    ranks[np.lexsort((rows.time * 571 * np.pi % 1, subject))] = np.arange(len(subject)) - rows.offsets[subject]
    return rows.where(ranks < most)


def has_visit_bias(marker: MarkerInMemory) -> bool:
    rows = marker.curves.rows
    centre, sd = marker.standardisation
    return VisitBias.of(Rows(rows.offsets, marker.domain.to_unit(rows.time), (rows.value - centre) / sd)).is_evident
