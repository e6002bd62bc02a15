"""What a model says of subjects, in the user's ids, times and units."""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers, thread_count
from .._base.messages import collected_warnings
from .._data.given import Given
from .._data.ids import find_pairs
from .._data.storage import Rows
from .._data.times import Times
from .extrapolation import of_curves_past_the_data, past_follow_up
from .family import Family
from .intervals import critical_values
from .model import Model
from .outputs import Prediction, Residuals, Scores, SetAside, Weights
from .posterior import BandOptions, Posterior, PosteriorCurve
from .process import TAIL_THRESHOLD, Process
from .response import Response, curve_band, expected, is_on_data_scale, measurement_band
from .screening import REASONS, Reason

ByRow = TypeVar("ByRow", Residuals, Weights)


class Subjects:
    """Subjects' curves of some of a model's markers. A marker is known by its place in the model."""

    def __init__(self, model: Model, curves: Any, covariates: Any, n_threads: int | None) -> None:
        """`curves` is `Curves`, or for a joint model a dict of them by name."""
        self._model = model
        self._n_threads = thread_count(n_threads)
        given = {model.place(name): own for name, own in model.curves_by_name(curves).items()}
        self._given = given
        self._curves = {}
        for place in sorted(given):
            marker = model.markers[place]
            self._curves[place] = marker.domain.within(given[place], marker.name if len(model.markers) > 1 else None)
        self.listed = self._curves[min(given)]  # any marker's curves list all the subjects
        self._terms = model.centred_terms(covariates, self.listed)
        self._rows = {
            place: model.markers[place].adjusted_rows(own, self._terms) for place, own in self._curves.items()
        }

    @cached_property
    def posterior(self) -> Posterior:
        """In which outliers have lost their weight, and so have the rows that are set aside."""
        if not any(self._may_set_aside(place) for place in self._rows):
            return self._trusting_posterior
        weighted = {place: rows.carrying(robustness_weight=self._weights(place)) for place, rows in self._rows.items()}
        return self._posterior_of(weighted)

    def scores(self, count: int) -> Scores:
        means, covariances = self.posterior.scores(count)
        means *= np.sqrt(self._model.measure)
        covariances *= self._model.measure
        return Scores(self._model.markers[0].names, self.listed.ids, means, covariances)

    def predict(self, place: int, t: Any, options: BandOptions, n_components: int | None) -> Prediction:
        marker = self._model.markers[place]
        times = marker.domain.read(t, f"For {marker.name!r}, t" if self._model.is_joint else "t")
        u = marker.domain.to_unit(times.values)
        count = None if n_components is None else self._model.checked_count(n_components)
        curve = self._latent_curves(place, times.values, _of_latent(marker.process, options), count)
        band = _band(marker.alone or marker.process, curve, u, options, len(u))
        return Prediction(marker.names, self.listed.ids, self._as_given(place, times), *band, options.level)

    def probabilities(self, place: int, t: Any) -> Floats:
        marker = self._model.markers[place]
        curve = self._latent_curves(place, marker.domain.read(t).values, BandOptions(0.95, False, 0, False), None)
        return marker.probabilities(curve.value, curve.sd**2)

    def _latent_curves(self, place: int, times: Floats, options: BandOptions, count: int | None) -> PosteriorCurve:
        marker = self._model.markers[place]
        u = marker.domain.to_unit(times)
        curve = self.posterior.curves(place, u, options, count)
        self._widen(curve, place, np.arange(len(self.listed))[:, None], times, options.derivative)
        if marker.effects:
            curve.value[...] += self._terms @ marker.effect_values(u, options.derivative).T
        curve.rescale(marker.domain.length**-options.derivative)
        return curve

    def predict_at(self, place: int, id: Any, time: Any, options: BandOptions) -> Prediction:
        marker = self._model.markers[place]
        times = marker.domain.read(time, "time")
        u = marker.domain.to_unit(times.values)
        subject = find_pairs(self.listed.ids, id, len(u))
        curve = self.posterior.curves_at(place, subject, u, _of_latent(marker.process, options))
        self._widen(curve, place, subject, times.values, options.derivative)
        if marker.effects:
            splines = marker.process.mean_splines
            coefficients = marker.effects.coefficients
            curve.value[...] += splines.combined(u, coefficients, self._terms, subject, options.derivative)
        curve.rescale(marker.domain.length**-options.derivative)
        band = _band(marker.alone or marker.process, curve, u, options, np.bincount(subject)[subject])
        return Prediction(marker.names, self.listed.ids[subject], self._as_given(place, times), *band, options.level)

    def log_likelihoods(self) -> Floats:
        return self._trusting_posterior.log_likelihoods()

    def truncated_log_likelihoods(self, count: int) -> Floats:
        """Return the same under the noise and this many components alone."""
        return replace(self._trusting_posterior, joint=self._model.joint.truncated(count)).log_likelihoods()

    def residuals(self) -> dict[str, Residuals]:
        marker = self._model.markers[0]
        if self._model.is_joint or not marker.process.heavy_tails or (marker.screening and marker.screening.has_rules):
            residuals = self.posterior.residuals()
        else:  # the weights and the residuals are found together
            residuals = self._trusting_posterior.residuals(TAIL_THRESHOLD)
        return self._by_row(Residuals, {place: residuals[place] for place in self._rows})

    def weights(self) -> dict[str, Weights]:
        return self._by_row(Weights, {place: self._weights(place) for place in self._rows})

    def set_aside(self) -> dict[str, SetAside]:
        tables = {}
        for place in self._curves:
            marker = self._model.markers[place]
            curves = self._given[place].read_as(marker.domain.axis)
            rows = curves.stored.whole()
            reasons = np.full(len(rows.value), Reason.TIME, np.int8)
            reasons[~marker.domain.seen_from(curves).outside(rows.time)] = self._verdicts(place)[1]
            rows = rows.carrying(reason=REASONS[reasons]).where(reasons != Reason.NONE)
            columns = curves.given_times(rows), rows.columns["row"], rows.value, rows.columns["reason"]
            tables[marker.name] = SetAside(marker.names, curves.ids[rows.subject], *columns)
        return tables

    @cached_property
    def _trusting_posterior(self) -> Posterior:
        return self._posterior_of(self._rows)

    def _widen(self, curve: PosteriorCurve, place: int, subject: Integers, times: Floats, derivative: int) -> None:
        """Allow for what the training data did not reach."""
        marker = self._model.markers[place]
        process = marker.process
        if marker.domain.outer:
            variance = of_curves_past_the_data(process, marker.domain.beyond(times), derivative)
            np.hypot(curve.sd, np.sqrt(variance), out=curve.sd)
        if process.caution.longest_lag < 1 and not derivative:
            variance = past_follow_up(process, self.posterior.rows[place], subject, marker.domain.to_unit(times))
            np.hypot(curve.sd, np.sqrt(variance), out=curve.sd)

    def _posterior_of(self, by_marker: dict[int, Rows]) -> Posterior:
        none = Rows(np.zeros(len(self.listed) + 1, np.int64), np.empty(0), np.empty(0))
        rows = tuple(by_marker.get(place, none) for place in range(len(self._model.markers)))
        return Posterior(self._model.joint, rows, self._n_threads)

    def _weights(self, place: int) -> Floats:
        return self._verdicts(place)[0]

    def _may_set_aside(self, place: int) -> bool:
        marker = self._model.markers[place]
        return marker.process.heavy_tails or bool(marker.screening and marker.screening.has_rules)

    def _verdicts(self, place: int) -> tuple[Floats, NDArray[np.int8]]:
        """Return each row's weight, and the `Reason` why it is set aside."""
        marker = self._model.markers[place]
        process = marker.alone or marker.process
        reasons = marker.reasons(self._curves[place])
        is_kept = reasons == Reason.NONE
        weights = is_kept.astype(float)
        if process.heavy_tails:
            rows = self._rows[place].where(is_kept)
            (predicted,) = Posterior.of_one(process, rows, self._n_threads).leave_one_out(TAIL_THRESHOLD)
            weights[is_kept] = np.where(rows.are_exact, predicted["robustness_weight"], 1)
            reasons[is_kept] = Reason.VALUE * process.is_wild(rows, predicted)
        return weights, reasons

    def _as_given(self, place: int, times: Times) -> Given:
        """A marker without curves may borrow the type of another's times."""
        curves = self._curves.get(place, self.listed)
        is_alike = place in self._curves or curves.axis.kind == times.axis.kind
        return curves.time_type.of_asked(times) if is_alike else times.given()

    def _by_row(self, kind: type[ByRow], values: dict[int, Floats]) -> dict[str, ByRow]:
        tables = {}
        for place, curves in self._curves.items():
            marker = self._model.markers[place]
            rows = curves.stored.whole()
            ids = curves.ids[rows.subject]
            tables[marker.name] = kind(marker.names, ids, curves.given_times(rows), rows.columns["row"], values[place])
        return tables


