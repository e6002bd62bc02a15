// Partial least squares as conjugate gradients on the normal equations, with full re-orthogonalisation.
// The three forms take the same steps. With several responses, each step follows the leading singular vector of X'R,
// as NIPALS does.
#pragma once

#include "common/shards.hpp"

namespace loeve::pls {

// A column for each component, whose scores t = X * rotation have unit length. The path ends early when nothing is
// left.
struct Path {
  Matrix weights;     // orthonormal
  Matrix rotations;   // the coefficients with k components are the first k rotations times y_loadings'
  Matrix loadings;    // X' t
  Matrix y_loadings;  // Y' t
  Vector sizes;       // the length of what X * weight added to the earlier scores
  Vector gradients;   // |X' R| before each step
  // Whether it ended because the next scores were lost in rounding, and not because the residual was.
  bool ran_out_of_rank = false;
};

// The matrix (I - u u' / u'u) diag(row_factors) (x - shift) diag(column_factors), which is never formed.
struct Design {
  RowMatrixView x;
  VectorView shift;
  VectorView row_factors;
  VectorView constant;  // u; zero for no intercept

  void check() const;
  // With unit column factors: the squares of each column, and its product with u before u is projected out.
  [[nodiscard]] Matrix column_sums(const Runner& runner) const;
};

// Two passes over x for each component, and as accurate as x allows. `y` is already weighted and free of u.
// `rounding` is the length of each column's own rounding error, and `norm` the Frobenius norm, both after the factors.
Path direct_path(const Design& design, const Vector& column_factors, const Matrix& y, Index n_components,
                 const Vector& rounding, double norm, const Runner& runner);

// From X'X and X'Y. The condition number is squared.
Path gram_path(const RowMatrixView& gram, const Matrix& cross, Index n_components);

// From X X'. Its weights, rotations and loadings are those of the rows: X' times them gives the usual ones.
Path dual_path(const RowMatrixView& kernel, const Matrix& y, Index n_components);

}  // namespace loeve::pls
