"""Our reconstruction of Fan and others' seven simulation models."""

import numpy as np
from scipy.linalg import block_diag, toeplitz

MODELS = ("1", "1L", "2", "3", "4", "5", "6")


def draw(model, n, rng, d=40):
    """Return n rows of each class, and their labels."""
    shift, identity, lags = np.where(np.arange(d) < 10, 0.7, 0), np.eye(d), np.arange(1, d)
    wider, blocked = np.diag(1 + shift * 3 / 7), block_diag(0.4 + 0.6 * np.eye(20), np.eye(d - 20))
    narrower = np.linalg.inv(np.linalg.inv(blocked) + identity)
    mean, *covariances = {
        "1": (shift, identity, wider),
        "1L": (shift, identity, identity),
        "2": (0 * shift, blocked, narrower),
        "3": (shift, blocked, narrower),
        "4": (shift, identity, wider),
        "5": (shift, identity, toeplitz(np.r_[1, np.cumprod((lags - 0.8) / (lags - 0.2))])),
        "6": (shift, identity, toeplitz(0.6 ** np.arange(d))),
    }[model]
    x = np.concatenate([rng.normal(size=(n, d)) @ np.linalg.cholesky(covariance).T for covariance in covariances])
    if model in ("4", "5", "6"):
        x *= np.sqrt(3 / rng.chisquare(5, (2 * n, 1)))
    y = np.repeat([0, 1], n)
    return x + np.outer(y, mean), y
