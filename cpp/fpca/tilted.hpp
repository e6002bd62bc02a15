// The tilted distribution of expectation propagation: a Gaussian times a log-concave likelihood exp(l(g)).
//
// A likelihood has `move_to(g)`, which sets its `slope` l'(g) and its `curvature` -l''(g). From there it gives the
// `term` of a `Node`.
#pragma once

#include "common/lanes.hpp"

namespace loeve::fpca {

// A point at g + x. Its exponentials come from recurrences, so that a rational likelihood needs none of its own.
struct Node {
  Lanes x;
  Lanes growth;  // e^x
  // The Gaussian's density, over that at g.
  Lanes gaussian;
  Lanes log_gaussian;
};

struct Term {
  Lanes density;  // the tilted one, over that at g
  Lanes slope;
  Lanes other;  // anything whose expectation is wanted too
};

struct Tilted {
  Lanes log_mass;  // less l(mode)
  // Of the Gaussian likelihood that would give the same mean and variance.
  Lanes working_value;
  Lanes precision;
  Lanes slope;  // these two are expectations
  Lanes other;
};

// 1 where x >= 1, and else 0. Eigen's `select` is not vectorised.
inline Lanes reaches_one(const Lanes& x) { return x.min(1).floor(); }

// Newton's method, to well within a standard deviation. Longer steps could swing across a logistic's bend for ever.
template <class Likelihood>
Lanes move_to_mode(Likelihood& likelihood, const Lanes& mean, const Lanes& precision) {
  constexpr int kMostSteps = 400;
  constexpr double kLongestStep = 1.5;
  constexpr double kNear = 0.7;  // standard deviations, and units
  Lanes mode = mean;
  for (int count = 1;; ++count) {
    likelihood.move_to(mode);
    const Lanes curvature = likelihood.curvature + precision;
    const Lanes step = (likelihood.slope - (mode - mean) * precision) / curvature;
    const Lanes is_far = reaches_one(step.square() * curvature.max(1) * (1 / (kNear * kNear)));
    if (!(is_far.maxCoeff() > 0) || count == kMostSteps) return mode;
    mode += is_far * step.min(kLongestStep).max(-kLongestStep);
  }
}

// The trapezoid rule, outwards from the mode until the terms vanish. Its error falls exponentially with the step
// (Trefethen and Weideman 2014), which must resolve the peak and also the likelihood's bend: that is `longest_step`.
// Gauss-Hermite rules miss the bend once the Gaussian is much the wider. It leaves the likelihood at the mode.
template <class Likelihood>
Tilted tilt(Likelihood& likelihood, const Lanes& mean, const Lanes& variance, const Lanes& longest_step) {
  constexpr double kStep = 1.15;        // standard deviations
  constexpr double kLeastStep = 0.02;   // of them, which bounds the work
  constexpr double kNegligible = 2e-4;  // of the term at the mode; the next is far less
  constexpr double kLargestGrowth = 1e100;
  constexpr int kMostNodes = 2000;
  constexpr double kLeastPrecision = 1e-7;
  const Lanes precision = variance.inverse();
  const Lanes mode = move_to_mode(likelihood, mean, precision);
  const Lanes sd = (likelihood.curvature + precision).sqrt().inverse();
  const Lanes step = (kStep * sd).min(longest_step.max(kLeastStep * sd));
  const Lanes shift = mode - mean;

  // Both sides go at once. From node to node, the Gaussian falls by a ratio that itself falls by a constant one.
  const Lanes half_fall = (-precision * step.square() / 2).exp();
  const Lanes tilt_up = (-precision * shift * step).min(std::log(kLargestGrowth)).exp();
  const Lanes growth_up = step.exp();
  const std::array<Lanes, 2> steps{step, -step};
  const std::array<Lanes, 2> growths{growth_up, growth_up.inverse()};
  std::array<Lanes, 2> falls{half_fall * tilt_up, half_fall / tilt_up};
  const Node start{Lanes::Zero(), Lanes::Ones(), Lanes::Ones(), Lanes::Zero()};
  std::array<Node, 2> nodes{start, start};
  std::array<Lanes, 2> is_open{Lanes::Ones(), Lanes::Ones()};  // so that no lane depends on the others

  // Sums of the terms times 1, x, x^2, d, d x and `other`, where d = l'(mode + x) - l'(mode).
  Lanes mass = Lanes::Ones();
  Lanes first = Lanes::Zero();
  Lanes second = Lanes::Zero();
  Lanes slope = Lanes::Zero();
  Lanes product = Lanes::Zero();
  Lanes other = likelihood.term(start).other;
  for (int count = 0; count < kMostNodes && is_open[0].max(is_open[1]).maxCoeff() > 0; ++count) {
    LOEVE_UNROLLED
    for (int side = 0; side < 2; ++side) {
      Node& node = nodes[side];
      node.x += is_open[side] * steps[side];
      node.growth =
          (node.growth * (1 + is_open[side] * (growths[side] - 1))).min(kLargestGrowth).max(1 / kLargestGrowth);
      node.gaussian *= is_open[side] * falls[side];
      node.log_gaussian = -precision * node.x * (shift + 0.5 * node.x);
      falls[side] *= is_open[side] * half_fall.square();
      const Term term = likelihood.term(node);
      const Lanes density = is_open[side] * term.density;
      const Lanes change = density * (term.slope - likelihood.slope);
      mass += density;
      first += density * node.x;
      second += density * node.x.square();
      slope += change;
      product += change * node.x;
      other += density * term.other;
      is_open[side] = reaches_one(density * (1 / kNegligible));
    }
  }
  const Lanes per_mass = mass.inverse();
  const Lanes centre = first * per_mass;
  Tilted out;
  out.log_mass = ((mass * step).square() * precision / (2 * kPi)).log() / 2 - precision * shift.square() / 2;
  // 1 / Var(g) - 1 / variance would cancel. It is the same as the slope of the regression of -l'(g) on g.
  out.precision = ((slope * centre - product) / (second - first * centre)).max(kLeastPrecision);
  out.slope = likelihood.slope + slope * per_mass;
  out.working_value = mode + centre + out.slope / out.precision;
  out.other = other * per_mass;
  return out;
}

}  // namespace loeve::fpca
