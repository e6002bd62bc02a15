"""Each family's row update and likelihood, against numerical integration."""

import itertools

import numpy as np
import pytest
from scipy import optimize, special, stats

import loeve
from loeve._engine import engine
from loeve._model.family import LOGISTIC_VARIANCE, Family
from support.families import THRESHOLDS, simulate

Z = np.linspace(-12, 12, 48_001)
ORDINAL = Family("ordinal", levels=np.arange(5.0), thresholds=THRESHOLDS)


def density(family, y, latent, trials=1, side=0, noise=0, thresholds=THRESHOLDS):
    """Of a value, given its latent one."""
    if family == "binomial":
        return stats.binom.pmf(y, trials, special.expit(latent))
    if family == "poisson":
        return stats.nbinom.pmf(y, 1 / noise, 1 / (1 + noise * np.exp(latent)))
    if family == "ordinal":
        ends = np.r_[-np.inf, thresholds, np.inf]
        return special.expit(ends[y + 1] - latent) - special.expit(ends[y] - latent)
    normal = stats.norm(latent, np.sqrt(noise))
    return np.select([side < 0, side > 0], [normal.cdf(y), normal.sf(y)], normal.pdf(y))


ROWS = [
    *(("binomial", y, n, 0, 0) for y, n in [(0, 1), (1, 1), (0, 30), (7, 12), (400, 500)]),
    *(("poisson", y, 1, 0, noise) for y in (0, 3, 250) for noise in (1e-4, 0.5)),
    *(("ordinal", y, 1, 0, LOGISTIC_VARIANCE) for y in (0, 2, 4)),
    *(("gaussian", 0.7, 1, side, 0.3) for side in (-1, 1)),
]


@pytest.mark.parametrize(("name", "y", "trials", "side", "noise"), ROWS)
def test_a_stand_in_gives_the_latent_value_its_true_posterior_moments(name, y, trials, side, noise):
    family = ORDINAL if name == "ordinal" else Family(name)
    constant = {
        "binomial": np.log(special.comb(trials, y)) if name == "binomial" else 0,
        "poisson": -special.gammaln(y + 1),
    }.get(name, 0)
    for mean, variance in itertools.product([-3, 0.5, 4], [0.3, 2, 16] if y > 100 else [0.02, 0.3, 2, 16]):
        z = Z * (2 if y > 100 else 1)
        latent = mean + np.sqrt(variance) * z
        weights = stats.norm.pdf(z) * (z[1] - z[0]) * density(name, y, latent, trials, side, noise)
        true_mean = np.average(latent, weights=weights)
        true_variance = np.average((latent - true_mean) ** 2, weights=weights)

        row = np.array([[y, trials, side, noise, mean, variance + noise]], float)
        working_value, extra, log_density = engine.family_sites(family.argument(), row, 1)[0, :3]
        gain = variance / (variance + noise + extra)
        assert mean + gain * (working_value - mean) == pytest.approx(true_mean, abs=2e-3 * np.sqrt(true_variance))
        assert variance * (1 - gain) == pytest.approx(true_variance, rel=5e-3)
        assert log_density + constant == pytest.approx(np.log(weights.sum()), abs=1e-3)


@pytest.mark.parametrize("kind", ["binary", "counts", "ordinal", "censored"])
def test_the_log_likelihood_equals_an_integral_over_the_latent_values(kind):
    study = simulate(kind, 300, 4)
    fit = study.fit()
    nodes, weights = np.polynomial.hermite_e.hermegauss(18)
    nodes = np.stack(np.meshgrid(*[nodes] * 4), axis=-1).reshape(-1, 4)
    weights = np.prod(np.meshgrid(*[weights / weights.sum()] * 4), axis=0).ravel()
    for subject in range(4):
        t, y = study.time[study.id == subject], study.value[study.id == subject]
        latent = fit.mean(t, scale="latent") + nodes @ np.linalg.cholesky(fit.covariance(t)).T
        side = -1 * (y == study.options.get("below"))
        densities = density(study.family, y * 1, latent, 1, side, fit.noise_variance_at(t), fit.thresholds)
        expected = np.log(weights @ densities.prod(axis=1))
        assert fit.log_likelihood(study.curves.select([subject]))[0] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("family", ["binomial", "poisson", "ordinal", "gaussian"])
def test_a_random_intercept_is_fitted_as_by_a_brute_force_likelihood(family):
    rng, n, m = np.random.default_rng(0), 1500, 8
    latent = 0.4 + rng.normal(size=(n, 1)) + np.zeros(m)
    y = {
        "binomial": 1 * (rng.random((n, m)) < special.expit(latent)),
        "poisson": rng.poisson(np.exp(latent) * rng.gamma(3, 1 / 3, (n, m))),
        "ordinal": np.searchsorted([0, 1.2], latent + rng.logistic(size=(n, m))),
        "gaussian": np.maximum(latent + rng.normal(size=(n, m)), 0),
    }[family]
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    values, places = np.unique(y, return_inverse=True)

    def deviance(parameters):
        mean, log_sd, log_other = parameters
        other = np.exp(log_other)  # the noise, or the second threshold
        column = values[:, None]
        densities = density(family, column, mean + np.exp(log_sd) * nodes, 1, -1 * (column == 0), other, [0, other])
        return -2 * np.log(densities[places.reshape(n, m)].prod(axis=1) @ weights).sum()

    mean, log_sd, log_other = optimize.minimize(deviance, [0, 0, 0], method="Powell", tol=1e-6).x
    curves = loeve.Curves.from_grid(y, np.arange(m), below=0 if family == "gaussian" else None)
    fit = loeve.fpca(curves, family=family)
    assert fit.mean(np.arange(m), scale="latent").mean() == pytest.approx(mean, abs=0.03)  # a standard error
    assert fit.covariance(np.arange(m)).mean() == pytest.approx(np.exp(2 * log_sd), rel=0.04)
    if family != "binomial":
        other = fit.thresholds[1] if family == "ordinal" else fit.noise_variance
        assert other == pytest.approx(np.exp(log_other), rel=0.04)
