"""The default estimator's iteration in plain NumPy: the core's oracle, and its baseline in the benchmarks.

It stops where the core's first trial does, and never tries a larger basis or rank.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import eigh
from scipy.optimize import lsq_linear


def sum_subjects(designs, responses, theta, posterior, shapes, variances):
    """One pass. designs and responses list stacks of subjects with equal numbers of rows."""
    k, q = theta.shape
    sums = dict.fromkeys(["precision", "target", "moments", "worth", "seen", "expected", "information", "deviance"], 0)
    for x, y in zip(designs, responses, strict=True):
        n, m = y.shape
        xt = x.transpose(0, 2, 1)
        kernels = np.stack([np.broadcast_to(np.eye(m), (n, m, m)), *(x * shape @ xt for shape in shapes.T)])
        residual_covariance = np.tensordot(variances, kernels, 1)
        inverse = np.linalg.inv(residual_covariance)
        error = (y - x @ theta[0])[:, :, None]
        weighted = xt @ inverse
        gram, pull = (weighted @ x).reshape(n, -1), (weighted @ error)[:, :, 0]

        second = posterior.copy()
        second[1:, :, 1:] += np.multiply.outer(theta[1:], theta[1:])
        a = (gram @ second.transpose(1, 3, 0, 2).reshape(q * q, -1)).reshape(n, k, k)
        score_covariance = np.linalg.inv(np.eye(k - 1) + a[:, 1:, 1:])
        evidence = pull @ theta[1:].T - a[:, 1:, 0]
        z = np.c_[np.ones(n), (score_covariance @ evidence[:, :, None])[:, :, 0]]
        moments = z[:, :, None] * z[:, None, :]
        moments[:, 1:, 1:] += score_covariance

        loadings = inverse @ x @ theta[1:].T
        projector = inverse - loadings @ score_covariance @ loadings.transpose(0, 2, 1)
        alpha = inverse @ error - loadings @ z[:, 1:, None]
        pushed = kernels @ alpha
        score_variance = np.diagonal(score_covariance, 0, 1, 2)
        sums["precision"] += (moments.reshape(n, -1).T @ gram).reshape(k, k, q, q).transpose(0, 2, 1, 3)
        sums["target"] += z.T @ pull
        sums["moments"] += moments.sum(0)
        sums["worth"] += np.sum(z[:, 1:] ** 2 / score_variance + np.log(score_variance), 0)
        sums["seen"] += np.tensordot(pushed, alpha, 3)
        sums["expected"] += np.tensordot(kernels, projector, 3)
        sums["information"] += np.tensordot(pushed, projector @ pushed, [(1, 2, 3)] * 2)
        sums["deviance"] += (
            np.sum(np.linalg.slogdet(residual_covariance)[1] - np.linalg.slogdet(score_covariance)[1] + a[:, 0, 0])
            + np.sum(error * (inverse @ error))
            - np.sum(evidence * z[:, 1:])
        )
    return sums


class Basis:
    def __init__(self, u, lags, knots=None):
        distinct = np.unique(np.r_[0, u, 1])
        if knots is None:
            breaks = np.interp(np.linspace(0, 1, 23), (distinct + np.linspace(0, 1, len(distinct))) / 2, distinct)
            knots = np.r_[0, 0, 0, breaks, 1, 1, 1]
        self.splines = BSpline(knots, np.eye(len(knots) - 4), 3)
        self.largest_gap = np.diff(distinct).max()
        nodes, weights = np.polynomial.legendre.leggauss(4)
        width = np.diff(knots[3:-3])[:, None]
        x = (knots[3:-4, None] + width * (nodes + 1) / 2).ravel()

        def gram(derivative, power):
            values = self.splines(x, derivative)
            return values.T * (width * weights / 2 * (width * len(width)) ** power).ravel() @ values

        self.curvature, self.functions = eigh(gram(2, 3), gram(0, 0))
        self.curvature[:2] = 0
        self.functions[:, 0] = 1
        self.functions[:, 1] = np.sqrt(12) * (np.convolve(knots[1:-1], np.ones(3) / 3, "valid") - 0.5)
        steepness, self.waves = eigh(self.functions.T @ gram(1, 1) @ self.functions)
        x = steepness.clip(0)
        shapes = {1: 1 / (1 + x), 1 / 8: 1 / (1 + x / 16), 1 / 32: 1 / (1 + x / 256), 1 / 16: x * np.exp(-x / 256)}
        self.shapes = np.stack([s / s.sum() for lag, s in shapes.items() if np.mean(lags <= lag + 1e-7) > 0.1], 1)

    def __call__(self, u):
        return self.splines(u) @ self.functions


def start(x, y, counts, curvature):
    ridge = np.diag(1e-8 * len(y) * (curvature + 1))
    mean = np.linalg.solve(x.T @ x + ridge, x.T @ y)
    total = np.mean((y - x @ mean) ** 2)
    first = np.cumsum(counts) - counts
    xc, yc = (a - np.repeat((np.add.reduceat(a, first).T / counts).T, counts, 0) for a in (x, y))
    shape = np.linalg.solve(xc.T @ xc + ridge, xc.T @ yc)
    within = 4 * np.sum((yc - xc @ shape) ** 2) / (len(y) - len(counts))
    if within >= total:
        return mean, total, total
    shape[0] += np.mean(y - x @ shape)
    return shape, total, within


def step_variances(now, sums, freedom, noise_only, scale):
    dof = sums["expected"] @ now
    expected = sums["expected"] * max(1 - freedom / dof, 0.05)
    rescale = np.sqrt(expected / sums["seen"])
    information, gradient = sums["information"] * np.outer(rescale, rescale), sums["seen"] - expected
    gradient[0] += 1 / now[0]
    information[0, 0] += 1 / now[0] ** 2
    lower, upper = -now, 2 * now + 0.1 * dof / expected
    lower[0], upper[0] = max(now[0] / (2 if noise_only else 3), 1e-6 * scale) - now[0], 2 * now[0]
    unit, free, step = np.sqrt(information.diagonal()), slice(1 if noise_only else None), 0 * now
    root = np.linalg.cholesky((information / np.outer(unit, unit) + 1e-3 * np.eye(len(now)))[free, free])
    bounds = (lower * unit)[free], (upper * unit)[free]
    step[free] = 0.6 * lsq_linear(root.T, np.linalg.solve(root, (gradient / unit)[free]), bounds, "bvls", 1e-15).x
    return (now + step / unit).clip(0), step[0] / np.sqrt(2)


def iterate(basis, x, y, counts):
    q, n, curvature = x.shape[1], len(counts), basis.curvature
    groups = [(np.cumsum(counts) - counts)[counts == m, None] + np.arange(m) for m in np.unique(counts)]
    designs, responses = [x[rows] @ basis.waves for rows in groups], [y[rows] for rows in groups]
    mean, total, scale = start(x, y, counts, curvature)
    sizes = np.r_[total, scale / np.arange(2, 11) ** 2]
    theta = np.vstack([mean, np.eye(10, q) * np.sqrt(sizes)[:, None]])
    posterior = np.zeros(theta.shape * 2)
    variances = scale * np.r_[0.1, np.full(basis.shapes.shape[1], 0.02 / basis.shapes.shape[1])]
    size, roughness = np.r_[1e-6, 1 / sizes], np.r_[1e-4, 1e-4 / sizes]
    tolerance = 1e-3 * min(1, np.sqrt(1000 / n))
    covariance, change, divergence, evidence, last, run = 0, 1, 0, 0, None, 0

    for iteration in range(1, 501):
        k, before, waves = len(theta), theta, np.kron(np.eye(len(theta)), basis.waves)
        turned = (waves.T @ posterior.reshape(k * q, -1) @ waves).reshape(posterior.shape)
        sums = sum_subjects(designs, responses, theta @ basis.waves, turned, basis.shapes, variances)
        last_evidence, evidence = evidence, -(sums["deviance"] + divergence) / 2

        prior = size[:, None] + roughness[:, None] * curvature
        inverse = np.linalg.inv(waves @ sums["precision"].reshape(k * q, -1) @ waves.T + np.diag(prior.ravel()))
        target = sums["target"] @ basis.waves.T
        target[0] -= prior[0] * theta[0]
        theta = (inverse @ target.ravel()).reshape(k, q)
        theta[0] += before[0]
        doubt = inverse.diagonal().reshape(k, q)
        freedom = np.sum(1 - prior * doubt, 1)
        divergence = np.sum(prior * (theta**2 + doubt) - 1 - np.log(prior)) - np.linalg.slogdet(inverse)[1]

        noise = variances[0]
        variances, noise_step = step_variances(variances, sums, freedom.sum() * (iteration > 1), iteration <= 2, scale)
        freed = (1 / prior - doubt).clip(0)
        roughness = roughness * np.clip(
            np.r_[1, np.full(k - 1, 1.4)] * (freed @ curvature) / (theta**2 @ curvature), 0.1, 10
        )
        size[1:] = np.minimum(size * np.clip(freed.sum(1) / np.sum(theta**2, 1), 0.1, 10), 1e8 / scale)[1:]
        roughness[1:] = np.maximum(roughness, size * (2 * basis.largest_gap / np.pi) ** 4)[1:]
        roughness = roughness.clip(max=1e8 / scale)

        expansion = np.eye(k)
        expansion[0] = sums["moments"][0] / n
        values, vectors = np.linalg.eigh((sums["moments"] / n - np.outer(expansion[0], expansion[0]))[1:, 1:])
        expansion[1:, 1:] = vectors * np.sqrt(values) @ vectors.T
        kept = np.ones(k, bool)
        if iteration > 3 and change < 0.03:
            growing = np.sum((expansion @ theta) ** 2 - before**2, 1) >= 0
            kept[2:] = (sums["worth"][1:] >= freedom[2:]) | growing[2:]
        selection = np.eye(k)[kept]
        vectors, values, _ = np.linalg.svd(selection[1:] @ expansion @ theta, full_matrices=False)
        rank = np.count_nonzero(values**2 > 1e-4 * min(values[0] ** 2, 10 * variances.sum()))
        turn = np.vstack([selection[0], vectors[:, :rank].T @ selection[1:]])
        theta, whole = turn @ expansion @ theta, np.kron(turn @ expansion, np.eye(q))
        posterior = (whole @ inverse @ whole.T).reshape(theta.shape * 2)
        size, roughness = 1 / (turn**2 @ (1 / size)), 1 / (turn**2 @ (1 / roughness))

        previous = covariance
        covariance = theta[1:].T @ theta[1:] + basis.waves * (basis.shapes @ variances[1:]) @ basis.waves.T
        root = np.linalg.inv(np.linalg.cholesky(covariance + 30 * variances.sum() * np.eye(q)))
        change = np.linalg.norm(root @ (covariance - previous) @ root.T) / np.linalg.norm(root @ covariance @ root.T)
        noise_rests = abs(np.log(variances[0] / noise)) < 10 * tolerance or abs(noise_step) < 0.01
        if iteration > 3 and change < tolerance and noise_rests and len(theta) == k:
            break
        if iteration > 2:
            plain = theta
            if last is not None:
                velocity = theta - turn @ last
                if evidence < last_evidence - 1 or np.sum((theta - turn @ before) * velocity) < 0:
                    run = 0
                theta, run = theta + run / (run + 3) * velocity, run + 1
            last = plain
    return theta[0], covariance, variances[0], iteration


@dataclass
class Fit:
    mean: object
    covariance: object
    noise_variance: float
    n_iterations: int


def fpca(ids, u, y, knots=None):
    """Fit rows with times on [0, 1]."""
    order = np.lexsort((u, ids))
    ids, u, y = ids[order], u[order], y[order]
    basis = Basis(u, np.diff(u)[np.diff(ids) == 0], knots)
    counts = np.unique(ids, return_counts=True)[1]
    mean, covariance, noise, n_iterations = iterate(basis, basis(u), (y - y.mean()) / y.std(), counts)
    return Fit(
        lambda t: y.mean() + y.std() * basis(t) @ mean,
        lambda t: y.var() * basis(t) @ covariance @ basis(t).T,
        y.var() * noise,
        n_iterations,
    )
