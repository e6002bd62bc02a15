import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.integrate import simpson

import loeve
from support.compare import assert_close
from support.regression import TIMES, cosines, dense_design, sparse_design

METHODS = ["truncation", "ridge", "pls"]


@pytest.fixture(scope="module")
def small():
    curves, y, *_ = sparse_design(90, np.random.default_rng(0))
    table = {"id": np.arange(90), "age": np.arange(90.0) % 17, "arm": np.array(["b", "a", "c"] * 30)}
    return curves, y, table, loeve.functional_regression(curves, y, covariates=table)


def test_dense_curves_give_principal_component_regression():
    rng = np.random.default_rng(0)
    curves, y, _ = dense_design(150, rng)
    values, age = curves._data.stored.values + 3, rng.normal(5, 1, 150)
    fit = loeve.functional_regression(
        loeve.Curves.from_grid(values, 10 * TIMES), y + age, covariates={"age": age}, n_components=4
    )

    weights = simpson(np.eye(len(TIMES)), x=10 * TIMES)
    functions = np.linalg.svd((values - values.mean(0)) * np.sqrt(weights))[2][:4].T / np.sqrt(weights)[:, None]
    design = np.c_[np.ones(150), age, values * weights @ functions]
    estimates, (squares,), *_ = np.linalg.lstsq(design, y + age, rcond=None)
    half = stats.t.ppf(0.975, 144) * np.sqrt(squares / 144 * np.linalg.inv(design.T @ design).diagonal())
    assert_close(fit.slope(10 * TIMES), functions @ estimates[2:], 1e-3)
    for j, name in enumerate(["intercept", "age"]):
        assert_close(
            [fit.coefficients[name].lower, fit.coefficients[name].upper], estimates[j] + [-half[j], half[j]], 1e-3
        )


@pytest.mark.parametrize("method", METHODS)
def test_sparse_curves_give_the_slope_and_honest_intervals(method):
    rng = np.random.default_rng(1)
    (curves, y, slope, _), (new, outcomes, *_) = sparse_design(800, rng), sparse_design(3000, rng)
    fit = loeve.functional_regression(curves, y, method=method, domain=(0, 1))
    assert np.mean((fit.slope(TIMES) - slope) ** 2) < 0.05
    assert fit.noise_variance == pytest.approx(0.25, abs=0.08)
    prediction, truth, counts = fit.predict(new), np.array(list(outcomes.values())), np.diff(new._data.rows.offsets)
    for chosen in (counts == 2, counts == 6):
        assert 0.92 < np.mean(((prediction.lower < truth) & (truth < prediction.upper))[chosen]) < 0.98
    assert prediction.sd[counts == 2].mean() > 1.4 * prediction.sd[counts == 6].mean()


def test_a_covariate_that_only_mirrors_the_curve_gets_no_credit():
    rng = np.random.default_rng(2)
    curves, y, _, scores = sparse_design(3000, rng)
    proxy = dict(enumerate(scores @ [0, -1, 1] + 0.5 * rng.normal(size=3000)))
    effect = loeve.functional_regression(curves, y, covariates={"proxy": proxy}).coefficients["proxy"]
    assert abs(effect.value) < 3 * effect.sd < 0.15


@pytest.mark.parametrize("method", METHODS)
def test_adding_100_moves_only_the_intercept(small, method):
    curves, y, table, _ = small
    fit, moved = (
        loeve.functional_regression(
            curves, {id: v + shift for id, v in y.items()}, covariates=table, method=method, domain=(0, 1)
        )
        for shift in (0, 100)
    )
    assert moved.intercept == pytest.approx(fit.intercept + 100, abs=1e-9)
    assert_close(moved.slope_band(TIMES).upper, fit.slope_band(TIMES).upper, 1e-10)
    assert_close(moved.coefficients["age"].lower, fit.coefficients["age"].lower, 1e-9)


