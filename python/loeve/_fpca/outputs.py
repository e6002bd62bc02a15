"""What a fit says about subjects."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats
from .._curves.curves import Names
from .._results import Columns, Table, data_frame, named_columns
from .visits import Forecast

_SUMMARY_COMPONENTS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Table):
    """Each subject's expected scores, given its own visits.

    Attributes
    ----------
    ids : (n,)
    values : (n, K)
    covariance : (n, K, K)
        What the visits leave unknown about the scores.
    """

    ids: NDArray[Any]
    values: Floats
    covariance: Floats
    _names: Names

    def to_dict(self, prefix: str = "pc") -> Columns:
        """Return the columns id, pc1, pc2 and so on."""
        scores = ((f"{prefix}{k + 1}", column) for k, column in enumerate(self.values.T))
        return named_columns([(self._names.id, self.ids), *scores])

    def to_frame(self, prefix: str = "pc") -> Any:
        """Return `to_dict` as a pandas frame."""
        return data_frame(self.to_dict(prefix))

    def __repr__(self) -> str:
        return f"Scores({len(self.ids)} subjects, {self.values.shape[1]} components)"


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Table):
    """Predicted values with bands.

    Attributes
    ----------
    ids, time
        Shapes (n,) and (T,) from `predict`; one entry for each pair from `predict_at`.
    value, sd, lower, upper
        Shape (n, T) from `predict`; one entry for each pair from `predict_at`.
    level
        The probability that a band is meant to cover.
    """

    ids: NDArray[Any]
    time: NDArray[Any]
    value: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    level: float
    _names: Names

    @staticmethod
    def of(ids: NDArray[Any], time: NDArray[Any], forecast: Forecast, level: float, names: Names) -> "Prediction":
        lower = -forecast.critical * forecast.sd
        upper = forecast.value - lower
        lower += forecast.value
        return Prediction(ids, time, forecast.value, forecast.sd, lower, upper, float(level), names)

    def to_dict(self) -> Columns:
        """Return the columns id, time, value, lower and upper, the first three under the data's own names."""
        ids, time = self.ids, self.time
        if self.value.ndim == 2:
            ids, time = np.repeat(ids, len(time)), np.tile(time, len(ids))
        names = (self._names.id, self._names.time, self._names.value, "lower", "upper")
        columns = (ids, time, self.value.ravel(), self.lower.ravel(), self.upper.ravel())
        return named_columns(zip(names, columns, strict=True))

    def __repr__(self) -> str:
        size = (
            f"{len(self.ids)} subjects x {len(self.time)} times" if self.value.ndim == 2 else f"{len(self.ids)} pairs"
        )
        return f"Prediction({size}, {100 * self.level:g}% bands)"


@dataclass(frozen=True, eq=False, repr=False)
class _ByRow(Table):
    ids: NDArray[Any]
    time: NDArray[Any]
    value: Floats
    _names: Names
    _column: ClassVar[str]

    def to_dict(self) -> Columns:
        """Return the columns id, time, and residual or weight."""
        return named_columns([(self._names.id, self.ids), (self._names.time, self.time), (self._column, self.value)])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.value)} observations)"


class Residuals(_ByRow):
    """Each value's error when predicted from the subject's other values, in standard deviations.

    Attributes
    ----------
    ids, time, value
        One entry for each observation, by subject and then by time.
    """

    _column = "residual"


class Weights(_ByRow):
    """How much each value counts: 1 in full, and near 0 for a wild value in a robust fit.

    Attributes
    ----------
    ids, time, value
        One entry for each observation, by subject and then by time.
    """

    _column = "weight"


def component_table(eigenvalues: Floats, shares: Floats) -> list[str]:
    lines = ["component  eigenvalue   share  cumulative"]
    for k, value in enumerate(eigenvalues[:_SUMMARY_COMPONENTS]):
        lines.append(f"{k + 1:9}  {value:10.4g}  {shares[k]:6.1%}  {shares[: k + 1].sum():10.1%}")
    if len(shares) > _SUMMARY_COMPONENTS:
        lines.append(f"{f'to {len(shares)}':>9}  {shares.sum():30.1%}")
    return lines
