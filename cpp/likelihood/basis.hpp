// The coordinates in which the iteration works.
#pragma once

#include <vector>

#include "curves/visit_times.hpp"
#include "spline/spline.hpp"

namespace loeve::likelihood {

constexpr Index kFirstIntervals = 22;  // 25 cubic splines

// Cubic splines on [0, 1], as functions that are orthonormal in L2 and have a diagonal roughness, the smoothest first.
struct Basis {
  // With `starts_at_zero`, they are all 0 at time 0. Periodic ones join smoothly from time 1 to time 0.
  Basis(const Vector& knots, bool starts_at_zero, bool is_periodic);

  [[nodiscard]] Index size() const { return functions.cols(); }
  [[nodiscard]] Index n_intervals() const { return spline.size() - spline.degree(); }
  // Of the splines with these coefficients, which must be in the span.
  [[nodiscard]] Matrix coordinates(const Matrix& coefficients) const;

  Spline spline;
  bool has_constant;
  Matrix functions;  // their spline coefficients
  Vector curvature;  // their roughness
};

// For at most this many intervals. The knots are the distinct times if those are very few, or just as many.
Vector knots_for(const VisitTimes& times, Index n_intervals);

// The markers' bases, whose coordinates follow each other.
class Bases {
 public:
  void push_back(Basis basis);

  [[nodiscard]] Index n_markers() const { return static_cast<Index>(bases_.size()); }
  [[nodiscard]] const Basis& operator[](Index marker) const { return bases_[marker]; }
  [[nodiscard]] Index size() const { return firsts_.back(); }
  [[nodiscard]] Index first(Index marker) const { return firsts_[marker]; }
  template <class Stacked>
  [[nodiscard]] auto rows(Stacked& stacked, Index marker) const {
    return stacked.middleRows(firsts_[marker], bases_[marker].size());
  }
  // F' sums, for the block diagonal F of the markers' functions.
  [[nodiscard]] Matrix along_functions(const Matrix& sums) const;

 private:
  std::vector<Basis> bases_;
  std::vector<Index> firsts_{0};
};

}  // namespace loeve::likelihood
