"""FPCA of dense curves on a common grid through their covariance, with no work per subject."""

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.messages import InputError
from .._base.progress import Progress
from .._estimation.dense_grid import DenseGrid
from .._estimation.estimator import Estimate
from .._model.effects import Errors
from .._model.process import Process
from .._model.splines import Splines
from .grid import GridMoments

MAX_SPLINES = 1600
_FEWEST_SPLINES = 25
# A finer basis must explain this much more than noise would, besides what chance allows.
_EXCESS_WORTH_FITTING = 0.05
# Next to a gap this many times its neighbour, a cubic would swing widely, so straight lines are used.
_UNEVEN_STEPS = 5
# Variance below this share of the whole is rounding.
_ROUNDING = 1e-14
# Cells are filled as if the noise were at least this share of the first component, so that it can be solved.
_LEAST_NOISE = 1e-12
_REFILLS = 3
_SOME_ROWS = 50


def _bases(u: Floats) -> list[Splines]:
    """Return ever finer bases. The last but one leaves only noise, and the last interpolates if it may."""
    ratios = np.diff(u)[1:] / np.diff(u)[:-1]
    degree = 1 if max(ratios.max(), 1 / ratios.min()) > _UNEVEN_STEPS else 3
    finest = min(len(u) * 7 // 8, MAX_SPLINES)
    sizes = [_FEWEST_SPLINES << j for j in range(8) if _FEWEST_SPLINES << j < 0.8 * finest]
    index = np.arange(len(u))
    return [
        Splines.through(np.interp(np.linspace(0, len(u) - 1, size), index, u), degree)
        for size in [*sizes, finest, min(len(u), MAX_SPLINES)]
    ]


def _decompose(moments: GridMoments, filled: float) -> Estimate:
    """Fit a complete matrix, of which the share `filled` is data and so carries noise."""
    u = moments.u
    mean = moments.mean
    bases = _bases(moments.u)
    if moments.trace <= _ROUNDING**2 * float(mean @ mean):
        raise InputError("All the curves are identical. There is no variation between subjects to analyse.")
    n = moments.n
    sizes = np.array([basis.size for basis in bases[:-1]])
    left = np.array([moments.trace - moments.explained(basis) for basis in bases[:-1]]).clip(_ROUNDING * moments.trace)
    left /= (len(u) - sizes) * filled
    chance = 3 * np.sqrt(2 / ((n - 1) * (len(u) - sizes[-1])))
    choice = int(np.argmax(left <= left[-1] * (1 + _EXCESS_WORTH_FITTING + chance)))
    noise = float(left[choice])
    # If the unexplained variance is still falling at the finest basis, the curves have detail at the grid's own scale.
    splines = bases[-1] if choice == len(sizes) - 1 else bases[choice]

    covariance = moments.of_coefficients(splines)
    unit_noise = splines.noise(u)
    eigenvalues, functions = splines.eigenpairs(covariance - noise * filled * unit_noise)
    # A component must stand clear of the Marchenko-Pastur edge, which noise alone would reach.
    pulled_back = splines.to_orthonormal(functions)
    noise_along = np.einsum(
        "ak,ak->k", pulled_back, splines.to_orthonormal(splines.to_orthonormal(unit_noise).T) @ pulled_back
    )
    kept = eigenvalues > ((1 + np.sqrt(splines.size / (n - 1))) ** 2 - 1) * noise * noise_along
    kept[0] = True
    eigenvalues = eigenvalues[kept].clip(_ROUNDING * moments.trace / len(u))
    functions = functions[:, kept]
    # The mean is off by a curve over root n, and it and each component by their share of the noise.
    uncertainty = (functions * eigenvalues @ functions.T + (len(eigenvalues) + 1) * noise * unit_noise) / n

    # Averaging leaves the mean less noise, so it may afford a finer basis. Mallows's criterion chooses it.
    fits = [basis.fit(u, mean - mean[0]) for basis in bases]
    risks = [
        np.sum((basis.values(u, fit) - (mean - mean[0])) ** 2) + 2 * basis.size * noise / n
        for basis, fit in zip(bases, fits, strict=True)
    ]
    best = int(np.argmin(risks))
    process = Process(bases[best], fits[best] + mean[0], splines, eigenvalues, functions, uncertainty, noise)
    tuning = {"n_splines": sizes, "unexplained_variance": left, "chosen": np.arange(len(sizes)) == choice}
    of_mean = covariance if bases[best] is splines else moments.of_coefficients(bases[best])
    errors = Errors(of_mean[None, :, None] / n, np.array([n - 1.0]))
    return Estimate("covariance on a dense grid", process.finished(0, 1), tuning, errors=errors)


def _smoother(u: Floats, process: Process, least: float = 0) -> Floats:
    """The inverse covariance is (I - smoother smoother') / noise, without components below `least` times the noise."""
    root = process.splines.values(u, process.eigenfunctions * np.sqrt(process.eigenvalues))
    variances = np.sum(root**2, axis=0)
    root = root[:, variances >= min(least * process.noise_variance, variances.max())]
    directions, sizes, _ = np.linalg.svd(root, full_matrices=False)
    return directions * sizes / np.sqrt(sizes**2 + max(process.noise_variance, _LEAST_NOISE * sizes[0] ** 2))


def variance_lost(dense: DenseGrid, process: Process) -> float:
    """Return what filling the unobserved cells by their expectations takes from the covariance's trace."""
    unobserved = dense.cells.unobserved
    rows = np.flatnonzero(unobserved.any(axis=1))
    if not len(rows):
        return 0.0
    smoother = _smoother(dense.u, process)
    # Subjects who lack the most come first, and the others are sampled in order.
    rows = rows[np.argsort(-unobserved[rows].sum(axis=1), kind="stable")]
    shares = (
        np.linalg.svd(smoother[own], compute_uv=False) ** 2 for own in unobserved[rows[:: len(rows) // _SOME_ROWS + 1]]
    )
    losses = [np.sum(own / (1 - own).clip(_LEAST_NOISE)) for own in shares]
    return float(process.noise_variance * np.mean(losses) * len(rows) / len(unobserved))


def _refill(values: Floats, unobserved: NDArray[np.bool_], u: Floats, process: Process, least: float) -> None:
    """Replace each unobserved cell by its expectation given the subject's other cells."""
    mean = process.mean_at(u)
    smoother = _smoother(u, process, least)
    rows = np.flatnonzero(unobserved.any(axis=1))
    precision_means = np.where(unobserved[rows], 0, values[rows] - mean) @ smoother
    for row, precision_mean in zip(rows, precision_means, strict=True):
        own = smoother[unobserved[row]]
        if len(own) < len(precision_mean):
            expected = np.linalg.solve(np.eye(len(own)) - own @ own.T, own @ precision_mean)
        else:
            expected = own @ np.linalg.solve(np.eye(len(precision_mean)) - own.T @ own, precision_mean)
        values[row, unobserved[row]] = mean[unobserved[row]] + expected


def fit_dense(dense: DenseGrid, progress: Progress) -> tuple[Estimate, GridMoments]:
    grid = dense.cells
    u = dense.u
    values = dense.interpolated.copy() if grid.unobserved.any() else grid.values
    filled = 1 - np.count_nonzero(grid.unobserved) / grid.values.size
    moments = GridMoments(values, u)
    estimate = _decompose(moments, filled)
    for refill in range(_REFILLS if filled < 1 else 0):
        progress.step()
        # The first filling, by straight lines, spreads a cell's noise over its neighbours. That looks like many small
        # components, which would take long to solve for and would keep that noise.
        _refill(values, grid.unobserved, u, estimate.process, least=0 if refill else 2 * (1 / filled**2 - 1))
        moments = GridMoments(values, u)
        estimate = _decompose(moments, filled)
    return estimate, moments
