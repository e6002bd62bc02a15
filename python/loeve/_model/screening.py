"""The rules by which a fit sets rows aside, in its training data and in any curves that it is given later."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._base.frozen import Columns, Frozen
from .._data.domain import Domain
from .._data.storage import Rows
from .._engine import engine
from .splines import Splines


class Reason(IntEnum):
    """Why a row is set aside. The first that applies counts."""

    NONE = 0
    TIME = 1
    COPY = 2
    CODE = 3
    STUCK = 4
    SUBJECT = 5
    VALUE = 6


REASONS = np.array([reason.name.lower() for reason in Reason])
STUCK_REPEATS = 10


@dataclass(frozen=True, eq=False)
class Limits(Frozen):
    """How far from a rough mean curve real values lie."""

    splines: Splines
    mean: Floats
    # Each is None where nothing is too far.
    subject: float | None = None  # for the median size of a subject's residuals
    residual: float | None = None
    displacement: float | None = None  # for a residual's distance from the median of its subject's nearest
    log_offset: float | None = None  # if all this is of the `logarithms`

    @property
    def has_any(self) -> bool:
        return bool(self.subject or self.residual or self.displacement)

    def residuals(self, rows: Rows, domain: Domain) -> Rows:
        return Rows(rows.offsets, rows.time, rows.value - self.splines.values(domain.to_unit(rows.time), self.mean))

    def reasons(self, rows: Rows, domain: Domain) -> NDArray[np.int8]:
        residuals = self.residuals(logarithms(rows, self.log_offset) if self.log_offset else rows, domain)
        reasons = np.zeros(len(rows.value), np.int8)
        if self.residual:
            reasons[np.abs(residuals.value) > self.residual] = Reason.VALUE
        if self.subject:
            counts = np.diff(rows.offsets)
            is_far = np.repeat(median_sizes(residuals) > self.subject, counts)
            reasons[is_far] = np.repeat(np.where(counts > 1, Reason.SUBJECT, Reason.VALUE), counts)[is_far]
        if self.displacement:
            is_left = reasons == Reason.NONE
            reasons[is_left] = Reason.VALUE * (np.abs(displacements(residuals.where(is_left))) > self.displacement)
        return reasons


@dataclass(frozen=True, eq=False)
class Screening(Frozen):
    drops_copies: bool = False
    codes: Floats = field(default_factory=lambda: np.empty(0))
    drops_stuck_runs: bool = False
    limits: tuple[Limits, ...] = ()
    # For each `Reason`, the training rows that were set aside, and the subjects who had any.
    counts: Integers = field(default_factory=lambda: np.zeros((len(Reason), 2), np.int64))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.counts.shape != (len(Reason), 2) or self.codes.ndim != 1:
            raise ValueError("the screening's parts have shapes that do not agree")

    @property
    def has_rules(self) -> bool:
        return bool(self.drops_copies or len(self.codes) or self.drops_stuck_runs or self.limits)

    @property
    def finds_wild_values(self) -> bool:
        return bool(len(self.codes) or self.limits)

    def reasons(self, rows: Rows, domain: Domain) -> NDArray[np.int8]:
        """A censored row has no value to judge."""
        reasons = np.zeros(len(rows.value), np.int8)
        is_exact = rows.are_exact
        recorded, places = rows.as_recorded()
        if self.drops_stuck_runs:
            is_stuck = (repeats_in_run(recorded) >= STUCK_REPEATS) & (recorded.value != 0) & recorded.are_exact
            reasons[places] = Reason.STUCK * is_stuck
        reasons[np.isin(rows.value, self.codes) & is_exact] = Reason.CODE
        if self.drops_copies:
            reasons[places] = np.where(is_copy(recorded), Reason.COPY, reasons[places])
        reasons[domain.outside(rows.time)] = Reason.TIME
        for limits in self.limits:
            is_left = (reasons == Reason.NONE) & is_exact
            reasons[is_left] = limits.reasons(rows.bare().where(is_left), domain)
        return reasons

    def __add__(self, other: "Screening") -> "Screening":
        """Of two sets of subjects. The limits held for one set alone."""
        codes = np.union1d(self.codes, other.codes)
        drops_copies = self.drops_copies or other.drops_copies
        drops_stuck_runs = self.drops_stuck_runs or other.drops_stuck_runs
        return Screening(drops_copies, codes, drops_stuck_runs, (), self.counts + other.counts)

    def counting(self, counts: Integers) -> "Screening":
        return replace(self, counts=self.counts + counts)


def table_of(screening: Screening | None) -> Columns:
    counts = (screening or Screening()).counts[1:]
    return {"reason": REASONS[1:], "rows": counts[:, 0].copy(), "subjects": counts[:, 1].copy()}


def logarithms(rows: Rows, offset: float) -> Rows:
    """A negative value counts as 0."""
    return Rows(rows.offsets, rows.time, np.log(np.maximum(rows.value, 0) + offset))


def follows_own_row(rows: Rows) -> NDArray[np.bool_]:
    """Return whether each row has an earlier one of the same subject."""
    follows = np.ones(len(rows.value) + 1, bool)
    follows[rows.offsets] = False
    return follows[:-1]


def is_copy(rows: Rows) -> NDArray[np.bool_]:
    """Rows of one time are in order of value, so a copy follows its original."""
    copies = follows_own_row(rows)
    copies[1:] &= (rows.time[1:] == rows.time[:-1]) & (rows.value[1:] == rows.value[:-1])
    for column in rows.qualifiers.values():
        copies[1:] &= column[1:] == column[:-1]
    return copies


def repeats_in_run(rows: Rows) -> Integers:
    """For a row with the value of the one before, return how many such rows its run has. The rest get 0."""
    is_repeat = follows_own_row(rows)
    is_repeat[1:] &= rows.value[1:] == rows.value[:-1]
    run = np.cumsum(~is_repeat)
    return (np.bincount(run)[run] - 1) * is_repeat


def displacements(residuals: Rows, n_threads: int = 1) -> Floats:
    return engine.displacements(residuals.argument, n_threads)


def median_sizes(residuals: Rows, n_threads: int = 1) -> Floats:
    return engine.median_sizes(residuals.argument, n_threads)
