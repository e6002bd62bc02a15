"""Designs and values that are hard to estimate from give every estimator's right answer, or say why not."""

import contextlib
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import loeve
from loeve import Curves
from support.compare import assert_close
from support.estimators import ESTIMATORS, LIKELIHOODS, STREAMS, regression
from support.simulation import GRID, simulate, true_eigenfunctions, true_mean

LONG = 8000  # visits
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)


def error(sample, fit):
    return sample.covariance_error(fit.covariance(GRID))


@every_estimator
@pytest.mark.parametrize("n_times", [2, 3, 5])
def test_a_few_common_times(estimator, n_times):
    rng, times = np.random.default_rng(0), np.array([0, 1, 3, 6, 12.0])[:n_times]
    truth = rng.normal(size=(600, 1)) + 0.5 * rng.normal(size=(600, n_times)).cumsum(axis=1)
    curves = Curves.from_grid(values := truth + rng.normal(0, 0.5, truth.shape), times)
    fit = estimator(curves)
    assert_close(fit.covariance(times) + fit.noise_variance * np.eye(n_times), np.cov(values.T), 0.05)
    band = fit.predict(curves, times)
    assert np.mean((band.lower < truth) & (truth < band.upper)) > 0.93
    assert "split between noise" in fit.summary()


@every_estimator
def test_replicates_at_a_few_times_reveal_the_noise(estimator):
    rng, times = np.random.default_rng(0), [0, 0, 1, 1, 3, 3]
    values = np.repeat(rng.normal(size=(500, 3)).cumsum(axis=1), 2, axis=1) + rng.normal(0, 0.5, (500, 6))
    fit = estimator(Curves.from_grid(values, times))
    assert fit.noise_variance == pytest.approx(0.25, rel=0.1)
    assert "split" not in fit.summary()


@every_estimator
def test_short_follow_up(estimator):
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(400), 6)
    time = (rng.uniform(-0.2, 0.95, 400)[ids] + rng.uniform(0, 0.25, len(ids))).clip(0, 1)
    scores = rng.normal(size=(400, 2))[ids]
    value = scores[:, 0] + scores[:, 1] * (time - 0.5) + 0.2 * rng.normal(size=len(ids))
    fit, truth = estimator(Curves(ids, time, value)), 1 + np.outer(GRID - 0.5, GRID - 0.5)
    assert np.mean((fit.covariance(GRID) - truth) ** 2) < 0.5 * np.mean(truth**2)
    assert "apart. Covariances at longer lags are extrapolated" in fit.summary()


@every_estimator
def test_a_gap(estimator):
    sample = simulate(2, 300, 10)
    seen = np.abs(sample.time - 0.5) > 0.15
    fit = estimator(Curves(*(column[seen] for column in sample.columns)), domain=(0, 1))
    assert error(sample, fit) < 0.5 * sample.covariance_error(0)
    assert "no visits between 0.3" in fit.summary()


@pytest.mark.parametrize("estimator", [e for e in ESTIMATORS if e is not regression])
def test_the_number_of_components(estimator):
    curves = Curves(*simulate(2, 200, 8).columns)
    one = estimator(curves, n_components=1)
    assert (one.eigenfunctions([0.5]).shape, one.scores(curves).covariance.shape) == ((1, 1), (200, 1, 1))
    assert estimator(curves, n_components=2, variance_explained=0.1).n_components == 2
    with pytest.raises(ValueError, match=r"has only \d+"):
        estimator(curves, n_components=500)


@every_estimator
def test_no_noise(estimator):
    sample = simulate(2, 200, 10, 0)
    fit = estimator(curves := Curves(*sample.columns), domain=(0, 1))
    assert error(sample, fit) < 0.1 * sample.covariance_error(0)
    assert fit.noise_variance < 0.01
    assert np.isfinite(fit.predict(curves, GRID).upper).all()
    assert "no noise" in fit.summary() or estimator not in LIKELIHOODS


