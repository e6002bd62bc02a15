"""Several curves for each subject."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import special

import loeve
from loeve import Curves, InputError
from support.compare import assert_close, coverage
from support.levels import GRID, between_functions, covariance, error, simulate, within_functions


@pytest.fixture(scope="module")
def sparse():
    return simulate(200, (1, 7), 100, 7)


@pytest.fixture(scope="module")
def fit(sparse):
    return loeve.multilevel_fpca(sparse.curves)


@pytest.mark.parametrize("design", [(300, (1, 7), 100, 7), (300, 3, 60), (150, 4, 1000), (150, 4, 1000, 700)])
def test_both_levels_are_recovered_and_the_bands_cover(design):
    nested = simulate(*design)
    fit = loeve.multilevel_fpca(nested.curves)
    assert fit.converged and (fit.n_subjects, fit.n_curves) == (design[0], len(nested.subject))
    assert error(fit.between.covariance(GRID), between_functions) < 0.07
    assert error(fit.within.covariance(GRID), within_functions) < 0.04
    between, within = (covariance(functions).diagonal() for functions in (between_functions, within_functions))
    assert np.abs(fit.icc(GRID) - between / (between + within)).mean() < 0.05
    some = nested.curves.select(range(100))
    assert 0.92 < coverage(fit.predict(some, GRID, of="subject"), nested.of_subjects(GRID)[:100]) < 0.98
    assert 0.92 < coverage(fit.predict(some, GRID), nested.of_curves(GRID)[nested.subject < 100]) < 0.98
    other_days = nested.of_subjects(GRID)[:100] + nested.within[-100:] @ within_functions(GRID).T
    assert 0.92 < coverage(fit.predict(some, GRID, of="new"), other_days) < 0.98


def test_predictions_and_scores_equal_kriging_with_the_whole_matrix(sparse, fit):
    chosen = np.flatnonzero(sparse.subject == np.bincount(sparse.subject).argmax())
    curve, place = np.nonzero(~np.isnan(sparse.values[chosen]))
    t, y = sparse.time[place], sparse.values[chosen][curve, place]
    between, within = fit.between.covariance, fit.within.covariance
    precision = np.linalg.inv(between(t) + within(t) * (curve[:, None] == curve) + fit.noise_variance * np.eye(len(t)))
    own = sparse.curves.select(sparse.subject[chosen[:1]])
    for of, cross, prior in [
        ("subject", between(GRID, t), between(GRID)),
        ("curve", between(GRID, t) + within(GRID, t) * (curve == 0), between(GRID) + within(GRID)),
    ]:
        band = fit.predict(own, GRID, of=of)
        assert_close(band.value[0], fit.mean(GRID) + cross @ precision @ (y - fit.mean(t)), 0.01)
        assert_close(band.sd[0], np.sqrt((prior - cross @ precision @ cross.T).diagonal()), 0.03)
    for level, is_own in (fit.between, 1), (fit.within, curve == 0):
        expected = level.eigenvalues * (level.eigenfunctions(t).T @ (is_own * (precision @ (y - fit.mean(t)))))
        assert_close(level.scores(own).values[0], expected, 0.02)


def test_on_balanced_exact_curves_the_levels_are_the_analysis_of_variances():
    nested = simulate(200, 4, 200, noise=1e-3)
    values = nested.values.reshape(200, 4, -1)
    deviations = (values - values.mean(axis=1, keepdims=True)).reshape(800, -1)
    within = deviations.T @ deviations / 600
    fit = loeve.multilevel_fpca(nested.curves)
    assert_close(fit.within.covariance(nested.time), within, 0.03)
    assert_close(fit.between.covariance(nested.time), np.cov(values.mean(axis=1).T) - within / 4, 0.03)


def test_layouts_orders_units_and_threads_change_nothing(sparse, fit):
    curve, place = np.nonzero(~np.isnan(sparse.values))
    table = pd.DataFrame({"who": [f"P{each}" for each in sparse.subject[curve]], "day": -sparse.curve[curve]})
    table = table.assign(t=24 * sparse.time[place], y=5 + 10 * sparse.values[curve, place]).sample(
        frac=1, random_state=0
    )
    other = loeve.multilevel_fpca(Curves.from_frame(table, id="who", curve="day", time="t", value="y"), n_threads=2)
    assert_close(other.between.covariance(24 * GRID) / 100, fit.between.covariance(GRID), 1e-5)
    order = np.random.default_rng(0).permutation(len(sparse.subject))
    mixed = Curves.from_grid(sparse.values[order], sparse.time, ids=sparse.subject[order], curve=sparse.curve[order])
    assert_close(fit.predict(mixed, GRID).value, fit.predict(sparse.curves, GRID).value[order])
    assert_close(fit.between.scores(mixed).values, fit.between.scores(sparse.curves).values[mixed.ids])


def test_eight_animals_have_eight_animals_errors():
    rejections = []
    sds = []
    for seed in range(40):
        nested = simulate(8, 20, 20, seed=seed)
        fit = loeve.multilevel_fpca(nested.curves, covariates={"arm": {i: i % 2 for i in range(8)}})
        rejections.append(fit.test("arm").p_value < 0.05)
        sds.append(loeve.multilevel_fpca(nested.curves).mean_band(0.25).sd[0])
    assert np.sum(rejections) <= 5
    variance = (
        covariance(between_functions, np.array([0.25])) / 8 + covariance(within_functions, np.array([0.25])) / 160
    )
    assert np.mean(np.square(sds)) == pytest.approx(variance.item(), rel=0.3)


def test_covariates_of_the_subject_the_curve_and_the_row():
    nested = simulate(100, 4, 30)
    table = nested.curves.to_frame()
    table = table.assign(
        arm=table["id"] % 2, weekend=table["curve"] > 1, dose=np.random.default_rng(0).normal(size=12_000)
    )
    table["value"] += table["arm"] + 2 * table["weekend"] + 3 * table["dose"]
    curves = Curves.from_frame(table, id="id", curve="curve", time="time", value="value")
    covariates = table.drop(columns="value")
    weights = {i: 1 + i % 3 for i in range(100)}
    fit = loeve.multilevel_fpca(curves, covariates=covariates, sample_weight=weights)
    for name, truth in {"arm": 1, "weekend": 2, "dose": 3}.items():
        effect = fit.average_effect(name)
        assert abs(effect.value - truth) < 3 * effect.sd < 0.5
    without = loeve.multilevel_fpca(nested.curves, sample_weight=weights)
    assert_close(fit.between.covariance(GRID), without.between.covariance(GRID), 0.05)
    predicted = fit.predict(curves, nested.time, covariates=covariates).value.ravel()
    assert np.std(predicted - table["value"]) < 1


@pytest.mark.parametrize("family", ["binomial", "poisson", "ordinal", "lognormal"])
def test_every_family(family):
    nested = simulate(200, 4, 40, noise=0)
    rng, latent = np.random.default_rng(0), nested.values - 1.3
    values = {
        "binomial": rng.random(latent.shape) < special.expit(latent),
        "poisson": rng.poisson(np.exp(latent)),
        "ordinal": np.searchsorted([-1, 0, 2], latent + rng.logistic(size=latent.shape)),
        "lognormal": np.exp(latent + rng.normal(size=latent.shape)),
    }[family]
    curves = nested._replace(values=values).curves
    fit = loeve.multilevel_fpca(curves, family=family)
    assert error(fit.between.covariance(GRID), between_functions) < 0.08
    assert error(fit.within.covariance(GRID), within_functions) < 0.08
    for of in "curve", "subject", "new":
        band = fit.predict(curves.select([0, 1]), GRID, of=of, noise=of != "subject")
        assert band.lower.min() >= 0 and np.isfinite(band.upper).all()


def test_saving_the_summary_and_the_plots(sparse, fit, tmp_path):
    fit.save(tmp_path / "fit")
    loaded = loeve.load(tmp_path / "fit")
    assert loaded.summary() == fit.summary() and "200 subjects" in fit.summary()
    assert np.array_equal(loaded.predict(sparse.curves, [0.5]).upper, fit.predict(sparse.curves, [0.5]).upper)
    assert all(ax.has_data() for ax in [*fit.plot().axes, loeve.plot.curves(sparse.curves)])
    pyplot.close("all")


def test_nested_curves_go_only_to_the_multilevel_fit(sparse):
    curves = sparse.curves
    assert len(curves) == 200 and curves.select([5, 2]).ids.tolist() == [5, 2]
    for estimator in loeve.fpca, loeve.fpca_rkhs, loeve.FPCASketch((0, 1)).update:
        with pytest.raises(InputError, match="multilevel_fpca"):
            estimator(curves)
    with pytest.raises(InputError, match="curve="):
        loeve.multilevel_fpca(Curves.from_grid(sparse.values, sparse.time))
    with pytest.raises(InputError, match="No subject has two curves"):
        loeve.multilevel_fpca(simulate(30, 1, 10).curves)


def test_a_comparison_within_subjects_is_as_exact_as_their_paired_differences():
    rng = np.random.default_rng(0)
    time = np.linspace(0, 1, 24)
    subjects = 15 * rng.normal(size=(200, 1)) + rng.normal(0, 0.7, (200, 24)).cumsum(axis=1) * 3
    effect = 0.2 + np.cos(4 * np.pi * time)
    values = subjects[:, None] + [0 * effect, effect] + rng.normal(0, 0.3, (200, 2, 24))
    id, curve = np.divmod(np.arange(400), 2)
    curves = Curves.from_grid(values.reshape(400, 24), time, ids=id, curve=curve)
    fit = loeve.multilevel_fpca(curves, covariates={"id": id, "curve": curve, "treated": curve})
    assert np.abs(fit.effect("treated", time).value - effect).max() < 0.12
