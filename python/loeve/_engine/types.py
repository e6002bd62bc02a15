"""What crosses to and from the compiled core. Structs cross as dicts, and the headers in cpp/ explain them."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from .._base.checks import Floats, Integers

# cpp/curves and cpp/spline


class CurvesArgument(NamedTuple):
    """Rows by subject. The core reads each time and value as (x - origin) / unit."""

    offsets: Integers
    time: Floats
    value: Floats
    time_scale: tuple[float, float] = (0, 1)
    value_scale: tuple[float, float] = (0, 1)


class SplineArgument(NamedTuple):
    knots: Floats
    degree: int


class Grouped(TypedDict):
    offsets: Integers
    time: Floats
    value: Floats
    order: Integers


class VisitCounts(TypedDict):
    counts: Floats
    first: Floats
    last: Floats
    n_subjects: float
    longest_follow_up: float
    n_replicates: float


class Smooth(TypedDict):
    coefficients: Floats
    log_penalty: float


# cpp/fpca


class RowsArgument(NamedTuple):
    curves: CurvesArgument
    weights: Floats  # empty if all are 1
    trials: Floats  # these too may be empty
    sides: Floats
    offsets: Floats
    terms: Floats  # with a column for each covariate that changes


class ObservedArgument(NamedTuple):
    markers: list[RowsArgument]
    covariates: Floats
    sample_weights: Floats  # empty if all are 1


class Markov(TypedDict):
    ranges: Floats
    variances: Floats
    starts_at_zero: bool


class FamilyArgument(TypedDict):
    law: int
    has_noise: bool
    thresholds: Floats


class ProcessArgument(NamedTuple):
    mean_splines: SplineArgument
    mean: Floats
    splines: SplineArgument
    factor: Floats
    markov: Markov
    noise_splines: SplineArgument
    log_noise: Floats
    family: FamilyArgument


class PosteriorMoments(TypedDict):
    mean: Floats
    variance: Floats


class CurveRequest(TypedDict):
    marker: int
    derivative: int
    has_steps: bool


class CurveMoments(TypedDict):
    mean: Floats
    variance: Floats
    step_variance: Floats
    distances: Floats


class Tails(TypedDict):
    threshold: float
    levels: Floats
    logs: Floats
    least_variance: float
    own_weight: float


class LeaveOneOut(TypedDict):
    mean: Floats
    variance: Floats
    working_value: Floats
    extra_variance: Floats
    robustness_weight: Floats
    own_distance: Floats
    distances: Floats


# cpp/likelihood


class Study(TypedDict):
    visit_times: list[VisitCounts]
    families: list[FamilyArgument]
    starts_at_zero: list[bool]
    steps: list[float]
    has_real_extremes: list[bool]
    has_narrow_peaks: list[bool]
    n_subjects: float
    n_covariates: int
    n_changing: int
    is_periodic: bool


class StartSums(TypedDict):
    all: Floats
    between: Floats
    n_rows: float
    n_censored: float
    sides: float
    n_subjects: float
    n_lags: float
    log_lags: float
    n_changes: float
    n_ties: float
    squared_changes: float


class MarkerInput(TypedDict):
    knots: Floats
    mean: Floats
    factor: Floats
    markov: Markov
    noise_knots: Floats
    log_noise: Floats
    tails: Tails
    family: FamilyArgument
    functions: Floats
    n_detail_levels: int


class PassInput(TypedDict):
    markers: list[MarkerInput]
    n_coarse: int
    included_share: float
    sampled_share: float


class MarkerSums(TypedDict):
    filtered: Floats
    detail_scores: Floats
    detail_squares: Floats
    threshold_scores: Floats
    threshold_information: Floats
    with_mean_score: Floats
    n_rows: float
    n_downweighted: float
    n_sites: float


class PassSums(TypedDict):
    markers: list[MarkerSums]
    explained: Floats
    scatter: Floats
    known_score: Floats
    seen: Floats
    expected: Floats
    information: Floats
    known_information: Floats
    known_products: Floats
    score_products: Floats
    score_fourths: Floats
    revealed: Floats
    revealed_squares: Floats
    deviance_gain: Floats
    deviance: float
    n_subjects: float
    n_sampled: float
    outlier_deviance: float
    distances: float
    squared_distances: float


class MarkerModel(TypedDict):
    knots: Floats
    is_periodic: bool
    markov: Markov
    is_free: Floats
    noise_knots: Floats
    log_noise: Floats
    noise_varies: bool
    within_scale: float
    least_noise: float
    tails: Tails
    family: FamilyArgument


class Smooths(TypedDict):
    values: Floats
    size: Floats
    roughness: Floats


class Parameters(TypedDict):
    markers: list[MarkerModel]
    known: Smooths
    components: Smooths
    coupling: Floats


class EffectEquations(TypedDict):
    functions: Floats
    information: Floats
    score: Floats
    origin: Floats
    prior: Floats
    influence: Floats
    coupled: Floats


class MarkerFit(TypedDict):
    mean: Floats
    components: Floats
    uncertainty: Floats
    surplus: Floats
    is_robust: bool
    effects: EffectEquations


class Turn(TypedDict):
    n_splines: int
    rank: int
    evidence: float
    movement: float
    step_length: float


class FitResult(TypedDict):
    model: Parameters
    markers: list[MarkerFit]
    turns: list[Turn]
    converged: bool
    stalled: bool


class Calibration(TypedDict):
    noise_variance: float
    remainder: Floats


# cpp/multilevel


class Levels(TypedDict):
    between: Floats
    within: Floats


class LevelsFit(TypedDict):
    levels: Levels
    converged: bool


class Gaussians(TypedDict):
    means: Floats
    covariances: Floats


class LevelsPosterior(TypedDict):
    between: Gaussians
    within: Gaussians
    revision: Gaussians


# cpp/rkhs


class SpectralPenalty(TypedDict):
    trace: float
    frobenius: float
    semidefinite: bool


class PenalisedSolution(TypedDict):
    matrix: Floats
    rank: int
    optimality: float
    n_iterations: int
    converged: bool


class RkhsFit(TypedDict):
    covariance: Floats
    strength: float
    rank: int
    loss: float
    objective: float
    optimality: float
    n_iterations: int
    converged: bool
    path_strengths: list[float]
    path_errors: list[float]


# cpp/local


class LocalSolutions(TypedDict):
    coefficients: Floats
    influence: Floats
    inflation: Floats


# cpp/pls


class PlsPath(TypedDict):
    weights: Floats
    rotations: Floats
    loadings: Floats
    y_loadings: Floats
    sizes: Floats
    gradients: Floats
    ran_out_of_rank: bool


class Autoregression(TypedDict):
    ar: Floats
    variance_left: float


# cpp/quadro


class ClassMoments(TypedDict):
    priors: Sequence[float] | Floats
    means: Sequence[Floats] | Floats
    covariances: Sequence[Floats] | Floats
    kurtosis: float


class Projection(TypedDict):
    first: Integers
    second: Integers
    coefficients: Floats
    threshold: float
    rayleigh_quotient: float
    strength: float
    n_iterations: int
    converged: bool


# cpp/banded


class SampleBand(TypedDict):
    band: Floats
    mean: Floats
