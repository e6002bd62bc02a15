#pragma once

#include "quadro/lasso.hpp"

namespace loeve::quadro {

// A quadratic whose class means differ by 1. A row belongs to class 1 where it exceeds the threshold.
struct Projection {
  // Each term's two coordinates. The second is 0 for a linear term.
  Indices first;
  Indices second;
  Vector coefficients;
  double threshold;
  double rayleigh_quotient;
  double strength;  // the paper's lambda_1
  Index n_iterations;
  bool converged;
};

// The rows' projections less the threshold, at each share of the largest eta: a column for each share, for each
// weighting in turn. Past max_terms the last projection is repeated. `rows` includes the constant.
Matrix decisions_along_paths(const Classes& classes, const std::vector<Weights>& weightings, const Vector& shares,
                             Index max_terms, const RowMatrixView& rows, const Runner& runner);

// The exact solution at the last of the falling shares, or at the last within max_terms.
Projection projection_at_share(const Classes& classes, Weights weights, const Vector& shares, Index max_terms,
                               const Runner& runner);

// The exact solution of the paper's problem. It is not `converged` if it would pass max_terms.
Projection projection_at_strength(const Classes& classes, Weights weights, double strength, Index max_terms,
                                  const Runner& runner);

// For each column of held-out decisions, a smoothed error rate, which is steadier than the count.
Vector smoothed_errors(const Matrix& decisions, const Vector& is_class_one);

}  // namespace loeve::quadro
