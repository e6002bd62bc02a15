"""Timing, tables and fresh processes."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import numpy as np

import loeve
from loeve._engine import usable_variants

ROOT = Path(__file__).resolve().parent.parent


def in_new_process(function, *arguments, python=sys.executable, **environment):
    """Call "module.function" of this package with one BLAS thread, and return its result."""
    module, name = function.split(".")
    script = f"import json; from bench.{module} import {name} as f; print(json.dumps(f(*{arguments!r})))"
    settings = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT / "tests")}
    settings["PYTHONWARNINGS"] = "ignore::UserWarning"  # about the real data's wild values
    output = subprocess.check_output([python, "-c", script], cwd=ROOT, env=os.environ | settings | environment)
    return json.loads(output.splitlines()[-1])


def in_r(script, seconds=None, **matrices):
    """Run R for at most so long with these matrices defined, and return the numbers that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix in matrices.items():
            matrix.T.tofile(Path(folder, name))
            script = f'{name} <- matrix(readBin("{name}", "double", {matrix.size}), {len(matrix)})\n{script}'
        return np.array(
            subprocess.check_output(["Rscript", "-"], input=script, text=True, cwd=folder, timeout=seconds).split(),
            float,
        )


def on_all_cores(function, cases):
    """For studies of accuracy, in which nothing is timed."""
    with ProcessPoolExecutor() as pool:
        return list(pool.map(function, cases))


def timed(function, budget=2.0):
    """Return the shortest time in seconds of at least two calls, and the result."""
    times = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def timed_in_turn(functions, budget=6.0):
    """Return each one's shortest time. Taking turns spreads a busy spell of the machine over them all."""
    times, end = [], time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < end:
        times.append([])
        for function in functions:
            start = time.perf_counter()
            function()
            times[-1].append(time.perf_counter() - start)
    return np.min(times, axis=0)


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def table(header, rows):
    def cell(value):
        return value if isinstance(value, str) else f"{value:.3g}" if abs(value) < 1000 else f"{value:,.0f}"

    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def save_chart(figure, name):
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "figures" / f"{name}.png", dpi=110)


def machine():
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    packages = ", ".join(
        f"{name} {version(name)}"
        for name in ("numpy", "scipy", "fdatools", "statsmodels", "ikpls", "scikit-learn", "scikit-fda", "dask")
    )
    return (
        f"{cpu}, {os.cpu_count()} cores, which can run the variants {', '.join(usable_variants())}.\n"
        f"Python {platform.python_version()}, loeve {loeve.__version__}, {packages}."
    )
