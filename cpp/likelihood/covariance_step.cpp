#include "likelihood/covariance_step.hpp"

#include <numeric>
#include <optional>

#include "likelihood/growth.hpp"
#include "likelihood/metric.hpp"
#include "likelihood/pruning.hpp"
#include "likelihood/retraction.hpp"
#include "likelihood/variance_step.hpp"

namespace loeve::likelihood {
namespace {

std::vector<Index> coarse_places(const Bases& bases, Index n_coarse) {
  std::vector<Index> places;
  for (Index m = 0; m < bases.n_markers(); ++m)
    for (Index j = 0; j < n_coarse; ++j) places.push_back(bases.first(m) + j);
  return places;
}

class NewtonStep {
 public:
  NewtonStep(Model& model, const Bases& bases, const Sums& sums, const Gradient& gradient, const KnownStep& known,
             const StepOptions& options)
      : model_(model),
        bases_(bases),
        sums_(sums),
        options_(options),
        known_edf_(known.edf),
        noise_prior_(NoisePrior::of(model)),
        components_(model.components.values, sums, gradient, known),
        of_components_(components_.twice_gradient * components_.w),
        coarse_(coarse_places(bases, options.n_coarse)),
        metric_(gradient.definite_information(), coarse_) {
    ComponentSums::Excess excess = components_.excess(gradient, bases, model.total_variances(bases));
    find_information(excess.shortfall);
    out_.excess = std::move(excess.pairs);
    out_.kept.resize(model.rank());
    std::iota(out_.kept.begin(), out_.kept.end(), 0);
  }

  // The sums make a quadratic, on which the priors are tuned and components are dropped with no further pass.
  CovarianceStep run() {
    constexpr int kMostRounds = 4;
    constexpr double kSettled = 0.1;  // log-likelihood
    constexpr double kSettledShare = 0.05;
    solve();
    for (int round = 1; round < kMostRounds; ++round) {
      Smooths tuned = model_.components.only(out_.kept);
      const double moved = tune_priors(tuned, bases_, retracted_.components, variances_, rules());
      model_.components.size(kAll, out_.kept) = tuned.size;
      model_.components.roughness(kAll, out_.kept) = tuned.roughness;
      const size_t rank = out_.kept.size();
      // The first round's degrees of freedom are those of untuned priors.
      if (round > 1 && options_.pruning != Pruning::kNone)
        out_.dropped_gain += prune(out_.kept, components_, sums_, edf_, retracted_.growth,
                                   options_.pruning == Pruning::kLenient, options_.least_rank);
      const bool is_settled = moved < std::max(kSettled, kSettledShare * out_.expectation.slope);
      if (round > 1 && is_settled && out_.kept.size() == rank) break;
      solve();
    }
    out_.uncertainty.setZero(bases_.size(), bases_.size());
    for (Index k = 0; k < edf_.size(); ++k) out_.uncertainty += metric_.covariance(k);
    return out_;
  }

 private:
  // Where a few subjects carry the covariance, a narrow component could fit their largest values. Pruning has its say
  // too, except in the first steps and on the last component.
  [[nodiscard]] PriorRules rules() const {
    constexpr double kCaution = 2;
    const bool is_pruned = out_.kept.size() > 1 && options_.pruning != Pruning::kLenient;
    const double dispersion = is_pruned ? std::sqrt(sums_.dispersion()) : sums_.dispersion();
    return {true, kCaution * dispersion, options_.least_roughness, options_.is_far ? 3.0 : 5.0};
  }

  // What missing components would gain in deviance. Where they lie, the noise looks larger until they are added.
  [[nodiscard]] double gain_of_growth() const {
    if (!options_.may_grow) return 0;
    const Index count = candidates(out_.excess, sums_.n_subjects, sums_.dispersion(), model_.rank()).cols();
    return sums_.n_subjects * out_.excess.values.head(count).squaredNorm() / 2;
  }

