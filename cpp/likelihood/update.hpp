// The steps of one variational EM iteration. Each reads the sums of the same pass.
#pragma once

#include <vector>

#include "likelihood/model.hpp"

namespace loeve::likelihood {

struct ThetaFit {
  Vector edf;         // effective degrees of freedom of each row of theta
  double divergence;  // twice the Kullback-Leibler divergence of its posterior from its prior
};

// q x k, so that its entries are in the posterior's order.
Matrix prior_precision(const Model& model, const Basis& basis);

// The lower triangle of what the data add to that.
Matrix theta_information(const Basis& basis, const MarkerSums& sums);

// The joint Gaussian posterior of the mean, the effects and the components.
ThetaFit update_theta(Model& model, const Basis& basis, const MarkerSums& sums);

enum class Free : std::uint8_t { kNoise, kProcesses, kBoth };

struct VarianceStep {
  double edf;  // that theta has used up
  Free free;
  double least_noise;
  double share;  // of the full step
};

// A scoring step for the noise and the residual processes. Returns the noise's step in units of its standard error.
double update_variances(Vector& variances, const MarkerSums& sums, const VarianceStep& how);

// Fellner-Schall steps. The gap between times bounds the roughness, or components would sag between visits.
void update_penalties(Model& model, const Basis& basis, double largest_gap);

// Parameter expansion: the map of theta's rows that regresses the known entries out of the scores, and whitens them.
Matrix expansion(const Sums& sums);

// Applies `expansion`, keeps the listed rows, makes the components orthogonal and drops those of no size.
// Returns the orthogonal part of that map, which brings earlier values of theta into line.
Matrix rotate(Models& models, const Matrix& expansion, const std::vector<Index>& kept);

}  // namespace loeve::likelihood
