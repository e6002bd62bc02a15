"""The likelihood of each number of components, by which fdapace's scripts choose one."""

import numpy as np

from .._checks import Floats
from .._data.curves import Curves
from .result import FPCA


def deviances(fit: FPCA, curves: Curves) -> Floats:
    """Return -2 times the Gaussian log-likelihood, less a constant, with the noise and 1 to K components."""
    model, count, rows = fit._model, fit.n_components, fit._domain.unit_rows(curves)
    sd, subject, n = np.sqrt(model.noise_at(rows.time)), rows.subject, len(curves)
    residuals = (rows.value - model.mean_splines.values(rows.time, model.mean)) / sd
    design = (model.functions(rows.time, count) * np.sqrt(model.eigenvalues[:count])).T / sd
    products = np.array([[np.bincount(subject, a * b, n) for b in (*design, residuals)] for a in design]).transpose(
        2, 0, 1
    )
    # The leading blocks of one Cholesky factor serve every size.
    root = np.linalg.cholesky(products[..., :-1] + np.eye(count))
    steps = 2 * np.log(np.einsum("nkk->nk", root)) - np.linalg.solve(root, products[..., -1:])[..., 0] ** 2
    return residuals @ residuals + 2 * np.log(sd).sum() + np.cumsum(steps.sum(axis=0))
