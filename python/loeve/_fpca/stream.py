"""What the two FPCA streams share: their domain, and the tally of the blocks that they have taken."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from .._checks import LARGEST_VALUE, Floats, flag
from .._data.columns import read_column
from .._data.curves import Curves, Names, as_curves
from .._data.ids import stable_hashes
from .._data.storage import Rows
from .._data.times import read_times
from .._messages import Api, InputError, Message, Option, Value, warn
from .domain import Domain
from .notes import warn_of_copied_rows
from .other_marker import has_other_name, refuse_if_far
from .parts import MarkerRows, Part
from .recurrence import IdSample
from .result import FPCA
from .screen import Fence, warn_of_far_rows
from .survey import Survey
from .training import NO_VARIATION, Estimate, Selection, reviewed
from .trend import Trend
from .unsmoothable import DWARFED, is_dwarfed

# A smaller block is screened by the earlier blocks' spread, and not by its own.
_SCREENS_ITSELF = 50
_MOST_SCREENING_BINS = 32
_NORMAL_QUARTILES = 1.349
_MANY_SUBJECTS = 30
INSTEAD = Message("Use ", Api.FPCA_OR_DASK, ".")
_MISSED_MEAN = 0.05  # of the variance around the mean
_COUNTS = ("n_subjects", "n_observations", "n_dropped", "n_pairs", "n_triples", "n_quadruples")


def count_tuples(rows: Rows) -> tuple[float, float, float]:
    """Return the number of ordered pairs, triples and quadruples of one subject's rows."""
    m = np.diff(rows.offsets).astype(float)
    pairs = m * (m - 1)
    return float(pairs.sum()), float(pairs @ (m - 2)), float(pairs @ ((m - 2) * (m - 3)))


