"""PLS in plain NumPy, and Singer and others' simulation model."""

import numpy as np
from scipy.signal import lfilter


def coef_path(x, y, count):
    """Conjugate gradients with re-orthogonalisation, in the arrays' own precision."""
    x, residual = x - x.mean(axis=0), y - y.mean()
    weights, rotations = np.zeros((2, count, x.shape[1]), x.dtype)
    scores, path = np.zeros((count, len(x)), x.dtype), np.zeros((count + 1, x.shape[1]), x.dtype)
    for k in range(count):
        weight = residual @ x
        for _ in range(2):
            weight -= weights @ weight @ weights
        weights[k] = rotation = weight / np.sqrt(weight @ weight)
        score = x @ rotation
        for _ in range(2):
            overlap = scores @ score
            score, rotation = score - overlap @ scores, rotation - overlap @ rotations
        scores[k], rotations[k] = score / np.sqrt(score @ score), rotation / np.sqrt(score @ score)
        step = scores[k] @ residual
        residual, path[k + 1] = residual - step * scores[k], path[k] + step * rotations[k]
    return path


FILTERS = {"independent": ([1], [1]), "AR": ([1], [1, -0.9]), "ARIMA": ([1, 0.9], [1, -1.9, 0.9])}


def simulate(n, rows, rng, p=20, n_latent=1):
    """Return X, y, the true coefficients and the covariance of one row's innovations."""
    loadings = (np.arange(1, p + 1)[:, None] >> np.arange(n_latent)) & 1
    y_loadings = 1 / np.arange(1, n_latent + 1)
    x_noise, y_noise = np.sum(loadings) / (2 * p), y_loadings @ y_loadings / 2
    latent, errors = rng.normal(size=(n + 200, n_latent)), rng.normal(size=(n + 200, p + 1))
    both = latent @ np.r_[loadings, [y_loadings]].T + errors * np.sqrt([x_noise] * p + [y_noise])
    both = lfilter(*FILTERS[rows], both, axis=0)[200:]
    covariance = loadings @ loadings.T + x_noise * np.eye(p)
    return both[:, :p] + 5, both[:, p] + 3, np.linalg.solve(covariance, loadings @ y_loadings), covariance
