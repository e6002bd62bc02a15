import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_predict

import loeve
from support import pls_twin
from support.compare import assert_close
from support.r import run_r

INDEPENDENT = loeve.ARIMA()
SHAPES = [(200, 12), (40, 90)]


def latent_data(n, p, q=1, seed=0):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n, 4)) * [4, 3, 2, 1]
    x, y = (latent @ rng.normal(size=(4, k)) + rng.normal(size=(n, k)) + rng.normal(size=k) for k in (p, q))
    return x, y[:, 0] if q == 1 else y


@pytest.fixture(scope="module")
def gasoline():
    lines = run_r("""
        suppressMessages(library(pls)); data(gasoline); show <- function(x) cat(sprintf("%.17g", x), "\\n")
        show(t(gasoline$NIR)); show(gasoline$octane)
        for (scale in c(FALSE, TRUE)) {
          fit <- plsr(octane ~ NIR, ncomp = 10, data = gasoline, method = "oscorespls", scale = scale,
                      validation = "LOO", jackknife = TRUE)
          show(coef(fit, ncomp = 1:10, intercept = TRUE)); show(RMSEP(fit, estimate = "CV")$val)
          show(RMSEP(fit, estimate = "train")$val); show(explvar(fit)); show(var.jack(fit, ncomp = 7))
          show(selectNcomp(fit, "onesigma"))
        }""")
    x, y, *rest = (np.array(line.split(), float) for line in lines.splitlines())
    return x.reshape(60, 401), y, rest


def test_gasoline_equals_rs_pls(gasoline):
    x, y, (coefficients, loo, train, explained, jackknife, one_se, *scaled) = gasoline
    fit = loeve.pls(x, y, max_components=10, folds="loo", dependence=INDEPENDENT)
    assert_close(fit.coef_path[1:], coefficients.reshape(10, 402)[:, 1:], 1e-10)
    assert_close(fit.intercept_path[1:], coefficients.reshape(10, 402)[:, 0], 1e-10)
    assert_close(fit.rmsecv, loo, 1e-10)
    assert_close(fit.rmse, train, 1e-10)
    assert (fit.n_components, fit.n_components_one_se) == (7, one_se[0])
    assert_close(100 * fit.x_variance_explained, explained[:7], 1e-10)
    assert_close(fit.coef_sd**2, jackknife, 1e-8)
    assert_close(
        loeve.pls(x, y, max_components=10, folds="loo", scale=True, dependence=INDEPENDENT).rmsecv, scaled[1], 1e-10
    )
    assert loeve.pls(x, y, select="discrepancy", dependence=INDEPENDENT).n_components == 6


@pytest.mark.parametrize(("form", "tolerance"), [(None, 1e-12), ("direct", 1e-12), ("dual", 1e-10), ("gram", 1e-9)])
def test_fifty_components_equal_extended_precision(gasoline, form, tolerance):
    x, y, _ = gasoline
    expected = pls_twin.coef_path(x.astype(np.longdouble), y.astype(np.longdouble), 50).astype(float)
    assert_close(loeve.core.krylov_pls(x - x.mean(0), y - y.mean(), 50, form=form).coef_path, expected, tolerance)


@pytest.mark.parametrize(("n", "p"), [(300, 30), (31, 300)])
def test_a_condition_number_of_1e8(n, p):
    rng = np.random.default_rng(0)
    left, right = (
        np.linalg.qr(np.c_[np.ones(n), rng.normal(size=(n, 30))])[0][:, 1:],
        np.linalg.qr(rng.normal(size=(p, 30)))[0],
    )
    x, y = left * np.logspace(0, -8, 30) @ right.T, rng.normal(size=n)
    fit = loeve.pls(x, y, n_components=30, dependence=INDEPENDENT)
    assert fit.form == "direct"
    assert_close(fit.coef, right / np.logspace(0, -8, 30) @ left.T @ y, 1e-7)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_several_responses_equal_scikit_learn(n, p, scale):
    x, y = latent_data(n, p, 3)
    fit, scaled = loeve.pls(x, y, n_components=5, scale=scale), x / x.std(0, ddof=1) if scale else x
    peer = PLSRegression(5, scale=False, tol=1e-26, max_iter=100_000).fit(scaled, y)
    signs = np.sign(np.sum(fit.x_weights * peer.x_weights_, axis=0))
    assert_close(fit.predict(x), peer.predict(scaled), 1e-10)
    assert_close(fit.transform(x) * signs, peer.transform(scaled), 1e-9)
    assert_close(fit.x_loadings * signs, peer.x_loadings_, 1e-9)
    assert_close(fit.y_loadings * signs, peer.y_loadings_, 1e-9)
    assert_close(
        fit.inverse_transform(fit.transform(x)) / fit.x_scale, peer.inverse_transform(peer.transform(scaled)), 1e-9
    )
    explained = np.sum(peer.x_scores_**2, axis=0) * np.sum(peer.y_loadings_**2, axis=0)
    assert_close(fit.vip, np.sqrt(p * peer.x_weights_**2 @ explained / explained.sum()), 1e-9)
    for form in ("direct", "gram", "dual"):
        assert_close(loeve.core.krylov_pls(scaled - scaled.mean(0), y, 5, form=form).coef_path[5], peer.coef_.T, 1e-9)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("n", "p"), [*SHAPES, (60, 30)])
