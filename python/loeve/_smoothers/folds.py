"""Folds of whole subjects for cross-validation."""

import numpy as np

from .._base.checks import Integers
from .._base.folds import N_FOLDS, dealt
from .._base.messages import InputError, Phrase
from .._data.domain import Domain
from .._data.storage import Rows

_FEWEST_ROWS = 25  # The mean could pass through fewer, which would leave nothing to tell the bands by.


def subject_folds(residuals: Rows, domain: Domain) -> Integers:
    """Deal the subjects into folds by their data, so that neither their ids nor the units can affect a fit.

    They go in order of their mean time, which says nothing of their values. The relative size of their first residual
    breaks ties. Those with one row are dealt last, so that the others spread evenly.
    """
    counts = np.diff(residuals.offsets)
    subject = residuals.subject
    n = len(residuals.offsets) - 1
    squares = np.r_[residuals.value**2, 0]
    totals = np.bincount(subject, squares[:-1], n)
    first_share = squares[residuals.offsets[:-1]] / (totals + squares.mean())
    mean_time = np.bincount(subject, domain.to_unit(residuals.time), n) / counts.clip(1)
    return dealt(np.argsort(mean_time + 1e-3 * first_share + 2 * (2 - counts.clip(max=2))))


def require_folds(rows: Rows, *remedy: Phrase) -> None:
    n_paired = np.count_nonzero(np.diff(rows.offsets) > 1)
    if n_paired < N_FOLDS:
        raise InputError(
            f"Cross-validation needs {N_FOLDS} subjects with two visits or more, and there are {n_paired}. ", *remedy
        )
    if len(rows.value) < _FEWEST_ROWS:
        raise InputError(f"Cross-validation needs {_FEWEST_ROWS} values, and there are {len(rows.value)}. ", *remedy)
