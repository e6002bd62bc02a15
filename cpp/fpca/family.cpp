#include "fpca/family.hpp"

#include <cmath>

#include "fpca/tilted.hpp"

namespace loeve::fpca {
namespace {

// The trapezoid rule's longest steps, for a bend like that of 1 / (1 + e^g), and like that of exp(-e^g).
constexpr double kLogisticStep = 1.7;
constexpr double kGumbelStep = 0.8;

// p = 1 / (1 + e^-g) and q = 1 - p. At g + x they are p e^x / D and q / D, with D = q + p e^x.
struct Logistic {
  EIGEN_ALWAYS_INLINE void move_to(const Lanes& logit) {
    constexpr double kSaturated = 200;
    g = logit;
    const Lanes odds = logit.min(kSaturated).max(-kSaturated).exp();
    q = (1 + odds).inverse();
    p = odds * q;
  }
  [[nodiscard]] Lanes divisor(const Node& node) const { return q + p * node.growth; }
  [[nodiscard]] Lanes log_larger() const { return p.max(q).log(); }
  [[nodiscard]] Lanes log_p() const { return g.min(0) + log_larger(); }
  [[nodiscard]] Lanes log_q() const { return log_larger() - g.max(0); }

  Lanes g;
  Lanes p;
  Lanes q;
};

// l(g) = y g + n log q. The `other` is the fall of log q from the mode.
template <bool kIsOneTrial>
struct Successes {
  EIGEN_ALWAYS_INLINE void move_to(const Lanes& g) {
    at.move_to(g);
    slope = y - n * at.p;
    curvature = n * at.p * at.q;
  }
  [[nodiscard]] EIGEN_ALWAYS_INLINE Term term(const Node& node) const {
    const Lanes divisor = at.divisor(node);
    const Lanes inverse = divisor.inverse();
    const Lanes next_slope = y - n * at.p * node.growth * inverse;
    if constexpr (kIsOneTrial)
      return {node.gaussian * (y * node.growth + (1 - y)) * inverse, next_slope, Lanes::Zero()};
    const Lanes fall = divisor.log();
    return {(node.log_gaussian + y * node.x - n * fall).exp(), next_slope, fall};
  }

  Lanes y;
  Lanes n;
  Logistic at{};
  Lanes slope = Lanes::Zero();
  Lanes curvature = Lanes::Zero();
};

// l(g) = log p(g - lower) + log q(g - upper). The `other` is q(g - lower).
struct Between {
  EIGEN_ALWAYS_INLINE void move_to(const Lanes& g) {
    above.move_to(g - lower);
    below.move_to(g - upper);
    slope = above.q - below.p;
    curvature = above.p * above.q + below.p * below.q;
  }
  [[nodiscard]] EIGEN_ALWAYS_INLINE Term term(const Node& node) const {
    const Lanes first = above.divisor(node);
    const Lanes second = below.divisor(node);
    const Lanes inverse = (first * second).inverse();
    const Lanes under = above.q * second * inverse;
    return {node.gaussian * (node.growth * inverse), under - below.p * node.growth * first * inverse, under};
  }

  Lanes lower;
  Lanes upper;
  Logistic above{};
  Logistic below{};
  Lanes slope = Lanes::Zero();
  Lanes curvature = Lanes::Zero();
};

// Stirling's series at x + 6, and the recurrence back from there.
struct Gamma {
  explicit Gamma(const Lanes& x) {
    constexpr int kShift = 6;
    Lanes product = Lanes::Ones();
    Lanes derivative = Lanes::Zero();
    for (int j = 0; j < kShift; ++j) {
      derivative = derivative * (x + j) + product;
      product *= x + j;
    }
    const Lanes z = x + kShift;
    const Lanes log_z = z.log();
    const Lanes r = z.inverse();
    const Lanes s = r.square();
    logarithm = (z - 0.5) * log_z - z + r * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260))) - product.log();
    digamma = log_z - 0.5 * r - s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252))) - derivative / product;
  }

  Lanes logarithm;  // less a constant
  Lanes digamma;
};

Lanes without_noise(const FamilyRow& row) {
  constexpr double kLeastShare = 1e-12;
  return (row.variance - row.noise).max(kLeastShare * row.noise);
}

// Its `log_mass` is whole, and its `other` the expectation of -log q.
template <bool kIsOneTrial>
Tilted tilt_by_successes(const Lanes& y, const Lanes& n, const Lanes& mean, const Lanes& variance) {
  Successes<kIsOneTrial> likelihood{y, n};
  Tilted tilted = tilt(likelihood, mean, variance, kGumbelStep + (kLogisticStep - kGumbelStep) / n.max(1));
  const Lanes log_q = likelihood.at.log_q();
  tilted.log_mass += y * likelihood.at.g + n * log_q;
  tilted.other -= log_q;
  return tilted;
}

Site binomial_site(const FamilyRow& row) {
  const Tilted tilted = row.trials.maxCoeff() == 1
                            ? tilt_by_successes<true>(row.value, row.trials, row.mean, row.variance)
                            : tilt_by_successes<false>(row.value, row.trials, row.mean, row.variance);
  return {tilted.working_value, tilted.precision.inverse(), tilted.log_mass};
}

