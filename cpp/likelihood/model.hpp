#pragma once

#include "likelihood/basis.hpp"
#include "likelihood/sums.hpp"

namespace loeve::likelihood {

// The parameters of the model in sums.hpp, in the basis's first coordinates.
struct Model {
  Matrix theta;      // k x q: the posterior means of mu and of W's columns
  Matrix posterior;  // kq x kq: their joint covariance, row after row of theta
  Vector variances;  // s2, then tau for each residual process
  // Row a of theta has the prior precision size_penalty[a] + roughness_penalty[a] * curvature.
  Vector size_penalty;
  Vector roughness_penalty;
  // The variance around a rough mean, and that of it which is within subjects. Floors and caps are relative to them.
  double total_scale;
  double within_scale;

  [[nodiscard]] Index rank() const { return theta.rows() - 1; }
  [[nodiscard]] Matrix covariance(const Basis& basis) const;
  // What prediction adds to the covariance because theta is not known.
  [[nodiscard]] Matrix uncertainty() const;
  [[nodiscard]] PassInput pass_input(const Basis& basis) const;
  // Appends components, given as columns.
  void add_components(const Matrix& components);
};

}  // namespace loeve::likelihood
