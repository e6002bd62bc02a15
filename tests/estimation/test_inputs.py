"""Data in an awkward form give every estimator's clean fit, or a message that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loeve
from loeve import Curves
from support.compare import assert_close
from support.estimators import ESTIMATORS, SMOOTHERS, STREAMS, regression, sketch
from support.simulation import simulate

DAYS = np.arange(0, 401, 50)


@pytest.fixture(scope="module", params=ESTIMATORS)
def estimator(request):
    return request.param


@pytest.fixture(scope="module")
def data():
    ids, time, value = simulate(rank=2, n=60, m=(1, 9), noise_variance=0.04).columns
    days = np.rint(400 * (time - time.min()) / np.ptp(time)).astype(int)
    return ids, days, np.rint(1024 * value) / 1024  # so that float32 and a large offset lose nothing


@pytest.fixture(scope="module")
def clean(estimator, data):
    return estimator(Curves(*data))


def assert_same(fit, clean, t=DAYS, shift=0, scale=1, day=1):
    assert_close((fit.mean(t) - shift) / scale, clean.mean(DAYS))
    assert_close(fit.covariance(t) / scale**2, clean.covariance(DAYS))
    assert_close(fit.eigenfunctions(t) * np.sqrt(day), clean.eigenfunctions(DAYS), 1e-5)
    assert_close(fit.eigenvalues / scale**2 / day, clean.eigenvalues)
    assert_close(fit.noise_variance / scale**2, clean.noise_variance)


@given(seed=st.integers(0, 2**32))
def test_row_order_changes_no_bit(estimator, data, clean, seed):
    order = np.random.default_rng(seed).permutation(len(data[0]))
    assert np.array_equal(estimator(Curves(*(c[order] for c in data))).covariance(DAYS), clean.covariance(DAYS))


@pytest.mark.parametrize(
    "rename",
    [lambda i: [f"P{k}" for k in i], lambda i: -i / 2, lambda i: 2**62 + i, lambda i: pd.Categorical(i.astype(str))],
)
def test_ids_of_any_type(estimator, data, clean, rename):
    ids, time, value = data
    curves = Curves(rename(ids), time, value)
    if estimator is sketch:  # whose folds, and so whose tuning, follow the ids
        bandwidths = {"mean_bandwidth": 40, "covariance_bandwidth": 100}
        fit, clean = sketch(curves, **bandwidths), sketch(Curves(*data), **bandwidths)
    else:
        fit = estimator(curves)
    assert_same(fit, clean)
    scores = fit.scores(curves.select(rename(np.array([12, 3]))))
    assert scores.ids.tolist() == list(rename(np.array([12, 3])))
    assert_close(scores.values, clean.scores(Curves(*data)).values[[12, 3]])


@pytest.mark.parametrize(
    ("convert", "day"),
    [
        (lambda d: np.datetime64("2019-12-01") + d, 1),
        (lambda d: (np.datetime64("2019-12-01") + d).astype(str), 1),
        (lambda d: (np.datetime64("1519-12-01") + d).tolist(), 1),
        (lambda d: pd.Timestamp("2019-12-01 09:30") + pd.to_timedelta(d, "D"), 1),
        (lambda d: (pd.Timestamp("2019-12-01", tz="UTC") + pd.to_timedelta(d, "D")).tz_convert("Europe/Berlin"), 1),
        (lambda d: pd.to_timedelta(d, "D"), 1),
        (lambda d: 1.7e9 + 86400 * d, 86400),
        (lambda d: 2458818.5 + d, 1),
    ],
)
def test_times_of_any_kind(estimator, data, clean, convert, day):
    ids, days, value = data
    fit = estimator(Curves(ids, convert(days), value))
    assert_same(fit, clean, convert(DAYS), day=day)
    assert_close(fit.mean(fit.domain), clean.mean([0, 400]))
    assert_same(estimator(Curves(ids, convert(days), value), domain=fit.domain), clean, convert(DAYS), day=day)

    late = days > 100  # so that these curves' dates count from another day than the fit's
    prediction = fit.predict(Curves(ids[late], convert(days[late]), value[late]), convert(DAYS))
    assert_close(prediction.value, clean.predict(Curves(ids[late], days[late], value[late]), DAYS).value)
    assert_close(fit.mean(prediction.to_frame()["time"][: len(DAYS)]), clean.mean(DAYS))


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-6), (0, 1e6), (3, -2)])
def test_values_in_any_units(estimator, data, clean, shift, scale):
    ids, time, value = data
    assert_same(estimator(Curves(ids, time, shift + scale * value)), clean, shift=shift, scale=scale)


@given(origin=st.floats(-1e5, 1e5), unit=st.floats(1e-2, 1e6), scale=st.floats(1e-9, 1e9))
def test_any_origin_and_units_together(estimator, data, clean, origin, unit, scale):
    ids, time, value = data
    fit = estimator(Curves(ids, origin + unit * time, scale * value))
    assert_same(fit, clean, origin + unit * DAYS, scale=scale, day=unit)


def test_arrays_of_any_layout(estimator, data, clean):
    ids, time, value = data
    strided = np.stack([time, time], 1).astype(">f4")[:, 0]
    strided.flags.writeable = False
    assert_same(estimator(Curves(ids, strided, value.astype(np.float32))), clean)
    assert_same(estimator(Curves(ids, time, (1024 * value).astype(np.int16))), clean, scale=1024)


def test_incomplete_rows_are_dropped_and_reported(estimator, data, clean):
    ids, days, value = data
    start = np.datetime64("2020-01-01")
    times = np.r_[start + days, np.array([start + 900, "NaT", "NaT"], "datetime64[D]")]
    curves = Curves([*ids, 999, 0, None], times, [*value, None, 5.0, None])
    fit = estimator(curves)
    assert_same(fit, clean, start + DAYS)
    assert "3 dropped" in fit.summary()
    assert_close(fit.predict(curves.select([999]), start + DAYS).value[0], clean.mean(DAYS))


def test_replicates_are_both_used(clean):
    once, twice = (clean.predict(Curves([1] * n, [200] * n, [1.0] * n), 200).sd[0, 0] ** 2 for n in (1, 2))
    assert_close(1 / twice - 1 / once, 1 / clean.noise_variance)


def test_subjects_with_one_visit_count_and_get_wide_bands(estimator, data, clean):
    ids, time, value = data
    counts = np.bincount(ids)
    several = counts[ids] > 1
    assert clean.n_subjects == len(counts) > len(np.unique(ids[several]))
    assert not np.allclose(
        estimator(Curves(ids[several], time[several], value[several]), domain=(0, 400)).mean(DAYS), clean.mean(DAYS)
    )
    sd = clean.predict(Curves(*data), DAYS).sd
    assert sd[counts == 1].mean() > 1.5 * sd[counts > 6].mean()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([], [], []), "no rows"),
        (([1, 1, 2], [0, 1, 2], [1, 2, None]), "Only one subject"),
        (([1, 1, 2], [0, 0, 2], [1, 2, 3]), "No subject was seen at two different times"),
        (([1, 1, 2], [0, 1, 2], [4, 4, 4]), "no variation"),
        (([1, 1, 2], [0, 1, 2], [1e200, 0, 4]), "Change their unit"),
    ],
)
def test_too_little_data_says_what_is_needed(estimator, columns, message):
    if estimator in STREAMS:
        message += "|needs two subjects|too large"
    with pytest.raises(ValueError, match="regression needs" if estimator is regression else message):
        estimator(Curves(*columns))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"domain": (0, 300)}, ValueError, "curves.between"),
        ({"domain": (400, 0)}, ValueError, "earlier time to a later"),
        ({"domain": 400}, ValueError, "pair of times"),
        ({"n_components": 0}, ValueError, "at least 1"),
        ({"n_components": 2.5}, TypeError, "whole number"),
        ({"n_components": 500}, ValueError, "has only"),
        ({"variance_explained": 99}, ValueError, "between 0 and 1"),
        ({"n_threads": 0}, ValueError, "at least 1"),
        ({"progress": "yes"}, TypeError, "True or False"),
    ],
)
@pytest.mark.parametrize("estimator", [loeve.fpca, *SMOOTHERS])
def test_bad_options(estimator, data, options, error, message):
    with pytest.raises(error, match=message):
        estimator(Curves(*data), **options)


def test_visits_outside_the_domain_are_left_out_with_a_warning(clean):
    with pytest.warns(UserWarning, match="2 of the visits are outside.*domain="):
        prediction = clean.predict(Curves([1, 1, 1], [-5, 100, 500], [9, 1, 9]), DAYS)
    assert_close(prediction.value, clean.predict(Curves([1], [100], [1]), DAYS).value)
    with pytest.raises(ValueError, match="401 is outside the fitted domain, 0 to 400"):
        clean.mean([401])


FRAMES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "arrow": lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("as_text", [False, True])
def test_every_frame_with_every_kind_of_gap(estimator, data, clean, frame, as_text):
    ids, days, value = data
    start = np.datetime64("2020-01-01")
    dates = (start + days).astype(str if as_text else "datetime64[s]").tolist()
    table = {
        "who": [*ids.tolist(), 0, 1, None],
        "when": [*dates, None, dates[0], None],
        "y": [*value.tolist(), 9.0, None, None],
    }
    fit = estimator(Curves.from_frame(frame(table), id="who", time="when", value="y"))
    assert_same(fit, clean, start + DAYS)
    assert "3 dropped" in fit.summary()


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"who": [1, None, 2]}, "'who' is missing in row 1"),
        ({"y": [1.0, np.inf, 2.0]}, "'y' has inf in row 1"),
        ({"y": ["1", "<LOD", "1,5"]}, "'y' has '<LOD' in row 1"),
        ({"when": ["03/04/2026"] * 3}, "'when' has '03/04/2026' in row 0"),
    ],
)
def test_a_bad_cell_is_refused_before_any_estimator_sees_it(frame, change, message):
    with np.errstate(invalid="ignore"):
        table = frame({"who": [1, 1, 2], "when": [0, 1, 2], "y": [1.5, 2, 3]} | change)
    with pytest.raises(ValueError, match=message):
        Curves.from_frame(table, id="who", time="when", value="y")
    with pytest.raises(ValueError, match="Did you mean 'when'"):
        Curves.from_frame(table, id="who", time="When", value="y")


def test_ids_that_look_alike_stay_apart(estimator, data, clean):
    ids, time, value = data
    with pytest.warns(UserWarning, match="both 'P1' and 'p1 '"):
        curves = Curves(["p1 " if i == 2 else f"P{i}" for i in ids], time, value)
    assert estimator(curves).n_subjects == clean.n_subjects


def test_a_huge_request_is_refused_at_once(clean):
    with pytest.raises(ValueError, match="the limit is"):
        clean.covariance(np.linspace(0, 400, 100_000))


def test_copied_rows_get_a_warning(estimator, data):
    with pytest.warns(UserWarning, match="30 rows with the id, time and value of another"):
        estimator(Curves(*(np.r_[column, column[:30]] for column in data)))


@pytest.mark.filterwarnings("ignore::loeve.DataWarning")
def test_curves_of_another_marker_are_refused():
    pbc = loeve.datasets.pbc()
    pbc["log_ast"] = pbc["AST, logged"] = np.log(pbc["ast"])
    own, renamed, other = (
        Curves.from_frame(pbc, id="id", time="day", value=name) for name in ("log_ast", "AST, logged", "platelet")
    )
    fit, regression = loeve.fpca(own), loeve.functional_regression(own, {"id": pbc["id"], "age": pbc["age"]})
    joint = loeve.multivariate_fpca({"a": own.select(own.ids[:60]), "b": other.select(own.ids[:60])})
    for answer in (
        fit.scores,
        fit.residuals,
        fit.weights,
        regression.predict,
        lambda curves: fit.predict(curves.select([2]), [700]),
        lambda curves: joint.scores({"a": curves}),
    ):
        with pytest.raises(loeve.InputError, match="are of 'platelet', .* the mean of 'log_ast'"):
            answer(other)
    with pytest.raises(loeve.InputError, match="are of 'ast'"):
        fit.bootstrap(Curves.from_frame(pbc, id="id", time="day", value="ast"))
    assert np.array_equal(fit.scores(renamed).values, fit.scores(own).values)
