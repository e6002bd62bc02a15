"""The default estimator's iteration in plain NumPy: the core's oracle, and its baseline in the benchmarks.

It stops where the core's first trial does, and never tries a larger basis or rank.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import block_diag, eigh
from scipy.optimize import lsq_linear
from scipy.stats import zscore


@dataclass
class Group:
    """Subjects with equal numbers of rows: their constant and covariates, and each marker's designs and responses."""

    known: np.ndarray
    designs: list
    responses: list


class Evidence:
    """What one marker says of a group's scores."""

    def __init__(self, x, y, known, model):
        (n, m), (k, q), p, theta = y.shape, model["theta"].shape, known.shape[1], model["theta"]
        xt = x.transpose(0, 2, 1)
        self.kernels = np.stack([np.broadcast_to(np.eye(m), (n, m, m)), *(x * s @ xt for s in model["spectra"].T)])
        residual_covariance = np.tensordot(model["variances"], self.kernels, 1)
        self.inverse = np.linalg.inv(residual_covariance)
        self.error = y[:, :, None] - x @ (known @ theta[:p])[:, :, None]
        weighted = xt @ self.inverse
        self.gram, self.gradient = (weighted @ x).reshape(n, -1), (weighted @ self.error)[:, :, 0]
        self.loadings = self.inverse @ x @ theta[p:].T

        second = model["posterior"].copy()
        second[p:, :, p:] += np.multiply.outer(theta[p:], theta[p:])
        a = (self.gram @ second.transpose(1, 3, 0, 2).reshape(q * q, -1)).reshape(n, k, k)
        on_known = (a[:, :, :p] @ known[:, :, None])[:, :, 0]
        self.precision, self.pull = a[:, p:, p:], self.gradient @ theta[p:].T - on_known[:, p:]
        self.deviance = np.sum(np.linalg.slogdet(residual_covariance)[1]) + np.sum(on_known[:, :p] * known)
        self.deviance += np.sum(self.error * (self.inverse @ self.error))

    def sums(self, z, moments, score_covariance):
        (n, k), q = z.shape, self.gradient.shape[1]
        projector = self.inverse - self.loadings @ score_covariance @ self.loadings.transpose(0, 2, 1)
        alpha = self.inverse @ self.error - self.loadings @ z[:, k - self.pull.shape[1] :, None]
        pushed = self.kernels @ alpha
        return {
            "precision": (moments.reshape(n, -1).T @ self.gram).reshape(k, k, q, q).transpose(0, 2, 1, 3),
            "target": z.T @ self.gradient,
            "seen": np.tensordot(pushed, alpha, 3),
            "expected": np.tensordot(self.kernels, projector, 3),
            "information": np.tensordot(pushed, projector @ pushed, [(1, 2, 3)] * 2),
        }


def sum_subjects(groups, models):
    """One pass. Returns the sums that the markers share, and each marker's own."""
    shared, markers = Counter(), [Counter() for _ in models]
    for group in groups:
        p = group.known.shape[1]
        parts = [Evidence(x, y, group.known, m) for x, y, m in zip(group.designs, group.responses, models, strict=True)]
        pull = sum(part.pull for part in parts)
        covariance = np.linalg.inv(np.eye(pull.shape[1]) + sum(part.precision for part in parts))
        z = np.c_[group.known, (covariance @ pull[:, :, None])[:, :, 0]]
        moments, variance = z[:, :, None] * z[:, None, :], np.diagonal(covariance, 0, 1, 2)
        moments[:, p:, p:] += covariance
        deviance = sum(part.deviance for part in parts) - np.sum(np.linalg.slogdet(covariance)[1])
        deviance_gain = np.sum(z[:, p:] ** 2 / variance + np.log(variance), 0)
        shared.update(moments=moments.sum(0), deviance_gain=deviance_gain, deviance=deviance - np.sum(pull * z[:, p:]))
        for sums, part in zip(markers, parts, strict=True):
            sums.update(part.sums(z, moments, covariance))
    return shared, markers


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
        steepness, self.spectral_basis = eigh(self.functions.T @ gram(1, 1) @ self.functions)
        x = steepness.clip(0)
        spectra = {1: 1 / (1 + x), 1 / 8: 1 / (1 + x / 16), 1 / 32: 1 / (1 + x / 256), 1 / 16: x * np.exp(-x / 256)}
        self.spectra = np.stack([s / s.sum() for lag, s in spectra.items() if np.mean(lags <= lag + 1e-7) > 0.1], 1)

    def __call__(self, u):
        return self.splines(u) @ self.functions


