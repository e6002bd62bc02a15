"""loeve.fpca_rkhs beside Wong and Zhang's published study and beside their algorithm in NumPy.

wong_zhang_published.csv holds Tables S1 and S4 of their supplement (arXiv 1701.06263), and wong_zhang_components.csv
the semidefinite trace estimator's column of Tables S2 and S3. Both were read from a scan that had lost the column m, so
the rows are taken to alternate between 10 and 20.
"""

import multiprocessing
import time
from pathlib import Path

import numpy as np
import pandas as pd

import loeve
from support import rkhs_twin
from support.simulation import CELLS, GRID, simulate, true_eigenfunctions, true_eigenvalues

from .harness import geometric_mean, in_new_process, on_all_cores, peak_megabytes, table, timed

HERE = Path(__file__).parent
STUDY = [(*cell, 0.01) for cell in CELLS] + [(*cell, 0.1) for cell in CELLS if cell[1] != 100]
# name: (runs, options)
TWIN_SECONDS = 30
VARIANTS = {
    "trace+": (100, {}),
    "trace": (20, {"psd": False}),
    "HS+": (20, {"penalty": "hs"}),
    "HS": (20, {"penalty": "hs", "psd": False}),
}


def one_run(cell, run, estimator, options):
    sample = simulate(*cell, seed=[4, run, *cell[:3], round(100 * cell[3])])
    fit = estimator(loeve.Curves(*sample.columns), domain=(0, 1), variance_explained=1, n_threads=1, **options)
    values = np.r_[fit.eigenvalues, 0][:2]
    overlap = np.abs(np.mean(np.c_[fit.eigenfunctions(GRID), 0 * GRID][:, :2] * true_eigenfunctions(GRID, 2), axis=0))
    bias, error = values - true_eigenvalues(2), np.sign(values) + 1 - 2 * overlap
    components = np.c_[1e2 * bias, 1e4 * bias**2, 1e2 * error].ravel()
    return [
        1000 * sample.covariance_error(fit.raw_covariance(GRID)),
        fit.details.get("rank", 0),
        fit.converged,
        *components,
    ]


def one_cell(cell):
    results = {
        name: [one_run(cell, run, loeve.fpca_rkhs, options) for run in range(runs)]
        for name, (runs, options) in VARIANTS.items()
    }
    results["fpca"] = [one_run(cell, run, loeve.fpca, {}) for run in range(20)]
    return {name: np.array(runs, float) for name, runs in results.items()}


def study():
    published = pd.read_csv(HERE / "wong_zhang_published.csv").set_index(["L", "n", "m", "noise_var", "estimator"])
    published_components = pd.read_csv(HERE / "wong_zhang_components.csv").set_index(["L", "n", "m"])
    errors, components, ratios, converged = [], [], [], []
    for cell, results in zip(STUDY, on_all_cores(one_cell, STUDY), strict=True):
        label, error_row, rank_row, ratio_row = ", ".join(map(str, cell)), [], [], []
        for name in VARIANTS:
            ours, theirs = results[name][:, 0], published.loc[(*cell, name)]
            their_error = float(theirs["aise_e3"])
            distance = (ours.mean() - their_error) / np.hypot(
                ours.std(ddof=1) / np.sqrt(len(ours)), float(theirs["se_e3"])
            )
            error_row.append(f"{ours.mean():.2f} ({their_error:.2f})" + " *" * int(abs(distance) > 3))
            rank_row.append(f"{results[name][:, 1].mean():.1f} ({theirs['mean_rank']})".replace(" (nan)", ""))
            ratio_row.append(ours.mean() / their_error)
            converged.extend(results[name][:, 2])
        ratios.append([*ratio_row, results["fpca"][:, 0].mean() / float(published.loc[(*cell, "trace+"), "aise_e3"])])
        errors.append([label, *error_row, results["fpca"][:, 0].mean(), *rank_row[:3]])
        if cell[3] == 0.01:
            pairs = zip(results["trace+"][:, 3:].mean(axis=0), published_components.loc[cell[:3]], strict=True)
            components.append([label, *(f"{ours:.2f} ({theirs:.2f})" for ours, theirs in pairs)])
    errors.append(["ours / published, geometric mean", *map(geometric_mean, np.transpose(ratios)), "", "", ""])
    return "\n\n".join(
        [
            table(["L, n, m, noise", *VARIANTS, "`fpca`", *(f"rank, {name}" for name in list(VARIANTS)[:3])], errors),
            f"{sum(converged):.0f} of the {len(converged)} fits converged. The first two eigenpairs of trace+:",
            table(
                [
                    "L, n, m, noise",
                    *(f"{what} {k}" for k in (1, 2) for what in ("bias x 100,", "MSE x 10^4,", "ISE x 100,")),
                ],
                components,
            ),
        ]
    )


def speed():
    sample, rows = simulate(4, 200, 10), []
    for name, (_, options) in VARIANTS.items():
        seconds, fit = timed(
            lambda o=options: loeve.fpca_rkhs(loeve.Curves(*sample.columns), domain=(0, 1), n_threads=1, **o)
        )
        rows.append(
            [
                f"loeve, {name}",
                seconds,
                seconds / (rows[0][1] if rows else seconds),
                1000 * sample.covariance_error(fit.raw_covariance(GRID)),
            ]
        )
    residuals = sample.value - fit.mean(sample.time)
    twin = multiprocessing.Process(target=rkhs_twin.paper_fit, args=(sample.id, sample.time, residuals))
    start = time.perf_counter()
    twin.start()
    twin.join(TWIN_SECONDS)
    seconds, outcome = time.perf_counter() - start, "stopped unfinished" if twin.is_alive() else "finished"
    twin.terminate()
    rows.append([f"the paper's algorithm in NumPy, trace+, {outcome}", seconds, seconds / rows[0][1], ""])
    return table(["program", "seconds", "times the first", "covariance error"], rows)


def at_size(n):
    sample = simulate(4, n, 10)
    before = peak_megabytes()
    seconds, fit = timed(lambda: loeve.fpca_rkhs(loeve.Curves(*sample.columns), domain=(0, 1), n_threads=1))
    return [
        n,
        seconds,
        24 * len(sample.id) / 2**20,
        peak_megabytes() - before,
        1000 * sample.covariance_error(fit.covariance(GRID)),
    ]


def scaling():
    rows = [in_new_process("rkhs.at_size", n) for n in (10_000, 100_000)]
    return table(["curves", "seconds", "input, MB", "peak beyond that, MB", "covariance error"], rows)
