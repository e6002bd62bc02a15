"""What a model says of subjects, in the user's ids, times and units."""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers, check_output_size, flag, thread_count, whole_number
from .._base.foreign import as_data, as_option
from .._base.messages import collected_warnings
from .._data.given import Given
from .._data.ids import find_pairs
from .._data.storage import Rows
from .._data.terms import apply_coding
from .._data.times import Times
from .draws import standard_errors
from .extrapolation import of_curves_past_the_data, past_follow_up
from .family import Family
from .model import Model
from .outputs import Prediction, Residuals, Scores, SetAside, Weights, ZScores
from .posterior import BandOptions, Posterior, PosteriorCurve
from .process import TAIL_THRESHOLD, Process
from .reference_ranges import z_scores
from .response import Response, curve_band, expected, is_on_data_scale, measurement_band
from .screening import REASONS, Reason

ByRow = TypeVar("ByRow", Residuals, Weights, ZScores)


class Subjects:
    """Subjects' curves of some of a model's markers. A marker is known by its place in the model."""

    def __init__(self, model: Model, curves: Any, covariates: Any, n_threads: int | None) -> None:
        """`curves` is `Curves`, or for a joint model a dict of them by name."""
        self._model = model
        self._n_threads = thread_count(n_threads)
        given = {model.place(name): own for name, own in model.curves_by_name(curves).items()}
        given = {place: given[place].read_as(model.markers[place].domain.axis) for place in sorted(given)}
        self._terms = apply_coding(model.covariates, as_data(covariates), given[min(given)])
        self._constant_terms = self._terms.constant - model.centre[: self._terms.constant.shape[1]]
        self._given = given
        self._curves = {}
        for place, own in given.items():
            marker = model.markers[place]
            name = marker.name if len(model.markers) > 1 else None
            self._curves[place] = marker.domain.within(self._terms.attached(own, model.centre), name)
        self.listed = self._curves[min(given)]  # any marker's curves list all the subjects
        self._rows = {
            place: model.markers[place].adjusted_rows(own, self._constant_terms) for place, own in self._curves.items()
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
        count = None if n_components is None else self._model.checked_count(n_components)
        curve = self.latent_curves(place, times.values, of_latent(marker.process, options), count)
        return self.prediction(place, times, curve, options)

    def prediction(self, place: int, times: Times, curve: PosteriorCurve, options: BandOptions) -> Prediction:
        marker = self._model.markers[place]
        u = marker.domain.to_unit(times.values)
        band = band_of(marker.alone or marker.process, curve, u, options, len(u), self.sizes(place)[:, None])
        return Prediction(marker.names, self.listed.ids, self._as_given(place, times), *band, options.level)

    def sample(self, n: int, times: dict[str, Any], noise: bool, seed: Any, scale: Any) -> dict[str, Floats]:
        """Return n draws of each subject's curves of the markers that `times` names."""
        n = whole_number(n, "n")
        rng = np.random.default_rng(as_option(seed))
        asked = {self._model.place(name): self._model.marker(name).domain.read(t).values for name, t in times.items()}
        on_unit = {place: self._model.markers[place].domain.to_unit(t) for place, t in asked.items()}
        check_output_size(len(self.listed), n, sum(map(len, asked.values())), remedy="Ask for fewer curves or times.")
        draws = {}
        for place, errors in zip(asked, standard_errors(self.posterior, n, on_unit, rng), strict=True):
            marker = self._model.markers[place]
            curve = self.latent_curves(place, asked[place], BandOptions(), None)
            latent = curve.value[:, None] + curve.sd[:, None] * errors
            is_data = is_on_data_scale(scale, marker.process.family)
            draws[marker.name] = marker.process.observed(on_unit[place], latent, flag(noise, "noise"), is_data, rng)
        return draws

    def z_scores(self) -> dict[str, ZScores]:
        found = {place: z_scores(self._model.markers[place], rows) for place, rows in self._rows.items()}
        return self._by_row(ZScores, found)

    def probabilities(self, place: int, t: Any) -> Floats:
        marker = self._model.markers[place]
        curve = self.latent_curves(place, marker.domain.read(t).values, BandOptions(), None)
        return marker.probabilities(curve.value, curve.sd**2)

    def latent_curves(self, place: int, times: Floats, options: BandOptions, count: int | None) -> PosteriorCurve:
        marker = self._model.markers[place]
        u = marker.domain.to_unit(times)
        curve = self.posterior.curves(place, u, options, count)
        self._widen(curve, place, np.arange(len(self.listed))[:, None], times, options.derivative)
        if marker.effects:
            constant, changing = np.hsplit(marker.effect_values(u, options.derivative), [self._constant_terms.shape[1]])
            curve.value[...] += self._constant_terms @ constant.T
            curve.value[...] += self._of_changing(place, np.arange(len(self.listed))[:, None], times, changing)
        curve.rescale(marker.domain.length**-options.derivative)
        return curve

    def predict_at(self, place: int, id: Any, time: Any, options: BandOptions) -> Prediction:
        marker = self._model.markers[place]
        times = marker.domain.read(time, "time")
        u = marker.domain.to_unit(times.values)
        subject = find_pairs(self.listed.ids, id, len(u))
        curve = self.posterior.curves_at(place, subject, u, of_latent(marker.process, options))
        self._widen(curve, place, subject, times.values, options.derivative)
        if marker.effects:
            splines = marker.process.mean_splines
            constant, changing = np.hsplit(marker.effects.coefficients, [self._constant_terms.shape[1]])
            curve.value[...] += splines.combined(u, constant, self._constant_terms, subject, options.derivative)
            if changing.size:
                effects = splines.values(u, changing, options.derivative)
                curve.value[...] += self._of_changing(place, subject, times.values, effects)
        curve.rescale(marker.domain.length**-options.derivative)
        n_times = np.bincount(subject)[subject]
        band = band_of(marker.alone or marker.process, curve, u, options, n_times, self.sizes(place)[subject])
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
            curves = marker.domain.folded_curves(self._given[place])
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

    def _of_changing(self, place: int, subject: Integers, times: Floats, effects: Floats) -> Floats | float:
        """`effects` has a row for each time, and a column for each term that changes."""
        if not self._terms.steps:
            return 0.0
        terms = self._terms.changing_at(subject, times + self._model.markers[place].domain.axis.origin)
        return np.sum((terms - self._model.centre[-effects.shape[1] :]) * effects, axis=-1)

    def sizes(self, place: int) -> Floats:
        """Return the trials or the exposure that each subject's next measurement is taken to have: its average."""
        rows = self._rows.get(place)
        if rows is None or not len(rows.value) or not self._model.markers[place].process.family.has_sizes:
            return np.ones(len(self.listed))
        counts = np.diff(rows.offsets)
        return np.where(
            counts > 0, np.bincount(rows.subject, rows.sizes, len(counts)) / counts.clip(1), np.median(rows.sizes)
        )

    def _widen(self, curve: PosteriorCurve, place: int, subject: Integers, times: Floats, derivative: int) -> None:
        """Allow for what the training data did not reach."""
        marker = self._model.markers[place]
        process = marker.process
        if marker.domain.outer and not marker.domain.is_periodic:
            variance = of_curves_past_the_data(process, marker.domain.beyond(times), derivative)
            np.hypot(curve.sd, np.sqrt(variance), out=curve.sd)
        if process.caution.longest_lag < 1 and not (derivative or marker.domain.is_periodic):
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


def of_latent(process: Process, options: BandOptions) -> BandOptions:
    """Return the options for the latent curve, from which the band on the data's scale is made."""
    family = process.family
    is_data = is_on_data_scale(options.scale, family, options.derivative)
    return replace(options, noise=False) if is_data and family.is_discrete else options


def band_of(
    process: Process, curve: PosteriorCurve, u: Floats, options: BandOptions, n_times: Any, sizes: Any
) -> Response:
    family = process.family
    if not is_on_data_scale(options.scale, family, options.derivative):
        return curve_band(Family(), *curve, 0)
    noise = process.latent_noise_at(u) * process.level_factor(curve.value) if family.has_link else 0
    if not (family.is_discrete and options.noise):
        band = curve_band(family, *curve, 0 if options.noise else (1 - process.noise_share_in_curves) * noise)
    else:
        # Discrete measurements are all but independent.
        critical = options.critical_if_independent(n_times)
        band = measurement_band(
            family, curve.value, curve.sd**2 + noise, process.dispersion_at(u, curve.value), critical, sizes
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
