"""Whether the extremes that the screening leaves are real, or may be outliers that only a model can tell."""

from dataclasses import dataclass

import numpy as np

from ..._base.checks import Floats, Integers
from ..._model.process import TAIL_THRESHOLD
from ..._model.screening import Limits, follows_own_row
from ..shards import Shard
from .far_values import FarValues
from .residuals import company_of, rows_by_bin

_NORMAL_90 = 1.645  # the 90th percentile of a standard normal's size
_STEPS_75 = 1.627  # and the 75th of the difference of two
# In standard deviations, on either side of TAIL_THRESHOLD. Heavy tails are called for by the second.
_SHOULDER = 1.75
_EXTREME = 10
# Of a sign test: the excess of one side as a share of both, and in standard errors.
_LOPSIDED = 0.35
_EVIDENT = 2
_GAUSSIAN_TAIL = 0.01  # a share in the tails that is no sign of outliers
_LONG_TAIL = 0.005  # and one whose loss would move the mean


@dataclass(frozen=True)
class Tails:
    are_real: bool = False  # as with peaks, steps and skewed noise, which heavy tails would erase
    have_common_time: bool = False  # as at a narrow peak that some subjects have
    doubts: Limits | None = None  # past which a row may be an outlier


def tails_of(found: FarValues) -> Tails:
    shards = found.displaced
    n_rows = found.residuals.n
    if not found.steps.n:
        return Tails()
    # Where curves are smooth, a median follows them exactly. Their own steps are still not extreme.
    of_steps = found.steps.quantiles([0.75])[0] / _STEPS_75
    sd = max(found.displacements.quantiles([0.9])[0] / _NORMAL_90, of_steps, found.harmless / TAIL_THRESHOLD)
    residual_sd = found.residuals.quantiles([0.9])[0] / _NORMAL_90
    sides, n_extreme, n_steps = shards.total(_counts, residual_sd, sd)
    if any(_is_skewed(own, n_rows) for own in sides):
        return Tails(are_real=True)
    if n_extreme or n_steps:
        company = shards.total(company_of, "displacement", _EXTREME * sd)
        is_crowded = company.are_crowded(shards.total(rows_by_bin))
        if is_crowded or company.n_with_neighbour + n_steps > company.n_alone:
            return Tails(are_real=True, have_common_time=is_crowded)
    elif sides[1, 1].sum() <= _GAUSSIAN_TAIL * n_rows:
        return Tails()
    return Tails(doubts=Limits(found.limits.splines, found.limits.mean, displacement=TAIL_THRESHOLD * sd))


def _counts(shard: Shard, residual_sd: float, sd: float) -> list[Integers]:
    """Return the residuals' and the displacements' `_sides`, the extreme rows, and the extreme steps that last."""
    rows = shard.marker.rows
    residual = rows.columns["residual"]
    displacement = rows.columns["displacement"]
    is_step = (np.abs(np.diff(residual - displacement)) > _EXTREME * sd) & follows_own_row(rows)[1:]
    sides = np.array([_sides(residual, residual_sd), _sides(displacement, sd)])
    return [sides, np.sum(np.abs(displacement) > _EXTREME * sd), np.sum(is_step)]


def _sides(values: Floats, sd: float) -> Integers:
    """Return how many are below and above: in the shoulders, and then in the tails."""
    far = values[np.abs(values) > _SHOULDER * sd]
    return np.bincount(2 * (np.abs(far) > TAIL_THRESHOLD * sd) + (far > 0), minlength=4).reshape(2, 2)


def _is_skewed(sides: Integers, n_rows: int) -> bool:
    """A long tail is real if its shoulder leans the same way. Errors leave the shoulders even."""
    shoulders, tails = sides
    excess = np.diff(shoulders)[0] * np.sign(np.diff(tails)[0])
    leans = excess > max(_EVIDENT * np.sqrt(shoulders.sum()), _LOPSIDED * shoulders.sum())
    return bool(leans and tails.sum() > _LONG_TAIL * n_rows)
