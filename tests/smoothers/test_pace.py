import re
from pathlib import Path

import numpy as np
import pytest

import loeve
from loeve._engine import engine
from support import local_twin
from support.compare import assert_close
from support.simulation import GRID, cosine_covariance, cosine_mean, simulate_cosines

REFERENCE = Path(__file__).parent.parent / "reference" / "pace"
NODES = np.linspace(0, 1, 21)


@pytest.fixture(scope="module")
def large():
    return loeve.Curves(*simulate_cosines(2000, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("kernel", "name", "widths"), [("epanechnikov", "epan", (0.15, 0.25)), ("gaussian", "gauss", (0.06, 0.1))]
)
def test_the_surface_equals_fdapaces(kernel, name, widths):
    curves = loeve.Curves(*np.loadtxt(REFERENCE / "data.csv", delimiter=",", skiprows=1).T)
    fit = loeve.fpca_local_linear(curves, mean_bandwidth=widths[0], covariance_bandwidth=widths[1], kernel=kernel)
    assert_close(fit.raw_covariance(NODES), np.loadtxt(REFERENCE / f"{name}_smoothed_cov.csv", delimiter=","), 1e-8)
    assert_close(fit.mean(NODES), np.loadtxt(REFERENCE / f"{name}_grid.csv", delimiter=",", skiprows=1)[:, 1], 2e-3)


@pytest.mark.parametrize("weights", ["observation", "subject"])
@pytest.mark.parametrize("kernel", ["epanechnikov", "gaussian"])
def test_exact_sums_equal_brute_force(kernel, weights):
    ids, time, value = simulate_cosines(170, np.random.default_rng(1))
    ids[0], gaussian = 170, kernel == "gaussian"  # a subject with one visit
    fit = loeve.fpca_local_linear(
        loeve.Curves(ids, time, value),
        mean_bandwidth=0.2,
        covariance_bandwidth=0.3,
        kernel=kernel,
        weights=weights,
        n_grid=11,
        domain=(0, 1),
    )
    nodes, m = np.linspace(0, 1, 11), np.bincount(ids)[ids]
    mean = local_twin.weighted_plane(
        time[:, None], value, 1 / m if weights == "subject" else 1, np.r_[time, nodes], 0.2, gaussian
    )[0]
    residuals, (j, k) = value - mean[:-11], np.nonzero((ids[:, None] == ids) & ~np.eye(len(ids), dtype=bool))
    weight, at = 1 / (m * (m - 1))[j] if weights == "subject" else 1, np.indices((11, 11)).reshape(2, -1).T / 10
    surface = local_twin.weighted_plane(
        np.c_[time[j], time[k]], residuals[j] * residuals[k], weight, at, 0.3, gaussian
    )[0]
    assert_close(fit.mean(nodes), mean[-11:], 1e-10)
    assert_close(fit.raw_covariance(nodes), surface.reshape(11, 11), 1e-10)


@pytest.mark.parametrize(("n_grid", "width", "degree"), [(7, 0.05, 1), (15, 0.4, 3), (26, 3, 0), (51, 0.1, 2)])
def test_pair_sums_equal_the_twins(curves, n_grid, width, degree):
    arguments = (
        (curves._data.rows.offsets, curves._data.rows.time, curves._data.rows.value, (0, 1), (0, 1)),
        n_grid,
        width,
        False,
        degree,
        True,
        2,
    )
    assert_close(engine.pair_sums(*arguments), local_twin.pair_sums(*arguments), 1e-12)


def test_binned_is_close_to_exact(large):
    exact, binned = (
        loeve.fpca_local_linear(large, mean_bandwidth=0.1, covariance_bandwidth=0.1, binned=b) for b in (False, True)
    )
    t = np.linspace(*exact.domain, 101)
    assert not np.array_equal(binned.raw_covariance(t), exact.raw_covariance(t))
    assert_close(binned.mean(t), exact.mean(t), 2e-3)
    assert_close(binned.raw_covariance(t), exact.raw_covariance(t), 5e-3)


def test_the_default_finds_the_truth(large):
    fit = loeve.fpca_local_linear(large, domain=(0, 1))
    assert np.mean((fit.mean(GRID) - cosine_mean(GRID)) ** 2) < 0.004
    assert np.mean((fit.covariance(GRID) - cosine_covariance(GRID)) ** 2) < 0.004
    assert fit.eigenvalues[2] > 0.8 * 0.4 / 9
    assert fit.noise_variance == pytest.approx(0.25, rel=0.08)
    assert np.std(fit.residuals(large).value) == pytest.approx(1, rel=0.05)
    by_cv = loeve.fpca_local_linear(large, domain=(0, 1), covariance_bandwidth="cv")
    assert fit.details["covariance_bandwidth"] < by_cv.details["covariance_bandwidth"]


def test_empty_windows_are_tame_by_default_and_refused_with_a_given_bandwidth():
    ids, time, value = simulate_cosines(400, np.random.default_rng(0), 12)
    seen = (np.abs(time - ids / 400) < 0.15) & (np.abs(time - 0.5) > 0.1)
    curves = loeve.Curves(ids[seen], time[seen], value[seen])
    fit = loeve.fpca_local_linear(curves, domain=(0, 1))
    assert np.abs(fit.mean(GRID) - cosine_mean(GRID)).max() < 0.7
    assert np.abs(fit.raw_covariance(GRID)).max() < 2.5
    for name in ("mean_bandwidth", "covariance_bandwidth"):
        with pytest.raises(ValueError, match=rf"{name} is too small at 0") as caught:
            loeve.fpca_local_linear(curves, **{name: 0.05})
        enough = float(re.search(r"=(\S+) would", str(caught.value))[1])
        assert loeve.fpca_local_linear(curves, **{name: enough}).details[name] == pytest.approx(enough)


def test_a_bandwidth_may_be_a_duration(sample):
    curves = loeve.Curves(sample.id, np.datetime64("2020-01-01") + (700 * sample.time).astype(int), sample.value)
    assert loeve.fpca_local_linear(curves, mean_bandwidth=np.timedelta64(10, "W")).details[
        "mean_bandwidth"
    ] == pytest.approx(70)
