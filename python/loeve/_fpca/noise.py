"""The likelihood fit, repeated while its residuals ask for another model of the noise."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._checks import Floats
from .._messages import InputError, Message, Option, Value
from .._progress import Progress
from .._spline import Splines
from .domain import Domain
from .effects import Design
from .likelihood import Likelihood
from .model import LevelProfile, Profile
from .parts import Part, Parts
from .review import TIME_INTERVALS, Review, judged, level_nodes, review_of
from .screen import Fence, Suspects, distrust_far_rows, n_distrusted, tight_fence
from .training import Estimate

_MOST_ROUNDS = 20
# Changes of the log variances, and of the mean standardised square, that are too small for another round.
_SETTLED_LOGS, _SETTLED_SHIFT = 0.05, 0.01
# Where the curves can explain all the variance, the noise would otherwise shrink without end.
_LEAST_LOG = -5
_EITHER = Message(Value(True), " or ", Value(False))
PROFILE_SPLINES = Splines(np.r_[0, np.linspace(0, 1, TIME_INTERVALS + 1), 1], 1)


class Found(NamedTuple):
    estimate: Estimate
    wild: Suspects
    likelihood: Likelihood | None = None

    def reported(self, robust: bool | None, name: str, domain: Domain) -> Estimate:
        """Return the estimate with a note of any wild rows, and warn of them unless the user made the choice."""
        notes = self.estimate.notes
        if self.wild.count and robust is None:
            advice = Message(
                "The fit is robust to them. Pass ", Option("robust"), "=", _EITHER, " to choose for yourself."
            )
            self.wild.warn(name, domain, advice)
        count = f"{self.wild.count} of the values {'is' if self.wild.count == 1 else 'are'} wild"
        if self.estimate.model.heavy_tails:
            notes += (f"The fit is robust: outliers lose their weight. {count}.",)
        elif self.wild.count:
            notes += (f"{count}, and may ruin this fit, which is not robust.",)
        return replace(self.estimate, notes=notes)


def checked_robust(robust: Any) -> bool | None:
    """Return None for "auto"."""
    if isinstance(robust, bool | np.bool_):
        return bool(robust)
    if not isinstance(robust, str) or robust != "auto":
        raise InputError(Option("robust"), ' must be "auto", ', _EITHER, ", not ", Value(robust), ".")
    return None


def fit_with_noise(
    parts: Parts, values: tuple[float, float], robust: bool | None, design: Design | None, progress: Progress
) -> Found:
    """`values` is their range."""
    fence = Fence.of(parts)

    def settled(start: Parts, reweighs: bool) -> _Round:
        return _Round(Likelihood.of(start, fence.centre, design, progress), fence).settled(reweighs)

    screened = parts if robust is False or fence.holds(values) else distrust_far_rows(parts, fence)
    n_left_out = 0 if screened is parts else screened.total(n_distrusted)
    first = settled(screened if n_left_out else parts, False)
    if robust is False:
        return first.found(False)

    # A wild row that a fit trusts can earn a component of its own, and then looks tame. So where there may be any,
    # the fit starts again without every row that is at all far out, and lets back those that it can explain.
    tight, has_tails = tight_fence(first.parts, fence.step)
    if first.review.can_tell and (has_tails or first.wild.count or n_left_out):
        screened = distrust_far_rows(first.parts, tight) if tight.spread else first.parts
        if first.review.n_surprises or screened.total(n_distrusted) > min(n_left_out, first.wild.count):
            cautious = settled(screened.map(Part.changed, {"profile": None}), True)
        else:
            cautious = first.settled(True)
        if cautious.review.can_tell and (robust or cautious.wild.count):
            return cautious.found(True)
    if robust:
        return first.settled(True).found(True)
    return (settled(parts, False) if n_left_out else first).found(False)


class _Round:
    """A fit with a model of its noise, and the parts as that judges them."""

    def __init__(
        self, fit: Likelihood, fence: Fence, profile: Profile | None = None, levels: LevelProfile | None = None
    ) -> None:
        self._fit, self._fence, self._profile, self._levels = fit, fence, profile, levels
        self._estimate, design = fit.estimate(), fit.design
        self._model = replace(self._estimate.model, noise_profile=profile, level_profile=levels)
        self._effects = (
            design.per_scaled_term(self._estimate.effects) if design and self._estimate.effects else np.empty(0)
        )
        self._judge(1.0)

    @property
    def wild(self) -> Suspects:
        return self.review.wild if self.review.can_tell else Suspects()

    def settled(self, reweighs: bool) -> "_Round":
        now = self
        for _ in range(_MOST_ROUNDS):
            if (following := now._next(reweighs)) is None:
                break
            now = following
        return now

    def found(self, is_robust: bool) -> Found:
        return Found(replace(self._estimate, model=replace(self._model, heavy_tails=is_robust)), self.wild, self._fit)

    def _judge(self, scale: float) -> None:
        # Without the noise of rounding, all counts but the commonest could be called wild.
        model = replace(self._model, noise_variance=max(self._model.noise_variance, self._fence.step**2 / 12))
        self.parts = self._fit.parts.map(judged, model, self._effects, self._fence, scale)
        self.review = self.parts.total(review_of)

    def _next(self, reweighs: bool) -> "_Round | None":
        fit, fence, profile, levels, factor = self._fit, self._fence, self._profile, self._levels, 1.0
        # At a few times, the covariance has room for any noise.
        if levels is None and (profile or self.review.varies_with_time) and fit.census.few_times is None:
            profile, factor = _next_profile(self.review, profile)
        if profile is self._profile and (levels := _next_levels(self.review, levels, fence)) is not self._levels:
            return _Round(fit, fence, profile, levels)

        if reweighs := reweighs and self.review.can_tell:
            if self.review.scale < 1 and not fence.step and profile is self._profile:
                self._judge(self.review.scale)
            if self.review.n_surprises:
                return _Round(fit.restarted(self.parts.map(Part.changed, {"profile": None}), fence.centre), fence)
        if profile is self._profile and not (reweighs and self.review.shift > _SETTLED_SHIFT * self.review.n_rows):
            return None
        parts = (self.parts if reweighs else fit.parts).map(Part.changed, {"profile": profile})
        return _Round(fit.resumed(parts, factor), fence, profile, levels)


def _next_profile(review: Review, profile: Profile | None) -> tuple[Profile | None, float]:
    """Return a profile that averages 1, or the same one if it is good, and the factor for the noise variance."""
    old: Floats = np.zeros(PROFILE_SPLINES.size) if profile is None else profile.logs
    logs = review.by_time.corrected(old)
    factor = float(Profile(PROFILE_SPLINES, logs).at((np.arange(200) + 0.5) / 200).mean())
    logs = np.maximum(logs - np.log(factor), _LEAST_LOG)
    is_settled = review.by_time.distance(logs, old) < _SETTLED_LOGS
    return (profile, 1.0) if is_settled else (Profile(PROFILE_SPLINES, logs), factor)


def _next_levels(review: Review, levels: LevelProfile | None, fence: Fence) -> LevelProfile | None:
    if levels is None and not review.varies_with_level:
        return None
    nodes = level_nodes(fence)
    old = np.zeros(len(nodes)) if levels is None else levels.logs
    logs = review.by_level.corrected(old)
    return levels if review.by_level.distance(logs, old) < _SETTLED_LOGS else LevelProfile(nodes, logs)
