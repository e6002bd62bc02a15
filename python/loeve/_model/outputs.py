"""What a fit says about subjects."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._base.frozen import Columns, read_only
from .._data.curve_data import Names
from .._data.frames import Named, Table, as_dict, as_frame
from .._data.given import Given
from .._data.ids import Ids


@dataclass(frozen=True, eq=False, repr=False)
class _OfSubjects(Table):
    _names: Names
    _ids: Ids

    @property
    def ids(self) -> NDArray[Any]:
        """The subjects' ids."""
        return self._ids.values


@dataclass(frozen=True, eq=False, repr=False)
class _OfVisits(_OfSubjects):
    _times: Given

    @property
    def time(self) -> NDArray[Any]:
        """The times."""
        return read_only(self._times.values)


@dataclass(frozen=True, eq=False, repr=False)
class Scores(_OfSubjects):
    """Each subject's expected scores, given its own visits. As a table, it has the columns id, pc1, pc2 and so on.

    Attributes
    ----------
    values : (n, K)
    covariance : (n, K, K)
        What the visits leave unknown about the scores.
    """

    values: Floats
    covariance: Floats

    def to_dict(self, prefix: str = "pc") -> Columns:
        """Return the columns as NumPy arrays."""
        return as_dict(self._columns(prefix))

    def to_frame(self, prefix: str = "pc") -> Any:
        """Return the columns as a pandas frame, with ids in the type in which they were given."""
        return as_frame(self._columns(prefix))

    def to_native(self, prefix: str = "pc") -> Any:
        """Return the same as a frame of the library that the data came from: pandas, Polars or Arrow."""
        return as_frame(self._columns(prefix), is_native=True)

    def _columns(self, prefix: str = "pc") -> Named:
        scores = ((f"{prefix}{k + 1}", column) for k, column in enumerate(self.values.T))
        return [*self._names.id_columns(self._ids), *scores]

    def __repr__(self) -> str:
        return f"Scores({len(self.ids)} subjects, {self.values.shape[1]} components)"


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(_OfVisits):
    """Predicted values with bands.

    As a table, it has the columns id, time, value, lower, upper and sd, the first three under the data's own names.

    Attributes
    ----------
    value, sd, lower, upper
        From `predict`, they have a row for each of the `ids` and a column for each `time`. From `predict_at`, they and
        those two have one entry for each pair.
    level
        The probability that a band is meant to cover.
    """

    value: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    level: float

    def _columns(self) -> Named:
        ids = self._ids
        times = self._times
        if self.value.ndim == 2:
            subject, place = np.indices(self.value.shape).reshape(2, -1)
            ids = ids[subject]
            times = times[place]
        return [
            *self._names.id_columns(ids),
            (self._names.time, times),
            (self._names.value, self.value.ravel()),
            ("lower", self.lower.ravel()),
            ("upper", self.upper.ravel()),
            ("sd", self.sd.ravel()),
        ]

    def __repr__(self) -> str:
        size = (
            f"{len(self.ids)} subjects x {len(self.time)} times" if self.value.ndim == 2 else f"{len(self.ids)} pairs"
        )
        return f"Prediction({size}, {100 * self.level:g}% bands)"


@dataclass(frozen=True, eq=False, repr=False)
class _ByRow(_OfVisits):
    row: Integers
    value: Floats
    _column: ClassVar[str]

    def _columns(self) -> Named:
        return [*self._names.id_columns(self._ids), (self._names.time, self._times), (self._column, self.value)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.value)} observations)"


class Residuals(_ByRow):
    """Each value's error when predicted from the subject's other values, in standard deviations.

    Attributes
    ----------
    value
        One entry for each observation, by subject and then by time, as in `ids` and `time`.
    row
        Where each observation was in the input, counting from 0.
    """

    _column = "residual"


class ZScores(_ByRow):
    """Each value's place among all subjects' values at its time, as a standard normal's quantile.

    Attributes
    ----------
    value
        One entry for each observation, by subject and then by time, as in `ids` and `time`.
    row
        Where each observation was in the input, counting from 0.
    """

    _column = "z"


class Weights(_ByRow):
    """How much each value counts: 1 in full, and near 0 for a wild value in a robust fit.

    Attributes
    ----------
    value
        One entry for each observation, by subject and then by time, as in `ids` and `time`.
    row
        Where each observation was in the input, counting from 0.
    """

    _column = "weight"


@dataclass(frozen=True, eq=False, repr=False)
class SetAside(_ByRow):
    """The rows that a fit does not use. As a table, it has the columns id, time, value and reason.

    Attributes
    ----------
    value
        As given, by subject and then by time, as in `ids` and `time`.
    reason
        "time", "copy", "code", "stuck", "subject" or "value".
    row
        Where each was in the input, counting from 0.
    """

    reason: NDArray[np.str_]

    def _columns(self) -> Named:
        names = self._names
        return [
            *names.id_columns(self._ids),
            (names.time, self._times),
            (names.value, self.value),
            ("reason", self.reason),
        ]