def test_values_are_matched_by_id_in_every_form(small):
    curves, y, table, fit = small
    assert list(fit.coefficients) == ["intercept", "age", "arm[b]", "arm[c]"]
    frame = pd.DataFrame(table | {"y": list(y.values())}).sample(frac=1, random_state=0)
    long, indexed = pd.concat([frame, frame]), frame.set_index("id")
    for outcome, covariates in [
        (indexed["y"], indexed[["age", "arm"]].astype({"arm": "category"})),
        (long[["id", "y"]], pl.from_pandas(long[["id", "age", "arm"]])),
        (y | {999: 5.0}, {"age": indexed["age"], "arm": indexed["arm"].to_dict()}),
        (y, indexed[["age", "arm"]].to_dict("index")),
    ]:
        other = loeve.functional_regression(curves, outcome, covariates=covariates)
        assert_close(other.predict(curves, covariates).upper, fit.predict(curves, table).upper, 1e-12)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda y, table: {"y": {id: v for id, v in y.items() if id != 7}}, ValueError, "y is missing for subject 7"),
        (lambda y, table: {"y": {"id": [*y, 3], "y": [*y.values(), 9.0]}}, ValueError, "varies within subject 3"),
        (lambda y, table: {"y": np.ones(90)}, TypeError, "which subject each value belongs to"),
        (lambda y, table: {"y": table}, ValueError, "one column besides the id"),
        (lambda y, table: {"y": dict.fromkeys(y, 1)}, ValueError, "no variation"),
        (lambda y, table: {"covariates": table | {"one": np.ones(90)}}, ValueError, "'one' is the same for every"),
        (lambda y, table: {"covariates": table | {"months": 12 * table["age"]}}, ValueError, "'months' is collinear"),
        (
            lambda y, table: {"covariates": table | {"arm": [None, *table["arm"][1:]]}},
            ValueError,
            "'arm'.* missing for subject 0",
        ),
        (lambda y, table: {"method": "lasso"}, ValueError, "method must be"),
        (lambda y, table: {"n_components": 80}, ValueError, "allow only"),
    ],
)
def test_bad_input_is_named(small, change, error, message):
    curves, y, table, _ = small
    with pytest.raises(error, match=message):
        loeve.functional_regression(curves, **{"y": y} | change(y, table))


def test_prediction_needs_the_same_covariates(small):
    curves, _, table, fit = small
    for covariates, message in [
        (None, "pass covariates="),
        (table | {"arm": ["z"] * 90}, "level 'z'"),
        ({"id": table["id"]}, "lacks 'age'"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.predict(curves, covariates)


def test_a_regression_is_saved_whole(small, tmp_path):
    curves, _, table, fit = small
    fit.save(tmp_path / "fit")
    back = loeve.load(tmp_path / "fit")
    assert back.summary() == fit.summary()
    assert back.predict(curves, table).to_frame().equals(fit.predict(curves, table).to_frame())
    assert list(back.slope_band([0.5]).to_frame()) == ["time", "slope", "lower", "upper", "sd"]


def test_the_lower_bound_has_the_known_values_and_rate():
    bounds = [loeve.minimax_lower_bound(n, alpha=2, beta=2, radius=4, noise_sd=0.5) for n in (100, 1600, 25600)]
    assert bounds == pytest.approx([0.064, 0.016, 0.0040], rel=0.02)
    far = [loeve.minimax_lower_bound(n, alpha=1.5, beta=3, radius=1, noise_sd=1) for n in (10**12, 10**14)]
    assert np.log10(far[0] / far[1]) / 2 == pytest.approx(loeve.minimax_rate(alpha=1.5, beta=3), rel=0.01)
    with pytest.raises(ValueError, match="beta > 1/2"):
        loeve.minimax_lower_bound(10, alpha=2, beta=0.5, radius=1, noise_sd=1)


def test_numbered_levels_are_sorted_as_numbers(small):
    curves, y, *_ = small
    dose = pd.Series([10, 5, 15] * 30, dtype="category", name="dose")
    assert list(loeve.functional_regression(curves, y, covariates=dose).coefficients)[1:] == ["dose[10]", "dose[15]"]


def test_a_faint_component_that_barely_passes_bic_does_not_swamp_the_slope():
    rng, n = np.random.default_rng(0), 800
    frame = np.linalg.qr(np.c_[np.ones(n), rng.normal(size=(n, 3))])[0][:, 1:] * np.sqrt(n)
    curves = loeve.Curves.from_grid(frame[:, :2] * [1, 0.01] @ cosines(TIMES, 2).T, TIMES)
    for evidence, expected in ((1.3, 1), (3, 2)):  # the second score's squared t statistic, over log n
        y = frame @ [1, np.sqrt(evidence * np.log(n) / n), 1]
        assert loeve.functional_regression(curves, y).n_components == expected


def test_the_slopes_band_ignores_a_component_that_dwarfs_the_rest():
    rng, functions = np.random.default_rng(0), np.cos(np.pi * np.arange(3)[:, None] * TIMES)
    scores = rng.normal(size=(200, 3))
    y = scores[:, 2] + 0.3 * rng.normal(size=200)
    plain, dwarfed = (
        loeve.functional_regression(loeve.Curves.from_grid(scores * [size, 2, 1] @ functions, TIMES), y).slope_band(
            TIMES
        )
        for size in (4, 4000)
    )
    assert_close(dwarfed.sd, plain.sd, 0.5)
