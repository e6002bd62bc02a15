"""What the leave-one-out residuals say of a fit's noise: its wild rows, and its change with time and level."""

from dataclasses import dataclass, replace

import numpy as np

from .._checks import Floats
from .model import TAIL_THRESHOLD, Model
from .parts import Part
from .screen import Fence, Suspects
from .spread import Spread
from .visits import Visits

TIME_INTERVALS = 8
# Levels are measured by the inverse hyperbolic sine of their distance from the centre, in half interquartile ranges.
_LEVEL_NODES = np.linspace(-5, 5, 21)
# A wild row is this many standard deviations from its prediction,
WILD = 10
# and this many of the variation within subjects, so that the smallest wrinkle in a spectrum is not one.
MATERIAL = 3
# Past this many, a residual counts for little in any variance.
_IGNORED = 8
_SIZE_EDGES = 2.0 ** np.arange(-20, 4.1, 0.25)
NORMAL_MEDIAN = 0.6745
# Heavy tails alone bring the median residual down to this share of the normal one. Less means a polluted fit.
_LEAST_CLEAN_MEDIAN = 0.6
# Chance passes these once in a thousand times, and once in 100,000.
_EVIDENT, _CERTAIN = 13.8, 23
_ROWS_FOR_A_PROFILE = 400  # with fewer, its own error can outweigh its gain
_LEAST_NOISE = 0.12  # of a residual's variance
_ROWS_AT_ONCE = 2**16  # which stay in the cache
_FEWEST_TRUSTED, _LEAST_TRUSTED_SHARE = 10, 0.6


@dataclass(frozen=True, eq=False)
class Review:
    sizes: Floats  # a histogram of the standardised residuals
    wild: Suspects
    shift: float  # how much the rows' new trust would change the standardised squares
    n_surprises: int  # wild rows that had been trusted
    trust: float
    by_time: Spread
    by_level: Spread

    def __add__(self, other: "Review") -> "Review":
        return Review(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def n_rows(self) -> float:
        return float(self.sizes.sum())

    @property
    def varies_with_time(self) -> bool:
        """Where the mean moves, time and level are hard to tell apart, and so are the noise and the curves' own
        variance. Weighting by time harms forecasts unless it really is the noise that changes."""
        time, is_noisy = self.by_time.slant, self.by_time.sums[0].sum() > _LEAST_NOISE * self.n_rows
        needed = _CERTAIN if self.n_rows < _ROWS_FOR_A_PROFILE else _EVIDENT
        return time.statistic > needed and time.size > self.by_level.slant.size and is_noisy

    @property
    def varies_with_level(self) -> bool:
        time, level = self.by_time.slant, self.by_level.slant
        return level.size > 0 and max(time.statistic, level.statistic) > _EVIDENT

    @property
    def can_tell(self) -> bool:
        """Whether there are enough rows that agree, for the others to be called outliers."""
        return self.trust >= max(_FEWEST_TRUSTED, _LEAST_TRUSTED_SHARE * self.n_rows)

    @property
    def scale(self) -> float:
        """The unit in which to judge the residuals: 1, unless wild rows have inflated the fit's variances."""
        median = np.interp(self.n_rows / 2, np.cumsum(self.sizes)[:-1], _SIZE_EDGES)
        return min(1.0, float(median) / NORMAL_MEDIAN / _LEAST_CLEAN_MEDIAN)


def level_nodes(fence: Fence) -> Floats:
    return fence.centre + fence.spread / 2 * np.sinh(_LEVEL_NODES)


def judged(part: Part, model: Model, effects: Floats, fence: Fence, scale: float) -> Part:
    """Return the part with its review, and with the trust that `model` gives its rows.

    `effects` has the mean's coefficients for each of the part's covariates.
    """
    groups = np.array_split(np.arange(len(part.ids)), len(part.column.rows.time) // _ROWS_AT_ONCE + 1)
    pieces = [part] if len(groups) == 1 else (part.subjects(own) for own in groups)
    trusts, residuals, reviews = zip(*(_judge(piece, model, effects, fence, scale) for piece in pieces), strict=True)
    part = part.changed({"trust": np.concatenate(trusts)})
    return replace(part, review=sum(reviews[1:], reviews[0]), residuals=np.concatenate(residuals))


def review_of(part: Part) -> Review:
    return part.review


def _judge(part: Part, model: Model, effects: Floats, fence: Fence, scale: float) -> tuple[Floats, Floats, Review]:
    column = part.column
    rows = replace(column.rows, time=column.domain.to_unit(column.rows.time))
    if effects.size:
        known = model.mean_splines.combined(rows.time, effects, part.covariates, rows.subject)
        rows = replace(rows, value=rows.value - known)
    level, variance, trust = Visits.trusting(model, rows, part.n_threads).judge(scale * TAIL_THRESHOLD)

    noise, error = model.noise_at(rows.time), np.abs(rows.value - level)
    variance += noise
    z = np.minimum(error / np.sqrt(variance * model.level_factor(level)), 1e30)
    within = np.sqrt(model.eigenvalues[1 : model.rank].sum() + model.noise_variance)
    wild = np.flatnonzero(z > scale * WILD)
    wild = wild[error[wild] > scale * np.maximum(MATERIAL * within, WILD * np.sqrt(variance[wild]))]
    squares = z * z
    usable = 1 / (1 + np.square(np.square(squares / (scale * _IGNORED) ** 2)))
    change = np.abs(trust - (1 if column.trust is None else column.trust))
    on_nodes = np.arcsinh((level - fence.centre) / (fence.spread / 2 or np.inf)) / np.ptp(_LEVEL_NODES) + 0.5
    bins = (4 * np.log2(z.clip(_SIZE_EDGES[0], _SIZE_EDGES[-1]) / _SIZE_EDGES[0])).astype(np.int64) + 1
    residuals = rows.value - model.mean_splines.values(rows.time, model.mean)
    return (
        trust,
        residuals,
        Review(
            np.bincount(bins, minlength=len(_SIZE_EDGES) + 1).astype(float),
            Suspects.among(part, wild, z[wild]),
            float(np.sum(change * np.maximum(squares, TAIL_THRESHOLD**2))),
            int(np.count_nonzero(change[wild] > 0.5)),
            float(trust.sum()),
            Spread.of(rows.time, squares, usable * noise / variance, TIME_INTERVALS),
            Spread.of(on_nodes.clip(0, 1), squares, usable, len(_LEVEL_NODES) - 1),
        ),
    )
