"""Linear functions of the mean and the effects, with their intervals: the numbers that a paper reports."""

from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size, derivative_order
from .._base.messages import InputError, Option
from .._data.covariates import encode_settings
from .effects import Errors, interval_in_words, ratio_in_words
from .extrapolation import past_the_data
from .intervals import Band, Coefficient, EffectBand, IntervalFields, band_from_root, covariance_root, p_values
from .model import Marker
from .response import is_on_data_scale

_PANELS = 1024  # of Simpson's rule


def effect_band(
    marker: Marker, name: str, t: Any, against: Any, level: float, simultaneous: bool, derivative: int
) -> EffectBand:
    label, weights = marker.known_effects.contrast(name, against)
    weights = np.r_[0, weights]
    times = marker.domain.read(t)
    band = _band(marker, weights, times.values, level, simultaneous, derivative)
    p_value = p_values(band.value, band.sd, _errors(marker).df_of(weights))
    return EffectBand(*band, label, marker.names.time, times.given(), p_value)


def average_effect(marker: Marker, name: str, start: Any, end: Any, against: Any, level: float) -> Coefficient:
    weights = np.r_[0, marker.known_effects.contrast(name, against)[1]]
    errors = _errors(marker)
    averages = _averages(marker, start, end)
    variance = averages @ errors.covariance_of(weights) @ averages
    return Coefficient.of(averages @ _coefficients(marker, weights), variance, errors.df_of(weights), level)


def mean_band(
    marker: Marker, t: Any, covariates: Any, level: float, simultaneous: bool, derivative: int, scale: Any
) -> Band:
    weights = np.eye(len(_errors(marker).df))[0]
    if covariates is not None:
        effects = marker.known_effects
        terms = np.atleast_2d(encode_settings(effects.covariates, covariates))
        if len(terms) != 1:
            raise InputError("A band takes one setting of the ", Option("covariates"), f", and not {len(terms)}.")
        weights[1:] = terms[0] - effects.centre
    times = marker.domain.read(t)
    u = marker.domain.to_unit(times.values)
    process = marker.alone or marker.process
    is_data = is_on_data_scale(scale, process.family, derivative_order(derivative))
    # Under a log link the mean has half the variance in it, whose own sampling variance is 2 variance^2 / n.
    more = process.variance_at(u) ** 2 / (2 * _errors(marker).df[0]) if is_data and process.family.has_log_link else 0
    band = _band(marker, weights, times.values, level, simultaneous, derivative, more)
    if is_data:
        value, lower, upper, below, above = (
            process.expected_at(u, latent)
            for latent in (band.value, band.lower, band.upper, band.value - band.sd, band.value + band.sd)
        )
        band = IntervalFields(value, (above - below) / 2 if process.family.has_link else band.sd, lower, upper, level)
    return Band(*band, marker.names.value, marker.names.time, times.given())


def effect_table(marker: Marker) -> list[str]:
    """Each term's average over time with its interval and p-value, and then the test of no effect at any time."""
    effects = marker.known_effects
    ratio = marker.process.family.ratio
    rows = [["covariate", f"{ratio or 'effect'} averaged over time (95%)", "p-value", "p-value of none at any time"]]
    for test in effects.tests:
        if test.name in effects.terms:
            own = average_effect(marker, test.name, None, None, None, 0.95)
            ends = own.value, own.lower, own.upper
            estimate = ratio_in_words(*ends) if ratio else interval_in_words(*ends)
            rows.append([test.name, estimate, f"{own.p_value:.2g}", f"{test.p_value:.2g}"])
        elif len(effects.terms_of(test.name)) > 1:
            rows.append([test.name, "", "", f"{test.p_value:.2g}"])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def _errors(marker: Marker) -> Errors:
    if marker.errors is None:
        raise InputError("Only a fit by this release's fpca has its mean's errors. Use the bootstrap's mean, or refit.")
    return marker.errors


def _coefficients(marker: Marker, weights: Floats) -> Floats:
    """`weights` are for the mean and then for each term."""
    of_mean = weights[0] * marker.process.mean
    return of_mean + marker.effects.coefficients @ weights[1:] if marker.effects else of_mean


def _band(
    marker: Marker, weights: Floats, times: Floats, level: float, simultaneous: bool, order: int, more: Any = 0
) -> IntervalFields:
    """`more` is any further variance."""
    errors = _errors(marker)
    splines = marker.process.mean_splines
    u = marker.domain.to_unit(times)
    order = derivative_order(order)
    unit = marker.domain.length**order
    columns = np.c_[_coefficients(marker, weights), covariance_root(errors.covariance_of(weights))]
    check_output_size(len(u), columns.shape[1], remedy="Ask for fewer times.")
    values = splines.values(u, columns, order) / unit
    unknown = past_the_data(splines, columns, marker.domain.beyond(times), order) / unit**2
    root = np.c_[values[:, 1:], np.sqrt(unknown + more)]
    return band_from_root(values[:, 0].copy(), root, u, level, errors.df_of(weights), simultaneous)


def _averages(marker: Marker, start: Any, end: Any) -> Floats:
    """Return each spline's average between these times. None is that end of the data."""
    splines = marker.process.mean_splines
    if start is None and end is None:
        return splines.integrals
    domain = marker.domain
    ends = []
    for name, time, default in zip(("start", "end"), (start, end), domain.shown, strict=True):
        times = [default] if time is None else domain.read(time, name).values
        if len(times) != 1:
            raise InputError(Option(name), f" must be one time, not {len(times)}.")
        ends.append(times[0])
    if ends[0] > ends[1] and not domain.is_periodic:
        raise InputError(Option("start"), f" ({domain.axis.show(ends[0])}) is after end ({domain.axis.show(ends[1])}).")
    times = np.linspace(ends[0], ends[1] + domain.length * (ends[0] > ends[1]), 2 * _PANELS + 1)
    simpson = np.r_[1, np.tile([4, 2], _PANELS)[:-1], 1] / (6 * _PANELS)
    return simpson @ splines.values(domain.to_unit(times), np.eye(splines.size))
