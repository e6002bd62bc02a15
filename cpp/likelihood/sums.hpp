// One pass over subjects: all that an iteration needs from the data, as sums that add across shards and machines.
//
// Each marker of subject i has y = X (B x + W z + u) + e, with u ~ N(0, diag(spectra * tau)) and e ~ N(0, s2 I).
// The markers share z ~ N(0, I) and x, the constant and the covariates, and nothing else.
// Write R = Cov(X u + e), G = X' R^-1 X, z~ = (x, z) and theta = [B W]', which has k rows and q columns.
#pragma once

#include <vector>

#include "likelihood/rows.hpp"

namespace loeve::likelihood {

struct MarkerInput {
  // Which rows to read.
  Index marker;
  Vector knots;

  RowMatrix basis;  // splines x q: X is the spline design times this
  Matrix theta;     // k x q: its posterior mean
  // packed(q) x packed(k): the packed G times this gives <G, Cov(theta_a, theta_b)>. Empty if theta is known, and then
  // the sums have no precision.
  RowMatrix theta_covariance;
  Matrix spectra;    // q x c: the spectrum of each residual process
  Vector variances;  // s2, then tau for each shape
};

using PassInput = std::vector<MarkerInput>;

struct MarkerSums {
  Matrix precision;  // packed(q) x packed(k): G (x) E z~ z~'
  Matrix target;     // q x k: X' R^-1 (y - X B x) E z~'
  Matrix scatter;    // q x q: the squares of X' R^-1 (y - X B x), taken only when there are no components
  // With P the inverse of Cov y, a = P (y - X B x), and K_v the derivative of R by variance v:
  Vector seen;         // a' K_v a
  Vector expected;     // tr(P K_v)
  Matrix information;  // a' K_v P K_w a
};

struct Sums {
  std::vector<MarkerSums> markers;
  Matrix moments;        // k x k: E z~ z~'; its first entry counts the subjects
  Vector deviance_gain;  // how much the deviance would rise without each component
  double deviance;       // -2 times the subjects' part of the evidence lower bound, less a constant

  static Sums zero(const PassInput& input, Index n_known);
  [[nodiscard]] bool has_shapes_of(const Sums& other) const;
  Sums& operator+=(const Sums& other);
};

// The markers' rows and the covariates list the same subjects.
Sums sum_subjects(const std::vector<RowsView>& rows, const RowMatrixView& covariates, const PassInput& input,
                  const Runner& runner);

}  // namespace loeve::likelihood
