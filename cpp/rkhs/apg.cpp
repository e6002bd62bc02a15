#include <cmath>
#include <limits>

#include "rkhs/problem.hpp"

namespace loeve::rkhs {
namespace {

// The problem in x = b / scale. Rescaling keeps B semidefinite, and there the trace is linear, so the whole penalty
// moves into the smooth part and the proximal step is a projection. Without the constraint nothing is rescaled.
class Rescaled {
 public:
  explicit Rescaled(const Problem& problem)
      : problem_(problem),
        scale_(pair_products(problem.penalty.semidefinite ? problem.rescaling() : Vector::Ones(problem.size()))),
        linear_(scale_.cwiseProduct(problem.linear)),
        metric_(pair_products(problem.rescaling()).cwiseQuotient(scale_)),
        data_norm_(norm(linear_)),
        left_(problem.penalty) {
    if (!left_.semidefinite) return;
    for (Index i = 0; i < problem.size(); ++i) linear_[packed_index(i, i)] -= left_.trace * scale_[packed_index(i, i)];
    ridge_ = left_.frobenius;
    left_ = {0, 0, true};
  }

  [[nodiscard]] const Vector& scale() const { return scale_; }
  // Gradients are measured after rescaling even where the steps are not, or small directions would look solved.
  [[nodiscard]] double norm(const Vector& gradient) const { return metric_.cwiseProduct(gradient).norm(); }
  [[nodiscard]] double data_norm() const { return data_norm_; }

  [[nodiscard]] Vector gradient(const Vector& x) const {
    const Vector b = scale_.cwiseProduct(x);
    return scale_.cwiseProduct(symmetric_times(problem_.hessian, b) + ridge_ * b) - linear_;
  }

  [[nodiscard]] Shrunk prox(const Vector& x, double lipschitz) const {
    return spectral_prox(unsvec(x, problem_.size()),
                         {left_.trace / lipschitz, left_.frobenius / lipschitz, left_.semidefinite});
  }

  // The largest diagonal entry of the Hessian, which no Lipschitz constant is below.
  [[nodiscard]] double least_lipschitz() const {
    const double largest = (scale_.array().square() * (problem_.hessian.diagonal().array() + ridge_)).maxCoeff();
    return largest > 0 ? largest : 1;
  }

 private:
  const Problem& problem_;
  Vector scale_;
  Vector linear_;
  Vector metric_;
  double data_norm_;
  double ridge_ = 0;
  Penalty left_;
};

}  // namespace

Solution solve_by_apg(const Problem& problem, const Matrix& start, const Stopping& stopping, const Runner& runner) {
  // Each iteration first tries a slightly longer step than the last.
  constexpr double kOptimism = 0.95;
  problem.check();
  require(has_shape(start, problem.size(), problem.size()), "the start has the wrong shape");
  const Rescaled rescaled(problem);
  if (rescaled.data_norm() == 0) return {Matrix::Zero(problem.size(), problem.size()), 0, 0, 0, true};

  // The gradient is affine, so that at an extrapolated point is extrapolated too: one product an iteration.
  Vector x = svec(start).cwiseQuotient(rescaled.scale());
  Vector gradient = rescaled.gradient(x);
  Vector move = Vector::Zero(x.size());
  Vector gradient_move = move;
  double lipschitz = rescaled.least_lipschitz();
  const double lipschitz_floor = 1e-6 * lipschitz;
  double pace = 1;
  Solution out{{}, 0, std::numeric_limits<double>::infinity(), 0, false};
  while (!out.converged && out.n_iterations < stopping.max_iterations) {
    ++out.n_iterations;
    for (double trial = std::max(kOptimism * lipschitz, lipschitz_floor);;) {
      runner.poll();
      const double next_pace = (1 + std::sqrt(1 + 4 * pace * pace * trial / lipschitz)) / 2;
      const double momentum = (pace - 1) / next_pace;
      const Vector point = x + momentum * move;
      const Vector point_gradient = gradient + momentum * gradient_move;
      const Shrunk shrunk = rescaled.prox(point - point_gradient / trial, trial);
      const Vector next = svec(shrunk.matrix);
      const Vector next_gradient = rescaled.gradient(next);
      const Vector step = next - point;
      const double optimality = rescaled.norm(next_gradient - point_gradient - trial * step) / rescaled.data_norm();
      const double curvature = step.dot(next_gradient - point_gradient) / step.squaredNorm();
      if (curvature > trial && optimality > stopping.tolerance) {
        trial = std::max(1.2 * trial, curvature);
        continue;
      }
      move = next - x;
      gradient_move = next_gradient - gradient;
      pace = step.dot(move) < 0 ? 1 : next_pace;  // restart once the momentum points uphill
      x = next;
      gradient = next_gradient;
      lipschitz = trial;
      out.rank = shrunk.rank;
      out.optimality = optimality;
      out.converged = optimality <= stopping.tolerance;
      break;
    }
  }
  out.matrix = unsvec(x.cwiseProduct(rescaled.scale()), problem.size());
  return out;
}

}  // namespace loeve::rkhs
