import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import block_diag

import loeve
from loeve import Curves
from loeve._engine import engine
from loeve._model.distributions import chi_squared_mixture_tail
from support.compare import assert_close
from support.likelihood_twin import prior, variance_matrices
from support.simulation import GRID, cosine_mean, simulate_trial

T = np.linspace(0, 1, 7)


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    (ids, time, value), _ = simulate_trial(rng, 300)
    table = pd.DataFrame({"arm": ["control", "drug"] * 150, "age": rng.normal(50, 10, 300)})
    table["site"] = rng.choice(["a", "b", "c"], 300)
    value = value + (table["age"].to_numpy()[ids] - 50) / 10 * np.sin(np.pi * time)
    return Curves(ids, time, value), table


@pytest.fixture(scope="module")
def fit(trial):
    return loeve.fpca(trial[0], covariates=trial[1], domain=(0, 1))


def design(table):
    return pd.get_dummies(table, drop_first=True)[["arm_drug", "age", "site_b", "site_c"]].to_numpy(float)


def test_the_effects_equal_generalised_least_squares(trial, monkeypatch):
    found, inputs, fit_once, one_pass = [], [], engine.likelihood_fit, engine.likelihood_sums
    monkeypatch.setattr(engine, "likelihood_fit", lambda *a: found.append(fit_once(*a)) or found[0])
    monkeypatch.setattr(engine, "likelihood_sums", lambda *a: inputs.append(a[1]) or one_pass(*a))
    (curves, table), rows = trial, trial[0]._data.rows
    fit, (marker,) = loeve.fpca(curves, covariates=table, domain=(0, 1)), found[0]["markers"]

    basis, known = fit._model.marker().process.splines, np.c_[np.ones(300), stats.zscore(design(table))]
    (last,) = inputs[-1]["markers"]
    loadings = np.split(basis.values(rows.time, last["factor"]), rows.offsets[1:-1])
    residuals = (variance_matrices(last, t)[0] for t in np.split(rows.time, rows.offsets[1:-1]))
    whole = block_diag(*(z @ z.T + residual for z, residual in zip(loadings, residuals, strict=True)))
    smooth = basis.values(rows.time, marker["effects"]["functions"])
    x = (known[rows.subject][:, :, None] * smooth[:, None, :]).reshape(len(smooth), -1)
    posterior = np.linalg.inv(x.T @ np.linalg.solve(whole, x) + marker["effects"]["prior"])
    estimates = posterior @ x.T @ np.linalg.solve(whole, stats.zscore(rows.value))

    at = basis.values(T, marker["effects"]["functions"]) * rows.value.std() / table["age"].std(ddof=0)
    band = fit.effect("age", T)
    assert_close(band.value, at @ estimates[50:75])

    # The sandwich, by subject, with HC2's correction and an allowance for the fitted covariance.
    information = x.T @ np.linalg.solve(whole, x)
    final = last | found[0]["model"]["markers"][0]
    each = np.split(rows.time, rows.offsets[1:-1])
    loadings = [basis.values(t, marker["components"]) for t in each]
    whole = block_diag(*(z @ z.T + variance_matrices(final, t)[0] for z, t in zip(loadings, each, strict=True)))
    solved = np.linalg.solve(whole, stats.zscore(rows.value) - x @ estimates)
    hat = known @ np.linalg.pinv(known)
    own = (np.eye(300) - hat) @ np.add.reduceat(smooth * solved[:, None], rows.offsets[:-1])
    scores = (known[:, :, None] * own[:, None]).reshape(300, -1) / np.sqrt(1 - hat.diagonal())[:, None]
    meat = (1 + 4 / 300) * scores.T @ scores
    errors = posterior @ meat @ posterior + (posterior - posterior @ information @ posterior) / 2
    assert_close(band.sd**2, np.diag(at @ errors[50:75, 50:75] @ at.T))
    critical = (band.upper - band.value) / band.sd
    assert (stats.t.ppf(0.975, 295) <= critical + 1e-9).all() and (critical < stats.t.ppf(0.975, 50)).all()


