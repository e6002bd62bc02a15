"""What the design of a study, or its fit, leaves a reader needing to know."""

import numpy as np

from .._checks import Floats, warn
from .._curves.curves import Curves, Grid
from .domain import Domain

_FEW_TIMES = 5
_WIDE_GAP = 0.25  # of the domain
_SHORT_FOLLOW_UP = 0.75
_FAINT_SIGNAL = 0.05  # of the noise variance
_SAMPLED_ROWS = 100_000


def warn_of_copied_rows(curves: Curves) -> None:
    """Copies pass for replicates that agree exactly, and so for an absence of noise."""
    if isinstance(curves._stored, Grid):
        return
    rows = curves._rows
    repeats = np.setdiff1d(np.flatnonzero(rows.time[1:] == rows.time[:-1]) + 1, rows.offsets)
    copies = repeats[rows.value[repeats] == rows.value[repeats - 1]]
    if len(copies) > max(0.8 * len(repeats), 2):
        subject = curves.ids.tolist()[np.searchsorted(rows.offsets, copies[0], "right") - 1]
        warn(
            f"{len(copies)} rows repeat another's id, time and value exactly, such as subject {subject!r} at "
            f"{curves._axis.show(rows.time[copies[0]])}. They are kept as replicates. If they are copies, drop them: "
            "they make the noise too small and the bands too narrow."
        )


def notes_on(
    curves: Curves, domain: Domain, follow_up: Floats, curve_variance: float, noise_variance: float
) -> tuple[str, ...]:
    notes, show, times = [], domain.axis.show, curves._stored.time
    distinct = np.unique(times[:_SAMPLED_ROWS])
    edges = np.r_[domain.start, distinct, domain.end]
    if len(times) > _SAMPLED_ROWS and np.diff(edges).max() > _WIDE_GAP * domain.length:  # then all rows must confirm it
        edges = np.r_[domain.start, distinct := np.unique(times), domain.end]
    widest = int(np.diff(edges).argmax())
    if len(distinct) <= _FEW_TIMES:
        notes.append(
            f"There are only {len(distinct)} distinct times. Without replicates, the split between noise and "
            "the curves' variance is unknown, so trust only bands with noise=True."
        )
    elif edges[widest + 1] - edges[widest] > _WIDE_GAP * domain.length:
        notes.append(
            f"There are no visits between {show(edges[widest])} and {show(edges[widest + 1])}, so that is a guess."
        )
    if follow_up.max() < _SHORT_FOLLOW_UP * np.ptp(distinct):
        unit = "" if domain.axis.kind == "number" else " days"
        notes.append(
            f"No subject has visits more than {follow_up.max():.4g}{unit} apart. "
            "Covariances at longer lags are extrapolated."
        )
    if curve_variance < _FAINT_SIGNAL * noise_variance:
        notes.append("The subjects differ by little more than noise, so the components may mean nothing.")
    return tuple(notes)
