#include "rkhs/fit.hpp"

#include <cmath>

namespace loeve::rkhs {
namespace {

// Validation errors need only a few digits.
constexpr Stopping kWhileTuning{3e-4, 1000};
constexpr Stopping kFinal{1e-9, 20000};
// The path is followed by its reach: the mean square below which the penalty holds a basis function down.
constexpr double kStepsPerDecade = 4;
// It has turned after this many rises in a row, but a curve's first waves may enter long after its level, so it goes
// on at least until this many basis functions are free.
constexpr int kRisesToTurn = 3;
constexpr Index kLeastFreeFunctions = 11;
// It ends at this share of the last function's mean square, where the penalty no longer acts.
constexpr double kLastReach = 1e-3;
// While tuning, functions whose mean square is below this share of the reach are left out.
constexpr double kNegligibleShare = 0.05;

Penalty times(const Penalty& penalty, double strength) {
  return {strength * penalty.trace, strength * penalty.frobenius, penalty.semidefinite};
}

// The average loss of `whole`, without `held_out` if that is given.
Loss average(Loss whole, const Loss* held_out = nullptr) {
  if (held_out != nullptr) {
    whole.hessian -= held_out->hessian;
    whole.linear -= held_out->linear;
    whole.constant -= held_out->constant;
    whole.n_subjects -= held_out->n_subjects;
  }
  require(whole.n_subjects >= 1, "no subject has two rows");
  return {whole.hessian / whole.n_subjects, whole.linear / whole.n_subjects, whole.constant / whole.n_subjects, 1};
}

class Path {
 public:
  Path(const Basis& basis, const Loss& loss, const Penalty& penalty) : basis_(basis), penalty_(penalty) {
    const Vector extremes = symmetric_eigen(unsvec(loss.linear, size())).values;
    const double largest = std::max(extremes[0], -extremes[size() - 1]);
    // A trace penalty this strong gives zero; the other shrinks even the largest direction to a fifth.
    const double by_trace = largest / penalty.trace;
    const double by_frobenius = 4.5 * loss.hessian.diagonal().maxCoeff() / penalty.frobenius;
    strongest_ = std::min(by_trace, by_frobenius);
    require(strongest_ > 0 && std::isfinite(strongest_), "the residuals' products are all zero");
  }

  [[nodiscard]] Index size() const { return basis_.mean_squares.size(); }

  // Evenly spaced in the logarithm of the reach, which falls as the root of a Frobenius penalty.
  [[nodiscard]] double strength(int step) const {
    double strength = strongest_;
    for (int s = 0; s < step; ++s) strength *= std::pow(0.1, (2 - trace_part(strength)) / kStepsPerDecade);
    return strength;
  }
  [[nodiscard]] double reach(double strength) const {
    return strength * penalty_.trace + std::sqrt(strength * penalty_.frobenius);
  }

  // Solves on the functions that matter at this strength, starting from a solution that may have fewer.
  [[nodiscard]] Matrix roughly(const Loss& loss, double strength, const Matrix& start, const Runner& runner) const {
    // A Frobenius penalty lets a rough function in beside a smooth one, for which the product of their sizes counts.
    const double least = kNegligibleShare * (strength * penalty_.trace + strength * penalty_.frobenius);
    const Index q = std::clamp<Index>((basis_.mean_squares.array() > least).count() + 2, start.rows(), size());
    return solved(loss, strength, q, start, kWhileTuning, runner).matrix;
  }

  [[nodiscard]] Solution solved(const Loss& loss, double strength, Index q, Matrix start, const Stopping& stopping,
                                const Runner& runner) const {
    const Index p = packed_size(q);
    start.conservativeResizeLike(Matrix::Zero(q, q));
    const Problem problem{loss.hessian.topLeftCorner(p, p), loss.linear.head(p), basis_.mean_squares.head(q),
                          times(penalty_, strength)};
    return solve(problem, start, stopping, runner);
  }

