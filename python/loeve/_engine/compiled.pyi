"""The functions of cpp/bindings, which every CPU's variant of the core has."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from . import types as t

_Report: TypeAlias = Callable[[float], None]
_StartSums: TypeAlias = Callable[[int, Floats, bool], t.StartSums]
_PassSums: TypeAlias = Callable[[t.PassInput], t.PassSums]
_Process: TypeAlias = Sequence[t.ProcessArgument]
_Numbers: TypeAlias = Floats | Sequence[float]

def widest_variant() -> str: ...

# curves.cpp
def group_rows(subject: Integers, n_subjects: int, time: Floats, value: Floats, n_threads: int, /) -> t.Grouped: ...
def displacements(curves: t.CurvesArgument, n_threads: int, /) -> Floats: ...
def median_sizes(curves: t.CurvesArgument, n_threads: int, /) -> Floats: ...
def count_visit_times(curves: t.CurvesArgument, n_threads: int, /) -> t.VisitCounts: ...
def visit_time_breaks(times: t.VisitCounts, n_intervals: int, /) -> Floats: ...

# spline.cpp
def smooth_by_gcv(
    curves: t.CurvesArgument, spline: t.SplineArgument, most_rows: float, log_penalty: float | None, n_threads: int, /
) -> t.Smooth: ...
def spline_values(spline: t.SplineArgument, u: Floats, coefficients: Floats, derivative: int, /) -> Floats: ...
def spline_whitened(spline: t.SplineArgument, u: Floats, data: Floats, /) -> Floats: ...
def spline_coefficients(spline: t.SplineArgument, u: Floats, data: Floats, /) -> Floats: ...
def spline_noise(spline: t.SplineArgument, u: Floats, /) -> Floats: ...
def spline_to_orthonormal(spline: t.SplineArgument, coefficients: Floats, /) -> Floats: ...
def spline_from_orthonormal(spline: t.SplineArgument, coordinates: Floats, /) -> Floats: ...

# fpca.cpp
def condition_scores(
    observed: t.ObservedArgument,
    process: _Process,
    projections: Sequence[Floats],
    weights: Sequence[Floats],
    has_covariance: bool,
    n_threads: int,
    /,
) -> t.PosteriorMoments: ...
def condition_curves(
    observed: t.ObservedArgument,
    process: _Process,
    projections: Sequence[Floats],
    request: t.CurveRequest,
    times: Floats,
    n_threads: int,
    /,
) -> t.CurveMoments: ...
def condition_at(
    observed: t.ObservedArgument,
    process: _Process,
    projections: Sequence[Floats],
    request: t.CurveRequest,
    offsets: Integers,
    times: Floats,
    n_threads: int,
    /,
) -> t.CurveMoments: ...
def log_likelihoods(observed: t.ObservedArgument, process: _Process, n_threads: int, /) -> Floats: ...
def leave_one_out(
    observed: t.ObservedArgument, process: _Process, tails: Sequence[t.Tails], n_threads: int, /
) -> list[t.LeaveOneOut]: ...
def family_sites(family: t.FamilyArgument, rows: Floats, n_threads: int, /) -> Floats: ...
def markov_covariance(markov: t.Markov, first: Floats, second: Floats, /) -> Floats: ...
def markov_variance(markov: t.Markov, times: Floats, /) -> Floats: ...
def markov_paths(markov: t.Markov, times: Floats, normals: Floats, /) -> Floats: ...
def markov_projected(markov: t.Markov, spline: t.SplineArgument, /) -> Floats: ...

# likelihood.cpp
def likelihood_start_sums(
    rows: t.RowsArgument, covariates: Floats, knots: Floats, n_threads: int, /
) -> t.StartSums: ...
def likelihood_sums(observed: t.ObservedArgument, model: t.PassInput, n_threads: int, /) -> t.PassSums: ...
def likelihood_calibrate(
    study: t.Study, start_sums: _StartSums, sums: _PassSums, knots: Floats, factor: Floats, known_noise: float, /
) -> t.Calibration: ...
def likelihood_fit(
    study: t.Study, is_robust: bool | None, start_sums: _StartSums, sums: _PassSums, /
) -> t.FitResult: ...
def likelihood_refit(
    study: t.Study, model: t.Parameters, start_sums: _StartSums, sums: _PassSums, /
) -> t.FitResult: ...

# rkhs.cpp
def spectral_prox(x: Floats, penalty: t.SpectralPenalty, /) -> Floats: ...
def apg(
    hessian: Floats,
    linear: Floats,
    mean_squares: Floats,
    penalty: t.SpectralPenalty,
    start: Floats,
    tolerance: float,
    max_iterations: int,
    /,
) -> t.PenalisedSolution: ...
def rkhs_fit(
    curves: t.CurvesArgument,
    spline: t.SplineArgument,
    fold: Integers,
    n_folds: int,
    penalty: t.SpectralPenalty,
    report: _Report,
    n_threads: int,
    /,
) -> t.RkhsFit: ...

# local.cpp
def monomials(n_dimensions: int, degree: int, /) -> list[list[int]]: ...
def solve_local(moments: Floats, n_dimensions: int, degree: int, /) -> t.LocalSolutions: ...
def point_sums(
    x: Floats,
    totals: Floats,
    at: Floats,
    bandwidth: float,
    gaussian: bool,
    degree: int,
    squared: bool,
    n_threads: int,
    /,
) -> Floats: ...
def running_sums(x: Floats, totals: Floats, at: Floats, bandwidth: float, /) -> Floats: ...
def extremes(x: Floats, /) -> Floats: ...
def bin_points(
    x: Floats, y: Floats, offset: float, low: Floats, high: Floats, n_nodes: int, n_threads: int, /
) -> Floats: ...
def pair_sums(
    curves: t.CurvesArgument,
    n_grid: int,
    bandwidth: float,
    gaussian: bool,
    degree: int,
    by_subject: bool,
    n_threads: int,
    /,
) -> Floats: ...
def binned_pair_sums(counts: Floats, products: Floats, n_grid: int, bandwidth: float, gaussian: bool, /) -> Floats: ...
def bin_pairs(
    curves: t.CurvesArgument,
    fold: Integers,
    n_folds: int,
    n_nodes: int,
    by_subject: bool,
    by_lag: bool,
    n_threads: int,
    /,
) -> Floats: ...
def bin_rows(curves: t.CurvesArgument, fold: Integers, n_folds: int, n_nodes: int, by_subject: bool, /) -> Floats: ...
def mark_rows(curves: t.CurvesArgument, bit: Integers, n_nodes: int, /) -> Integers: ...
def mark_pairs(curves: t.CurvesArgument, bit: Integers, n_nodes: int, /) -> Integers: ...
def pool_nodes(positions: Floats, weights: Floats, marks: Integers, fewest: int, /) -> Integers: ...

# pls.cpp
def pls_pack_rows(
    x: NDArray[Any], shift: Floats, row_factors: Floats, rest: Floats, rows: Integers, out: Floats, /
) -> None: ...
def pls_column_squares(x: Floats, shift: Floats, row_factors: Floats, n_threads: int, /) -> Floats: ...
def pls_transposed_times(
    x: Floats, shift: Floats, row_factors: Floats, columns: Floats, n_threads: int, /
) -> Floats: ...
def pls_direct(
    x: Floats,
    shift: Floats,
    row_factors: Floats,
    constant: Floats,
    column_factors: Floats,
    y: Floats,
    n_components: int,
    rounding: Floats,
    norm: float,
    n_threads: int,
    /,
) -> t.PlsPath: ...
def pls_gram(
    gram: Floats, constant: Floats, column_factors: Floats, cross: Floats, n_components: int, /
) -> t.PlsPath: ...
def pls_dual(kernel: Floats, constant: Floats, used: Floats, y: Floats, n_components: int, /) -> t.PlsPath: ...
def partial_autocorrelations(ar: _Numbers, /) -> Floats: ...
def arima_whiten(
    rows: Floats, offsets: Integers, ar: _Numbers, differences: int, ma: _Numbers, n_threads: int, /
) -> None: ...
def arima_forecast(history: Floats, n_ahead: int, ar: _Numbers, differences: int, ma: _Numbers, /) -> Floats: ...
def fit_autoregression(columns: Floats, offsets: Integers, most: int, /) -> t.Autoregression: ...

# quadro.cpp
def catoni_means(x: Floats, confidence: float, n_threads: int, /) -> Floats: ...
def kendall_tau(x: Floats, n_threads: int, /) -> Floats: ...
def quadro_decisions(
    classes: t.ClassMoments,
    linear_weights: _Numbers,
    cross_weight: float,
    shares: Floats,
    max_terms: int,
    rows: Floats,
    n_threads: int,
    /,
) -> Floats: ...
def quadro_at_share(
    classes: t.ClassMoments, linear: float, cross: float, shares: Floats, max_terms: int, /
) -> t.Projection: ...
def quadro_at_strength(
    classes: t.ClassMoments, linear: float, cross: float, strength: float, max_terms: int, /
) -> t.Projection: ...
def quadro_errors(decisions: Floats, is_class_one: Floats, /) -> Floats: ...

# banded.cpp
def sample_band(x: Floats, rows: Integers, width: int, n_threads: int, /) -> t.SampleBand: ...
def band_least_eigenvalue(band: Floats, enough: float, /) -> float: ...
def band_multiply(band: Floats, x: Floats, n_threads: int, /) -> Floats: ...
def band_cholesky(band: Floats, /) -> Floats | None: ...
def band_solve(factor: Floats, x: Floats, /) -> Floats: ...
