"""The size and range of training data, by which data that no FPCA can fit are refused."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import LARGEST_VALUE, Floats
from .._base.foreign import as_data
from .._base.messages import Api, InputError, Option
from .._data.curve_data import Names
from .._data.domain import Domain
from .._data.storage import Grid, Rows
from .._data.times import TimeAxis
from .._model.model import Description


@dataclass(frozen=True)
class DataRange:
    """The size and range of some subjects' data."""

    n_subjects: int
    n_observations: int
    n_dropped: int
    times: tuple[float, float]
    values: tuple[float, float]
    has_two_times: bool  # in one subject

    @staticmethod
    def of(stored: Rows | Grid, n_dropped: int = 0) -> "DataRange":
        first, last = _follow_up(stored)
        values = stored_values(stored)
        # A grid's own times are all in the domain, even where a column is empty.
        times = stored.time if isinstance(stored, Grid) else np.r_[first, last]
        return DataRange(
            len(first),
            len(values) - (int(np.count_nonzero(stored.unobserved)) if isinstance(stored, Grid) else 0),
            n_dropped,
            (float(times.min(initial=np.inf)), float(times.max(initial=-np.inf))),
            (float(np.fmin.reduce(values, initial=np.inf)), float(np.fmax.reduce(values, initial=-np.inf))),
            bool((first < last).any()),
        )

    def __add__(self, other: "DataRange") -> "DataRange":
        return DataRange(
            self.n_subjects + other.n_subjects,
            self.n_observations + other.n_observations,
            self.n_dropped + other.n_dropped,
            (min(self.times[0], other.times[0]), max(self.times[1], other.times[1])),
            (min(self.values[0], other.values[0]), max(self.values[1], other.values[1])),
            self.has_two_times or other.has_two_times,
        )

    def described(self, name: str, names: Names, domain: Domain) -> Description:
        return Description(name, names, domain, self.n_subjects, self.n_observations, self.n_dropped, None)

    def checked_domain(self, domain: Any, axis: TimeAxis, names: Names) -> Domain:
        """Refuse data that no FPCA can fit, and return the user's domain or else the data's."""
        if not self.n_observations:
            raise InputError("There are no rows with both a time and a value. FPCA needs several subjects' visits.")
        if self.n_subjects < 2:
            raise InputError("Only one subject has data. FPCA needs at least two, and is reliable from about ten.")
        if not self.has_two_times:
            raise InputError(
                "No subject was seen at two different times, so nothing shows how a curve moves. "
                f"Check that {' with '.join(map(repr, names.ids))} names the subject, and not the row."
            )
        if isinstance(domain, Domain):  # a fit's own, for its refits
            return domain
        domain = as_data(domain)
        seen = Domain(axis, *self.times)
        chosen = seen if domain is None else Domain.given(domain, axis)
        if chosen.outside(np.array(self.times)).any():
            raise InputError(
                f"The data run from {seen}, which is outside the domain, {chosen}. Widen ",
                Option("domain"),
                "=, or fit ",
                Api.BETWEEN,
                ".",
            )
        low, high = self.values
        if low == high:
            raise InputError(f"Every value is {low + 0:g}. There is no variation to analyse.")
        if max(-low, high) > LARGEST_VALUE or high - low < 1 / LARGEST_VALUE:
            raise InputError(
                f"The values run from {low:g} to {high:g}, too extreme to compute with. Change their unit."
            )
        return chosen.around(*self.times, self.n_observations)


def stored_values(stored: Rows | Grid) -> Floats:
    return stored.values.ravel() if isinstance(stored, Grid) else stored.value


def _follow_up(stored: Rows | Grid) -> tuple[Floats, Floats]:
    """Return the first and last time of each subject that has data."""
    if isinstance(stored, Grid) and stored.values.size:
        unobserved = stored.unobserved
        seen = ~unobserved.all(axis=1)
        first = stored.time[unobserved.argmin(axis=1)[seen]]
        last = stored.time[::-1][unobserved[:, ::-1].argmin(axis=1)[seen]]
    else:
        rows = stored.bare()
        seen = np.diff(rows.offsets) > 0
        first = rows.time[rows.offsets[:-1][seen]]
        last = rows.time[rows.offsets[1:][seen] - 1]
    return first, last
