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
    lags: Floats
    n_subjects: float
    longest_follow_up: float
    n_replicates: float


class Smooth(TypedDict):
    coefficients: Floats
    log_penalty: float


# cpp/fpca


class ObservedArgument(NamedTuple):
    curves: CurvesArgument
    weights: Floats  # empty if all are 1
    markers: Integers  # empty if all rows are of the first


class ProcessArgument(NamedTuple):
    mean_splines: SplineArgument
    mean: Floats
    splines: SplineArgument
    factor: Floats
    noise_variance: float


class PosteriorMoments(TypedDict):
    mean: Floats
    variance: Floats


class Tails(TypedDict):
    threshold: float
    levels: Floats
    logs: Floats


class LeaveOneOut(TypedDict):
    mean: Floats
    variance: Floats
    robustness_weight: Floats


# cpp/likelihood


class DesignRows(TypedDict):
    offsets: Integers
    fields: Floats
    leftover_count: float
    leftover_squares: float


class Study(TypedDict):
    visit_times: list[VisitCounts]
    n_subjects: float
    n_covariates: int


class StartSums(TypedDict):
    all: Floats
    between: Floats


class MarkerInput(TypedDict):
    marker: int
    knots: Floats
    basis: Floats
    theta: Floats
    theta_covariance: Floats
    spectra: Floats
    variances: Floats


class MarkerSums(TypedDict):
    precision: Floats
    target: Floats
    scatter: Floats
    seen: Floats
    expected: Floats
    information: Floats


class PassSums(TypedDict):
    markers: list[MarkerSums]
    moments: Floats
    deviance_gain: Floats
    deviance: float


class Parameters(TypedDict):
    n_known: int
    theta: Floats
    posterior: Floats
    variances: Floats
    size_penalty: Floats
    roughness_penalty: Floats
    total_scale: float
    within_scale: float


class IterationState(TypedDict):
    knots: Floats
    relaxes_gaps: bool
    model: Parameters


class EffectEquations(TypedDict):
    functions: Floats
    information: Floats
    score: Floats
    origin: Floats
    prior: Floats


class MarkerFit(TypedDict):
    state: IterationState
    mean: Floats
    components: Floats
    remainder: Floats
    uncertainty: Floats
    noise_variance: float
    effects: EffectEquations


class FittedMarker(TypedDict):
    functions: Floats
    mean: Floats
    components: Floats
    remainder: Floats
    noise_variance: float


class JointEffectSums(TypedDict):
    information: Floats
    score: Floats


class Trial(TypedDict):
    n_splines: int
    rank: int
    relaxes_gaps: bool
    evidence: float
    n_iterations: int
    converged: bool
    stalled: bool


class SearchResult(TypedDict):
    markers: list[MarkerFit]
    trials: list[Trial]
    chosen: int


class Calibration(TypedDict):
    noise_variance: float
    remainder: Floats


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
