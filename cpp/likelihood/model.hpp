#pragma once

#include "likelihood/basis.hpp"
#include "likelihood/sums.hpp"

namespace loeve::likelihood {

// One marker's parameters in the model of sums.hpp, in the basis's first coordinates.
struct Model {
  Index n_known;     // the constant and the covariates
  Matrix theta;      // k x q: the posterior means of B's columns, then of W's
  Matrix posterior;  // kq x kq: their joint covariance, row after row of theta
  Vector variances;  // s2, then tau for each residual process
  // Row a of theta has the prior precision size_penalty[a] + roughness_penalty[a] * curvature.
  Vector size_penalty;
  Vector roughness_penalty;
  // The variance around a rough mean, and that of it which is within subjects. Floors and caps are relative to them.
  double total_scale;
  double within_scale;

  [[nodiscard]] Index rank() const { return theta.rows() - n_known; }
  [[nodiscard]] auto components() const { return theta.bottomRows(rank()); }
  // The covariance of the residual processes, and the whole one.
  [[nodiscard]] Matrix remainder(const Basis& basis) const;
  [[nodiscard]] Matrix covariance(const Basis& basis) const;
  // What prediction adds to the covariance because theta is not known.
  [[nodiscard]] Matrix uncertainty() const;
  [[nodiscard]] MarkerInput pass_input(const Basis& basis, Index marker) const;
  // Appends components, given as columns. One of zeros gets the prior of a component as large as `within_scale`.
  void add_components(const Matrix& components);
  void check(const Basis& basis) const;
};

// The markers' models, which have one rank.
using Models = std::vector<Model>;

// Their thetas side by side.
Matrix joined_theta(const Models& models);

}  // namespace loeve::likelihood
