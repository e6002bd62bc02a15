"""Draws from the posterior of subjects' curves, by Matheron's rule: a draw from the prior, less its own prediction
from draws of the subject's rows, has the posterior's errors."""

from dataclasses import replace

import numpy as np

from .._base.checks import Floats
from .._data.storage import Rows
from .posterior import Posterior

_ROWS_AT_ONCE = 2**20


def standard_errors(posterior: Posterior, n: int, times: dict[int, Floats], rng: np.random.Generator) -> list[Floats]:
    """Return for each marker that has times n errors of each subject's curve, in their standard deviations."""
    errors = [np.empty((len(posterior), n, len(u))) for u in times.values()]
    for subject in range(len(posterior)):
        rows = [own.of(np.array([subject])) for own in posterior.stand_ins]
        step = _ROWS_AT_ONCE // (sum(len(own.time) for own in rows) + 1) + 1
        for first in range(0, n, step):
            count = min(step, n - first)
            for table, own in zip(errors, _of_subject(posterior, rows, count, times, rng), strict=True):
                table[subject, first : first + count] = own
    return errors


def _of_subject(
    posterior: Posterior, rows: list[Rows], n: int, times: dict[int, Floats], rng: np.random.Generator
) -> list[Floats]:
    joint = posterior.joint
    scores = rng.standard_normal((n, joint.argument[0].factor.shape[1]))
    curves = {}
    drawn = []
    for place, (process, argument, own) in enumerate(zip(joint.processes, joint.argument, rows, strict=True)):
        u = np.r_[own.time, times.get(place, [])]
        paths = scores @ process.splines.values(u, argument.factor).T
        if process.residual:
            paths += process.residual.sample(n, u, rng)
        at_rows, curves[place] = np.hsplit(paths, [len(own.time)])
        weights = own.weights if len(own.weights) else np.ones(len(own.time))
        noise = np.divide(process.noise_at(own.time), weights, np.zeros(len(weights)), where=weights > 0)
        values = process.mean_at(own.time) + at_rows + np.sqrt(noise) * rng.standard_normal(at_rows.shape)
        drawn.append(replace(own.of(np.zeros(n, np.int64)), value=values.ravel()))
    errors = []
    for place, u in times.items():
        mean, variance = posterior.moments(tuple(drawn), place, u)
        errors.append(np.divide(curves[place] - mean, np.sqrt(variance), np.zeros_like(mean), where=variance > 0))
    return errors
