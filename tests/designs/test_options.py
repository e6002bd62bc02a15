"""Covariates that change, sampling weights, and time that wraps around."""

import numpy as np
import pandas as pd
import pytest

import loeve
from loeve import Curves, InputError
from support.compare import assert_close, coverage
from support.designs import HOURS, daily, dose_effect, dosed, surveyed

T = np.linspace(0.02, 0.98, 25)


def curves_of(table):
    return Curves.from_frame(table, id="id", time="time", value="value")


@pytest.fixture(scope="module")
def table():
    return dosed(300, 6)


@pytest.fixture(scope="module")
def fit(table):
    return loeve.fpca(curves_of(table), covariates=table[["id", "time", "dose", "arm"]], domain=(0, 1))


def test_a_changing_covariates_effect_is_generalised_least_squares(table, fit):
    """With a straight effect, which no smoothing changes."""
    normal, target = np.zeros((15, 15)), np.zeros(15)
    for _, rows in table.groupby("id"):
        t = rows["time"].to_numpy()
        x = np.c_[
            np.vander(2 * t - 1, 11), *(rows[name].to_numpy()[:, None] * np.vander(t, 2) for name in ("arm", "dose"))
        ]
        weighted = np.linalg.solve(fit.covariance(t) + fit.noise_variance * np.eye(len(t)), x)
        normal += weighted.T @ x
        target += weighted.T @ rows["value"]
    average = np.r_[np.zeros(13), 0.5, 1]
    effect = fit.average_effect("dose")
    sd = np.sqrt(average @ np.linalg.solve(normal, average))
    assert effect.value == pytest.approx(average @ np.linalg.solve(normal, target), abs=0.3 * sd)
    assert effect.sd == pytest.approx(sd, rel=0.2)
    assert coverage(fit.effect("dose", T, simultaneous=True), dose_effect(T)) == 1


def test_a_prediction_carries_the_last_value_forward(fit):
    patient = Curves([7], [0.1], [1.0])
    plan = pd.DataFrame({"id": 7, "time": [0.2, 0.4, 0.6], "dose": [1, np.nan, 3], "arm": 0})
    times = [0, 0.2, 0.59, 0.6, 1]
    planned = fit.predict(patient, times, covariates=plan).value[0]
    held = fit.predict(patient, times, covariates={"dose": 1, "arm": 0}).value[0]
    assert_close(planned - held, np.array([0, 0, 0, 2, 2]) * fit.effect("dose", times).value)
    assert_close(fit.predict_at(patient, 7, times, covariates=plan).value, planned)


def test_dates_order_and_a_factor_change_nothing(table):
    table = table.assign(high=table["dose"] > 0)
    plain = loeve.fpca(curves_of(table), covariates=table[["id", "time", "high"]])
    dated = table.assign(time=pd.Timestamp("2020-03-01") + pd.to_timedelta(table["time"] * 1000, "D"))
    dated = dated.assign(high=np.where(dated["high"], "yes", "no")).sample(frac=1, random_state=0)
    other = loeve.fpca(curves_of(dated), covariates=dated[["id", "time", "high"]].iloc[::-1])
    assert other.average_effect("high").value == pytest.approx(plain.average_effect("high").value, rel=1e-5)


def test_changing_covariates_with_several_markers_and_a_family(table):
    events = table.assign(value=table["value"] + np.random.default_rng(0).logistic(size=len(table)) > 0)
    markers = {"level": curves_of(table), "event": curves_of(events)}
    joint = loeve.multivariate_fpca(markers, covariates=table[["id", "time", "dose"]])
    for marker in markers:
        effect = joint.average_effect("dose", marker=marker)
        assert abs(effect.value - dose_effect(0.5)) < 3 * effect.sd < 0.5


def test_covariates_that_cannot_be_placed_in_time_are_refused(table):
    curves = curves_of(table)
    with pytest.raises(InputError, match="varies within subject"):
        loeve.fpca(curves, covariates=table[["id", "dose"]])
    with pytest.raises(InputError, match="is the value itself"):
        loeve.fpca(curves, covariates=table)
    with pytest.raises(InputError, match="two values at one time for subject 0"):
        loeve.fpca(curves, covariates=pd.concat([table, table[:1].assign(dose=9)])[["id", "time", "dose"]])


def test_whole_weights_are_like_repeated_subjects_and_only_their_ratios_matter():
    table = surveyed(2000)
    weights = table[["id", "weight"]]
    fit = loeve.fpca(curves_of(table), sample_weight=weights)
    copies = table.loc[table.index.repeat(table["weight"])]
    repeated = loeve.fpca(curves_of(copies.assign(id=10 * copies["id"] + copies.groupby(level=0).cumcount())))
    assert (np.abs(fit.mean(T) - repeated.mean(T)) < 0.5 * fit.mean_band(T).sd).all()
    assert_close(fit.covariance(T), repeated.covariance(T), 0.02)
    assert fit.noise_variance == pytest.approx(repeated.noise_variance, rel=0.02)
    assert (
        np.abs(fit.mean(T) - np.sin(3 * T)).max()
        < 0.1
        < np.abs(loeve.fpca(curves_of(table)).mean(T) - np.sin(3 * T)).min()
    )
    scaled = loeve.fpca(curves_of(table), sample_weight=weights.assign(weight=1234.5 * weights["weight"]))
    assert_close(scaled.mean_band(T).upper, fit.mean_band(T).upper)


