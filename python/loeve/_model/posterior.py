"""The posterior of subjects' curves, given their own rows. Times are on [0, 1]."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Floats, Integers, check_output_size, derivative_order, flag, share
from .._base.messages import Api, InputError, Message, Option, Value
from .._data.storage import Rows
from .._engine import engine
from .._engine.types import CurveRequest, LeaveOneOut, ObservedArgument, PosteriorMoments
from .intervals import angles, critical_values
from .process import JointProcess, Process, volatility_factor
from .response import quantile_residuals

_FEWER = Message("Ask for fewer times, or take the subjects in groups with ", Api.SELECT, ".")


@dataclass(frozen=True)
class BandOptions:
    level: float = 0.95
    noise: bool = False
    derivative: int = 0
    simultaneous: bool = False
    scale: Any = "latent"  # which `Subjects` checks and applies

    @staticmethod
    def checked(level: float, noise: bool, derivative: int, simultaneous: bool, scale: Any) -> "BandOptions":
        options = BandOptions(
            share(level, "level"),
            flag(noise, "noise"),
            derivative_order(derivative),
            flag(simultaneous, "simultaneous"),
            scale,
        )
        if options.derivative and options.noise:
            raise InputError("Noise has no derivative. Leave out ", Option("noise"), "=", Value(True), ".")
        return options

    def critical_if_independent(self, n_times: Any) -> Floats | float:
        """Return the critical value that takes the times as independent, and so is wide enough for any curve."""
        return critical_values(self.level, np.array(np.inf) if self.simultaneous else None, n_times)

    def request(self, marker: int) -> CurveRequest:
        return CurveRequest(marker=marker, derivative=self.derivative, has_steps=self.simultaneous)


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
    rows: tuple[Rows, ...]  # of each marker, for the same subjects. They are as the core takes them.
    n_threads: int

    @staticmethod
    def of_one(process: Process, rows: Rows, n_threads: int) -> "Posterior":
        return Posterior(JointProcess((process,)), (rows,), n_threads)

    def __len__(self) -> int:
        return len(self.rows[0].offsets) - 1

    def scores(self, count: int) -> tuple[Floats, Floats]:
        """Return (n, K) means and (n, K, K) covariances."""
        remedy = Message("Take the subjects in groups with ", Api.SELECT, ", or keep fewer components.")
        check_output_size(len(self), count, count, remedy=remedy)
        moments = self._condition_scores(count, has_covariance=True)
        return moments["mean"], moments["variance"].reshape(len(self), count, count)

    def score_means(self, count: int) -> Floats:
        return self._condition_scores(count, has_covariance=False)["mean"]

    def log_likelihoods(self) -> Floats:
        """Return each subject's log density, with the fit taken as exact."""
        possible = tuple(rows.where(rows.weights > 0) if len(rows.weights) else rows for rows in self.rows)
        observed = self._observed_of(possible)
        total = engine.log_likelihoods(observed, self.joint.exact_argument, self.n_threads)
        for process, rows in zip(self.joint.processes, possible, strict=True):
            if process.family.has_link:
                total += np.bincount(rows.subject, process.family.log_constants(rows), len(self))
        return total

    @property
    def are_alike(self) -> bool:
        """Whether there are subjects, and all have the same times and weights."""
        if not len(self) or any(np.ptp(np.diff(rows.offsets)) for rows in self.rows):
            return False
        columns = (column for rows in self.stand_ins for column in (rows.time, rows.weights))
        tables = (column.reshape(len(self), -1) for column in columns if len(column))
        return all((table == table[0]).all() for table in tables)

    def first(self) -> "Posterior":
        """Return the first subject's alone."""
        return replace(self, rows=tuple(rows.of(np.arange(1)) for rows in self.rows))

    def curves(self, marker: int, u: Floats, options: BandOptions, n_components: int | None = None) -> PosteriorCurve:
        """Return each subject's curve of one marker at these times, with shape (n, T)."""
        process = self.joint.processes[marker]
        check_output_size(len(self), len(u), remedy=_FEWER)
        along = np.argsort(u, kind="stable") if options.simultaneous else slice(None)
        moments = engine.condition_curves(*self._arguments, options.request(marker), u[along], self.n_threads)
        noise = _noise_in_band(process, u[along], options)
        value = moments["mean"]
        variance = moments["variance"]
        variance *= process.caution.variance_factor
        variance += noise

        path_length = None
        if options.simultaneous:
            steps = process.caution.variance_factor * moments["step_variance"][:, 1:] + noise[1:] + noise[:-1]
            path_length = angles(variance[:, :-1], variance[:, 1:], steps).sum(axis=1, keepdims=True)
            value[:, along] = value.copy()
            variance[:, along] = variance.copy()
        mean = process.mean_at(u, options.derivative)
        if process.level_profile is not None:
            level = self.curves(marker, u, replace(options, derivative=0)).value if options.derivative else value + mean
            variance *= process.level_factor(level)
        if process.volatility:
            variance *= self._volatility_factors(marker, moments["distances"])[:, None]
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
        moments = engine.condition_at(*self._arguments, options.request(marker), offsets, u, self.n_threads)
        noise = _noise_in_band(process, u, options)
        value = moments["mean"][0] + process.mean_at(u, options.derivative)
        variance = process.caution.variance_factor * moments["variance"][0] + noise

        path_length: Any = None
        if options.simultaneous:
            steps = process.caution.variance_factor * moments["step_variance"][0, 1:] + noise[1:] + noise[:-1]
            turns = angles(variance[:-1], variance[1:], steps)
            path_length = np.bincount(subject[1:], turns * (np.diff(subject) == 0), len(self))[subject[back]]
        if process.level_profile is not None:
            flat = replace(options, derivative=0)
            level = self.curves_at(marker, subject, u, flat).value if options.derivative else value
            variance *= process.level_factor(level)
        if process.volatility:
            variance *= self._volatility_factors(marker, moments["distances"])[subject]
        critical = critical_values(options.level, path_length, np.diff(offsets)[subject[back]])
        return PosteriorCurve(value[back], _sd(process, variance[back], options), critical)

    def moments(self, rows: tuple[Rows, ...], marker: int, u: Floats) -> tuple[Floats, Floats]:
        """Return the model's own mean and variance of a curve less the mean curve, given other Gaussian rows."""
        request = CurveRequest(marker=marker, derivative=0, has_steps=False)
        found = engine.condition_curves(self._observed_of(rows), *self._arguments[1:], request, u, self.n_threads)
        return found["mean"], found["variance"]

    def leave_one_out(self, threshold: float = np.inf) -> list[LeaveOneOut]:
        """Return for each marker a measurement's mean and variance at each row, given the subject's other rows.

        Rows that lie more than `threshold` standard deviations from there lose their weight.
        """
        tails = [process.tails(threshold) for process in self.joint.processes]
        return engine.leave_one_out(self._observed_of(self.rows), self.joint.argument, tails, self.n_threads)

    @cached_property
    def predicted_rows(self) -> list[LeaveOneOut]:
        return self.leave_one_out()

    def residuals(self, threshold: float = np.inf) -> list[Floats]:
        """Return each marker's leave-one-out residuals, in standard deviations."""
        residuals = []
        for process, rows, predicted in zip(
            self.joint.processes, self.rows, self.leave_one_out(threshold), strict=True
        ):
            mean = predicted["mean"]
            variance = predicted["variance"] * process.level_factor(mean)
            if _has_sites(process, rows):
                variance = (variance - process.noise_at(rows.time) * process.family.has_own_noise).clip(0)
                dispersion = process.dispersion_at(rows.time, mean)
                residuals.append(quantile_residuals(process.family, rows, mean, variance, dispersion))
            else:
                residuals.append((rows.value - mean) / np.sqrt(variance))
        return residuals

    def _volatility_factors(self, marker: int, distances: Floats) -> Floats:
        """`distances` are the subjects' r' V^-1 r, over all the markers. A marker's own volatility needs its own."""
        process = self.joint.processes[marker]
        rows = self.rows[marker]
        if len(self.rows) > 1:
            alone = Posterior.of_one(process, rows, self.n_threads)
            distances = alone.leave_one_out()[0]["distances"]
        distances = distances / process.typical_level_factors(rows)
        return volatility_factor(process.volatility, distances, np.diff(rows.offsets))

    @cached_property
    def stand_ins(self) -> tuple[Rows, ...]:
        """Gaussian rows that give the same posterior, by expectation propagation."""
        if not any(map(_has_sites, self.joint.processes, self.rows)):
            return self.rows
        return tuple(
            Rows(rows.offsets, rows.time, own["working_value"] - rows.columns.get("offset", 0)).carrying(
                robustness_weight=own["robustness_weight"]
            )
            for rows, own in zip(self.rows, self.predicted_rows, strict=True)
        )

    def _observed_of(self, markers: tuple[Rows, ...]) -> ObservedArgument:
        return ObservedArgument(
            [rows.with_columns(rows.argument) for rows in markers],
            np.empty((len(markers[0].offsets) - 1, 0)),
            np.empty(0),
        )

    @property
    def _arguments(self) -> tuple[ObservedArgument, Any, list[Floats]]:
        projections = [process.projected_residual for process in self.joint.processes]
        return self._observed_of(self.stand_ins), self.joint.argument, projections

    def _condition_scores(self, count: int, has_covariance: bool) -> PosteriorMoments:
        weights = self.joint.splines.split(self.joint.score_weights(count))
        return engine.condition_scores(*self._arguments, weights, has_covariance, self.n_threads)


def _has_sites(process: Process, rows: Rows) -> bool:
    return process.family.is_discrete or "side" in rows.columns


def _noise_in_band(process: Process, u: Floats, options: BandOptions) -> Floats:
    share = 1 if options.noise else process.noise_share_in_curves
    return process.noise_at(u) * (0 if options.derivative else share)


def _sd(process: Process, variance: Floats, options: BandOptions) -> Floats:
    if process.most_noise and not options.noise and not options.derivative:
        np.maximum(variance, process.most_noise, out=variance)
    return np.sqrt(variance, out=variance)
