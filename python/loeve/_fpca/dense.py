"""The default estimator's route for dense curves on a common grid: one covariance, and no work per subject."""

import numpy as np

from .._checks import Floats
from .._curves.curves import Grid
from .._engine import engine
from .._progress import Progress
from .._spline import Splines
from .model import Model
from .training import Estimate, Training

MIN_TIMES = 50
MIN_FILLED = 0.9
MAX_SPLINES = 1600
_FEWEST_SPLINES = 25
# A finer basis must explain this much more than noise would, besides what chance allows.
_EXCESS_WORTH_FITTING = 0.05
# Next to a gap this many times its neighbour, a cubic would swing widely, so straight lines are used.
_UNEVEN_STEPS = 5
# Variance below this share of the whole is rounding.
_ROUNDING = 1e-14
_MAX_FILLINGS = 30
_FILLING_TOLERANCE = 1e-3


def dense_grid(training: Training) -> Grid | None:
    """Return the subjects that have data as a matrix, if they suit this route."""
    curves, n = training.curves, training.n_subjects
    if curves.n_observations < MIN_FILLED * MIN_TIMES * n:
        return None
    stored = curves._stored
    if isinstance(stored, Grid):
        grid = stored
    else:
        times = np.unique(stored.time)
        if curves.n_observations < MIN_FILLED * len(times) * n:
            return None
        values = np.full((len(curves), len(times)), np.nan)
        values[stored.subject, np.searchsorted(times, stored.time)] = stored.value
        grid = Grid(times, values)
        if values.size - np.count_nonzero(grid.unobserved) < curves.n_observations:
            return None  # replicates
    if curves.n_observations < grid.values.size:
        subjects, times = ~grid.unobserved.all(axis=1), ~grid.unobserved.all(axis=0)
        grid = Grid(grid.time[times], grid.values[np.ix_(subjects, times)])
    u = training.domain.to_unit(grid.time)
    spans_domain = u[0] <= u[1] - u[0] and 1 - u[-1] <= u[-1] - u[-2]
    is_dense = len(u) >= MIN_TIMES and curves.n_observations >= MIN_FILLED * grid.values.size
    return grid if spans_domain and is_dense else None


class _Spread:
    """The sample covariance on the grid, kept as the smaller of itself and the centred data."""

    def __init__(self, centred: Floats) -> None:
        self.n, n_times = centred.shape
        self._is_square = n_times <= min(self.n, MAX_SPLINES)
        if self._is_square:
            self._matrix = centred.T @ centred / (self.n - 1)
            self.trace = float(np.trace(self._matrix))
        else:
            self._matrix = np.ascontiguousarray(centred.T) / np.sqrt(self.n - 1)
            self.trace = float(np.vdot(self._matrix, self._matrix))

    def explained(self, splines: Splines, u: Floats) -> float:
        half = splines.whitened(u, self._matrix)
        return float(np.trace(splines.whitened(u, half.T)) if self._is_square else np.vdot(half, half))

    def of_coefficients(self, splines: Splines, u: Floats) -> Floats:
        half = splines.fit(u, self._matrix)
        return splines.fit(u, half.T) if self._is_square else half @ half.T


