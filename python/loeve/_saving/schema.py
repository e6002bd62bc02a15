"""The file format: each kind of result, and the names under which it and its parts are saved.

Classes and attributes may be renamed freely, as long as the names in quotes here stay. To change one of those, or what
it means, raise `FORMAT_VERSION` and add a step to `migrations.py`.
"""

from .._banded.result import BandedCovariance
from .._data.covariates import Covariate
from .._data.curves import Names
from .._data.storage import Rows
from .._data.times import TimeAxis
from .._fpca.bootstrap import Bootstrap
from .._fpca.domain import Domain
from .._fpca.effects import Effects, EffectTest
from .._fpca.few_times import VisitMoments
from .._fpca.model import LevelProfile, Model, Profile
from .._fpca.online import OnlineFPCA, OnlineState
from .._fpca.recurrence import IdSample
from .._fpca.result import FPCA
from .._fpca.sketch import FPCASketch
from .._fpca.sketch_sums import SketchSums
from .._fpca.stream import Tally
from .._fpca.survey import Survey
from .._fpca.trend import Trend
from .._local.binned import PairBins, RowBins
from .._local.online import Regression, Track
from .._local.online_regression import OnlineLocalLinear, RegressionState
from .._local.regression import LocalLinear
from .._multivariate.result import Marker, MultivariateFPCA
from .._pls.dependence import ARIMA
from .._pls.result import PLS
from .._quadro.result import Quadro
from .._regression.result import Coefficient, FunctionalRegression
from .._regression.scores import ScorePrior
from .._robust import RobustCovariance
from .._spline import Splines
from .saveable import Saveable

FORMAT_VERSION = 3

KINDS: dict[str, type] = {
    "banded_covariance": BandedCovariance,
    "bootstrap": Bootstrap,
    "fpca": FPCA,
    "fpca_sketch": FPCASketch,
    "functional_regression": FunctionalRegression,
    "local_linear": LocalLinear,
    "multivariate_fpca": MultivariateFPCA,
    "online_fpca": OnlineFPCA,
    "online_local_linear": OnlineLocalLinear,
    "pls": PLS,
    "quadro": Quadro,
    "robust_covariance": RobustCovariance,
}


def kind_of(saveable: Saveable) -> str:
    return next(kind for kind, record in KINDS.items() if isinstance(saveable, record))


def _saved(public: str = "", *, private: str = "", **others: str) -> dict[str, str]:
    """Return each saved name's attribute: the same name, that name after an underscore, or another."""
    return {name: name for name in public.split()} | {name: f"_{name}" for name in private.split()} | others


RECORDS: dict[type, dict[str, str]] = {
    # FPCA
    FPCA: _saved(
        "method n_components converged n_iterations tuning details notes n_subjects n_observations n_dropped",
        private="model domain names effects options",
    ),
    MultivariateFPCA: _saved("n_components converged n_iterations tuning notes n_subjects", private="model markers"),
    Bootstrap: _saved("level n_subjects", private="domain names mean_splines splines means eigenvalues eigenfunctions"),
    Marker: _saved("name domain names spread n_subjects n_observations n_dropped alone"),
    Model: _saved(
        "mean_splines mean splines eigenvalues eigenfunctions uncertainty noise_variance noise_profile level_profile "
        "heavy_tails most_noise"
    ),
    Splines: _saved("knots degree"),
    Profile: _saved("splines logs"),
    LevelProfile: _saved("levels logs"),
    Domain: _saved("axis start end"),
    TimeAxis: _saved("kind origin zone"),
    Names: _saved("ids time value"),
    Effects: _saved("covariates centre coefficients covariances freedom tests"),
    EffectTest: _saved("name statistic p_value"),
    Covariate: _saved("name levels"),
    # Streams
    FPCASketch: _saved(private="state"),
    OnlineFPCA: _saved(private="state"),
    OnlineLocalLinear: _saved(private="state"),
    SketchSums: _saved("tally rows pairs row_marks pair_marks lags log_constants n_pooled"),
    OnlineState: _saved("tally design pilot_blocks mean covariance lags opening spread n_blocks"),
    RegressionState: _saved("low high axis pilot_blocks regression opening offset spread n_blocks n_dropped"),
    Tally: _saved("domain ids names offset n_subjects n_observations n_dropped n_pairs n_triples n_quadruples survey"),
    IdSample: _saved("hashes ceiling evidence"),
    Survey: _saved("is_seen longest_follow_up n_replicates visits totals within trend omits_rare"),
    VisitMoments: _saved("u rows pairs subjects seen"),
    Trend: _saved("sums"),
    RowBins: _saved("sums"),
    PairBins: _saved("sums"),
    Rows: _saved("offsets time value"),
    Regression: _saved("main cubic linear squares n n_in_pilots variance bandwidth"),
    Track: _saved("n_dimensions degree moments powers"),
    # Regression
    LocalLinear: _saved("value sd bandwidth n_dropped tuning", private="at axis"),
    FunctionalRegression: _saved(
        "coefficients method n_components noise_variance tuning fpca",
        private="outcome covariates covariate_means prior estimates covariance slope_error freedom",
    ),
    Coefficient: _saved("value sd lower upper"),
    ScorePrior: _saved("root slopes covariance"),
    # Matrices
    PLS: _saved(
        "n_components coef_path intercept_path rmse rmsecv criterion n_components_one_se coef_sd x_weights x_loadings "
        "x_rotations y_loadings x_variance_explained y_variance_explained x_mean x_scale feature_names response_names "
        "form",
        private="n_rows arima had_row_covariance score_covariance q_mean q_variance",
    ),
    ARIMA: _saved("ar d ma"),
    BandedCovariance: _saved("band bandwidth weights mean shrinkage tuning feature_names"),
    RobustCovariance: _saved("mean covariance correlation feature_names"),
    Quadro: _saved(
        "classes rayleigh_quotient strength moments kurtosis tuning converged n_iterations feature_names",
        private="centre factors first second coefficients threshold",
    ),
}
