"""What the two FPCA streams share: their domain, and the tally of the blocks that they have taken."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import warn
from .._curves.columns import read_column
from .._curves.curves import Curves, Names, as_curves
from .._curves.times import read_times
from .domain import Domain
from .training import LARGEST_VALUE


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
        block = Tally(self.domain, self.names, 0, n, len(rows.value), curves.n_dropped, *tuples)
        return tally + block, domain.argument(rows, tally.offset)

    def __add__(self, other: "Tally") -> "Tally":
        counts = ("n_subjects", "n_observations", "n_dropped", "n_pairs", "n_triples", "n_quadruples")
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in counts})

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.n_subjects, self.n_observations, self.n_dropped

    def require_data(self) -> None:
        if self.n_subjects < 2 or not self.n_pairs:
            raise ValueError(
                f"The stream has {self.n_subjects} subjects and {self.n_pairs / 2:.0f} pairs of visits so far. "
                "It needs two subjects or more, and each must arrive with all its visits in one block."
            )
