#include "likelihood/em_step.hpp"

#include <cmath>

#include "likelihood/components.hpp"

namespace loeve::likelihood {
namespace {

// As far as the noise's floor allows.
double noise_factor(const MarkerModel& own, double ratio) {
  constexpr double kLargestChange = 30;
  if (own.family.is_discrete()) return 1;  // whose residuals are mostly the family's own error
  return std::max(std::clamp(ratio, 1 / kLargestChange, kLargestChange), own.least_noise / std::exp(own.log_noise[0]));
}

// Each component is regressed on its scores, as if all subjects had the same times, and takes their variance. That is
// parameter-expanded EM (Liu, Rubin and Wu 1998). But a variance falls as in MacKay's update, which is faster.
Matrix next_components(Smooths components, const Bases& bases, const ComponentSums& sums, const Gradient& gradient) {
  constexpr double kLargestFall = 1e-4;
  constexpr double kRidge = 1e-9;
  const Index k = components.count();
  const Eigenpairs moments =
      symmetric_eigen(Matrix::Identity(k, k) + (sums.score_products - sums.revealed) / sums.n_subjects);
  components.rotate(moments.vectors);
  const auto rotated = [&](const Matrix& sum) {
    return Vector((moments.vectors.transpose() * sum * moments.vectors).diagonal());
  };
  const Vector ratios = rotated(sums.score_products).cwiseQuotient(rotated(sums.revealed).cwiseMax(kNegligible));
  const Matrix prior = components.precision(bases);
  const Matrix slopes = sums.twice_gradient * components.values;
  Matrix out = components.values;
  for (Index a = 0; a < k; ++a) {
    const double second_moment = std::max(moments.values[a], kNegligible);
    Matrix normal = second_moment * gradient.filtered;
    normal.diagonal() = (1 + kRidge) * normal.diagonal() + prior.col(a);
    out.col(a) += solve_positive(normal, slopes.col(a));
    out.col(a) *= std::sqrt(std::min(second_moment, std::max(ratios[a], kLargestFall)));
  }
  return out;
}

}  // namespace

double residual_ratio(const Sums& sums, Index marker) {
  const auto of_noise = [&](const Vector& sum) {
    return sum.segment<kNoiseNodes>(marker * kVariances).sum() + kNegligible;
  };
  return of_noise(sums.seen) / of_noise(sums.expected);
}

bool overstates_noise(const Model& model, const Sums& sums) {
  constexpr double kFarSmaller = 0.3;
  for (Index m = 0; m < static_cast<Index>(model.markers.size()); ++m)
    if (noise_factor(model.markers[m], residual_ratio(sums, m)) < kFarSmaller) return true;
  return false;
}

void em_step(Model& model, const Bases& bases, const Sums& sums, const Gradient& gradient) {
  const KnownStep known = known_step(model.known, model.components.values, bases, sums, gradient, true);
  const ComponentSums components(model.components.values, sums, gradient, known);
  const Matrix next = next_components(model.components, bases, components, gradient);
  model.components = {};
  model.components.append(next * symmetric_eigen(next.transpose() * next).vectors, bases);
  model.known.values += known.change;
  for (Index m = 0; m < bases.n_markers(); ++m) {
    MarkerModel& own = model.markers[m];
    const double factor = noise_factor(own, residual_ratio(sums, m));
    own.log_noise.array() += std::log(factor);
    own.markov.variances *= factor;
  }
}

}  // namespace loeve::likelihood
