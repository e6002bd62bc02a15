"""The bootstrap: refits a model to resampled subjects."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Floats, check_output_size, share, thread_count, whole_number
from .._base.foreign import as_data, as_option
from .._base.messages import InputError, Option
from .._base.progress import Progress
from .._data.terms import apply_coding
from .._estimation.estimator import Estimate
from .._estimation.training import Training
from .._model.model import Marker, Model
from .._model.process import Process
from .._model.response import linked
from .._model.splines import Splines
from .bootstrap import Bootstrap, MarkerDraws
from .fit import Fit, estimator_of, model_of

_FEWEST_RESAMPLES = 10
_MOST_RESAMPLES = 100_000
_FEWEST_SUBJECTS = 5
# Smaller data are refitted side by side. Larger ones share their threads within a refit, which Ctrl-C can stop.
_MOST_ROWS_SIDE_BY_SIDE = 30_000


class _Draw(NamedTuple):
    """Of one marker, as in `MarkerDraws`."""

    mean: Floats
    eigenfunctions: Floats
    expected: Floats
    effects: Floats
    variances: Floats


def resample(
    fit: Fit,
    curves: Any,
    covariates: Any,
    sample_weight: Any,
    level: float,
    n_resamples: int,
    seed: Any,
    n_threads: int | None,
    progress: bool | None,
) -> Bootstrap:
    model = model_of(fit)
    estimator = estimator_of(fit)
    count = fit.n_components
    if estimator.needs_weights != (as_data(sample_weight) is not None):
        problem = "had them, so pass " if estimator.needs_weights else "had none, so leave out "
        raise InputError(f"The bootstrap needs the training weights. The fit {problem}", Option("sample_weight"), ".")
    level = share(level, "level")
    n_resamples = whole_number(n_resamples, "n_resamples", _FEWEST_RESAMPLES)
    if n_resamples > _MOST_RESAMPLES:
        raise InputError(Option("n_resamples"), f" must be at most {_MOST_RESAMPLES:,}, not {n_resamples:,}.")
    check_output_size(n_resamples, model.joint.splines.size, count, remedy="Keep fewer components, or resample less.")
    threads = thread_count(n_threads)
    training = _training_again(model, curves, covariates, sample_weight, threads)
    subjects = np.flatnonzero(training.has_data)
    refit = estimator.refitter(training, model)
    is_side_by_side = sum(marker.n_observations for marker in model.markers) <= _MOST_ROWS_SIDE_BY_SIDE

    def draw(rng: np.random.Generator) -> tuple[Floats, list[_Draw]]:
        try:
            estimates = refit(rng.choice(subjects, len(subjects)), 1 if is_side_by_side else threads)
        except ValueError as error:
            raise InputError(f"There are too few data to resample. One refit failed: {error}") from None
        return _in_terms_of(model, estimates, count)

    draws = [_in_terms_of(model, model.markers, count)]
    pool = ThreadPoolExecutor(threads)
    try:
        with Progress("bootstrap", progress) as bar:
            generators = np.random.default_rng(as_option(seed)).spawn(n_resamples)
            for each in pool.map(draw, generators) if is_side_by_side else map(draw, generators):
                draws.append(each)
                bar.update(len(draws) / (n_resamples + 1))
    finally:
        pool.shutdown(cancel_futures=True)

    eigenvalues, by_draw = zip(*draws, strict=True)
    markers = []
    for marker, own in zip(model.markers, zip(*by_draw, strict=True), strict=True):
        process = marker.process
        parts = _Draw(*(np.stack(part, axis=-1) for part in zip(*own, strict=True)))
        described = marker.name, marker.names, marker.domain, process.mean_splines, process.splines
        expected = parts.expected if process.family.has_link else None
        markers.append(
            MarkerDraws(
                *described, parts.mean, parts.eigenfunctions, process.family, expected, parts.effects, parts.variances
            )
        )
    stacked = np.stack(eigenvalues, axis=-1)
    return Bootstrap(level, training.n_subjects, stacked, tuple(markers), model.is_joint, model.measure, fit)


def _training_again(model: Model, curves: Any, covariates: Any, sample_weight: Any, n_threads: int) -> Training:
    """Check that these are the model's training data."""
    given = dict(model.curves_by_name(curves))
    for marker in model.markers:
        own = given.get(marker.name)
        if own is None or (own.n_observations, own.has_data.sum()) != (marker.n_observations, marker.n_subjects):
            of = f" of {marker.name!r}" * model.is_joint
            sizes = f"{marker.n_subjects} subjects and {marker.n_observations} values"
            raise InputError(f"bootstrap needs the training curves{of}, which had {sizes}.")
        if marker.n_subjects < _FEWEST_SUBJECTS:
            raise InputError(f"bootstrap needs {_FEWEST_SUBJECTS} subjects, and there are {marker.n_subjects}.")
        within = marker.domain.within(own)
        replace(marker, effects=None).adjusted_rows(within, np.empty(0))  # which refuses another marker
        # Covariates that change are matched before the times are folded.
        given[marker.name] = own.read_as(marker.domain.axis) if marker.domain.is_periodic else within
    ordered = {name: given[name] for name in model.names}
    has_data = np.any([own.has_data for own in ordered.values()], axis=0)
    apply_coding(model.covariates, as_data(covariates), ordered[model.names[0]], has_data)  # for its checks
    wanted = [covariate.name for covariate in model.covariates]
    first = model.markers[0].domain
    domains = {marker.name: marker.domain.seen_from(ordered[marker.name]) for marker in model.markers}
    if model.is_joint:
        training = Training.of_markers(ordered, domains, n_threads)
    else:
        training = Training.of(ordered[model.names[0]], domains[model.names[0]], n_threads)
    families = {marker.name: marker.process.family.name for marker in model.markers}
    training = training.with_families(families if model.is_joint else families[model.names[0]])
    training = training.with_weights(sample_weight).with_covariates(covariates, wanted)
    return training.with_period(first.length if first.is_periodic else None).screened(
        model.markers[0].screening is not None
    )


def _in_terms_of(model: Model, others: Sequence[Estimate | Marker], count: int) -> tuple[Floats, list[_Draw]]:
    """Return the others' eigenvalues, and their parts in the model's splines and with the model's signs."""
    n_found = min(count, others[0].process.rank)
    eigenvalues = np.zeros(count)
    eigenvalues[:n_found] = others[0].process.eigenvalues[:n_found]
    pairs = list(zip(model.joint.processes, others, strict=True))
    blocks = [
        own.splines.carried(other.process.eigenfunctions[:, :n_found], other.process.splines) for own, other in pairs
    ]
    functions = np.pad(np.vstack(blocks), ((0, 0), (0, count - n_found)))
    signs = np.where(model.joint.score_coordinates(count, functions).diagonal() < 0, -1, 1)
    draws = []
    for (own, other), block in zip(pairs, model.joint.splines.split(functions * signs), strict=True):
        process = other.process
        known = np.c_[process.mean, other.effects.coefficients] if other.effects else process.mean[:, None]
        known = own.mean_splines.carried(known, process.mean_splines)
        expected = _linked_mean(process, own.mean_splines) if own.family.has_link else known[:, 0]
        draws.append(
            _Draw(known[:, 0], block, expected, known[:, 1:], np.r_[process.noise_variance, process.family.thresholds])
        )
    return eigenvalues, draws


def _linked_mean(process: Process, splines: Splines) -> Floats:
    u = splines.points_with(process.mean_splines)
    mean = process.expected_at(u, process.mean_at(u))
    return splines.fit(u, linked(process.family, mean))
