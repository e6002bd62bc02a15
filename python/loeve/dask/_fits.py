"""The fits to a Dask frame, and what they say of its subjects."""

from functools import partial
from typing import Any

from .._checks import collected_warnings, whole_number
from .._curves.curves import Names
from .._fpca.noise import checked_robust, fit_with_noise
from .._fpca.notes import SKEW_SHARES, notes_on_values
from .._fpca.result import FPCA
from .._fpca.sketch import FPCASketch
from .._fpca.training import Selection, reviewed
from .._progress import Progress
from ._partitions import Partitions
from ._reading import Piece, by_subject, curves_of, design_of, survey, warn_once_of_each_kind


def fpca(
    frame: Any,
    *,
    id: str,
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
        The columns' names. A subject's rows may be in any partitions.
    covariates
        The names of columns that are constant within each subject.
    n_threads
        For each task. The default is 1, since Dask runs a task on each core.
    robust, n_components, variance_explained, domain, progress
        As in `loeve.fpca`.
    """
    names, choice, selection = (
        Names(id, time, value),
        checked_robust(robust),
        Selection(n_components, variance_explained),
    )
    threads = 1 if n_threads is None else whole_number(n_threads, "n_threads")
    covariates = [covariates] if isinstance(covariates, str) else [] if covariates is None else covariates
    if not isinstance(covariates, list | tuple):
        raise TypeError("covariates must be the names of the frame's columns. Merge a table of them into the frame.")
    pieces = Partitions(tuple(by_subject(frame, names, list(covariates)).to_delayed())).map(
        Piece.of, names, list(covariates)
    )
    pieces, extent, axis = survey(pieces, names)
    chosen = extent.checked_domain(domain, axis, names)
    design = design_of(pieces, extent.n_subjects) if covariates else None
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


def sketch(frame: Any, *, id: str, time: str, value: str, domain: Any) -> FPCASketch:
    """Return the merged `FPCASketch` of all the partitions, in one pass."""
    names, _ = Names(id, time, value), FPCASketch(domain)
    merged, warnings = Partitions(tuple(by_subject(frame, names, []).to_delayed())).total(_sketch, names, domain)
    warn_once_of_each_kind(list(warnings))
    return merged


def _sketch(table: Any, names: Names, domain: Any) -> list[Any]:
    with collected_warnings() as warnings:
        return [FPCASketch(domain).update(curves_of(table, names), n_threads=1), tuple(warnings)]


def _about_subjects(fit: FPCA, frame: Any, method: str, **options: Any) -> Any:
    if not isinstance(fit, FPCA):
        raise TypeError(f"Expected an FPCA, not a {type(fit).__name__}.")
    grouped = by_subject(frame, fit._names, [each.name for each in fit._effects.covariates] if fit._effects else [])
    answer = partial(_answer, fit, method, {"n_threads": 1} | options)
    return grouped.map_partitions(answer, meta=answer(grouped._meta))


def _answer(fit: FPCA, method: str, options: dict[str, Any], table: Any) -> Any:
    curves, id = curves_of(table, fit._names), fit._names.id
    found = getattr(fit, method)(curves, covariates=table if fit._effects else None, **options).to_frame()
    if fit._domain.axis.kind == "instant" and (time := fit._names.time) in found:  # an empty column shows no zone
        found = found.astype({time: f"datetime64[ns, {fit._domain.axis.zone or 'UTC'}]"})
    return found.astype({id: table[id].dtype})