def test_effects_are_found_and_absent_ones_are_not(fit):
    for name, truth in {"arm": 1, "age": np.sin(np.pi * T) / 10, "site[b]": 0}.items():
        band = fit.effect(name, T)
        assert np.abs((band.value - truth) / band.sd).max() < 3
    assert max(fit.test("arm").p_value, fit.test("age").p_value) < 1e-8
    assert min(fit.test(name).p_value for name in ("site", "site[b]", "site[c]")) > 0.01
    assert fit.test("arm[drug]").p_value == fit.test("arm").p_value
    assert list(fit.effect("arm", T).to_frame()) == ["time", "arm[drug]", "lower", "upper", "sd", "p_value"]
    assert "site[c]" in fit.summary()
    assert np.abs(fit.mean(T, covariates={"arm": "control", "age": 50, "site": "a"}) - cosine_mean(T)).max() < 0.6


def test_dropout_that_differs_by_group_does_not_bias_the_effect():
    columns, arm = simulate_trial(np.random.default_rng(1), 8000, lambda t: 2 * t, dropout=True)
    effect = loeve.fpca(Curves(*columns), covariates=arm, domain=(0, 1)).effect("arm", GRID).value
    assert effect.mean() == pytest.approx(1, abs=0.08)


def test_p_values_are_uniform_without_an_effect():
    trials = (simulate_trial(np.random.default_rng(seed), 60, np.zeros_like) for seed in range(60))
    p_values = [loeve.fpca(Curves(*columns), covariates=arm).test("arm").p_value for columns, arm in trials]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


@given(above=st.integers(1, 30), below=st.integers(2, 100_000), ratio=st.floats(1e-3, 300))
def test_the_mixtures_tail_equals_the_f_distributions(above, below, ratio):
    tail = chi_squared_mixture_tail(np.array([1 / above, -ratio / below]), np.array([above, below]))
    assert tail == pytest.approx(stats.f.sf(ratio, above, below), rel=1e-5, abs=1e-300)


def test_predictions_equal_gaussian_conditioning(trial, fit):
    curves, table = trial[0].select([3]), trial[1]
    time, value, setting = curves._data.rows.time, curves._data.rows.value, table.loc[3].to_dict()
    inverse = np.linalg.inv(prior(fit, time, time) + fit.noise_variance * np.eye(len(time)))
    pull = inverse @ (value - fit.mean(time, covariates=setting))
    expected = fit.mean(T, covariates=setting) + prior(fit, T, time) @ pull
    assert_close(fit.predict(curves, T, covariates=table).value[0], expected)
    assert_close(fit.predict_at(curves, 3, T, covariates=table).value, expected)
    assert_close(fit.residuals(curves, covariates=table).value, pull / np.sqrt(inverse.diagonal()))
    assert_close(fit.mean(T, covariates=table)[3], fit.mean(T, covariates=setting))
    assert_close(fit.mean(T, covariates=table).mean(axis=0), fit.mean(T))


def test_scores_do_not_carry_the_covariates(trial, fit):
    scores = fit.scores(trial[0], covariates=trial[1]).values
    assert np.abs(np.corrcoef(scores[:, 0], design(trial[1]).T)[0, 1:]).max() < 0.05


@given(origin=st.floats(-1e6, 1e6), unit=st.floats(1e-2, 1e6), seed=st.integers(0, 99))
def test_a_covariates_unit_and_layout_change_nothing(trial, fit, origin, unit, seed):
    table = trial[1].assign(age=origin + unit * trial[1]["age"]).reset_index(names="id")
    long = pl.from_pandas(pd.concat([table, table]).sample(frac=1, random_state=seed))
    other = loeve.fpca(trial[0], covariates=long, domain=(0, 1))
    assert_close(other.effect("age", T).upper * unit, fit.effect("age", T).upper)
    assert other.test("site").p_value == pytest.approx(fit.test("site").p_value, rel=1e-5)


