"""The bounds that values fitted as Gaussian plainly keep to, and the family that would suit them."""

import numpy as np

from .._data.ranked import Ranked
from .._model.family import Family
from .training import MarkerData

# An extreme is a floor or a ceiling if so many rows have it.
_PILE = 10
_PILE_SHARE = 0.03
_ONE_SIGN = 100  # values of one sign, which show that the other is out of reach
_FEW_LEVELS = 11
_NEAR_ZERO = 0.2  # of the median, which counts come down to
# The 95th percentile lies this many times as far from the median as the 5th.
_SKEWED = 2
_OF_LOGS = 'The values are positive and skewed. Their logarithms, by family="lognormal", may fit better.'


def _is_skewed(values: Ranked) -> bool:
    below, above = np.diff(values.quantiles([0.05, 0.5, 0.95]))
    return bool(above > _SKEWED * below)


def bounded_gaussian(values: Ranked, least: float, most: float) -> Family:
    """`values` may be a sample, and the extremes are of all."""
    lowest = _floor(values, least)
    highest = _floor(-values, -most)
    return Family(lowest=lowest, highest=None if highest is None else 0 - highest)


def _floor(values: Ranked, least: float) -> float | None:
    if _piles_up(values, least):
        return least
    return 0.0 if least >= 0 and (values.n >= _ONE_SIGN or _is_skewed(values)) else None


def _piles_up(values: Ranked, least: float) -> bool:
    return bool(np.max(values.ranks[values.values == least], initial=0) + 1 >= max(_PILE, _PILE_SHARE * values.n))


def notes_on_family(marker: MarkerData) -> list[str]:
    """Name the family that would suit values which were fitted as Gaussian."""
    if not marker.is_plain:
        count = marker.value_kinds.n_censored
        is_skewed = (
            marker.family_name == "gaussian" and marker.data_range.values[0] > 0 and _is_skewed(marker.ranked_values)
        )
        return [f"{count} of the values are censored.", *[_OF_LOGS] * is_skewed] if count else []
    values = marker.ranked_values
    least, most = marker.data_range.values
    has_floor = _piles_up(values, least)
    has_ceiling = _piles_up(-values, -most)
    are_whole = bool(np.all(values.values == np.round(values.values)))
    if are_whole and (least, most) == (0, 1):
        advice = 'The values are 0 or 1, which family="binomial" would suit.'
    elif are_whole and has_ceiling and most - least < _FEW_LEVELS:
        advice = 'The values look like grades, which family="ordinal" would suit.'
    elif (
        are_whole
        and 0 <= least <= _NEAR_ZERO * values.quantiles([0.5])[0]
        and ((has_floor and least == 0) or _is_skewed(values))
    ):
        advice = 'The values look like counts, which family="poisson" would suit.'
    elif has_floor or has_ceiling:
        option, end = ("below", least) if has_floor else ("above", most)
        advice = f"The values pile up at {end:g}. Taking them as censored there, with {option}={end:g}, may fit better."
    elif least > 0 and _is_skewed(values):
        advice = _OF_LOGS
    else:
        return []
    return [advice]
