"""A progress bar for long fits."""

import sys
import time
from typing import Self

from .checks import flag

_QUIET_SECONDS = 1.5
_REDRAW_SECONDS = 0.1
_WIDTH = 30
_STEPS_TO_HALF_WAY = 25


class Progress:
    """Draws on stderr: at once if `wanted`, never if that is False, and on a terminal after a while if it is None."""

    def __init__(self, label: str, wanted: bool | None) -> None:
        self._label = label
        self._shown = sys.stderr is not None and sys.stderr.isatty() if wanted is None else flag(wanted, "progress")
        self._start = time.monotonic()
        self._due = self._start + (_QUIET_SECONDS if wanted is None else 0)
        self._drawn = 0
        self._n_steps = 0

    @staticmethod
    def quiet() -> "Progress":
        return Progress("", False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            print("\r" + " " * self._drawn, end="\r", file=sys.stderr, flush=True)

    def step(self) -> None:
        """For work whose length is not known: the bar only moves forward, ever more slowly."""
        self._n_steps += 1
        self.update(self._n_steps / (self._n_steps + _STEPS_TO_HALF_WAY))

    def update(self, share: float) -> None:
        now = time.monotonic()
        if self._shown and now >= self._due:
            line = f"{self._label} [{'#' * round(share * _WIDTH):<{_WIDTH}}] {share:4.0%} {now - self._start:.0f} s"
            print("\r" + line, end="", file=sys.stderr, flush=True)
            self._drawn = len(line)
            self._due = now + _REDRAW_SECONDS