def _of_latent(process: Process, options: BandOptions) -> BandOptions:
    """Return the options for the latent curve, from which the band on the data's scale is made."""
    family = process.family
    is_data = is_on_data_scale(options.scale, family, options.derivative)
    return replace(options, noise=False) if is_data and family.is_discrete else options


def _band(process: Process, curve: PosteriorCurve, u: Floats, options: BandOptions, n_times: Any) -> Response:
    family = process.family
    if not is_on_data_scale(options.scale, family, options.derivative):
        return curve_band(Family(), *curve, 0)
    noise = process.latent_noise_at(u) * process.level_factor(curve.value) if family.has_link else 0
    if not (family.is_discrete and options.noise):
        band = curve_band(family, *curve, 0 if options.noise else (1 - process.noise_share_in_curves) * noise)
    else:
        # Discrete measurements are all but independent.
        critical = critical_values(options.level, np.array(np.inf) if options.simultaneous else None, n_times)
        band = measurement_band(
            family, curve.value, curve.sd**2 + noise, process.dispersion_at(u, curve.value), critical
        )
    if not family.has_log_link:
        return band
    # What widens a band out of caution would raise the expectation without bound.
    share = 1 if options.noise else process.noise_share_in_curves
    variance = np.minimum(curve.sd**2 - share * noise, process.variance_at(u)).clip(0)
    value = expected(family, curve.value + process.log_skew(u, variance), variance + noise)
    return band._replace(value=value, sd=band.sd * (value / band.value))


def rows_set_aside(model: Model, curves: Any, covariates: Any, n_threads: int | None) -> dict[str, SetAside]:
    with collected_warnings():  # of the times outside the domain, which are listed
        return Subjects(model, curves, covariates, n_threads).set_aside()
