"""The likelihood's pass over the subjects, from each subject's whole covariance matrix."""

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import block_diag


def correlations(markov, s, t):
    """Return each process's correlation matrix."""
    polynomials = [[1], [1], [1, 1], [1, 1], [1, 1], [1, 1, -1]]
    states = {1: [[1]], 2: [[1, 1], [1, 2]], 3: [[1, 1, -2], [1, 4, -4], [-2, -4, 8]]}
    out = []
    for scale, polynomial in zip(markov["ranges"], polynomials, strict=True):
        lag, order = abs(s[:, None] - t) / scale, len(polynomial)
        out.append(np.polynomial.polynomial.polyval(lag, polynomial) * np.exp(-lag))
        left, right = (np.exp(-x)[:, None] * np.c_[x**0, x, x**2 / 2][:, :order] for x in (s / scale, t / scale))
        out[-1] -= markov["starts_at_zero"] * left @ states[order] @ right.T
    return np.array(out)


def splines(knots, degree, t):
    return BSpline(knots, np.eye(len(knots) - degree - 1), degree)(t)


def variance_matrices(marker, t):
    """Return R, and its derivatives by the logs of the noise's nodes and by the processes' variances."""
    hats = splines(marker["noise_knots"], 1, t)
    noise = np.exp(hats @ marker["log_noise"])
    kernels = correlations(marker["markov"], t, t)
    covariance = np.tensordot(marker["markov"]["variances"], kernels, 1) + np.diag(noise)
    return covariance, [*(np.diag(hat * noise) for hat in hats.T), *kernels]


def one_subject(model, times, values, known):
    """`times` and `values` have an array for each marker."""
    markers = model["markers"]
    design = block_diag(*(splines(marker["knots"], 3, t) for marker, t in zip(markers, times, strict=True)))
    blocks, derivatives = zip(*map(variance_matrices, markers, times), strict=True)
    z = design @ np.vstack([marker["factor"] for marker in markers])
    covariance = z @ z.T + block_diag(*blocks)
    precision = np.linalg.inv(covariance)
    error = np.concatenate(values) - design @ np.vstack([marker["mean"] for marker in markers]) @ known
    alpha = precision @ error
    kernels = [
        block_diag(*(kernel if other == place else 0 * block for other, block in enumerate(blocks)))
        for place, own in enumerate(derivatives)
        for kernel in own
    ]
    coarse = design @ block_diag(*(marker["functions"][:, : model["n_coarse"]] for marker in markers))
    changes = [np.outer(f, column) + np.outer(column, f) for column in z.T for f in coarse.T] + kernels
    pushed = np.array(changes) @ alpha
    functions = design @ block_diag(*(marker["functions"] for marker in markers))
    a, scores, revealed = design.T @ alpha, z.T @ alpha, z.T @ precision @ z
    left = 1 - revealed.diagonal()
    return {
        "filtered": design.T @ np.linalg.inv(block_diag(*blocks)) @ design,
        "explained": design.T @ (np.linalg.inv(block_diag(*blocks)) - precision) @ design,
        "scatter": np.outer(a, a),
        "known_score": np.outer(a, known),
        "seen": np.array(kernels) @ alpha @ alpha,
        "expected": np.tensordot(kernels, precision, 2),
        "information": pushed @ precision @ pushed.T / 2,
        "known_information": np.kron(np.outer(known, known), functions.T @ precision @ functions),
        "score_products": np.outer(scores, scores),
        "revealed": revealed,
        "deviance_gain": scores**2 / left + np.log(left),
        "distances": error @ alpha,
        "squared_distances": (error @ alpha) ** 2 / len(error),
        "deviance": np.linalg.slogdet(covariance)[1] + error @ alpha,
    }


def prior(fit, s, t):
    """The covariance that predictions use, which has the fit's uncertainty. The domain is [0, 1]."""
    process = fit._model.marker().process
    left, right = (splines(process.splines.knots, 3, np.asarray(x, float)) for x in (s, t))
    return fit.covariance(s, t) + left @ process.uncertainty @ right.T
