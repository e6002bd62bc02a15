"""Wong and Zhang's simulation model, for the tests and the benchmarks."""

from dataclasses import dataclass

import numpy as np

CELLS = [(rank, n, m) for rank in (2, 4, 10) for n in (50, 100, 200) for m in (10, 20)]
GRID = (np.arange(100) + 0.5) / 100


def true_mean(t):
    return 3 * np.sin(3 * np.pi * (t + 0.5)) + 2 * t**3


def true_eigenvalues(rank):
    return 1 / np.arange(2, rank + 2) ** 2


def true_eigenfunctions(t, rank):
    k = np.arange(rank)
    return np.sqrt(2) * np.cos(2 * np.pi * (k // 2 + 1) * np.asarray(t)[..., None] - np.pi / 2 * (k % 2))


@dataclass
class Sample:
    id: np.ndarray
    time: np.ndarray
    value: np.ndarray
    scores: np.ndarray

    @property
    def columns(self):
        return self.id, self.time, self.value

    def curves_at(self, t):
        return true_mean(t) + self.scores @ true_eigenfunctions(t, self.scores.shape[1]).T

    def covariance_error(self, on_grid):
        """The integrated squared error of an estimate on GRID x GRID."""
        rank = self.scores.shape[1]
        functions = true_eigenfunctions(GRID, rank)
        return np.mean((on_grid - functions * true_eigenvalues(rank) @ functions.T) ** 2)

    def oracle_error(self):
        """The error of the sample covariance of the whole noise-free curves."""
        return self.covariance_error(np.cov(self.curves_at(GRID).T))


def simulate(rank=4, n=200, m=10, noise_variance=0.01, seed=0):
    """n subjects with m visits each at uniform times; m = (low, high) draws each subject's number."""
    rng = np.random.default_rng(seed)
    counts = np.full(n, m) if np.isscalar(m) else rng.integers(m[0], m[1] + 1, n)
    ids = np.repeat(np.arange(n), counts)
    time = rng.uniform(size=len(ids))
    scores = rng.normal(size=(n, rank)) * np.sqrt(true_eigenvalues(rank))
    value = true_mean(time) + np.sqrt(noise_variance) * rng.normal(size=len(ids))
    for start in range(0, len(ids), 2**16):
        rows = slice(start, start + 2**16)
        value[rows] += np.sum(true_eigenfunctions(time[rows], rank) * scores[ids[rows]], axis=1)
    return Sample(ids, time, value, scores)


def cosine_mean(t):
    return 2 * np.sin(2 * np.pi * t)


def cosine_root(t):
    """Yang and Yao's ten components, each times its standard deviation."""
    k = np.arange(10)
    return np.where(k > 0, np.sqrt(2), 1) * np.cos(np.pi * k * np.asarray(t)[:, None]) * np.sqrt(0.4) / (k + 1)


def cosine_covariance(t):
    return cosine_root(t) @ cosine_root(t).T


def simulate_cosines(n, rng, m=None, first_id=0):
    """Yang and Yao's model, with noise of variance 0.25. Without m, each subject has 3 to 9 visits."""
    counts = np.rint(rng.normal(6, 2, 2 * n + 50)).astype(int)
    subject = np.repeat(np.arange(n), m or counts[np.abs(counts - 6) <= 3][:n])
    time = rng.uniform(size=len(subject))
    curves = np.sum(cosine_root(time) * rng.normal(size=(n, 10))[subject], axis=1)
    return subject + first_id, time, cosine_mean(time) + curves + 0.5 * rng.normal(size=len(time))


def simulate_trial(rng, n=400, effect=np.ones_like, dropout=False):
    """Two arms with 2 to 5 visits a subject. Returns the columns, and each subject's arm by id.

    With dropout, subjects leave after a high value, and far more readily in the treated arm.
    """
    treated, ids = np.arange(n) % 2, np.repeat(np.arange(n), rng.integers(2, 6, n))
    time = rng.uniform(size=len(ids))
    time = time[np.lexsort((time, ids))]
    curves = np.sum(cosine_root(time)[:, :4] * rng.normal(0, 1.6, (n, 4))[ids], axis=1)
    deviation = curves + 0.5 * rng.normal(size=len(ids))
    leaves = dropout & (rng.random(len(ids)) < np.where(treated, 0.9, 0.3)[ids] * (deviation > 0))
    earlier = np.cumsum(leaves) - leaves
    seen = earlier == earlier[np.searchsorted(ids, ids)]
    value = cosine_mean(time) + treated[ids] * effect(time) + deviation
    return (ids[seen], time[seen], value[seen]), {"arm": dict(enumerate(np.array(["control", "drug"])[treated]))}


def simulate_markers(rng, n=150, m=(0, 7)):
    """Three markers on [0, 1], from four shared scores. Returns their columns and their loadings' functions."""
    scores, mixing = rng.normal(size=(n, 4)), np.random.default_rng(0).normal(size=(3, 3, 4)) * [1, 0.7, 0.5, 0.3]
    loadings = {name: lambda t, mix=mix: cosine_root(t)[:, :3] @ mix for name, mix in zip("abc", mixing, strict=True)}
    columns = {}
    for (name, loading), noise in zip(loadings.items(), (0.1, 0.3, 0.2), strict=True):
        ids = np.repeat(np.arange(n), rng.integers(m[0] + (name == "a"), m[1] + 1, n))
        time = rng.uniform(size=len(ids))
        curves = cosine_mean(time) + np.sum(loading(time) * scores[ids], axis=1)
        columns[name] = ids, time, curves + noise * rng.normal(size=len(ids))
    return columns, loadings, scores


def contaminate(value, share, size, rng):
    """Replace a share of the values by ones that are 1 to 2 times `size` standard deviations away, on either side."""
    is_wild = rng.permutation(len(value)) < round(share * len(value))
    steps = size * value.std() * rng.uniform(1, 2, len(value)) * rng.choice([-1, 1], len(value))
    return np.where(is_wild, value + steps, value), is_wild
