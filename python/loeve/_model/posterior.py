"""The posterior of subjects' curves, given their own rows. Times are on [0, 1]."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Floats, Integers, check_output_size, derivative_order, flag, share
from .._base.messages import Api, InputError, Message, Option, Value
from .._data.storage import Rows
from .._engine import engine
from .._engine.types import LeaveOneOut, ObservedArgument, PosteriorMoments, Tails
from .intervals import angles, critical_values
from .process import TAIL_THRESHOLD, JointProcess, Process

_FEWER = Message("Ask for fewer times, or take the subjects in groups with ", Api.SELECT, ".")


@dataclass(frozen=True)
class BandOptions:
    level: float
    noise: bool
    derivative: int
    simultaneous: bool

    @staticmethod
    def checked(level: float, noise: bool, derivative: int, simultaneous: bool) -> "BandOptions":
        options = BandOptions(
            share(level, "level"),
            flag(noise, "noise"),
            derivative_order(derivative),
            flag(simultaneous, "simultaneous"),
        )
        if options.derivative and options.noise:
            raise InputError("Noise has no derivative. Leave out ", Option("noise"), "=", Value(True), ".")
        return options


class PosteriorCurve(NamedTuple):
    value: Floats
    sd: Floats
    critical: Floats | float  # the band's half-width in standard deviations

    def rescale(self, factor: float) -> None:
        if factor != 1:
            self.value[...] *= factor
            self.sd[...] *= factor


@dataclass(frozen=True, eq=False)
class Posterior:
    joint: JointProcess
    # They may carry their "marker", as its place in the joint process, and their "robustness_weight".
    rows: Rows
    n_threads: int

    @staticmethod
    def of_one(process: Process, rows: Rows, n_threads: int) -> "Posterior":
        return Posterior(JointProcess((process,)), rows, n_threads)

    def __len__(self) -> int:
        return len(self.rows.offsets) - 1

    def scores(self, count: int) -> tuple[Floats, Floats]:
        """Return (n, K) means and (n, K, K) covariances."""
        remedy = Message("Take the subjects in groups with ", Api.SELECT, ", or keep fewer components.")
        check_output_size(len(self), count, count, remedy=remedy)
        moments = self._condition(self.joint.score_targets(count), whole_covariance=True)
        return moments["mean"], moments["variance"].reshape(len(self), count, count)

    def score_means(self, count: int) -> Floats:
        return self._condition(self.joint.score_targets(count))["mean"]

    def log_likelihoods(self, count: int) -> Floats:
        """Return each subject's Gaussian log density, under the noise and this many components."""
        return engine.log_likelihoods(self._observed, self.joint.truncated(count).argument, self.n_threads)

    @property
    def are_alike(self) -> bool:
        """Whether there are subjects, and all have the same times, weights and markers."""
        counts = np.diff(self.rows.offsets)
        if not len(counts) or (counts != counts[0]).any():
            return False
        columns = self.rows.time, self._observed.weights, self._observed.markers
        tables = (column.reshape(len(self), -1) for column in columns if len(column))
        return all((table == table[0]).all() for table in tables)

    def first(self) -> "Posterior":
        """Return the first subject's alone."""
        return replace(self, rows=self.rows.of(np.arange(1)))

    def curves(self, marker: int, u: Floats, options: BandOptions, n_components: int | None = None) -> PosteriorCurve:
        """Return each subject's curve of one marker at these times, with shape (n, T)."""
        process = self.joint.processes[marker]
        check_output_size(len(self), len(u), remedy=_FEWER)
        check_output_size(len(u), self.joint.splines.size, remedy=_FEWER)
        targets = process.splines.values(u, self.joint.argument[marker].factor, options.derivative)
        moments = self._condition(targets)
        noise = _noise_in_band(process, u, options)
        value = moments["mean"]
        variance = moments["variance"]
        variance += noise

        path_length = None
        if options.simultaneous:
            along = np.argsort(u)
            steps = self._condition(np.diff(targets[along], axis=0))["variance"] + noise[along][1:] + noise[along][:-1]
            path_length = angles(variance[:, along[:-1]], variance[:, along[1:]], steps).sum(axis=1, keepdims=True)
        mean = process.mean_at(u, options.derivative)
        if process.level_profile is not None:
            level = self.curves(marker, u, replace(options, derivative=0)).value if options.derivative else value + mean
            variance *= process.level_factor(level)
        if n_components is not None:
            truncated = self.score_means(n_components) @ process.functions(u, n_components, options.derivative).T
            variance = variance + (value - truncated) ** 2
            value = truncated
        value += mean
        critical = critical_values(options.level, path_length, len(u))
        return PosteriorCurve(value, _sd(process, variance, options), critical)

    def curves_at(self, marker: int, subject: Integers, u: Floats, options: BandOptions) -> PosteriorCurve:
        """Return the same for each pair of a subject and a time."""
        process = self.joint.processes[marker]
        along = np.lexsort((u, subject))
        back = np.empty_like(along)
        back[along] = np.arange(len(u))
        subject = subject[along]
        u = u[along]
        offsets = np.searchsorted(subject, np.arange(len(self) + 1))
        moments = engine.condition_at(
            self._observed, self.joint.argument, marker, offsets, u, options.derivative, self.n_threads
        )
        noise = _noise_in_band(process, u, options)
        value = moments["mean"][:, 0]
        variance = moments["variance"][:, 0] + noise

        path_length: Any = None
        if options.simultaneous:
            turns = angles(variance[:-1], variance[1:], moments["variance"][1:, 1] + noise[1:] + noise[:-1])
            path_length = np.bincount(subject[1:], turns * (np.diff(subject) == 0), len(self))[subject[back]]
        if process.level_profile is not None:
            flat = replace(options, derivative=0)
            level = self.curves_at(marker, subject, u, flat).value if options.derivative else value
            variance *= process.level_factor(level)
        critical = critical_values(options.level, path_length, np.diff(offsets)[subject[back]])
        return PosteriorCurve(value[back], _sd(process, variance[back], options), critical)

    def leave_one_out(self, threshold: float = np.inf) -> LeaveOneOut:
        """Return the curve's mean and variance at each row, given the subject's other rows.

        For one marker, rows that lie more than `threshold` standard deviations from there lose their weight.
        """
        tails = Tails(threshold=threshold, levels=np.empty(0), logs=np.empty(0))
        profile = self.joint.processes[0].level_profile
        if profile is not None:
            tails["levels"] = profile.levels
            tails["logs"] = profile.logs.clip(0)  # so that no level makes a row more of an outlier
        return engine.leave_one_out(self._observed, self.joint.argument, tails, self.n_threads)

    def residuals(self, threshold: float = np.inf) -> list[Floats]:
        """Return each marker's leave-one-out residuals, in standard deviations."""
        predicted = self.leave_one_out(threshold)
        residuals = []
        for process, own in zip(self.joint.processes, self._rows_of_markers, strict=True):
            level = predicted["mean"][own]
            variance = predicted["variance"][own] + process.noise_at(self.rows.time[own])
            residuals.append((self.rows.value[own] - level) / np.sqrt(variance * process.level_factor(level)))
        return residuals

    @cached_property
    def _rows_of_markers(self) -> list[Integers | slice]:
        if "marker" not in self.rows.columns:
            return [slice(None)]
        return [np.flatnonzero(self.rows.columns["marker"] == place) for place in range(len(self.joint.processes))]

    @cached_property
    def _observed(self) -> ObservedArgument:
        """A row's noise variance is its marker's over its weight."""
        weights = self.rows.columns.get("robustness_weight", np.empty(0))
        for process, own in zip(self.joint.processes, self._rows_of_markers, strict=True):
            if process.noise_profile is not None:
                weights = weights.copy() if len(weights) else np.ones(len(self.rows.time))
                weights[own] /= process.noise_profile.at(self.rows.time[own])
        return ObservedArgument(self.rows.argument, weights, self.rows.columns.get("marker", np.empty(0, np.int64)))

    def _condition(self, targets: Floats, whole_covariance: bool = False) -> PosteriorMoments:
        return engine.condition(self._observed, self.joint.argument, targets, whole_covariance, self.n_threads)


def robustness_weights(process: Process, rows: Rows, n_threads: int) -> Floats:
    if not process.heavy_tails:
        return np.ones(len(rows.time))
    return Posterior.of_one(process, rows, n_threads).leave_one_out(TAIL_THRESHOLD)["robustness_weight"]


def _noise_in_band(process: Process, u: Floats, options: BandOptions) -> Floats:
    """Where the design cannot tell noise from the curves, the noise may be part of the curve."""
    return process.noise_at(u) * (options.noise or (process.most_noise > 0 and not options.derivative))


def _sd(process: Process, variance: Floats, options: BandOptions) -> Floats:
    if process.most_noise and not options.noise and not options.derivative:
        np.maximum(variance, process.most_noise, out=variance)
    return np.sqrt(variance, out=variance)
