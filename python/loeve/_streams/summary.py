"""What the two FPCA streams share: their domain, and the summary of the blocks that they have taken."""

from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from .._base.checks import LARGEST_VALUE, checked_robust, flag
from .._base.messages import Api, InputError, Message, Option, Value, warn
from .._data.columns import read_column
from .._data.curve_data import CurveData, Names
from .._data.domain import Domain
from .._data.ids import stable_hashes
from .._data.storage import Rows
from .._data.times import read_times
from .._estimation.estimator import Estimate
from .._estimation.notes import NO_VARIATION
from .._estimation.screening.report import Report, warn_of_rows_set_aside
from .._fits.driver import Selection, assembled, reviewed
from .._fits.fpca import FPCA
from .._model.model import Description
from .._model.other_marker import has_other_name, refuse_if_far
from .._model.screening import Reason, Screening
from .._smoothers.surface import restricted
from .._smoothers.unsmoothable import DWARFED, is_dwarfed
from .._smoothers.visit_bias import VisitBias, evenly_thinned
from .block_screening import screened_block
from .design_summary import DesignSummary
from .recurrence import IdSample
from .stream import FEWEST_SUBJECTS

_MANY_SUBJECTS = 30
INSTEAD = Message("Use ", Api.FPCA_OR_DASK, ".")
_MISSED_MEAN = 0.05  # of the variance around the mean
_THINNED = "How often a subject is seen depends on its values, so those with many visits were thinned."
_COUNTS = ("n_subjects", "n_observations", "n_dropped", "n_pairs", "n_triples", "n_quadruples")


def count_tuples(rows: Rows) -> tuple[float, float, float]:
    """Return the number of ordered pairs, triples and quadruples of one subject's rows."""
    m = np.diff(rows.offsets).astype(float)
    pairs = m * (m - 1)
    return float(pairs.sum()), float(pairs @ (m - 2)), float(pairs @ ((m - 2) * (m - 3)))


