#include "likelihood/iterate.hpp"

#include <cmath>
#include <numeric>

#include "common/linalg.hpp"
#include "likelihood/update.hpp"

namespace loeve::likelihood {
namespace {

constexpr int kMaxIterations = 500;
// Until the components have found their directions, the residual processes would take their variance for good.
constexpr int kSettlingIterations = 2;
// A component's gain in deviance is noisy until the covariance changes by less than this.
constexpr double kCalmEnoughToPrune = 0.03;

// The expansion step chases the same variance at the same time; two full steps would overshoot together.
constexpr double kVarianceDamping = 0.6;
constexpr double kLeastNoise = 1e-6;      // of the variance within subjects
constexpr double kRoundingNoise = 1e-11;  // of the variance around the mean
// Rotating the components does not respect their priors, so on awkward data the iteration can circle or drift
// downhill. It has done what it can once the evidence has not risen by kLeastRise for this many iterations.
constexpr int kPatience = 50;
constexpr double kLeastRise = 0.05;

// Far below the sampling error, which shrinks with the root of the number of subjects. A flat evidence is no reason to
// stop sooner: where subjects are followed briefly, the way to the right covariance crosses long plateaus.
double tolerance(const Study& study) { return 1e-3 * std::min(1.0, std::sqrt(1000 / study.n_subjects)); }

// Of all markers' coordinates.
Matrix joint_covariance(const Models& models, const Bases& bases) {
  const Matrix components = joined_theta(models).bottomRows(models[0].rank());
  Matrix out = components.transpose() * components;
  for (Index m = 0, first = 0; first < out.rows(); first += bases[m++].size())
    out.block(first, first, bases[m].size(), bases[m].size()) += models[m].remainder(bases[m]);
  return out;
}

// The change relative to each direction's own variance, so that one huge component cannot hide the others.
double relative_change(const Matrix& covariance, const Matrix& previous, const Models& models) {
  constexpr double kSmallMultiple = 30;  // directions with less than this many small variances are judged absolutely
  constexpr double kLeastSize = 0.01;
  if (previous.size() == 0) return 1;
  Matrix metric = covariance;
  for (Index m = 0, first = 0; first < metric.rows(); first += models[m++].theta.cols())
    metric.diagonal().segment(first, models[m].theta.cols()).array() += kSmallMultiple * models[m].variances.sum();
  const Matrix root = inverse_root(metric).matrix;
  const auto size = [&](const Matrix& x) { return (root * x * root.transpose()).norm(); };
  return size(covariance - previous) / std::max(size(covariance), kLeastSize);
}

// A shrinking component that gains less than its degrees of freedom would die anyway, but in large samples slowly.
std::vector<Index> surviving_rows(const Matrix& before, const Matrix& after, const Vector& deviance_gain,
                                  const Vector& edf, bool prunes) {
  const Index n_known = after.rows() - deviance_gain.size();
  std::vector<Index> kept(n_known + 1);
  std::iota(kept.begin(), kept.end(), 0);
  for (Index a = n_known + 1; a < after.rows(); ++a)
    if (!prunes || deviance_gain[a - n_known] >= edf[a] || after.row(a).norm() >= before.row(a).norm())
      kept.push_back(a);
  return kept;
}

PassInput pass_input(const Models& models, const Bases& bases) {
  PassInput input;
  for (size_t m = 0; m < models.size(); ++m) input.push_back(models[m].pass_input(bases[m], static_cast<Index>(m)));
  return input;
}

struct Step {
  ThetaFit fit;  // added over the markers
  bool noise_rests;
};

// The steps that each marker takes by itself. `age` counts the iterations since a cold start.
Step update_markers(Models& models, const Bases& bases, const Study& study, const Sums& sums, int age) {
  Step step{{Vector::Zero(sums.moments.rows()), 0}, true};
  for (size_t m = 0; m < models.size(); ++m) {
    Model& model = models[m];
    const double last_noise = model.variances[0];
    const ThetaFit fit = update_theta(model, bases[m], sums.markers[m]);
    const double noise_step = update_variances(
        model.variances, sums.markers[m],
        {age > 1 ? fit.edf.sum() : 0, age > kSettlingIterations ? Free::kBoth : Free::kNoise,
         std::max(kLeastNoise * model.within_scale, kRoundingNoise * model.total_scale), kVarianceDamping});
    update_penalties(model, bases[m], study.visit_times[m].largest_gap());
    step.fit.edf += fit.edf;
    step.fit.divergence += fit.divergence;
    step.noise_rests &=
        std::abs(std::log(model.variances[0] / last_noise)) < 10 * tolerance(study) || std::abs(noise_step) < 0.01;
  }
  return step;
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

void Study::check() const {
  require(!visit_times.empty() && n_subjects >= 1 && n_covariates >= 0, "the study is empty");
  for (const VisitTimes& times : visit_times) times.check();
  require(n_subjects <= n_rows() && static_cast<double>(n_covariates) < n_subjects, "the study's sizes do not agree");
}

double Study::n_rows() const {
  double total = 0;
  for (const VisitTimes& times : visit_times) total += times.n_rows();
  return total;
}

Sums Data::checked_sums(const PassInput& input) const {
  Sums out = sums(input);
  require(out.has_shapes_of(Sums::zero(input, n_known())), "the sums are for another model");
  return out;
}

Outcome iterate(Models& models, const Bases& bases, const Data& data, Start start, Index least_rank) {
  const double enough = tolerance(data.study);
  const int head_start = start == Start::kWarm ? kSettlingIterations : 0;
  Matrix covariance;
  Momentum momentum;
  double change = 1;
  double divergence = 0;
  double evidence = 0;
  Models best;
  Outcome best_outcome{};
  for (int iteration = 1;; ++iteration) {
    const Sums sums = data.checked_sums(pass_input(models, bases));
    const double last_evidence = std::exchange(evidence, -(sums.deviance + divergence) / 2);
    const Matrix from = joined_theta(models);
    const int age = iteration + head_start;
    const bool settled = age > kSettlingIterations + 1;

    if (settled && (best_outcome.n_iterations == 0 || evidence > best_outcome.evidence + kLeastRise)) {
      best = models;
      best_outcome = {evidence, iteration, Stop::kStalled};
    }
    if (settled && iteration >= best_outcome.n_iterations + kPatience) {
      models = std::move(best);
      return {best_outcome.evidence, iteration, Stop::kStalled};
    }

    const Step step = update_markers(models, bases, data.study, sums, age);
    divergence = step.fit.divergence;
    const Matrix expand = expansion(sums);
    const Matrix turn = rotate(models, expand,
                               surviving_rows(from, expand * joined_theta(models), sums.deviance_gain, step.fit.edf,
                                              settled && change < kCalmEnoughToPrune));

    const Matrix previous = std::exchange(covariance, joint_covariance(models, bases));
    change = relative_change(covariance, previous, models);
    const bool converged = settled && change < enough && step.noise_rests && turn.rows() == from.rows();
    if (models[0].rank() < least_rank) return {evidence, iteration, Stop::kLostComponents};
    if (converged) return {evidence, iteration, Stop::kConverged};
    if (iteration == kMaxIterations) return {evidence, iteration, Stop::kIterationLimit};
    if (age <= kSettlingIterations) continue;
    const Matrix next = momentum.extrapolate(from, joined_theta(models), turn, evidence < last_evidence - 1);
    for (Index m = 0, first = 0; first < next.cols(); first += bases[m++].size())
      models[m].theta = next.middleCols(first, bases[m].size());
  }
}

}  // namespace loeve::likelihood
