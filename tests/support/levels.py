"""Subjects with several curves each, as in Di et al.'s (2009) second design."""

from typing import NamedTuple

import numpy as np

import loeve

EIGENVALUES = 0.5 ** np.arange(4)  # at both levels
GRID = (np.arange(50) + 0.5) / 50


def between_functions(t):
    return np.sqrt(2) * np.stack([f(k * np.pi * t) for k in (2, 4) for f in (np.sin, np.cos)], axis=-1)


def within_functions(t):
    return np.polynomial.legendre.legvander(2 * t - 1, 3) * np.sqrt([1, 3, 5, 7])


def mean(t):
    return 8 * t * (1 - t)


def covariance(functions, t=GRID):
    return functions(t) * EIGENVALUES @ functions(t).T


def error(estimate, functions):
    """Return the integrated squared error over the true covariance's integrated square."""
    return np.sum((estimate - covariance(functions)) ** 2) / np.sum(covariance(functions) ** 2)


class Nested(NamedTuple):
    subject: np.ndarray  # of each curve
    curve: np.ndarray
    time: np.ndarray
    values: np.ndarray  # curves x times, with NaN where unobserved
    between: np.ndarray  # the scores
    within: np.ndarray

    @property
    def curves(self):
        return loeve.Curves.from_grid(self.values, self.time, ids=self.subject, curve=self.curve)

    def of_subjects(self, t):
        return mean(t) + self.between @ between_functions(t).T

    def of_curves(self, t):
        return self.of_subjects(t)[self.subject] + self.within @ within_functions(t).T


def simulate(n, n_curves, n_times, n_seen=None, seed=0, noise=1.0):
    """`n_curves` may be a range. With `n_seen`, each curve keeps about that many of the times, and at least four."""
    rng = np.random.default_rng([20, seed])
    counts = rng.integers(n_curves[0], n_curves[1] + 1, n) if np.ndim(n_curves) else np.full(n, n_curves)
    subject = np.arange(n).repeat(counts)
    curve = np.arange(len(subject)) - (np.cumsum(counts) - counts)[subject]
    time = np.linspace(0, 1, n_times)
    scores = (rng.normal(size=(size, 4)) * np.sqrt(EIGENVALUES) for size in (n, len(subject)))
    nested = Nested(subject, curve, time, None, *scores)
    values = nested.of_curves(time) + noise * rng.normal(size=(len(subject), n_times))
    if n_seen:
        is_seen = rng.random(values.shape) < (n_seen - 4) / n_times
        is_seen[np.arange(len(values))[:, None], rng.random(values.shape).argsort(axis=1)[:, :4]] = True
        values[~is_seen] = np.nan
    return nested._replace(values=values)
