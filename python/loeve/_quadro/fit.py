"""QUADRO: the sparse quadratic projection that best separates two elliptical classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers, flag, one_of, real_number, thread_count, whole_number
from .._base.folds import N_FOLDS, dealt
from .._base.frozen import Columns
from .._base.messages import ConvergenceWarning, InputError, InputTypeError, Option, Row, warn
from .._base.progress import Progress
from .._data.columns import items, read_column
from .._data.ids import number_cells
from .._engine import engine
from .moments import KINDS, Sample
from .result import Quadro
from .robust import read_sample

MAX_TERMS = 5000
_FEWEST_FOLDS = 3
_SHARES = np.geomspace(0.98, 0.01, 20)
# Penalty weights, relative to a square's. A product of two independent features has half a square's variance.
_LINEAR_WEIGHTS = [0.25, 0.5, 1.0, 2.0]
_CROSS_WEIGHT = 0.5**0.5


def quadro(
    X: Any,
    y: Any,
    *,
    strength: Any = None,
    moments: str = "auto",
    kurtosis: float | None = None,
    shrink: bool = True,
    scale: bool = True,
    max_terms: int = 150,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> Quadro:
    """Find the sparse quadratic ``Q(x) = x'Wx - 2 u'x`` with the largest Rayleigh quotient between two classes.

    It minimises ``L + lam1 sum|W_ij| + lam2 sum|u_j|``, where L is the pooled variance of Q over the first class's
    share, subject to Q's class means differing by 1. The threshold minimises the normal approximation of the error.

    Parameters
    ----------
    X : (n, d), a matrix or a frame
    y : (n,), with two distinct labels
    strength
        (lam1, lam2), or one number for both. The default is tuned by stratified five-fold cross-validation, and
        then penalises the off-diagonal entries of W by lam1 / sqrt(2).
    moments
        "sample"; "t", which gives far rows less weight; or "catoni", the paper's `robust_covariance`. "auto" lets
        cross-validation choose between the first two, and with a given `strength` is "sample".
    kurtosis
        The elliptical law's: 0 for Gaussian classes, and 2 / (v - 4) for t with v degrees. The default estimates it.
    shrink
        Whether to shrink each class's correlations toward zero, by an amount chosen from the data.
    scale
        Whether to standardise the features first, so that their origins and units do not matter.
    max_terms
        Tuning stops where a path passes this many terms.
    n_threads, progress
        As in `fpca`.

    References
    ----------
    Fan, Ke, Liu and Xia (2015). QUADRO: a supervised dimension reduction method via Rayleigh quotient optimization.
    Annals of Statistics 43, 1498-1534.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 10))
    >>> X[:100, 3] *= 4
    >>> next(iter(loeve.quadro(X, ["wide"] * 100 + ["narrow"] * 100).terms))
    'x3^2'
    """
    x, names = read_sample(X)
    threads = thread_count(n_threads)
    labels, is_second = _read_labels(y, len(x), _FEWEST_FOLDS if strength is None else 2)
    moments = one_of(moments, "moments", ("auto", *KINDS))
    kurtosis = None if kurtosis is None else real_number(kurtosis, "kurtosis")
    if kurtosis is not None and kurtosis < 0:
        raise InputError(Option("kurtosis"), f" must not be negative, but is {kurtosis}.")
    max_terms = whole_number(max_terms, "max_terms")
    if max_terms > MAX_TERMS:
        raise InputError(Option("max_terms"), f" must be at most {MAX_TERMS}, not {max_terms}.")
    kinds = ["sample", "t"] if moments == "auto" else [moments]
    shrink = flag(shrink, "shrink")
    scale = flag(scale, "scale")

    def sample_of(rows: Any) -> Sample:
        return Sample(x[rows], is_second[rows], kurtosis, shrink, scale)

    tuning: Columns = {}
    with Progress("quadro", progress) as bar:
        if strength is None:
            tuning = _cross_validate(x, is_second, sample_of, kinds, max_terms, threads, bar)
            which, weighting, step = np.unravel_index(
                tuning["chosen"].argmax(), (len(kinds), len(_LINEAR_WEIGHTS), len(_SHARES))
            )
            kind = kinds[which]
            linear_weight = _LINEAR_WEIGHTS[weighting]
        else:
            quadratic_strength, linear_strength = _two_strengths(strength)
            kind = kinds[0]
            linear_weight = linear_strength / (2 * quadratic_strength)
        standardised = sample_of(slice(None)).standardised(kind, threads)
        if strength is None:
            projection = engine.quadro_at_share(
                standardised.classes, linear_weight, _CROSS_WEIGHT, _SHARES[: step + 1], max_terms
            )
        else:
            projection = engine.quadro_at_strength(
                standardised.classes, linear_weight, 1, quadratic_strength, MAX_TERMS
            )

    if not len(projection["coefficients"]):
        raise InputError("The classes have the same means and covariances, or every feature is constant.")
    if len(projection["coefficients"]) > MAX_TERMS:
        raise InputError(
            f"So weak a penalty needs more than {MAX_TERMS} terms. Raise ", Option("strength"), "=, or leave it out."
        )
    if not projection["converged"]:
        warn(
            f"quadro did not converge in {projection['n_iterations']} sweeps, and may be inexact.",
            category=ConvergenceWarning,
        )
    return Quadro(
        classes=labels,
        rayleigh_quotient=projection["rayleigh_quotient"],
        strength=(projection["strength"], 2 * linear_weight * projection["strength"]),
        moments=kind,
        kurtosis=float(standardised.classes["kurtosis"]),
        tuning=tuning,
        converged=projection["converged"],
        n_iterations=projection["n_iterations"],
        feature_names=names,
        _centre=standardised.centre,
        _factors=standardised.factors,
        _first=projection["first"],
        _second=projection["second"],
        _coefficients=projection["coefficients"],
        _threshold=projection["threshold"],
    )


def _read_labels(y: Any, n: int, least: int) -> tuple[tuple[Any, ...], NDArray[np.bool_]]:
    distinct, which = number_cells(read_column(y, "y"))
    labels = tuple(
        label.item() if isinstance(label, np.number | np.bool_) else label for label in items(distinct.values)
    )
    if len(which) != n:
        raise InputError(f"X has {n} rows, but y has {len(which)}.")
    if (which < 0).any():
        raise InputError("y is missing", Row(int(np.argmax(which < 0))), ".")
    if len(labels) != 2:
        raise InputError(f"QUADRO separates two classes, but y has {len(labels)}: {list(labels[:5])}.")
    if not all(isinstance(label, str | int | float) for label in labels):
        raise InputTypeError(f"The labels must be text, numbers or booleans, not {labels}.")
    counts = np.bincount(which)
    if counts.min() < least:
        remedy = " to cross-validate. Give strength= to fit without that" if least == _FEWEST_FOLDS else ""
        raise InputError(f"Class {labels[counts.argmin()]!r} has {counts.min()} rows, and needs {least}{remedy}.")
    return labels, which == 1


def _two_strengths(strength: Any) -> tuple[float, float]:
    given = [real_number(value, "strength") for value in ([strength] if np.isscalar(strength) else strength)]
    if len(given) not in (1, 2) or min(given) <= 0:
        raise InputError(Option("strength"), f" must be one positive number or two, not {strength!r}.")
    return given[0], given[-1]


def _stratified_folds(x: Floats, is_second: NDArray[np.bool_]) -> Integers:
    """Deal each class's rows by their distance from the mean, which neither their order nor the units affect."""
    squares = (x - x[0] - np.mean(x - x[0], axis=0)) ** 2
    sums = squares.sum(axis=0)
    order = np.lexsort((squares @ (1 / np.where(sums > 0, sums, np.inf)), is_second))
    return dealt(order, min(N_FOLDS, np.bincount(is_second).min()))


