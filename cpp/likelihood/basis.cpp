#include "likelihood/basis.hpp"

#include <cmath>
#include <utility>

#include "common/linalg.hpp"

namespace loeve::likelihood {

// An interval's roughness is weighted by the cube of its relative width, so curves may bend faster where they were
// measured more often.
Basis::Basis(const Vector& knots, bool starts_at_zero) : spline(knots, 3) {
  const Index q = spline.size() - (starts_at_zero ? 1 : 0);  // only the first spline is not 0 there
  const Matrix roughness = spline.gram(2, [](double width) { return std::pow(width, 3); });
  const Eigenpairs pairs = symmetric_eigen(roughness.bottomRightCorner(q, q), spline.gram().bottomRightCorner(q, q));
  functions.setZero(spline.size(), q);
  functions.bottomRows(q) = pairs.vectors.rowwise().reverse();
  curvature = pairs.values.reverse().cwiseMax(0);
  if (starts_at_zero) {
    curvature[0] = 0;
    functions.col(0) = std::sqrt(3.0) * spline.greville_points();
  } else {
    curvature.head(2).setZero();
    functions.col(0).setOnes();
    functions.col(1) = std::sqrt(12.0) * (spline.greville_points().array() - 0.5);
  }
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
