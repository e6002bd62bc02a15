"""loeve.quadro beside the published table, glmnet and pcaPP."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import RepeatedStratifiedKFold

import loeve
from support.quadro_models import MODELS, draw

from .harness import in_new_process, in_r, on_all_cores, peak_megabytes, table, timed

# Appendix C of Fan and others' supplement: QUADRO, and sparse logistic regression on quadratic features.
PUBLISHED = [0.179, 0.162, 0.144, 0.109, 0.136, 0.161, 0.130]
PUBLISHED_LASSO = [0.235, 0.214, 0.224, 0.164, 0.167, 0.184, 0.152]
RUNS = 100

LASSO = """
suppressMessages(library(glmnet)); set.seed(1)
expand <- function(x) { at <- which(upper.tri(diag(ncol(x)), TRUE), TRUE); cbind(x, x[, at[, 1]] * x[, at[, 2]]) }
labels <- function(x) rep(0:1, each = nrow(x) / 2)
tuned <- function(features) cv.glmnet(features, labels(features), family = "binomial", nfolds = 5)
test_error <- function(fit, features) mean((predict(fit, features, s = "lambda.min") > 0) != labels(features))
"""


def one_model(model):
    rng = np.random.default_rng([14, MODELS.index(model)])
    samples, tests = ([draw(model, n, rng) for _ in range(RUNS)] for n in (50, 500))
    errors = [
        np.mean(loeve.quadro(*sample, n_threads=1).predict(x) != y)
        for sample, (x, y) in zip(samples, tests, strict=True)
    ]
    script = f"""one <- function(k) test_error(tuned(expand(x[100 * k - 99:0, ])), expand(test[1000 * k - 999:0, ]))
    cat(mean(sapply(seq_len({RUNS}), one)))"""
    x, test = (np.concatenate([x for x, _ in part]) for part in (samples, tests))
    return np.mean(errors), np.std(errors), in_r(LASSO + script, x=x, test=test)[0]


def models():
    ours, spread, lasso = np.transpose(on_all_cores(one_model, MODELS))
    rows = [
        ("loeve", ours),
        ("its standard deviation", spread),
        ("published QUADRO", PUBLISHED),
        ("cv.glmnet", lasso),
        ("published lasso", PUBLISHED_LASSO),
    ]
    x, y = load_breast_cancer(return_X_y=True)
    splits = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0).split(x, y)
    error = np.mean([np.mean(loeve.quadro(x[train], y[train]).predict(x[test]) != y[test]) for train, test in splits])
    lines = [[name, *(f"{value:.3f}" for value in [*values, np.mean(values)])] for name, values in rows]
    return (
        table(["model", *MODELS, "mean"], lines)
        + f"\n\nOn scikit-learn's breast cancer data, in five folds drawn four times, the error is {error:.3f}."
    )


def wide_data():
    rng = np.random.default_rng(0)
    return draw("3", 100, rng, 500), draw("3", 250, rng, 500)


def tuned_fit():
    sample, (x, y) = wide_data()
    seconds, fit = timed(lambda: loeve.quadro(*sample, n_threads=1))
    return seconds, np.mean(fit.predict(x) != y), peak_megabytes()


def speed():
    (x, _), (test, _) = wide_data()
    seconds, error, peak = in_new_process("quadro.tuned_fit")
    script = "features <- expand(x); took <- system.time(fit <- tuned(features))[[3]]\n"
    script += "cat(took, test_error(fit, expand(test)))"
    theirs, their_error = in_r(LASSO + script, x=x, test=test)
    rows = [
        [
            "tuned fit",
            seconds,
            "cv.glmnet",
            theirs,
            theirs / seconds,
            f"test errors {error:.3f} and {their_error:.3f}; loeve's process peaks at {peak:.0f} MB",
        ]
    ]
    for data in (x, *(np.random.default_rng(0).normal(size=(n, 10)) for n in (10**4, 10**5))):
        seconds, tau = timed(lambda d=data: loeve.core.kendall_tau(d, n_threads=1))
        theirs, *expected = in_r(
            "took <- system.time(tau <- pcaPP::cor.fk(x))[[3]]; cat(sprintf('%.17g', c(took, tau)))", x=data
        )
        task = f"Kendall's matrix, {len(data)} x {data.shape[1]}"
        rows.append(
            [
                task,
                seconds,
                "pcaPP::cor.fk",
                theirs,
                theirs / seconds,
                f"largest difference {np.abs(tau.ravel() - expected).max():.0e}",
            ]
        )
    return table(["task", "loeve, seconds", "peer", "peer, seconds", "ratio", "check"], rows)