@dataclass(frozen=True)
class StreamSummary:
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
    design_summary: DesignSummary | None = None  # of every block, or else None
    screening: Screening | None = None  # with the codes and the counts so far; None if every row is trusted
    visit_bias: VisitBias = field(default_factory=VisitBias)
    warns: bool = True  # of the rows that are set aside

    @staticmethod
    def on(domain: Any, check_ids: bool, robust: Any) -> "StreamSummary":
        axis = read_times(read_column(domain, Option("domain"))).axis
        ids = IdSample.empty() if flag(check_ids, "check_ids") else None
        robust = checked_robust(robust)
        screening = None if robust is False else Screening()
        return StreamSummary(Domain.given(domain, axis), ids, screening=screening, warns=robust is None)

    def admit(self, curves: CurveData) -> tuple["StreamSummary", Rows]:
        """Check a block. Return the summary with it, and its rows with their times on [0, 1]."""
        curves.require_plain_values()
        curves = curves.read_as(self.domain.axis)
        domain = self.domain.seen_from(curves)
        rows = curves.rows
        outside = domain.outside(rows.time)
        if outside.any():
            raise InputError(
                "Subject ",
                curves.ids.shown(rows.subject[outside][0]),
                f" has a visit at {domain.axis.show(rows.time[outside][0])}, outside the domain, {self.domain}. "
                "The block was not taken. Pass ",
                Api.BETWEEN,
                ".",
            )
        if np.abs(rows.value).max(initial=0) > LARGEST_VALUE:
            raise InputError("The block has values too large for their fourth powers, and was not taken.")
        moments = None
        if self.design_summary:
            mean, variance = self.design_summary.moments
            moments = self.offset + mean, variance or np.inf
            if has_other_name(self.names, curves.names):
                refuse_if_far(self.names, curves.names, rows.value - moments[0], moments[1])
        summary = self
        report = Report()
        if self.screening:
            curves, screening, report = screened_block(curves, domain, self.screening, self.n_observations, moments)
            summary = replace(self, screening=screening)
            rows = curves.rows
        if len(rows.value) and not self.n_observations:
            summary = replace(summary, names=curves.names, offset=float(rows.value.mean()))
        rows = replace(rows, time=domain.to_unit(rows.time))
        visit_bias = VisitBias.of(replace(rows, value=rows.value - summary.offset))
        if len(rows.value) and (self.visit_bias + visit_bias).is_evident:
            rows = evenly_thinned(rows)  # since a stream's sums give each row the same weight
        centred = replace(rows, value=rows.value - summary.offset)

        has_data = curves.has_data
        ids = (
            None
            if curves.ids.are_made_up or not self.ids
            else IdSample.of(stable_hashes(curves.ids.values[has_data], of_lookalikes=True))
        )
        sizes = int(has_data.sum()), len(rows.value), curves.n_dropped
        design_summary = DesignSummary.of(centred) if len(rows.value) else None
        total = summary + StreamSummary(
            self.domain, ids, self.names, summary.offset, *sizes, *count_tuples(rows), design_summary, None, visit_bias
        )
        if design_summary:
            _warn_of_dominance(curves, total)
        if self.warns:
            warn_of_rows_set_aside({curves.names.value: (report, domain.axis)})
        return total, rows

    def centred(self) -> "StreamSummary":
        """Return the summary with the mean of all its values as the offset."""
        if not self.design_summary:
            return self
        offset = float(self.offset + self.design_summary.moments[0])
        return replace(self, offset=offset, design_summary=self.design_summary.less(offset - self.offset))

    def __add__(self, other: "StreamSummary") -> "StreamSummary":
        ids = self.ids + other.ids if self.ids and other.ids else self.ids
        if ids and ids.many_recur:
            refuse_recurrence()
        design_summary = self.design_summary
        if other.n_observations:
            design_summary = other.design_summary and other.design_summary.less(self.offset - other.offset)
            if self.n_observations:
                design_summary = design_summary and self.design_summary and self.design_summary + design_summary
        counts = {name: getattr(self, name) + getattr(other, name) for name in _COUNTS}
        screening = self.screening and other.screening and self.screening + other.screening
        screening = screening or self.screening or other.screening
        return replace(
            self,
            ids=ids,
            design_summary=design_summary,
            screening=screening,
            visit_bias=self.visit_bias + other.visit_bias,
            **counts,
        )

    def require_data(self) -> None:
        if self.n_subjects < 2 or not self.n_pairs:
            raise InputError(
                f"The stream has {self.n_subjects} subjects and {self.n_pairs / 2:.0f} pairs of visits so far. "
                "It needs two subjects or more, and each must arrive with all its visits in one block."
            )
        if self.design_summary and self.design_summary.longest_follow_up == 0:
            raise InputError("No subject was seen at two different times, so nothing shows how a curve moves.")
        if self.design_summary and (self.design_summary.trend.is_exact or not self.design_summary.moments[1]):
            raise InputError(NO_VARIATION)

    def fallback_estimate(self) -> Estimate | None:
        """Return the plain moments, if there are too few times to smooth."""
        return (
            self.design_summary.visits.estimate(self.offset, 1)
            if self.design_summary and self.design_summary.visits
            else None
        )

    def result(self, estimate: Estimate, selection: Selection) -> FPCA:
        design = self.design_summary
        domain = self.domain
        if design:
            if not design.visits and is_dwarfed(design.within, design.moments[1], self.n_subjects, self.n_observations):
                warn(f"{DWARFED} Only the first component can be trusted. ", INSTEAD)
            if design.trend.misfit(estimate.process.mean_at(design.trend.centres) - self.offset) > _MISSED_MEAN:
                warn("The mean has detail that this smoother missed, which inflates the noise. ", INSTEAD)
            estimate = reviewed(
                estimate, design, domain, (self.n_subjects, self.n_observations), omits_rare=design.omits_rare
            )
            starts, ends = design.stretches
            first = domain.start + domain.length * float(ends[0])
            last = domain.start + domain.length * float(starts[-1])
            n_seen = self.n_observations / (FEWEST_SUBJECTS if design.omits_rare else 1)
            domain = domain.around(first, last, n_seen)
        if self.visit_bias.is_evident:
            estimate = replace(estimate, notes=(*estimate.notes, _THINNED))
        if domain.outer:
            stretch = self.domain.to_unit(np.array([domain.start, domain.end]))
            estimate = replace(estimate, process=restricted(estimate.process, *stretch))
        if self.screening and self.screening.counts[Reason.VALUE].any():
            estimate = replace(estimate, process=replace(estimate.process, heavy_tails=True))
        sizes = self.n_subjects, self.n_observations, self.n_dropped
        description = Description(self.names.value, self.names, domain, *sizes, self.screening)
        assert estimate.tuned, "a stream's estimate says how its rows would be refitted"
        return assembled(FPCA, {description: estimate}, self.n_subjects, estimate.tuned, selection)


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


def _warn_of_dominance(curves: CurveData, total: StreamSummary) -> None:
    m = np.diff(curves.rows.offsets)
    if total.n_subjects >= _MANY_SUBJECTS and m.max() * (m.max() - 1.0) > total.n_pairs / 2:
        warn(
            "Subject ",
            curves.ids.shown(m.argmax()),
            " holds most of the stream's pairs of visits, and will dominate the covariance. Thin its visits first.",
            topic="dominant subject",
        )
