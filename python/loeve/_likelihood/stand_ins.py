"""The likelihood fit for subjects on one grid, at a cost that does not grow with their number.

The sums depend on such subjects only through their mean and covariance, so a few stand-ins that have the same two
moments give them exactly, once they are weighted up.
"""

from typing import Any

import numpy as np

from .._base.checks import Floats
from .._data.visit_times import VisitTimes
from .._engine import engine
from .._engine.types import CurvesArgument, DesignRows, MarkerInput, PassSums, StartSums
from .._estimation.estimator import Estimate
from .._model.splines import Splines
from .grid import GridMoments
from .iteration import Run, marker_estimate, study_of
from .passes import Passes


def fit_grid(moments: GridMoments, n_threads: int, passes: Passes) -> Estimate:
    stand_ins = _StandIns(moments, n_threads)
    study = study_of([VisitTimes.of_grid(moments.u, moments.n)], moments.n)
    result = engine.likelihood_fit(study, stand_ins.start_sums, passes.counted(stand_ins.pass_sums))
    return marker_estimate(result["markers"][0], Run.of(result), stand_ins.standardisation, None, moments.n)


class _StandIns:
    def __init__(self, moments: GridMoments, n_threads: int) -> None:
        self._moments = moments
        self._n_threads = n_threads
        variance = moments.mean.var() + moments.trace / len(moments.u)
        self.standardisation = float(moments.mean.mean()), float(np.sqrt(variance))
        self._made: dict[bytes, tuple[DesignRows, Floats]] = {}

    def start_sums(self, marker: int, knots: Floats) -> StartSums:
        rows, no_covariates = self._rows(knots)
        sums = engine.likelihood_start_sums(rows, no_covariates, knots, self._n_threads)
        return _times(sums, self._moments.n / len(no_covariates))

    def pass_sums(self, inputs: list[MarkerInput]) -> PassSums:
        rows, no_covariates = self._rows(inputs[0]["knots"])
        sums = engine.likelihood_sums([rows], no_covariates, inputs, self._n_threads)
        return _times(sums, self._moments.n / len(no_covariates))

    def _rows(self, knots: Floats) -> tuple[DesignRows, Floats]:
        if knots.tobytes() not in self._made:
            self._made[knots.tobytes()] = self._in_basis(knots)
        return self._made[knots.tobytes()]

    def _in_basis(self, knots: Floats) -> tuple[DesignRows, Floats]:
        """The stand-ins are the mean plus and minus each column of a root of the covariance."""
        moments = self._moments
        splines = Splines(knots, 3)
        root = moments.root_within(splines.values(moments.u, np.eye(splines.size)))
        n = 2 * root.shape[1]
        shrink = (moments.n - 1) / moments.n
        steps = np.sqrt(shrink * n / 2) * root.T
        values = (moments.mean + np.r_[steps, -steps]).ravel()
        offsets = np.arange(n + 1) * len(root)
        curves = CurvesArgument(offsets, np.tile(moments.u, n), values, value_scale=self.standardisation)
        rows = engine.likelihood_rows(curves, np.empty(0), knots, self._n_threads)
        unexplained = max(moments.trace - np.sum(root**2), 0)
        rows["leftover_squares"] += n * shrink * unexplained / self.standardisation[1] ** 2
        return rows, np.empty((n, 0))


def _times(sums: Any, factor: float) -> Any:
    if isinstance(sums, dict):
        return {name: _times(each, factor) for name, each in sums.items()}
    return [_times(each, factor) for each in sums] if isinstance(sums, list) else factor * sums
