"""What the design of a study, or its fit, leaves a reader needing to know."""

from typing import Protocol

import numpy as np

from .._checks import Floats
from .._data.census import ENOUGH_REPLICATES
from .._data.curves import Curves
from .._data.storage import Grid
from .._messages import warn
from .domain import Domain
from .model import Model

_WIDE_GAP = 0.25  # of the domain
_SHORT_FOLLOW_UP = 0.75
_FAINT_SIGNAL = 0.05  # of the noise variance
_FAINT_NOISE = 1e-5  # of the curves' variance
# The 95th percentile lies this many times as far from the median as the 5th.
_SKEWED = 2
SKEW_SHARES = (0.05, 0.5, 0.95)


def warn_of_copied_rows(curves: Curves) -> None:
    """Copies pass for replicates that agree exactly, and so for an absence of noise."""
    if isinstance(curves._stored, Grid):
        return
    rows = curves._rows
    repeats = np.flatnonzero(rows.time[1:] == rows.time[:-1]) + 1
    repeats = repeats[rows.offsets[np.searchsorted(rows.offsets, repeats)] != repeats]
    copies = repeats[rows.value[repeats] == rows.value[repeats - 1]]
    if len(copies) > max(0.8 * len(repeats), 2):
        subject = np.searchsorted(rows.offsets, copies[0], "right") - 1
        warn(
            f"{len(copies)} rows repeat another's id, time and value exactly, such as subject ",
            curves._ids.shown(subject),
            f" at {curves._axis.show(rows.time[copies[0]])}. They are kept as replicates. If they are copies, drop "
            "them: they make the noise too small and the bands too narrow.",
            topic="copied rows",
        )


class Schedule(Protocol):
    """When the subjects were seen, as in a `Census`."""

    @property
    def few_times(self) -> Floats | None: ...

    @property
    def stretches(self) -> tuple[Floats, Floats]: ...

    @property
    def longest_follow_up(self) -> float: ...

    @property
    def n_replicates(self) -> float: ...


def notes_on_design(census: Schedule, domain: Domain, omits_rare: bool = False) -> list[str]:
    notes, (starts, ends) = [], census.stretches
    no = "next to no" if omits_rare else "no"
    widest = int(np.argmax(ends - starts))
    if census.few_times is not None:
        if census.n_replicates < ENOUGH_REPLICATES:
            notes.append(
                f"There are only {len(census.few_times)} distinct times. Without replicates, the split between noise "
                "and the curves' variance is unknown. Their sum is right, and the bands allow for any split."
            )
    elif ends[widest] - starts[widest] > _WIDE_GAP:
        start, end = (domain.show(u[widest]) for u in (starts, ends))
        notes.append(f"There are {no} visits between {start} and {end}, so that is a guess.")
    if census.longest_follow_up < _SHORT_FOLLOW_UP * (starts[-1] - ends[0]):
        longest = domain.axis.show_length(census.longest_follow_up * domain.length)
        extrapolated = "Covariances at longer lags are extrapolated."
        notes.append(f"{no.capitalize()} subject has visits more than {longest} apart. {extrapolated}")
    return notes


def notes_on_model(model: Model) -> list[str]:
    notes, curve_variance = [], model.eigenvalues.clip(0).sum()
    # A smoother's negative eigenvalues are pure error, and show how much of the positive ones is.
    if model.eigenvalues.sum() < _FAINT_SIGNAL * model.noise_variance:
        notes.append("The subjects differ by little more than noise, so the components may mean nothing.")
    if model.noise_variance < _FAINT_NOISE * curve_variance:
        notes.append("There is next to no noise, beside the curves' variance.")
    if model.noise_profile is not None:
        sd = np.sqrt(model.noise_at(np.linspace(0, 1, 101)))
        notes.append(f"The noise varies with time: its standard deviation runs from {sd.min():.3g} to {sd.max():.3g}.")
    if model.level_profile is not None:
        ratio = np.exp(np.ptp(model.level_profile.logs) / 2)
        notes.append(f"Errors vary with the curve's level, and so do the bands' widths, by a factor of {ratio:.3g}.")
    return notes


def notes_on_values(lowest: float, quantiles: Floats) -> list[str]:
    """`quantiles` are at `SKEW_SHARES`."""
    below, above = np.diff(quantiles)
    if lowest > 0 and above > _SKEWED * below:
        return ["The values are positive and skewed. Their logarithms may fit better."]
    return []
