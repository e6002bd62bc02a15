// The Newton step of the components, the residual processes and the noise together.
#pragma once

#include "likelihood/components.hpp"

namespace loeve::likelihood {

enum class Pruning : std::uint8_t { kNone, kLenient, kFull };

struct StepOptions {
  Index n_coarse;
  Vector least_roughness;
  bool is_far;  // from the optimum, where no test can be trusted, and nor can the coupling of W and the variances
  Pruning pruning;
  Index least_rank;
  bool may_grow;   // whether components may yet be added
  double damping;  // Marquardt's, of the variances
};

struct CovarianceStep {
  std::vector<Index> kept;
  Matrix component_change;  // of those
  Vector variance_change;
  Expectation expectation;
  double dropped_gain;  // the log-likelihood that the others' loss may cost
  double edf;
  Eigenpairs excess;   // as in `ComponentSums`
  Matrix uncertainty;  // the sum of the components' posterior covariances
};

// It tunes the model's priors, and may let its noise vary. It leaves the values.
CovarianceStep covariance_step(Model& model, const Bases& bases, const Sums& sums, const Gradient& gradient,
                               const KnownStep& known, const StepOptions& options);

}  // namespace loeve::likelihood
