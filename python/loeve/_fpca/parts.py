"""The training data as parts that hold whole subjects, in this process or on a cluster's workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats
from .._data.census import Census
from .._data.storage import Rows
from .._engine import engine
from .domain import Domain
from .model import Profile

Sums = dict[str, Any]
Total = TypeVar("Total")


@dataclass(frozen=True, eq=False)
class MarkerRows:
    """One marker's rows, with all that turns them into the core's."""

    rows: Rows
    domain: Domain
    standardisation: tuple[float, float] = (0.0, 1.0)
    trust: Floats | None = None  # a robust fit's weights
    profile: Profile | None = None  # of the noise

    @property
    def argument(self) -> tuple[Any, ...]:
        return self.domain.argument(self.rows, *self.standardisation)

    def in_basis(self, knots: Floats, n_threads: int) -> Sums:
        weights = np.empty(0) if self.trust is None else self.trust
        if self.profile is not None:
            weights = (1 if self.trust is None else weights) / self.profile.at(self.domain.to_unit(self.rows.time))
        rows = engine.likelihood_rows(self.argument, weights, knots, n_threads)
        if self.trust is not None:  # or rows of no weight would pass for exact readings
            rows["leftover_count"] -= np.sum(1 - self.trust)
        return rows


@dataclass(frozen=True, eq=False)
class Part:
    """Its methods return sums over its subjects, or a new part."""

    ids: NDArray[Any]
    columns: tuple[MarkerRows, ...]
    covariates: Floats  # centred and scaled
    n_threads: int
    review: Any = None
    residuals: Floats | None = None  # from a fitted mean
    # Each marker's rows in the last basis that was asked for. Where memory is short they are made for each pass.
    keeps_rows: bool = True
    _kept: dict[int, tuple[Floats, Sums]] = field(default_factory=dict, init=False)

    @staticmethod
    def of(ids: NDArray[Any], column: MarkerRows, n_threads: int, covariates: Floats | None = None) -> "Part":
        return Part(ids, (column,), np.empty((len(ids), 0)) if covariates is None else covariates, n_threads)

    @property
    def column(self) -> MarkerRows:
        return self.columns[0]

    @property
    def screened(self) -> Floats:
        """What is screened for far values."""
        return self.column.rows.value if self.residuals is None else self.residuals

    def changed(self, changes: dict[str, Any]) -> "Part":
        return replace(self, columns=(replace(self.column, **changes),))

    def subjects(self, chosen: NDArray[np.int64]) -> "Part":
        columns = tuple(
            replace(c, rows=c.rows.of(chosen), trust=None if c.trust is None else c.trust[c.rows.places(chosen)])
            for c in self.columns
        )
        return replace(
            self, ids=self.ids[chosen], columns=columns, covariates=self.covariates[chosen], review=None, residuals=None
        )

    def __add__(self, other: "Part") -> "Part":
        columns = tuple(
            replace(a, rows=a.rows + b.rows, trust=None if a.trust is None else np.r_[a.trust, b.trust])
            for a, b in zip(self.columns, other.columns, strict=True)
        )
        return replace(
            self, ids=np.r_[self.ids, other.ids], columns=columns, covariates=np.r_[self.covariates, other.covariates]
        )

    def census(self) -> Sums:
        n_subjects = np.count_nonzero(sum(np.diff(column.rows.offsets) for column in self.columns))
        return {"censuses": [Census.of(c.argument, self.n_threads) for c in self.columns], "n_subjects": n_subjects}

    def moments(self, centre: float) -> Floats:
        """Return the sums of the trust, and of that times the values' distances from `centre` and their squares."""
        distances, trust = self.column.rows.value - centre, self.column.trust
        trusted = distances if trust is None else trust * distances
        return np.array([len(distances) if trust is None else trust.sum(), trusted.sum(), np.sum(trusted * distances)])

    def start(self, marker: int, knots: Floats) -> Sums:
        return engine.likelihood_start_sums(self._rows(marker, knots), self.covariates, knots, self.n_threads)

    def iteration(self, models: list[dict[str, Any]]) -> Sums:
        rows = [self._rows(model["marker"], model["knots"]) for model in models]
        return engine.likelihood_sums(rows, self.covariates, models, self.n_threads)

    def forget_rows(self) -> None:
        self._kept.clear()

    def _rows(self, marker: int, knots: Floats) -> Sums:
        if marker in self._kept and np.array_equal(knots, self._kept[marker][0]):
            return self._kept[marker][1]
        self._kept.pop(marker, None)  # so that two sets of rows are never in memory together
        rows = self.columns[marker].in_basis(knots, self.n_threads)
        if self.keeps_rows:
            self._kept[marker] = knots, rows
        return rows


class Parts(Protocol):
    def total(self, function: Callable[..., Total], *arguments: Any) -> Total:
        """Return the sum of function(part, *arguments) over the parts."""

    def map(self, function: Callable[..., Part], *arguments: Any) -> "Parts":
        """Return the parts function(part, *arguments)."""

    def quantiles(self, shares: Sequence[float]) -> Floats:
        """Return the screened values at the ranks that `ranks_at` gives."""


def ranks_at(shares: Sequence[float], n: int) -> list[int]:
    """Round toward the nearer end, so that changing the values' sign mirrors the quantiles."""
    return [int(share * (n - 1)) if share <= 0.5 else n - 1 - int((1 - share) * (n - 1)) for share in shares]


@dataclass(frozen=True)
class Local:
    """All the subjects as one part."""

    part: Part

    def total(self, function: Callable[..., Total], *arguments: Any) -> Total:
        return function(self.part, *arguments)

    def map(self, function: Callable[..., Part], *arguments: Any) -> "Local":
        self.part.forget_rows()
        return Local(function(self.part, *arguments))

    def quantiles(self, shares: Sequence[float]) -> Floats:
        values = self.part.screened
        return np.sort(values)[ranks_at(shares, len(values))]