def _cross_validate(
    x: Floats,
    is_second: NDArray[np.bool_],
    sample_of: Callable[[Any], Sample],
    kinds: list[str],
    max_terms: int,
    n_threads: int,
    progress: Progress,
) -> Columns:
    """Score every setting on held-out rows, with everything estimated again in each fold."""
    folds = _stratified_folds(x, is_second)
    decisions = np.empty((len(x), len(kinds), len(_LINEAR_WEIGHTS) * len(_SHARES)))
    n_folds = folds.max() + 1
    for fold in range(n_folds):
        sample = sample_of(folds != fold)
        for place, kind in enumerate(kinds):
            progress.update((fold + place / len(kinds)) / n_folds)
            standardised = sample.standardised(kind, n_threads)
            held_out = standardised.rows(x[folds == fold])
            decisions[folds == fold, place] = engine.quadro_decisions(
                standardised.classes, _LINEAR_WEIGHTS, _CROSS_WEIGHT, _SHARES, max_terms, held_out, n_threads
            )
    columns = decisions.reshape(len(x), -1)
    criterion = engine.quadro_errors(columns, is_second.astype(float))
    t_weighted, linear_weight, share = np.meshgrid(
        [kind == "t" for kind in kinds], _LINEAR_WEIGHTS, _SHARES, indexing="ij"
    )
    return {
        "t_weighted": t_weighted.ravel(),
        "linear_weight": linear_weight.ravel(),
        "share": share.ravel(),
        "criterion": criterion,
        "error": np.mean((columns > 0) != is_second[:, None], axis=0),
        "chosen": np.arange(len(criterion)) == np.argmax(criterion <= criterion.min() + 1e-9),
    }
