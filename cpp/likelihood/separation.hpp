// Keeps a binomial marker's latent variance finite. If no subject's values ever change, its likelihood rises for ever.
#pragma once

#include "likelihood/model.hpp"

namespace loeve::likelihood {

// Takes a penalty on that variance T from the log-likelihood and its gradient. It is log(1 + T / 2), which matters only
// where events are few, plus 0.03 (T / 400)^2 for each subject, which matters only near separation.
void restrain_variance(const Model& model, const Bases& bases, Sums& sums, Gradient& gradient);

}  // namespace loeve::likelihood
