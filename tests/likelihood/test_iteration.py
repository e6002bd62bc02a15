import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline

import loeve
from loeve._data.storage import Rows
from loeve._engine import engine
from loeve._likelihood import iteration
from support import likelihood_twin, real_data
from support.compare import assert_close
from support.simulation import GRID, simulate, true_eigenfunctions, true_mean


@given(
    seed=st.integers(0, 2**32),
    rank=st.integers(0, 6),
    n_covariates=st.integers(0, 3),
    most_visits=st.lists(st.sampled_from([1, 4, 9, 40]), min_size=1, max_size=3),
)
@settings(max_examples=40)
def test_one_pass_equals_the_twins(seed, rank, n_covariates, most_visits):
    rng, n, k = np.random.default_rng(seed), 37, 1 + n_covariates + rank
    rows, models, designs, responses = [], [], [], []
    for marker, most in enumerate(most_visits):
        q, counts = 9 + marker, rng.integers(marker == 0, most + 1, n)
        own, _ = Rows.group(np.repeat(np.arange(n), counts), n, *rng.random((2, counts.sum())))
        knots, root = np.r_[0, 0, 0, np.linspace(0, 1, q - 2), 1, 1, 1], 0.1 * rng.normal(size=(k * q, k * q))
        model = {"marker": marker, "knots": knots, "basis": rng.normal(size=(q, q)), "theta": rng.normal(size=(k, q))}
        model |= {"posterior": (root @ root.T).reshape(k, q, k, q), "spectra": rng.random((q, 2))}
        (a, b), (i, j) = np.tril_indices(k), np.tril_indices(q)
        blocks = model["posterior"][a, :, b, :]
        model |= {"theta_covariance": ((blocks[:, i, j] + blocks[:, j, i]) * np.where(i == j, 0.5, 1)).T}
        models.append(model | {"variances": rng.uniform(0.1, 1, 3)})
        roots = rng.uniform(0.5, 2, counts.sum())
        rows.append(engine.likelihood_rows(own.argument, roots**2, knots, 1))
        designs.append(np.split(roots[:, None] * BSpline(knots, model["basis"], 3)(own.time), own.offsets[1:-1]))
        responses.append(np.split(roots * own.value, own.offsets[1:-1]))

    known = np.c_[np.ones(n), rng.normal(size=(n, n_covariates))]
    sums = engine.likelihood_sums(rows, known[:, 1:], models, 1)
    groups = [
        likelihood_twin.Group(known[[i]], [x[i][None] for x in designs], [y[i][None] for y in responses])
        for i in range(n)
    ]
    shared, markers = likelihood_twin.sum_subjects(groups, models)
    for found, expected in zip([sums, *sums["markers"]], [shared, *markers], strict=True):
        if "precision" in expected:
            i, j = np.tril_indices(expected["target"].shape[1])
            expected["precision"] = expected["precision"][a, :, b, :][:, i, j].T
            expected["target"] = expected["target"].T
        for name, value in expected.items():
            assert_close(found[name], value, 1e-9)


@pytest.mark.parametrize(("rank", "m"), [(2, (1, 9)), (4, 10), (10, 30)])
def test_the_whole_fit_equals_the_twins(rank, m):
    sample = simulate(rank, 120, m)
    fit = loeve.fpca(loeve.Curves(*sample.columns), domain=(0, 1))
    twin = likelihood_twin.fpca(*sample.columns, knots=fit._model.marker().process.splines.knots)
    assert fit.tuning["n_iterations"][0] == twin.n_iterations
    assert_close(fit.mean(GRID), twin.mean(GRID))
    assert_close(fit.covariance(GRID), twin.covariance(GRID))
    assert_close(fit.noise_variance, twin.noise_variance)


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
    assert fit.tuning["rank"][fit.tuning["chosen"]] >= 13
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


@pytest.mark.parametrize("rank", [3, 12])
def test_a_pilot_sample_only_shortens_the_way(rank, monkeypatch):
    sample = simulate(rank, 6000, 8)
    direct = loeve.fpca(loeve.Curves(*sample.columns), domain=(0, 1))
    monkeypatch.setattr(iteration, "_PILOT_SUBJECTS", 750)
    fit = loeve.fpca(loeve.Curves(*sample.columns), domain=(0, 1))
    assert_close(fit.covariance(GRID), direct.covariance(GRID), 1e-3)
    on_all = [each.tuning["n_iterations"].sum() for each in (fit, direct)]
    assert (on_all[0] < on_all[1]) == (rank == 3)  # of the 12, a pilot would lose some
    assert fit.noise_variance == pytest.approx(direct.noise_variance, rel=0.1)
    moved = loeve.fpca(loeve.Curves(-sample.id, 5 * sample.time, 7 - 3 * sample.value), domain=(0, 5))
    assert_close(moved.covariance(5 * GRID), 9 * fit.covariance(GRID))
