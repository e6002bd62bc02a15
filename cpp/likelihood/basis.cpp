#include "likelihood/basis.hpp"

#include <cmath>
#include <utility>

#include "common/linalg.hpp"

namespace loeve::likelihood {

namespace {

// Spline coefficients that span those whose values, slopes and curvatures agree at both ends.
Matrix periodic_span(const Spline& spline) {
  constexpr int kConditions = 3;
  const Index n = spline.size();
  Matrix jumps(kConditions, n);
  for (int order = 0; order < kConditions; ++order) {
    const RowMatrix ends = spline.values(Vector(Eigen::Vector2d(0, 1)), RowMatrix::Identity(n, n), order);
    jumps.row(order) = (ends.row(1) - ends.row(0)).normalized();
  }
  return symmetric_eigen(jumps.transpose() * jumps).vectors.rightCols(n - kConditions);
}

}  // namespace

// An interval's roughness is weighted by the cube of its relative width, so curves may bend faster where they were
// measured more often.
Basis::Basis(const Vector& knots, bool starts_at_zero, bool is_periodic)
    : spline(knots, 3), has_constant(!starts_at_zero) {
  require(!(starts_at_zero && is_periodic), "periodic curves have no start");
  const Matrix roughness = spline.gram(2, [](double width) { return std::pow(width, 3); });
  Eigenpairs pairs;
  if (is_periodic) {
    const Matrix span = periodic_span(spline);
    pairs = symmetric_eigen(span.transpose() * roughness * span, span.transpose() * spline.gram() * span);
    functions = span * pairs.vectors.rowwise().reverse();
  } else {
    const Index q = spline.size() - (starts_at_zero ? 1 : 0);  // only the first spline is not 0 there
    pairs = symmetric_eigen(roughness.bottomRightCorner(q, q), spline.gram().bottomRightCorner(q, q));
    functions.setZero(spline.size(), q);
    functions.bottomRows(q) = pairs.vectors.rowwise().reverse();
  }
  curvature = pairs.values.reverse().cwiseMax(0);
  curvature[0] = 0;
  if (starts_at_zero) {
    functions.col(0) = std::sqrt(3.0) * spline.greville_points();
    return;
  }
  functions.col(0).setOnes();
  if (is_periodic) return;
  curvature[1] = 0;
  functions.col(1) = std::sqrt(12.0) * (spline.greville_points().array() - 0.5);
}

Matrix Basis::coordinates(const Matrix& coefficients) const {
  return functions.transpose() * (spline.gram() * coefficients).eval();
}

Vector knots_for(const VisitTimes& times, Index n_intervals) {
  constexpr Index kFewSteps = 6;
  const Vector distinct = times.distinct_times();
  const Index n_steps = distinct.size() - 1;
  const bool are_at_times = n_steps <= kFewSteps || (n_steps == n_intervals && n_intervals > kFirstIntervals);
  return Spline::on_breaks(are_at_times ? distinct : times.breaks(std::min(n_intervals, 2 * n_steps)), 3).knots();
}

void Bases::push_back(Basis basis) {
  firsts_.push_back(size() + basis.size());
  bases_.push_back(std::move(basis));
}

Matrix Bases::along_functions(const Matrix& sums) const {
  Matrix out(size(), sums.cols());
  for (Index m = 0, first_spline = 0; m < n_markers(); first_spline += bases_[m++].spline.size())
    rows(out, m).noalias() = bases_[m].functions.transpose() * sums.middleRows(first_spline, bases_[m].spline.size());
  return out;
}

}  // namespace loeve::likelihood
