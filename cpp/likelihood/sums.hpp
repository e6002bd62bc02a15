// One pass over the subjects: all that an iteration needs from the data, as sums that add across shards and machines.
//
// In the notation of fpca/batch.hpp, with B a subject's spline rows, a = B' alpha and H = B' P B. The log-likelihood's
// gradient is sum(a x') in the mean, sum(a a' - H) / 2 in the splines' covariance, and (seen - expected) / 2 in a
// variance whose matrix is K. The markers' splines follow each other, and so do their variances. Of a symmetric matrix,
// only the lower triangle is set.
#pragma once

#include <vector>

#include "fpca/heavy_tails.hpp"
#include "fpca/process.hpp"

namespace loeve::likelihood {

// A marker's variances are the logs of its noise at these nodes, and then those of its processes.
constexpr Index kNoiseNodes = 6;
constexpr Index kVariances = kNoiseNodes + fpca::kProcesses;

struct MarkerInput {
  Vector knots;  // of cubic splines
  RowMatrix mean;
  RowMatrix factor;
  fpca::Markov markov;
  Vector noise_knots;  // of linear ones
  Vector log_noise;
  fpca::Tails tails;
  fpca::Family family;
  // Functions, as spline coefficients, along which each subject's own H is needed: all of them for the covariates'
  // effects, and the first `n_coarse` for the components.
  RowMatrix functions;
  Index n_detail_levels;
};

struct PassInput {
  std::vector<MarkerInput> markers;
  Index n_coarse;
  double included_share;  // of the subjects
  double sampled_share;   // of those, from whom the average information is taken
};

struct MarkerSums {
  Matrix filtered;  // B' R^-1 B
  // As in details.hpp.
  Matrix detail_scores;
  Matrix detail_squares;
  // As in thresholds.hpp.
  Matrix threshold_scores;
  Matrix threshold_information;
  // Over subjects, the score for the mean's level times itself, the slowest process's score and the log noise's.
  Matrix with_mean_score;
  double n_rows;
  double n_downweighted;
  double n_sites;  // rows whose stand-ins are their family's
};

struct Sums {
  std::vector<MarkerSums> markers;
  Matrix explained;    // H is the markers' `filtered` less this
  Matrix scatter;      // a a'
  Matrix known_score;  // a x'
  Vector seen;         // alpha' K alpha
  Vector expected;     // tr(P K)
  // As in information.hpp.
  Matrix information;
  Matrix known_information;
  Matrix known_products;    // x x'
  Matrix score_products;    // E z E z'
  Vector score_fourths;     // (E z)^4
  Matrix revealed;          // I - Cov z, which is W' H W for the factor W
  Vector revealed_squares;  // of its diagonal
  Vector deviance_gain;     // how much the deviance would rise without each component
  double deviance;
  double n_subjects;
  double n_sampled;
  double outlier_deviance;   // what the stand-ins add, for a deviance that is continuous in their weights
  double distances;          // r' P r
  double squared_distances;  // each over the subject's rows

  // Where subjects differ in how much they vary, a few of them carry the covariance. Its sampling error is then this
  // many times a Gaussian one's, as in quasi-likelihood. It is Mardia's kurtosis over its Gaussian value, or 1.
  [[nodiscard]] double dispersion() const;
  [[nodiscard]] double n_rows() const;
  [[nodiscard]] double n_sites() const;
  static Sums zero(const PassInput& input);
  [[nodiscard]] bool has_shapes_of(const Sums& other) const;
  Sums& operator+=(const Sums& other);
};

Sums sum_subjects(const fpca::Observed& observed, const PassInput& input, const Runner& runner);

}  // namespace loeve::likelihood
