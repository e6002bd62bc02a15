"""What a band needs besides the model's own variance, where the model reaches beyond what the data show."""

import numpy as np

from .._base.checks import Floats, Integers
from .._data.storage import Rows
from .process import Process
from .splines import Splines

_MIDPOINTS = (np.arange(50) + 0.5) / 50
_FORGOTTEN = 0.5  # of the domain: this far beyond the longest follow-up, a correlation could be anything


def past_the_data(splines: Splines, functions: Floats, beyond: Floats, derivative: int) -> Floats:
    """Return the variance of functions that are held at their last values, at these signed distances past the data.

    They may go on as steeply as they do at that end, or on average. Their slopes' squares are summed.
    """
    order = max(derivative, 1)
    squares = np.sum(splines.values(np.r_[0, 1, _MIDPOINTS], functions, order).reshape(-1, functions[0].size) ** 2, 1)
    steepest = np.maximum(squares[:2], squares[2:].mean())
    return steepest[(beyond > 0).astype(int)] * (beyond != 0 if derivative else beyond**2)


def of_curves_past_the_data(process: Process, beyond: Floats, derivative: int) -> Floats:
    of_mean = past_the_data(process.mean_splines, process.mean, beyond, derivative)
    return of_mean + past_the_data(process.splines, process.loadings, beyond, derivative)


def past_follow_up(process: Process, rows: Rows, subject: Integers, u: Floats) -> Floats:
    """Return the variance for times that are further from a subject's visits than any two of one subject's were.

    It rises to the curves' own. `subject` and `u` are broadcast together.
    """
    apart = 3  # so that subjects' times, laid end to end, are never neighbours
    visits = np.r_[-apart, apart * rows.subject + rows.time, np.inf]
    asked = apart * subject + u
    after = np.searchsorted(visits, asked)
    lags = np.minimum(visits[after] - asked, asked - visits[after - 1])
    shares = np.clip((lags - process.caution.longest_lag) / _FORGOTTEN, 0, 1) * (lags <= 1)
    return shares * np.sum(process.splines.values(u, process.loadings) ** 2, axis=1)
