"""Tells curves of another marker from new subjects' curves of the fitted one."""

import numpy as np

from .._base.checks import Floats
from .._base.messages import ColumnName, InputError
from .._data.curve_data import Names
from .._data.storage import Rows
from .process import Process

# The median distance from the mean, in standard deviations of a measurement. It is 0.67 for the fit's own marker.
_FAR = 4
_SAMPLED_ROWS = 2000


def has_other_name(own: Names, other: Names) -> bool:
    """Bare columns have no name to go by."""
    return other.value not in (own.value, Names().value)


def refuse_if_far(own: Names, other: Names, errors: Floats, variance: Floats | float) -> None:
    distance = np.median(np.abs(errors) / np.sqrt(variance)) if len(errors) else 0
    if distance > _FAR:
        raise InputError(
            "The curves are of ",
            ColumnName(other.value),
            f", and lie {distance:.3g} standard deviations from the mean of {own.value!r}, which was fitted. "
            f"Pass the curves of {own.value!r}, or give these that name if they are the same measure in the same unit.",
        )


def refuse_other_marker(process: Process, own: Names, other: Names, rows: Rows) -> None:
    """`rows` are on the model's scales."""
    if has_other_name(own, other):
        some = slice(None, None, len(rows.time) // _SAMPLED_ROWS + 1)
        u = rows.time[some]
        variance = np.sum(process.splines.values(u, process.loadings) ** 2, axis=1) + process.noise_at(u)
        variance += process.residual.variance(u) if process.residual else 0
        refuse_if_far(own, other, rows.value[some] - process.mean_at(u), variance)
