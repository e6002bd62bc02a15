"""What a fit with a log link learns afterwards from its subjects' posteriors."""

from dataclasses import replace

import numpy as np

from .._base.checks import Floats
from .._data.ranked import evenly_spread
from .._estimation.shards import Shard
from .._model.effects import Effects
from .._model.posterior import Posterior
from .._model.process import Process
from .dispersion import dispersion_profile
from .iteration import LikelihoodFit
from .skew import skew_factor

_ENOUGH_SUBJECTS = 1000
_ENOUGH_ROWS = 60_000


def with_profiles(fit: LikelihoodFit, place: int, process: Process, effects: Effects | None) -> Process:
    start = fit.starts[place]
    per_term = fit.design.per_scaled_term(effects) if effects else None
    share = max(_ENOUGH_SUBJECTS / fit.study["n_subjects"], _ENOUGH_ROWS / start.visit_times.counts.sum())
    sample = fit.shards.map(_sample, place, process, per_term, start.standardisation[0], share)
    by_level = dispersion_profile(sample, process) if process.family.is_discrete else None
    return replace(process, skew_factor=skew_factor(sample, process), dispersion_profile=by_level)


def _sample(shard: Shard, place: int, process: Process, per_term: Floats | None, centre: float, share: float) -> Shard:
    """Return this share of the subjects, with their `Posterior` as the diagnostics. Counts carry their predictions."""
    has_rows = np.diff(shard.markers[place].rows.offsets) > 0
    shard = shard.only(place).subjects(np.flatnonzero(has_rows & (evenly_spread(len(has_rows)) < share)))
    rows = replace(shard.marker.rows, time=shard.marker.domain.to_unit(shard.marker.rows.time))
    if per_term is not None:
        rows = process.without(rows, per_term, shard.covariates)
    if process.family.is_discrete:
        rows = rows.carrying(offset=rows.columns["offset"] - centre)  # which the process's mean has now
    posterior = Posterior.of_one(process, rows, shard.n_threads)
    if process.family.is_discrete:
        (predicted,) = posterior.predicted_rows
        dispersion = process.noise_at(rows.time)
        rows = rows.carrying(
            level=predicted["mean"], variance=predicted["variance"] - dispersion, dispersion=dispersion
        )
    return replace(shard.with_rows(rows), diagnostics=posterior)
