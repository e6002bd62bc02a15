"""Gives a smoother's covariance the noise, and the allowance for its errors, that make its bands cover."""

from dataclasses import replace

import numpy as np

from .._data.visit_times import VisitTimes
from .._engine import engine
from .._estimation.shards import Shard
from .._likelihood.iteration import study_of
from .._model.process import Process
from .._model.splines import Splines

_INTERVALS = 22


def calibrate(process: Process, residuals: Shard, visit_times: VisitTimes, known_noise: float = 0) -> Process:
    """Both are the likeliest for the residuals, which have unit variance. A `known_noise` above 0 is kept."""
    if not process.rank:
        return process
    coarse = Splines.for_times(visit_times, _INTERVALS)
    u = coarse.points_with(process.splines)
    loadings = coarse.fit(u, process.splines.values(u, process.loadings[:, : coarse.size]))
    study = study_of([visit_times], visit_times.n_subjects)
    calibration = engine.likelihood_calibrate(study, residuals.pass_sums, coarse.knots, loadings, known_noise)
    carried = process.splines.fit(u, coarse.values(u, np.eye(coarse.size)))
    covariance = process.eigenfunctions * process.eigenvalues.clip(0) @ process.eigenfunctions.T
    uncertainty = carried @ calibration["remainder"] @ carried.T + covariance / visit_times.n_subjects
    return replace(process, uncertainty=uncertainty, noise_variance=calibration["noise_variance"])
