// The first steps, which are EM's. Where the residuals are far smaller than the model expects, the likelihood is far
// from quadratic, and Newton's step would wreck the components that EM finds at once.
#pragma once

#include "likelihood/model.hpp"

namespace loeve::likelihood {

// The marker's residuals' squares, over what the model expects of them.
double residual_ratio(const Sums& sums, Index marker);

// Whether some marker's noise is still several times too large.
bool overstates_noise(const Model& model, const Sums& sums);

// The noise and the processes are multiplied by the residuals' ratio.
void em_step(Model& model, const Bases& bases, const Sums& sums, const Gradient& gradient);

}  // namespace loeve::likelihood
