#pragma once

#include "likelihood/iterate.hpp"

namespace loeve::likelihood {

// The mean and the covariates' effects, with the subjects' scores integrated out. The iteration's own posterior takes
// the scores as known, which would make bands far too narrow. Entries run through the basis's first coordinates for
// the mean, and then for each covariate.
struct Effects {
  Matrix functions;  // those coordinates as spline coefficients, the smoothest first
  Matrix information;
  Vector score;  // the likelihood's gradient where every effect is zero and the mean is `origin`
  Vector origin;
  Matrix prior;  // a precision, with each smoothness chosen by the marginal likelihood
};

Effects estimate_effects(const Model& model, const Basis& basis, Index marker, const Data& data);

}  // namespace loeve::likelihood
