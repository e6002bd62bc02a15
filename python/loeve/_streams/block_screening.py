"""The screening of a stream's block, with what the earlier blocks have shown."""

from dataclasses import replace

import numpy as np

from .._data.curve_data import CurveData
from .._data.domain import Domain
from .._estimation.screening.report import Report
from .._estimation.screening.screen import screen
from .._estimation.shards import InMemory, MarkerRows, Shard
from .._model.screening import Reason, Screening
from .stream import FEWEST_SUBJECTS

# A smaller block shows too little of the spread. If the earlier blocks show enough, it is held against theirs too.
_ENOUGH_ROWS = 50
_ABSURD = 25  # standard deviations


def screened_block(
    curves: CurveData, domain: Domain, earlier: Screening, n_earlier: int, moments: tuple[float, float] | None
) -> tuple[CurveData, Screening, Report]:
    """Return the rows that are kept, the stream's screening with this block, and the block's report.

    `moments` are the mean and the variance of the earlier blocks' values, of which there are `n_earlier`.
    """
    rows = curves.rows
    shard = Shard.of(curves.ids.values, MarkerRows(rows, domain), 1)
    reasons = earlier.reasons(rows, domain)
    if moments and len(rows.value) < _ENOUGH_ROWS <= n_earlier:
        mean, variance = moments
        reasons[(reasons == Reason.NONE) & (np.abs(rows.value - mean) > _ABSURD * np.sqrt(variance))] = Reason.VALUE
    is_left = reasons == Reason.NONE
    own = screen(InMemory(shard.where(is_left)), domain, is_domain_given=True)[0].screening
    if own.has_rules:
        reasons[is_left] = own.reasons(rows.where(is_left), domain)
    report = Report.of(shard, reasons)
    kept = curves.with_rows(reasons == Reason.NONE) if report.examples else curves
    # A stream may be shared, so it remembers no value that only a few subjects had.
    codes = [code for code in own.codes if len(np.unique(rows.subject[rows.value == code])) >= FEWEST_SUBJECTS]
    return kept, earlier + replace(own, codes=np.array(codes), counts=report.counts), report
