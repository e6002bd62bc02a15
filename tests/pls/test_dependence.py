import numpy as np
import pytest
from scipy.linalg import block_diag, toeplitz
from scipy.signal import lfilter

import loeve
from loeve import ARIMA
from support import pls_twin
from support.compare import assert_close

MODELS = [
    ARIMA(0.9),
    ARIMA([0.5, -0.3, 0.2]),
    ARIMA(ma=[0.6, 0.3]),
    ARIMA([0.7, -0.2, 0.1], 0, 0.9),
    ARIMA(0.5, 0, [0.4, 0, 0.3]),
]


def covariance(model, n):
    impulse = lfilter([1, *model.ma], [1, *-np.array(model.ar)], np.eye(1, 3000)[0])
    return toeplitz(np.correlate(impulse, impulse, "full")[2999:][:n])


def data(n=80, rows="AR", seed=0, **options):
    return pls_twin.simulate(n, rows, np.random.default_rng(seed), **{"p": 8, "n_latent": 3} | options)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_filter_equals_dense_whitening_and_restarts(model):
    x, y, *_ = data()
    time, series = np.r_[0:30, 33:35, 0:48], ["a"] * 32 + ["b"] * 48
    dense = loeve.pls(x, y, n_components=8, dependence=block_diag(*(covariance(model, n) for n in (30, 2, 48))))
    order = np.random.default_rng(0).permutation(80)
    days = np.datetime64("2020-01-01") + time[order]
    fit = loeve.pls(x[order], y[order], n_components=8, dependence=model, time=days, series=np.array(series)[order])
    assert_close(fit.coef_path, dense.coef_path, 1e-10)
    assert (fit.dependence, dense.dependence) == (model, "covariance")

    design, precision = np.c_[np.ones(80), x], np.linalg.inv(covariance(model, 80))
    whole = loeve.pls(x, y, n_components=8, dependence=model)
    assert_close(
        np.r_[whole.intercept, whole.coef],
        np.linalg.solve(design.T @ precision @ design, design.T @ precision @ y),
        1e-9,
    )


def test_integrated_rows_are_differenced_and_anchored_at_the_last():
    x, y, *_ = data(rows="ARIMA")
    fit = loeve.pls(x, y, n_components=3, dependence=ARIMA(d=1))
    assert_close(fit.coef_path, loeve.core.krylov_pls(np.diff(x, axis=0), np.diff(y), 3).coef_path, 1e-10)
    assert_close(fit.predict(x[-1:]), y[-1:], 1e-10)


@pytest.mark.parametrize("n_seen", [2, 40])
@pytest.mark.parametrize("d", [0, 1, 2])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_forecasts_equal_the_conditional_expectation(model, d, n_seen, tmp_path):
    x, y, *_ = data()
    loeve.pls(x, y, n_components=2, dependence=ARIMA(model.ar, d, model.ma)).save(tmp_path / "fit")
    fit, past = loeve.load(tmp_path / "fit"), n_seen + d
    residuals, joint = (y - fit.predict(x))[:past], covariance(model, n_seen + 6)
    expected = joint[n_seen:, :n_seen] @ np.linalg.solve(joint[:n_seen, :n_seen], np.diff(residuals, d))
    for order in range(d - 1, -1, -1):
        expected = np.diff(residuals, order)[-1] + np.cumsum(expected)
    new = x[past : past + 6]
    assert_close(fit.forecast(new, (x[:past], y[:past])), fit.predict(new) + expected, 1e-9)


@pytest.mark.parametrize(("rows", "gain"), [("AR", 4), ("ARIMA", 30)])
def test_auto_beats_plain_pls(rows, gain):
    errors = []
    for seed in range(12):
        x, y, truth, _ = data(1000, rows, seed, p=20, n_latent=1)
        errors.append(
            [np.sum((loeve.pls(x, y, n_components=1, dependence=d).coef - truth) ** 2) for d in ("auto", ARIMA())]
        )
    auto, plain = np.mean(errors, axis=0)
    assert gain * auto < plain


def test_auto_recovers_the_model_and_keeps_the_two_errors_apart():
    x, y, *_ = data(3000)
    fit = loeve.pls(x, y, dependence="auto")
    assert fit.dependence.ar == pytest.approx([0.9], abs=0.03)
    assert fit.rmsecv[fit.n_components] == pytest.approx(np.std(y - fit.predict(x)), rel=0.05)
    assert fit.criterion[fit.n_components] == pytest.approx(fit.rmsecv[fit.n_components] * np.sqrt(1 - 0.81), rel=0.15)


def test_auto_on_independent_rows_is_plain_pls_exactly():
    x, y, *_ = data(300, "independent")
    fit = loeve.pls(x, y, dependence="auto")
    assert fit.dependence is None
    assert np.array_equal(fit.coef, loeve.pls(x, y).coef)


def test_forward_folds_train_only_on_the_past():
    x, y, *_ = data(100)
    pairs = [(np.arange(end), np.arange(end, end + 10)) for end in range(30, 100, 10)]
    forward, by_hand = (loeve.pls(x, y, folds=folds, dependence=ARIMA(0.9, 1)) for folds in ("forward", pairs))
    assert_close(forward.rmsecv, by_hand.rmsecv, 1e-12)


def test_plain_pls_warns_of_dependent_rows():
    with pytest.warns(UserWarning, match='dependence="auto"'):
        loeve.pls(*data(300)[:2])


def test_bad_dependence():
    x, y, *_ = data()
    order = np.argsort(y)
    for options, message in [
        ({"X": x[order], "y": y[order], "dependence": "auto"}, "sorted by y"),
        ({"dependence": np.ones((80, 80))}, "not positive definite"),
        ({"dependence": np.eye(79)}, "80 x 80"),
        ({"dependence": "auto", "time": np.arange(80) // 2}, "time in row 1 .* same as in row 0"),
        ({"dependence": ARIMA(d=1), "series": np.arange(80)}, "fewer than two rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            loeve.pls(**{"X": x, "y": y} | options)
    with pytest.raises(ValueError, match="not stationary"):
        ARIMA([0.5, 0.5])
    with pytest.raises(TypeError, match="not an order"):
        ARIMA(1, 1, 1)


@pytest.mark.parametrize("model", [ARIMA(0.9), ARIMA(d=1), "auto"], ids=repr)
def test_a_row_of_no_weight_is_a_gap(model):
    x, y, *_ = data(200)
    used = ~np.isin(np.arange(200), [50, 199])
    masked = loeve.pls(x, np.where(used, y, -9999), sample_weight=used, dependence=model)
    dropped = loeve.pls(x[used], y[used], time=np.flatnonzero(used), dependence=model)
    assert_close(masked.predict(x), dropped.predict(x), 1e-9)
    assert_close(masked.rmsecv, dropped.rmsecv, 1e-9)


def test_a_forecasts_history_must_have_the_same_responses():
    x, y, *_ = data()
    fit = loeve.pls(x, {"a": y, "b": -y}, dependence=ARIMA(0.9))
    with pytest.raises(ValueError, match="history has the responses"):
        fit.forecast(x, (x, {"b": -y, "a": y}))
