"""The count of a fit's passes over the data."""

from collections.abc import Callable

from .._base.progress import Progress
from .._engine.types import MarkerInput, PassSums

Pass = Callable[[list[MarkerInput]], PassSums]


class Passes:
    """One for a whole fit, so that it also counts the pilot, the score tests and the trials that are thrown away."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.count = 0

    def counted(self, one_pass: Pass) -> Pass:
        def counting(inputs: list[MarkerInput]) -> PassSums:
            self.count += 1
            self.progress.step()
            return one_pass(inputs)

        return counting
