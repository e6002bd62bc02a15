"""Outliers, noise that changes, and the bootstrap's coverage."""

import warnings
from functools import partial

import numpy as np

import loeve
from support.simulation import GRID, contaminate, simulate, true_eigenvalues, true_mean

from .fpca_accuracy import covers
from .harness import on_all_cores, table, timed_in_turn

RUNS, BOOTSTRAP_RUNS = 60, 400
CELLS = [(2, 50, 10), (4, 200, 4), (4, 200, 10), (10, 200, 20)]


def fitted(sample, value, **options):
    return loeve.fpca(loeve.Curves(sample.id, sample.time, value), domain=(0, 1), n_threads=1, **options)


def wild_cell(cell):
    errors, alarms = [], 0
    for run in range(RUNS):
        sample, rng = simulate(*cell, seed=[9, run, *cell]), np.random.default_rng(run)
        with warnings.catch_warnings(record=True, action="always") as caught:
            fits = [fitted(sample, sample.value), fitted(sample, sample.value, robust=True)]
            alarms += len(caught)
            fits += [fitted(sample, contaminate(sample.value, 0.02, size, rng)[0]) for size in (1, 10, 1e6)]
            fits.append(fitted(sample, contaminate(sample.value, 0.02, 10, rng)[0], robust=False))
        errors.append([sample.covariance_error(fit.covariance(GRID)) for fit in fits])
    clean, *others = np.mean(errors, axis=0)
    return [", ".join(map(str, cell)), 1000 * clean, f"{alarms}/{RUNS}", *(np.array(others) / clean)]


def wild_values():
    header = ["L, n, m", "clean error", "false alarms", "clean, robust=True", "1 sd", "10 sd", "1e6 sd"]
    return table([*header, "10 sd, robust=False"], on_all_cores(wild_cell, CELLS))


def cost():

    rows = []
    for n in (200, 2000, 20000):
        sample = simulate(4, n, 10)
        dirty = contaminate(sample.value, 0.02, 10, np.random.default_rng(0))[0]
        with warnings.catch_warnings(action="ignore"):
            cases = (sample.value, False), (sample.value, "auto"), (sample.value, True), (dirty, "auto")
            runs = [partial(fitted, sample, y, robust=robust) for y, robust in cases]
            plain, *others = timed_in_turn(runs)
        rows.append([n, plain, *(np.array(others) / plain)])
    return table(
        ["subjects", "robust=False, seconds", "default", "robust=True", "default, 2% wild"],
        rows,
    )


def growing_cell(cell):
    covered = []
    for run in range(RUNS):
        rng, sets = np.random.default_rng([10, run]), []
        for sample in (simulate(*cell, 0, [10, run]), simulate(cell[0], 100, (1, 7), 0, [11, run])):
            noise = 0.05 * 10**sample.time * rng.normal(size=len(sample.time))
            sets.append(loeve.Curves(sample.id, sample.time, sample.value + noise))
        fit, truth = loeve.fpca(sets[0], domain=(0, 1), n_threads=1), sample.curves_at(GRID)
        future = truth + 0.05 * 10**GRID * rng.normal(size=truth.shape)
        inside = covers(fit.predict(sets[1], GRID), truth), covers(fit.predict(sets[1], GRID, noise=True), future)
        covered.append([each[:, quarter].mean() for each in inside for quarter in (slice(25), slice(75, None))])
    return [", ".join(map(str, cell)), *np.mean(covered, axis=0)]


def growing():
    header = ["L, n, m", "curve, first quarter", "curve, last", "measurement, first quarter", "measurement, last"]
    return table(header, on_all_cores(growing_cell, CELLS))


def bootstrap_run(case):
    cell, run = case
    sample, new = simulate(*cell, seed=[12, run, *cell]), simulate(cell[0], 20, (1, 7), seed=[13, run])
    fit, curves = fitted(sample, sample.value), loeve.Curves(*sample.columns)
    boot, band = (
        fit.bootstrap(curves, n_resamples=100, n_threads=1),
        fit.predict(loeve.Curves(*new.columns), GRID, simultaneous=True),
    )
    return [
        covers(boot.mean(GRID), true_mean(GRID)).mean(),
        covers(boot.mean(GRID, simultaneous=True), true_mean(GRID)).all(),
        covers(boot.eigenvalues, true_eigenvalues(1))[0],
        covers(band, new.curves_at(GRID)).all(axis=1).mean(),
    ]


def bootstrap():
    rows = []
    for cell in ((4, 200, 5), (4, 200, 10)):
        covered = on_all_cores(bootstrap_run, [(cell, run) for run in range(BOOTSTRAP_RUNS)])
        rows.append([", ".join(map(str, cell)), *np.mean(covered, axis=0)])
    return table(["L, n, m", "mean", "mean, at once", "first eigenvalue", "predicted curves, at once"], rows)
