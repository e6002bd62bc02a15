// One pass over subjects: all that an iteration needs from the data, as sums that add across shards and machines.
//
// Subject i has y = X (mu + W z + u) + e, with z ~ N(0, I), u ~ N(0, diag(shapes * tau)) and e ~ N(0, s2 I).
// Write R = Cov(X u + e), G = X' R^-1 X, z~ = (1, z) and theta = [mu W]', which has k rows and q columns.
#pragma once

#include "likelihood/rows.hpp"

namespace loeve::likelihood {

struct PassInput {
  RowMatrix basis;  // splines x q: X is the spline design times this
  Matrix theta;     // k x q: its posterior mean
  // packed(q) x packed(k): the packed G times this gives <G, Cov(theta_a, theta_b)>. Empty if theta is known, and then
  // the sums have no precision.
  RowMatrix spread;
  Matrix shapes;     // q x c: the spectrum of each residual process
  Vector variances;  // s2, then tau for each shape
};

struct Sums {
  Matrix precision;  // packed(q) x packed(k): G (x) E z~ z~'
  Matrix target;     // q x k: X' R^-1 (y - X mu) E z~'
  Matrix moments;    // k x k: E z~ z~'; its first entry counts the subjects
  Vector worth;      // k - 1: how much the deviance would rise without each component
  Matrix scatter;    // q x q: the squares of target's terms, taken only when there are no components
  // With P the inverse of Cov y, a = P (y - X mu), and K_v the derivative of R by variance v:
  Vector seen;         // a' K_v a
  Vector expected;     // tr(P K_v)
  Matrix information;  // a' K_v P K_w a
  double deviance;     // -2 times the subjects' part of the evidence lower bound, less a constant

  Sums& operator+=(const Sums& other);
};

Sums sum_subjects(const RowsView& rows, const PassInput& input, const Runner& runner);

}  // namespace loeve::likelihood
