from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import make_smoothing_spline

import loeve
from support import rkhs_twin
from support.compare import assert_close
from support.simulation import GRID, simulate, true_mean

REFERENCE = Path(__file__).parent.parent / "reference" / "rkhs"
IDS, TIME, VALUE = np.loadtxt(REFERENCE / "data.csv", delimiter=",", skiprows=1).T
NODES = np.linspace(0, 1, 21)


def reference_fit(penalty, psd, strength, scale=1):
    curves = loeve.Curves(IDS, TIME, scale * VALUE)
    return loeve.fpca_rkhs(curves, penalty=penalty, psd=psd, strength=strength, mean=lambda t: 0, domain=(0, 1))


def convex_optimum(design, response, strength, share, psd, sizes):
    """Solves for B / (sizes sizes'), since cvxpy's solvers cannot reach 1e-6 on B itself."""
    q = len(sizes)
    i, j = np.tril_indices(q)
    parts = [cp.multiply(np.outer(sizes, sizes), cp.Variable((q, q), PSD=True)) for _ in range(1 if psd else 2)]
    b = cp.multiply((parts[0] if psd else parts[0] - parts[1])[i, j], np.where(i == j, 1, np.sqrt(2)))
    penalty = share * sum(map(cp.trace, parts)) + (1 - share) / 2 * cp.sum_squares(b)
    if not psd and not share:
        b = cp.multiply(sizes[i] * sizes[j], cp.Variable(len(i)))
        penalty = cp.sum_squares(b) / 2
    return cp.Problem(cp.Minimize(cp.sum_squares(design @ b - response) + strength * penalty)).solve(cp.CLARABEL)


@pytest.mark.parametrize("psd", [True, False])
@pytest.mark.parametrize(("share", "strength"), [(1, 2e-5), (0, 1e-7), (0.99, 1e-5)])
def test_the_objective_equals_cvxpys(share, strength, psd):
    fit = reference_fit(share, psd, strength)
    features = rkhs_twin.spline_features(fit._model.marker().process.splines.knots)
    design, response, _ = rkhs_twin.pairs(IDS.astype(int), features(TIME), VALUE)
    design, response = design / np.sqrt(30), response / np.sqrt(30)
    sizes = (np.mean(features(TIME) ** 2, axis=0) + strength * share + np.sqrt(strength * (1 - share))) ** -0.25
    assert fit.converged
    assert fit.details["objective"] == pytest.approx(
        convex_optimum(design, response, strength, share, psd, sizes), rel=1e-6
    )

    # The reported objective is that of the reported covariance.
    inverse = np.linalg.pinv(features(GRID))
    matrix = inverse @ fit.raw_covariance(GRID) @ inverse.T
    penalty = share * np.abs(np.linalg.eigvalsh(matrix)).sum() + (1 - share) / 2 * np.sum(matrix**2)
    assert_close(
        np.sum((design @ rkhs_twin.svec(matrix) - response) ** 2) + strength * penalty, fit.details["objective"]
    )


@pytest.mark.parametrize(("penalty", "strength"), [("trace", 2e-5), ("hs", 1e-7)])
def test_semidefinite_fits_equal_the_authors(penalty, strength):
    expected = np.loadtxt(REFERENCE / f"cov_{penalty}_psd.csv", delimiter=",")
    assert np.abs(reference_fit(penalty, True, strength).covariance(NODES) - expected).max() < 1e-3


def test_eigenpairs_equal_the_authors():
    fit, functions = (
        reference_fit("trace", True, 2e-5),
        np.loadtxt(REFERENCE / "eigenfunctions_trace_psd.csv", delimiter=","),
    )
    assert fit.details["rank"] == 2
    assert_close(fit.eigenvalues, [0.21828858, 0.14465934], 1e-3)
    assert_close(fit.eigenfunctions(NODES) * np.sign(fit.eigenfunctions(0) * functions[0]), functions, 1e-3)


def test_only_the_raw_covariance_of_an_unconstrained_fit_is_indefinite():
    fit = reference_fit("trace", False, 2e-5)
    assert np.linalg.eigvalsh(fit.raw_covariance(NODES))[0] < -0.01
    assert np.linalg.eigvalsh(fit.covariance(NODES))[0] > -1e-12


def test_the_trace_strength_scales_with_the_values_squares():
    assert_close(
        reference_fit("trace", True, 2e-3, 10).covariance(NODES) / 100,
        reference_fit("trace", True, 2e-5).covariance(NODES),
    )