@pytest.mark.parametrize("size", [1e3, 1e4])
def test_an_effect_that_dwarfs_all_else_leaves_the_covariance(size):
    fits = []
    for effect in (np.ones_like, lambda t: size * (1 + t)):
        columns, arm = simulate_trial(np.random.default_rng(2), effect=effect)
        fits.append(loeve.fpca(Curves(*columns), covariates=arm, domain=(0, 1)))
    assert_close(fits[1].covariance(T), fits[0].covariance(T), 0.1)


def test_a_subject_without_data_needs_no_covariates(trial, fit):
    rows = trial[0]._data.rows
    curves = Curves(np.r_[rows.subject, -1], np.r_[rows.time, 0.5], np.r_[rows.value, np.nan])
    assert_close(loeve.fpca(curves, covariates=trial[1], domain=(0, 1)).effect("arm", T).sd, fit.effect("arm", T).sd)


def test_it_saves_and_loads(trial, fit, tmp_path):
    fit.save(tmp_path / "fit")
    back = loeve.load(tmp_path / "fit")
    assert (back.summary(), back.test("site")) == (fit.summary(), fit.test("site"))
    assert np.array_equal(back.effect("age", T).upper, fit.effect("age", T).upper)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: pd.concat([t, t.assign(age=t["age"] + 1)]), "'age' in covariates varies within subject 0"),
        (lambda t: t.assign(age=t["age"].where(t.index != 7)), "'age' in covariates is missing for subject 7"),
        (lambda t: t.drop(9), "'arm' in covariates is missing for subject 9"),
        (lambda t: t.assign(dose=3), "'dose' is the same for every subject"),
        (lambda t: t.assign(born=2026 - t["age"]), "'born' is collinear"),
        (lambda t: t.assign(doctor=(t.index % 61).astype(str)), "64 terms"),
        (lambda t: t[[]], "0 terms"),
    ],
)
def test_a_bad_covariate_is_named(trial, spoil, message):
    with pytest.raises(ValueError, match=message):
        loeve.fpca(trial[0], covariates=spoil(trial[1]))


def test_bad_questions_get_clear_errors(trial, fit):
    curves, table = trial
    for message, ask in {
        "'site' has the level 'z'": lambda: fit.scores(curves, covariates=table.assign(site="z")),
        "'arm' has the level 'z'": lambda: fit.mean(T, covariates={"arm": "z", "age": 1, "site": "a"}),
        "'age' has a missing": lambda: fit.mean(T, covariates={"arm": "drug", "age": None, "site": "a"}),
        "no column 'age'": lambda: fit.mean(T, covariates={"arm": "drug"}),
        "pass covariates=": lambda: fit.predict(curves, T),
        "lacks 'age'": lambda: fit.predict(curves, T, covariates=table[["arm", "site"]]),
        r"one of \['site\[b\]', 'site\[c\]'\]": lambda: fit.effect("site", T),
        "no covariate 'sex'": lambda: fit.test("sex"),
        "Refit with": lambda: loeve.fpca(curves).effect("arm", T),
    }.items():
        with pytest.raises(ValueError, match=message):
            ask()


@pytest.mark.parametrize("n_times", range(2, 9))
def test_a_trial_with_few_scheduled_visits(n_times):
    rng, t, arm = np.random.default_rng(n_times), np.arange(n_times), np.arange(200) % 2
    values = arm[:, None] + rng.normal(size=(200, 1)) + 0.5 * rng.normal(size=(200, n_times))
    curves, arms = Curves.from_grid(values, t), {"arm": dict(enumerate(arm))}
    fit = loeve.fpca(curves, covariates=arms)
    assert fit.effect("arm", t).value.mean() == pytest.approx(values[1::2].mean() - values[::2].mean(), abs=0.02)
    assert fit.test("arm").p_value < 1e-4
    assert loeve.multivariate_fpca({"a": curves}, covariates=arms).test("arm", "a").p_value < 1e-4
