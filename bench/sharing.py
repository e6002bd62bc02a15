"""What a sketch loses by being saved without its rows."""

import tempfile
from functools import reduce
from pathlib import Path

import numpy as np

import loeve
from support import real_data
from support.simulation import GRID, cosine_covariance, cosine_mean, simulate, simulate_cosines, true_mean

from .harness import on_all_cores, table

RUNS = 60
# sites, subjects at each, visits (None for 3 to 9)
DESIGNS = [(1, 50, None), (1, 100, None), (1, 300, None), (1, 2000, None), (1, 50, 30), (1, 100, 3), (8, 50, None)]


def reloaded(sketch):
    with tempfile.TemporaryDirectory() as folder:
        sketch.save(Path(folder, "sketch"))
        return loeve.load(Path(folder, "sketch"))


def both_fits(blocks, domain):
    sketches = [loeve.FPCASketch(domain).update(loeve.Curves(*block), n_threads=1) for block in blocks]
    return [reduce(loeve.FPCASketch.merge, each).fit() for each in (map(reloaded, sketches), sketches)]


def simulated_run(case):
    model, (n_sites, n, m), run = case
    rng = np.random.default_rng([9, n, run])
    if model == "Yang and Yao":
        blocks = [simulate_cosines(n, rng, m, site * n) for site in range(n_sites)]
        mean, error = cosine_mean(GRID), lambda surface: np.mean((surface - cosine_covariance(GRID)) ** 2)
    else:
        samples = [simulate(4, n, m or (3, 9), seed=rng) for _ in range(n_sites)]
        blocks = [(each.id + site * n, each.time, each.value) for site, each in enumerate(samples)]
        mean, error = true_mean(GRID), samples[0].covariance_error
    return [(np.mean((fit.mean(GRID) - mean) ** 2), error(fit.covariance(GRID))) for fit in both_fits(blocks, (0, 1))]


def simulated():
    rows = []
    for design in DESIGNS:
        rows.append([str(design[0]), str(design[1]), str(design[2] or "3 to 9")])
        for model in ("Yang and Yao", "Wong and Zhang"):
            saved, unsaved = np.mean(on_all_cores(simulated_run, [(model, design, run) for run in range(RUNS)]), axis=0)
            rows[-1] += [f"{ratio:.3f}" for ratio in np.sqrt(saved / unsaved)]
    errors = ["Yang and Yao: mean", "covariance", "Wong and Zhang: mean", "covariance"]
    return table(["sites", "subjects at each", "visits", *errors], rows)


def real():
    rows = []
    for name in real_data.DESIGN_SETS | real_data.OTHER_SETS:
        ids, time, value = real_data.load(name)
        if ids.max() + 1 < 50:
            continue
        squares = np.zeros(2)
        for phase in range(5):
            held = real_data.held_out(ids, time, phase)
            kept = ids[~held], time[~held], value[~held]
            for place, fit in enumerate(both_fits([kept], (time.min(), time.max())) if held.any() else ()):
                squares[place] += np.sum(
                    (fit.predict_at(loeve.Curves(*kept), ids[held], time[held]).value - value[held]) ** 2
                )
        rows.append([name, str(ids.max() + 1), f"{np.sqrt(squares[0] / squares[1]):.3f}"])
    return table(["data", "subjects", "saved over unsaved"], rows)
