"""Latent curves with three components, seen through each family."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

import loeve

from .compare import coverage

GRID = (np.arange(50) + 0.5) / 50
EIGENVALUES = np.array([1, 0.5, 0.25])
THRESHOLDS = np.array([-2, -0.5, 0.3, 1.5])


def mean(t):
    return np.sin(2 * np.pi * t) - 0.5


def components(t):
    return np.c_[np.ones(len(t)), np.sqrt(2) * np.sin(2 * np.pi * t), np.sqrt(2) * np.cos(2 * np.pi * t)]


class Study(NamedTuple):
    id: np.ndarray
    time: np.ndarray
    value: np.ndarray
    options: dict  # of Curves
    family: str
    scores: np.ndarray
    arm: np.ndarray

    @property
    def curves(self):
        return loeve.Curves(self.id, self.time, self.value, **self.options)

    @property
    def covariates(self):
        return {"arm": dict(enumerate(self.arm))}

    @property
    def shift(self):
        """What the fit's latent curves have beyond these."""
        return -THRESHOLDS[0] if self.family == "ordinal" else 0

    def latent(self, t):
        return mean(t) + self.shift + self.scores @ components(t).T

    def fit(self, **options):
        return loeve.fpca(self.curves, family=self.family, domain=(0, 1), n_threads=1, **options)


KINDS = ["binary", "trials", "counts", "exposed counts", "ordinal", "censored", "lognormal"]


def simulate(kind, n, m, seed=0, effect=0, size=1):
    """The eigenvalues are `size` times `EIGENVALUES`."""
    rng = np.random.default_rng([19, seed])
    id = np.repeat(np.arange(n), m)
    time = rng.random(n * m)
    scores = rng.normal(size=(n, 3)) * np.sqrt(size * EIGENVALUES)
    arm = np.arange(n) % 2 * 1.0
    latent = mean(time) + np.sum(scores[id] * components(time), axis=1) + effect * arm[id]
    noise = rng.normal(size=n * m)
    sizes = rng.integers(1, 20, n * m)
    value, options, family = {
        "gaussian": lambda: (latent + 0.5 * noise, {}, "gaussian"),
        "binary": lambda: (rng.random(n * m) < expit(latent), {}, "binomial"),
        "trials": lambda: (rng.binomial(sizes, expit(latent + 0.3 * noise)), {"trials": sizes}, "binomial"),
        "counts": lambda: (rng.poisson(np.exp(latent)), {}, "poisson"),
        "exposed counts": lambda: (
            rng.poisson(sizes * np.exp(latent) * rng.gamma(5, 0.2, n * m)),
            {"exposure": sizes},
            "poisson",
        ),
        "ordinal": lambda: (np.searchsorted(THRESHOLDS, latent + rng.logistic(size=n * m)), {}, "ordinal"),
        "censored": lambda: (np.maximum(latent + 0.5 * noise, -1), {"below": -1}, "gaussian"),
        "lognormal": lambda: (np.exp(latent + 0.5 * noise), {}, "lognormal"),
    }[kind]()
    return Study(id, time, value, options, family, scores, arm)


def covariance_error(covariance):
    """Return the integrated squared error over the true covariance's integrated square."""
    truth = components(GRID) * EIGENVALUES @ components(GRID).T
    return np.sum((covariance - truth) ** 2) / np.sum(truth**2)


def recovery(study, fit):
    """Return the latent covariance's error, its total variance over the truth, and the bands' coverage."""
    covariance = fit.covariance(GRID)
    band = fit.predict(study.curves, GRID, scale="latent")
    return (
        covariance_error(covariance),
        covariance.diagonal().mean() / EIGENVALUES.sum(),
        coverage(band, study.latent(GRID)),
    )
