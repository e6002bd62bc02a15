import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loeve
from loeve._engine import engine
from support import real_data
from support.compare import assert_close
from support.simulation import GRID, simulate, true_eigenfunctions, true_mean


def test_the_truth_is_recovered_and_bands_cover():
    sample, new = simulate(4, 1000, 8), simulate(4, 1000, (1, 7), seed=1)
    fit = loeve.fpca(loeve.Curves(*sample.columns), domain=(0, 1))
    assert fit.n_components == 4
    assert fit.noise_variance == pytest.approx(0.01, rel=0.05)
    assert sample.covariance_error(fit.covariance(GRID)) < 1.3 * sample.oracle_error()
    band, truth = fit.predict(loeve.Curves(*new.columns), GRID), new.curves_at(GRID)
    assert 0.93 < np.mean((band.lower < truth) & (truth < band.upper)) < 0.97


def test_the_rank_grows_past_its_start():
    fit = loeve.fpca(loeve.Curves(*simulate(14, 3000, 20).columns), domain=(0, 1), n_components=14)
    assert fit.tuning["rank"][-1] > fit.tuning["rank"][0]
    np.testing.assert_allclose(fit.eigenvalues, 1 / np.arange(2, 16) ** 2, rtol=0.25)


@pytest.mark.parametrize("detail", [lambda t: np.sin(20 * np.pi * t), lambda t: 3 * np.exp(-(((t - 0.4) / 0.02) ** 2))])
def test_the_basis_grows_for_a_detailed_mean(detail):
    sample = simulate(2, 200, 10)
    fit = loeve.fpca(loeve.Curves(sample.id, sample.time, sample.value + 3 * detail(sample.time)), domain=(0, 1))
    assert fit.noise_variance == pytest.approx(0.01, rel=0.2)
    assert np.abs(fit.mean(GRID) - true_mean(GRID) - 3 * detail(GRID)).max() < 0.25


def test_the_basis_grows_for_a_detailed_component():
    sample = simulate(2, 200, 20)
    ripple = 0.3 * np.random.default_rng(1).normal(size=200)[sample.id] * true_eigenfunctions(sample.time, 28)[:, -1]
    fit = loeve.fpca(loeve.Curves(sample.id, sample.time, sample.value + ripple), domain=(0, 1))
    assert fit.noise_variance == pytest.approx(0.01, rel=0.2)
    assert fit.eigenvalues[2] == pytest.approx(0.09, rel=0.3)


@pytest.mark.parametrize(("n", "n_visits", "follow_up"), [(3000, 4, 0.25), (8000, 3, 0.2)])
def test_a_panel_with_short_follow_up_converges(n, n_visits, follow_up):
    """Its evidence is flat for many iterations while the covariance of distant times is still wrong."""
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(n), n_visits)
    time = rng.uniform(0, 1 - follow_up, n)[ids] + rng.uniform(0, follow_up, len(ids))

    def functions(t):
        return np.cos(np.pi * t[:, None] * np.arange(3)) * [1, 1, 0.55]

    value = np.sum(functions(time) * rng.normal(size=(n, 3))[ids], 1) + 0.2 * rng.normal(size=len(ids))
    fit, truth = loeve.fpca(loeve.Curves(ids, time, value), domain=(0, 1)), functions(GRID) @ functions(GRID).T
    assert fit.converged
    assert np.mean((fit.covariance(GRID) - truth) ** 2) < 0.05 * np.mean(truth**2)