def verdict(estimator, curves):
    try:
        return estimator(curves).summary()
    except ValueError as refusal:
        return str(refusal)


@every_estimator
def test_only_noise(estimator):
    ids, time, _ = simulate(2, 400, 8).columns
    said = verdict(estimator, Curves(ids, time, np.random.default_rng(0).normal(size=len(ids))))
    assert "more than noise" in said or "beyond noise" in said


@every_estimator
@pytest.mark.parametrize("layout", ["sparse", "grid", "constant"])
def test_identical_curves(estimator, layout):
    ids, time, _ = simulate(2, 200, 6).columns
    time = np.tile(np.arange(6) / 5, 200) if layout == "grid" else time
    assert "no variation" in verdict(estimator, Curves(ids, time, np.sin(3 * time) * (layout != "constant") + 2))


def assert_small_parts_found(fit, mean, sample, n_large=0):
    assert_close(fit.eigenvalues[n_large : n_large + 2], sample.scores.var(axis=0), 0.2)
    assert 0.005 < fit.noise_variance < 0.02
    assert np.std(fit.mean(GRID) - mean) < 0.1


@every_estimator
def test_levels_that_dwarf_the_rest(estimator):
    sample = simulate(2, 300, 10)
    curves = Curves(sample.id, sample.time, sample.value + 3000 * np.random.default_rng(1).normal(size=300)[sample.id])
    options = {"domain": (0, 1)} | ({} if estimator is regression else {"variance_explained": 1})
    if estimator in LIKELIHOODS:
        fit = estimator(curves, **options)
    else:
        with pytest.warns(UserWarning, match="levels dwarf"):
            fit = estimator(curves, **options)
    if estimator in STREAMS:
        assert fit.eigenvalues[0] == pytest.approx(9e6, rel=0.3)
    elif estimator is not regression:
        assert_small_parts_found(fit, true_mean(GRID), sample, 1)
    else:
        assert fit.noise_variance == pytest.approx(0.01, rel=0.2)


MEANS = {
    "steep": lambda t: 500 * t + 100 * np.sin(3 * t),
    "peak": lambda t: 10 * np.exp(-(((t - 0.4) / 0.03) ** 2)),
    "waves": lambda t: 2 * np.sin(20 * np.pi * t),
}


@every_estimator
@pytest.mark.parametrize("extra", MEANS.values(), ids=MEANS)
def test_a_difficult_mean(estimator, extra):
    sample = simulate(2, 500, 10)
    curves = Curves(sample.id, sample.time, sample.value + extra(sample.time))
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = estimator(curves, domain=(0, 1))
    if caught:  # a stream's grid is fixed before it sees the data
        assert estimator in STREAMS and "inflates the noise" in str(caught[0].message)
    else:
        assert_small_parts_found(fit, true_mean(GRID) + extra(GRID), sample)


@pytest.mark.parametrize("estimator", LIKELIHOODS)
def test_dropout_after_high_values(estimator):
    rng, ids, time = np.random.default_rng(0), np.repeat(np.arange(1500), 8), np.tile(np.linspace(0, 1, 8), 1500)
    value = rng.normal(size=1500)[ids] * (0.5 + time) + 0.3 * rng.normal(size=len(ids))
    is_high = (value > 0.5).reshape(-1, 8)
    seen = (np.cumsum(is_high, axis=1) == is_high).ravel()
    assert value[seen & (time == 1)].mean() < -0.6
    assert np.abs(estimator(Curves(ids[seen], time[seen], value[seen])).mean([0, 0.5, 1])).max() < 0.12


