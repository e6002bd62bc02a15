"""Fast, accurate statistics for functional and dependent data."""

from . import datasets
from ._curves.curves import Curves
from ._engine import cpu_variant
from ._fpca.default import fpca
from ._fpca.outputs import Prediction, Residuals, Scores
from ._fpca.result import FPCA
from ._saving import load

__version__ = "0.1.0"

__all__ = ["FPCA", "Curves", "Prediction", "Residuals", "Scores", "cpu_variant", "datasets", "fpca", "load"]
