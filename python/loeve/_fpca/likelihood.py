"""Runs the core's likelihood fit on curves that are in this process's memory."""

from typing import Any

import numpy as np

from .._checks import Floats
from .._engine import engine
from .._progress import Progress
from .._spline import Splines
from .model import Model
from .training import Estimate, Training


class LocalSums:
    """The sums over subjects that the fit asks for. It keeps the rows for one basis at a time."""

    def __init__(self, curves: tuple[Any, ...], n_threads: int) -> None:
        self._curves, self._n_threads = curves, n_threads
        self._knots: Floats = np.empty(0)
        self._cached: Any = None

    def census(self) -> dict[str, Any]:
        return engine.take_census(self._curves, self._n_threads)

    def start(self, knots: Floats) -> dict[str, Any]:
        return engine.likelihood_start_sums(self._rows(knots), knots, self._n_threads)

    def iteration(self, knots: Floats, model: dict[str, Any]) -> dict[str, Any]:
        return engine.likelihood_sums(self._rows(knots), model, self._n_threads)

    def _rows(self, knots: Floats) -> Any:
        if not np.array_equal(knots, self._knots):
            self._cached = None  # so that two sets of rows are never in memory together
            self._cached, self._knots = engine.likelihood_rows(self._curves, knots, self._n_threads), knots
        return self._cached


def fit_likelihood(training: Training, progress: Progress) -> Estimate:
    sums = LocalSums(training.argument, training.n_threads)
    fit = engine.likelihood_fit(sums.census(), sums.start, sums.iteration, progress.update)
    splines = Splines(fit["knots"], 3)
    parts = (fit[name] for name in ("eigenvalues", "eigenfunctions", "uncertainty", "noise_variance"))
    model = Model(splines, fit["mean"], splines, *parts).finished(*training.standardisation)
    tuning = {name: np.array([trial[name] for trial in fit["trials"]]) for name in fit["trials"][0]}
    tuning["chosen"] = np.arange(len(fit["trials"])) == fit["chosen"]
    return Estimate(
        "penalised likelihood", model, tuning, bool(tuning["converged"][fit["chosen"]]), int(tuning["n_iterations"].sum())
    )
