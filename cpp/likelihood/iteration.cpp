#include "likelihood/iteration.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "likelihood/details.hpp"
#include "likelihood/growth.hpp"

namespace loeve::likelihood {
namespace {

constexpr double kLeastDamping = 0.02;
constexpr double kShortening = 0.4;
// The information only steers the steps and sets the smoothness, so this many subjects are enough for it.
constexpr double kSampledSubjects = 1500;
// Until a value is this far out, a fit that is robust only if need be gives each its full weight.
constexpr double kWildThreshold = 10;
// So many turns fit every row that passed the screening, and drop only the components that count for nothing.
constexpr size_t kFirstTurns = 2;

double n_downweighted(const Sums& sums) {
  double count = 0;
  for (const MarkerSums& own : sums.markers) count += own.n_downweighted;
  return count;
}

// Or components would sag between visits. Roughness counts time in knot intervals, and so does the gap.
Vector least_roughness(const Study& study, const Bases& bases) {
  Vector out(bases.n_markers());
  for (Index m = 0; m < out.size(); ++m) {
    const Spline& spline = bases[m].spline;
    double gap = 0;
    double previous = 0;
    for (const double time : study.visit_times[m].distinct_times()) {
      const double place = knot_place(spline, spline.at(time), time);
      gap = std::max(gap, place - previous);
      previous = place;
    }
    out[m] = std::pow(2 * gap / static_cast<double>(bases[m].n_intervals()) / kPi, 4);
  }
  return out;
}

}  // namespace

Iteration::Iteration(const Data& data, Model model, Bases bases, Robustness robustness, bool is_warm)
    : data_(data),
      model_(std::move(model)),
      bases_(std::move(bases)),
      robustness_(robustness),
      is_warm_(is_warm),
      is_far_(!is_warm),
      seeks_detail_(!is_warm),
      sampled_share_(kSampledSubjects / data.study.n_subjects),
      damping_(kLeastDamping) {
  for (const VisitTimes& times : data.study.visit_times) n_rows_ += times.n_rows();
}

Stop Iteration::run() {
  constexpr size_t kMostPasses = 100;
  constexpr double kHarmlessFall = 1;  // log-likelihood
  std::optional<Stop> stop = go_on(examine(), 0);
  // The last turn must leave the model in the bases of its pass.
  while (!stop && (turns_.size() < kMostPasses || bases_.size() > accepted_.bases.size())) {
    Point point = examine();
    if (meets_wild_values(point.sums)) continue;
    const double gained = gain_to(point);
    stop = gained > -move_.allowance - kHarmlessFall ? go_on(std::move(point), gained) : retry();
  }
  return stop.value_or(Stop::kPassLimit);
}

Index Iteration::n_coarse() const {
  // The exact information costs the square of its size for each subject. With several markers that is allowed to grow.
  constexpr double kMostExact = 200;
  constexpr Index kMostCoarse = 35;
  const double share = static_cast<double>(model_.rank()) * std::sqrt(static_cast<double>(bases_.n_markers()));
  Index count = std::min(static_cast<Index>(kMostExact / share), kMostCoarse);
  for (Index m = 0; m < bases_.n_markers(); ++m) {
    const VisitTimes& times = data_.study.visit_times[m];
    count = std::min({count, bases_[m].size(), times.n_distinct_times(), times.distinct_times().size()});
  }
  return count;
}

Iteration::Point Iteration::examine() {
  const bool surveys = seeks_detail_ && !turns_.empty();
  const std::vector<Index> n_levels = surveys ? detail_levels(data_.study, bases_) : std::vector<Index>{};
  PassInput input = model_.pass_input(bases_, n_coarse(), n_levels);
  input.sampled_share = sampled_share_;
  Sums sums = data_.checked_sums(input);
  // Where many subjects are exactly alike, they are all drawn or none is.
  const double n_due = std::min(sampled_share_, 1.0) * sums.n_subjects;
  if (sums.n_sampled < n_due / 2 || sums.n_sampled > 2 * n_due) {
    input.sampled_share = sampled_share_ = 1;
    sums = data_.checked_sums(input);
  }
  sums.information *= sums.n_subjects / sums.n_sampled;
  turns_.push_back({sums.scatter.rows(), model_.rank(), -sums.deviance / 2, 0, 0});
  Gradient gradient = Gradient::of(sums, bases_);
  return {model_, bases_, std::move(sums), std::move(gradient), input.n_coarse, n_levels};
}

// The rise of the penalised objective. As stand-ins change, the deviance is comparable only to within a little for
// each. Within that, the trapezoid rule on the gradients decides.
double Iteration::gain_to(const Point& point) const {
  constexpr double kDoubtPerStandIn = 2;
  const Point& from = accepted_;
  const auto deviance = [](const Sums& sums) { return sums.deviance + sums.outlier_deviance; };
  const double of_priors =
      move_.length * (move_.expectation.tilt - move_.length * move_.expectation.prior_curvature / 2);
  const double by_deviance = (deviance(from.sums) - deviance(point.sums)) / 2;
  const double doubt = kDoubtPerStandIn * (n_downweighted(from.sums) + n_downweighted(point.sums));
  if (from.bases.size() != point.bases.size()) return of_priors + by_deviance + doubt;
  const double by_gradients =
      (from.gradient.along(from.model, point.model) + point.gradient.along(from.model, point.model)) / 2;
  return of_priors + by_deviance + std::clamp(by_gradients - by_deviance, -doubt, doubt);
}

// Takes a shorter step from the accepted point, which changes nothing of the model's form.
std::optional<Stop> Iteration::retry() {
  constexpr int kMostRetries = 5;
  constexpr double kStiffening = 10;
  const bool has_stalled = ++n_retries_ > kMostRetries;
  length_ = has_stalled ? 0 : kShortening * length_;
  damping_ = std::min(kStiffening * damping_, 1.0);
  sampled_share_ *= 2;
  if (model_.rank() > accepted_.model.rank()) offered_share_ /= 4;
  if (model_.rank() < accepted_.model.rank()) ++n_failed_prunings_;
  step(Pruning::kNone);
  return has_stalled ? std::optional(Stop::kStalled) : std::nullopt;
}

std::optional<Stop> Iteration::go_on(Point point, double gained) {
  // The estimates' sampling error is a movement of about their degrees of freedom.
  constexpr double kTolerance = 1;
  constexpr double kTolerancePerEdf = 0.03;
  constexpr double kFarPerRow = 0.4;
  constexpr double kRelaxing = 3;
  constexpr int kMostIdle = 12;
  // As Barzilai and Borwein do, take the length that would have been best for the last step.
  const double curvature = 2 * (1 - gained / (move_.length * move_.expectation.slope)) / move_.length;
  length_ = move_.is_plain && !is_far_ && curvature > 1 ? std::max(1 / curvature, kShortening) : 1;
  damping_ = std::max(damping_ / kRelaxing, kLeastDamping);
  n_retries_ = 0;
  // Far from the optimum the scores are correlated, and the components' blocks hold only once they are not.
  if (is_far_ || hides_a_faint_component(point.sums)) decorrelate_scores(point.model, point.sums);
  accepted_ = std::move(point);
  const CovarianceStep taken = step(pruning());
  drop_idle_components();

  const double movement = move_.expectation.movement;
  const bool was_far = is_far_;
  const bool has_pruned = model_.rank() < accepted_.model.rank();
  const bool has_grown = grow_rank(taken);
  const bool has_refined = grow_bases();
  const bool has_new_family = !has_refined && start_families();
  is_far_ = has_refined || (is_far_ && (turns_.size() < kFirstTurns || movement > kFarPerRow * n_rows_));
  move_.is_plain = !(has_pruned || has_grown || has_refined || has_new_family);
  if (!move_.is_plain || was_far) {
    least_movement_ = std::numeric_limits<double>::infinity();
    return std::nullopt;
  }
  if (movement < kTolerance + kTolerancePerEdf * move_.edf) return Stop::kConverged;
  n_idle_ = movement < least_movement_ ? 0 : n_idle_ + 1;
  least_movement_ = std::min(least_movement_, movement);
  return n_idle_ > kMostIdle ? std::optional(Stop::kStalled) : std::nullopt;
}

// Components whose loss the passes have refused again and again are worth their price.
Pruning Iteration::pruning() const {
  constexpr int kMostFailures = 6;
  if (n_failed_prunings_ >= kMostFailures) return Pruning::kNone;
  return turns_.size() > kFirstTurns ? Pruning::kFull : Pruning::kLenient;
}

// Sets the model to the end of a step from the accepted point.
CovarianceStep Iteration::step(Pruning pruning) {
  const Point& from = accepted_;
  model_ = from.model;
  bases_ = from.bases;
  known_ = known_step(model_.known, model_.components.values, bases_, from.sums, from.gradient, is_far_);
  const StepOptions options{from.n_coarse, least_roughness(data_.study, bases_), is_far_, pruning, damping_};
  CovarianceStep step = covariance_step(model_, bases_, from.sums, from.gradient, known_, options);
  model_.known.values += length_ * known_.change;
  model_.components = model_.components.only(step.kept);
  model_.components.values += length_ * step.component_change;
  model_.set_variances(model_.variances() + length_ * step.variance_change);

  move_ = {known_.expectation, length_, step.dropped_gain, known_.edf + step.edf, true};
  move_.expectation += step.expectation;
  turns_.back().movement = move_.expectation.movement;
  turns_.back().step_length = length_;
  uncertainty_ = step.uncertainty;
  return step;
}

// Where noise is faint, Newton's step cannot shrink a component that no subject uses. Without it the fitted curves
// are the same, as long as the other components stay as they are.
void Iteration::drop_idle_components() {
  constexpr double kIdle = 0.01;                 // the scores' sum of squares, as a share of what is expected
  if (turns_.size() <= kFirstTurns + 1) return;  // while the noise is too large, so that faint components look idle
  if (pruning() == Pruning::kNone) return;
  const Sums& sums = accepted_.sums;
  std::vector<Index> used;
  for (Index k = 0; k < accepted_.model.rank(); ++k)
    if (sums.score_products(k, k) > kIdle * sums.revealed(k, k)) used.push_back(k);
  if (used.empty() || static_cast<Index>(used.size()) == accepted_.model.rank()) return;
  model_.components = accepted_.model.components.only(used);
}

bool Iteration::grow_rank(const CovarianceStep& step) {
  constexpr double kLeastGainPerRow = 0.02;  // deviance
  if (is_warm_ || turns_.size() < kFirstTurns || model_.rank() < least_to_grow_) return false;
  const Index room = std::min(most_rank(data_.study, bases_) - model_.rank(), std::max<Index>(model_.rank(), 2));
  const double n = accepted_.sums.n_subjects;
  const Matrix added = std::sqrt(offered_share_) * candidates(step.excess, n, room);
  const double gain = n * step.excess.values.head(added.cols()).squaredNorm() / 2;
  // The excess is that before the step, which may account for it.
  if (gain <= std::max(step.expectation.movement, kLeastGainPerRow * n_rows_)) return false;
  // If they are all dropped again, that is the end of it.
  least_to_grow_ = is_far_ ? 0 : model_.rank() + 1;
  model_.components.append(added, bases_);
  return true;
}

bool Iteration::grow_bases() {
  constexpr double kSettledPerRow = 0.02;
  const std::vector<Index>& n_levels = accepted_.n_detail_levels;
  const bool is_settled = !is_far_ && move_.expectation.movement < kSettledPerRow * n_rows_;
  std::vector<Index> factors;
  for (Index m = 0; m < bases_.n_markers(); ++m) {
    const Index for_cycles =
        n_levels.empty() ? 1 : refinement(accepted_.sums.markers[m], bases_[m].n_intervals(), n_levels[m]);
    const bool is_cramped = !is_warm_ && is_settled && needs_finer_splines(model_, bases_, m);
    factors.push_back(std::max<Index>(for_cycles, is_cramped ? 2 : 1));
  }
  const bool grows = refine(model_, bases_, data_.study, factors);
  seeks_detail_ = grows || (seeks_detail_ && is_far_);
  if (grows) least_to_grow_ = 0;
  return grows;
}

// The mean and the components first have a look at every row that passed the screening, so that no real feature is
// taken for outliers. Returns whether the objective has changed.
bool Iteration::start_families() {
  const bool has_started = std::isfinite(model_.markers[0].tails.threshold);
  if (robustness_ == Robustness::kNever || has_started || turns_.size() < kFirstTurns) return false;
  for (MarkerModel& own : model_.markers)
    own.tails.threshold = robustness_ == Robustness::kAlways ? fpca::kTailThreshold : kWildThreshold;
  // Screened rows may come back, so the next pass is not held against this one.
  if (n_downweighted(accepted_.sums) > 0) move_.allowance = std::numeric_limits<double>::max();
  return true;
}

// Turns robust each marker that has shown its first wild values. Returns whether any has, so that the pass is stale.
bool Iteration::meets_wild_values(const Sums& sums) {
  bool meets = false;
  for (Index m = 0; m < bases_.n_markers(); ++m) {
    double& threshold = model_.markers[m].tails.threshold;
    if (threshold != kWildThreshold || sums.markers[m].n_downweighted == 0) continue;
    threshold = fpca::kTailThreshold;
    meets = true;
  }
  return meets;
}

}  // namespace loeve::likelihood
