// Partial least squares as conjugate gradients on the normal equations, with full re-orthogonalisation.
// The three forms take the same steps. With several responses, each step follows the leading singular vector of X'R,
// as NIPALS does.
#pragma once

#include "pls/design.hpp"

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

// Each form solves for X = (I - u u' / u'u) Z diag(column_factors), where u is the intercept's column or zero.

// From Z itself: two passes for each component, and as accurate as Z allows. `y` is already free of u.
// `rounding` is the length of each column's own rounding error, and `norm` the Frobenius norm, both those of X.
Path direct_path(const Design& design, const Vector& constant, const Vector& column_factors, const Matrix& y,
                 Index n_components, const Vector& rounding, double norm, const Runner& runner);

// From Z'Z (the leading block of `gram`), Z'u / |u| and X'Y. The condition number is squared.
Path gram_path(const RowMatrixView& gram, const Vector& constant, const Vector& column_factors, const Matrix& cross,
               Index n_components);

// From Z Z', for the rows where `used` is 1 and with unit column factors. `y` and u are zero on the other rows. The
// path's weights, rotations and loadings are those of the rows: Z' times them gives the usual ones.
Path dual_path(const RowMatrixView& kernel, const Vector& constant, const Vector& used, const Matrix& y,
               Index n_components);

}  // namespace loeve::pls
