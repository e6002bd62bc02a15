"""Fast, accurate statistics for functional and dependent data."""

from . import core, datasets
from ._curves.curves import Curves
from ._engine import cpu_variant
from ._fpca.default import fpca
from ._fpca.online import OnlineFPCA
from ._fpca.outputs import Prediction, Residuals, Scores
from ._fpca.pace import fpca_local_linear
from ._fpca.result import FPCA
from ._fpca.rkhs import fpca_rkhs
from ._fpca.sketch import FPCASketch
from ._local.online import online_efficiency_bound
from ._local.online_regression import OnlineEstimate, OnlineLocalLinear
from ._local.regression import LocalLinear, local_linear
from ._pls.dependence import ARIMA
from ._pls.fit import pls
from ._pls.result import PLS
from ._saving import load

__version__ = "0.1.0"

__all__ = [
    "ARIMA",
    "FPCA",
    "PLS",
    "Curves",
    "FPCASketch",
    "LocalLinear",
    "OnlineEstimate",
    "OnlineFPCA",
    "OnlineLocalLinear",
    "Prediction",
    "Residuals",
    "Scores",
    "core",
    "cpu_variant",
    "datasets",
    "fpca",
    "fpca_local_linear",
    "fpca_rkhs",
    "load",
    "local_linear",
    "online_efficiency_bound",
    "pls",
]
