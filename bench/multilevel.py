"""Several curves for each subject: accuracy and speed beside refund's mfpca.face, and the tests' level."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import loeve
from support.compare import coverage
from support.levels import GRID, between_functions, error, simulate, within_functions

from .harness import in_r, on_all_cores, table, timed

_FACE = """suppressMessages(library(refund)); s <- c(time)
took <- system.time(fit <- suppressWarnings(mfpca.face(values, c(subject), c(curve), argvals = s)))[[3]]
surface <- function(level) {
  functions <- apply(as.matrix(fit$efunctions[[level]]), 2, function(f) spline(s, f, xout = c(grid))$y)
  functions %*% (fit$evalues[[level]] * t(functions))
}
cat(took, surface(1), surface(2))"""


def by_face(nested):
    """Return its seconds, and both covariances' errors."""
    columns = {name: np.c_[getattr(nested, name)] + 1.0 for name in ("subject", "curve")}
    found = in_r(_FACE, values=nested.values, time=np.c_[nested.time], grid=np.c_[GRID], **columns)
    between, within = found[1:].reshape(2, len(GRID), -1)
    return found[0], error(between, between_functions), error(within, within_functions)


def own_fit(nested):
    return loeve.multilevel_fpca(nested.curves, n_threads=1)


def errors_of(fit):
    return error(fit.between.covariance(GRID), between_functions), error(fit.within.covariance(GRID), within_functions)


def accuracy_run(case):
    nested = simulate(*case)
    fit = own_fit(nested)
    covers = [
        coverage(fit.predict(nested.curves, GRID, of=of), truth(GRID))
        for of, truth in (("subject", nested.of_subjects), ("curve", nested.of_curves))
    ]
    own, peer = errors_of(fit), by_face(nested)[1:]
    return own[0], peer[0], own[1], peer[1], *covers


def accuracy(runs=20):
    designs = [(100, 2, 100, None), (100, (1, 7), 100, None), (30, 10, 200, None)]
    designs += [(100, 3, 100, 9), (200, (1, 7), 100, 6), (300, 2, 100, 4)]
    rows = [
        [
            f"{n} x {'1 to 7' if np.ndim(curves) else curves} x {seen or times}",
            *np.mean(on_all_cores(accuracy_run, [(n, curves, times, seen, run) for run in range(runs)]), axis=0),
        ]
        for n, curves, times, seen in designs
    ]
    header = ["subjects x curves x values", "between: error", "mfpca.face's", "within: error", "mfpca.face's"]
    return table([*header, "subjects' bands cover", "curves' bands cover"], rows)


def level_run(case):
    n, n_curves, n_times, n_seen, run = case
    nested = simulate(n, n_curves, n_times, n_seen, run)
    rng = np.random.default_rng([21, run])
    condition = rng.random(len(nested.subject)) < 0.5
    # Subjects differ in how they respond, though on average they do not.
    nested.values[condition] += rng.normal(0, 0.5, (n, 1))[nested.subject[condition]]
    covariates = {"id": nested.subject, "curve": nested.curve, "arm": nested.subject % 2, "condition": condition}
    fit = loeve.multilevel_fpca(nested.curves, covariates=pd.DataFrame(covariates), n_threads=1)
    return [own(name).p_value < 0.05 for name in ("arm", "condition") for own in (fit.test, fit.average_effect)]


def level(runs=1000):
    rows = [
        [
            f"{n} x {'1 to 7' if np.ndim(curves) else curves} x {seen or times}",
            *np.mean(on_all_cores(level_run, [(n, curves, times, seen, run) for run in range(runs)]), axis=0),
        ]
        for n, curves, times, seen in [(8, 20, 40, None), (20, 5, 40, None), (60, (1, 7), 100, 6)]
    ]
    header = ["subjects x curves x values", "the subject's: test", "its average", "the curve's: test", "its average"]
    return table(header, rows)


def speed():
    rows = []
    for n, seen in (200, None), (2000, None), (200, 1008), (2000, 1008):
        nested = simulate(n, 7, 1440, seen)
        seconds, fit = timed(lambda nested=nested: own_fit(nested))
        peer, *peer_errors = by_face(nested)
        label = f"{n} x 7 x 1440" + ", 30% missing" * bool(seen)
        rows.append([label, seconds, peer, peer / seconds, np.mean(errors_of(fit)), np.mean(peer_errors)])
    return table(["subjects x days x minutes", "seconds", "mfpca.face's", "ratio", "error", "mfpca.face's"], rows)


def real_data():
    """BENCH_DATA names a folder with these files."""
    rows = []
    for name, subject in ("dti_cca", "subject"), ("dti_rcst", "subject"), ("photometry", "animal"):
        scans = pd.read_csv(Path(os.environ["BENCH_DATA"], f"{name}.csv"))
        seconds, fit = timed(
            lambda scans=scans, subject=subject: loeve.multilevel_fpca(
                loeve.Curves.from_frame(scans, id=subject, curve="id", time="t", value="y"), n_threads=1
            )
        )
        rows.append([name, f"{fit.n_subjects} subjects, {fit.n_curves} curves, {fit.n_observations:,} values", seconds])
    return table(["data", "size", "seconds"], rows)
