#include "likelihood/convergence.hpp"

#include <cmath>
#include <utility>

namespace loeve::likelihood {
namespace {

// If the steps go on shrinking at their last rate, they add up to a geometric series (Aitken 1926).
double drift_to_come(double drift, double last_drift) {
  constexpr double kSlowestRate = 0.8;
  const double rate = drift < last_drift ? std::sqrt(drift / last_drift) : 1;
  return drift / std::pow(1 - std::min(rate, kSlowestRate), 2);
}

}  // namespace

double drift(const Model& from, const Model& to, const Bases& bases, double n_subjects) {
  constexpr double kAddedSubjects = 300;  // so that a small study's answer does not depend on the way to it
  constexpr double kNoiseChange = 0.1;    // which counts as much as the sampling error
  constexpr double kFamilyError = 0.1;    // of the variance within subjects
  const Matrix& before = from.components.values;
  const Matrix& after = to.components.values;
  const auto product = [](const Matrix& a, const Matrix& b) { return (a.transpose() * b).squaredNorm(); };
  const double change = product(after, after) - 2 * product(before, after) + product(before, before);
  const double of_one_subject = product(after, after) + std::pow(to.total_variances(bases).sum(), 2);
  double out = (n_subjects + kAddedSubjects) * change / of_one_subject;
  for (size_t m = 0; m < to.markers.size(); ++m) {
    const MarkerModel& own = to.markers[m];
    // An overdispersion may be on its way to 0, and matters only beside the family's own error.
    const double error = own.family.is_discrete() ? kFamilyError * own.within_scale : 0;
    const auto logs = [&](const MarkerModel& each) { return (each.log_noise.array().exp() + error).log().mean(); };
    out += std::pow((logs(own) - logs(from.markers[m])) / kNoiseChange, 2);
  }
  return out;
}

std::optional<Stop> Convergence::after(const Stride& stride, bool is_plain) {
  constexpr double kTolerance = 1;
  constexpr double kTolerancePerEdf = 0.03;
  constexpr double kAtRest = 0.1;  // a movement that ends even a drift
  constexpr double kFastestRate = 0.25;
  constexpr int kMostIdle = 12;
  const double to_come = drift_to_come(stride.drift, std::exchange(last_drift_, stride.drift));
  const double last_movement = std::exchange(last_movement_, is_plain ? stride.movement : 0);
  if (!is_plain) {
    least_movement_ = std::numeric_limits<double>::infinity();
    return std::nullopt;
  }
  n_idle_ = stride.movement < least_movement_ ? 0 : n_idle_ + 1;
  least_movement_ = std::min(least_movement_, stride.movement);
  const bool is_stuck = n_idle_ > kMostIdle;
  // Waiting for such steps to be small would take several passes more, so the next one is foretold.
  const double rate =
      stride.is_linear && stride.movement < last_movement ? std::max(stride.movement / last_movement, kFastestRate) : 1;
  const bool is_within = rate * stride.movement < stride.dispersion * (kTolerance + kTolerancePerEdf * stride.edf);
  if (is_within && (to_come < stride.dispersion || stride.movement < kAtRest || is_stuck)) return Stop::kConverged;
  return is_stuck ? std::optional(Stop::kStalled) : std::nullopt;
}

}  // namespace loeve::likelihood
