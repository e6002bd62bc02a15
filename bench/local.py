"""The local linear estimators' accuracy and speed, in Yang and Yao's simulation model."""

import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import loeve
from loeve._engine import engine
from loeve._local.sums import LocalFits, interpolate
from loeve._streams.recursion import match
from support import local_twin
from support.simulation import GRID, cosine_covariance, cosine_mean, simulate_cosines

from .harness import in_r, on_all_cores, table, timed

CANDIDATES = (3, 5, 10, 20)
NODES = np.linspace(0, 1, 51)
INTERIOR = np.linspace(0.1, 0.9, 9)


def errors(fit):
    return np.mean((fit.mean(GRID) - cosine_mean(GRID)) ** 2), np.mean(
        (fit.raw_covariance(GRID) - cosine_covariance(GRID)) ** 2
    )


def recursion(count, d):
    means = np.zeros((count, 3))
    for block in range(1, 1001):
        width = block ** (-1 / (d + 4))
        candidates, old = match(means[:, 0], width, 1 / (d + 4))
        means = means[old] + (candidates[:, None] ** [1, 2, -d] - means[old]) / block
    return (d + 4) / (d * (means[0, 1] / width**2) ** 2 + 4 * means[0, 2] * width**d)


def online_run(run):
    rng = np.random.default_rng([5, run])
    sizes = np.r_[40, np.ceil(rng.normal(20, 3, 99)).astype(int)]
    blocks = [simulate_cosines(n, rng, first_id=100 * k) for k, n in enumerate(sizes)]
    whole, result = loeve.Curves(*map(np.concatenate, zip(*blocks, strict=True))), []
    for count in CANDIDATES:
        stream = loeve.OnlineFPCA((0, 1), n_candidates=count, pilot_blocks=20)
        for block in blocks:
            stream.update(loeve.Curves(*block), n_threads=1)
        fit = stream.fit()
        result.append(
            [errors(fit), errors(loeve.fpca_local_linear(whole, domain=(0, 1), n_grid=51, n_threads=1, **fit.details))]
        )
    return result


def efficiency():
    online, batch = np.mean(on_all_cores(online_run, range(30)), axis=0).transpose(1, 2, 0)
    rows = []
    for d, name in [(1, "mean"), (2, "covariance")]:
        rows.append(
            [f"{name}: the paper's bound", *(f"{loeve.online_efficiency_bound(count, d):.4f}" for count in CANDIDATES)]
        )
        rows.append([f"{name}: the recursion", *(f"{recursion(count, d):.4f}" for count in CANDIDATES)])
        rows.append([f"{name}: simulated", *(f"{ratio:.2f}" for ratio in batch[d - 1] / online[d - 1])])
    return table(["", *(f"L = {count}" for count in CANDIDATES)], rows)