@every_estimator
@pytest.mark.parametrize("mean", [np.zeros_like, MEANS["steep"]], ids=["flat", "steep"])
def test_one_wild_value(estimator, mean):
    sample = simulate(4, 200, 8)
    clean = sample.value + mean(sample.time)
    dirty = clean + (np.arange(len(clean)) == 99) * 100 * sample.value.std()
    refusal = contextlib.suppress(*[ValueError] * (estimator is loeve.fpca_rkhs))  # its covariance may shrink to zero
    with warnings.catch_warnings(record=True, action="always") as caught, refusal:
        fit = estimator(Curves(sample.id, sample.time, dirty), domain=(0, 1))
    assert f"1 wild value: subject 12 has {dirty[99]:.10g} at {sample.time[99]:.8g}" in str(caught[0].message)
    if estimator in LIKELIHOODS:
        assert error(sample, fit) < 1.5 * error(sample, estimator(Curves(sample.id, sample.time, clean), domain=(0, 1)))


def long_curves():
    sample, t = simulate(2, 20, 1), np.linspace(0, 1, 3000)
    return Curves.from_grid(sample.curves_at(t) + np.random.default_rng(0).normal(0, 0.1, (20, 3000)), t), sample


@every_estimator
def test_a_few_long_curves(estimator):
    curves, sample = long_curves()
    fit = estimator(curves)
    assert_close(fit.eigenvalues[:2], np.linalg.eigvalsh(np.cov(sample.scores.T))[::-1], 0.2)


def memory_needed(call):
    """Return how far a new process's peak rises, in bytes. Unlike tracemalloc, that sees what the core allocates."""
    script = f"""
import re, warnings, numpy as np, loeve
from support.estimators import ESTIMATORS
warnings.simplefilter("ignore")
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
rng, t = np.random.default_rng(0), np.linspace(0, 1, {LONG})
values = rng.normal(size=(6, 1)) + rng.normal(size=(6, 1)) * t + rng.normal(0, 0.1, (6, len(t)))
curves, before = loeve.Curves.from_grid(values, t), peak()
{call}
print(peak() - before)
"""
    return int(subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1]))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("place", range(len(ESTIMATORS)), ids=lambda place: ESTIMATORS[place].__name__)
def test_no_estimator_forms_a_matrix_of_all_a_subjects_pairs(place):
    assert memory_needed(f"ESTIMATORS[{place}](curves).scores(curves)") < 8 * LONG**2 / 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_cores_own_matrices_would_be_seen():
    splines = "loeve._model.splines.Splines.through(t, 1)"
    assert memory_needed(f"{splines}.noise(t)") > 8 * LONG**2 / 2


@every_estimator
def test_one_densely_measured_subject(estimator):
    sample, dense = simulate(2, 200, 6, 0.04), simulate(2, 1, 100_000, 0.04, seed=1)
    curves = Curves(*(np.r_[a, b] for a, b in zip(sample.columns, (dense.id + 200, *dense.columns[1:]), strict=True)))
    if estimator in STREAMS:
        with warnings.catch_warnings(record=True, action="always") as caught:
            estimator(curves)
        assert "Subject 200 holds most" in str(caught[0].message)
    else:
        np.testing.assert_allclose(estimator(curves).eigenvalues[:2], [1 / 4, 1 / 9], rtol=0.35)


@every_estimator
def test_the_grids_fineness_leaves_the_eigenvalues(estimator):
    scores = simulate(2, 100, 1).scores
    coarse, fine = (
        estimator(Curves.from_grid(scores @ true_eigenfunctions(t, 2).T + t, t)).eigenvalues[:2]
        for t in (np.linspace(0, 1, 50), np.linspace(0, 1, 500))
    )
    assert_close(coarse, fine, 0.005 if estimator in LIKELIHOODS else 0.05)


@pytest.mark.parametrize("estimator", [loeve.fpca_rkhs, loeve.fpca_local_linear])
def test_a_smoother_with_given_tuning_is_never_replaced(estimator):
    curves = Curves.from_grid(np.random.default_rng(0).normal(size=(50, 5)).cumsum(axis=1), np.arange(5))
    tuning = {"strength": 1e-4} if estimator is loeve.fpca_rkhs else {"covariance_bandwidth": 3}
    assert estimator(curves, **tuning).method.startswith(("RKHS", "local linear"))
