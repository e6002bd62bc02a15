#pragma once

#include "likelihood/effects.hpp"
#include "likelihood/iteration.hpp"

namespace loeve::likelihood {

// Coefficients of cubic splines on the standardised scale. The model has the rest.
struct MarkerFit {
  Vector mean;
  Matrix components;   // as columns, for scores that the markers share
  Matrix uncertainty;  // a covariance, which prediction adds
  Matrix surplus;      // by which the model's covariance exceeds the curves'
  bool is_robust;
  Effects effects;
};

struct Fit {
  Model model;  // from which a refit can go on
  std::vector<MarkerFit> markers;
  std::vector<Turn> turns;
  bool converged;
  bool stalled;
};

// Without `is_robust`, a marker is robust if it has wild values.
Fit fit(const Data& data, std::optional<bool> is_robust);

// Fits data that differ a little from an earlier fit's, from that fit's model.
Fit refit(const Data& data, const Model& model);

}  // namespace loeve::likelihood