  void find_information(const Matrix& shortfall) {
    constexpr double kMostRatio = 1e3;
    const ComponentSums& own = components_;
    const auto n_coarse = static_cast<Index>(coarse_.size());
    // The average information vanishes with the scores. Where they are smaller than expected, it is raised to Fisher's.
    const Vector squares = own.seen.cwiseMax(own.expected);
    Vector raised = Vector::Ones(sums_.information.rows());
    for (Index k = 0; k < squares.size(); ++k)
      raised.segment(k * n_coarse, n_coarse).setConstant(std::sqrt(squares[k] / own.seen[k]));
    information_ =
        raised.asDiagonal() * Matrix(sums_.information.selfadjointView<Eigen::Lower>()) * raised.asDiagonal();

    weights_ = squares.cwiseProduct(own.unevenness) / own.n_subjects;
    const Matrix fine = metric_.fine_part() * own.w;
    for (Index k = 0; k < squares.size(); ++k) {
      // Adding component l to k changes the covariance as adding k to l does. The two share that step by their
      // strengths. Adding k to itself changes it twice over.
      const Vector shares = (own.strengths / own.strengths[k]).cwiseMin(kMostRatio);
      const Matrix half = fine * (weights_[k] * shares.cwiseQuotient(own.expected)).cwiseSqrt().asDiagonal();
      // A change d adds d d' to the covariance too, which costs likelihood where that is too large already.
      added_.emplace_back(half * half.transpose() + std::max(1 - own.expected[k] / own.n_subjects, 0.0) * shortfall);
    }
  }

  // The places of the kept components' coarse coefficients in the information.
  [[nodiscard]] std::vector<Index> exact_places() const {
    std::vector<Index> places;
    const auto n = static_cast<Index>(coarse_.size());
    for (const Index k : out_.kept)
      for (Index j = 0; j < n; ++j) places.push_back(k * n + j);
    return places;
  }

  // The data say nothing of rotations, so the step is told to make none.
  [[nodiscard]] Matrix without_rotations(Matrix exact) const {
    const auto n = static_cast<Index>(coarse_.size());
    const Matrix along = components_.filtered_along(coarse_, out_.kept);
    const Vector strengths = components_.strengths(out_.kept);
    for (Index k = 0; k < along.cols(); ++k)
      for (Index l = 0; l < k; ++l) {
        const double weight = sums_.n_subjects / std::pow(strengths[k] + strengths[l], 2);
        exact.block(k * n, k * n, n, n).noalias() += weight * along.col(l) * along.col(l).transpose();
        exact.block(l * n, l * n, n, n).noalias() += weight * along.col(k) * along.col(k).transpose();
        exact.block(k * n, l * n, n, n).noalias() -= weight * along.col(l) * along.col(k).transpose();
      }
    return exact;
  }

  // The priors may shape the components, and not shrink them: this is their pull, less that along W's own span. The
  // latter is taken at the step's end, since at its start it may be mostly from roughness that is about to go.
  [[nodiscard]] Matrix shaping_pull(const Matrix& prior, const Matrix& gradient) const {
    constexpr int kRounds = 3;
    const Matrix w = components_.w(kAll, out_.kept);
    Matrix revealed = components_.revealed(out_.kept, out_.kept);
    revealed.diagonal().array() += kNegligible * sums_.n_subjects;
    const Matrix duals = components_.seen_along(kAll, out_.kept) * positive_inverse(revealed);
    Matrix pull = prior.cwiseProduct(w);
    // A tuned prior pulls along its component by about its degrees of freedom, which is the first guess.
    const Vector own = w.cwiseProduct(pull).colwise().sum().transpose();
    pull -= duals * own.cwiseMin(edf_).asDiagonal();
    for (int round = 0; round < kRounds; ++round) {
      const Matrix end = w + metric_.solve(gradient - pull);
      pull = prior.cwiseProduct(w) - duals * (w.transpose() * prior.cwiseProduct(end));
    }
    return pull;
  }

  // As in REML, the residuals fall short by what the mean and the components have fitted.
  [[nodiscard]] double share_of_rows_left() const {
    constexpr double kLeast = 0.1;
    return std::max(1 - (known_edf_ + out_.edf) / sums_.n_rows(), kLeast);
  }

