"""Each hot kernel beside its NumPy twin, and beside what this machine can do."""

import warnings
from functools import partial
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np

import loeve
from loeve._engine import engine
from support import local_twin, pls_twin, rkhs_twin
from support.regression import blocked_band
from support.simulation import simulate

from .harness import save_chart, table, timed, timed_in_turn
from .pls import spectra

APG_STEPS = 100


def apg_problem(q):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(2 * q * q, q * (q + 1) // 2)) * np.geomspace(1, 1e-3, q * (q + 1) // 2)
    return design.T @ design / len(design), design.T @ rng.normal(size=len(design)) / len(design)


def apg_steps(hessian, linear):
    with warnings.catch_warnings(action="ignore"):
        return loeve.core.apg(hessian, rkhs_twin.unsvec(linear), 1e-7, max_iterations=APG_STEPS, tolerance=1e-300)


def twin_cases():
    """Yield a name, ours, the twin, and how to compare their results."""
    rng = np.random.default_rng(0)

    def difference(ours, theirs):
        return f"differ by {np.abs(ours - theirs).max() / np.abs(theirs).max():.0e}"

    for q in (10, 25, 50, 100):
        matrix = rng.normal(size=(q, q))
        runs = (partial(prox, matrix + matrix.T, 1.0) for prox in (loeve.core.spectral_prox, rkhs_twin.prox))
        yield f"prox, {q} x {q}", *runs, difference
    for q in (10, 25, 50):
        hessian, linear = apg_problem(q)

        def objectives(ours, b, hessian=hessian, linear=linear):
            theirs = b @ hessian @ b / 2 - b @ linear + 1e-7 * np.trace(rkhs_twin.unsvec(b))
            return f"objectives {ours.objective:.4g} and {theirs:.4g}"

        twin = partial(rkhs_twin.paper_apg, hessian, linear, 1e-7, 0 * linear, APG_STEPS)
        yield f"{APG_STEPS} APG steps, {q} x {q}", partial(apg_steps, hessian, linear), twin, objectives
    for n, p in ((100, 50), (200, 1000), (10_000, 500)):
        x, y = (data - data.mean(axis=0) for data in spectra(n, p))
        ours = partial(loeve.core.krylov_pls, x, y, 20, n_threads=1)
        yield f"Krylov, {n} x {p}", ours, partial(pls_twin.coef_path, x, y, 20), lambda a, b: difference(a.coef_path, b)
    for n in (100, 1000, 100_000):
        x, y, at = rng.random((n, 1)), rng.normal(size=n), np.linspace(0, 1, 101)[:, None]
        ours = partial(loeve.core.kernel_sums, x, y, at, 0.1, n_threads=1)
        twin = partial(local_twin.point_sums, x, np.c_[np.ones(n), y], at, 0.1, False, 1)
        yield f"kernel sums, {n} points", ours, twin, lambda a, b: difference(a.moment, b[:, 3:])
    for n, p in ((50, 500), (200, 20_000)):
        x = rng.normal(size=(n, p))
        ours = partial(loeve.banded_covariance, x, bandwidth=20, weights="band", positive_definite=False, n_threads=1)
        yield f"band, {n} x {p}", ours, partial(blocked_band, x, 20), lambda a, b: difference(a.band, b)


def twins():
    rows = []
    for name, ours, twin, compare in twin_cases():
        seconds, theirs = timed_in_turn([ours, twin], 1.5)
        rows.append([name, 1000 * seconds, 1000 * theirs, theirs / seconds, compare(ours(), twin())])
    figure, ax = plt.subplots(figsize=(6.5, 4.2), layout="constrained")
    ratios = np.array([row[3] for row in rows])
    ax.barh([row[0] for row in rows], ratios - 1, left=1, color=np.where(ratios < 1, "C3", "C0"))
    ax.set(xscale="log", xlabel="the NumPy twin's time over loeve's", xlim=(0.5, None))
    ax.invert_yaxis()
    save_chart(figure, "kernels")
    return table(["kernel", "loeve, ms", "NumPy, ms", "ratio", "check"], rows)


def profile(name, task):
    """Return the time that a task spends in a function of the core, its whole time, and that function's calls."""
    function, calls = getattr(engine, name), []

    def recorded(*arguments):
        calls.append(arguments)
        return function(*arguments)

    whole = timed(task, 0.5)[0]
    with mock.patch.object(engine, name, recorded):
        task()
    return timed(lambda: [function(*arguments) for arguments in calls], 0.5)[0], whole, calls


def roofline():
    rng = np.random.default_rng(0)
    square, block = rng.normal(size=(1000, 1000)), np.ones(50_000_000)
    product, memory = 2e9 / timed(lambda: square @ square)[0], block.nbytes / timed(lambda: block @ block)[0]
    many = simulate(4, 500_000, 10)
    wide, points = rng.normal(size=(200, 100_000)), rng.random((2, 10**7))
    by_products = {
        "RKHS's solver, 25 x 25": (
            "apg",
            partial(apg_steps, *apg_problem(25)),
            lambda *_: APG_STEPS * (2 * 325**2 + 11 * 25**3),
        ),
        "banded covariance, 200 x 100,000": (
            "sample_band",
            lambda: loeve.banded_covariance(wide, bandwidth=20, n_threads=1),
            lambda *_: 2 * 21 * wide.size,
        ),
    }
    by_memory = {
        "Curves, 5 million rows": ("group_rows", lambda: loeve.Curves(*many.columns), lambda *_: 40 * len(many.id)),
        "local_linear, 10 million points": (
            "bin_points",
            lambda: loeve.local_linear(*points, np.linspace(0, 1, 401), bandwidth=0.02, n_threads=1),
            lambda *_: points.nbytes,
        ),
    }
    rows = []
    for bound, rate, cases in (("products", product, by_products), ("memory", memory, by_memory)):
        for task, (name, run, work) in cases.items():
            seconds, whole, calls = profile(name, run)
            rows.append(
                [
                    task,
                    f"`{name}`",
                    f"{seconds / whole:.0%}",
                    bound,
                    f"{sum(work(*call) for call in calls) / seconds / rate:.0%}",
                ]
            )
    machine = (
        f"One core multiplies matrices at {product / 1e9:.0f} GFLOP/s, and reads memory at {memory / 1e9:.1f} GB/s."
    )
    return (
        machine + "\n\n" + table(["task", "its hot kernel", "share of the time", "bound", "share of that rate"], rows)
    )