// With k = 1 / noise, a count is y successes in y + k trials at the logit g - log k, times Gamma(y + k) / Gamma(k).
Site count_site(const FamilyRow& row) {
  const Lanes k = row.noise.inverse();
  const Lanes log_k = k.log();
  const Tilted tilted = tilt_by_successes<false>(row.value, row.value + k, row.mean - log_k, without_noise(row));
  const Gamma with_count(row.value + k);
  const Gamma alone(k);
  return {tilted.working_value + log_k, tilted.precision.inverse() - row.noise,
          tilted.log_mass + with_count.logarithm - alone.logarithm,
          tilted.slope + k * (tilted.other - with_count.digamma + alone.digamma)};
}

// In units of the logistic error's scale, and between the thresholds a and b,
// the chance is p(g - a) q(g - b) (1 - e^(a - b)).
Site ordinal_site(const Vector& thresholds, const FamilyRow& row) {
  constexpr double kFar = 1e4;        // where the outer thresholds are taken to be
  constexpr double kSaturated = -40;  // a logit
  const Lanes scale = (3 * row.noise).sqrt() / kPi;
  const Lanes per_scale = scale.inverse();
  Lanes lower;
  Lanes upper;
  for (int lane = 0; lane < kLanes; ++lane) {
    const Index category = std::clamp<Index>(static_cast<Index>(row.value[lane]), 0, thresholds.size());
    lower[lane] = category > 0 ? thresholds[category - 1] * per_scale[lane] : -kFar;
    upper[lane] = category < thresholds.size() ? thresholds[category] * per_scale[lane] : kFar;
  }
  Between likelihood{lower, upper};
  const Lanes mean = row.mean * per_scale;
  const Lanes variance = without_noise(row) * per_scale.square();
  const Tilted tilted = tilt(likelihood, mean, variance, Lanes::Constant(kLogisticStep / std::sqrt(2)));
  const Lanes between = 1 - (lower - upper).max(kSaturated).exp();
  const Lanes by_lower = 1 - between.inverse() - tilted.other;
  const Lanes by_upper = -tilted.slope - by_lower;
  // The density stays the same if the thresholds, the prediction and the scale are all stretched. So its derivative by
  // the scale's logarithm is minus the others'.
  const Lanes by_variance = tilted.slope.square() - (variance + tilted.precision.inverse()).inverse();
  const Lanes by_scale = -(lower * by_lower + upper * by_upper + mean * tilted.slope + variance * by_variance);
  return {scale * tilted.working_value,
          scale.square() / tilted.precision - row.noise,
          tilted.log_mass + likelihood.above.log_p() + likelihood.below.log_q() + between.log(),
          by_scale / 2,
          by_lower * per_scale,
          by_upper * per_scale};
}

// With z the mean's distance into the censored side, a truncated normal's mean moves by r = phi(z) / Phi(z) standard
// deviations, and its variance falls by the share r (r + z).
Site censored_site(const FamilyRow& row) {
  constexpr double kFarOut = -20;  // from where Laplace's continued fraction gives r
  constexpr double kLeastShare = 1e-8;
  const double log_root = std::log(2 * kPi) / 2;
  const Lanes sd = row.variance.sqrt();
  const Lanes z = row.side * (row.mean - row.value) / sd;
  const Lanes log_phi = -z.square() / 2 - log_root;
  Lanes probability = Lanes::Ones();
  for (int lane = 0; lane < kLanes; ++lane)
    if (row.side[lane] != 0) probability[lane] = std::erfc(-std::max(z[lane], kFarOut) / std::sqrt(2)) / 2;
  const Lanes x = -z.min(kFarOut);
  const Lanes far_excess = (x + 2 / (x + 3 / (x + 4 / (x + 5 / x)))).inverse();
  const Lanes ratio = (z < kFarOut).select(x + far_excess, log_phi.exp() / probability);
  const Lanes share = (ratio * (z < kFarOut).select(far_excess, ratio + z)).max(kLeastShare).min(1);
  const Lanes log_density = (z < kFarOut).select(log_phi - ratio.log(), probability.log());
  return {row.mean + row.side * sd * ratio / share, row.variance * (1 / share - 1), log_density};
}

}  // namespace

void Family::check() const {
  require(law >= kGaussian && law <= kOrdinal, "there is no such family");
  const Index n = thresholds.size();
  require(law == kOrdinal ? n > 1 && (thresholds.tail(n - 1) - thresholds.head(n - 1)).minCoeff() > 0 : n == 0,
          "an ordinal family, and no other, needs ascending thresholds");
}

Site site_of(const Family& family, const FamilyRow& row) {
  switch (family.law) {
    case kBinomial:
      return binomial_site(row);
    case kPoisson:
      return count_site(row);
    case kOrdinal:
      return ordinal_site(family.thresholds, row);
    default:
      return censored_site(row);
  }
}

}  // namespace loeve::fpca
