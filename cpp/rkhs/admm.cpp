#include <cmath>
#include <limits>

#include "rkhs/problem.hpp"

namespace loeve::rkhs {
namespace {

// The coupling that balances the two steps: the trace weight over the size of a typical eigenvalue.
double balanced_coupling(const Problem& problem, const Vector& b) {
  const Penalty& penalty = problem.penalty;
  const double least_size = problem.linear.norm() / problem.hessian.diagonal().maxCoeff();
  return 10 * penalty.trace / std::max(b.norm(), least_size);
}

}  // namespace

// The split is B = Z, with the quadratic terms on B and the trace norm on Z.
Solution solve_by_admm(const Problem& problem, const Matrix& start, const Stopping& stopping, const Runner& runner) {
  constexpr double kRelaxation = 1.7;
  constexpr int kCheckEvery = 5;
  problem.check();
  const Index q = problem.size();
  require(has_shape(start, q, q), "the start has the wrong shape");
  const Penalty& penalty = problem.penalty;
  const Vector scale = pair_products(problem.rescaling());
  const double data_norm = scale.cwiseProduct(problem.linear).norm();
  if (data_norm == 0) return {Matrix::Zero(q, q), 0, 0, 0, true};

  const auto factor = [&](double coupling) {
    Matrix system = problem.hessian;
    system.diagonal().array() += penalty.frobenius + coupling;
    return Cholesky(system);
  };
  const auto gradient = [&](const Vector& b) -> Vector {
    return symmetric_times(problem.hessian, b) + penalty.frobenius * b - problem.linear;
  };
  if (penalty.trace == 0) {
    const Vector b = factor(0).solve(problem.linear);
    const double optimality = scale.cwiseProduct(gradient(b)).norm() / data_norm;
    return {unsvec(b, q), q, optimality, 1, optimality <= stopping.tolerance};
  }

  Vector z = svec(start);
  Vector subgradient = -gradient(z);
  subgradient -= svec(spectral_prox(unsvec(subgradient, q), {penalty.trace, 0, false}).matrix);
  double coupling = balanced_coupling(problem, z);
  Cholesky system = factor(coupling);
  Solution out{{}, 0, std::numeric_limits<double>::infinity(), 0, false};
  while (!out.converged && out.n_iterations < stopping.max_iterations) {
    runner.poll();
    const Vector b = system.solve(problem.linear + coupling * z - subgradient);
    const Vector point = kRelaxation * b + (1 - kRelaxation) * z + subgradient / coupling;
    const Shrunk shrunk = spectral_prox(unsvec(point, q), {penalty.trace / coupling, 0, false});
    z = svec(shrunk.matrix);
    subgradient = coupling * (point - z);
    out.rank = shrunk.rank;
    if (++out.n_iterations % kCheckEvery != 0) continue;
    out.optimality = scale.cwiseProduct(gradient(z) + subgradient).norm() / data_norm;
    out.converged = out.optimality <= stopping.tolerance;
    const double balanced = balanced_coupling(problem, z);
    if (!out.converged && std::abs(std::log(balanced / coupling)) > 1) system = factor(coupling = balanced);
  }
  out.matrix = unsvec(z, q);
  return out;
}

}  // namespace loeve::rkhs