def test_cross_validation_equals_refitting(n, p, scale):
    (x, y), weights, labels = latent_data(n, p, 2), 1 + np.arange(n) % 3, np.arange(n) % 4
    options, squares = {"scale": scale, "dependence": INDEPENDENT}, 0
    pairs = [(np.flatnonzero(labels != f), np.flatnonzero(labels == f)) for f in range(4)]
    for train, test in pairs:
        fit = loeve.pls(x[train], y[train], n_components=6, sample_weight=weights[train], **options)
        squares += np.array([weights[test] @ (y[test] - fit.predict(x[test], n_components=k)) ** 2 for k in range(7)])
    for folds in ({"folds": labels}, {"folds": iter(pairs)}, {"folds": "loo", "groups": list("abcd") * (n // 4)}):
        fit = loeve.pls(x, y, max_components=6, sample_weight=weights, **folds, **options)
        assert_close(fit.rmsecv, np.sqrt(squares / weights.sum()), 1e-10)


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_whole_weights_equal_repeated_rows(n, p):
    (x, y), weights = latent_data(n, p), np.arange(n) % 3
    repeated = loeve.pls(
        np.repeat(x, weights, 0), np.repeat(y, weights), n_components=5, scale=True, dependence=INDEPENDENT
    )
    assert_close(
        loeve.pls(x, y, n_components=5, scale=True, sample_weight=weights).predict(x), repeated.predict(x), 1e-10
    )


@given(
    seed=st.integers(0, 2**32), shape=st.sampled_from(SHAPES), unit=st.floats(1e-8, 1e8), n_threads=st.integers(1, 3)
)
def test_order_units_and_threads_do_not_matter(seed, shape, unit, n_threads):
    (x, y), order = latent_data(*shape), np.random.default_rng(seed).permutation(shape[0])
    fit, other = loeve.pls(x, y), loeve.pls(unit * x[order], y[order], n_threads=n_threads, dependence=INDEPENDENT)
    assert other.n_components == fit.n_components
    assert_close(other.rmsecv, fit.rmsecv, 1e-9)
    assert_close(other.coef * unit, fit.coef, 1e-9)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_constant_columns_offsets_and_float32(n, p, scale):
    x, y = (np.rint(256 * a) / 256 for a in latent_data(n, p))
    options = {"scale": scale, "max_components": 10}
    fit = loeve.pls(x, y, **options)
    shifted = loeve.pls(np.c_[x + 1e9, np.full(n, 0.1)], y + 1e9, **options)
    assert_close(shifted.coef, np.r_[fit.coef, 0], 1e-9)
    assert_close(shifted.rmsecv, fit.rmsecv, 1e-9)
    assert_close(loeve.pls(np.asfortranarray(x, np.float32), y.astype(np.float32), **options).coef, fit.coef, 1e-10)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("copies", [2, 20])
def test_more_components_than_the_rank_give_the_least_norm_solution(offset, copies):
    x, y = latent_data(60, 5)
    x = np.c_[np.tile(x, copies), x[:, 0] + x[:, 1]]
    fit = loeve.pls(x + offset, y, n_components=9)
    assert_close(fit.coef, np.linalg.pinv(x - x.mean(0), 1e-10) @ y, 1e-5 if offset else 1e-10)
    assert fit.transform(x + offset).shape == (60, 9)
    assert np.isfinite(fit.diagnose(x + offset).t2).all()
    assert np.isfinite(loeve.pls(x + offset, y).rmsecv).all()


def test_a_constant_response_or_constant_features_give_the_mean():
    x, y = latent_data(40, 5)
    assert loeve.pls(x, np.full(40, 0.3)).predict(x[:1])[0] == 0.3
    assert_close(loeve.pls(np.ones((40, 2)), y).predict([[5, 5]]), [y.mean()])


@pytest.mark.parametrize(("n", "p"), [(400, 30), (60, 200)])
def test_limits_hold_ordinary_rows_and_not_odd_ones(n, p):
    x, y = latent_data(n + 4000, p)
    fit = loeve.pls(x[:n], y[:n], n_components=4)
    ordinary, odd = (
        fit.diagnose(x[n:]),
        fit.diagnose(np.array([x[0] + 30 * np.eye(p)[0], fit.x_mean + 30 * fit.x_loadings[:, 3] * p**0.5])),
    )
    assert 0.9 < np.mean(ordinary.t2 < ordinary.t2_limit) < 0.99
    assert 0.9 < np.mean(ordinary.q < ordinary.q_limit) < 0.99
    assert odd.q[0] > odd.q_limit
    assert odd.t2[1] > odd.t2_limit


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_names_are_kept_checked_and_saved(frame, tmp_path):
    x, y = latent_data(50, 3)
    columns = dict(zip("abc", x.T, strict=True))
    loeve.pls(frame(columns), y).save(tmp_path / "fit")
    fit = loeve.load(tmp_path / "fit")
    assert fit.feature_names == ("a", "b", "c")
    assert_close(fit.predict(frame(columns)), loeve.pls(x, y).predict(x), 1e-12)
    for names, message in [("acb", "another order"), ("ab", r"lacks the columns \['c'\]")]:
        with pytest.raises(ValueError, match=message):
            fit.predict(frame({name: columns[name] for name in names}))
    with pytest.raises(ValueError, match="2 columns, but the model was fitted on 3"):
        fit.predict(x[:, :2])


@pytest.mark.parametrize("options", [{}, {"n_components": 2}, {"dependence": "auto"}])
@pytest.mark.parametrize(("n", "p"), SHAPES)
@pytest.mark.parametrize("row", [0, 37])
def test_nan_is_named(n, p, row, options):
    x, y = latent_data(n, p)
    x[row, 5] = np.nan
    with pytest.raises(ValueError, match=f"nan in row {row} .* column 5"):
        loeve.pls(x, y, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.ones(9)}, "10 rows, but y has 9"),
        ({"y": [None] * 10}, "y is missing in row 0"),
        ({"sample_weight": -np.ones(10)}, "weight of 0 or more"),
        ({"y": 1e-90 * np.arange(10)}, "too small"),
        ({"select": "aic"}, "select must be"),
        ({"folds": 1}, "at least 2"),
        ({"folds": [([0, 1], [10])]}, "numbers of some of the 10 rows"),
        ({"groups": [1] * 10}, "two groups"),
        ({"n_components": 10**9}, "the limit is"),
        ({"dependence": "ar"}, "dependence must be"),
    ],
)
def test_bad_input(options, message):
    x, y = latent_data(10, 3)
    with pytest.raises(ValueError, match=message):
        loeve.pls(**{"X": x, "y": y} | options)


def test_a_splitter_gives_jackknife_errors_only_if_it_shares_out_the_rows():
    x, y = latent_data(100, 6)
    assert_close(loeve.pls(x, y, folds=KFold(5)).coef_sd, loeve.pls(x, y, folds=np.arange(100) // 20).coef_sd, 1e-12)
    assert loeve.pls(x, y, folds=RepeatedKFold(random_state=0)).coef_sd is None


def test_cross_validation_sees_a_huge_outlier():
    x, y = latent_data(200, 6)
    x[0, 0] = 1e8
    expected = cross_val_predict(PLSRegression(2), x, y, cv=5) - y
    assert_close(loeve.pls(x, y, scale=True, folds=KFold(5)).rmsecv[2], np.sqrt(np.mean(expected**2)))
