// The parameters of the model in fpca/process.hpp, as the iteration holds them. Values are standardised.
#pragma once

#include "likelihood/smooths.hpp"
#include "likelihood/sums.hpp"

namespace loeve::likelihood {

struct MarkerModel {
  Vector knots;
  bool is_periodic;
  fpca::Markov markov;
  Vector is_free;  // 1 for each process that the visits can tell from noise
  Vector noise_knots;
  Vector log_noise;
  bool noise_varies;
  double within_scale;  // about the variance within subjects. Floors are relative to it.
  double least_noise;
  fpca::Tails tails;
  fpca::Family family;

  [[nodiscard]] Basis basis() const { return {knots, markov.starts_at_zero, is_periodic}; }
};

struct Model {
  std::vector<MarkerModel> markers;
  Smooths known;       // the mean, and the covariates' effects
  Smooths components;  // W
  Matrix coupling;     // as in coupling.hpp

  [[nodiscard]] Index rank() const { return components.count(); }
  [[nodiscard]] Bases bases() const;
  void check(const Bases& bases) const;
  // Of a marker's noise-free curves, averaged over time.
  [[nodiscard]] double curve_variance(const Bases& bases, Index marker) const;
  // Each marker's variance of a measurement around the mean, averaged over time.
  [[nodiscard]] Vector total_variances(const Bases& bases) const;
  // The latent mean, and the effects.
  [[nodiscard]] Matrix latent_known(const Bases& bases) const;
  // In the order of the pass's sums.
  [[nodiscard]] Vector variances() const;
  void set_variances(const Vector& variances);
  // `n_detail_levels` is for each marker, or empty.
  [[nodiscard]] PassInput pass_input(const Bases& bases, Index n_coarse,
                                     const std::vector<Index>& n_detail_levels) const;
};

// A pass's sums in the bases' coordinates.
struct Gradient {
  static Gradient of(const Sums& sums, const Bases& bases);

  // The log-likelihood's change from one model to another, if it had this gradient all the way.
  [[nodiscard]] double along(const Model& from, const Model& to) const;
  // sum(H) is singular where the visits see nothing, and may be indefinite where its subtraction has lost its digits.
  [[nodiscard]] Matrix definite_information() const;

  Matrix filtered;     // sum(B' R^-1 B)
  Matrix information;  // sum(H)
  Matrix scatter;      // sum(a a')
  Matrix of_known;
  Vector of_variances;
  std::vector<Vector> of_thresholds;  // for each marker
};

}  // namespace loeve::likelihood
