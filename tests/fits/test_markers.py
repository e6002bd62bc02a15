"""A fit to several markers answers all that a fit to one does."""

import numpy as np
import pytest
from scipy import stats

import loeve
from loeve import Curves
from support.compare import assert_close
from support.simulation import simulate_markers

T = np.linspace(0, 1, 6)
EFFECTS = {"a": lambda t: 0 * t, "b": lambda t: 1 + t, "c": lambda t: -2 * t}


def trial(seed, n=150):
    """Return markers on which the arm has the `EFFECTS`, in units far apart, and the table of arms."""
    columns = simulate_markers(np.random.default_rng(seed), n)[0]
    units = {"a": 1, "b": 1, "c": 1000}
    markers = {
        name: Curves(ids, time, units[name] * (value + ids % 2 * EFFECTS[name](time)))
        for name, (ids, time, value) in columns.items()
    }
    return markers, {"id": np.arange(n), "arm": np.array(["control", "drug"])[np.arange(n) % 2]}


MARKERS, ARMS = trial(0)


@pytest.fixture(scope="module")
def fit():
    return loeve.multivariate_fpca(MARKERS, covariates=ARMS, domain=(0, 1))


def one_subject(fit, id):
    """Return its values of all markers, with their mean, the curves' covariance and the noise."""
    rows = {name: curves.select([id]).to_dict() for name, curves in MARKERS.items() if id in curves.ids}
    times, setting = {name: own["time"] for name, own in rows.items()}, {"arm": ARMS["arm"][id]}
    return (
        np.concatenate([own["value"] for own in rows.values()]),
        np.concatenate([fit.mean(t, name, covariates=setting) for name, t in times.items()]),
        np.block([[fit.covariance(s, t, (a, b)) for b, t in times.items()] for a, s in times.items()]),
        np.concatenate([fit.noise_variance_at(t, name) for name, t in times.items()]),
    )


def test_it_has_every_member_of_an_fpca(fit):
    members = set(dir(loeve.fpca(MARKERS["a"]))) - set(dir(fit))
    assert {name for name in members if not name.startswith("_")} == set()


def test_one_marker_with_covariates_gives_the_plain_fit():
    curves = MARKERS["b"]
    plain = loeve.fpca(curves, covariates=ARMS, domain=(0, 1))
    joint = loeve.multivariate_fpca({"b": curves}, covariates=ARMS, domain=(0, 1))
    assert_close(joint.effect("arm", T, "b").upper, plain.effect("arm", T).upper)
    assert_close(joint.test("arm").statistic, plain.test("arm").statistic)
    given, options = {"b": curves}, {"covariates": ARMS}
    assert_close(joint.predict(given, T, **options)["b"].upper, plain.predict(curves, T, **options).upper)
    assert_close(joint.residuals(given, **options)["b"].value, plain.residuals(curves, **options).value)
    assert_close(joint.log_likelihood(given, **options), plain.log_likelihood(curves, **options))
    assert_close(joint.sample(3, T, seed=1, noise=True)["b"], plain.sample(3, T, seed=1, noise=True), 1e-6)
    first, second = (
        each.bootstrap(data, n_resamples=10, **options) for each, data in ((joint, given), (plain, curves))
    )
    assert_close(first.mean(T, "b").upper, second.mean(T).upper)


def test_effects_are_found_where_they_are(fit):
    for name, unit in {"a": 1, "b": 1, "c": 1000}.items():
        band = fit.effect("arm", T, name, level=0.99, simultaneous=True)
        assert (band.lower < unit * EFFECTS[name](T)).all() and (unit * EFFECTS[name](T) < band.upper).all()
        assert_close(np.diff(fit.mean(T, name, covariates={"arm": ["control", "drug"]}), axis=0)[0], band.value)
    assert fit.test("arm", "a").p_value > 0.01 > fit.test("arm", "b").p_value
    assert fit.test("arm").p_value == 3 * min(fit.test("arm", name).p_value for name in "abc")
    assert fit.levels == {"arm": ("control", "drug")} and "Effects on c" in fit.summary()


def test_the_log_likelihood_is_the_joint_gaussian_density(fit):
    found = fit.log_likelihood(MARKERS, covariates=ARMS)
    for id in (0, 1, 7):
        values, mean, covariance, noise = one_subject(fit, id)
        sd = np.sqrt(noise)
        density = stats.multivariate_normal(mean / sd, covariance / np.outer(sd, sd) + np.eye(len(sd)))
        assert found[id] == pytest.approx(density.logpdf(values / sd) - np.log(sd).sum(), rel=1e-9)