def state_size():
    rng, rows = np.random.default_rng(0), []
    streams = [
        loeve.OnlineLocalLinear((0, 1), pilot_blocks=50),
        loeve.OnlineFPCA((0, 1), pilot_blocks=50),
        loeve.FPCASketch((0, 1)),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for count in range(1, 10_001):
            block = simulate_cosines(2, rng, first_id=2 * count)
            streams[0].update(*block[1:])
            for stream in streams[1:]:
                stream.update(loeve.Curves(*block), n_threads=1)
            if count in (100, 10_000):
                rows.append([count])
                for stream in streams:
                    stream.save(path := Path(folder, "state"))
                    rows[-1].append(path.stat().st_size / 1000)
    return table(["blocks", *(f"{type(stream).__name__}, kB" for stream in streams)], rows)


def bandwidth_run(case):
    n, m, run = case
    curves = loeve.Curves(*simulate_cosines(n, np.random.default_rng([6, n, run]), m))
    options = {"domain": (0, 1), "n_grid": 51, "variance_explained": 1, "n_threads": 1}
    by_cv = loeve.fpca_local_linear(curves, covariance_bandwidth="cv", **options)
    default = loeve.fpca_local_linear(curves, **options)
    plug_in = loeve.OnlineFPCA((0, 1), n_candidates=1).update(curves, n_threads=1).fit()

    rows, order = curves._data.rows, np.argsort(curves._data.rows.time)
    argument = rows.offsets, rows.time, rows.value - by_cv.mean(rows.time), (0, 1), (0, 1)
    totals, at = np.c_[np.ones(len(order)), rows.value[order]], np.stack(np.meshgrid(GRID, GRID), -1).reshape(-1, 2)
    means = [
        LocalFits(engine.running_sums(rows.time[order], totals, GRID, h), 1).value for h in np.geomspace(0.02, 0.3, 25)
    ]
    surfaces = [
        LocalFits(engine.pair_sums(argument, 51, h, False, 1, False, 1), 2).tame((51, 51), h)
        for h in np.geomspace(0.04, 0.8, 16)
    ]
    best_mean = min(np.mean((mean - cosine_mean(GRID)) ** 2) for mean in means)
    best_surface = min(np.mean((interpolate(s, at) - cosine_covariance(GRID).ravel()) ** 2) for s in surfaces)
    return [
        best_mean,
        best_surface,
        *errors(by_cv),
        *errors(plug_in),
        errors(default)[1],
        default.eigenvalues[2] / (0.4 / 9),
        default.noise_variance / 0.25,
    ]


def bandwidths():
    rows = []
    for label, n, m, runs in [
        ("sparse, n = 200", 200, None, 150),
        ("sparse, n = 2000", 2000, None, 60),
        ("n = 100, m = 50", 100, 50, 60),
    ]:
        means = np.mean(on_all_cores(bandwidth_run, [(n, m, run) for run in range(runs)]), axis=0)
        rows.append([label, *means[[2, 4]] / means[0], *means[[3, 6, 5]] / means[1], *means[7:]])
    header = [
        "design",
        "mean: CV",
        "plug-in",
        "covariance: CV",
        "default",
        "plug-in",
        "third eigenvalue / true",
        "noise / true",
    ]
    return table(header, rows)


def coverage_run(case):
    n, m, run = case
    rng, stream = np.random.default_rng([7, n, run]), loeve.OnlineFPCA((0, 1), n_candidates=5)
    for block in range(10):
        stream.update(loeve.Curves(*simulate_cosines(n // 10, rng, m, block * n)), n_threads=1)
    bands = (
        (stream.mean_interval(INTERIOR), cosine_mean(INTERIOR)),
        (stream.covariance_interval(INTERIOR), cosine_covariance(INTERIOR)),
    )
    mean, covariance = ((band.lower < truth) & (truth < band.upper) for band, truth in bands)
    return mean.mean(), covariance[np.triu_indices(len(INTERIOR), 1)].mean(), covariance.diagonal().mean()


def coverage():
    cases = [("sparse, n = 500", 500, None), ("n = 100, m = 50", 100, 50)]
    rows = [
        [label, *np.mean(on_all_cores(coverage_run, [(n, m, run) for run in range(300)]), axis=0)]
        for label, n, m in cases
    ]
    return table(["design", "mean", "covariance off the diagonal", "on the diagonal"], rows)


def binning():
    rows = []
    for n in (200, 2000):
        worst = np.zeros(2)
        for run in range(10):
            curves = loeve.Curves(*simulate_cosines(n, np.random.default_rng([8, run]), 10))
            options = {"mean_bandwidth": 0.1, "covariance_bandwidth": 0.1, "domain": (0, 1), "n_grid": 51}
            exact, binned = (loeve.fpca_local_linear(curves, binned=choice, **options) for choice in (False, True))
            pairs = [(fit.mean(NODES), fit.raw_covariance(NODES)) for fit in (exact, binned)]
            worst = np.maximum(worst, [np.abs(a - b).max() / np.abs(a).max() for a, b in zip(*pairs, strict=True)])
        rows.append([n, *(f"{difference:.1e}" for difference in worst)])
    return table(["subjects", "mean", "covariance"], rows)


def locpoly(x, y, bandwidth):
    script = f"""x <- xy[, 1]; y <- xy[, 2]
    fit <- function() KernSmooth::locpoly(x, y, degree = 1, bandwidth = {bandwidth}, gridsize = 401, range.x = c(0, 1))
    times <- replicate(200, {{ start <- Sys.time(); fit(); as.numeric(Sys.time() - start) }})
    cat(min(times), fit()$y)"""
    seconds, *values = in_r(script, xy=np.c_[x, y])
    return seconds, np.array(values)


def speed():
    rng, rows = np.random.default_rng(0), []

    def row(task, peer, ours, theirs):
        difference = np.abs(ours[1] - theirs[1]).max() / np.abs(theirs[1]).max()
        rows.append([task, 1000 * ours[0], peer, 1000 * theirs[0], theirs[0] / ours[0], f"{difference:.0e}"])

    x, at = rng.random(10**6), np.linspace(0, 1, 401)
    y = cosine_mean(x) + rng.normal(size=len(x))
    ours = timed(lambda: loeve.local_linear(x, y, at, bandwidth=0.02, kernel="gaussian", n_threads=1).value)
    row("a million points on a line", "KernSmooth::locpoly", ours, locpoly(x, y, 0.02))

    data = loeve.Curves(*simulate_cosines(2000, rng, 50))._data.rows
    argument = data.offsets, data.time, data.value - cosine_mean(data.time), (0, 1), (0, 1)
    ours = timed(lambda: LocalFits(engine.pair_sums(argument, 51, 0.1, False, 1, False, 1), 2).value.reshape(51, 51))
    row(
        "exact covariance, 2000 x 50",
        "factorised NumPy",
        ours,
        timed(lambda: local_twin.factorised_covariance(*argument[:3], 51, 0.1)),
    )

    stream, block = loeve.OnlineFPCA((0, 1)), loeve.Curves(*simulate_cosines(20, rng))
    for count in range(1, 51):
        stream.update(loeve.Curves(*simulate_cosines(20, rng, first_id=20 * count)))
    state = stream._state

    def one_block():
        stream._state = state
        return stream.update(block, n_threads=1)._state.covariance.main.moments

    ours = timed(one_block)
    with mock.patch.multiple(engine, **{name: getattr(local_twin, name) for name in local_twin.KERNELS}):
        row("an online block of 20 subjects, with pilots", "NumPy twin", ours, timed(one_block))

    curves = loeve.Curves(*simulate_cosines(200_000, rng, 10))
    seconds, _ = timed(lambda: loeve.FPCASketch((0, 1)).update(curves, n_threads=1))
    rate = (
        f"A sketch takes in {curves.n_observations / seconds / 1e6:.1f} million rows a second, at 10 visits a subject."
    )
    return (
        table(["task", "loeve, ms", "peer", "peer, ms", "ratio", "largest relative difference"], rows) + "\n\n" + rate
    )
