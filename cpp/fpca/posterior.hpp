// What a fitted model says of each subject, given that subject's own rows. Every FPCA estimator shares this.
#pragma once

#include "fpca/subject.hpp"

namespace loeve::fpca {

struct Moments {
  RowMatrix mean;
  RowMatrix variance;
};

// The posterior of targets * w, for a T x p matrix of targets: its mean (subjects x T), and its variance
// (subjects x T) or its covariance (subjects x T^2).
Moments condition(const Observed& observed, const Process& process, const RowMatrixView& targets, bool whole_covariance,
                  const Runner& runner);

// The posterior of a derivative of one marker's curves, at each subject's own choice of times. `mean` has one column.
// `variance` has two: the value's, and that of the step from the subject's previous time.
Moments condition_at(const Observed& observed, const Process& process, Index marker, const IndicesView& offsets,
                     const VectorView& times, int derivative, const Runner& runner);

// The Gaussian log density of each subject's values.
Vector log_likelihoods(const Observed& observed, const Process& process, const Runner& runner);

}  // namespace loeve::fpca
