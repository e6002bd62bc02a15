"""The likelihood fit, repeated while its residuals ask for another model of the noise."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._checks import Floats
from .._progress import Progress
from .._spline import Splines
from .domain import Domain
from .effects import Design
from .likelihood import Likelihood
from .model import LevelProfile, Profile
from .parts import Part, Parts
from .review import TIME_INTERVALS, Review, judged, level_nodes, review_of
from .screen import Fence, Suspects, distrust_far_rows, distrusted
from .training import Estimate

_MOST_ROUNDS = 15
# Changes of the log variances, and of the mean standardised square, that are too small for another round.
_SETTLED_LOGS, _SETTLED_SHIFT = 0.05, 0.01
# After a larger shift the last fit's basis and rank were for the outliers, so the search starts again.
_RUINOUS_SHIFT = 0.3
PROFILE_SPLINES = Splines(np.r_[0, np.linspace(0, 1, TIME_INTERVALS + 1), 1], 1)


class Found(NamedTuple):
    estimate: Estimate
    wild: Suspects
    likelihood: Likelihood | None = None

    def reported(self, robust: bool | None, name: str, domain: Domain) -> Estimate:
        """Return the estimate with a note of any wild rows, and warn of them unless a robust fit was asked for."""
        notes = self.estimate.notes
        if self.wild.count and robust is None:
            self.wild.warn(name, domain, "The fit is robust to them. Pass robust=True or False to choose for yourself.")
        elif self.wild.count and not robust:
            self.wild.warn(name, domain, "They may ruin this fit. Correct them, or leave out robust=False.")
        if self.estimate.model.heavy_tails:
            notes += (f"The fit is robust: outliers lose their weight. {self.wild.count} of the values are wild.",)
        return replace(self.estimate, notes=notes)


def checked_robust(robust: Any) -> bool | None:
    """Return None for "auto"."""
    if isinstance(robust, bool | np.bool_):
        return bool(robust)
    if not isinstance(robust, str) or robust != "auto":
        raise ValueError(f'robust must be "auto", True or False, not {robust!r}.')
    return None


def fit_with_noise(
    parts: Parts, values: tuple[float, float], robust: bool | None, design: Design | None, progress: Progress
) -> Found:
    """`values` is their range."""
    fence, is_weighted = Fence.of(parts), False
    if robust is not False and not fence.holds(values):
        screened = distrust_far_rows(parts, fence)
        if is_weighted := screened.total(distrusted, fence).count > 0:
            parts = screened
    fit = Likelihood.of(parts, fence.centre, design, progress)
    may_vary = fit.census.few_times is None  # else the covariance has room for any noise
    profile: Profile | None = None
    levels: LevelProfile | None = None

    for rounds_left in reversed(range(_MOST_ROUNDS)):
        estimate = fit.estimate()
        model = replace(estimate.model, noise_profile=profile, level_profile=levels)
        effects = design.per_scaled_term(estimate.effects) if design and estimate.effects else np.empty(0)
        parts = fit.parts.map(judged, model, effects, fence, 1.0)
        review = parts.total(review_of)
        if robust is not False and review.scale < 1:
            parts = fit.parts.map(judged, model, effects, fence, review.scale)
            review = parts.total(review_of)
        is_robust = review.wild.count > 0 if robust is None else robust
        shift = review.shift / review.n_rows if is_robust or is_weighted else 0
        if not rounds_left:
            break

        new_profile, new_levels, factor = profile, levels, 1.0
        if shift < _RUINOUS_SHIFT:
            new_profile, factor = _next_profile(review, profile) if may_vary else (None, 1.0)
            # Where the mean moves, time and level are hard to tell apart. Time goes first, since it weights the fit.
            new_levels = _next_levels(review, levels, fence) if new_profile is profile else levels
        if new_profile is not profile or shift > _SETTLED_SHIFT or (is_weighted and not is_robust):
            parts = parts.map(Part.changed, {"profile": new_profile} | ({} if is_robust else {"trust": None}))
            fit = fit.restarted(parts, fence.centre) if shift > _RUINOUS_SHIFT else fit.resumed(parts, factor)
            is_weighted = is_robust
        elif new_levels is levels:
            break
        profile, levels = new_profile, new_levels
    return Found(replace(estimate, model=replace(model, heavy_tails=is_robust)), review.wild, fit)


def _next_profile(review: Review, profile: Profile | None) -> tuple[Profile | None, float]:
    """Return a profile that averages 1, or the same one if it is good, and the factor for the noise variance."""
    if profile is None and not review.by_time.is_uneven:
        return None, 1.0
    old: Floats = np.zeros(PROFILE_SPLINES.size) if profile is None else profile.logs
    logs = review.by_time.corrected(old)
    factor = float(Profile(PROFILE_SPLINES, logs).at((np.arange(200) + 0.5) / 200).mean())
    logs = logs - np.log(factor)
    is_settled = review.by_time.distance(logs, old) < _SETTLED_LOGS
    return (profile, 1.0) if is_settled else (Profile(PROFILE_SPLINES, logs), factor)


def _next_levels(review: Review, levels: LevelProfile | None, fence: Fence) -> LevelProfile | None:
    if levels is None and not review.by_level.is_uneven:
        return None
    nodes = level_nodes(fence)
    old = np.zeros(len(nodes)) if levels is None else levels.logs
    logs = review.by_level.corrected(old)
    return levels if review.by_level.distance(logs, old) < _SETTLED_LOGS else LevelProfile(nodes, logs)