@pytest.mark.parametrize(
    ("penalty", "psd"), [("trace", True), ("trace", False), ("hs", True), ("hs", False), (0.5, True)]
)
def test_cross_validation_finds_the_covariance_and_its_choice_can_be_repeated(penalty, psd):
    sample, new = simulate(2, 200, 10), simulate(2, 300, (1, 7), seed=1)
    curves = loeve.Curves(*sample.columns)
    fit = loeve.fpca_rkhs(curves, penalty=penalty, psd=psd, domain=(0, 1))
    path, details = fit.tuning, fit.details
    assert 0 < path["validation_error"].argmin() == path["chosen"].argmax() < len(path["chosen"]) - 1
    assert sample.covariance_error(fit.raw_covariance(GRID)) < 0.01
    assert 0.007 < fit.noise_variance < 0.02
    band, truth = fit.predict(loeve.Curves(*new.columns), GRID), new.curves_at(GRID)
    assert 0.9 < np.mean((band.lower < truth) & (truth < band.upper)) < 0.99
    again = loeve.fpca_rkhs(
        curves, penalty=details["trace_share"], psd=psd, strength=details["strength"], domain=(0, 1)
    )
    assert_close(again.covariance(GRID), fit.covariance(GRID), 1e-4)


def test_the_path_goes_on_to_components_that_wiggle_fast():
    sample = simulate(10, 300, 12)
    value = np.random.default_rng(0).normal(size=300)[sample.id] * np.sin(9 * np.pi * sample.time) + sample.value / 10
    assert loeve.fpca_rkhs(loeve.Curves(sample.id, sample.time, value)).eigenvalues[0] == pytest.approx(0.5, rel=0.25)


def test_the_mean_is_the_gcv_smoothing_spline():
    sample = simulate(2, 30, 5)
    order = np.argsort(sample.time)
    expected = make_smoothing_spline(sample.time[order], sample.value[order])(sample.time)
    assert_close(loeve.fpca_rkhs(loeve.Curves(*sample.columns)).mean(sample.time), expected, 0.01)


def test_a_given_mean_is_kept(curves):
    assert_close(loeve.fpca_rkhs(curves, mean=true_mean, domain=(0, 1)).mean(GRID), true_mean(GRID), 1e-9)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"penalty": "lasso"}, ValueError, '"trace", "hs" or'),
        ({"penalty": 1.5}, ValueError, "from 0 to 1"),
        ({"strength": 0}, ValueError, "must be positive"),
        ({"strength": 1e3}, ValueError, "Lower strength"),
        ({"mean": 3}, TypeError, "function of an array"),
        ({"mean": lambda t: t * np.nan}, ValueError, "given mean is missing"),
    ],
)
def test_bad_options(curves, options, error, message):
    with pytest.raises(error, match=message):
        loeve.fpca_rkhs(curves, **options)


def test_too_few_curves_for_the_folds():
    with pytest.raises(ValueError, match="needs 5 subjects.*there are 4.*strength="):
        loeve.fpca_rkhs(loeve.Curves(*simulate(n=4).columns))


@given(seed=st.integers(0, 2**32), q=st.integers(1, 9), share=st.sampled_from([0, 0.3, 1]), psd=st.booleans())
def test_the_prox_equals_the_twins(seed, q, share, psd):
    matrix = np.random.default_rng(seed).normal(size=(q, q))
    found = loeve.core.spectral_prox(matrix + matrix.T, 0.7, penalty=share, psd=psd)
    assert_close(found, rkhs_twin.prox(matrix + matrix.T, 0.7, share, psd), 1e-12)


@pytest.mark.parametrize("psd", [True, False])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_apg_equals_cvxpy_and_says_when_it_stopped_short(share, psd):
    rng = np.random.default_rng(0)
    design, response = rng.normal(size=(30, 21)), rng.normal(size=30)
    problem = 2 * design.T @ design, rkhs_twin.unsvec(2 * design.T @ response), 3.0
    solution = loeve.core.apg(*problem, penalty=share, psd=psd)
    assert_close(solution.objective + response @ response, convex_optimum(design, response, 3, share, psd, np.ones(6)))
    assert loeve.core.apg(*problem, penalty=share, psd=psd, start=solution.matrix).n_iterations <= 3
    with pytest.warns(RuntimeWarning, match="stopped after 2"):
        assert not loeve.core.apg(*problem, penalty=share, psd=psd, max_iterations=2).converged


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: loeve.core.spectral_prox([[1, 2], [3, 4]], 1), "symmetric"),
        (lambda: loeve.core.spectral_prox([[np.nan]], 1), "missing"),
        (lambda: loeve.core.spectral_prox([[1]], -1), "negative"),
        (lambda: loeve.core.apg(np.eye(4), np.eye(2), 1), "3 x 3"),
        (lambda: loeve.core.apg(-np.eye(3), np.eye(2), 1), "semidefinite"),
    ],
)
def test_the_kernels_check_their_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_apg_does_not_take_a_small_direction_for_solved():
    problem = np.diag([1e4, 1, 1e-4]), np.diag([1e4, 1e-4]), 0
    assert_close(loeve.core.apg(*problem).matrix, np.eye(2))
    with pytest.warns(RuntimeWarning, match="stopped after"):
        loeve.core.apg(*problem, psd=False, max_iterations=100)
