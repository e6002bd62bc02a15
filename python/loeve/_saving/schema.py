"""The file format: each kind of result, and the names under which it and its parts are saved.

Classes and attributes may be renamed freely, as long as the names in quotes here stay. To change one of those, or what
it means, raise `FORMAT_VERSION` and add a step to `migrations.py`.
"""

from .._banded.result import BandedCovariance
from .._base.saveable import Saveable
from .._data.covariates import Covariate
from .._data.curve_data import Names
from .._data.domain import Domain
from .._data.storage import Rows
from .._data.times import TimeAxis
from .._estimation.estimator import Estimator
from .._estimation.trend import Trend
from .._fits.bootstrap import Bootstrap, MarkerDraws
from .._fits.fpca import FPCA
from .._fits.multivariate import MultivariateFPCA
from .._likelihood.estimator import Likelihood
from .._local.binned import PairBins, RowBins
from .._local.regression import LocalLinear
from .._model.effects import Effects, EffectTest, Errors
from .._model.family import Family
from .._model.intervals import Coefficient
from .._model.model import Marker, Model
from .._model.process import Caution, Leniency, LevelVarianceFunction, Process, VarianceFunction
from .._model.residual import ResidualProcess
from .._model.screening import Limits, Screening
from .._model.splines import Splines
from .._multilevel.result import MultilevelFPCA
from .._multilevel.split import Split
from .._outcomes.result import FunctionalRegression
from .._outcomes.scores import ScorePrior
from .._pls.dependence import ARIMA
from .._pls.result import PLS
from .._quadro.result import Quadro
from .._quadro.robust import RobustCovariance
from .._smoothers.few_times import PlainMoments, VisitMoments
from .._smoothers.pace import Pace
from .._smoothers.rkhs import Rkhs
from .._smoothers.surface import SmoothingOptions
from .._smoothers.visit_bias import VisitBias
from .._streams.design_summary import DesignSummary
from .._streams.online_fpca import OnlineFPCA, OnlineState
from .._streams.online_regression import OnlineLocalLinear, RegressionState
from .._streams.recurrence import IdSample
from .._streams.recursion import Regression, Track
from .._streams.sketch import FPCASketch
from .._streams.sketch_sums import SketchSums
from .._streams.summary import StreamSummary

FORMAT_VERSION = 3

KINDS: dict[str, type] = {
    "banded_covariance": BandedCovariance,
    "bootstrap": Bootstrap,
    "fpca": FPCA,
    "fpca_sketch": FPCASketch,
    "functional_regression": FunctionalRegression,
    "local_linear": LocalLinear,
    "multilevel_fpca": MultilevelFPCA,
    "multivariate_fpca": MultivariateFPCA,
    "online_fpca": OnlineFPCA,
    "online_local_linear": OnlineLocalLinear,
    "pls": PLS,
    "quadro": Quadro,
    "robust_covariance": RobustCovariance,
}

# A fit keeps one of these, for its refits.
ESTIMATORS: dict[str, type] = {
    "likelihood": Likelihood,
    "pace": Pace,
    "plain_moments": PlainMoments,
    "rkhs": Rkhs,
}


def kind_of(value: Saveable | Estimator) -> str:
    for kind, record in (KINDS | ESTIMATORS).items():
        if isinstance(value, record) and record in RECORDS:
            return kind
    raise TypeError(f"{type(value).__name__} cannot be saved until loeve/_saving/schema.py lists it.")


def _saved(public: str = "", *, private: str = "", **others: str) -> dict[str, str]:
    """Return each saved name's attribute: the same name, that name after an underscore, or another."""
    return {name: name for name in public.split()} | {name: f"_{name}" for name in private.split()} | others


_FIT = _saved("method n_components converged n_iterations tuning details notes n_subjects", private="model estimator")

RECORDS: dict[type, dict[str, str]] = {
    # FPCA
    FPCA: _FIT,
    MultivariateFPCA: _FIT,
    MultilevelFPCA: _saved("converged", private="split n_components"),
    Split: _saved("whole between within n_subjects"),
    Model: _saved("markers is_joint"),
    Marker: _saved("name names domain n_subjects n_observations n_dropped screening process effects errors unit alone"),
    Bootstrap: _saved("level n_subjects", private="eigenvalues markers is_joint measure fit"),
    MarkerDraws: _saved(
        "name names domain mean_splines splines means eigenfunctions family expected effects variances"
    ),
    Process: _saved(
        "mean_splines mean splines eigenvalues eigenfunctions uncertainty noise_variance noise_profile level_profile "
        "heavy_tails most_noise residual leniency volatility caution family skew_factor dispersion_profile"
    ),
    Family: _saved("name has_sizes levels labels thresholds lowest highest"),
    ResidualProcess: _saved("ranges variances starts_at_zero projected"),
    Screening: _saved("drops_copies codes drops_stuck_runs limits counts"),
    Limits: _saved("splines mean subject residual displacement log_offset"),
    Caution: _saved("longest_lag variance_factor noise_share"),
    Leniency: _saved("least_variance own_weight"),
    Splines: _saved("knots degree"),
    VarianceFunction: _saved("splines logs"),
    LevelVarianceFunction: _saved("levels logs"),
    Domain: _saved("axis start end outer is_periodic"),
    TimeAxis: _saved("kind origin zone"),
    Names: _saved("ids time value qualifiers"),
    Effects: _saved("covariates centre coefficients tests"),
    Errors: _saved("covariance df is_whole"),
    EffectTest: _saved("name statistic p_value"),
    Covariate: _saved("name levels changes"),
    # Estimators
    Likelihood: _saved("robust is_weighted"),
    Rkhs: _saved("trace_share psd strength knows_mean mean_penalty"),
    Pace: _saved("options by_subject binned"),
    SmoothingOptions: _saved("mean_bandwidth covariance_bandwidth kernel n_grid undersmooths may_widen"),
    PlainMoments: _saved(),
    # Streams
    FPCASketch: _saved(private="state"),
    OnlineFPCA: _saved(private="state"),
    OnlineLocalLinear: _saved(private="state"),
    SketchSums: _saved("summary rows pairs row_marks pair_marks lags log_constants n_pooled"),
    OnlineState: _saved("summary design pilot_blocks mean covariance lags opening sd n_blocks"),
    RegressionState: _saved("low high axis pilot_blocks regression opening offset sd n_blocks n_dropped"),
    StreamSummary: _saved(
        "domain ids names offset n_subjects n_observations n_dropped n_pairs n_triples n_quadruples design_summary "
        "screening warns visit_bias"
    ),
    VisitBias: _saved("scores lags"),
    IdSample: _saved("hashes ceiling evidence"),
    DesignSummary: _saved("is_seen longest_follow_up n_replicates visits totals within trend omits_rare"),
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
        "coefficients method n_components noise_variance tuning fpca outcome",
        private="family test covariates covariate_means prior estimates covariance slope_error df",
    ),
    Coefficient: _saved("value sd lower upper p_value"),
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
