"""What a model says of subjects, given their own visits. Times are on the model's axis, [0, 1]."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import Floats, Integers, check_output_size
from .._curves.curves import Rows
from .._engine import engine
from .model import Model

_FEWER = "Ask for fewer times, or take the subjects in groups with curves.select."


@dataclass(frozen=True, eq=False)
class Visits:
    model: Model
    rows: Rows
    weights: Floats  # a row's noise variance is the model's over its weight; empty if all are 1
    n_threads: int

    @staticmethod
    def under(model: Model, rows: Rows, n_threads: int) -> "Visits":
        weights = np.empty(0) if model.noise_profile is None else 1 / model.noise_profile.at(rows.time)
        return Visits(model, rows, weights, n_threads)

    def __len__(self) -> int:
        return len(self.rows.offsets) - 1

    def scores(self, count: int) -> tuple[Floats, Floats]:
        """Return (n, K) means and (n, K, K) covariances."""
        check_output_size(
            len(self), count, count, remedy="Take the subjects in groups with curves.select, or keep fewer components."
        )
        means, covariances = self._condition(self.model.score_targets(count), whole_covariance=True)
        return means, covariances.reshape(len(self), count, count)

    def score_means(self, count: int) -> Floats:
        return self._condition(self.model.score_targets(count))[0]

    @property
    def are_alike(self) -> bool:
        """Whether there are subjects, and all have the same times and weights."""
        counts = np.diff(self.rows.offsets)
        if not len(counts) or (counts != counts[0]).any():
            return False
        tables = (column.reshape(len(self), -1) for column in (self.rows.time, self.weights) if len(column))
        return all((table == table[0]).all() for table in tables)

    def first(self) -> "Visits":
        """Return the first subject's alone."""
        return replace(self, rows=self.rows.of(np.arange(1)), weights=self.weights[: self.rows.offsets[1]])

    def curves(self, u: Floats, n_components: int | None = None) -> tuple[Floats, Floats]:
        """Return each curve's mean and variance, with shape (n, T)."""
        model = self.model
        check_output_size(len(self), len(u), remedy=_FEWER)
        check_output_size(len(u), model.splines.size, remedy=_FEWER)
        value, variance = self._condition(model.splines.values(u, model.prediction_factor))
        if n_components is not None:
            truncated = self.score_means(n_components) @ model.functions(u, n_components).T
            value, variance = truncated, variance + (value - truncated) ** 2
        value += model.mean_splines.values(u, model.mean)
        return value, variance

    def curves_at(self, subject: Integers, u: Floats) -> tuple[Floats, Floats]:
        """Return the same for each pair of a subject and a time."""
        order = np.argsort(subject, kind="stable")
        offsets = np.searchsorted(subject[order], np.arange(len(self) + 1))
        moments = engine.condition_at(*self._arguments, offsets, u[order], self.n_threads)
        value, variance = np.empty((2, len(u)))
        value[order], variance[order] = moments["mean"][:, 0], moments["spread"][:, 0]
        return value, variance

    def left_out(self) -> tuple[Floats, Floats]:
        """Return the same at each row, given the subject's other rows."""
        moments = engine.leave_one_out(*self._arguments, self.n_threads)
        return moments["mean"][:, 0], moments["spread"][:, 0]

    def residuals(self) -> Floats:
        value, variance = self.left_out()
        return (self.rows.value - value) / np.sqrt(variance + self.model.noise_at(self.rows.time))

    @property
    def _arguments(self) -> tuple[Any, ...]:
        return self.rows.argument, self.weights, self.model.argument

    def _condition(self, targets: Floats, whole_covariance: bool = False) -> tuple[Floats, Floats]:
        moments = engine.condition(*self._arguments, targets, whole_covariance, self.n_threads)
        return moments["mean"], moments["spread"]
