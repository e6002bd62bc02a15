// Each row as its subject's other rows predict it, and the weights that heavy-tailed noise gives it.
#pragma once

#include "fpca/subject.hpp"

namespace loeve::fpca {

// A row that lies z standard deviations from where the others put it, with z past the threshold, is given the noise
// that brings it back to threshold^2 / z. So its influence redescends.
struct Tails {
  double threshold;
  // Those variances are multiplied by a function of the curve's level, whose logarithm is linear between these points.
  Vector levels;
  Vector logs;
};

struct LeaveOneOut {
  // Of the curve, given the subject's other rows.
  Vector mean;
  Vector variance;
  Vector robustness_weight;  // which multiplies the row's weight
};

LeaveOneOut leave_one_out(const Observed& observed, const Process& process, const Tails& tails, const Runner& runner);

// For each inner column of a matrix, the mean and the largest size of the centred rows' second differences.
Matrix column_roughness(const RowMatrixView& values, const VectorView& centre);

}  // namespace loeve::fpca
