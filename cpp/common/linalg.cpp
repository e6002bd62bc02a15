#include "common/linalg.hpp"

#include <Eigen/Cholesky>
#include <cmath>
#include <vector>

namespace loeve {
namespace {

// Below this size plain loops beat blocked products.
constexpr Index kSmallBlock = 16;

// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the size.
void invert_lower(Eigen::Ref<Matrix> a) {
  const Index n = a.rows();
  if (n <= kSmallBlock) {
    for (Index i = 0; i < n; ++i) {
      a(i, i) = 1 / a(i, i);
      for (Index j = 0; j < i; ++j) {
        double sum = 0;
        for (Index t = j; t < i; ++t) sum -= a(i, t) * a(t, j);
        a(i, j) = sum * a(i, i);
      }
    }
    return;
  }
  const Index h = n / 2;
  invert_lower(a.topLeftCorner(h, h));
  invert_lower(a.bottomRightCorner(n - h, n - h));
  const Matrix half = -a.bottomLeftCorner(n - h, h) * a.topLeftCorner(h, h).triangularView<Eigen::Lower>();
  a.bottomLeftCorner(n - h, h).noalias() = a.bottomRightCorner(n - h, n - h).triangularView<Eigen::Lower>() * half;
}

}  // namespace

Cholesky::Cholesky(const Matrix& a) {
  require(a.rows() == a.cols(), "the matrix must be square");
  Eigen::LLT<Matrix> factor(a);
  for (const double lift : {1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2, 1.0}) {
    if (factor.info() == Eigen::Success) break;
    Matrix lifted = a;
    lifted.diagonal() *= 1 + lift;
    factor.compute(lifted);
  }
  require(factor.info() == Eigen::Success && factor.matrixLLT().diagonal().allFinite(),
          "a matrix that should be positive definite is not");
  lower_ = factor.matrixL();
}

Vector Cholesky::solve(Vector b) const {
  lower_.triangularView<Eigen::Lower>().solveInPlace(b);
  lower_.triangularView<Eigen::Lower>().adjoint().solveInPlace(b);
  return b;
}

Eigenpairs symmetric_eigen(const Matrix& a, const Matrix& b) {
  const Matrix root = inverse_root(b).matrix;
  const Matrix whole = a.selfadjointView<Eigen::Lower>();
  Eigenpairs pairs = symmetric_eigen(root * whole * root.transpose());
  pairs.vectors = root.transpose() * pairs.vectors;
  return pairs;
}

InverseRoot inverse_root(const Matrix& a) {
  Matrix lower = Cholesky(a).lower();
  const double log_det = 2 * lower.diagonal().array().log().sum();
  invert_lower(lower);
  return {std::move(lower), log_det};
}

Matrix lower_gram(const Matrix& lower) {
  constexpr Index kPanel = 48;
  const Index n = lower.rows();
  Matrix out(n, n);
  for (Index i = 0; i < n; i += kPanel) {
    const Index height = std::min(kPanel, n - i);
    out.block(i, 0, height, i + height).noalias() =
        lower.block(i, i, n - i, height).transpose() * lower.block(i, 0, n - i, i + height);
  }
  out.triangularView<Eigen::StrictlyUpper>() = out.transpose();
  return out;
}

Vector symmetric_times(const Eigen::Ref<const Matrix>& a, const Vector& x) {
  return a.selfadjointView<Eigen::Lower>() * x;
}

// The primal active-set method.
Vector minimise_in_box(const Matrix& a, const Vector& b, const Vector& lower, const Vector& upper) {
  const Index n = b.size();
  Vector x = Vector::Zero(n).cwiseMax(lower).cwiseMin(upper);
  std::vector<bool> held(n, false);
  // In exact arithmetic it ends by itself; the cap is for cycles that rounding may cause.
  for (Index round = 0; round < 10 * n * n; ++round) {
    Matrix system = a;
    Vector descent = b - a * x;
    for (Index j = 0; j < n; ++j)
      if (held[j]) {
        system.row(j).setZero();
        system.col(j).setZero();
        system(j, j) = 1;
        descent[j] = 0;
      }
    const Vector step = solve_positive(system, descent);
    double share = 1;
    Index blocked = -1;
    for (Index j = 0; j < n; ++j) {
      const double room = (step[j] > 0 ? upper[j] : lower[j]) - x[j];
      if (step[j] != 0 && room / step[j] < share) {
        share = room / step[j];
        blocked = j;
      }
    }
    x += share * step;
    if (blocked >= 0) {
      x[blocked] = step[blocked] > 0 ? upper[blocked] : lower[blocked];
      held[blocked] = true;
      continue;
    }
    descent = b - a * x;
    Index freed = -1;
    for (Index j = 0; j < n; ++j) {
      const bool pulled_inward = descent[j] > 0 ? x[j] < upper[j] : descent[j] < 0 && x[j] > lower[j];
      if (held[j] && pulled_inward && (freed < 0 || std::abs(descent[j]) > std::abs(descent[freed]))) freed = j;
    }
    if (freed < 0) break;
    held[freed] = false;
  }
  return x;
}

}  // namespace loeve
