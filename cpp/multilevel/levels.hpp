// Splits curves' scores between subjects and within them: z = u + v, with u ~ N(0, between) for each subject and
// v ~ N(0, within) for each of its curves.
//
// A curve's rows enter only through its scores' posterior N(m, C) under the prior N(0, I), which is its message. Under
// N(0, within) instead, the log-likelihood has the curvature H_j = M^-1 (I - C) and the gradient b_j = M^-1 m in the
// scores' mean, where M = C + (I - C) within.
#pragma once

#include "common/shards.hpp"

namespace loeve::multilevel {

struct Messages {
  IndicesView offsets;  // where each subject's curves start, and then their number
  RowMatrixView means;
  RowMatrixView covariances;  // a row for each curve, or one for all

  [[nodiscard]] Index n_subjects() const { return offsets.size() - 1; }
  [[nodiscard]] Index size() const { return means.cols(); }
  void check() const;
};

struct Levels {
  Matrix between;
  Matrix within;
};

struct LevelsFit {
  Levels levels;
  bool converged;
};

// By maximum likelihood, with a weak prior. As in REML, the mean and the effects have used up `n_spent` subjects.
LevelsFit fit_levels(const Messages& messages, const VectorView& weights, double n_spent, const Runner& runner);

// Each has a row for each subject or curve, and a matrix is flattened.
struct Gaussians {
  RowMatrix means;
  RowMatrix covariances;
};

struct LevelsPosterior {
  Gaussians between;  // u
  Gaussians within;   // v
  // What the subject's other curves add to anything f that a curve's own rows predicted under N(0, I). With
  // d = Cov(f, z), f's mean gains d' mean and its variance d' covariance d.
  Gaussians revision;
};

LevelsPosterior condition_levels(const Messages& messages, const Levels& levels, const Runner& runner);

}  // namespace loeve::multilevel
