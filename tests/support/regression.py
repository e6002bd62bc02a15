"""Designs for functional regression and for banded covariances."""

import numpy as np

import loeve

TIMES = np.linspace(0, 1, 201)


def cosines(t, count):
    return np.sqrt(2) * np.cos(np.pi * np.arange(1, count + 1) * np.asarray(t)[:, None])


def dense_design(n, rng):
    """Hall and Horowitz's: 50 scores of variance j^-2, and slope coefficients of size 4 j^-2. Returns the slope too."""
    j = np.arange(1, 51)
    scores, slopes = rng.normal(size=(n, 50)) / j, 4 * (-1.0) ** (j + 1) / j**2
    curves = loeve.Curves.from_grid(scores @ cosines(TIMES, 50).T, TIMES)
    return curves, scores @ slopes + 0.5 * rng.normal(size=n), cosines(TIMES, 50) @ slopes


def sparse_design(n, rng):
    """Three components seen at 2 to 6 noisy visits. Returns the curves, outcomes by id, the slope and the scores."""
    scores, slopes = rng.normal(size=(n, 3)) * [2, 1, 0.5], np.array([1, -1, 1])
    ids = np.repeat(np.arange(n), rng.integers(2, 7, n))
    time = rng.random(len(ids))
    curves = loeve.Curves(
        ids, time, 2 + time + np.sum(cosines(time, 3) * scores[ids], 1) + 0.5 * rng.normal(size=len(ids))
    )
    return curves, dict(enumerate(scores @ slopes + 0.5 * rng.normal(size=n))), cosines(TIMES, 3) @ slopes, scores


def decaying_covariance(p, alpha):
    lags = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    return np.where(lags == 0, 1, 0.6 * lags.clip(1) ** -(alpha + 1.0))


def blocked_band(x, width):
    """The sample covariance's band in NumPy: each block of columns times itself and its next neighbours."""
    n, p = x.shape
    band, mean = np.zeros((width + 1, p)), x.mean(axis=0)
    for start in range(0, p, 64):
        block = x[:, start : start + 64 + width] - mean[start : start + 64 + width]
        count = min(64, p - start)
        products = np.zeros((count, count + width))
        products[:, : block.shape[1]] = block[:, :count].T @ block
        band[:, start : start + count] = np.lib.stride_tricks.sliding_window_view(products, width + 1, 1).diagonal()
    return band / (n - 1)
