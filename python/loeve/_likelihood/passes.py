"""The count of a fit's passes over the data."""

from collections.abc import Callable

from .._base.progress import Progress
from .._engine.types import PassInput, PassSums

Pass = Callable[[PassInput], PassSums]


class Passes:
    """One for a whole fit. It also counts the passes whose steps are given up, and those that calibrate the bands."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.count = 0

    def add_one(self) -> None:
        self.count += 1
        self._progress.step()

    def counted(self, one_pass: Pass) -> Pass:
        def counting(model: PassInput) -> PassSums:
            self.add_one()
            return one_pass(model)

        return counting
