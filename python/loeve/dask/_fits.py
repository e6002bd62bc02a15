"""The fits to a Dask frame, and what they say of its subjects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from .._base.checks import checked_robust, whole_number
from .._base.messages import InputTypeError, Option, collected_warnings
from .._base.progress import Progress
from .._data.curve_data import Names
from .._data.curves import as_id_names
from .._data.frames import Table
from .._data.markers import by_marker
from .._data.per_subject import refuse_ids_as_covariates
from .._estimation.training import Training, require_few_markers
from .._fits.driver import Selection, fit
from .._fits.fit import Fit, model_of
from .._fits.fpca import FPCA
from .._fits.multivariate import MultivariateFPCA
from .._likelihood.estimator import Likelihood
from .._streams.sketch import FPCASketch
from ._partitions import Partitions
from ._reading import training_of, warn_once_of_each_topic
from ._shuffle import (
    Reading,
    by_subject,
    empty_like,
    exactly_as,
    needed_columns,
    whole_type,
    without_rows,
)

Question = Callable[[Any, Any], Table]  # of a partition's curves and covariates


def fpca(
    frame: Any,
    *,
    id: Any,
    time: str,
    value: str,
    below: Any = None,
    above: Any = None,
    trials: Any = None,
    exposure: Any = None,
    family: str = "auto",
    covariates: Any = None,
    sample_weight: str | None = None,
    period: Any = None,
    robust: bool | str = "auto",
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FPCA:
    """Fit `loeve.fpca`'s likelihood to a Dask data frame. Only sums, quantiles and outliers reach the client.

    Parameters
    ----------
    id, time, value
        The columns' names; `id` may list several. A subject's rows may be in any partitions.
    below, above, trials, exposure
        As in `Curves`: each is one number, or a column's name. `scores` and `predict` then read them too.
    covariates
        The names of columns.
    sample_weight
        The name of a column that is constant within each subject.
    n_threads
        For each task. The default is 1, since Dask runs a task on each core.
    family, period, robust, n_components, variance_explained, domain, progress
        As in `loeve.fpca`.
    """
    if isinstance(value, list):
        raise InputTypeError(Option("value"), " must name one column. For several, use loeve.dask.multivariate_fpca.")
    selection = Selection(n_components, variance_explained)
    estimator = Likelihood(checked_robust(robust), is_weighted=sample_weight is not None)
    markers = _markers(frame, id, time, [value], below=below, above=above, trials=trials, exposure=exposure)
    training = _training(frame, markers, covariates, sample_weight, domain, n_threads, is_joint=False)
    training = training.with_families(family).with_period(period)
    return fit(FPCA, training, estimator, selection, Progress("fpca", progress), estimator.robust)


def multivariate_fpca(
    frame: Any,
    *,
    id: Any,
    time: str,
    value: Sequence[str],
    below: Any = None,
    above: Any = None,
    trials: Any = None,
    exposure: Any = None,
    family: str | Mapping[str, str] = "auto",
    covariates: Any = None,
    sample_weight: str | None = None,
    period: Any = None,
    robust: bool | str = "auto",
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> MultivariateFPCA:
    """Fit `loeve.multivariate_fpca` to a Dask data frame.

    `value` lists the markers' columns, whose cells are missing where a marker was not measured. The other options are
    those of `loeve.dask.fpca`, and `below`, `above`, `trials`, `exposure` and `family` may be dicts by marker.
    """
    if isinstance(value, str) or not len(value) or len(set(value)) < len(value):
        raise InputTypeError(Option("value"), " must list the markers' columns, each once.")
    require_few_markers(len(value))
    selection = Selection(n_components, variance_explained)
    estimator = Likelihood(checked_robust(robust), is_weighted=sample_weight is not None)
    markers = _markers(frame, id, time, value, below=below, above=above, trials=trials, exposure=exposure)
    training = _training(frame, markers, covariates, sample_weight, domain, n_threads, is_joint=True)
    training = training.with_families(family).with_period(period)
    return fit(
        MultivariateFPCA, training, estimator, selection, Progress("multivariate_fpca", progress), estimator.robust
    )


def scores(fit: FPCA | MultivariateFPCA, frame: Any) -> Any:
    """Return a lazy Dask frame with each subject's scores.

    `frame` has the columns on which the fit was trained, though it may lack some of several markers.
    """
    return _about_subjects(fit, frame, {"": partial(_scores, fit)})[""]


def predict(fit: FPCA | MultivariateFPCA, frame: Any, t: Any, **options: Any) -> Any:
    """Return a lazy Dask frame with each subject's curve at the times `t`, or for several markers a dict of those.

    The options are `FPCA.predict`'s.
    """
    options = {"n_threads": 1} | options
    if not isinstance(fit, MultivariateFPCA):
        return _about_subjects(fit, frame, {"": partial(_prediction, fit, t, options)})[""]
    times = by_marker(t, fit.names, "t")
    return _about_subjects(
        fit, frame, {name: partial(_prediction, fit, {name: times[name]}, options) for name in times}
    )


def sketch(frame: Any, *, id: Any, time: str, value: str, domain: Any) -> FPCASketch:
    """Return the merged `FPCASketch` of all the partitions, in one pass."""
    FPCASketch(domain)  # which checks it
    markers = _markers(frame, id, time, [value])
    grouped, reading = by_subject(needed_columns(frame, markers, []), markers, [])
    merged, warnings = Partitions.of(grouped).total(_sketch, reading, domain)
    warn_once_of_each_topic(warnings)
    return merged


def _markers(frame: Any, id: Any, time: str, values: Sequence[str], **qualifiers: Any) -> list[Names]:
    ids = tuple(as_id_names(id, empty_like(frame)))
    by_value: dict[str, dict[str, Any]] = {value: {} for value in values}
    for name, option in qualifiers.items():
        for value, own in by_marker(option, values, name).items():
            if not isinstance(own, str | Real | None):
                raise InputTypeError(Option(name), " must be one number, or the name of one of the frame's columns.")
            by_value[value] |= {} if own is None else {name: own}
    return [Names(ids, time, value, own) for value, own in by_value.items()]


def _training(
    frame: Any, markers: list[Names], covariates: Any, weight: Any, domain: Any, n_threads: int | None, is_joint: bool
) -> Training:
    threads = 1 if n_threads is None else whole_number(n_threads, "n_threads")
    covariates = [covariates] if isinstance(covariates, str) else [] if covariates is None else covariates
    if not isinstance(covariates, list | tuple):
        remedy = "Merge a table of them into the frame."
        raise InputTypeError(Option("covariates"), f" must be the names of the frame's columns. {remedy}")
    refuse_ids_as_covariates(covariates, markers[0].ids)
    if not isinstance(weight, str | None):
        raise InputTypeError(Option("sample_weight"), " must be the name of one of the frame's columns.")
    return training_of(frame, markers, covariates, weight, domain, threads, is_joint)


def _sketch(table: Any, reading: Reading, domain: Any) -> list[Any]:
    with collected_warnings() as warnings:
        return [FPCASketch(domain).update(reading.curves(table)[0], n_threads=1), tuple(warnings)]


def _scores(fit: Any, curves: Any, covariates: Any) -> Table:
    return fit.scores(curves, covariates=covariates, n_threads=1)


def _prediction(fit: Any, t: Any, options: dict[str, Any], curves: Any, covariates: Any) -> Table:
    predicted = fit.predict(curves, t, covariates=covariates, **options)
    return next(iter(predicted.values())) if isinstance(predicted, dict) else predicted


def _about_subjects(fit: Any, frame: Any, questions: dict[str, Question]) -> dict[str, Any]:
    """Return a lazy frame for each question. They share one shuffle."""
    if not isinstance(fit, Fit):
        raise InputTypeError(f"Expected an FPCA, not a {type(fit).__name__}.")
    model = model_of(fit)
    first = model.markers[0].names
    markers = [replace(first, value=marker.name, qualifiers=marker.names.qualifiers) for marker in model.markers]
    markers = [names for names in markers if names.value in getattr(frame, "columns", ())] or markers
    covariates = [covariate.name for covariate in model.covariates]
    frame = needed_columns(frame, markers, covariates)
    grouped, reading = by_subject(frame, markers, covariates)
    id_types = {name: whole_type(frame[name]) for name in markers[0].ids}
    answers = {name: partial(_answer, each, model.is_joint, reading, id_types) for name, each in questions.items()}
    return {name: grouped.map_partitions(each, meta=each(empty_like(grouped))) for name, each in answers.items()}


def _answer(question: Question, is_joint: bool, reading: Reading, id_types: dict[str, Any], table: Any) -> Any:
    curves = dict(zip((names.value for names in reading.markers), reading.curves(table), strict=True))
    covariates = reading.with_factors(table) if reading.covariates else None
    with without_rows():
        answer = question(curves if is_joint else next(iter(curves.values())), covariates).to_frame()
    return answer.assign(**{name: exactly_as(answer[name], dtype) for name, dtype in id_types.items()})
