// The loss, sum_i sum_{j != k} (r_ij r_ik - C(t_ij, t_ik))^2 / (m_i (m_i - 1)), as sums over subjects. They are taken
// in cubic B-splines, where a subject's S = X'X is a band, and never by a loop over pairs.
#pragma once

#include <vector>

#include "common/shards.hpp"
#include "curves/curves.hpp"
#include "spline/spline.hpp"

namespace loeve::rkhs {

// Each term has the weight w = 2 / (m (m - 1)). Bands are flattened from LAPACK's lower layout.
struct Sums {
  Matrix bands;     // band(S) band(S)', less the same for each row alone
  Matrix products;  // X' (r r' without its diagonal) X
  double constant;  // half the squared norm of r r' without its diagonal
  double n_subjects;

  Sums& operator+=(const Sums& other);
};

// One set of sums for each fold, from curves whose mean has been removed. Subjects with one row add nothing.
std::vector<Sums> sum_folds(const Curves& curves, const Spline& spline, const IndicesView& fold, Index n_folds,
                            const Runner& runner);

// Splines that are orthonormal in the Sobolev norm (int f)^2 + (int f')^2 + int f''^2 and orthogonal in L2.
struct Basis {
  Matrix functions;     // coefficients, as columns
  Vector mean_squares;  // descending
};

Basis sobolev_basis(const Spline& spline);

// loss(B) = b' H b / 2 - g' b + constant, summed over the subjects.
struct Loss {
  Matrix hessian;
  Vector linear;
  double constant;
  double n_subjects;

  // Of a matrix on the leading basis functions.
  [[nodiscard]] double at(const Matrix& b) const;
};

Loss loss_in_basis(const Sums& sums, const Basis& basis);

}  // namespace loeve::rkhs
