"""The bootstrap: refits a model to resampled subjects."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size, share, thread_count, whole_number
from .._base.foreign import as_option
from .._base.messages import InputError, Option
from .._base.progress import Progress
from .._data.covariates import apply_covariates
from .._estimation.estimator import Estimator
from .._estimation.training import Training
from .._model.model import Model
from .._model.process import Process
from .._model.response import linked
from .._model.splines import Splines
from .bootstrap import Bootstrap, MarkerDraws

_FEWEST_RESAMPLES = 10
_MOST_RESAMPLES = 100_000
_FEWEST_SUBJECTS = 5
# Smaller data are refitted side by side. Larger ones share their threads within a refit, which Ctrl-C can stop.
_MOST_ROWS_SIDE_BY_SIDE = 30_000

# The eigenvalues, and each marker's latent mean, its mean as in `MarkerDraws.expected`, and its eigenfunctions.
Draw = tuple[Floats, list[Floats], list[Floats], list[Floats]]


def resample(
    model: Model,
    estimator: Estimator,
    count: int,
    curves: Any,
    covariates: Any,
    level: float,
    n_resamples: int,
    seed: Any,
    n_threads: int | None,
    progress: bool | None,
) -> Bootstrap:
    """`count` is the number of components."""
    level = share(level, "level")
    n_resamples = whole_number(n_resamples, "n_resamples", _FEWEST_RESAMPLES)
    if n_resamples > _MOST_RESAMPLES:
        raise InputError(Option("n_resamples"), f" must be at most {_MOST_RESAMPLES:,}, not {n_resamples:,}.")
    check_output_size(n_resamples, model.joint.splines.size, count, remedy="Keep fewer components, or resample less.")
    threads = thread_count(n_threads)
    training = _training_again(model, curves, covariates, threads)
    subjects = np.flatnonzero(training.has_data)
    refit = estimator.refitter(training, model)
    is_side_by_side = sum(marker.n_observations for marker in model.markers) <= _MOST_ROWS_SIDE_BY_SIDE

    def draw(rng: np.random.Generator) -> Draw:
        try:
            processes = refit(rng.choice(subjects, len(subjects)), 1 if is_side_by_side else threads)
        except ValueError as error:
            raise InputError(f"There are too few data to resample. One refit failed: {error}") from None
        return _in_terms_of(model, processes, count)

    draws = [_in_terms_of(model, list(model.joint.processes), count)]
    pool = ThreadPoolExecutor(threads)
    try:
        with Progress("bootstrap", progress) as bar:
            generators = np.random.default_rng(as_option(seed)).spawn(n_resamples)
            for each in pool.map(draw, generators) if is_side_by_side else map(draw, generators):
                draws.append(each)
                bar.update(len(draws) / (n_resamples + 1))
    finally:
        pool.shutdown(cancel_futures=True)

    eigenvalues, means, expectations, functions = zip(*draws, strict=True)
    markers = tuple(
        MarkerDraws(
            marker.name,
            marker.names,
            marker.domain,
            marker.process.mean_splines,
            marker.process.splines,
            np.stack([each[place] for each in means], axis=-1),
            np.stack([each[place] for each in functions], axis=-1),
            marker.process.family,
            np.stack([each[place] for each in expectations], axis=-1) if marker.process.family.has_link else None,
        )
        for place, marker in enumerate(model.markers)
    )
    return Bootstrap(level, training.n_subjects, np.stack(eigenvalues, axis=-1), markers, model.is_joint, model.measure)


def _training_again(model: Model, curves: Any, covariates: Any, n_threads: int) -> Training:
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
        no_effects = np.zeros((len(own), len(marker.effects.terms) if marker.effects else 0))
        given[marker.name] = marker.domain.within(own)
        marker.adjusted_rows(given[marker.name], no_effects)  # which refuses another marker
    ordered = {name: given[name] for name in model.names}
    has_data = np.any([own.has_data for own in ordered.values()], axis=0)
    apply_covariates(model.covariates, covariates, ordered[model.names[0]], has_data)  # for its checks
    wanted = [covariate.name for covariate in model.covariates]
    domains = {marker.name: marker.domain.seen_from(ordered[marker.name]) for marker in model.markers}
    if model.is_joint:
        training = Training.of_markers(ordered, domains, n_threads, covariates, wanted)
    else:
        training = Training.of(ordered[model.names[0]], domains[model.names[0]], n_threads, covariates, wanted)
    families = {marker.name: marker.process.family.name for marker in model.markers}
    training = training.with_families(families if model.is_joint else families[model.names[0]])
    return training.screened(model.markers[0].screening is not None)


def _in_terms_of(model: Model, others: list[Process], count: int) -> Draw:
    """Return the others' eigenpairs and means in the model's splines, with the model's signs."""
    n_found = min(count, others[0].rank)
    eigenvalues = np.zeros(count)
    eigenvalues[:n_found] = others[0].eigenvalues[:n_found]
    means = []
    expectations = []
    blocks = []
    for own, other in zip(model.joint.processes, others, strict=True):
        means.append(_carried(other.mean, other.mean_splines, own.mean_splines))
        expectations.append(_linked_mean(other, own.mean_splines) if own.family.has_link else means[-1])
        blocks.append(_carried(other.eigenfunctions[:, :n_found], other.splines, own.splines))
    functions = np.pad(np.vstack(blocks), ((0, 0), (0, count - n_found)))
    signs = np.where(model.joint.score_coordinates(count, functions).diagonal() < 0, -1, 1)
    return eigenvalues, means, expectations, model.joint.splines.split(functions * signs)


def _linked_mean(process: Process, splines: Splines) -> Floats:
    u = splines.points_with(process.mean_splines)
    mean = process.expected_at(u, process.mean_at(u))
    return splines.fit(u, linked(process.family, mean))


def _carried(coefficients: Floats, source: Splines, target: Splines) -> Floats:
    if source.degree == target.degree and np.array_equal(source.knots, target.knots):
        return coefficients
    u = source.points_with(target)
    return target.fit(u, source.values(u, coefficients))
