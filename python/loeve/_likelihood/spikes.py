"""What the second differences along a dense grid show of its noise: wild cells, and a change with time."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .._base.checks import Floats
from .._engine import engine
from .._estimation.screening import ABSURD
from .diagnostics import MATERIAL, NORMAL_MEDIAN, OUTLYING

# A column's largest second difference over its mean one. Gaussian noise reaches about 6.
_SUSPICIOUS = 9
_WINDOW = 7
_SHARP = 0.25
_STRETCHES = 8
_UNEVEN = 1.5


class Roughness:
    def __init__(self, values: Floats) -> None:
        self._values = values
        self._typical, self._largest = engine.column_roughness(values, values.mean(axis=0)).T

    @property
    def is_uneven(self) -> bool:
        """Whether the noise seems to change with time, by more than chance."""
        stretches = [part.mean() for part in np.array_split(self._typical, _STRETCHES)]
        chance = 6 * np.sqrt(_STRETCHES / self._values.size)
        return bool(max(stretches) > (_UNEVEN + chance) * min(stretches))

    @property
    def is_suspicious(self) -> bool:
        return bool((self._largest > _SUSPICIOUS * np.minimum(self._typical, np.median(self._typical))).any())

    def spikes(self) -> tuple[NDArray[np.bool_], Floats]:
        """Return which cells stand far from the median of their neighbours, and each cell's distance from it."""
        centred = self._values - np.median(self._values, axis=0)
        padded = np.pad(centred, ((0, 0), (_WINDOW // 2,) * 2), "reflect")
        distances = np.abs(centred - [np.sort(sliding_window_view(row, _WINDOW))[:, _WINDOW // 2] for row in padded])
        steps = np.median(np.abs(np.diff(centred)), axis=0) / NORMAL_MEDIAN / np.sqrt(2)
        noise = np.maximum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])
        from_level = np.abs(centred - np.median(centred, axis=1, keepdims=True))
        within = np.median(from_level) / NORMAL_MEDIAN
        # The tip of a smooth peak is far from that median too, but that is a small part of its height.
        is_spike = distances > np.maximum(np.maximum(OUTLYING * noise, MATERIAL * within), _SHARP * from_level)
        # A long run of wild cells is its own median. But it starts with a jump, as a real peak does not.
        has_jump = (2 * np.abs(np.diff(centred)).max(axis=1) > from_level.max(axis=1))[:, None]
        is_run = (from_level > ABSURD * np.median(np.abs(centred), axis=0).clip(noise)) & has_jump
        # Where most curves are exactly equal, as counts may be, there is no scale by which to call a cell wild.
        is_outlier = (is_spike | is_run) & (noise > 0)
        if is_run.any():  # beside which good cells would look like spikes
            is_outlier &= (from_level > OUTLYING * within) | is_run | ~is_run.any(axis=1, keepdims=True)
        return is_outlier, np.where(is_run, from_level, distances)
