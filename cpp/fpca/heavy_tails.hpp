// Gaussian noise with outliers.
#pragma once

#include "fpca/family.hpp"

namespace loeve::fpca {

// A row that lies z standard deviations from where the others put it, with z past the threshold, is given the extra
// variance that brings it back to threshold^2 / z. So its influence redescends.
struct Tails {
  double threshold;
  // Three things widen that standard deviation. First, a function of the curve's level, whose logarithm is linear
  // between these points.
  Vector levels;
  Vector logs;
  // Second, this added variance, so that the smallest wrinkle in a spectrum is no outlier.
  double least_variance;
  // Third, the mean z^2 of the subject's other rows, if above 1. Each weighs this much against a prior 1.
  double own_weight;
};

constexpr double kTailThreshold = 4;

class HeavyTails final : public Family {
 public:
  explicit HeavyTails(Tails tails);

  [[nodiscard]] double gaussian_reach() const override { return tails_.threshold; }
  double revise(StandIns& rows) const override;

 private:
  [[nodiscard]] double level_factor(double level) const;
  [[nodiscard]] Vector widened_variances(const StandIns& rows) const;

  Tails tails_;
};

// An infinite threshold gives the Gaussian family.
Families families_of(const std::vector<Tails>& tails);

}  // namespace loeve::fpca
