#pragma once

#include <vector>

#include "likelihood/effects.hpp"

namespace loeve::likelihood {

// One run of the iteration.
struct Trial {
  Index n_splines;  // of all markers
  Index rank;
  bool relaxes_gaps;
  double evidence;
  int n_iterations;
  bool converged;
  bool stalled;
};

// Where the iteration stood for one marker, so that it can go on from there.
struct State {
  Vector knots;
  bool relaxes_gaps;
  Model model;
};

// Coefficients of cubic splines on the working scale.
struct MarkerFit {
  State state;
  Vector mean;
  Matrix components;   // as columns, for scores that the markers share
  Matrix remainder;    // the covariance of what they leave
  Matrix uncertainty;  // a covariance, which prediction adds
  double noise_variance;
  Effects effects;  // empty without covariates
};

struct Fit {
  std::vector<MarkerFit> markers;
  std::vector<Trial> trials;
  Index chosen;  // among the trials
};

// Fits the model, growing its bases and its rank for as long as the data ask for it.
Fit fit(const Data& data);

// Fits data that differ a little from an earlier fit's, from that fit's bases and rank.
Fit refit(const Data& data, const std::vector<State>& states, bool may_grow);

}  // namespace loeve::likelihood
