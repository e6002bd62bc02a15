"""The fits to a Dask frame, and what they say of its subjects."""

from functools import partial
from typing import Any

from .._checks import whole_number
from .._data.curves import Names, as_id_names
from .._data.per_subject import refuse_ids_as_covariates
from .._fpca.noise import checked_robust, fit_with_noise
from .._fpca.notes import SKEW_SHARES, notes_on_values
from .._fpca.result import FPCA
from .._fpca.sketch import FPCASketch
from .._fpca.training import Selection, reviewed
from .._messages import InputTypeError, Option, collected_warnings
from .._progress import Progress
from ._partitions import Partitions
from ._reading import Piece, design_of, survey, warn_once_of_each_topic
from ._shuffle import Reading, by_subject, declared_levels, exactly_as, needed_columns, whole_type, without_rows


def fpca(
    frame: Any,
    *,
    id: Any,
    time: str,
    value: str,
    covariates: Any = None,
    robust: bool | str = "auto",
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FPCA:
    """Fit `loeve.fpca`'s likelihood to a Dask data frame. Only sums and a bounded sample come to the client.

    Parameters
    ----------
    id, time, value
        The columns' names; `id` may list several. A subject's rows may be in any partitions.
    covariates
        The names of columns that are constant within each subject.
    n_threads
        For each task. The default is 1, since Dask runs a task on each core.
    robust, n_components, variance_explained, domain, progress
        As in `loeve.fpca`.
    """
    names = _names(frame, id, time, value)
    choice, selection = checked_robust(robust), Selection(n_components, variance_explained)
    threads = 1 if n_threads is None else whole_number(n_threads, "n_threads")
    covariates = [covariates] if isinstance(covariates, str) else [] if covariates is None else covariates
    if not isinstance(covariates, list | tuple):
        remedy = "Merge a table of them into the frame."
        raise InputTypeError(Option("covariates"), f" must be the names of the frame's columns. {remedy}")
    refuse_ids_as_covariates(covariates, names.ids)
    frame = needed_columns(frame, names, covariates)
    grouped, reading = by_subject(frame, names, covariates)
    pieces = Partitions.of(grouped).map(Piece.of, reading)
    pieces, extent, axis = survey(pieces, names)
    chosen = extent.checked_domain(domain, axis, names)
    declared = {name: declared_levels(frame[name]) for name in covariates}
    design = design_of(pieces, declared, extent.n_subjects) if covariates else None
    parts = pieces.map(Piece.part, chosen, design, threads)
    del pieces  # which frees the workers' copies
    with Progress("fpca", progress) as bar:
        found = fit_with_noise(parts, extent.values, choice, design, bar)
    assert found.likelihood
    skew = notes_on_values(extent.values[0], parts.quantiles(SKEW_SHARES)) if extent.values[0] > 0 else []
    estimate = reviewed(found.reported(choice, value, chosen), found.likelihood.census, chosen, skew)
    return selection.result(estimate, extent.sizes, chosen, names)


def scores(fit: FPCA, frame: Any) -> Any:
    """Return a lazy Dask frame with each subject's scores. `frame` has the columns on which the fit was trained."""
    return _about_subjects(fit, frame, "scores")


def predict(fit: FPCA, frame: Any, t: Any, **options: Any) -> Any:
    """Return a lazy Dask frame with each subject's curve at the times `t`. The options are `FPCA.predict`'s."""
    return _about_subjects(fit, frame, "predict", t=t, **options)


def sketch(frame: Any, *, id: Any, time: str, value: str, domain: Any) -> FPCASketch:
    """Return the merged `FPCASketch` of all the partitions, in one pass."""
    FPCASketch(domain)  # which checks it
    grouped, reading = by_subject(frame, _names(frame, id, time, value), [])
    merged, warnings = Partitions.of(grouped).total(_sketch, reading, domain)
    warn_once_of_each_topic(warnings)
    return merged


def _names(frame: Any, id: Any, time: str, value: str) -> Names:
    return Names(tuple(as_id_names(id, getattr(frame, "_meta", None))), time, value)


def _sketch(table: Any, reading: Reading, domain: Any) -> list[Any]:
    with collected_warnings() as warnings:
        return [FPCASketch(domain).update(reading.curves(table), n_threads=1), tuple(warnings)]


def _about_subjects(fit: FPCA, frame: Any, method: str, **options: Any) -> Any:
    if not isinstance(fit, FPCA):
        raise InputTypeError(f"Expected an FPCA, not a {type(fit).__name__}.")
    covariates = [each.name for each in fit._effects.covariates] if fit._effects else []
    frame = needed_columns(frame, fit._names, covariates)
    grouped, reading = by_subject(frame, fit._names, covariates)
    id_types = {name: whole_type(frame[name]) for name in fit._names.ids}
    answer = partial(_answer, fit, method, {"n_threads": 1} | options, reading, id_types)
    return grouped.map_partitions(answer, meta=answer(grouped._meta))


def _answer(
    fit: FPCA, method: str, options: dict[str, Any], reading: Reading, id_types: dict[str, Any], table: Any
) -> Any:
    covariates = reading.with_factors(table) if fit._effects else None
    with without_rows():
        found = getattr(fit, method)(reading.curves(table), covariates=covariates, **options).to_frame()
    return found.assign(**{name: exactly_as(found[name], dtype) for name, dtype in id_types.items()})
