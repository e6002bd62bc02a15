"""The likelihood fit, repeated while its residuals ask for another model of the noise."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Floats
from .._base.foreign import as_option
from .._base.messages import InputError, Message, Option, Value
from .._data.domain import Domain
from .._engine.types import Study
from .._estimation.estimator import Estimate
from .._estimation.screening import Fence, Outliers, n_left_out_rows, tight_fence, without_far_rows
from .._estimation.shards import Shard, Shards
from .._model.effects import Design
from .._model.process import LevelVarianceFunction, VarianceFunction
from .._model.splines import Splines
from .diagnostics import TIME_INTERVALS, ResidualDiagnostics, diagnosed, diagnostics_of, level_nodes
from .iteration import LikelihoodFit
from .passes import Passes

_MOST_ROUNDS = 20
# Changes of the log variances, and of the mean standardised square, that are too small for another round.
_SETTLED_LOGS = 0.05
_SETTLED_SHIFT = 0.01
# Where the curves can explain all the variance, the noise would otherwise shrink without end.
_LEAST_LOG = -5
_EITHER = Message(Value(True), " or ", Value(False))
_PROFILE_SPLINES = Splines(np.r_[0, np.linspace(0, 1, TIME_INTERVALS + 1), 1], 1)


class NoiseFit(NamedTuple):
    estimate: Estimate
    outliers: Outliers
    likelihood: LikelihoodFit | None = None

    def reported(self, robust: bool | None, name: str, domain: Domain) -> Estimate:
        """Return the estimate with a note of any outliers, and warn of them unless the user made the choice."""
        notes = self.estimate.notes
        if self.outliers.count and robust is None:
            advice = Message(
                "The fit is robust to them. Pass ", Option("robust"), "=", _EITHER, " to choose for yourself."
            )
            self.outliers.warn(name, domain, advice)
        count = f"{self.outliers.count} of the values {'is' if self.outliers.count == 1 else 'are'} wild"
        if self.estimate.process.heavy_tails:
            notes += (f"The fit is robust: outliers lose their weight. {count}.",)
        elif self.outliers.count:
            notes += (f"{count}, and may ruin this fit, which is not robust.",)
        return replace(self.estimate, notes=notes)


def checked_robust(robust: Any) -> bool | None:
    """Return None for "auto"."""
    robust = as_option(robust)
    if isinstance(robust, bool | np.bool_):
        return bool(robust)
    if not isinstance(robust, str) or robust != "auto":
        raise InputError(Option("robust"), ' must be "auto", ', _EITHER, ", not ", Value(robust), ".")
    return None


def fit_with_noise(
    shards: Shards,
    values: tuple[float, float],
    study: Study,
    design: Design | None,
    robust: bool | None,
    passes: Passes,
) -> NoiseFit:
    """`values` is their range."""
    fence = Fence.of(shards)

    def settled(start: Shards, reweighs: bool) -> _Round:
        return _Round(LikelihoodFit.of(start, fence.centre, study, design, passes), fence).settled(reweighs)

    screened = shards if robust is False or fence.holds(values) else without_far_rows(shards, fence)
    n_left_out = 0 if screened is shards else screened.total(n_left_out_rows)
    first = settled(screened if n_left_out else shards, False)
    if robust is False:
        return first.result(False)

    # An outlier with its full weight can earn a component of its own, and then looks tame. So where there may be any,
    # the fit starts again without every row that is at all far out, and lets back those that it can explain.
    tight, has_tails = tight_fence(first.shards, fence.step)
    if first.diagnostics.can_tell and (has_tails or first.outliers.count or n_left_out):
        screened = without_far_rows(first.shards, tight) if tight.iqr else first.shards
        if first.diagnostics.n_surprises or screened.total(n_left_out_rows) > min(n_left_out, first.outliers.count):
            cautious = settled(screened.map(Shard.with_profile, None), True)
        else:
            cautious = first.settled(True)
        if cautious.diagnostics.can_tell and (robust or cautious.outliers.count):
            return cautious.result(True)
    if robust:
        return first.settled(True).result(True)
    return (settled(shards, False) if n_left_out else first).result(False)


class _Round:
    """A fit with a model of its noise, and the shards with their diagnostics under it."""

    def __init__(
        self,
        fit: LikelihoodFit,
        fence: Fence,
        profile: VarianceFunction | None = None,
        levels: LevelVarianceFunction | None = None,
    ) -> None:
        self._fit = fit
        self._fence = fence
        self._profile = profile
        self._levels = levels
        self._estimate = fit.estimate()
        design = fit.design
        self._process = replace(self._estimate.process, noise_profile=profile, level_profile=levels)
        self._effects = (
            design.per_scaled_term(self._estimate.effects) if design and self._estimate.effects else np.empty(0)
        )
        self._diagnose(1.0)

    @property
    def outliers(self) -> Outliers:
        return self.diagnostics.outliers if self.diagnostics.can_tell else Outliers()

    def settled(self, reweighs: bool) -> "_Round":
        now = self
        for _ in range(_MOST_ROUNDS):
            following = now._next(reweighs)
            if following is None:
                break
            now = following
        return now

    def result(self, is_robust: bool) -> NoiseFit:
        return NoiseFit(
            replace(self._estimate, process=replace(self._process, heavy_tails=is_robust)), self.outliers, self._fit
        )

    def _diagnose(self, scale: float) -> None:
        # Without the noise of rounding, all counts but the commonest could be called outliers.
        process = replace(self._process, noise_variance=max(self._process.noise_variance, self._fence.step**2 / 12))
        self.shards = self._fit.shards.map(diagnosed, process, self._effects, self._fence, scale)
        self.diagnostics = self.shards.total(diagnostics_of)

    def _next(self, reweighs: bool) -> "_Round | None":
        fit = self._fit
        fence = self._fence
        profile = self._profile
        levels = self._levels
        factor = 1.0
        # At a few times, the covariance has room for any noise.
        if levels is None and (profile or self.diagnostics.varies_with_time) and fit.visit_times.few_times is None:
            profile, factor = _next_profile(self.diagnostics, profile)
        if profile is self._profile:
            levels = _next_levels(self.diagnostics, levels, fence)
        if levels is not self._levels:
            return _Round(fit, fence, profile, levels)

        reweighs = reweighs and self.diagnostics.can_tell
        if reweighs:
            if self.diagnostics.scale < 1 and not fence.step and profile is self._profile:
                self._diagnose(self.diagnostics.scale)
            if self.diagnostics.n_surprises:
                return _Round(fit.restarted(self.shards.map(Shard.with_profile, None), fence.centre), fence)
        if profile is self._profile and not (
            reweighs and self.diagnostics.shift > _SETTLED_SHIFT * self.diagnostics.n_rows
        ):
            return None
        shards = (self.shards if reweighs else fit.shards).map(Shard.with_profile, profile)
        return _Round(fit.resumed(shards, factor), fence, profile, levels)


def _next_profile(
    diagnostics: ResidualDiagnostics, profile: VarianceFunction | None
) -> tuple[VarianceFunction | None, float]:
    """Return a profile that averages 1, or the same one if it is good, and the factor for the noise variance."""
    old: Floats = np.zeros(_PROFILE_SPLINES.size) if profile is None else profile.logs
    logs = diagnostics.by_time.corrected(old)
    factor = float(VarianceFunction(_PROFILE_SPLINES, logs).at((np.arange(200) + 0.5) / 200).mean())
    logs = np.maximum(logs - np.log(factor), _LEAST_LOG)
    is_settled = diagnostics.by_time.distance(logs, old) < _SETTLED_LOGS
    return (profile, 1.0) if is_settled else (VarianceFunction(_PROFILE_SPLINES, logs), factor)


def _next_levels(
    diagnostics: ResidualDiagnostics, levels: LevelVarianceFunction | None, fence: Fence
) -> LevelVarianceFunction | None:
    if levels is None and not diagnostics.varies_with_level:
        return None
    nodes = level_nodes(fence)
    old = np.zeros(len(nodes)) if levels is None else levels.logs
    logs = diagnostics.by_level.corrected(old)
    return levels if diagnostics.by_level.distance(logs, old) < _SETTLED_LOGS else LevelVarianceFunction(nodes, logs)
