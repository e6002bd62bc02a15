"""Data on which smoothing the residuals' products must fail, and what is fitted in its place."""

import numpy as np

from .._data.storage import Rows
from .._messages import Api, InputError, warn
from .._progress import Progress
from .default import find
from .few_times import VisitMoments
from .screen import warn_of_far_rows
from .training import NO_VARIATION, Estimate, Training
from .trend import Trend

# With less of the values' variance within subjects, the error of a pooled mean is larger than all of that.
_DWARFED = 1e-3
DWARFED = "The subjects' levels dwarf all other variation, which a smoother of the pooled rows cannot then see."


def squares_within(rows: Rows) -> float:
    """Return the sum of the squared distances from each subject's own mean."""
    counts = np.diff(rows.offsets)
    counts, starts = counts[counts > 0], rows.offsets[:-1][counts > 0]
    distances = rows.value - np.repeat(np.add.reduceat(rows.value, starts) / counts, counts)
    return float(np.einsum("i,i", distances, distances))


def is_dwarfed(within: float, variance: float, n_subjects: int, n_rows: int) -> bool:
    return within < _DWARFED * variance * (n_rows - n_subjects)


def stand_in(training: Training) -> Estimate | None:
    """Return an estimate if the data are of such a kind."""
    name, extent = training.curves._names.value, training.extent
    moments = VisitMoments.of(training.argument, training.census)
    if estimate := moments and moments.estimate(*training.standardisation):
        warn_of_far_rows(training.part(), name)
        return estimate
    rows, centre = training.curves._rows, training.standardisation[0]
    if Trend.of(training.domain.to_unit(rows.time), rows.value - centre).is_exact:
        raise InputError(NO_VARIATION)
    within, variance = squares_within(rows), training.standardisation[1] ** 2
    if not is_dwarfed(within, variance, extent.n_subjects, extent.n_observations):
        return None
    warn(f"{DWARFED} This is the fit of ", Api.FPCA, ", which can.")
    return find(training, None, Progress("", False)).reported(None, name, training.domain)
