"""What a model says of subjects, given their own visits. Times are on the model's axis, [0, 1]."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._checks import Floats, Integers, check_output_size, derivative_order, flag, share
from .._data.storage import Rows
from .._engine import engine
from .._intervals import angles, critical_values
from .._messages import Api, InputError, Message, Option, Value
from .model import TAIL_THRESHOLD, Model

_FEWER = Message("Ask for fewer times, or take the subjects in groups with ", Api.SELECT, ".")


@dataclass(frozen=True)
class Request:
    """The user's options for a prediction."""

    level: float
    noise: bool
    derivative: int
    simultaneous: bool

    def __post_init__(self) -> None:
        share(self.level, "level")
        flag(self.simultaneous, "simultaneous")
        if derivative_order(self.derivative) * flag(self.noise, "noise"):
            raise InputError("Noise has no derivative. Leave out ", Option("noise"), "=", Value(True), ".")


class Forecast(NamedTuple):
    value: Floats
    sd: Floats
    critical: Floats | float  # the band's half-width in standard deviations

    def rescale(self, factor: float) -> None:
        if factor != 1:
            self.value[...] *= factor
            self.sd[...] *= factor


@dataclass(frozen=True, eq=False)
class Visits:
    model: Model
    rows: Rows
    weights: Floats  # a row's noise variance is the model's over its weight; empty if all are 1
    n_threads: int

    @staticmethod
    def trusting(model: Model, rows: Rows, n_threads: int, trust: Floats | None = None) -> "Visits":
        weights = np.empty(0) if trust is None else trust
        if model.noise_profile is not None:
            weights = (1 if trust is None else trust) / model.noise_profile.at(rows.time)
        return Visits(model, rows, weights, n_threads)

    @staticmethod
    def under(model: Model, rows: Rows, n_threads: int) -> "Visits":
        """If the model has heavy tails, wild rows lose their weight."""
        visits = Visits.trusting(model, rows, n_threads)
        return Visits.trusting(model, rows, n_threads, visits.trust()) if model.heavy_tails else visits

    def __len__(self) -> int:
        return len(self.rows.offsets) - 1

    def scores(self, count: int) -> tuple[Floats, Floats]:
        """Return (n, K) means and (n, K, K) covariances."""
        remedy = Message("Take the subjects in groups with ", Api.SELECT, ", or keep fewer components.")
        check_output_size(len(self), count, count, remedy=remedy)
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

    def curves(self, u: Floats, request: Request, errors: Model, n_components: int | None = None) -> Forecast:
        """Return each curve at these times, with shape (n, T). The allowances of `errors` widen the bands."""
        model, order = self.model, request.derivative
        check_output_size(len(self), len(u), remedy=_FEWER)
        check_output_size(len(u), model.splines.size, remedy=_FEWER)
        targets = model.splines.values(u, model.prediction_factor, order)
        value, variance = self._condition(targets)
        noise = model.noise_at(u) * (request.noise or (errors.most_noise > 0 and not order))
        variance += noise

        length: Floats | None = None
        if request.simultaneous:
            along = np.argsort(u)
            steps = self._condition(np.diff(targets[along], axis=0))[1] + noise[along][1:] + noise[along][:-1]
            length = angles(variance[:, along[:-1]], variance[:, along[1:]], steps).sum(axis=1, keepdims=True)
        mean = model.mean_splines.values(u, model.mean, order)
        if errors.level_profile is not None:
            level = self.curves(u, replace(request, derivative=0), errors).value if order else value + mean
            variance *= errors.level_factor(level)
        if n_components is not None:
            truncated = self.score_means(n_components) @ model.functions(u, n_components, order).T
            value, variance = truncated, variance + (value - truncated) ** 2
        value += mean
        return Forecast(value, _sd(variance, request, errors), critical_values(request.level, length, len(u)))

    def curves_at(self, subject: Integers, u: Floats, request: Request, errors: Model) -> Forecast:
        """Return the same for each pair of a subject and a time."""
        along = np.lexsort((u, subject))
        back, subject, u = np.empty_like(along), subject[along], u[along]
        back[along] = np.arange(len(u))
        offsets = np.searchsorted(subject, np.arange(len(self) + 1))
        moments = engine.condition_at(*self._arguments, offsets, u, request.derivative, self.n_threads)
        noise = self.model.noise_at(u) * (request.noise or (errors.most_noise > 0 and not request.derivative))
        value, variance = moments["mean"][:, 0], moments["spread"][:, 0] + noise
        length: Any = None
        if request.simultaneous:
            turns = angles(variance[:-1], variance[1:], moments["spread"][1:, 1] + noise[1:] + noise[:-1])
            length = np.bincount(subject[1:], turns * (np.diff(subject) == 0), len(self))[subject[back]]
        if errors.level_profile is not None:
            flat = replace(request, derivative=0)
            variance *= errors.level_factor(
                self.curves_at(subject, u, flat, errors).value if flat != request else value
            )
        critical = critical_values(request.level, length, np.diff(offsets)[subject[back]])
        return Forecast(value[back], _sd(variance[back], request, errors), critical)

    def judge(self, threshold: float) -> tuple[Floats, Floats, Floats]:
        """Return the curve's mean and variance at each row, given the subject's other rows, and the row's trust."""
        profile, none = self.model.level_profile, np.empty(0)
        levels, logs = (
            (profile.levels, profile.logs.clip(0)) if profile else (none, none)
        )  # no level makes a row wilder
        tails = {"threshold": threshold, "levels": levels, "logs": logs}
        verdicts = engine.judge_rows(*self._arguments, tails, self.n_threads)
        return verdicts["mean"], verdicts["variance"], verdicts["trust"]

    def trust(self) -> Floats:
        return self.judge(TAIL_THRESHOLD)[2] if self.model.heavy_tails else np.ones(len(self.rows.time))

    def residuals(self) -> Floats:
        model = self.model
        level, variance, _ = self.judge(TAIL_THRESHOLD if model.heavy_tails else np.inf)
        variance = (variance + model.noise_at(self.rows.time)) * model.level_factor(level)
        return (self.rows.value - level) / np.sqrt(variance)

    @property
    def _arguments(self) -> tuple[Any, ...]:
        return self.rows.argument, self.weights, self.model.argument

    def _condition(self, targets: Floats, whole_covariance: bool = False) -> tuple[Floats, Floats]:
        moments = engine.condition(*self._arguments, targets, whole_covariance, self.n_threads)
        return moments["mean"], moments["spread"]


def _sd(variance: Floats, request: Request, errors: Model) -> Floats:
    if errors.most_noise and not request.noise and not request.derivative:
        np.maximum(variance, errors.most_noise, out=variance)
    return np.sqrt(variance, out=variance)
