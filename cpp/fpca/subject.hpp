// The posterior of one subject after another.
#pragma once

#include <vector>

#include "common/shards.hpp"
#include "curves/curves.hpp"
#include "spline/spline.hpp"

namespace loeve::fpca {

// y(t) = mean(t) + basis(t)' factor w + noise, where w is standard normal and has p entries.
struct MarkerProcess {
  Spline mean_spline;
  Vector mean;
  Spline spline;
  RowMatrix factor;
  double noise_variance;
};

// The markers share w.
struct Process {
  std::vector<MarkerProcess> markers;

  [[nodiscard]] Index size() const { return markers[0].factor.cols(); }
  [[nodiscard]] const MarkerProcess& operator[](Index marker) const { return markers[static_cast<size_t>(marker)]; }
  // Shards of well under a second, so that Ctrl-C is seen whatever the size of the model and the subjects.
  [[nodiscard]] Shards shards_of(const Curves& curves) const;
};

// The subjects' rows of every marker.
struct Observed {
  Curves curves;
  Weights weights;
  IndicesView markers;  // of each row; empty if all are of the first

  [[nodiscard]] Index marker(Index row) const { return markers.size() > 0 ? markers[row] : 0; }
  void check(const Process& process) const;
};

// Each row is scaled so that its noise variance is s2, the first marker's.
// With X the subject's scaled rows of basis * factor, it factors the smaller of X X' + s2 I (few visits) and
// X' X / s2 + I, and keeps the factor while subjects share their times and weights.
class Subject {
 public:
  Subject(const Observed& observed, const Process& process);

  // `weights` are the subject's own, or empty if all are 1. Returns whether the covariance has changed.
  bool condition(Index subject, const VectorView& weights);

  // Of w.
  [[nodiscard]] Vector mean() const;
  // Of targets * w.
  Vector variance(const RowMatrixView& targets);
  Matrix covariance(const RowMatrixView& targets, const Matrix& prior);

  // The Gaussian log density of the subject's values. Every weight must be positive.
  [[nodiscard]] double log_likelihood() const;

  // The curve's mean and variance at each row, given the other rows.
  void leave_one_out(Eigen::Ref<Vector> mean, Eigen::Ref<Vector> variance);

 private:
  void factor();
  void factor_few();
  const RowMatrix& root();

  const Observed& observed_;
  const Process& process_;
  double noise_;                    // s2
  Vector marker_scales_;            // sqrt(s2 / each marker's noise variance)
  std::vector<bool> shares_basis_;  // whether a marker's mean is in the splines of its covariance
  Index first_ = 0;
  Indices markers_;
  Vector times_;
  Vector roots_;  // the rows' scales
  Vector mean_at_times_;
  Vector error_;
  Vector solved_error_;  // Cov(y)^-1 (y - mean)
  Vector precision_;     // the diagonal of Cov(y)^-1
  Vector mean_;          // kept only for many visits
  RowMatrix design_;
  RowMatrix whitener_;
  RowMatrix root_;  // Cov w is I - root' root for few visits, and root' root for many
  bool few_visits_ = true;
  bool factored_ = false;
  bool has_root_ = false;
  bool has_precision_ = false;
};

}  // namespace loeve::fpca
