#pragma once

#include <vector>

#include "likelihood/iterate.hpp"

namespace loeve::likelihood {

// One run of the iteration.
struct Trial {
  Index n_splines;
  Index rank;
  bool supple;
  double evidence;
  int n_iterations;
  bool converged;
};

// Cubic splines on the working scale.
struct Fit {
  Vector knots;
  Vector mean;
  Vector eigenvalues;     // descending
  Matrix eigenfunctions;  // coefficients, as columns
  Matrix uncertainty;     // a covariance of coefficients, which prediction adds
  double noise_variance;
  std::vector<Trial> trials;
  Index chosen;  // among the trials
};

// Fits the model, growing its basis and its rank for as long as the data ask for it.
Fit fit(const Data& data);

}  // namespace loeve::likelihood
