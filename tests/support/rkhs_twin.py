"""Wong and Zhang's estimator as the paper states it, in plain NumPy: the core's oracle, and its baseline in bench/."""

import numpy as np
from scipy.interpolate import BSpline


def svec(matrix):
    i, j = np.tril_indices(matrix.shape[-1])
    return matrix[..., i, j] * np.where(i == j, 1, np.sqrt(2))


def unsvec(packed):
    q = int(np.sqrt(2 * len(packed)))
    i, j = np.tril_indices(q)
    matrix = np.empty((q, q))
    matrix[i, j] = matrix[j, i] = packed / np.where(i == j, 1, np.sqrt(2))
    return matrix


def spline_features(knots):
    """Cubic splines that are orthonormal in the Sobolev norm and orthogonal in L2."""
    splines = BSpline(knots, np.eye(len(knots) - 4), 3)
    nodes, weights = np.polynomial.legendre.leggauss(4)
    width = np.diff(knots[3:-3])[:, None]
    x, w = (knots[3:-4, None] + width * (nodes + 1) / 2).ravel(), (width * weights / 2).ravel()
    level, slope = w @ splines(x), w @ splines(x, 1)
    norm = np.outer(level, level) + np.outer(slope, slope) + splines(x, 2).T * w @ splines(x, 2)
    root = np.linalg.inv(np.linalg.cholesky(norm)).T
    root = root @ np.linalg.eigh(root.T @ (splines(x).T * w @ splines(x)) @ root)[1][:, ::-1]
    return lambda t: splines(t) @ root


def kernel_features(times):
    """The paper's basis: the kernel's leading eigenfunctions at the observed times."""

    def kernel(s, t):
        def k2(x):
            return ((x - 0.5) ** 2 - 1 / 12) / 2

        lag = np.abs(s[:, None] - t) - 0.5
        return 1 + np.outer(s - 0.5, t - 0.5) + np.outer(k2(s), k2(t)) - (lag**4 - lag**2 / 2 + 7 / 240) / 24

    values, vectors = np.linalg.eigh(kernel(times, times))
    kept = values > 1e-8 * values[-1]
    return lambda t: kernel(t, times) @ (vectors[:, kept] / np.sqrt(values[kept]))


def pairs(ids, features, residuals):
    """Return a design and a response whose squared distance is the summed loss, and each row's subject."""
    j, k = np.nonzero(np.tril(ids[:, None] == ids, -1))
    m = np.bincount(ids)[ids[j]]
    root, outer = np.sqrt(2 / (m * (m - 1))), features[j, :, None] * features[k, None, :]
    return root[:, None] * svec(outer + outer.transpose(0, 2, 1)) / 2, root * residuals[j] * residuals[k], ids[j]


def prox(matrix, strength, share=1.0, psd=True):
    values, vectors = np.linalg.eigh(matrix)
    values = np.sign(values) * np.maximum(np.abs(values) - strength * share, 0) / (1 + strength * (1 - share))
    return vectors * (values.clip(0) if psd else values) @ vectors.T


def paper_apg(hessian, linear, strength, start, max_iterations=10_000):
    """For the semidefinite trace penalty: backtracking, with neither restarts nor rescaling."""
    b, v, old_lipschitz, old_theta, calm, objective = start, start, 1.0, np.inf, 0, np.inf
    for _ in range(max_iterations):
        lipschitz = 0.9 * old_lipschitz
        while True:
            theta = 2 / (1 + np.sqrt(1 + 4 * lipschitz / (old_lipschitz * old_theta**2)))
            u = (1 - theta) * b + theta * v
            gradient = hessian @ u - linear
            new = svec(prox(unsvec(u - gradient / lipschitz), strength / lipschitz))
            new_gradient, step = hessian @ new - linear, new - u
            needed = 2 * abs(step @ (new_gradient - gradient)) / max(step @ step, 1e-300)
            if lipschitz >= needed:
                break
            lipschitz = max(2 * lipschitz, needed)
        previous, objective = objective, new @ (new_gradient - linear) / 2 + strength * np.trace(unsvec(new))
        rests = abs(objective - previous) <= 1e-12 * abs(objective) and (new - b) @ (new - b) <= 1e-12 * new @ new
        v, b, old_lipschitz, old_theta, calm = (
            (new - (1 - theta) * b) / theta,
            new,
            lipschitz,
            theta,
            (calm + 1) * rests,
        )
        if calm == 10:
            break
    return b


def paper_fit(ids, times, residuals):
    """Five-fold cross-validation over 20 strengths and then 20 more near the best. Returns the covariance function."""
    features = kernel_features(times)
    design, response, subject = pairs(ids, features(times), residuals)
    n, fold = ids.max() + 1, subject % 5
    parts = [(design[fold == f].T @ design[fold == f], design[fold == f].T @ response[fold == f]) for f in range(5)]
    hessian, linear = (2 * sum(part[j] for part in parts) / n for j in (0, 1))

    def validate(strengths):
        errors = np.zeros(len(strengths))
        for own_hessian, own_linear in parts:
            b, training = 0 * linear, ((hessian - 2 * own_hessian / n) / 0.8, (linear - 2 * own_linear / n) / 0.8)
            for place, strength in enumerate(strengths):
                b = paper_apg(*training, strength, b)
                errors[place] += b @ own_hessian @ b - 2 * b @ own_linear
        return errors

    coarse = np.linalg.eigvalsh(unsvec(linear))[-1] * np.logspace(0, -8, 20)
    best = np.clip(validate(coarse).argmin(), 1, 18)
    fine = np.linspace(coarse[best - 1], coarse[best + 1], 20)
    matrix = unsvec(paper_apg(hessian, linear, fine[validate(fine).argmin()], 0 * linear, 20_000))
    return lambda t: features(t) @ matrix @ features(t).T
