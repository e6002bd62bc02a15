// What a fitted model says of each subject, given that subject's own rows. Every FPCA estimator shares this.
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
};

struct Moments {
  RowMatrix mean;
  RowMatrix spread;
};

// The posterior of targets * w, for a T x p matrix of targets: its mean (subjects x T), and its variance
// (subjects x T) or its covariance (subjects x T^2).
Moments condition(const Curves& curves, const Weights& weights, const Process& process, const RowMatrixView& targets,
                  bool whole_covariance, const Runner& runner);

// The curves' posterior mean and variance at each subject's own choice of times, as single columns.
Moments condition_at(const Curves& curves, const Weights& weights, const Process& process, const IndicesView& offsets,
                     const VectorView& times, const Runner& runner);

// The curve's posterior mean and variance at each row, given the subject's other rows, as single columns.
Moments leave_one_out(const Curves& curves, const Weights& weights, const Process& process, const Runner& runner);

}  // namespace loeve::fpca
