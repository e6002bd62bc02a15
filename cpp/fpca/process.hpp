// The model of subjects' rows, which every FPCA estimator ends in, and the rows themselves.
#pragma once

#include <vector>

#include "common/shards.hpp"
#include "curves/curves.hpp"
#include "fpca/family.hpp"
#include "fpca/markov.hpp"

namespace loeve::fpca {

// The latent y(t) = b(t)' mean x + b(t)' factor z + g(t) + noise, where x is the constant and the subject's covariates,
// z is standard normal, and g is the residual process.
struct MarkerProcess {
  Spline mean_spline;
  RowMatrix mean;
  Spline spline;
  RowMatrix factor;
  Markov markov;
  Spline noise_spline;
  Vector log_noise;  // the coefficients of the log of its variance
  Family family;

  [[nodiscard]] double noise_variance(double u) const;
};

// The markers share z.
struct Process {
  std::vector<MarkerProcess> markers;

  [[nodiscard]] Index n_markers() const { return static_cast<Index>(markers.size()); }
  [[nodiscard]] Index rank() const { return markers[0].factor.cols(); }
  [[nodiscard]] Index n_known() const { return markers[0].mean.cols(); }
  [[nodiscard]] const MarkerProcess& operator[](Index marker) const { return markers[static_cast<size_t>(marker)]; }
};

struct MarkerRows {
  Curves curves;
  Weights weights;
  // Each of these may be empty. See `FamilyRow`.
  VectorView trials;
  VectorView sides;
  VectorView offsets;   // which are added to the latent mean
  RowMatrixView terms;  // the covariates that change from row to row, which come last in x

  void check() const;
};

// Each marker's rows of the same subjects.
struct Observed {
  std::vector<MarkerRows> markers;
  RowMatrixView covariates;
  VectorView sample_weights;  // by which the likelihood's sums count each subject; empty if all are 1

  [[nodiscard]] Index n_subjects() const { return covariates.rows(); }
  [[nodiscard]] Index count(Index subject) const;
  [[nodiscard]] const MarkerRows& operator[](Index marker) const { return markers[static_cast<size_t>(marker)]; }
  void check(const Process& process) const;
};

}  // namespace loeve::fpca
