"""loeve.fpca on real data beside fdatools' PACE: time, passes, and the error and coverage of values held out.

To compare with another build of loeve too, set BASELINE_PYTHON to the interpreter that has it.
"""

import os
import warnings
from typing import NamedTuple

import numpy as np

import loeve
from support.real_data import join_the_dots, rmse

from .fpca_accuracy import covers
from .harness import geometric_mean, in_new_process, table, timed
from .real_series import DEVELOPMENT, RESERVED, Series, messy_records

SERIES = DEVELOPMENT | RESERVED | {"Simulated records": lambda: messy_records(20_000)}
SECONDS_FOR_TIMING = 0.3
PEER_SPLINES = 10
PEER_COMPONENTS = 4
# With its default of none it refuses a quarter of the series. This predicted better than 1e-4 and 1e-6.
PEER_PENALTY = 1e-2


class Measured(NamedTuple):
    seconds: float
    error: float
    coverage: float = np.nan
    n_passes: int = 0
    converged: bool = True


def split(series: Series) -> tuple[Series, Series]:
    """Return the rows that are fitted, and those held out."""
    is_held = series.held_out()
    return series.rows(~is_held), series.rows(is_held)


def ours(seen: Series, held: Series) -> Measured:
    seconds, fit = timed(lambda: loeve.fpca(loeve.Curves(*seen), n_threads=1), SECONDS_FOR_TIMING)
    band = fit.predict_at(loeve.Curves(*seen), held.id, held.time, noise=True)
    coverage = np.mean(covers(band, held.value))
    return Measured(seconds, rmse(band.value, held.value), coverage, fit.n_iterations, fit.converged)


def peer(seen: Series, held: Series) -> Measured:
    from fdatools import BSpline
    from fdatools.sparse import PACE

    start = seen.time.min()
    length = np.ptp(seen.time)
    times = seen.by_subject((seen.time - start) / length)
    values = seen.by_subject(seen.value)
    basis = BSpline(domain=(0.0, 1.0), n_basis=min(PEER_SPLINES, len(np.unique(seen.time)) - 1))
    estimator = PACE(PEER_COMPONENTS, basis=basis, lam_mean=PEER_PENALTY, lam_cov=PEER_PENALTY)
    with warnings.catch_warnings(action="ignore"):
        seconds, fit = timed(lambda: estimator.fit(values, t=times), SECONDS_FOR_TIMING)
    at = (held.time - start) / length
    predicted = np.ravel(fit.mean_fd(at)) + np.sum(fit.harmonics(at) * fit.scores[held.id], axis=1)
    return Measured(seconds, rmse(predicted, held.value))


def all_of_ours() -> dict[str, Measured]:
    return {name: ours(*split(load())) for name, load in SERIES.items()}


def baseline() -> dict[str, Measured]:
    """Return nothing unless BASELINE_PYTHON is set."""
    if "BASELINE_PYTHON" not in os.environ:
        return {}
    measured = in_new_process("real_suite.all_of_ours", python=os.environ["BASELINE_PYTHON"])
    return {name: Measured(*fields) for name, fields in measured.items()}


def suite() -> str:
    earlier = baseline()
    rows = []
    ratios = {}
    for name, load in SERIES.items():
        series = load()
        seen, held = split(series)
        own = ours(seen, held)
        other = peer(seen, held)
        dots = rmse(join_the_dots(*series, series.held_out()), held.value)
        ratios[name] = [other.seconds / own.seconds, own.error / other.error, own.error / dots]
        if earlier:
            ratios[name] += [earlier[name].seconds / own.seconds, own.error / earlier[name].error]
        label = f"{name} †" if name in RESERVED else name
        passes = str(own.n_passes) if own.converged else f"{own.n_passes} ‡"
        sizes = [f"{seen.id[-1] + 1:,}", f"{len(held.id):,}"]
        rows.append([label, *sizes, own.seconds, passes, own.coverage, *ratios[name]])
    for label, names in {"geometric mean, development": DEVELOPMENT, "geometric mean, reserved †": RESERVED}.items():
        columns = np.transpose([ratios[name] for name in names])
        rows.append([label, *[""] * 5, *map(geometric_mean, columns)])
    header = ["series", "subjects", "held out", "seconds", "passes", "95% bands cover"]
    header += ["times faster than fdatools", "RMSE over fdatools'", "RMSE over joining the dots"]
    return table(header + ["times faster than the baseline", "RMSE over the baseline's"] * bool(earlier), rows)
