"""The R package beside refund and mgcv, and what its bridge to Python costs."""

import contextlib
import os
import subprocess
import sys
import tempfile

import numpy as np

from support import real_data
from support.simulation import simulate

from .harness import ROOT, in_r, table

MOST_SECONDS = 120
SETUP = """d <- setNames(as.data.frame(rows), c("id", "time", "value", "held"))
seen <- d[!d$held, ]; held <- d[d$held > 0, ]
run <- function() {{ {} }}
took <- system.time(found <- run())[[3]]
if (took < 5) took <- min(replicate(3, system.time(run())[[3]]))
cat(took, sqrt(mean((found - held$value)^2)))"""
PROGRAMS = {
    "loeve's fpca": "library(loeve); predict_at(fpca(seen, n_threads = 1), held$id, held$time)$value",
    "refund's fpca.sc": """grid <- sort(unique(d$time)); y <- matrix(NA, max(d$id), length(grid))
        y[cbind(seen$id, match(seen$time, grid))] <- seen$value
        refund::fpca.sc(y, argvals = grid)$Yhat[cbind(held$id, match(held$time, grid))]""",
    "mgcv's bam, factor smooths": """f <- function(x) transform(x, id = factor(id, unique(d$id)))
        predict(mgcv::bam(value ~ s(time) + s(time, id, bs = "fs", k = 5), data = f(seen),
                          discrete = TRUE), f(held))""",
}


@contextlib.contextmanager
def installed():
    with tempfile.TemporaryDirectory() as library:
        subprocess.run(["R", "CMD", "INSTALL", "-l", library, ROOT / "r"], check=True, capture_output=True)
        os.environ.update(R_LIBS=library, RETICULATE_PYTHON=sys.executable)
        yield


def peers():
    sample, rows = simulate(4, 2000, 10), []
    order = np.lexsort((sample.time, sample.id))
    simulated = sample.id, sample.time[order].round(3), sample.value[order]
    with installed():
        for name, (ids, time, value) in {"PBC": real_data.load("PBC log bilirubin"), "2000 x 10": simulated}.items():
            data, first = np.c_[ids + 1, time, value, real_data.held_out(ids, time)], len(rows)
            for program, code in PROGRAMS.items():
                try:
                    seconds, error = in_r(SETUP.format(code), MOST_SECONDS, rows=data)
                except subprocess.TimeoutExpired:
                    program, seconds, error = f"{program}, stopped unfinished", MOST_SECONDS, ""
                rows.append([name, program, seconds, seconds / (rows[first:] or [[0, 0, seconds]])[0][2], error])
        version = ".".join(f"{part:.0f}" for part in in_r("cat(unlist(getRversion()))"))
    return table(["data", f"program, in R {version}", "seconds", "times loeve's", "held-out RMSE"], rows)


def bridge():
    """Python's own time is taken in the same process, in turn with R's."""
    script = """library(loeve); d <- setNames(as.data.frame(rows), c("id", "time", "value"))
    invisible(fpca(d[1:500, ]))
    writeBin(c(rows), "columns")
    reticulate::py_run_string("import loeve, numpy; ids, t, y = numpy.fromfile('columns').reshape(3, -1)")
    for (as_text in c(FALSE, TRUE)) {
      if (as_text) d$id <- paste0("P", d$id)
      if (as_text) reticulate::py_run_string("ids = numpy.array([f'P{id:.0f}' for id in ids], object)")
      cat(apply(replicate(15, c(
        system.time(reticulate::py_run_string("fit = loeve.fpca(loeve.Curves(ids, t, y), n_threads=1)"))[[3]],
        system.time(fpca(d, n_threads = 1))[[3]]
      )), 1, min), "")
    }"""
    with installed():
        times = in_r(script, rows=np.transpose(simulate(4, 10_000, 10).columns)).reshape(2, 2)
    rows = [[ids, *own, f"{own[1] / own[0] - 1:.0%}"] for ids, own in zip(("numbers", "text"), times, strict=True)]
    return table(["ids", "from Python, seconds", "from R", "the bridge adds"], rows)
