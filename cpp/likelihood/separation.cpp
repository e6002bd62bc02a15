#include "likelihood/separation.hpp"

#include <cmath>

namespace loeve::likelihood {

void restrain_variance(const Model& model, const Bases& bases, Sums& sums, Gradient& gradient) {
  constexpr double kUsual = 2;
  constexpr double kSeparated = 400;
  constexpr double kPerSubject = 0.03;
  for (Index m = 0; m < bases.n_markers(); ++m) {
    if (model.markers[m].family.law != fpca::kBinomial) continue;
    const double variance = model.curve_variance(bases, m);
    const double weight = kPerSubject * sums.n_subjects / (kSeparated * kSeparated);
    const double slope = 1 / (kUsual + variance) + 2 * weight * variance;
    sums.deviance += 2 * (std::log1p(variance / kUsual) + weight * variance * variance);
    sums.expected.segment<fpca::kProcesses>(m * kVariances + kNoiseNodes).array() += 2 * slope;
    gradient.of_variances.segment<fpca::kProcesses>(m * kVariances + kNoiseNodes).array() -= slope;
    gradient.scatter.diagonal().segment(bases.first(m), bases[m].size()).array() -= 2 * slope;
  }
}

}  // namespace loeve::likelihood
