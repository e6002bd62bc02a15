"""What the two FPCA streams share: their domain, and the tally of the blocks that they have taken."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import warn
from .._curves.census import Census
from .._curves.columns import read_column
from .._curves.curves import Curves, Names, Rows, as_curves
from .._curves.times import read_times
from .domain import Domain
from .few_times import VisitMoments
from .notes import warn_of_copied_rows
from .parts import Column, Part
from .result import FPCA
from .screen import Fence, warn_of_far_rows
from .training import LARGEST_VALUE, NO_VARIATION, Estimate, Selection, reviewed
from .unsmoothable import DWARFED, is_dwarfed, squares_within

# A smaller block is screened by the earlier blocks' spread, and not by its own.
_SCREENS_ITSELF = 50
_NORMAL_QUARTILES = 1.349


@dataclass(frozen=True)
class Survey:
    """What shows whether smoothing suits the data. Values are less the tally's offset."""

    census: Census
    visits: VisitMoments | None
    total: float
    squares: float
    within: float  # squares from the subjects' own means

    @staticmethod
    def of(argument: tuple[Any, ...], rows: Rows) -> "Survey":
        census, y = Census.of(argument, 1), rows.value - argument[-1][0]
        moments = float(y.sum()), float(np.einsum("i,i", y, y)), squares_within(rows)
        return Survey(census, VisitMoments.of(argument, census), *moments)

    def less(self, offset: float) -> "Survey":
        total = self.total - offset * self.census.counts.sum()
        squares = self.squares - offset * (self.total + total)
        return Survey(self.census, self.visits and self.visits.less(offset), total, squares, self.within)

    def __add__(self, other: "Survey") -> "Survey":
        census, visits = self.census + other.census, None
        if self.visits and other.visits and (u := census.few_times) is not None:
            visits = self.visits.merged(other.visits, u)
        return Survey(
            census, visits, self.total + other.total, self.squares + other.squares, self.within + other.within
        )

    @property
    def moments(self) -> tuple[float, float]:
        mean = self.total / self.census.counts.sum()
        return mean, max(self.squares / self.census.counts.sum() - mean**2, 0)


@dataclass(frozen=True)
class Tally:
    domain: Domain
    names: Names = Names()  # noqa: RUF009 (it is frozen)
    # A constant that is taken from every value, so that sums of squares do not cancel: the first block's mean.
    offset: float = 0.0
    n_subjects: int = 0
    n_observations: int = 0
    n_dropped: int = 0
    # Ordered pairs, triples and quadruples of one subject's rows.
    n_pairs: float = 0.0
    n_triples: float = 0.0
    n_quadruples: float = 0.0
    survey: Survey | None = None  # of every block, or else None

    @staticmethod
    def on(domain: Any) -> "Tally":
        return Tally(Domain.given(domain, read_times(read_column(domain, "domain"))[1]))

    def admit(self, curves: Curves) -> tuple["Tally", tuple[Any, ...]]:
        """Check a block. Return the tally with it, and its rows as the core takes them."""
        domain, rows = self.domain.seen_from(as_curves(curves)), curves._rows
        outside = domain.outside(rows.time)
        if outside.any():
            raise ValueError(
                f"Subject {curves.ids[rows.subject[outside]][:1].tolist()[0]!r} has a visit at "
                f"{domain.axis.show(rows.time[outside][0])}, outside the domain, {self.domain}. "
                "The block was not taken. Pass curves.between(start, end)."
            )
        if np.abs(rows.value).max(initial=0) > LARGEST_VALUE:
            raise ValueError("The block has values too large for their fourth powers, and was not taken.")
        tally = self
        if len(rows.value) and not self.n_observations:
            tally = replace(self, names=curves._names, offset=float(rows.value.mean()))
        m = np.diff(rows.offsets).astype(float)
        pairs, n = m * (m - 1), int(np.count_nonzero(m))
        tuples = float(pairs.sum()), float(pairs @ (m - 2)), float(pairs @ ((m - 2) * (m - 3)))
        if self.n_subjects + n >= 30 and pairs.max(initial=0) > (self.n_pairs + tuples[0]) * 0.5:
            warn(
                f"Subject {curves.ids.tolist()[pairs.argmax()]!r} holds most of the stream's pairs of visits, and will "
                "dominate the covariance. Thin its visits first."
            )
        warn_of_copied_rows(curves)
        fence = None
        if self.survey and len(rows.value) < _SCREENS_ITSELF <= self.n_observations:
            mean, variance = self.survey.moments
            fence = Fence(self.offset + mean, _NORMAL_QUARTILES * variance**0.5)
        warn_of_far_rows(Part.of(curves.ids, Column(rows, domain), 1), curves._names.value, fence=fence)
        argument = domain.argument(rows, tally.offset)
        block = Tally(self.domain, self.names, tally.offset, n, len(rows.value), curves.n_dropped, *tuples)
        return tally + replace(block, survey=Survey.of(argument, rows) if n else None), argument

    def __add__(self, other: "Tally") -> "Tally":
        counts = ("n_subjects", "n_observations", "n_dropped", "n_pairs", "n_triples", "n_quadruples")
        survey = self.survey
        if other.n_observations:
            survey = other.survey and other.survey.less(self.offset - other.offset)
            if self.n_observations:
                survey = survey and self.survey and self.survey + survey
        return replace(self, survey=survey, **{name: getattr(self, name) + getattr(other, name) for name in counts})

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.n_subjects, self.n_observations, self.n_dropped

    def require_data(self) -> None:
        if self.n_subjects < 2 or not self.n_pairs:
            raise ValueError(
                f"The stream has {self.n_subjects} subjects and {self.n_pairs / 2:.0f} pairs of visits so far. "
                "It needs two subjects or more, and each must arrive with all its visits in one block."
            )
        if self.survey and self.survey.census.longest_follow_up == 0:
            raise ValueError("No subject was seen at two different times, so nothing shows how a curve moves.")
        if self.survey and not self.survey.moments[1]:
            raise ValueError(NO_VARIATION)

    def stand_in(self) -> Estimate | None:
        """Return the plain moments, if there are too few times to smooth."""
        return self.survey.visits.estimate(self.offset, 1) if self.survey and self.survey.visits else None

    def result(self, estimate: Estimate, selection: Selection) -> FPCA:
        if survey := self.survey:
            estimate = reviewed(estimate, survey.census, self.domain, [])
            if not survey.visits and is_dwarfed(survey.within, survey.moments[1], *self.sizes[:2]):
                warn(f"{DWARFED} Only the first component can be trusted. Use loeve.fpca or loeve.dask.fpca.")
        return selection.result(estimate, self.sizes, self.domain, self.names)
