"""What the design of a study, or its fit, leaves a reader needing to know."""

from typing import Protocol

import numpy as np

from .._base.checks import Floats
from .._data.domain import Domain
from .._data.visit_times import ENOUGH_REPLICATES
from .._model.model import Description
from .._model.process import Process
from .._model.screening import table_of

_WIDE_GAP = 0.25  # of the domain
_SHORT_FOLLOW_UP = 0.75
_FAINT_SIGNAL = 0.05  # of the noise variance
_FAINT_NOISE = 1e-5  # of the curves' variance
NO_VARIATION = "Every value lies on the mean curve. There is no variation between subjects to analyse."


class Schedule(Protocol):
    """When the subjects were seen, as in a `VisitTimes`."""

    @property
    def few_times(self) -> Floats | None: ...

    @property
    def stretches(self) -> tuple[Floats, Floats]: ...

    @property
    def longest_follow_up(self) -> float: ...

    @property
    def n_replicates(self) -> float: ...


def has_short_follow_up(schedule: Schedule) -> bool:
    starts, ends = schedule.stretches
    return bool(schedule.longest_follow_up < _SHORT_FOLLOW_UP * (starts[-1] - ends[0]))


def notes_on_design(schedule: Schedule, domain: Domain, omits_rare: bool = False, has_noise: bool = True) -> list[str]:
    notes = []
    starts, ends = schedule.stretches
    no = "next to no" if omits_rare else "no"
    widest = int(np.argmax(ends - starts))
    if schedule.few_times is not None:
        if schedule.n_replicates < ENOUGH_REPLICATES and has_noise:
            notes.append(
                f"There are only {len(schedule.few_times)} distinct times. Without replicates, the split between noise "
                "and the curves' variance is unknown. Their sum is right, and the bands allow for any split."
            )
    elif ends[widest] - starts[widest] > _WIDE_GAP:
        start, end = (domain.show(u[widest]) for u in (starts, ends))
        notes.append(f"There are {no} visits between {start} and {end}, so that is a guess.")
    if has_short_follow_up(schedule):
        longest = domain.axis.show_length(schedule.longest_follow_up * domain.length)
        extrapolated = "Covariances at longer lags are extrapolated."
        notes.append(f"{no.capitalize()} subject has visits more than {longest} apart. {extrapolated}")
    return notes


def notes_on_process(process: Process) -> list[str]:
    notes = []
    curve_variance = process.eigenvalues.clip(0).sum()
    # A smoother's negative eigenvalues are pure error, and show how much of the positive ones is.
    if process.eigenvalues.sum() < _FAINT_SIGNAL * (process.noise_variance or 1):
        notes.append("The subjects differ by little more than noise, so the components may mean nothing.")
    if process.noise_variance < _FAINT_NOISE * curve_variance and not process.family.is_discrete:
        notes.append("There is next to no noise, beside the curves' variance.")
    if process.noise_profile is not None:
        sd = np.sqrt(process.noise_at(np.linspace(0, 1, 101)))
        notes.append(f"The noise varies with time: its standard deviation runs from {sd.min():.3g} to {sd.max():.3g}.")
    if process.level_profile is not None:
        ratio = np.exp(np.ptp(process.level_profile.logs) / 2)
        notes.append(f"Errors vary with the curve's level, and so do the bands' widths, by a factor of {ratio:.3g}.")
    return notes


def notes_on_description(description: Description) -> list[str]:
    notes = []
    table = table_of(description.screening)
    found = [f"{count} ({reason})" for reason, count in zip(table["reason"], table["rows"], strict=True) if count]
    if found:
        notes.append(f"Rows set aside: {', '.join(found)}.")
    if description.domain.outer and not description.domain.is_periodic:
        notes.append(f"The data run from {description.domain}. Beyond, curves keep their last values and bands widen.")
    return notes
