"""How accurate loeve.fpca is, on simulated and on real data."""

import warnings

import numpy as np
from statsmodels.regression.mixed_linear_model import MixedLM

import loeve
from support import real_data
from support.real_data import rmse
from support.simulation import CELLS, GRID, simulate

from .harness import geometric_mean, on_all_cores, table
from .reference_fpca import likelihood_fpca

RUNS = 60
FORECAST_SETS = ["PBC log bilirubin", "PBC bilirubin", "ChickWeight", "Milk", "Sitka"]
FOLD_DRAWS = 10


def covers(band, truth):
    return (band.lower <= truth) & (truth <= band.upper)


def simulated_cell(cell, runs=RUNS):
    results = []
    for run in range(runs):
        sample, new = simulate(*cell, seed=[2, run, *cell]), simulate(cell[0], 100, (1, 7), seed=[3, run, *cell])
        fit = loeve.fpca(loeve.Curves(*sample.columns), domain=(0, 1), n_threads=1)
        coverage = covers(fit.predict(loeve.Curves(*new.columns), GRID, n_threads=1), new.curves_at(GRID)).mean()
        errors = 1000 * sample.covariance_error(fit.covariance(GRID)), 1000 * sample.oracle_error()
        results.append([*errors, fit.noise_variance / 0.01, coverage, fit.converged])
    error, oracle, noise, coverage, converged = np.mean(results, axis=0)
    return [", ".join(map(str, cell)), error, oracle, error / oracle, noise, coverage, f"{converged * runs:.0f}/{runs}"]


def simulation():
    rows = on_all_cores(simulated_cell, CELLS)
    rows.append(["geometric mean", *(geometric_mean([row[j] for row in rows]) for j in range(1, 6)), ""])
    rows += [simulated_cell((rank, 20000, 10), runs=3) for rank in (2, 4, 10)]
    header = ["L, n, m", "error", "oracle", "ratio", "noise variance / true", "95% bands cover", "converged"]
    return table(header, rows)


def held_out_values(names):
    rows, covered = [], []
    for name in names:
        ids, time, value = real_data.load(name)
        held = real_data.held_out(ids, time)
        curves = loeve.Curves(ids, time, np.where(held, np.nan, value))
        fit = loeve.fpca(curves)
        band = fit.predict_at(curves, ids[held], time[held], noise=True)
        ours, dots = rmse(band.value, value[held]), rmse(real_data.join_the_dots(ids, time, value, held), value[held])
        covered.extend(inside := covers(band, value[held]))
        rows.append([name, held.sum(), ours, dots, ours / dots, inside.mean(), "yes" if fit.converged else "no"])
    rows.append(["overall", len(covered), "", "", geometric_mean([row[4] for row in rows]), np.mean(covered), ""])
    return table(["data", "held out", "RMSE", "joining the dots", "ratio", "95% bands cover", "converged"], rows)


def design_sets():
    return held_out_values(real_data.DESIGN_SETS)


def other_sets():
    return held_out_values(real_data.OTHER_SETS)


def mixed_model_forecast(ids, time, value, training, targets):
    """A random intercept and slope, fitted by REML."""
    x = np.c_[np.ones(len(time)), time / np.ptp(time)]
    with warnings.catch_warnings(action="ignore"):
        fit = MixedLM(value[training], x[training], ids[training], x[training]).fit()
    fixed, random, forecasts = np.asarray(fit.fe_params), np.asarray(fit.cov_re), []
    for row in np.flatnonzero(targets):
        own = (ids == ids[row]) & ~targets
        weights = np.linalg.solve(
            x[own] @ random @ x[own].T + fit.scale * np.eye(own.sum()), value[own] - x[own] @ fixed
        )
        forecasts.append(x[row] @ (fixed + random @ x[own].T @ weights))
    return forecasts


def reference_forecast(ids, time, value, training, targets):
    """Return the NumPy reference's errors, and whether its 95% bands cover."""
    fit, errors, sds = likelihood_fpca(ids[training], time[training], value[training], (time.min(), time.max())), [], []
    for row in np.flatnonzero(targets):
        own = (ids == ids[row]) & ~targets
        mean, variance = fit.predict(time[own], value[own], time[[row]])
        errors.append(mean[0] - value[row])
        sds.append(np.sqrt(variance[0] + fit.noise_variance))
    return errors, np.abs(errors) < 1.96 * np.array(sds)


def forecast_set(name):
    ids, time, value = real_data.load(name)
    last = real_data.last_visits(ids)
    curves, history = loeve.Curves(ids, time, value), loeve.Curves(ids, time, np.where(last, np.nan, value))
    ours, mixed, covered, converged, reference, reference_covered = [], [], [], [], [], []
    for draw in range(FOLD_DRAWS):
        folds = np.random.default_rng(draw).permutation(len(curves)) % 5
        for fold in range(5):
            fit = loeve.fpca(curves.select(curves.ids[folds != fold]), domain=(time.min(), time.max()), n_threads=1)
            targets = last & (folds[ids] == fold)
            band = fit.predict_at(history, ids[targets], time[targets], noise=True)
            ours.extend(band.value - value[targets])
            mixed.extend(mixed_model_forecast(ids, time, value, folds[ids] != fold, targets) - value[targets])
            covered.extend(covers(band, value[targets]))
            converged.append(fit.converged)
            errors, inside = reference_forecast(ids, time, value, folds[ids] != fold, targets)
            reference.extend(errors)
            reference_covered.extend(inside)
    carried = rmse(value[np.roll(last, -1)], value[last])
    return [
        name,
        rmse(np.array(ours), 0),
        carried,
        rmse(np.array(mixed), 0),
        rmse(np.array(reference), 0),
        np.mean(covered),
        np.mean(reference_covered),
        f"{sum(converged)}/{len(converged)}",
    ]


def forecasts():
    header = [
        "data",
        "RMSE",
        "last value",
        "mixed model",
        "reference",
        "95% bands cover",
        "the reference's",
        "converged",
    ]
    return table(header, on_all_cores(forecast_set, FORECAST_SETS))
