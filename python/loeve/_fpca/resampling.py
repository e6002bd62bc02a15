"""Refits any FPCA to subjects drawn with replacement."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .._checks import Floats, Integers, check_output_size, share, whole_number
from .._data.covariates import apply_covariates
from .._data.curves import Curves, as_curves
from .._messages import InputError, Option
from .._progress import Progress
from .._spline import Splines
from .bootstrap import Bootstrap
from .default import find
from .effects import Design
from .few_times import METHOD, VisitMoments
from .model import Model
from .pace import estimate_local_linear
from .parts import Local, Part
from .result import FPCA
from .rkhs import estimate_rkhs
from .surface import Smoothing
from .training import Training

_FEWEST_SUBJECTS, _FEWEST_RESAMPLES, _MOST_RESAMPLES = 5, 10, 100_000
# Smaller data are refitted side by side. Larger ones share their threads within a refit, which Ctrl-C can stop.
_MOST_ROWS_SIDE_BY_SIDE = 30_000
_QUIET = Progress("", False)
Refit = Callable[[Integers, int], Model]


def resample(
    fit: FPCA,
    curves: Curves,
    covariates: Any,
    level: float,
    n_resamples: int,
    seed: Any,
    n_threads: int | None,
    progress: bool | None,
) -> Bootstrap:
    level, count, model = share(level, "level"), fit.n_components, fit._model
    if whole_number(n_resamples, "n_resamples", _FEWEST_RESAMPLES) > _MOST_RESAMPLES:
        raise InputError(Option("n_resamples"), f" must be at most {_MOST_RESAMPLES:,}, not {n_resamples:,}.")
    check_output_size(n_resamples, model.splines.size, count, remedy="Keep fewer components, or resample less.")
    if (as_curves(curves).n_observations, int(curves._has_data.sum())) != (fit.n_observations, fit.n_subjects):
        raise InputError(
            f"bootstrap needs the training curves, which had {fit.n_subjects} subjects and {fit.n_observations} values."
        )
    if fit.n_subjects < _FEWEST_SUBJECTS:
        raise InputError(f"bootstrap needs {_FEWEST_SUBJECTS} subjects, and there are {fit.n_subjects}.")
    training, subjects = Training(curves, None, 1, fit.domain, n_threads), np.flatnonzero(curves._has_data)
    refit, side_by_side = _refitter(fit, training, covariates), curves.n_observations <= _MOST_ROWS_SIDE_BY_SIDE

    def draw(rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        try:
            other = refit(rng.choice(subjects, len(subjects)), 1 if side_by_side else training.n_threads)
        except ValueError as error:
            raise InputError(f"There are too few data to resample. One refit failed: {error}") from None
        return _in_terms_of(model, other, count)

    draws, pool = [_in_terms_of(model, model, count)], ThreadPoolExecutor(training.n_threads)
    try:
        with Progress("bootstrap", progress) as bar:
            generators = np.random.default_rng(seed).spawn(n_resamples)
            for found in pool.map(draw, generators) if side_by_side else map(draw, generators):
                draws.append(found)
                bar.update(len(draws) / (n_resamples + 1))
    finally:
        pool.shutdown(cancel_futures=True)
    parts = (np.stack(part, axis=-1) for part in zip(*draws, strict=True))
    return Bootstrap(level, fit.n_subjects, fit._domain, fit._names, model.mean_splines, model.splines, *parts)


def _refitter(fit: FPCA, training: Training, covariates: Any) -> Refit:
    """The smoothers keep their tuning, since a subject's copies would fall into several folds."""
    details, options, design, matrix = fit.details, fit._options, None, None
    if fit._effects or covariates is not None:
        known = fit._known_effects.covariates
        apply_covariates(known, covariates, training.curves, training.curves._has_data)  # for its checks
        design, matrix = Design.learn(covariates, training.curves, [covariate.name for covariate in known])

    def afresh(chosen: Integers, n_threads: int) -> Model:
        again = training.resampled(chosen, n_threads)
        if "strength" in details:
            tuning = details["trace_share"], options["psd"], details["strength"]
            mean = fit.mean if options["knows_mean"] else None
            return estimate_rkhs(again, *tuning, mean, _QUIET, options.get("mean_penalty")).model
        if "mean_bandwidth" in details:
            smoothing = Smoothing.again(training.domain, details, options)
            return estimate_local_linear(again, smoothing, options["by_subject"], None, _QUIET).model
        moments = VisitMoments.of(again.argument, again.census) if fit.method == METHOD else None
        plain = moments and moments.estimate(*again.standardisation)
        return (plain or find(again, fit.robust, _QUIET).estimate).model

    is_default = not details and fit.method != METHOD
    if not (likelihood := find(training, fit.robust, _QUIET, design, matrix).likelihood if is_default else None):
        return afresh

    def warm(chosen: Integers, n_threads: int) -> Model:
        part = likelihood.parts.total(Part.subjects, chosen)
        return likelihood.resumed(Local(Part(part.ids, part.columns, part.covariates, n_threads))).estimate().model

    return warm


def _in_terms_of(model: Model, other: Model, count: int) -> tuple[Floats, Floats, Floats]:
    """Return the other's mean and eigenpairs in the model's splines, with the model's signs."""
    values, functions, found = np.zeros(count), np.zeros((model.splines.size, count)), min(count, other.rank)
    values[:found] = other.eigenvalues[:found]
    functions[:, :found] = _carried(other.eigenfunctions[:, :found], other.splines, model.splines)
    mine, theirs = (model.splines.to_orthonormal(each) for each in (model.eigenfunctions[:, :count], functions))
    signs = np.where(np.sum(mine * theirs, axis=0) < 0, -1, 1)
    return _carried(other.mean, other.mean_splines, model.mean_splines), values, functions * signs


def _carried(coefficients: Floats, source: Splines, target: Splines) -> Floats:
    if source.degree == target.degree and np.array_equal(source.knots, target.knots):
        return coefficients
    u = source.points_with(target)
    return target.fit(u, source.values(u, coefficients))
