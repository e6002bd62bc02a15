"""Data on which smoothing the residuals' products must fail, and what is fitted in its place."""

from dataclasses import replace

import numpy as np

from .._base.messages import Api, InputError, warn
from .._base.progress import Progress
from .._data.storage import Rows
from .._estimation.estimator import Estimate
from .._estimation.notes import NO_VARIATION
from .._estimation.training import Training
from .._estimation.trend import Trend
from .._likelihood.estimator import Likelihood
from .few_times import plain_moments

# With less of the values' variance within subjects, the error of a pooled mean is larger than all of that.
_DWARFED = 1e-3
DWARFED = "The subjects' levels dwarf all other variation, which a smoother of the pooled rows cannot then see."


def squares_within(rows: Rows) -> float:
    """Return the sum of the squared distances from each subject's own mean."""
    counts = np.diff(rows.offsets)
    starts = rows.offsets[:-1][counts > 0]
    counts = counts[counts > 0]
    distances = rows.value - np.repeat(np.add.reduceat(rows.value, starts) / counts, counts)
    return float(np.einsum("i,i", distances, distances))


def is_dwarfed(within: float, variance: float, n_subjects: int, n_rows: int) -> bool:
    return within < _DWARFED * variance * (n_rows - n_subjects)


def fallback_estimate(training: Training) -> Estimate | None:
    """Return an estimate if the data are of such a kind."""
    (marker,) = training.markers_in_memory
    plain = plain_moments(marker)
    if plain:
        return plain
    rows = marker.curves.rows
    centre, sd = marker.standardisation
    if Trend.of(marker.domain.to_unit(rows.time), rows.value - centre).is_exact:
        raise InputError(NO_VARIATION)
    if not is_dwarfed(squares_within(rows), sd**2, marker.data_range.n_subjects, marker.data_range.n_observations):
        return None
    warn(f"{DWARFED} This is the fit of ", Api.FPCA, ", which can.")
    likelihood = Likelihood(robust=None)
    return replace(likelihood.estimate(training, Progress.quiet())[0], tuned=likelihood)
