"""Fast, accurate statistics for functional and dependent data."""

from importlib import import_module
from types import ModuleType

from . import core, datasets
from ._banded.fit import banded_covariance
from ._banded.result import BandedCovariance
from ._base.messages import ConvergenceWarning, DataWarning, InputError, InputTypeError, LoeveError, LoeveWarning
from ._data.curves import Curves
from ._engine import cpu_variant
from ._fits.bootstrap import Bootstrap, Estimates
from ._fits.fpca import FPCA
from ._fits.multivariate import MultivariateFPCA
from ._likelihood.fpca import fpca
from ._likelihood.multivariate import multivariate_fpca
from ._local.regression import LocalLinear, local_linear
from ._model.effects import EffectTest
from ._model.intervals import Band, Coefficient, EffectBand
from ._model.outputs import Prediction, Residuals, Scores, SetAside, Weights, ZScores
from ._multilevel.fpca import multilevel_fpca
from ._multilevel.result import Level, MultilevelFPCA
from ._outcomes.bound import minimax_lower_bound, minimax_rate
from ._outcomes.regression import functional_regression
from ._outcomes.result import FunctionalRegression
from ._pls.dependence import ARIMA
from ._pls.fit import pls
from ._pls.result import PLS
from ._quadro.fit import quadro
from ._quadro.result import Quadro
from ._quadro.robust import RobustCovariance, robust_covariance
from ._saving.files import from_bytes, load
from ._smoothers.pace import fpca_local_linear
from ._smoothers.rkhs import fpca_rkhs
from ._streams.online_fpca import OnlineFPCA
from ._streams.online_regression import OnlineEstimate, OnlineLocalLinear
from ._streams.recursion import online_efficiency_bound
from ._streams.sketch import FPCASketch

__version__ = "0.3.0"

__all__ = [
    "ARIMA",
    "FPCA",
    "PLS",
    "Band",
    "BandedCovariance",
    "Bootstrap",
    "Coefficient",
    "ConvergenceWarning",
    "Curves",
    "DataWarning",
    "EffectBand",
    "EffectTest",
    "Estimates",
    "FPCASketch",
    "FunctionalRegression",
    "InputError",
    "InputTypeError",
    "Level",
    "LocalLinear",
    "LoeveError",
    "LoeveWarning",
    "MultilevelFPCA",
    "MultivariateFPCA",
    "OnlineEstimate",
    "OnlineFPCA",
    "OnlineLocalLinear",
    "Prediction",
    "Quadro",
    "Residuals",
    "RobustCovariance",
    "Scores",
    "SetAside",
    "Weights",
    "ZScores",
    "banded_covariance",
    "core",
    "cpu_variant",
    "datasets",
    "fpca",
    "fpca_local_linear",
    "fpca_rkhs",
    "functional_regression",
    "load",
    "local_linear",
    "minimax_lower_bound",
    "minimax_rate",
    "multilevel_fpca",
    "multivariate_fpca",
    "online_efficiency_bound",
    "pls",
    "quadro",
    "robust_covariance",
]


def _unpickled(data: bytes) -> object:
    """Pickles name this function, so it must keep its name and place."""
    return from_bytes(data, "The pickle")


def __getattr__(name: str) -> ModuleType:
    """Import the modules that need an extra when they are first used."""
    if name in ("dask", "plot", "rpy2", "sklearn"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
