import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigvals_banded

import loeve
from support.compare import assert_close
from support.regression import blocked_band, decaying_covariance

WEIGHTS = {
    "band": lambda h, k: h <= k,
    "taper": lambda h, k: np.minimum(1, np.maximum(0, 2 - 2 * h / k)),
    "bartlett": lambda h, k: np.maximum(0, 1 - h / (k + 1)),
}


def draw(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p)) @ np.linalg.cholesky(decaying_covariance(p, 0.5)).T


@given(
    n=st.integers(3, 300),
    p=st.integers(2, 300),
    k=st.integers(1, 40),
    weights=st.sampled_from(list(WEIGHTS)),
    n_threads=st.integers(1, 3),
)
def test_the_band_equals_the_weighted_sample_covariance(n, p, k, weights, n_threads):
    x, lags = draw(n, p), np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    fit = loeve.banded_covariance(x + 1e3, bandwidth=k, weights=weights, positive_definite=False, n_threads=n_threads)
    assert_close(fit.to_dense(), np.cov(x.T) * WEIGHTS[weights](lags, k), 1e-11)
    assert_close(fit.band, (blocked_band(x, k) * WEIGHTS[weights](np.arange(k + 1), k)[:, None])[:p], 1e-11)


def test_products_solves_and_the_determinant_equal_the_dense_ones(tmp_path):
    loeve.banded_covariance(draw(30, 70) * np.arange(1, 71), bandwidth=9, weights="band").save(tmp_path / "fit")
    fit, b = loeve.load(tmp_path / "fit"), draw(3, 70, 1)
    dense = fit.to_dense()
    assert_close(fit @ b.T, dense @ b.T, 1e-12)
    assert_close(b @ fit, b @ dense, 1e-12)
    assert_close(fit.solve(b[0]), np.linalg.solve(dense, b[0]), 1e-10)
    assert_close(fit.logdet(), np.linalg.slogdet(dense)[1], 1e-12)


@pytest.mark.parametrize("p", [100, 6000])
def test_the_repair_keeps_the_variances_and_goes_just_far_enough(p):
    x = np.random.default_rng(0).normal(size=(12, p))
    x /= x.std(axis=0, ddof=1)
    fit, raw = (
        loeve.banded_covariance(x, bandwidth=8, weights="band", positive_definite=choice) for choice in (True, False)
    )
    assert 0.01 <= eigvals_banded(fit.band, lower=True, select="i", select_range=(0, 0))[0] < 0.013
    assert_close(fit.band, raw.band * np.r_[1, np.full(8, 1 - fit.shrinkage)][:, None], 1e-14)
    with pytest.raises(ValueError, match="not positive definite"):
        raw.logdet()


@pytest.mark.parametrize("select", ["sure", "cv"])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_the_chosen_bandwidth_is_near_the_best_and_ignores_units_and_order(weights, select):
    x, truth, units = draw(200, 900), decaying_covariance(900, 0.5), np.logspace(-5, 5, 900) * (-1) ** np.arange(900)
    fit = loeve.banded_covariance(x, weights=weights, select=select)
    losses = [
        np.sum((loeve.banded_covariance(x, bandwidth=k, weights=weights).to_dense() - truth) ** 2) for k in range(25)
    ]
    assert losses[fit.bandwidth] < 1.03 * min(losses)
    rescaled = loeve.banded_covariance(x[::-1] * units, weights=weights, select=select)
    assert_close(rescaled.to_dense() / np.outer(units, units), fit.to_dense(), 1e-12)


def test_the_search_widens_for_long_range_covariances():
    noise = np.random.default_rng(0).normal(size=(500, 400)).cumsum(axis=1)
    assert (
        45
        < loeve.banded_covariance(noise[:, 60:] - noise[:, :-60], weights="band", positive_definite=False).bandwidth
        < 90
    )


def test_the_rate_bandwidths():
    x = draw(400, 50)
    assert loeve.banded_covariance(x, loss="operator", alpha=0.5).bandwidth == 20
    assert loeve.banded_covariance(x, alpha=0.5, weights="band").bandwidth == 7


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.array([[1, 2], [3, np.nan], [4, 5]]), {}, "nan in row 1"),
        ({"a": [1, 2, 3], "b": [0.1] * 3}, {}, "'b' of X is constant"),
        (np.eye(2), {}, "three rows"),
        (np.eye(3), {"loss": "operator"}, "needs alpha"),
        (np.eye(3), {"weights": "cosine"}, "weights must be"),
        (np.ones((3, 10**5)), {"bandwidth": 10**4}, "the limit is"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(ValueError, match=message):
        loeve.banded_covariance(x, **options)


def test_strong_and_seasonal_correlations_survive():
    noise = np.random.default_rng(0).normal(size=(500, 124))
    for x in (
        noise[:, :1] + 0.1 * noise[:, 1:3],
        noise[:, :1] + 0.02 * noise.cumsum(axis=1),
        noise[:, 24:] + noise[:, :-24],
    ):
        assert np.linalg.norm(loeve.banded_covariance(x).to_dense() - np.cov(x.T)) < 0.35 * np.linalg.norm(np.cov(x.T))
    assert_close(loeve.banded_covariance(noise[:, :1]).to_dense(), [[noise[:, 0].var(ddof=1)]])
