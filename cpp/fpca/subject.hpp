// The posterior of one subject after another.
#pragma once

#include "common/shards.hpp"
#include "curves/curves.hpp"
#include "spline/spline.hpp"

namespace loeve::fpca {

// y(t) = mean(t) + basis(t)' factor w + noise, where w is standard normal and has p entries.
struct Process {
  Spline mean_spline;
  Vector mean;
  Spline spline;
  RowMatrix factor;
  double noise_variance;

  void check() const;
  // Shards of well under a second, so that Ctrl-C is seen whatever the size of the model and the subjects.
  [[nodiscard]] Shards shards_of(const Curves& curves) const;
};

// With X the subject's weighted rows of basis * factor, it factors the smaller of X X' + s2 I (few visits) and
// X' X / s2 + I, and keeps the factor while subjects share their times and weights.
class Subject {
 public:
  Subject(const Curves& curves, const Process& process) : curves_(curves), process_(process) {}

  // `weights` are the subject's own, or empty if all are 1. Returns whether the covariance has changed.
  bool condition(Index subject, const VectorView& weights);

  // Of w.
  [[nodiscard]] Vector mean() const;
  // Of targets * w.
  Vector variance(const RowMatrixView& targets);
  Matrix covariance(const RowMatrixView& targets, const Matrix& prior);

  // The curve's mean and variance at each row, given the other rows.
  void leave_one_out(Eigen::Ref<Vector> mean, Eigen::Ref<Vector> variance);

 private:
  void factor();
  void factor_few();
  const RowMatrix& root();

  const Curves& curves_;
  const Process& process_;
  Index first_ = 0;
  Vector times_, roots_, mean_at_times_, error_;
  Vector pull_;       // Cov(y)^-1 (y - mean)
  Vector precision_;  // the diagonal of Cov(y)^-1
  Vector mean_;       // kept only for many visits
  RowMatrix design_, whitener_;
  RowMatrix root_;  // Cov w is I - root' root for few visits, and root' root for many
  bool few_visits_ = true, factored_ = false, has_root_ = false, has_precision_ = false;
};

}  // namespace loeve::fpca
