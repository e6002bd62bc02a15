#include <cmath>

#include "robust/moments.hpp"

namespace loeve::robust {

Vector catoni_means(const Matrix& x, double confidence, const Runner& runner) {
  // The method needs a bound on the variance, and this multiple of the sample's serves as one.
  constexpr double kVarianceMargin = 3;
  constexpr int kMaxSteps = 100;
  constexpr double kTolerance = 1e-14;
  const auto n = static_cast<double>(x.rows());
  require(x.rows() >= 2 && x.allFinite() && confidence > 0 && 2 * confidence < n,
          "the sample is too small or not finite");
  Vector means(x.cols());
  for_each_shard({x.cols(), 1 + 20'000 / x.rows()}, runner, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      const double mean = x(0, j) + (x.col(j).array() - x(0, j)).mean();
      const double bound = kVarianceMargin * (x.col(j).array() - mean).square().sum() / (n - 1);
      means[j] = mean;
      if (bound == 0) continue;
      const double rate = std::sqrt(2 * confidence / (n * bound * (1 + 2 * confidence / (n - 2 * confidence))));
      const Eigen::ArrayXd scaled = rate * (x.col(j).array() - mean);
      // Newton's method on the influence function's sum, which falls, kept within a bracket.
      double low = scaled.minCoeff();
      double high = scaled.maxCoeff();
      double root = 0;
      for (int step = 0; step < kMaxSteps; ++step) {
        const Eigen::ArrayXd size = (scaled - root).abs();
        const Eigen::ArrayXd inner = 1 + size + size.square() / 2;
        const double sum = ((scaled - root).sign() * inner.log()).sum();
        const double move = sum / ((1 + size) / inner).sum();
        if (std::abs(move) < kTolerance) break;
        (sum > 0 ? low : high) = root;
        root = root + move > low && root + move < high ? root + move : (low + high) / 2;
      }
      means[j] += root / rate;
    }
  });
  return means;
}

}  // namespace loeve::robust
