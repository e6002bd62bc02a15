#include "rkhs/problem.hpp"

#include <cmath>

namespace loeve::rkhs {

void Problem::check() const {
  const Index p = packed_size(size());
  require(size() >= 1 && has_shape(hessian, p, p) && linear.size() == p, "the problem's shapes do not agree");
  require(linear.allFinite() && mean_squares.allFinite() && (mean_squares.array() > 0).all(),
          "the problem must be finite, with positive mean squares");
  require(penalty.trace >= 0 && penalty.frobenius >= 0 && std::isfinite(penalty.trace + penalty.frobenius),
          "the penalty must be finite and not negative");
}

Vector Problem::rescaling() const {
  // The trace weight has the unit of g; the solution's own size takes that out.
  const double unit = linear.cwiseQuotient(pair_products(mean_squares.cwiseSqrt())).norm();
  const double floor = (unit > 0 ? penalty.trace / unit : 0) + std::sqrt(penalty.frobenius);
  return (mean_squares.array() + floor).rsqrt();
}

Vector svec(const Matrix& symmetric) {
  Vector packed(packed_size(symmetric.rows()));
  for (Index i = 0; i < symmetric.rows(); ++i) {
    packed.segment(packed_index(i, 0), i) = std::sqrt(2.0) * symmetric.col(i).head(i);
    packed[packed_index(i, i)] = symmetric(i, i);
  }
  return packed;
}

Matrix unsvec(const VectorView& packed, Index n) {
  Matrix out = unpack(packed, n) * std::sqrt(0.5);
  for (Index i = 0; i < n; ++i) out(i, i) = packed[packed_index(i, i)];
  return out;
}

Vector pair_products(const Vector& s) {
  Vector packed(packed_size(s.size()));
  for (Index i = 0; i < s.size(); ++i) packed.segment(packed_index(i, 0), i + 1) = s[i] * s.head(i + 1);
  return packed;
}

Shrunk spectral_prox(const Matrix& x, const Penalty& penalty) {
  require(x.rows() == x.cols(), "the matrix must be square");
  if (penalty.trace == 0 && !penalty.semidefinite) return {x / (1 + penalty.frobenius), x.rows()};
  const Eigenpairs pairs = symmetric_eigen(x);
  const Index positive = (pairs.values.array() > penalty.trace).count();
  const Index negative =
      penalty.semidefinite ? 0 : std::min((pairs.values.array() < -penalty.trace).count(), x.rows() - positive);
  const auto part = [&](Index first, Index count, double shift) -> Matrix {
    const auto vectors = pairs.vectors.middleCols(first, count);
    const Vector values = (pairs.values.segment(first, count).array() + shift) / (1 + penalty.frobenius);
    return (vectors * values.asDiagonal()).eval() * vectors.transpose();
  };
  Matrix out = part(0, positive, -penalty.trace);
  if (negative > 0) out += part(x.rows() - negative, negative, penalty.trace);
  out.triangularView<Eigen::StrictlyUpper>() = out.transpose();
  return {std::move(out), positive + negative};
}

double penalty_value(const Matrix& b, const Penalty& penalty) {
  const double nuclear = penalty.semidefinite ? b.trace() : symmetric_eigen(b).values.lpNorm<1>();
  return penalty.trace * nuclear + penalty.frobenius / 2 * b.squaredNorm();
}

Solution solve(const Problem& problem, const Matrix& start, const Stopping& stopping, const Runner& runner) {
  return (problem.penalty.semidefinite ? solve_by_apg : solve_by_admm)(problem, start, stopping, runner);
}

}  // namespace loeve::rkhs