@dataclass(frozen=True)
class Tally:
    domain: Domain
    ids: IdSample | None  # None if they are not checked
    names: Names = Names()  # noqa: RUF009 (it is frozen)
    # A constant that is taken from every value, so that sums of squares do not cancel: the first rows' mean.
    offset: float = 0.0
    n_subjects: int = 0
    n_observations: int = 0
    n_dropped: int = 0
    n_pairs: float = 0.0  # these three are from `count_tuples`
    n_triples: float = 0.0
    n_quadruples: float = 0.0
    survey: Survey | None = None  # of every block, or else None

    @staticmethod
    def on(domain: Any, check_ids: bool) -> "Tally":
        axis = read_times(read_column(domain, Option("domain"))).axis
        return Tally(Domain.given(domain, axis), IdSample.empty() if flag(check_ids, "check_ids") else None)

    def admit(self, curves: Curves) -> tuple["Tally", Rows]:
        """Check a block. Return the tally with it, and its rows with their times on [0, 1]."""
        curves = as_curves(curves)._read_as(self.domain.axis)
        domain, rows = self.domain.seen_from(curves), curves._rows
        outside = domain.outside(rows.time)
        if outside.any():
            raise InputError(
                "Subject ",
                curves._ids.shown(rows.subject[outside][0]),
                f" has a visit at {domain.axis.show(rows.time[outside][0])}, outside the domain, {self.domain}. "
                "The block was not taken. Pass ",
                Api.BETWEEN,
                ".",
            )
        if np.abs(rows.value).max(initial=0) > LARGEST_VALUE:
            raise InputError("The block has values too large for their fourth powers, and was not taken.")
        tally = self
        if len(rows.value) and not self.n_observations:
            tally = replace(self, names=curves._names, offset=float(rows.value.mean()))
        rows = replace(rows, time=domain.to_unit(rows.time))
        centred = replace(rows, value=rows.value - tally.offset)
        if self.survey and has_other_name(self.names, curves._names):
            mean, variance = self.survey.moments
            refuse_if_far(self.names, curves._names, centred.value - mean, variance or np.inf)

        has_data = curves._has_data
        ids = (
            None
            if curves._ids.are_made_up or not self.ids
            else IdSample.of(stable_hashes(curves.ids[has_data], of_lookalikes=True))
        )
        sizes = int(has_data.sum()), len(rows.value), curves.n_dropped
        survey = Survey.of(centred) if len(rows.value) else None
        total = tally + Tally(self.domain, ids, self.names, tally.offset, *sizes, *count_tuples(rows), survey)
        if survey:
            _warn_of_dominance(curves, total)
            self._screen(curves, domain, centred.time, centred.value)
        return total, rows

    def centred(self) -> "Tally":
        """Return the tally with the mean of all its values as the offset."""
        if not self.survey:
            return self
        offset = float(self.offset + self.survey.moments[0])
        return replace(self, offset=offset, survey=self.survey.less(offset - self.offset))

    def _screen(self, curves: Curves, domain: Domain, u: Floats, y: Floats) -> None:
        warn_of_copied_rows(curves)
        rows, residuals, fence = curves._rows, None, None
        if len(y) >= _SCREENS_ITSELF:
            trend = Trend.of(u, y, min(len(y) // _SCREENS_ITSELF, _MOST_SCREENING_BINS))
            residuals = trend.residuals(u, y)
        elif self.survey and self.n_observations >= _SCREENS_ITSELF:
            mean, variance = self.survey.moments
            fence = Fence(self.offset + mean, _NORMAL_QUARTILES * variance**0.5)
        warn_of_far_rows(Part.of(curves.ids, MarkerRows(rows, domain), 1), curves._names.value, residuals, fence)

    def __add__(self, other: "Tally") -> "Tally":
        ids = self.ids + other.ids if self.ids and other.ids else self.ids
        if ids and ids.many_recur:
            refuse_recurrence()
        survey = self.survey
        if other.n_observations:
            survey = other.survey and other.survey.less(self.offset - other.offset)
            if self.n_observations:
                survey = survey and self.survey and self.survey + survey
        counts = {name: getattr(self, name) + getattr(other, name) for name in _COUNTS}
        return replace(self, ids=ids, survey=survey, **counts)

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.n_subjects, self.n_observations, self.n_dropped

    def require_data(self) -> None:
        if self.n_subjects < 2 or not self.n_pairs:
            raise InputError(
                f"The stream has {self.n_subjects} subjects and {self.n_pairs / 2:.0f} pairs of visits so far. "
                "It needs two subjects or more, and each must arrive with all its visits in one block."
            )
        if self.survey and self.survey.longest_follow_up == 0:
            raise InputError("No subject was seen at two different times, so nothing shows how a curve moves.")
        if self.survey and (self.survey.trend.is_exact or not self.survey.moments[1]):
            raise InputError(NO_VARIATION)

    def stand_in(self) -> Estimate | None:
        """Return the plain moments, if there are too few times to smooth."""
        return self.survey.visits.estimate(self.offset, 1) if self.survey and self.survey.visits else None

    def result(self, estimate: Estimate, selection: Selection) -> FPCA:
        if survey := self.survey:
            estimate = reviewed(estimate, survey, self.domain, [], survey.omits_rare)
            if not survey.visits and is_dwarfed(survey.within, survey.moments[1], *self.sizes[:2]):
                warn(f"{DWARFED} Only the first component can be trusted. ", INSTEAD)
            model, trend = estimate.model, survey.trend
            if trend.misfit(model.mean_splines.values(trend.centres, model.mean) - self.offset) > _MISSED_MEAN:
                warn("The mean has detail that this smoother missed, which inflates the noise. ", INSTEAD)
        return selection.result(estimate, self.sizes, self.domain, self.names)


def refuse_recurrence() -> NoReturn:
    raise InputError(
        "Many of these subjects are in the stream already, so nothing was added. A subject must arrive once, with all "
        "its visits in one block. If these are other people with the same ids, name the site too, as in ",
        Api.SEVERAL_IDS,
        ", or start the stream with ",
        Option("check_ids"),
        "=",
        Value(False),
        ".",
    )


def _warn_of_dominance(curves: Curves, total: Tally) -> None:
    m = np.diff(curves._rows.offsets)
    if total.n_subjects >= _MANY_SUBJECTS and m.max() * (m.max() - 1.0) > total.n_pairs / 2:
        warn(
            "Subject ",
            curves._ids.shown(m.argmax()),
            " holds most of the stream's pairs of visits, and will dominate the covariance. Thin its visits first.",
            topic="dominant subject",
        )