def _bases(u: Floats) -> list[Splines]:
    """Return ever finer bases. The last but one leaves only noise, and the last interpolates if it may."""
    ratios = np.diff(u)[1:] / np.diff(u)[:-1]
    degree = 1 if max(ratios.max(), 1 / ratios.min()) > _UNEVEN_STEPS else 3
    finest = min(len(u) * 7 // 8, MAX_SPLINES)
    sizes = [size for size in _FEWEST_SPLINES * 2 ** np.arange(8) if size < 0.8 * finest]
    index = np.arange(len(u))
    return [
        Splines.through(np.interp(np.linspace(0, len(u) - 1, size), index, u), degree)
        for size in [*sizes, finest, min(len(u), MAX_SPLINES)]
    ]


def _decompose(values: Floats, u: Floats, filled: float, doubt: Floats | None) -> Estimate:
    """Fit a complete matrix. A share `filled` of it is data; `doubt` is a root of the covariance that the rest lacks."""
    mean = values.mean(axis=0)
    spread, bases = _Spread(values - mean), _bases(u)
    if spread.trace <= _ROUNDING**2 * float(mean @ mean):
        raise ValueError("All the curves are identical. There is no variation between subjects to analyse.")
    n, sizes = spread.n, np.array([basis.size for basis in bases[:-1]])
    left = np.array([spread.trace - spread.explained(basis, u) for basis in bases[:-1]]).clip(_ROUNDING * spread.trace)
    left /= (len(u) - sizes) * filled
    chance = 3 * np.sqrt(2 / ((n - 1) * (len(u) - sizes[-1])))
    choice = int(np.argmax(left <= left[-1] * (1 + _EXCESS_WORTH_FITTING + chance)))
    noise = float(left[choice])
    # If the unexplained variance is still falling at the finest basis, the curves have detail at the grid's own scale.
    splines = bases[-1] if choice == len(sizes) - 1 else bases[choice]

    covariance, unit_noise = spread.of_coefficients(splines, u), splines.noise(u)
    if doubt is not None:
        lacking = splines.fit(u, doubt)
        covariance += lacking @ lacking.T
    eigenvalues, functions = splines.eigenpairs(covariance - noise * filled * unit_noise)
    # A component must stand clear of the Marchenko-Pastur edge, which noise alone would reach.
    pulled_back = splines.to_orthonormal(functions)
    noise_along = np.einsum("ak,ak->k", pulled_back, splines.to_orthonormal(splines.to_orthonormal(unit_noise).T) @ pulled_back)
    kept = eigenvalues > ((1 + np.sqrt(splines.size / (n - 1))) ** 2 - 1) * noise * noise_along
    kept[0] = True
    eigenvalues, functions = eigenvalues[kept].clip(_ROUNDING * spread.trace / len(u)), functions[:, kept]
    # The mean is off by a curve over root n, and it and each component by their share of the noise.
    uncertainty = (functions * eigenvalues @ functions.T + (len(eigenvalues) + 1) * noise * unit_noise) / n

    # Averaging leaves the mean less noise, so it may afford a finer basis. Mallows's criterion chooses it.
    fits = [basis.fit(u, mean - mean[0]) for basis in bases]
    risks = [
        np.sum((basis.values(u, fit) - (mean - mean[0])) ** 2) + 2 * basis.size * noise / n
        for basis, fit in zip(bases, fits, strict=True)
    ]
    best = int(np.argmin(risks))
    model = Model(bases[best], fits[best] + mean[0], splines, eigenvalues, functions, uncertainty, noise)
    tuning = {"n_splines": sizes, "unexplained_variance": left, "chosen": np.arange(len(sizes)) == choice}
    return Estimate("covariance on a dense grid", model.finished(0, 1), tuning)


def fit_dense(grid: Grid, training: Training, progress: Progress) -> Estimate:
    u = training.domain.to_unit(grid.time)
    gaps = np.flatnonzero(grid.unobserved.any(axis=1))
    if not len(gaps):
        return _decompose(grid.values, u, 1, None)

    # EM: fill each gap from the subject's other values, refit, and repeat.
    values, holes = grid.values.copy(), grid.unobserved[gaps]
    mean = np.nanmean(values, axis=0)
    for row, hole in zip(gaps, holes, strict=True):
        values[row, hole] = mean[hole] + np.interp(u[hole], u[~hole], (values[row] - mean)[~hole])
    visits = training.domain.argument(Grid(grid.time, grid.values[gaps]).rows())
    filled = 1 - np.count_nonzero(holes) / values.size
    estimate = _decompose(values, u, filled, None)
    return estimate
