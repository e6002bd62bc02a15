"""Derivatives, simultaneous bands, samples and the bootstrap."""

import numpy as np
import pytest
from scipy.interpolate import make_lsq_spline

import loeve
from loeve import Curves
from support.compare import assert_close
from support.estimators import SMOOTHERS, STREAMS
from support.simulation import GRID, simulate, simulate_markers, simulate_trial, true_eigenfunctions, true_mean

T, STEP = np.array([13.0, 41, 77]), 1e-3


def assert_derivatives(function):
    for order in (1, 2):
        difference = (function(T + STEP, order - 1) - function(T - STEP, order - 1)) / (2 * STEP)
        assert_close(function(T, order), difference, 1e-5)


def assert_derivatives_of_projection(fit, predict, name=None):
    """A rough curve has no derivative, so that of its projection on the splines is given."""
    marker, u = fit._model.marker(name), (np.arange(2000) + 0.5) / 2000
    start, length = marker.domain.start, marker.domain.length
    projection = make_lsq_spline(u, predict(start + length * u, 0).T, marker.process.splines.knots)
    for order in (1, 2):
        assert_close(predict(T, order), projection((T - start) / length, order).T / length**order, 0.01)


def test_derivatives_equal_differences():
    (ids, time, value), arms = simulate_trial(np.random.default_rng(0), 100, effect=np.sin)
    curves = Curves(ids, 100 * time, value)
    fit, few = loeve.fpca(curves, covariates=arms), curves.select([0, 1, 2])
    assert_derivatives(lambda t, d: fit.mean(t, derivative=d, covariates={"arm": "drug"}))
    assert_derivatives(lambda t, d: fit.eigenfunctions(t, derivative=d))
    assert_derivatives(lambda t, d: fit.effect("arm", t, derivative=d).value)
    assert_derivatives_of_projection(fit, lambda t, d: fit.predict(few, t, covariates=arms, derivative=d).value)
    assert_derivatives(lambda t, d: fit.predict(few, t, covariates=arms, derivative=d, n_components=1).value)
    flat = fit.predict_at(few, [2, 0, 2], T, covariates=arms, derivative=1)
    assert_close(flat.value, fit.predict(few, T, covariates=arms, derivative=1).value[[2, 0, 2], [0, 1, 2]])
    with pytest.raises(ValueError, match="0, 1 or 2"):
        fit.mean(T, derivative=3)
    with pytest.raises(ValueError, match="Noise has no derivative"):
        fit.predict(few, T, covariates=arms, derivative=1, noise=True)


def test_derivatives_of_several_markers():
    markers = {k: Curves(i, 100 * t, y) for k, (i, t, y) in simulate_markers(np.random.default_rng(0))[0].items()}
    fit = loeve.multivariate_fpca(markers)
    assert_derivatives(lambda t, d: fit.mean(t, "b", derivative=d))
    assert_derivatives(lambda t, d: fit.eigenfunctions(t, "b", derivative=d))
    assert_derivatives_of_projection(fit, lambda t, d: fit.predict(markers, {"b": t}, derivative=d)["b"].value, "b")


def test_velocity_bands_and_simultaneous_bands_cover():
    fit, new = loeve.fpca(Curves(*simulate(4, 1000, 8).columns), domain=(0, 1)), simulate(4, 1000, (1, 7), seed=1)
    curves, truth = Curves(*new.columns), new.curves_at(GRID)
    band = fit.predict(curves, GRID, simultaneous=True)
    assert 0.93 < ((band.lower < truth) & (truth < band.upper)).all(axis=1).mean() < 0.985
    band, velocity = fit.predict(curves, GRID, derivative=1), (new.curves_at(GRID + 1e-6) - truth) / 1e-6
    assert 0.92 < ((band.lower < velocity) & (velocity < band.upper)).mean() < 0.985


