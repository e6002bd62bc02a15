"""Which rows were set aside, and the one warning that says so."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import Integers
from ..._base.messages import ColumnName, Message, Option, Phrase, Value, warn
from ..._data.columns import items
from ..._data.times import TimeAxis
from ..._model.screening import Reason
from ..shards import Shard

_NAMED = 3  # rows, for each reason
_KINDS = {
    Reason.TIME: "time{s} far from all the others",
    Reason.COPY: "row{s} with the id, time and value of another",
    Reason.CODE: "wild value{s} that recur like a code for missing data",
    Reason.STUCK: "value{s} that repeat the one before, as if a sensor were stuck",
    Reason.SUBJECT: "subject{s} far from all the others, as if in another unit",
    Reason.VALUE: "wild value{s}",
}


class Example(NamedTuple):
    reason: int
    time: float
    value: float
    id: object

    @property
    def order(self) -> tuple[float, float]:
        """The earliest are named, so that it does not matter how the subjects are ordered or partitioned."""
        return self.time, self.value


@dataclass(frozen=True, eq=False)
class Report:
    counts: Integers = field(default_factory=lambda: np.zeros((len(Reason), 2), np.int64))  # as in `Screening`
    examples: tuple[Example, ...] = ()

    @staticmethod
    def of(shard: Shard, reasons: NDArray[np.int8]) -> "Report":
        rows, recorded = shard.marker.rows.as_recorded()
        reasons = reasons[recorded]
        counts = np.zeros((len(Reason), 2), np.int64)
        examples = []
        flagged = np.flatnonzero(reasons)
        for reason in np.unique(reasons[flagged]):
            places = flagged[reasons[flagged] == reason]
            subjects = np.searchsorted(rows.offsets, places, "right") - 1
            by_time = np.lexsort((rows.value[places], rows.time[places]))
            distinct, firsts = np.unique(subjects[by_time], return_index=True)
            counts[reason] = len(places), len(distinct)
            named = by_time[np.sort(firsts)[:_NAMED]]
            columns = rows.time[places[named]], rows.value[places[named]], items(shard.ids[subjects[named]])
            examples += [Example(reason, *cells) for cells in zip(*columns, strict=True)]
        return Report(counts, tuple(examples))

    def __add__(self, other: "Report") -> "Report":
        both = sorted(self.examples + other.examples, key=lambda each: each.order)
        firsts = (each for reason in Reason for each in [own for own in both if own.reason == reason][:_NAMED])
        return Report(self.counts + other.counts, tuple(firsts))

    def described(self, axis: TimeAxis) -> list[Phrase]:
        parts: list[Phrase] = []
        for reason, kind in _KINDS.items():
            n_rows, n_subjects = self.counts[reason]
            count = n_subjects if reason == Reason.SUBJECT else n_rows
            named = [each for each in self.examples if each.reason == reason]
            if count:
                parts += [" It also has " if parts else " has ", f"{count} {kind.format(s='s' * int(count > 1))}: "]
                for each in named:
                    cell = "a visit" if reason == Reason.TIME else f"{each.value:.10g}"
                    parts += ["subject ", Value(each.id), f" has {cell} at {axis.show(each.time)}", "; "]
                parts[-1] = f"; and {count - len(named)} more." if count > len(named) else "."
        return parts


def warn_of_rows_set_aside(reports: Mapping[str, tuple[Report, TimeAxis]]) -> None:
    """`reports` are by marker."""
    found = [
        Message(ColumnName(name), *report.described(axis), " ")
        for name, (report, axis) in reports.items()
        if report.examples
    ]
    if found:
        remedy = Message("To keep them, pass ", Option("robust"), "=", Value(False), ".")
        warn(*found, "Those rows are set aside. ", remedy, topic="rows set aside")