def start(x, y, counts, curvature, known):
    """Returns the rough mean and effects, the variance around them, and the variance to start from."""
    p, q = known.shape[1], len(curvature)
    used = (np.arange(q) < np.r_[q, [np.clip(int(0.1 * len(y) / p), 1, q)] * (p - 1)][:, None]).ravel()
    x, theta = (known[:, :, None] * x[:, None]).reshape(len(y), -1)[:, used], np.zeros(p * q)
    ridge = np.diag(1e-8 * len(y) * (np.tile(curvature, p)[used] + 1))
    theta[used] = np.linalg.solve(x.T @ x + ridge, x.T @ y)
    total = np.mean((y - x @ theta[used]) ** 2)
    first = np.cumsum(counts) - counts
    xc, yc = (a - np.repeat((np.add.reduceat(a, first).T / counts).T, counts, 0) for a in (x, y))
    shape = np.linalg.solve(xc.T @ xc + ridge, xc.T @ yc)
    within = 4 * np.sum((yc - xc @ shape) ** 2) / (len(y) - len(counts))
    if within < total:
        theta[used] = shape
        theta[::q] += np.linalg.lstsq(known, y - x @ shape, rcond=None)[0]
    return theta.reshape(p, q), total, min(within, total)


def step_variances(now, sums, edf, noise_only, scale):
    dof = sums["expected"] @ now
    expected = sums["expected"] * max(1 - edf / dof, 0.05)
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


class Marker:
    """One marker's rows, with times on [0, 1] and subjects numbered from 0, and its part of the model."""

    def __init__(self, ids, u, y, knots=None):
        order = np.lexsort((u, ids))
        self.ids, u, self.centre, self.unit = ids[order], u[order], y.mean(), y.std()
        self.basis = Basis(u, np.diff(u)[np.diff(self.ids) == 0], knots)
        self.x, self.y = self.basis(u), (y[order] - self.centre) / self.unit

    def begin(self, known, rank, place, n_markers):
        p = known.shape[1]
        counts, n_spectra = np.unique(self.ids, return_counts=True)[1], self.basis.spectra.shape[1]
        mean, total, self.scale = start(self.x, self.y, counts, self.basis.curvature, known[self.ids])
        own = p + np.arange(place, rank, n_markers)
        self.p, self.theta, sizes = p, np.zeros((p + rank, mean.shape[1])), np.full(p + rank, self.scale)
        sizes[own] = np.r_[total, self.scale / np.arange(2, len(own) + 1) ** 2]
        self.theta[:p], self.theta[own, np.arange(len(own))] = mean, np.sqrt(sizes[own])
        self.posterior = np.zeros((self.theta.size, self.theta.size))
        self.variances = self.scale * np.r_[0.1, np.full(n_spectra, 0.02 / n_spectra)]
        self.size, self.roughness = np.r_[[1e-6] * p, 1 / sizes[p:]], np.r_[[1e-4] * p, 1e-4 / sizes[p:]]

    def pass_input(self):
        spectral_basis = np.kron(np.eye(len(self.theta)), self.basis.spectral_basis)
        posterior = (spectral_basis.T @ self.posterior @ spectral_basis).reshape(self.theta.shape * 2)
        theta = self.theta @ self.basis.spectral_basis
        return {"theta": theta, "posterior": posterior, "spectra": self.basis.spectra, "variances": self.variances}

    def update(self, sums, iteration, tolerance):
        """Returns each row's degrees of edf, the divergence from the prior, and whether the noise rests."""
        (k, q), p, curvature = self.theta.shape, self.p, self.basis.curvature
        spectral_basis, prior = (
            np.kron(np.eye(k), self.basis.spectral_basis),
            self.size[:, None] + self.roughness[:, None] * curvature,
        )
        self.posterior = np.linalg.inv(
            spectral_basis @ sums["precision"].reshape(k * q, -1) @ spectral_basis.T + np.diag(prior.ravel())
        )
        old = self.theta * (np.arange(k) < p)[:, None]
        target = sums["target"] @ self.basis.spectral_basis.T - prior * old
        theta = self.theta = old + (self.posterior @ target.ravel()).reshape(k, q)
        doubt = self.posterior.diagonal().reshape(k, q)
        edf = np.sum(1 - prior * doubt, 1)
        divergence = np.sum(prior * (theta**2 + doubt) - 1 - np.log(prior)) - np.linalg.slogdet(self.posterior)[1]

        noise, used = self.variances[0], edf.sum() * (iteration > 1)
        self.variances, noise_step = step_variances(self.variances, sums, used, iteration <= 2, self.scale)
        freed, caution = (1 / prior - doubt).clip(0), np.where(np.arange(k) < p, 1, 1.4)
        with np.errstate(divide="ignore"):
            roughness = self.roughness * np.clip(caution * (freed @ curvature) / (theta**2 @ curvature), 0.1, 10)
            size = self.size * np.clip(freed.sum(1) / np.sum(theta**2, 1), 0.1, 10)
        self.size[p:] = size[p:].clip(max=1e8 / self.scale)
        roughness[p:] = np.maximum(roughness, self.size * (2 * self.basis.largest_gap / np.pi) ** 4)[p:]
        self.roughness = roughness.clip(max=1e8 / self.scale)
        return edf, divergence, abs(np.log(self.variances[0] / noise)) < 10 * tolerance or abs(noise_step) < 0.01

    def rotate(self, turn, expansion):
        whole = np.kron(turn @ expansion, np.eye(self.theta.shape[1]))
        self.theta, self.posterior = turn @ expansion @ self.theta, whole @ self.posterior @ whole.T
        self.size, self.roughness = 1 / (turn**2 @ (1 / self.size)), 1 / (turn**2 @ (1 / self.roughness))

    @property
    def remainder(self):
        return self.basis.spectral_basis * (self.basis.spectra @ self.variances[1:]) @ self.basis.spectral_basis.T

    def mean(self, t):
        return self.centre + self.unit * self.basis(t) @ self.theta[0]

    def covariance(self, t, other=None):
        other = other or self
        inner = self.theta[self.p :].T @ other.theta[self.p :] + (self.remainder if other is self else 0)
        return self.unit * other.unit * self.basis(t) @ inner @ other.basis(t).T

    @property
    def noise_variance(self):
        return self.unit**2 * self.variances[0]


