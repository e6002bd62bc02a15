// Dense factorisations, compiled once: Eigen's templates would cost seconds in every file that used them.
#pragma once

#include "common/types.hpp"

namespace loeve {

// Every row or column, in an index of a matrix.
constexpr auto kAll = Eigen::placeholders::all;

struct Eigenpairs {
  Vector values;  // descending
  Matrix vectors;
};

// These read the lower triangle of a symmetric matrix.
Eigenpairs symmetric_eigen(const Matrix& a);
// a v = value * b v with v' b v = 1, for a positive definite b.
Eigenpairs symmetric_eigen(const Matrix& a, const Matrix& b);

// For a matrix that is positive definite in exact arithmetic. If rounding has spoilt that, its diagonal is raised.
class Cholesky {
 public:
  explicit Cholesky(const Matrix& a);
  [[nodiscard]] const Matrix& lower() const { return lower_; }
  [[nodiscard]] Vector solve(Vector b) const;

 private:
  Matrix lower_;
};

struct InverseRoot {
  Matrix matrix;  // L^-1, where a = L L'
  double log_det;
};

InverseRoot inverse_root(const Matrix& a);

// L' L for a lower triangular L.
Matrix lower_gram(const Matrix& lower);

inline Matrix positive_inverse(const Matrix& a) { return lower_gram(inverse_root(a).matrix); }

inline Vector solve_positive(const Matrix& a, const Vector& b) { return Cholesky(a).solve(b); }

Vector symmetric_times(const Eigen::Ref<const Matrix>& a, const Vector& x);

// Minimises x' a x / 2 - b' x within lower <= x <= upper, for a small positive definite `a`.
Vector minimise_in_box(const Matrix& a, const Vector& b, const Vector& lower, const Vector& upper);

}  // namespace loeve