 private:
  [[nodiscard]] double trace_part(double strength) const { return strength * penalty_.trace / reach(strength); }

  const Basis& basis_;
  Penalty penalty_;
  double strongest_;
};

// Fills in the path and the strength, and returns a start for the final solve.
Matrix cross_validate(const Path& path, const Basis& basis, const std::vector<Loss>& folds, const Loss& whole, Fit& fit,
                      const std::function<void(double)>& report, const Runner& runner) {
  const auto n_folds = static_cast<Index>(folds.size());
  std::vector<Loss> training;
  training.reserve(folds.size());
  for (const Loss& fold : folds) training.push_back(average(whole, &fold));
  const double free_reach = basis.mean_squares[std::min(kLeastFreeFunctions, path.size()) - 1] / 10;
  const double last_reach = kLastReach * basis.mean_squares[path.size() - 1];

  std::vector<Matrix> solutions(folds.size());
  Matrix best_solution;
  size_t best = 0;
  for (int step = 1, rises = 0;; ++step) {
    const double strength = path.strength(step);
    Vector errors(n_folds);
    for_each_shard({n_folds, 1}, runner, [&](Index f, Index) {
      solutions[f] = path.roughly(training[f], strength, solutions[f], Runner{});
      errors[f] = folds[f].at(solutions[f]);
    });
    const double error = errors.sum() / whole.n_subjects;
    rises = step > 1 && error > fit.path_errors.back() ? rises + 1 : 0;
    fit.path_strengths.push_back(strength);
    fit.path_errors.push_back(error);
    if (step == 1 || error < fit.path_errors[best]) {
      best = fit.path_errors.size() - 1;
      best_solution = solutions[0];
    }
    const double reach = path.reach(strength);
    report(std::clamp(std::log(reach) / std::log(last_reach), 0.0, 1.0));
    if ((rises >= kRisesToTurn && reach < free_reach) || reach < last_reach) break;
  }
  fit.strength = fit.path_strengths[best];
  return best_solution;
}

}  // namespace

Fit fit(const std::vector<Sums>& folds, const Spline& spline, const Penalty& penalty,
        const std::function<void(double)>& report, const Runner& runner) {
  const Index q = spline.size();
  require(!folds.empty() && spline.degree() == 3, "the fit needs sums in cubic splines");
  require(penalty.trace >= 0 && penalty.frobenius >= 0 && penalty.trace + penalty.frobenius > 0,
          "the penalty must be positive");
  const Basis basis = sobolev_basis(spline);
  std::vector<Loss> losses;
  Loss whole{Matrix::Zero(packed_size(q), packed_size(q)), Vector::Zero(packed_size(q)), 0, 0};
  for (const Sums& sums : folds) {
    require(has_shape(sums.bands, 4 * q, 4 * q) && has_shape(sums.products, q, q), "the sums are for another basis");
    const Loss& loss = losses.emplace_back(loss_in_basis(sums, basis));
    whole.hessian += loss.hessian;
    whole.linear += loss.linear;
    whole.constant += loss.constant;
    whole.n_subjects += loss.n_subjects;
  }
  const Loss loss = average(whole);
  const Path path(basis, loss, penalty);

  Fit out{};
  out.strength = 1;
  Matrix start;
  if (folds.size() > 1) {
    start = cross_validate(path, basis, losses, whole, out, report, runner);
  } else {
    for (int step = 2; path.strength(step) > 1; step += 2)
      start = path.roughly(loss, path.strength(step), start, runner);
  }
  const Solution solution = path.solved(loss, out.strength, q, start, kFinal, runner);
  out.covariance = basis.functions * solution.matrix * basis.functions.transpose();
  out.rank = solution.rank;
  out.loss = loss.at(solution.matrix);
  out.objective = out.loss + penalty_value(solution.matrix, times(penalty, out.strength));
  out.optimality = solution.optimality;
  out.n_iterations = solution.n_iterations;
  out.converged = solution.converged;
  return out;
}

}  // namespace loeve::rkhs