def group_subjects(markers, known):
    counts = np.stack([np.bincount(marker.ids, minlength=len(known)) for marker in markers], 1)
    firsts, groups = np.cumsum(counts, 0) - counts, []
    for pattern in np.unique(counts, axis=0):
        chosen = (counts == pattern).all(1)
        rows = [first[:, None] + np.arange(m) for first, m in zip(firsts[chosen].T, pattern, strict=True)]
        designs = [marker.x[own] @ marker.basis.spectral_basis for marker, own in zip(markers, rows, strict=True)]
        groups.append(Group(known[chosen], designs, [m.y[own] for m, own in zip(markers, rows, strict=True)]))
    return groups


def iterate(markers, covariates=None):
    """Fit the markers in place, and return the number of iterations."""
    n = 1 + max(marker.ids.max() for marker in markers)
    known = np.ones((n, 1)) if covariates is None else np.c_[np.ones(n), zscore(covariates)]
    p, groups, tolerance = known.shape[1], group_subjects(markers, known), 1e-3 * min(1, np.sqrt(1000 / n))
    for place, marker in enumerate(markers):
        marker.begin(known, max(10, 4 * len(markers)), place, len(markers))
    covariance, change, divergence, evidence, last, run = 0, 1, 0, 0, None, 0

    for iteration in range(1, 501):
        before = np.hstack([marker.theta for marker in markers])
        shared, sums = sum_subjects(groups, [marker.pass_input() for marker in markers])
        last_evidence, evidence = evidence, -(shared["deviance"] + divergence) / 2
        steps = [marker.update(own, iteration, tolerance) for marker, own in zip(markers, sums, strict=True)]
        edf, divergence, n_resting = map(sum, zip(*steps, strict=True))

        k, moments = len(before), shared["moments"] / n
        expansion, kept = np.eye(k), np.ones(k, bool)
        expansion[:p, p:] = np.linalg.solve(moments[:p, :p], moments[:p, p:])
        values, vectors = np.linalg.eigh(moments[p:, p:] - moments[p:, :p] @ expansion[:p, p:])
        expansion[p:, p:] = vectors * np.sqrt(values) @ vectors.T
        expanded = expansion @ np.hstack([marker.theta for marker in markers])
        if iteration > 3 and change < 0.03:
            growing = np.sum(expanded**2 - before**2, 1) >= 0
            kept[p + 1 :] = (shared["deviance_gain"][1:] >= edf[p + 1 :]) | growing[p + 1 :]
        selection = np.eye(k)[kept]
        vectors, values, _ = np.linalg.svd(selection[p:] @ expanded, full_matrices=False)
        rank = np.count_nonzero(values**2 > 1e-4 * min(values[0] ** 2, *(10 * m.variances.sum() for m in markers)))
        turn = np.vstack([selection[:p], vectors[:, :rank].T @ selection[p:]])
        for marker in markers:
            marker.rotate(turn, expansion)

        theta, previous = turn @ expanded, covariance
        covariance = theta[p:].T @ theta[p:] + block_diag(*(marker.remainder for marker in markers))
        small = np.concatenate([np.full(m.basis.curvature.size, 30 * m.variances.sum()) for m in markers])
        root = np.linalg.inv(np.linalg.cholesky(covariance + np.diag(small)))
        change = np.linalg.norm(root @ (covariance - previous) @ root.T) / np.linalg.norm(root @ covariance @ root.T)
        if iteration > 3 and change < tolerance and n_resting == len(markers) and len(theta) == k:
            break
        if iteration > 2:
            plain = theta
            if last is not None:
                velocity = theta - turn @ last
                if evidence < last_evidence - 1 or np.sum((theta - turn @ before) * velocity) < 0:
                    run = 0
                theta, run = theta + run / (run + 3) * velocity, run + 1
            last = plain
            for marker, own in zip(markers, np.split(theta, len(markers), 1), strict=True):
                marker.theta = own
    return iteration


def fpca(ids, u, y, knots=None, covariates=None):
    marker = Marker(ids, u, y, knots)
    marker.n_iterations = iterate([marker], covariates)
    return marker
