import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import loeve
from support.compare import assert_close
from support.quadro_models import draw


def class_moments(quadratic, linear, x, kurtosis):
    """The paper's mean and variance of x'Wx - 2 u'x, for cvxpy's variables."""
    mean, covariance = x.mean(0), np.cov(x.T)
    root = (x - mean).T / np.sqrt(len(x) - 1) if len(x) < len(mean) else np.linalg.cholesky(covariance)
    trace = cp.trace(quadratic @ covariance)
    variance = 2 * (1 + kurtosis) * cp.sum_squares(root.T @ quadratic @ root) + kurtosis * cp.square(trace)
    return trace + mean @ quadratic @ mean - 2 * mean @ linear, variance + 4 * cp.sum_squares(
        root.T @ (quadratic @ mean - linear)
    )


@pytest.mark.parametrize(
    ("counts", "d", "kurtosis", "strength"), [((40, 25), 8, 0.7, (0.3, 0.5)), ((6, 5), 12, 0, (0.2, 0.1))]
)
def test_the_solution_equals_cvxpys(counts, d, kurtosis, strength):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], counts)
    x = rng.normal(size=(len(y), d)) * (1 + np.outer(y, rng.random(d))) + 0.5 * y[:, None]
    fit = loeve.quadro(x, y, strength=strength, moments="sample", kurtosis=kurtosis, shrink=False, scale=False)

    quadratic, linear = cp.Variable((d, d), symmetric=True), cp.Variable(d)
    means, variances = zip(*(class_moments(quadratic, linear, x[y == k], kurtosis) for k in (0, 1)), strict=True)
    spread = variances[0] + counts[1] / counts[0] * variances[1]
    objective = spread + strength[0] * cp.sum(cp.abs(quadratic)) + strength[1] * cp.norm1(linear)
    cp.Problem(cp.Minimize(objective), [means[1] - means[0] == 1]).solve(
        cp.CLARABEL, tol_gap_abs=1e-13, tol_gap_rel=1e-13, tol_feas=1e-13
    )
    assert fit.converged
    assert_close(fit.quadratic, quadratic.value, 1e-7)
    assert_close(fit.linear, -2 * linear.value, 1e-7)
    assert_close([fit.rayleigh_quotient, *fit.strength], [1 / spread.value, *strength], 1e-7)

    def error(t):
        return counts @ stats.norm.sf(np.array([t, 1 - t]) / np.sqrt([variance.value for variance in variances]))

    best = optimize.minimize_scalar(error, bounds=(0, 1), options={"xatol": 1e-10}).x
    assert fit.threshold == pytest.approx(means[0].value + best, abs=1e-5)


@given(seed=st.integers(0, 2**32), moments=st.sampled_from(["auto", "catoni"]), n_threads=st.integers(1, 3))
def test_scores_ignore_origins_units_signs_order_and_constant_features(seed, moments, n_threads):
    rng = np.random.default_rng(seed)
    x, y = draw("3", 25, rng, 22)
    moved, order = (
        (x + 50 * rng.normal(size=22)) * rng.choice([-1, 1], 22) * 10 ** rng.uniform(-4, 4, 22),
        rng.permutation(50),
    )
    moved = np.c_[moved, np.full(50, 0.1)]
    fit, other = (
        loeve.quadro(x, y, moments=moments),
        loeve.quadro(moved[order], y[order], moments=moments, n_threads=n_threads),
    )
    assert_close(other.decision_function(moved), fit.decision_function(x), 1e-9)
    assert other.terms.keys() == fit.terms.keys()


@pytest.mark.parametrize(("model", "most_error"), [("2", 0.16), ("6", 0.19)])
def test_differences_in_covariance_are_found(model, most_error):
    rng, errors = np.random.default_rng(0), []
    for _ in range(4):
        fit, (x, y) = loeve.quadro(*draw(model, 50, rng)), draw(model, 1000, rng)
        errors.append(np.mean(fit.predict(x) != y))
    assert np.mean(errors) < most_error
    assert_close(np.sum(x @ fit.quadratic * x, 1) + x @ fit.linear - fit.threshold, fit.decision_function(x), 1e-10)


