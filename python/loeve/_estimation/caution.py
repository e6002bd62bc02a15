"""How far to widen a fit's bands for what its training data could not show."""

import numpy as np

from .._model.intervals import t_quantile
from .._model.process import Caution, Process
from .notes import Schedule, has_short_follow_up

_AMPLE_DF = 29  # from which the fit's own allowance for its error is enough
_FEWEST_DF = 0.5
_ROWS_SPENT = 15  # on the mean and the variances
# Of the range of the errors' log variance over the curves' levels: from where, and over how much, it casts doubt.
_MILD_RANGE = 3
_DOUBTFUL_RANGE = 5


def caution_for(process: Process, schedule: Schedule, n_subjects: int, n_rows: int) -> Caution:
    longest_lag = schedule.longest_follow_up if has_short_follow_up(schedule) else 1.0
    # A 95% band gets as wide as Student's t would make it.
    df = max((n_subjects - 1) * n_rows / (n_rows + _ROWS_SPENT), _FEWEST_DF)
    variance_factor = (t_quantile(0.95, df) / t_quantile(0.95, _AMPLE_DF)) ** 2 if df < _AMPLE_DF else 1.0
    # Strongly skewed curves are far from Gaussian, and what the components miss of them passes for noise.
    log_range = np.ptp(process.level_profile.logs) if process.level_profile else 0
    noise_share = float(np.clip((log_range - _MILD_RANGE) / _DOUBTFUL_RANGE, 0, 1))
    return Caution(float(longest_lag), variance_factor, noise_share)
