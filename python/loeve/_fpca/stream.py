"""What the two FPCA streams share: their domain, and the tally of the blocks that they have taken."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import LARGEST_VALUE, Floats, warn
from .._curves.census import Census
from .._curves.columns import read_column
from .._curves.curves import Curves, Names, as_curves
from .._curves.times import read_times
from .domain import Domain
from .few_times import VisitMoments
from .notes import warn_of_copied_rows
from .parts import Column, Part
from .result import FPCA
from .screen import Fence, warn_of_far_rows
from .training import NO_VARIATION, Estimate, Selection, reviewed
from .trend import Trend
from .unsmoothable import DWARFED, is_dwarfed, squares_within

# A smaller block is screened by the earlier blocks' spread, and not by its own.
_SCREENS_ITSELF = 50
_MOST_SCREENING_BINS = 32
_NORMAL_QUARTILES = 1.349
INSTEAD = "Use loeve.fpca or loeve.dask.fpca."
_MISSED_MEAN = 0.05  # of the variance around the mean


@dataclass(frozen=True)
class Survey:
    """What shows whether smoothing suits the data. Values are less the tally's offset."""

    census: Census
    visits: VisitMoments | None
    trend: Trend
    within: float  # squares from the subjects' own means

    def less(self, offset: float) -> "Survey":
        return Survey(self.census, self.visits and self.visits.less(offset), self.trend.less(offset), self.within)

    def __add__(self, other: "Survey") -> "Survey":
        census, visits = self.census + other.census, None
        if self.visits and other.visits and (u := census.few_times) is not None:
            visits = self.visits.merged(other.visits, u)
        return Survey(census, visits, self.trend + other.trend, self.within + other.within)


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
        block = Tally(self.domain, self.names, tally.offset, n, len(rows.value), curves.n_dropped, *tuples)
        argument = domain.argument(rows, tally.offset)
        if n:
            u, y, census = domain.to_unit(rows.time), rows.value - tally.offset, Census.of(argument, 1)
            self._screen(curves, domain, u, y)
            survey = Survey(census, VisitMoments.of(argument, census), Trend.of(u, y), squares_within(rows))
            block = replace(block, survey=survey)
        return tally + block, argument

    def _screen(self, curves: Curves, domain: Domain, u: Floats, y: Floats) -> None:
        warn_of_copied_rows(curves)
        rows, residuals, fence = curves._rows, None, None
        if len(y) >= _SCREENS_ITSELF:
            trend = Trend.of(u, y, min(len(y) // _SCREENS_ITSELF, _MOST_SCREENING_BINS))
            residuals = trend.residuals(u, y)
        elif self.survey and self.n_observations >= _SCREENS_ITSELF:
            mean, variance = self.survey.trend.moments
            fence = Fence(self.offset + mean, _NORMAL_QUARTILES * variance**0.5)
        warn_of_far_rows(Part.of(curves.ids, Column(rows, domain), 1), curves._names.value, residuals, fence)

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
        if self.survey and (self.survey.trend.is_exact or not self.survey.trend.moments[1]):
            raise ValueError(NO_VARIATION)

    def stand_in(self) -> Estimate | None:
        """Return the plain moments, if there are too few times to smooth."""
        return self.survey.visits.estimate(self.offset, 1) if self.survey and self.survey.visits else None

    def result(self, estimate: Estimate, selection: Selection) -> FPCA:
        if survey := self.survey:
            estimate = reviewed(estimate, survey.census, self.domain, [])
            if not survey.visits and is_dwarfed(survey.within, survey.trend.moments[1], *self.sizes[:2]):
                warn(f"{DWARFED} Only the first component can be trusted. {INSTEAD}")
            model, trend = estimate.model, survey.trend
            if trend.misfit(model.mean_splines.values(trend.centres, model.mean) - self.offset) > _MISSED_MEAN:
                warn(f"The mean has detail that this smoother missed, which inflates the noise. {INSTEAD}")
        return selection.result(estimate, self.sizes, self.domain, self.names)