@pytest.mark.parametrize("labels", [("ill", "well"), (False, True), (-1.5, 7.0), (3, "x")])
def test_names_labels_and_unequal_classes_survive_saving(labels, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(300) % 5 == 0
    frame = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd"))
    frame["c"] = np.where(y, -1, 1) * frame["a"] + 0.2 * frame["c"]
    loeve.quadro(frame, [labels[int(k)] for k in y]).save(tmp_path / "fit")
    fit = loeve.load(tmp_path / "fit")
    assert (fit.classes, next(iter(fit.terms))) == (labels, "a*c")
    assert np.mean(fit.predict(frame) == np.array(labels, object)[y.astype(int)]) > 0.85
    with pytest.raises(ValueError, match="another order"):
        fit.predict(frame[list("bacd")])


def test_a_feature_that_separates_perfectly():
    y = np.arange(30) % 2
    x = np.c_[np.random.default_rng(0).normal(size=(30, 3)), 5 * y]
    assert np.array_equal(loeve.quadro(x, y).predict(x), y)


def test_the_kurtosis_is_estimated():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 10))
    heavy = x * np.sqrt(10 / rng.chisquare(12, (8000, 1)))
    assert [loeve.quadro(data, np.arange(8000) % 2, strength=1e3).kurtosis for data in (x, heavy)] == pytest.approx(
        [0, 0.25], abs=0.03
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1] * 20}, "two classes, but y has 1"),
        ({"y": np.arange(20) % 3}, "two classes, but y has 3"),
        ({"y": [0] * 18 + [1] * 2}, "Class 1 has 2 rows.*strength="),
        ({"y": [0, 1] * 9}, "20 rows, but y has 18"),
        ({"y": [0, 1] * 9 + [None, 1]}, "missing in row 18"),
        ({"X": np.full((20, 2), np.nan)}, "nan in row 0"),
        ({"X": np.ones((20, 2))}, "every feature is constant"),
        ({"X": np.ones((20, 5001))}, "the limit is"),
        ({"strength": (1, 0)}, "positive"),
        ({"moments": "huber"}, "moments must be"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        loeve.quadro(**{"X": np.random.default_rng(0).normal(size=(20, 3)), "y": [0, 1] * 10} | change)


@pytest.mark.parametrize("n", [2, 64, 65, 700, 4500])
def test_kendalls_matrix_equals_scipys(n):
    x = np.random.default_rng(0).normal(size=(n, 5)) @ np.triu(np.ones((5, 5)))
    if n > 2:
        x[:, :2], x[:, 2] = x[:, :2].round(), x[:, 2] > 0
    expected = [[stats.kendalltau(a, b, method="asymptotic" if n > 2 else "exact").statistic for a in x.T] for b in x.T]
    assert_close(loeve.core.kendall_tau(x), expected, 1e-13)


def test_the_robust_covariance_solves_catonis_equation_and_is_semidefinite():
    x = np.c_[np.random.default_rng(0).standard_t(3, size=(50, 40)), np.ones(50)]
    fit, confidence = loeve.robust_covariance(x), 2 * np.log(50)

    def catoni(y):
        rate = np.sqrt(2 * confidence / (50 * 3 * y.var(ddof=1) * (1 + 2 * confidence / (50 - 2 * confidence))))
        return optimize.brentq(
            lambda m: np.sign(y - m) @ np.log(1 + np.abs(s := rate * (y - m)) + s**2 / 2), y.min(), y.max()
        )

    assert_close([fit.mean[0], fit.covariance[0, 0]], [catoni(x[:, 0]), catoni((x[:, 0] - fit.mean[0]) ** 2)], 1e-10)
    assert (
        np.linalg.eigvalsh(np.sin(np.pi / 2 * loeve.core.kendall_tau(x)))[0]
        < -0.01
        < -1e-12
        < np.linalg.eigvalsh(fit.covariance)[0]
    )
    assert_close(fit.correlation.diagonal(), np.ones(41), 1e-12)
    assert not fit.covariance[-1].any()


def test_t_weights_stand_a_wild_cell_and_a_rare_flag():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    x = np.c_[rng.normal(size=(400, 5)), np.arange(400) % 67 == 0] + np.outer(y, [2, 0, 0, 0, 0, 0])
    x[0, 3] = 9999
    assert np.mean(loeve.quadro(x, y, moments="t").predict(x) == y) > 0.8
