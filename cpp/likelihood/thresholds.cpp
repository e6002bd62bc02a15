#include "likelihood/thresholds.hpp"

#include "common/linalg.hpp"

namespace loeve::likelihood {

void add_thresholds(const fpca::Batch& batch, Index marker, const Vector& thresholds, MarkerSums& own) {
  using fpca::Batch;
  const auto [first, count] = batch.rows(marker);
  for (Index row = first; row < first + count; ++row) {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (batch[Batch::kHasSite][row][lane] == 0) continue;
      const Index category = std::clamp<Index>(std::lround(batch[Batch::kValue][row][lane]), 0, thresholds.size());
      const Index lower = std::max<Index>(category - 1, 0);
      const Index upper = std::min(category, thresholds.size() - 1);
      const double by_lower = category > 0 ? batch[Batch::kByLower][row][lane] : 0;
      const double by_upper = category < thresholds.size() ? batch[Batch::kByUpper][row][lane] : 0;
      const double weight = batch.weights()[lane];
      own.threshold_scores(lower, 0) += weight * by_lower;
      own.threshold_scores(upper, 0) += weight * by_upper;
      own.threshold_information(lower, lower) += weight * by_lower * by_lower;
      own.threshold_information(upper, upper) += weight * by_upper * by_upper;
      own.threshold_information(upper, lower) += weight * by_lower * by_upper;
    }
  }
}

Expectation step_thresholds(Vector& thresholds, const MarkerSums& sums, double length) {
  constexpr double kLargestNarrowing = 0.6;
  constexpr double kRidge = 1e-6;
  const Index n = thresholds.size();
  if (n <= 2) return {};
  Matrix information = sums.threshold_information.selfadjointView<Eigen::Lower>();
  information.diagonal().array() += kRidge * information.diagonal().mean();
  const Vector score = sums.threshold_scores.col(0);
  Matrix whole(n, 2);
  whole << Vector::Ones(n), thresholds;
  Vector step = solve_positive(information, score);
  step -= whole * solve_positive(whole.transpose() * information * whole, whole.transpose() * score);
  const Vector narrowing =
      (step.head(n - 1) - step.tail(n - 1)).cwiseQuotient(thresholds.tail(n - 1) - thresholds.head(n - 1));
  step *= kLargestNarrowing / std::max(narrowing.maxCoeff(), kLargestNarrowing);
  thresholds += length * step;
  return {score.dot(step), 0, 0, step.dot(information * step)};
}

}  // namespace loeve::likelihood
