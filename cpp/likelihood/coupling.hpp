// Where events are rare, the data show their overall rate far better than the latent variance v(t). That rate goes with
// mean + c v(t), where c is 1 / 2 under a log link. The Gaussian information knows nothing of this, and a step in v at
// a fixed mean would overshoot a hundredfold. So the iteration's `known` mean is that sum, which is orthogonal to v
// (Cox and Reid 1987). The noise has a slope of its own. Gaussian values have none.
#pragma once

#include "likelihood/model.hpp"

namespace loeve::likelihood {

// What the `known` mean has beyond the latent one, in the bases' coordinates.
Vector coupled_part(const Model& model, const Bases& bases);

// Gives the model these slopes, with a row for each marker, and keeps its latent mean.
void recouple(Model& model, const Bases& bases, const Matrix& slopes);

// Estimates the slopes from a pass at the model, and makes the pass's gradients those at a fixed `known` mean.
void couple(Model& model, const Bases& bases, Sums& sums, Gradient& gradient);

}  // namespace loeve::likelihood