def test_real_data_are_predicted_better_than_by_joining_the_dots():
    ratios, covered = [], []
    for name in real_data.DESIGN_SETS:
        ids, time, value = real_data.load(name)
        held = real_data.held_out(ids, time)
        curves = loeve.Curves(ids, time, np.where(held, np.nan, value))
        band = loeve.fpca(curves).predict_at(curves, ids[held], time[held], noise=True)
        dots = real_data.join_the_dots(ids, time, value, held)
        ratios.append(real_data.rmse(band.value, value[held]) / real_data.rmse(dots, value[held]))
        covered.extend((band.lower < value[held]) & (value[held] < band.upper))
    assert np.exp(np.mean(np.log(ratios))) <= 0.96
    assert 0.92 <= np.mean(covered) <= 0.97


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6), st.sampled_from([0, 1, 2.5, -1e3])), max_size=20),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tiny_data_give_a_finite_fit(rows):
    curves = loeve.Curves(*zip((0, 0, 0), (0, 1, 1), (1, 1, 0), *rows, strict=True))
    fit = loeve.fpca(curves)
    assert np.isfinite(fit.predict(curves, fit.domain).upper).all()
    assert np.isfinite(fit.residuals(curves).value).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_sharp_peak_is_not_taken_for_a_component(seed):
    sample = simulate(2, 200, 6, 0.09, seed)
    peak = 10 * np.exp(-(((sample.time - 0.5) / 0.01) ** 2))
    fit = loeve.fpca(loeve.Curves(sample.id, sample.time, sample.value + peak))
    assert fit.mean(0.5)[0] - true_mean(0.5) > 7.5


def test_the_sample_for_the_information_ignores_ids_and_units():
    sample = simulate(3, 6000, 8)
    fit = loeve.fpca(loeve.Curves(*sample.columns), domain=(0, 1))
    moved = loeve.fpca(loeve.Curves(-sample.id, 5 * sample.time, 7 - 3 * sample.value), domain=(0, 5))
    assert_close(moved.covariance(5 * GRID), 9 * fit.covariance(GRID))
    assert sample.covariance_error(fit.covariance(GRID)) < 1.3 * sample.oracle_error()


def test_many_subjects_who_are_exactly_alike():
    patterns = np.array([[0, 0, 0, 1], [0, 1, 1, 2], [2, 1, 2, 2], [3, 3, 2, 4.0], [1, 0, 2, 1], [2, 2, 3, 3]])
    values = np.repeat(patterns, 4000, axis=0)
    fit = loeve.fpca(loeve.Curves.from_grid(values, np.arange(4)))
    assert_close(fit.covariance(np.arange(4)) + np.diag(fit.noise_variance_at(np.arange(4))), np.cov(values.T), 0.1)


def test_a_subject_with_too_many_values_is_refused():
    ids = np.r_[np.zeros(200_001), np.repeat([1, 2], 5)]
    with pytest.raises(ValueError, match="more than 200,000 values"):
        loeve.fpca(loeve.Curves(ids, *np.random.default_rng(0).random((2, len(ids)))))


def test_many_subjects_are_fitted_first_by_a_sample_and_then_by_all(monkeypatch):
    sample, one_pass, everyone = simulate(3, 12_000, 6), engine.likelihood_sums, {"included_share": 1}
    fit = loeve.fpca(loeve.Curves(*sample.columns), domain=(0, 1))
    assert fit.tuning["evidence"][0] < fit.tuning["evidence"][-1] / 4
    monkeypatch.setattr(engine, "likelihood_sums", lambda rows, model, *a: one_pass(rows, model | everyone, *a))
    direct = loeve.fpca(loeve.Curves(*sample.columns), domain=(0, 1))
    assert direct.tuning["evidence"][0] > direct.tuning["evidence"][-1] / 4
    assert_close(fit.covariance(GRID), direct.covariance(GRID), 0.005)
    assert fit.noise_variance == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize(("rank", "n", "n_times"), [(2, 100, 50), (4, 30, 500), (6, 300, 50)])
@pytest.mark.parametrize("noise_sd", [0, 1e-3])
def test_curves_with_next_to_no_noise_give_their_sample_covariance(rank, n, n_times, noise_sd):
    t = np.linspace(0, 1, n_times)
    values = simulate(rank, n, 1).curves_at(t) + noise_sd * np.random.default_rng(0).normal(size=(n, n_times))
    fit = loeve.fpca(loeve.Curves.from_grid(values, t), robust=True)
    assert fit.converged and fit.n_iterations <= 25
    assert_close(fit.covariance(t), np.cov(values.T), 0.01)
