"""The one way in from R, by reticulate or rpy2: a serialised call, answered by its value, warnings and error."""

import warnings
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

import loeve

from .._base.checks import Floats
from .._base.messages import InputError
from .._data.columns import read_cells
from .._data.curves import any_data_of
from .._data.ids import id_columns, number_subjects
from .._data.times import read_times
from .._fits.bootstrap import interval_from, refits_of
from .._fits.fit import Fit, model_of
from .._model.subjects import Subjects
from .._tuning import tuning_of
from . import wire
from .arguments import call, to_python
from .dialect import condition_of
from .results import frame_of, to_vector


def _keep(fit: loeve.FPCA, n_components: int) -> loeve.FPCA:
    return replace(fit, n_components=n_components)


def _match(wanted: Any, table: Any) -> Any:
    """R's `match`, for ids of any type and number of columns."""
    (own, which), (ids, subject) = (number_subjects(id_columns(each, "id"), warns=False) for each in (wanted, table))
    first_rows = np.full(len(ids) + 1, np.nan)
    first_rows[subject[::-1]] = np.arange(len(subject), 0, -1)
    first_rows[-1] = np.nan
    return first_rows[ids.places_of(own)[which]]


def _deviances(fit: loeve.FPCA, curves: loeve.Curves) -> Floats:
    """Return -2 times the log-likelihood with 1 to K components, less its constant, as fdapace's criteria take it."""
    subjects = Subjects(model_of(fit), curves, None, None)
    totals = np.array([subjects.truncated_log_likelihoods(count).sum() for count in range(1, fit.n_components + 1)])
    return -2 * totals - subjects.listed.n_observations * np.log(2 * np.pi)


def _log_likelihood(fit: Fit, curves: Any, *, covariates: Any = None, n_threads: int | None = None) -> Any:
    """With the ids beside it."""
    model = model_of(fit)
    subjects = Subjects(model, curves, covariates, n_threads)
    ids = model.markers[0].names.id_columns(subjects.listed.ids)
    return frame_of([*ids, ("log_likelihood", subjects.log_likelihoods())])


def _visits(given: loeve.Curves) -> Any:
    """For plots, which need times that are not text."""
    curves = any_data_of(given)
    rows = curves.rows
    ids = curves.names.id_columns(curves.ids[rows.subject])
    return frame_of([*ids, ("t", curves.axis.restore(rows.time)), ("y", rows.per_unit)])


def _extent(x: Any) -> Any:
    """R's `range`, for times in any form."""
    times = read_times(read_cells(x, "x"))
    known = times.values[~np.isnan(times.values)]
    return times.axis.restore(np.array([known.min(), known.max()]) if len(known) else np.zeros(2))


_FUNCTIONS: dict[str, Any] = {
    "extent": _extent,
    "match": _match,
    "keep": _keep,
    "visits": _visits,
    "deviances": _deviances,
    "log_likelihood": _log_likelihood,
    "tuning": tuning_of,
    "refits": lambda bootstrap: list(refits_of(bootstrap)),
    "interval": interval_from,
}


def answer(request: Any) -> bytearray:
    """The request lists the R package's version, a function's name, the fit whose method it is, and the arguments."""
    value = None
    error = None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            *head, owner, arguments = wire.read(request).items  # type: ignore[union-attr]
            version, name = (to_python(text)[0] for text in head)
            if version != loeve.__version__:
                raise InputError(
                    f"The R package is version {version}, but its Python side is {loeve.__version__}. "
                    "Run install_loeve() again."
                )
            function = _method(to_python(owner), name) if owner else _FUNCTIONS.get(name) or getattr(loeve, name)
            value = to_vector(call(function, arguments))
        except (ValueError, TypeError, OSError) as refusal:
            error = condition_of(refusal)
        except Exception as fault:  # which rpy2 would turn into NULL
            error = condition_of(f"{type(fault).__name__}: {fault}")
    messages = [condition_of(warning.message) for warning in caught]
    return bytearray(wire.write(to_vector({"value": value, "warnings": messages, "error": error})))  # R's raw


def _method(fit: Any, name: str) -> Any:
    try:
        return attrgetter(name)(fit)
    except AttributeError:
        raise InputError(f"A fit of the kind {type(fit).__name__} has no {name}.") from None
