"""loeve.fpca on up to a million subjects in memory, and on more than Dask's workers can hold."""

import hashlib
import os
import pickle
import signal
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import loeve
from loeve._estimation.shards import Shard
from support.simulation import GRID, simulate

from .harness import in_new_process, peak_megabytes, table, timed
from .real_series import messy_records
from .reference_fpca import likelihood_fpca

NAMES = {"id": "id", "time": "time", "value": "value"}
BLOCK, WORKER_MEGABYTES = 25_000, 500


def at_size(n, n_threads):
    sample = simulate(4, n, 10)
    before = peak_megabytes()
    seconds, fit = timed(lambda: loeve.fpca(loeve.Curves(*sample.columns), domain=(0, 1), n_threads=n_threads))
    peak, surface = peak_megabytes() - before, fit.covariance(GRID)
    scoring = timed(lambda: fit.scores(loeve.Curves(*sample.columns), n_threads=n_threads))[0]
    return [
        n,
        n_threads,
        seconds,
        scoring,
        peak,
        1000 * sample.covariance_error(surface),
        hashlib.sha256(surface).hexdigest()[:6],
    ]


def in_memory():
    columns = simulate(4, 2000, 10).columns
    reference = timed(lambda: likelihood_fpca(*columns, (0, 1)))[0]
    rows = [in_new_process("scale.at_size", n, k) for n in (10**4, 10**5, 10**6) for k in (1, 2)]
    header = [
        "subjects",
        "threads",
        "seconds",
        "over the reference's for 2000",
        "scoring, seconds",
        "peak MB beyond the input",
    ]
    return table(
        [*header, "covariance error", "hash of its bits"], [[*row[:3], row[2] / reference, *row[3:]] for row in rows]
    )


def messy_at_size(n, n_threads):
    records = messy_records(n)
    before = peak_megabytes()
    seconds, fit = timed(lambda: loeve.fpca(loeve.Curves(*records), n_threads=n_threads))
    return [n, n_threads, seconds, 1e6 * seconds / len(records.id), fit.n_iterations, peak_megabytes() - before]


def messy():
    rows = [in_new_process("scale.messy_at_size", n, k) for n, k in [(20_000, 1), (10**5, 1), (10**6, 2)]]
    return table(["subjects", "threads", "seconds", "microseconds a row", "passes", "peak MB beyond the input"], rows)


def write_parquet(folder, n):
    """Each subject's rows lie in two files."""
    blocks, carried = range(n // BLOCK), pd.DataFrame()
    for block in blocks:
        sample = simulate(4, BLOCK, 10, seed=block)
        rows = pd.DataFrame({"id": sample.id + block * BLOCK, "time": sample.time, "value": sample.value})
        is_late = (rows["time"] > 0.5) & (block < blocks[-1])
        pd.concat([carried, rows[~is_late]]).to_parquet(Path(folder, f"{block}.parquet"), index=False)
        carried = rows[is_late]
    return sample


def on_cluster(n, megabytes):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    from loeve.dask._partitions import Partitions

    total, sizes = Partitions.total, []

    def measured(self, function, *arguments):
        sums = total(self, function, *arguments)
        if function is Shard.pass_sums:
            sizes.append([len(pickle.dumps(each)) / 1000 for each in (arguments, sums)])
        return sums

    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "memory_limit": f"{megabytes}MB",
        "silence_logs": 50,
    }
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Partitions, "total", measured):
        sample = write_parquet(folder, n)
        with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
            start = time.perf_counter()
            fit = loeve.dask.fpca(dd.read_parquet(folder), **NAMES, domain=(0, 1))
            seconds = time.perf_counter() - start
    error = 1000 * sample.covariance_error(fit.covariance(GRID))
    return [n, 24 * 10 * n / 1e6, megabytes, seconds, len(sizes), *np.median(sizes, axis=0), peak_megabytes(), error]


def cluster():
    rows = [in_new_process("scale.on_cluster", *case) for case in ((10**6, 4000), (6_250_000, WORKER_MEGABYTES))]
    header = [
        "subjects",
        "data, MB",
        "a worker's limit, MB",
        "seconds",
        "passes",
        "kB to a worker",
        "kB from a partition",
    ]
    return table([*header, "the client's peak MB", "covariance error"], rows)


def interrupts():
    """The longest wait for a KeyboardInterrupt, over several moments in each fit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng, large, small = np.random.default_rng(0), simulate(4, 10**6, 10), loeve.Curves(*simulate(4, 2000, 10).columns)
    curves, fit, x = loeve.Curves(*large.columns), loeve.fpca(small), rng.normal(size=(40_000, 1500))
    grid = loeve.Curves.from_grid(x[:20_000].cumsum(axis=1), np.arange(1500))
    tasks = {
        "fpca, a million subjects": lambda: loeve.fpca(curves),
        "fpca, 20,000 x 1500 grid": lambda: loeve.fpca(grid),
        "fpca_rkhs, a million": lambda: loeve.fpca_rkhs(curves),
        "fpca_local_linear, a million": lambda: loeve.fpca_local_linear(curves),
        "FPCASketch, a million": lambda: loeve.FPCASketch((0, 1)).update(curves),
        "bootstrap, 2000": lambda: fit.bootstrap(small),
        "pls, 40,000 x 1500": lambda: loeve.pls(x, x[:, 0] + x[::-1, 1]),
        "quadro, 400 x 1000": lambda: loeve.quadro(x[:400, :1000], x[:400, 0] ** 2 > 0.5),
        "robust_covariance, 5000 x 300": lambda: loeve.robust_covariance(x[:5000, :300]),
    }
    rows = []
    for name, task in tasks.items():
        start, waits = time.perf_counter(), []
        task()
        whole = time.perf_counter() - start
        for moment in whole * np.array([0.03, 0.1, 0.25, 0.45, 0.7]):
            timer, due = threading.Timer(moment, os.kill, [os.getpid(), signal.SIGINT]), time.perf_counter() + moment
            timer.start()
            try:
                task()
                timer.cancel()
            except KeyboardInterrupt:
                waits.append(time.perf_counter() - due)
        rows.append([name, whole, max(waits)])
    return table(["fit", "seconds", "longest wait after Ctrl-C"], rows)
