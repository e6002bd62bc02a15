"""What an FPCA estimator is: its settings, and a way from training data to an estimate."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from .._base.checks import Integers
from .._base.frozen import Columns
from .._base.progress import Progress
from .._model.effects import Effects, Errors
from .._model.model import Model
from .._model.process import Process
from .screening.report import Report
from .training import Training

# From the places of resampled subjects, and a number of threads, to each marker's estimate.
Refit = Callable[[Integers, int], list["Estimate"]]


@dataclass(frozen=True)
class Estimate:
    """An estimator's answer for one marker."""

    method: str
    process: Process  # in the values' own unit
    tuning: Columns = field(default_factory=dict)
    converged: bool = True
    n_iterations: int = 0
    notes: tuple[str, ...] = ()
    details: dict[str, float] = field(default_factory=dict)
    effects: Effects | None = None
    errors: Errors | None = None
    # What the fit keeps for its refits, if not the estimator that was asked: usually the same with its tuning fixed.
    tuned: "Estimator | None" = None
    # As in `Marker`.
    unit: float = 1.0
    alone: Process | None = None
    # It has not converged, but more iterations would not help.
    stalled: bool = False
    outliers: Report = field(default_factory=Report)  # which its model found, beyond the screening


class Estimator(ABC):
    """A subclass is a frozen dataclass of settings, which is saved with the fit: see `_saving/schema.py`."""

    takes_families: ClassVar[bool] = False

    @property
    def needs_weights(self) -> bool:
        """Whether its fit had sampling weights."""
        return False

    @abstractmethod
    def estimate(self, training: Training, progress: Progress) -> list[Estimate]:
        """Return an estimate for each marker."""

    def refitter(self, training: Training, model: Model) -> Refit:
        """Return how the bootstrap refits `model`. Unless an estimator knows a shorter way, it starts afresh."""

        def refit(subjects: Integers, n_threads: int) -> list[Estimate]:
            return self.estimate(training.resampled(subjects, n_threads), Progress.quiet())

        return refit