def test_a_weighted_means_error_is_the_design_based_one():
    rng = np.random.default_rng(0)
    weights = rng.lognormal(size=1500)
    values = rng.normal(size=(1500, 1)) * np.sqrt(weights)[:, None] + 0.3 * rng.normal(size=(1500, 8))
    fit = loeve.fpca(Curves.from_grid(values, range(8)), sample_weight=weights, robust=False)
    levels = values.mean(axis=1)
    mean = np.average(levels, weights=weights)
    band = fit.mean_band(range(8))
    assert band.value.mean() == pytest.approx(mean, abs=0.005)
    assert band.sd.mean() == pytest.approx(np.linalg.norm(weights * (levels - mean)) / weights.sum(), rel=0.05)


def test_a_weight_of_zero_leaves_a_subject_out_and_bad_ones_are_refused(table):
    curves = curves_of(table)
    half = {id: id % 2 for id in curves.ids}
    fit = loeve.fpca(curves, sample_weight=half, domain=(0, 1))
    alone = loeve.fpca(curves.select(curves.ids[1::2]), domain=(0, 1))
    assert (np.abs(fit.mean(T) - alone.mean(T)) < 0.2 * alone.mean_band(T).sd).all()
    with pytest.raises(InputError, match="pass sample_weight"):
        fit.bootstrap(curves)
    with pytest.raises(InputError, match="is -1.* for subject 3"):
        loeve.fpca(curves, sample_weight=half | {3: -1})
    with pytest.raises(InputError, match="one subject, or to none"):
        loeve.fpca(curves, sample_weight=dict.fromkeys(half, 0))


@pytest.mark.parametrize("is_hourly", [False, True])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_periodic_fit_has_no_seam_and_no_start(is_hourly, family):
    table, truth = daily(200, 12, is_hourly)
    table = (
        table.assign(value=table["value"] + np.random.default_rng(0).logistic(size=2400) > 0)
        if family == "binomial"
        else table
    )
    curves = curves_of(table)
    fit = loeve.fpca(curves, period=24)
    assert fit.converged and fit.domain == (0, 24)
    assert coverage(fit.predict(curves, HOURS, scale="latent"), truth) > 0.88
    around = np.linspace(-1, 25, 26_001)
    for order in 0, 1, 2:
        values = fit.predict(curves.select([0]), around, derivative=order, scale="latent").value[0]
        assert np.abs(np.diff(values)).max() < 0.005 * np.ptp(values)
    shifted = loeve.fpca(curves_of(table.assign(time=(table["time"] + 7.25) % 24)), period=24)
    assert_close(shifted.mean(HOURS + 7.25), fit.mean(HOURS), 1e-3)
    assert_close(shifted.covariance(HOURS + 7.25), fit.covariance(HOURS), 1e-3)


def test_timestamps_wrap_around_and_come_back_as_they_were():
    table, _ = daily(100, 12, is_hourly=False)
    fit = loeve.fpca(curves_of(table), period=24)
    dated = table.assign(time=pd.Timestamp("2024-05-01") + pd.to_timedelta(table["time"], "h"))
    other = loeve.fpca(curves_of(dated), period=pd.Timedelta(hours=24))
    assert_close(other.mean(pd.Timestamp("2031-01-09") + pd.to_timedelta(HOURS, "h")), fit.mean(HOURS), 1e-3)
    residuals = other.residuals(curves_of(dated))
    assert np.array_equal(residuals.time, dated["time"].to_numpy()[residuals.row])
    assert fit.bootstrap(curves_of(table), n_resamples=10).mean([1, 25]).sd.std() < 1e-9
    for period in 0, "soon", pd.Timedelta(hours=24):
        with pytest.raises(InputError, match="period"):
            loeve.fpca(curves_of(table), period=period)
    with pytest.raises(InputError, match="period must be a duration"):
        loeve.fpca(curves_of(dated), period=24)


def test_equal_values_of_different_days_are_no_copies_but_a_joins_are():
    rng = np.random.default_rng(0)
    id, time = np.divmod(np.arange(40 * 168), 168)
    rain = rng.exponential(size=len(id)) * (rng.random(len(id)) < 0.1)
    table = pd.DataFrame({"id": id, "time": time, "value": rain})
    fit = loeve.fpca(curves_of(table), period=24)
    assert not fit.screening["rows"].any()
    assert fit.mean(HOURS).mean() == pytest.approx(rain.mean(), rel=0.05)
    table["value"] = rng.normal(size=len(id))
    with pytest.warns(loeve.DataWarning, match="500 rows"):
        loeve.fpca(curves_of(pd.concat([table, table[:500]])), period=24)


def test_a_code_in_a_changing_covariate_is_refused(table):
    coded = table.assign(dose=table["dose"].mask(table.index % 100 == 7, -999))
    with pytest.raises(InputError, match="'dose' is -999 for subject"):
        loeve.fpca(curves_of(table), covariates=coded[["id", "time", "dose", "arm"]])
