// Wong and Zhang's problem, for a symmetric q x q matrix B with b = svec(B):
//
//   minimise  b' H b / 2 - g' b + trace * sum |eig(B)| + frobenius / 2 * |B|^2,   perhaps over semidefinite B only.
//
// svec packs the lower triangle by rows, with off-diagonal entries times sqrt(2), so that it keeps inner products.
#pragma once

#include <optional>

#include "common/linalg.hpp"
#include "common/shards.hpp"

namespace loeve::rkhs {

struct Penalty {
  double trace;
  double frobenius;
  bool semidefinite;
};

struct Problem {
  Eigen::Ref<const Matrix> hessian;
  VectorView linear;
  // The mean square of each basis function over the data. The solvers rescale by it; the answer does not depend on it.
  VectorView mean_squares;
  Penalty penalty;

  [[nodiscard]] Index size() const { return mean_squares.size(); }
  void check() const;
  // The diagonal s of the substitution B = diag(s) X diag(s) that makes the problem well conditioned.
  [[nodiscard]] Vector rescaling() const;
};

struct Stopping {
  double tolerance;  // on the optimality
  int max_iterations;
};

struct Solution {
  Matrix matrix;
  Index rank;
  // The distance of zero from the objective's subdifferential, over that of B = 0's gradient, both after rescaling.
  double optimality;
  int n_iterations;
  bool converged;
};

Vector svec(const Matrix& symmetric);
Matrix unsvec(const VectorView& packed, Index n);
// The packed entries s_i s_j.
Vector pair_products(const Vector& s);

struct Shrunk {
  Matrix matrix;
  Index rank;
};

// The minimiser of |D - x|^2 / 2 + penalty(D).
Shrunk spectral_prox(const Matrix& x, const Penalty& penalty);

double penalty_value(const Matrix& b, const Penalty& penalty);

// Accelerated proximal gradient, with backtracking and restarts.
Solution solve_by_apg(const Problem& problem, const Matrix& start, const Stopping& stopping, const Runner& runner);

// For B free of the semidefinite constraint, whose penalty rescaling would spoil.
Solution solve_by_admm(const Problem& problem, const Matrix& start, const Stopping& stopping, const Runner& runner);

// By whichever of the two suits the penalty.
Solution solve(const Problem& problem, const Matrix& start, const Stopping& stopping, const Runner& runner);

}  // namespace loeve::rkhs
