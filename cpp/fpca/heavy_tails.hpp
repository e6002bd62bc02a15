// Gaussian noise with outliers.
#pragma once

#include <vector>

#include "common/types.hpp"

namespace loeve::fpca {

// A row as in family.hpp. An outlier is its own working value, with an extra variance.
struct StandIn {
  double value;  // as observed
  // Of a measurement with its noise, given the subject's other rows.
  double mean;
  double variance;
  double working_value;
  double extra_variance;
  bool has_site;  // whether its family sets these
};

// One subject's rows of one marker, in order of time.
using StandIns = std::vector<StandIn>;

// With this many times its variance as extra, a row counts for nothing.
constexpr double kLeftOut = 1e8;

// A row that lies z standard deviations from where the others put it, with z past the threshold, is given the extra
// variance that brings it back to threshold^2 / z. So its influence redescends.
struct Tails {
  double threshold;  // infinite for Gaussian noise
  // Three things widen that standard deviation. First, a function of the curve's level, whose logarithm is linear
  // between these points.
  Vector levels;
  Vector logs;
  // Second, this added variance, so that the smallest wrinkle in a spectrum is no outlier.
  double least_variance;
  // Third, the mean z^2 of the subject's other rows, if above 1. Each weighs this much against a prior 1.
  double own_weight;

  void check() const;
  // Updates the stand-ins from the predictions. Returns the largest change in the share that a row counts for.
  double revise(StandIns& rows) const;

 private:
  [[nodiscard]] double level_factor(double level) const;
  [[nodiscard]] Vector widened_variances(const StandIns& rows) const;
};

constexpr double kTailThreshold = 4;

}  // namespace loeve::fpca