  void solve() {
    const std::vector<Index>& kept = out_.kept;
    const std::vector<Index> places = exact_places();
    const Index n_variances = sums_.seen.size();
    const Matrix prior = model_.components.precision(bases_)(kAll, kept);
    std::vector<Matrix> added(kept.size());
    std::transform(kept.begin(), kept.end(), added.begin(), [&](Index k) { return added_[k]; });
    metric_.factor(weights_(kept), added, prior, without_rotations(information_(places, places)));
    variances_ = metric_.variances();
    edf_ = (1 - prior.cwiseProduct(variances_).array()).max(0).colwise().sum();
    out_.edf = edf_.sum();

    // To first order, a component is dropped by a step of half its size, to which the rest respond.
    Matrix forced = -components_.w / 2;
    forced(kAll, kept).setZero();
    const Vector response = -information_.leftCols(information_.cols() - n_variances) * metric_.coarse_part(forced);
    const Matrix of_likelihood = of_components_(kAll, kept) + metric_.from_coarse(response(places));
    const Matrix pull = shaping_pull(prior, of_likelihood);
    const Matrix of_components = of_likelihood - pull;
    const double left = share_of_rows_left();
    const Vector of_variances = (sums_.seen / left - sums_.expected) / 2 + response.tail(n_variances);

    // The variances' step has W profiled out, by a Schur complement. W then follows it.
    const Matrix alone = metric_.solve(of_components);
    const Vector scale = to_fisher(sums_, left);
    const Matrix coupling =
        (options_.is_far ? 0.0 : 1.0) * scale.asDiagonal() * Matrix(information_.bottomRows(n_variances)(kAll, places));
    const Matrix own =
        scale.asDiagonal() * information_.bottomRightCorner(n_variances, n_variances) * scale.asDiagonal() / left;
    const Matrix profiled =
        (1 + options_.damping) * own - coupling * metric_.coarse_covariance() * coupling.transpose();
    const Vector slope = of_variances - coupling * metric_.coarse_part(alone);
    if (!options_.is_far && movement_)
      free_uneven_noise(model_, slope, profiled, *movement_ + 2 * gain_of_growth(), sums_.dispersion());
    const Vector of_priors = noise_prior_.gradient - parsimony(model_, profiled);
    const Vector step = variance_step(model_, sums_, slope + of_priors, profiled + noise_prior_.curvature);
    const Matrix change = alone - metric_.solve(metric_.from_coarse(coupling.transpose() * step));
    retracted_ = retract(components_, kept, change);
    out_.component_change = retracted_.components - components_.w(kAll, kept);
    out_.variance_change = variance_change(step);

    Expectation& expectation = out_.expectation;
    expectation.slope = of_components.cwiseProduct(change).sum() + (of_variances + of_priors).dot(step);
    expectation.tilt = (components_.correction(kAll, kept) - pull).cwiseProduct(out_.component_change).sum() +
                       (1 / left - 1) * sums_.seen.dot(step) / 2 + of_priors.dot(step);
    expectation.prior_curvature = prior.cwiseProduct(out_.component_change.cwiseAbs2()).sum();
    const double of_curvatures = prior.cwiseProduct(change.cwiseAbs2()).sum() + options_.damping * step.dot(own * step);
    movement_ = expectation.movement = std::max(expectation.slope - of_curvatures, 0.0);
  }

  Model& model_;
  const Bases& bases_;
  const Sums& sums_;
  const StepOptions& options_;
  double known_edf_;
  NoisePrior noise_prior_;
  ComponentSums components_;
  Matrix of_components_;  // the gradient in W
  std::vector<Index> coarse_;
  Metric metric_;
  Matrix information_;
  // As `Metric::factor` takes them.
  Vector weights_;
  std::vector<Matrix> added_;

  // Of the last solve, for the kept components.
  Matrix variances_;
  Vector edf_;
  Retracted retracted_;
  std::optional<double> movement_;
  CovarianceStep out_{};
};

}  // namespace

CovarianceStep covariance_step(Model& model, const Bases& bases, const Sums& sums, const Gradient& gradient,
                               const KnownStep& known, const StepOptions& options) {
  return NewtonStep(model, bases, sums, gradient, known, options).run();
}

}  // namespace loeve::likelihood
