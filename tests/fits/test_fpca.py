import dataclasses
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import simpson

import loeve
from support.compare import assert_close
from support.likelihood_twin import prior
from support.simulation import simulate

T = np.linspace(0, 1, 2001)
# Eigenpairs and scores are those of the curves' projections on the splines, and the residual process has finer detail.
PROJECTED = 1e-3


def kriging(fit, time, value, at):
    """The textbook conditional mean and covariance."""
    cross = prior(fit, at, time)
    gain = np.linalg.solve(prior(fit, time, time) + fit.noise_variance * np.eye(len(time)), cross.T).T
    return fit.mean(at) + gain @ (value - fit.mean(time)), prior(fit, at, at) - gain @ cross.T


def test_eigenpairs_solve_the_integral_equation_in_the_users_units(sample):
    fit = loeve.fpca(loeve.Curves(sample.id, 10 + 7 * sample.time, sample.value), domain=(10, 17))
    t = 10 + 7 * T
    functions, covariance = fit.eigenfunctions(t), fit.covariance(t)
    assert_close(simpson(functions[:, :, None] * functions[:, None], x=t, axis=0), np.eye(fit.n_components))
    assert_close(simpson(covariance[:, :, None] * functions, x=t, axis=1), functions * fit.eigenvalues, PROJECTED)
    assert_close(fit.variance_explained, fit.eigenvalues / simpson(covariance.diagonal(), x=t), PROJECTED)
    assert (simpson(functions, x=t, axis=0) > 0).all()
    assert fit.variance_explained[:-1].sum() < 0.99 <= fit.variance_explained.sum()
    assert_close(fit.raw_covariance(t[:9]), covariance[:9, :9])


@pytest.mark.parametrize("m", [1, 6, 200])
def test_predictions_scores_and_residuals_equal_dense_conditioning(fit, m):
    new = simulate(rank=3, n=1, m=m, seed=5)
    order = np.argsort(new.time)
    curves, time, value = loeve.Curves(*new.columns), new.time[order], new.value[order]
    mean, covariance = kriging(fit, time, value, T)

    prediction = fit.predict(curves, T, level=0.9, noise=True)
    assert_close(prediction.value[0], mean)
    assert_close(prediction.sd[0] ** 2, covariance.diagonal() + fit.noise_variance)
    assert_close(prediction.upper - prediction.lower, 2 * 1.6448536 * prediction.sd)

    weights = fit.eigenfunctions(T).T * simpson(np.eye(len(T)), x=T)
    scores = fit.scores(curves)
    assert_close(scores.values[0], weights @ (mean - fit.mean(T)), PROJECTED)
    assert_close(scores.covariance[0], weights @ covariance @ weights.T, PROJECTED)

    one = fit.predict(curves, T, n_components=1)
    assert_close(one.value[0], fit.mean(T) + scores.values[0, 0] * fit.eigenfunctions(T)[:, 0])
    assert_close(one.sd[0] ** 2, covariance.diagonal() + (mean - one.value[0]) ** 2)

    others, variance = kriging(fit, time[1:], value[1:], time[:1])
    assert_close(fit.residuals(curves).value[0], (value[0] - others[0]) / np.sqrt(variance[0, 0] + fit.noise_variance))


def test_subjects_who_share_times_get_their_own_answers(fit):
    values = np.random.default_rng(0).normal(size=(5, 3))
    values[2, 0] = np.nan
    curves = loeve.Curves.from_grid(values, [0.1, 0.5, 0.6])
    together = fit.predict(curves, [0, 1])
    for i in range(5):
        alone = fit.predict(curves.select(i), [0, 1])
        assert_close([together.value[i], together.sd[i]], [alone.value[0], alone.sd[0]], 1e-12)


def test_predict_at_keeps_the_order_given(fit, curves):
    grid, flat = fit.predict(curves, [0.9, 0.2]), fit.predict_at(curves, [7, 3, 7], [0.9, 0.9, 0.2])
    assert flat.ids.tolist() == [7, 3, 7]
    assert_close(flat.value, grid.value[[7, 3, 7], [0, 0, 1]], 1e-12)
    assert_close(flat.lower, grid.lower[[7, 3, 7], [0, 0, 1]], 1e-12)
    with pytest.raises(ValueError, match="no subject 1000"):
        fit.predict_at(curves, [1000], [0.5])
    with pytest.raises(ValueError, match="in pairs"):
        fit.predict_at(curves, [1, 2], [0.5])


def test_frames_use_the_datas_names(sample):
    table = dict(zip(["patient", "day", "lower"], sample.columns, strict=True))
    curves = loeve.Curves.from_frame(table, id="patient", time="day", value="lower")
    fit = loeve.fpca(curves, n_components=1)
    prediction = fit.predict(curves, [0.3, 0.6])
    frame = prediction.to_frame()
    assert list(frame) == ["patient", "day", "lower", "lower_", "upper", "sd"]
    cells = [each[1, 1] for each in (prediction.value, prediction.lower, prediction.upper, prediction.sd)]
    assert frame.iloc[3].tolist() == [1, 0.6, *cells]
    assert list(fit.scores(curves).to_frame(prefix="s")) == ["patient", "s1"]
    assert list(fit.residuals(curves).to_frame()) == ["patient", "day", "residual"]
    assert fit.scores(curves).covariance.shape == (80, 1, 1)
    assert fit.eigenfunctions(0.5).shape == (1, 1)


def test_without_pandas_the_error_points_to_to_dict(fit, curves, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="to_dict"):
        fit.scores(curves).to_frame()


def test_results_cannot_be_changed(fit, curves):
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.n_components = 1
    for array in (fit.eigenvalues, fit.tuning["rank"], fit.scores(curves).values, fit.predict(curves, 0.5).upper):
        assert not array.flags.writeable


def test_no_subjects_or_no_times_give_empty_results(fit, curves):
    assert fit.predict(curves.select([]), [0.5]).value.shape == (0, 1)
    assert fit.predict(curves, []).value.shape == (80, 0)
    assert fit.scores(curves.select([])).values.shape == (0, fit.n_components)


def test_huge_requests_are_refused(fit, curves):
    with pytest.raises(ValueError, match="the limit is"):
        fit.covariance(np.linspace(0, 1, 10**5))
    with pytest.raises(ValueError, match="the limit is"):
        fit.predict(curves, np.linspace(0, 1, 4 * 10**6))


@pytest.mark.parametrize("n_visits", [0, 1, 4, 60])
def test_the_log_likelihood_is_the_gaussian_density(fit, n_visits):
    rng = np.random.default_rng(n_visits)
    time, value = rng.random(n_visits), rng.normal(size=n_visits)
    covariance = fit.covariance(time) + np.diag(fit.noise_variance_at(time))
    expected = stats.multivariate_normal(fit.mean(time), covariance).logpdf(value) if n_visits else 0
    found = fit.log_likelihood(loeve.Curves.from_lists([[0.5], time], [[1], value]))
    assert found[1] == pytest.approx(expected, rel=1e-9)
