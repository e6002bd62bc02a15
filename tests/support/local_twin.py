"""Local polynomial sums in plain NumPy, with the core's signatures: its oracle, and its baseline in bench/."""

from itertools import product

import numpy as np

KERNELS = ("point_sums", "running_sums", "pair_sums", "solve_local")


def monomials(d, degree):
    powers = [p for p in product(range(degree, -1, -1), repeat=d) if sum(p) <= degree]
    return np.array(sorted(powers, key=sum))


def kernel_powers(x, at, bandwidth, gaussian, highest):
    """Return kernel * distance^p for p = 0..highest, each len(x) x len(at)."""
    distance = x[:, None] - at
    u = distance / bandwidth
    powers = [(np.exp(-u * u / 2) / np.sqrt(2 * np.pi) if gaussian else 0.75 * np.maximum(1 - u * u, 0)) / bandwidth]
    for _ in range(highest):
        powers.append(powers[-1] * distance)
    return powers


def point_sums(x, totals, at, bandwidth, gaussian, degree, *_):
    axes = [kernel_powers(x[:, j], at[:, j], bandwidth, gaussian, 2 * degree) for j in range(x.shape[1])]

    def sums(total, highest):
        return [
            total @ np.prod([a[p] for a, p in zip(axes, ps, strict=True)], 0) for ps in monomials(len(axes), highest)
        ]

    return np.array(sums(totals[:, 0], 2 * degree) + sums(totals[:, 1], degree)).T


def running_sums(x, totals, at, bandwidth):
    return point_sums(x[:, None], totals, at[:, None], bandwidth, False, 1)


def pair_sums(curves, n_grid, bandwidth, gaussian, degree, by_subject, *_):
    """Lists the pairs, and sums over them by matrix products."""
    offsets, u, y = curves[:3]
    counts = np.diff(offsets)
    subject = np.repeat(np.arange(len(counts)), counts)
    j, k = np.nonzero((subject[:, None] == subject) & ~np.eye(len(u), dtype=bool))
    weight = 1 / (counts * (counts - 1))[subject[j]] if by_subject else np.ones(len(j))
    powers = kernel_powers(u, np.linspace(0, 1, n_grid), bandwidth, gaussian, 2 * degree)
    terms = [(weight, ps) for ps in monomials(2, 2 * degree)] + [
        (weight * y[j] * y[k], ps) for ps in monomials(2, degree)
    ]
    return np.array([(powers[p][j].T * w @ powers[q][k]).ravel() for w, (p, q) in terms]).T


def solve_local(moments, d, degree):
    design, terms = monomials(d, 2 * degree), monomials(d, degree)
    gram = moments[:, ((terms[:, None] + terms)[:, :, None] == design).all(3).argmax(2)]
    scale = np.sqrt(gram.diagonal(0, 1, 2).clip(1e-150))
    inverse = np.linalg.inv(gram / scale[:, None] / scale[:, :, None] + 1e-14 * np.eye(len(terms)))
    singular = inverse.diagonal(0, 1, 2).max(1) > 1e10
    inflation = np.where(singular, np.inf, inverse[:, 0, 0])
    inverse *= ~singular[:, None, None] / scale[:, None] / scale[:, :, None]
    return {
        "coefficients": (inverse @ moments[:, len(design) :, None])[:, :, 0],
        "influence": inverse[:, 0],
        "inflation": inflation,
    }


def factorised_covariance(offsets, u, residuals, n_grid, bandwidth):
    """The exact local linear surface with no list of pairs: subjects' outer products, less the rows' own."""
    k = kernel_powers(u, np.linspace(0, 1, n_grid), bandwidth, False, 2)
    k += [residuals[:, None] * k[0], residuals[:, None] * k[1]]
    a = [np.add.reduceat(rows, offsets[:-1]) for rows in k]
    q00, q10, q20, q11, r00, r10 = (
        a[p].T @ a[q] - k[p].T @ k[q] for p, q in [(0, 0), (1, 0), (2, 0), (1, 1), (3, 3), (4, 3)]
    )
    f1, f2, f3 = q20 * q20.T - q11**2, q10 * q20.T - q10.T * q11, q10.T * q20 - q10 * q11
    return (f1 * r00 - f2 * r10 - f3 * r10.T) / (f1 * q00 - f2 * q10 - f3 * q10.T)


def weighted_plane(x, y, weight, at, bandwidth, gaussian=False):
    """One weighted least-squares fit for each point. Returns the values and the rows of the smoother matrix."""
    rows = []
    for point in at:
        u = (x - point) / bandwidth
        root = np.sqrt(weight * np.prod(np.exp(-u * u / 2) if gaussian else np.maximum(1 - u * u, 0), axis=1))
        rows.append(np.linalg.pinv(root[:, None] * np.c_[np.ones(len(x)), u])[0] * root)
    return np.array(rows) @ y, np.array(rows)
