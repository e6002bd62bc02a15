// One subject's posterior, for any linear functions of its curves.
#pragma once

#include "fpca/kalman.hpp"
#include "fpca/process.hpp"

namespace loeve::fpca {

// T linear functions of the curves: loadings * z, plus a part of the residual process.
struct Targets {
  RowMatrix loadings;
  RowMatrix with_rows;  // rows x T: that part's covariance with the subject's rows. Empty if there is no such part.
};

// With R = L L' the covariance of the residual process and the noise, the whitened errors are e = X z + N(0, I).
// It factors the smaller of X X' + I (few visits) and X' X + I, and keeps that while subjects share their times and
// weights. Given z, a target's other part has the mean k' (e - X z), where k = L^-1 with_rows. So the posterior is that
// of (loadings - k' X) z + k' e, with a further variance of the part's own less k' k, as in universal kriging.
class Subject {
 public:
  Subject(const Observed& observed, const Process& process);

  // Returns whether the covariance has changed.
  bool condition(Index subject);

  [[nodiscard]] Index n_rows() const { return times_.size(); }
  [[nodiscard]] Index first_row(Index marker) const { return first_rows_[marker]; }
  [[nodiscard]] VectorView times(Index marker) const;

  // r' V^-1 r
  [[nodiscard]] double distance() const { return (error_ - design_ * scores_).squaredNorm() + scores_.squaredNorm(); }

  // The rest take targets that this has turned into (loadings - k' X, k).
  [[nodiscard]] Targets whitened(Targets targets) const;
  [[nodiscard]] Vector mean(const Targets& targets) const;
  // `own` is the prior's, of the residual process's part.
  Vector variance(const Targets& targets, const Vector& own);
  Matrix covariance(const Targets& targets, const Matrix& own);

 private:
  void factor();
  void factor_few();
  void whiten_columns(RowMatrix& columns) const;
  const RowMatrix& root();

  const Observed& observed_;
  const Process& process_;
  std::vector<Index> first_rows_;
  Vector times_;
  Vector weights_;
  Vector mean_at_times_;
  Vector error_;   // e
  Vector scores_;  // E z
  std::vector<Step<double>> steps_;
  RowMatrix design_;  // X
  RowMatrix whitener_;
  RowMatrix root_;  // Cov z is I - root' root for few visits, and root' root for many
  bool few_visits_ = true;
  bool factored_ = false;
  bool has_root_ = false;
};

}  // namespace loeve::fpca
