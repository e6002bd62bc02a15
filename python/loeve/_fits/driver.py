"""The one way from training data and an estimator to a fit: for memory and Dask, and for one marker or several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._base.checks import share, whole_number
from .._base.foreign import as_option
from .._base.messages import ConvergenceWarning, InputError, warn
from .._base.progress import Progress
from .._data.domain import Domain
from .._data.visit_times import ENOUGH_REPLICATES
from .._estimation.bounds import notes_on_family
from .._estimation.caution import caution_for
from .._estimation.estimator import Estimate, Estimator
from .._estimation.notes import (
    NO_VARIATION,
    Schedule,
    notes_on_description,
    notes_on_design,
    notes_on_process,
)
from .._estimation.screening.report import warn_of_rows_set_aside
from .._estimation.training import Training, naming
from .._model.model import Description, Marker, Model
from .._model.process import Process, covariance_surface
from .fit import Fit
from .multivariate import MultivariateFPCA

View = TypeVar("View", bound=Fit)
# A fit whose whole standard deviation is below this share of its mean's range has only the splines' own error.
_SPLINE_ERROR = 1e-7
_STALLED = "The iteration stopped short of its tolerance, since no step improved the fit. Its best is kept."


class Selection:
    """How many components to keep."""

    def __init__(self, n_components: int | None, variance_explained: float) -> None:
        n_components = as_option(n_components)
        self._count = None if n_components is None else whole_number(n_components, "n_components")
        self._share = share(variance_explained, "variance_explained", may_be_one=True)

    def count(self, process: Process) -> int:
        if not process.rank:
            raise InputError("The estimated covariance is zero: there is no variation between subjects beyond noise.")
        cumulative = np.cumsum(process.eigenvalues[: process.rank])
        return self._count or int(np.searchsorted(cumulative, self._share * cumulative[-1])) + 1


def fit(
    view: type[View],
    given: Training,
    estimator: Estimator,
    selection: Selection,
    progress: Progress,
    robust: bool | None,
) -> View:
    """`robust` is None for "auto"."""
    if not estimator.takes_families:
        for marker in given.markers_in_memory:
            marker.curves.require_plain_values()
    with progress:
        training = given.screened(robust)
        estimates = estimator.estimate(training, progress)
    markers = {}
    reports = {}
    for data, estimate in zip(training.markers, estimates, strict=True):
        description = data.description
        reports[description.name] = data.findings.report + estimate.outliers, data.domain.axis
        if description.screening:
            description = replace(description, screening=description.screening.counting(estimate.outliers.counts))
        with naming(description.name, training.is_joint):
            notes = notes_on_family(data)
            sizes = data.data_range.n_subjects, data.data_range.n_observations
            markers[description] = reviewed(estimate, data.visit_times, data.domain, sizes, notes)
    result = assembled(view, markers, given.n_subjects, estimates[0].tuned or estimator, selection)
    if robust is None:
        warn_of_rows_set_aside(reports)
    return result


def reviewed(
    estimate: Estimate,
    schedule: Schedule,
    domain: Domain,
    sizes: tuple[int, int],
    more_notes: Sequence[str] = (),
    omits_rare: bool = False,
) -> Estimate:
    """Add the notes on the design and the process, and allow for what the design leaves unknown.

    `sizes` are the numbers of subjects and of rows.
    """
    own = estimate.alone or estimate.process
    if own.eigenvalues.clip(0).sum() + own.noise_variance < (_SPLINE_ERROR * np.ptp(own.mean)) ** 2:
        raise InputError(NO_VARIATION)
    process = replace(estimate.process, caution=caution_for(estimate.process, schedule, *sizes))
    u = schedule.few_times
    has_noise = not own.family.is_discrete
    if has_noise and u is not None and schedule.n_replicates < ENOUGH_REPLICATES and own.rank:
        least_eigenvalue = np.linalg.eigvalsh(covariance_surface(own, u, own, u, own.rank))[0]
        process = replace(process, most_noise=float(least_eigenvalue.clip(0) + own.noise_variance))
    notes = (
        *estimate.notes,
        *notes_on_design(schedule, domain, omits_rare, has_noise),
        *notes_on_process(own),
        *more_notes,
    )
    return replace(estimate, process=process, notes=notes)


def assembled(
    view: type[View], estimates: dict[Description, Estimate], n_subjects: int, tuned: Estimator, selection: Selection
) -> View:
    is_joint = view is MultivariateFPCA
    markers = []
    notes: list[str] = []
    for description, each in estimates.items():
        markers.append(
            Marker(
                **vars(description),
                process=each.process,
                effects=each.effects,
                errors=each.errors,
                unit=each.unit,
                alone=each.alone,
            )
        )
        notes += [
            f"{description.name}: {note}" if is_joint else note
            for note in (*notes_on_description(description), *each.notes)
        ]
    first = next(iter(estimates.values()))
    n_components = selection.count(first.process)
    if first.stalled:
        notes.append(_STALLED)
    elif not first.converged:
        message = f"The fit did not converge in {first.n_iterations} iterations, and may be inexact."
        warn(message, category=ConvergenceWarning)
    return view(
        method=first.method,
        n_components=n_components,
        converged=first.converged,
        n_iterations=first.n_iterations,
        tuning=first.tuning,
        details=first.details,
        notes=tuple(notes),
        n_subjects=n_subjects,
        _model=Model(tuple(markers), is_joint),
        _estimator=tuned,
    )
