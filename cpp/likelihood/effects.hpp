#pragma once

#include "likelihood/known_step.hpp"

namespace loeve::likelihood {

// One marker's equations for its mean and effects, with the subjects' scores and the other markers' effects integrated
// out. Entries run through the basis's coordinates for the mean, and then for each covariate.
struct Effects {
  Matrix functions;  // those coordinates as spline coefficients, the smoothest first
  Matrix information;
  Vector score;  // the likelihood's gradient at the origin
  Vector origin;
  Matrix prior;      // a precision, with each smoothness chosen by the marginal likelihood
  Matrix influence;  // of all the markers' gradients on this score
  Vector coupled;    // what the mean's entries have beyond the latent mean, as in coupling.hpp
};

// `step` led to the model.
std::vector<Effects> effect_equations(const Model& model, const Bases& bases, const KnownStep& step, double n_subjects);

}  // namespace loeve::likelihood