@pytest.mark.parametrize("noise", [False, True])
def test_simultaneous_bands_agree_between_layouts_and_orders(fit, curves, noise):
    t = np.random.default_rng(0).random(20)
    grid = fit.predict(curves.select([1, 5]), t, simultaneous=True, noise=noise)
    flat = fit.predict_at(curves, np.repeat([1, 5], 20), np.tile(t, 2), simultaneous=True, noise=noise)
    assert_close(flat.upper, grid.upper.ravel())
    assert_close(fit.predict(curves, 0.3, simultaneous=True).upper, fit.predict(curves, 0.3).upper)


def test_samples_have_the_fits_moments(fit):
    t = GRID[::20]
    values = fit.sample(40_000, t, noise=True, seed=1)
    assert_close(values.mean(axis=0), fit.mean(t), 0.01)
    assert_close(np.cov(values.T), fit.covariance(t) + fit.noise_variance * np.eye(5), 0.03)
    assert np.array_equal(fit.sample(3, t, seed=1), fit.sample(3, t, seed=1))


@pytest.mark.parametrize("n_times", [4, 20, 60])
def test_the_bootstrap_on_a_grid_gives_the_textbooks_errors(n_times):
    sample, t = simulate(2, 400, 1), np.linspace(0.1, 0.8, n_times)
    values = sample.curves_at(t) + np.random.default_rng(1).normal(0, 0.01, (400, n_times))
    fit = loeve.fpca(curves := Curves.from_grid(values, t))
    boot = fit.bootstrap(curves)
    np.testing.assert_allclose(boot.mean(t).sd, values.std(axis=0) / 20, rtol=0.15)
    np.testing.assert_allclose(boot.eigenvalues.sd[:2], fit.eigenvalues[:2] * np.sqrt(2 / 400), rtol=0.2)


@pytest.mark.parametrize("estimator", [loeve.fpca, *SMOOTHERS, *STREAMS])
def test_every_estimators_bootstrap_is_around_its_fit(estimator, tmp_path):
    curves = Curves(*simulate(2, 150, 8).columns)
    fit = estimator(curves, n_components=2, domain=(0, 1))
    fit.bootstrap(curves, n_resamples=30).save(tmp_path / "boot")
    boot = loeve.load(tmp_path / "boot")
    mean, functions, values = boot.mean(GRID, simultaneous=True), boot.eigenfunctions(GRID), boot.eigenvalues
    assert_close(mean.value, fit.mean(GRID))
    assert_close(functions.value, fit.eigenfunctions(GRID))
    assert_close(values.value, fit.eigenvalues)
    assert (mean.upper > boot.mean(GRID).upper).all()
    assert np.mean((mean.lower < true_mean(GRID)) & (true_mean(GRID) < mean.upper)) > 0.8
    assert boot.mean(GRID, derivative=1).sd.mean() < 5  # where the slope reaches 28
    assert values.lower[0] < 0.25 < values.upper[0] < 0.4
    truth = true_eigenfunctions(GRID, 1)[:, 0]
    assert np.mean(np.abs(np.abs(functions.value[:, 0]) - np.abs(truth)) < 3 * functions.sd[:, 0]) > 0.8
    assert list(functions.to_dict()) == ["component", "time", "eigenfunction", "lower", "upper", "sd"]


def test_the_bootstrap_is_the_same_on_any_threads_and_checks_its_data(fit, curves):
    one, two = (fit.bootstrap(curves, n_resamples=10, n_threads=n).mean(GRID).upper for n in (1, 2))
    assert np.array_equal(one, two)
    with pytest.raises(ValueError, match="needs the training curves"):
        fit.bootstrap(curves.select([1, 2, 3]))
    with pytest.raises(ValueError, match="has no covariates"):
        fit.bootstrap(curves, covariates={i: i for i in range(80)})


def test_the_bootstrap_with_covariates():
    columns, arms = simulate_trial(np.random.default_rng(0), 200, effect=lambda t: 30 + 0 * t)
    fit = loeve.fpca(curves := Curves(*columns), covariates=arms)
    assert fit.bootstrap(curves, covariates=arms, n_resamples=30).mean(0.5).sd[0] < 0.2
    with pytest.raises(ValueError, match="pass covariates="):
        fit.bootstrap(curves)
