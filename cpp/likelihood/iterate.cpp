#include "likelihood/iterate.hpp"

#include <cmath>

#include "common/linalg.hpp"
#include "likelihood/update.hpp"

namespace loeve::likelihood {
namespace {

constexpr int kMaxIterations = 500;
// Until the components have found their directions, the residual processes would take their variance for good.
constexpr int kSettlingIterations = 2;
// A component's worth is noisy until the covariance changes by less than this.
constexpr double kCalmEnoughToPrune = 0.03;

// The expansion step chases the same variance at the same time; two full steps would overshoot together.
constexpr double kVarianceDamping = 0.6;
constexpr double kLeastNoise = 1e-6;  // of the variance within subjects
// Rotating the components does not respect their priors, so on awkward data the iteration can circle or drift
// downhill. It has done what it can once the evidence has not risen by kLeastRise for this many iterations.
constexpr int kPatience = 50;
constexpr double kLeastRise = 0.05;

// Far below the sampling error, which shrinks with the root of the number of subjects.
double tolerance(const Census& census) { return 1e-3 * std::min(1.0, std::sqrt(1000 / census.n_subjects)); }

// The change relative to each direction's own variance, so that one huge component cannot hide the others.
double relative_change(const Matrix& covariance, const Matrix& previous, double small_variance) {
  constexpr double kSmallMultiple = 30;  // directions with less than this many small variances are judged absolutely
  constexpr double kLeastSize = 0.01;
  Matrix metric = covariance;
  metric.diagonal().array() += kSmallMultiple * small_variance;
  const Matrix root = inverse_root(metric).matrix;
  const auto size = [&](const Matrix& x) { return (root * x * root.transpose()).norm(); };
  return size(covariance - previous) / std::max(size(covariance), kLeastSize);
}

// A shrinking component that gains less than its degrees of freedom would die anyway, but in large samples slowly.
std::vector<Index> surviving_rows(const Matrix& before, const Matrix& after, const Sums& sums, const ThetaFit& fit,
                                  bool prunes) {
  std::vector<Index> kept{0, 1};
  for (Index a = 2; a < after.rows(); ++a)
    if (!prunes || sums.worth[a - 1] >= fit.freedom[a] || after.row(a).norm() >= before.row(a).norm())
      kept.push_back(a);
  return kept;
}

// Nesterov's extrapolation of theta, restarted when it overshoots. Plain EM crawls where subjects are followed briefly.
class Momentum {
 public:
  // `from` is where this iteration started, `to` where it ended, and `turn` lines earlier rows up with to's.
  Matrix extrapolate(const Matrix& from, const Matrix& to, const Matrix& turn, bool restart) {
    Matrix next = to;
    if (last_.size() > 0) {
      const Matrix velocity = to - turn * last_;
      if (restart || (to - turn * from).cwiseProduct(velocity).sum() < 0) run_ = 0;
      next += run_ / (run_ + 3) * velocity;
      run_ += 1;
    }
    last_ = to;
    return next;
  }

 private:
  Matrix last_;
  double run_ = 0;
};

}  // namespace

Sums Data::checked_sums(const Spline& spline, const PassInput& input) const {
  Sums out = sums(spline, input);
  const Index k = input.theta.rows();
  const Index q = input.theta.cols();
  const Index v = input.variances.size();
  require(has_shape(out.precision, input.spread.rows(), input.spread.cols()) && has_shape(out.target, q, k) &&
              has_shape(out.moments, k, k) && out.worth.size() == k - 1 && has_shape(out.scatter, q, q) &&
              out.seen.size() == v && out.expected.size() == v && has_shape(out.information, v, v),
          "the sums are for another model");
  return out;
}

Outcome iterate(Model& model, const Basis& basis, const Data& data) {
  const double enough = tolerance(data.census);
  const double largest_gap = data.census.largest_gap();
  Matrix covariance = Matrix::Zero(basis.size(), basis.size());
  Momentum momentum;
  double change = 1;
  double divergence = 0;
  double evidence = 0;
  Model best;
  Outcome best_outcome{};
  for (int iteration = 1;; ++iteration) {
    const Sums sums = data.checked_sums(basis.spline, model.pass_input(basis));
    const double last_evidence = std::exchange(evidence, -(sums.deviance + divergence) / 2);
    const Matrix from = model.theta;
    const double last_noise = model.variances[0];
    const bool settled = iteration > kSettlingIterations + 1;

    if (settled && (best_outcome.n_iterations == 0 || evidence > best_outcome.evidence + kLeastRise)) {
      best = model;
      best_outcome = {evidence, iteration, true};
    }
    if (settled && iteration >= best_outcome.n_iterations + kPatience) {
      model = std::move(best);
      return {best_outcome.evidence, iteration, true};
    }

    const ThetaFit fit = update_theta(model, basis, sums);
    divergence = fit.divergence;
    const double noise_step = update_variances(
        model.variances, sums,
        {iteration > 1 ? fit.freedom.sum() : 0, iteration > kSettlingIterations ? Free::kBoth : Free::kNoise,
         kLeastNoise * model.within_scale, kVarianceDamping});
    update_penalties(model, basis, largest_gap);
    const Matrix expand = expansion(sums);
    const Matrix turn = rotate(
        model, expand, surviving_rows(from, expand * model.theta, sums, fit, settled && change < kCalmEnoughToPrune));

    const Matrix previous = std::exchange(covariance, model.covariance(basis));
    change = relative_change(covariance, previous, model.variances.sum());
    const bool noise_rests =
        std::abs(std::log(model.variances[0] / last_noise)) < 10 * enough || std::abs(noise_step) < 0.01;
    const bool converged = settled && change < enough && noise_rests && model.theta.rows() == from.rows();
    data.report(std::clamp(std::log(change) / std::log(enough), 0.0, 1.0));
    if (converged || iteration == kMaxIterations) return {evidence, iteration, converged};
    if (iteration > kSettlingIterations)
      model.theta = momentum.extrapolate(from, model.theta, turn, evidence < last_evidence - 1);
  }
}

}  // namespace loeve::likelihood
