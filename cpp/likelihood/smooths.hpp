// Functions of time with Gaussian priors, whose sizes and smoothness are chosen by the marginal likelihood.
#pragma once

#include "likelihood/basis.hpp"

namespace loeve::likelihood {

// A column for each function. In marker m, column a has the prior precision size(m, a) + roughness(m, a) * curvature.
struct Smooths {
  Matrix values;
  Matrix size;
  Matrix roughness;

  [[nodiscard]] Index count() const { return values.cols(); }
  [[nodiscard]] Matrix precision(const Bases& bases) const;
  [[nodiscard]] Smooths only(const std::vector<Index>& kept) const;
  // values * rotation, for an orthogonal one.
  void rotate(const Matrix& rotation);
  // With priors under which such columns are typical.
  void append(const Matrix& columns, const Bases& bases);
};

struct PriorRules {
  bool tunes_size;
  double caution;          // each degree of freedom counts this much, against undersmoothing
  Vector least_roughness;  // for each marker, relative to the size
  double largest_rise;     // of a precision, in one step
};

// Fellner-Schall steps (Wood and Fasiolo 2017), from the posterior means and variances under the present priors.
// Returns about how much log-likelihood the new priors' posterior means lie from those.
double tune_priors(Smooths& smooths, const Bases& bases, const Matrix& means, const Matrix& variances,
                   const PriorRules& rules);

}  // namespace loeve::likelihood
