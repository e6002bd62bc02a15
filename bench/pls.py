"""loeve.pls in Singer and others' simulation, and beside the fastest other packages."""

import contextlib
import io
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np

import loeve
from support import pls_twin

from .harness import on_all_cores, save_chart, table, timed

SIZES = (250, 500, 1000, 2000)
PLAIN = loeve.ARIMA()
SHAPES = [(200, 1000), (10_000, 500), (100_000, 200)]


def scaled_errors(case):
    rows, n = case
    errors = []
    for run in range(500):
        x, y, truth, _ = pls_twin.simulate(n, rows, np.random.default_rng([9, n, run]))
        fits = (loeve.pls(x, y, n_components=1, dependence=model, n_threads=1) for model in (PLAIN, "auto"))
        errors.append([n * np.sum((fit.coef - truth) ** 2) for fit in fits])
    return np.mean(errors, axis=0)


def figure_s1():
    results = np.reshape(
        on_all_cores(scaled_errors, [(rows, n) for rows in pls_twin.FILTERS for n in SIZES]), (3, -1, 2)
    )
    figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    lines = []
    for rows, errors, colour in zip(pls_twin.FILTERS, results, ["0.4", "C0", "C3"], strict=True):
        for name, column, style in [("plain", errors[:, 0], "o--"), ("auto", errors[:, 1], "s-")]:
            ax.loglog(SIZES, column, style, color=colour, markersize=4, label=f"{rows}, {name}")
            lines.append([f"{rows}, {name}", *column])
    ax.set(xlabel="rows, n", ylabel="n x mean squared error", xticks=SIZES, xticklabels=SIZES)
    ax.minorticks_off()
    figure.legend(loc="outside right center", frameon=False)
    save_chart(figure, "pls-dependence")
    return table(["rows, fit", *(f"n = {n}" for n in SIZES)], lines)


def risks(rows):
    found = []
    for run in range(200):
        x, y, truth, covariance = pls_twin.simulate(500, rows, np.random.default_rng([10, run]), n_latent=5)
        fits = [
            loeve.pls(x, y, max_components=10, dependence=model, select=rule, n_threads=1)
            for model, rule in [(PLAIN, "cv"), ("auto", "cv"), ("auto", "discrepancy")]
        ]
        errors = np.r_[[fit.coef for fit in fits], fits[2].coef_path] - truth
        risk = np.sum(errors @ covariance * errors, axis=1)
        found.append([*risk[:3], risk[3:].min()])
    mean = np.mean(found, axis=0)
    return [rows, *mean, mean[2] / mean[3]]


def stopping():
    header = ["rows", "plain, CV", "auto, CV", "auto, discrepancy", "best size", "discrepancy / best"]
    return table(header, on_all_cores(risks, pls_twin.FILTERS))


def spectra(n, p):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(n, 30)) / np.arange(1, 31)
    return latent @ rng.normal(size=(30, p)) + 0.1 * rng.normal(size=(n, p)) + 3, latent.sum(axis=1) + 0.1 * rng.normal(
        size=n
    )


def peak_share(function, x):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / x.nbytes


def fits_at(shape):
    from ikpls.numpy import PLS
    from sklearn.cross_decomposition import PLSRegression

    x, y = spectra(*shape)
    programs = {
        "loeve": lambda: loeve.pls(x, y, n_components=20, n_threads=1).coef,
        "ikpls 1": lambda: PLS(1, scale_X=False, scale_Y=False).fit(x, y, 20).B[-1, :, 0],
        "ikpls 2": lambda: PLS(2, scale_X=False, scale_Y=False).fit(x, y, 20).B[-1, :, 0],
        "scikit-learn": lambda: PLSRegression(20, scale=False).fit(x, y).coef_[0],
        "NumPy twin": lambda: pls_twin.coef_path(x, y, 20)[-1],
    }
    seconds, coefficients = zip(*(timed(program, 1) for program in programs.values()), strict=True)
    error = np.abs(coefficients[0] - coefficients[-1]).max() / np.abs(coefficients[-1]).max()
    return [
        " x ".join(map(str, shape)),
        *1000 * np.array(seconds),
        min(seconds[1:]) / seconds[0],
        f"{error:.0e}",
        peak_share(programs["loeve"], x),
    ]


def validation_at(shape):
    from ikpls.fast_cross_validation.numpy import PLS

    (x, y), folds = spectra(*shape), np.arange(shape[0]) % 10

    def peer(algorithm):
        with contextlib.redirect_stdout(io.StringIO()):
            squares = PLS(algorithm, scale_X=False, scale_Y=False).cross_validate(
                x,
                y,
                20,
                folds,
                lambda truth, predicted: np.sum((predicted - truth) ** 2, axis=(1, 2)),
                n_jobs=1,
                verbose=0,
            )
        return np.sqrt(sum(squares.values()) / len(y))

    def ours():
        return loeve.pls(x, y, folds=folds, n_threads=1).rmsecv[1:]

    (seconds, rmsecv), (theirs, expected) = (
        timed(ours, 1),
        min((timed(lambda a=a: peer(a), 1) for a in (1, 2)), key=lambda r: r[0]),
    )
    return [
        " x ".join(map(str, shape)),
        1000 * seconds,
        1000 * theirs,
        theirs / seconds,
        f"{np.abs(rmsecv / expected - 1).max():.0e}",
        peak_share(ours, x),
    ]


def speed():
    one = [
        "one fit, ms",
        "loeve",
        "ikpls 1",
        "ikpls 2",
        "scikit-learn",
        "NumPy twin",
        "fastest other / loeve",
        "difference from the twin",
        "peak memory / X",
    ]
    ten = ["10-fold CV, ms", "loeve", "ikpls, best algorithm", "ratio", "difference in RMSE", "peak memory / X"]
    return table(one, map(fits_at, SHAPES)) + "\n\n" + table(ten, map(validation_at, SHAPES))