def test_a_residual_is_the_error_of_predicting_from_all_other_values(fit):
    own = {name: curves.select([3]) for name, curves in MARKERS.items()}
    ids, time, value = own["c"].to_dict().values()
    others = own | {"c": Curves(ids[1:], time[1:], value[1:])}
    predicted = fit.predict_at(others, 3, time[0], "c", covariates=ARMS, noise=True)
    assert_close(fit.residuals(own, covariates=ARMS)["c"].value[0], (value[0] - predicted.value[0]) / predicted.sd[0])
    for residuals in fit.residuals(MARKERS, covariates=ARMS).values():
        assert residuals.value.std() == pytest.approx(1, abs=0.1)


def test_an_outlier_loses_its_weight_in_its_own_marker():
    ids, time, value = MARKERS["b"].to_dict().values()
    dirty = MARKERS | {"b": Curves(ids, time, np.r_[99, value[1:]])}
    with pytest.warns(loeve.DataWarning, match="'b' has 1 wild value"):
        fit = loeve.multivariate_fpca(dirty, covariates=ARMS)
    assert fit.robust == {"a": False, "b": True, "c": False}
    weights, residuals = fit.weights(dirty, covariates=ARMS), fit.residuals(dirty, covariates=ARMS)
    assert weights["b"].value[0] < 1e-6 and (weights["a"].value == 1).all()
    assert residuals["b"].value[0] > 50 and np.abs(residuals["a"].value).max() < 5


def test_samples_have_the_fitted_moments(fit):
    draws = fit.sample(20_000, {"b": T, "c": T[:2]}, covariates={"arm": "drug"}, seed=0)
    assert_close(draws["b"].mean(axis=0), fit.mean(T, "b", covariates={"arm": "drug"}), 0.02)
    assert_close(np.cov(draws["b"].T, draws["c"].T)[:6, 6:], fit.covariance(T, T[:2], ("b", "c")), 0.05)


def test_the_bootstrap_has_the_size_of_the_sampling_error(fit, tmp_path):
    fit.save(tmp_path / "fit")
    loeve.load(tmp_path / "fit").bootstrap(MARKERS, covariates=ARMS, n_resamples=30).save(tmp_path / "boot")
    boot = loeve.load(tmp_path / "boot")
    others = [loeve.multivariate_fpca(trial(seed)[0], covariates=ARMS, domain=(0, 1)) for seed in range(1, 21)]
    assert_close(boot.mean(T, "c").value, fit.mean(T, "c"))
    assert_close(boot.eigenfunctions(T, "c").value, fit.eigenfunctions(T, "c"))
    assert 0.6 < np.mean(boot.mean(T, "c").sd / np.std([each.mean(T, "c") for each in others], axis=0)) < 1.5
    assert 0.5 < boot.eigenvalues.sd[0] / np.std([each.eigenvalues[0] for each in others]) < 2


def test_bad_questions_name_the_marker(fit):
    controls = MARKERS["b"].select([id for id in MARKERS["b"].ids if id % 2 == 0])
    for message, ask in {
        "Marker 'b': Among its": lambda: loeve.multivariate_fpca(MARKERS | {"b": controls}, covariates=ARMS),
        "training curves of 'b'": lambda: fit.bootstrap(MARKERS | {"b": controls}, covariates=ARMS),
        "so pass covariates": lambda: fit.scores(MARKERS),
        "one of 'a', 'b', 'c', not 'z'": lambda: fit.effect("arm", T, "z"),
    }.items():
        with pytest.raises(loeve.InputError, match=message):
            ask()


def test_a_marker_that_is_missing_because_of_another_biases_no_effect():
    """In one arm, the second test is ordered only if the first is high."""
    rng, n = np.random.default_rng(0), 600
    ids, time, level = np.arange(n).repeat(4), rng.random(4 * n), rng.normal(size=n)
    first, second = (level[ids] + rng.normal(0, 0.4, 4 * n) for _ in range(2))
    is_seen = (ids % 2 == 0) | (first.reshape(n, 4).mean(axis=1) > 0)[ids]
    markers = {"a": Curves(ids, time, first), "b": Curves(ids[is_seen], time[is_seen], second[is_seen])}
    arms = {"id": np.arange(n), "arm": np.arange(n) % 2}
    alone = loeve.fpca(markers["b"], covariates=arms, domain=(0, 1))
    fit = loeve.multivariate_fpca(markers, covariates=arms, domain=(0, 1))
    assert alone.effect("arm", T).value.min() > 0.5
    assert_close(1 + fit.effect("arm", T, "b").value, 1 + np.full(6, level[1::2].mean() - level[::2].mean()), 0.1)
    assert np.abs(fit.mean(T, "b") - level.mean()).max() < 0.1 and fit.test("arm", "b").p_value > 0.01
