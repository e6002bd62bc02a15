// What a pass says of the components W, once the mean has taken its step.
#pragma once

#include "common/linalg.hpp"
#include "likelihood/known_step.hpp"

namespace loeve::likelihood {

// On the standardised scale, or as a share.
constexpr double kNegligible = 1e-12;

struct ComponentSums {
  ComponentSums(Matrix components, const Sums& sums, const Gradient& pass, const KnownStep& known);

  // The directions v, and by what share the sum of (v' a)^2 exceeds its expectation along each.
  struct Excess {
    Eigenpairs pairs;
    Matrix shortfall;  // the positive part of sum(H - a a')
  };
  // `totals` are the markers' total variances.
  [[nodiscard]] Excess excess(const Gradient& pass, const Bases& bases, const Vector& totals) const;

  Matrix w;
  double n_subjects;
  Matrix twice_gradient;  // in the covariance: sum(a a' - H), with REML's correction
  Matrix correction;      // what that correction adds to the gradient in W
  Matrix seen_along;      // sum(H) W
  Matrix filtered_along;  // sum(B' R^-1 B) W
  Matrix revealed;        // W' sum(H) W
  Matrix score_products;  // W' sum(a a') W, with the same correction
  // For each component:
  Vector strengths;   // w' sum(B' R^-1 B) w, its signal over the residual
  Vector expected;    // its entry of `revealed`
  Vector seen;        // and of `score_products`
  Vector unevenness;  // the subjects' mean (w' H w)^2 over the square of their mean
};

// The scores' sums, and the model, for components rotated so that their scores are uncorrelated.
void decorrelate_scores(Model& model, Sums& sums);

// Whether some mixture of the components is far fainter than any one of them, so that pruning cannot reach it.
bool hides_a_faint_component(const Sums& sums);

}  // namespace loeve::likelihood
