#include "likelihood/iteration.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "likelihood/coupling.hpp"
#include "likelihood/details.hpp"
#include "likelihood/em_step.hpp"
#include "likelihood/growth.hpp"
#include "likelihood/separation.hpp"
#include "likelihood/thresholds.hpp"

namespace loeve::likelihood {
namespace {

constexpr double kLeastDamping = 0.02;
constexpr double kFarPerRow = 0.4;  // a movement
constexpr double kShortening = 0.4;
// The information only steers the steps and sets the smoothness, so this many subjects are enough for it.
constexpr double kSampledSubjects = 1200;
constexpr double kLeastSampledShare = 0.04;
// Until a value is this far out, a fit that is robust only if need be gives each its full weight.
constexpr double kWildThreshold = 10;
// So many of Newton's steps add no component, and are lenient with those that there are.
constexpr int kFirstSteps = 2;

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

// The last component is never dropped. Where subjects do not differ, it would shrink until it underflows.
void keep_a_trace_of_components(Model& model) {
  constexpr double kTrace = 1e-6;  // of the variance within subjects
  double least = std::numeric_limits<double>::infinity();
  for (const MarkerModel& own : model.markers) least = std::min(least, kTrace * own.within_scale);
  Matrix& w = model.components.values;
  if (w.squaredNorm() < least) w *= std::sqrt(least) / w.norm();
}

}  // namespace

Iteration::Iteration(const Data& data, Model model, Bases bases, Robustness robustness, Origin origin)
    : data_(data),
      model_(std::move(model)),
      bases_(std::move(bases)),
      robustness_(robustness),
      origin_(origin),
      is_far_(origin == Origin::kRough),
      seeks_detail_(origin != Origin::kLikeData),
      sampled_share_(std::max(kSampledSubjects / data.study.n_subjects, kLeastSampledShare)),
      damping_(kLeastDamping),
      n_steps_(origin == Origin::kFewerSubjects ? kFirstSteps : 0) {}

Stop Iteration::run() {
  constexpr size_t kMostPasses = 100;
  Point first = origin_ == Origin::kRough ? after_em_steps() : examine(n_coarse());
  while (meets_wild_values(first.sums)) first = examine(n_coarse());
  std::optional<Stop> stop = go_on(std::move(first), 0);
  // The last turn must leave the model in the bases of its pass.
  while (!stop && (turns_.size() < kMostPasses || bases_.size() > accepted_.bases.size())) {
    Point point = examine(n_coarse());
    if (meets_wild_values(point.sums)) continue;
    const double gained = gain_to(point);
    stop = is_acceptable(gained) ? go_on(std::move(point), gained) : retry();
  }
  // With the covariance held, the mean's whole step is exact. With a family it is so only near the optimum.
  if (stop == Stop::kConverged || accepted_.sums.n_sites() == 0)
    model_.known.values = accepted_.model.known.values + known_.change;
  return stop.value_or(Stop::kPassLimit);
}

// Each but the first takes the noise several times nearer its floor, so they end.
Iteration::Point Iteration::after_em_steps() {
  Point point = examine(0);
  while (turns_.size() == 1 || overstates_noise(model_, point.sums)) {
    em_step(model_, bases_, point.sums, point.gradient);
    point = examine(n_coarse());
  }
  return point;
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

Iteration::Point Iteration::examine(Index n_coarse) {
  const bool surveys = seeks_detail_ && n_steps_ > 0;
  const std::vector<Index> n_levels = surveys ? detail_levels(data_.study, bases_) : std::vector<Index>{};
  PassInput input = model_.pass_input(bases_, n_coarse, n_levels);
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
  restrain_variance(model_, bases_, sums, gradient);
  couple(model_, bases_, sums, gradient);
  return {model_, bases_, std::move(sums), std::move(gradient), input.n_coarse, n_levels};
}

double Iteration::prior_gain() const {
  return move_.length * (move_.expectation.tilt - move_.length * move_.expectation.prior_curvature / 2);
}

// The rise of the penalised objective. As stand-ins change, the deviance is comparable only to within a little for
// each. Within that, the trapezoid rule on the gradients decides.
double Iteration::gain_to(const Point& point) const {
  constexpr double kDoubtPerStandIn = 2;
  constexpr double kDoubtPerSite = 0.002;  // since they are found only to a tolerance
  const Point& from = accepted_;
  const auto deviance = [](const Sums& sums) { return sums.deviance + sums.outlier_deviance; };
  const double of_priors = prior_gain();
  const double by_deviance = (deviance(from.sums) - deviance(point.sums)) / 2;
  const double doubt = kDoubtPerStandIn * (n_downweighted(from.sums) + n_downweighted(point.sums)) +
                       kDoubtPerSite * point.sums.n_sites();
  if (from.bases.size() != point.bases.size()) return of_priors + by_deviance;
  const auto along = [&](const Point& at) {
    std::array<Model, 2> ends{from.model, point.model};
    for (Model& end : ends) recouple(end, point.bases, at.model.coupling);
    return at.gradient.along(ends[0], ends[1]);
  };
  const double by_gradients = (along(from) + along(point)) / 2;
  return of_priors + by_deviance + std::clamp(by_gradients - by_deviance, -doubt, doubt);
}

bool Iteration::is_acceptable(double gained) const {
  constexpr double kHarmlessFall = 1;  // log-likelihood
  // Tuned priors cost about half their degrees of freedom. Far more is mistuning, and pays for no fall of likelihood.
  constexpr double kMostPerEdf = 2;
  const double mistuning = std::max(prior_gain() - kMostPerEdf * move_.edf, 0.0);
  return gained - mistuning > -move_.allowance - kHarmlessFall;
}

// Takes a shorter step from the accepted point, which changes nothing of the model's form.
std::optional<Stop> Iteration::retry() {
  constexpr int kMostRetries = 5;
  constexpr double kStiffening = 10;
  constexpr Index kFewerDropped = 3;
  const bool has_stalled = ++n_retries_ > kMostRetries;
  length_ = has_stalled ? 0 : kShortening * length_;
  damping_ = std::min(kStiffening * damping_, 1.0);
  sampled_share_ *= 2;
  if (model_.rank() > accepted_.model.rank()) offered_share_ /= 4;
  if (model_.rank() < accepted_.model.rank()) {
    ++n_failed_prunings_;
    most_dropped_ = std::max<Index>((accepted_.model.rank() - model_.rank()) / kFewerDropped, 1);
  }
  step(Pruning::kNone);
  return has_stalled ? std::optional(Stop::kStalled) : std::nullopt;
}

std::optional<Stop> Iteration::go_on(Point point, double gained) {
  constexpr double kRelaxing = 3;
  constexpr double kLongestWithSites = 1.6;
  constexpr int kMostBoldSteps = 6;  // far from the optimum. More would only be swinging across it.
  // As Barzilai and Borwein do, take the length that would have been best for the last step.
  const double curvature = 2 * (1 - gained / (move_.length * move_.expectation.slope)) / move_.length;
  const bool is_quadratic = !is_far_ || n_steps_ > kMostBoldSteps;
  // Stand-ins follow the model, which the information leaves out. It then overstates the curvature.
  const double longest = point.sums.n_sites() > 0 ? kLongestWithSites : 1;
  length_ = move_.is_plain && is_quadratic ? std::max(1 / std::max(curvature, 1 / longest), kShortening) : 1;
  damping_ = std::max(damping_ / kRelaxing, kLeastDamping);
  n_retries_ = 0;
  ++n_steps_;
  // Far from the optimum the scores are correlated, and the components' blocks hold only once they are not.
  if (is_far_ || hides_a_faint_component(point.sums)) decorrelate_scores(point.model, point.sums);
  accepted_ = std::move(point);
  const CovarianceStep taken = step(pruning());
  drop_idle_components();
  const double movement = move_.expectation.movement;
  const Stride stride{movement, move_.edf, accepted_.sums.dispersion(),
                      drift(accepted_.model, model_, bases_, accepted_.sums.n_subjects), accepted_.sums.n_sites() > 0};

  const bool was_far = is_far_;
  const bool has_pruned = model_.rank() < accepted_.model.rank();
  const bool has_grown = !has_pruned && grow_rank(taken);
  const bool has_refined = grow_bases();
  const bool has_new_family = !has_refined && start_families();
  is_far_ = has_refined || (is_far_ && movement > kFarPerRow * accepted_.sums.n_rows());
  move_.is_plain = !(has_pruned || has_grown || has_refined || has_new_family);
  const bool was_lenient = origin_ == Origin::kRough && n_steps_ <= kFirstSteps;
  return convergence_.after(stride, move_.is_plain && !was_far && !was_lenient);
}

// Components whose loss the passes have refused again and again are worth their price.
Pruning Iteration::pruning() const {
  constexpr int kMostFailures = 6;
  if (n_failed_prunings_ >= kMostFailures) return Pruning::kNone;
  return n_steps_ > kFirstSteps ? Pruning::kFull : Pruning::kLenient;
}

// Sets the model to the end of a step from the accepted point.
CovarianceStep Iteration::step(Pruning pruning) {
  const Point& from = accepted_;
  model_ = from.model;
  bases_ = from.bases;
  known_ = known_step(model_.known, model_.components.values, bases_, from.sums, from.gradient, is_far_);
  const Index least_rank = std::max<Index>(model_.rank() - most_dropped_, 1);
  const StepOptions options{
      from.n_coarse, least_roughness(data_.study, bases_), is_far_, pruning, least_rank, may_grow(), damping_};
  CovarianceStep step = covariance_step(model_, bases_, from.sums, from.gradient, known_, options);
  model_.known.values += length_ * known_.change;
  model_.components = model_.components.only(step.kept);
  model_.components.values += length_ * step.component_change;
  model_.set_variances(model_.variances() + length_ * step.variance_change);
  keep_a_trace_of_components(model_);

  move_ = {known_.expectation, length_, step.dropped_gain, known_.edf + step.edf, true};
  move_.expectation += step.expectation;
  for (Index m = 0; m < bases_.n_markers(); ++m)
    move_.expectation += step_thresholds(model_.markers[m].family.thresholds, from.sums.markers[m], length_);
  turns_.back().movement = move_.expectation.movement;
  turns_.back().step_length = length_;
  uncertainty_ = step.uncertainty;
  return step;
}

// Where noise is faint, Newton's step cannot shrink a component that no subject uses. Without it the fitted curves
// are the same, as long as the other components stay as they are.
void Iteration::drop_idle_components() {
  constexpr double kIdle = 0.01;  // the scores' sum of squares, as a share of what is expected
  if (pruning() == Pruning::kNone) return;
  const Sums& sums = accepted_.sums;
  std::vector<Index> used;
  for (Index k = 0; k < accepted_.model.rank(); ++k)
    if (sums.score_products(k, k) > kIdle * sums.revealed(k, k)) used.push_back(k);
  if (used.empty() || static_cast<Index>(used.size()) == accepted_.model.rank()) return;
  model_.components = accepted_.model.components.only(used);
}

bool Iteration::may_grow() const {
  return origin_ != Origin::kLikeData && model_.rank() >= least_to_grow_ &&
         model_.rank() < most_rank(data_.study, bases_);
}

bool Iteration::grow_rank(const CovarianceStep& step) {
  constexpr double kLeastGainPerRow = 0.02;  // deviance
  if (n_steps_ <= kFirstSteps || !may_grow()) return false;
  const Index room = std::min(most_rank(data_.study, bases_) - model_.rank(), std::max<Index>(model_.rank(), 2));
  const double n = accepted_.sums.n_subjects;
  const Matrix added = std::sqrt(offered_share_) * candidates(step.excess, n, accepted_.sums.dispersion(), room);
  const double gain = n * step.excess.values.head(added.cols()).squaredNorm() / 2;
  // The excess is that before the step, which may account for it.
  if (gain <= std::max(step.expectation.movement, kLeastGainPerRow * accepted_.sums.n_rows())) return false;
  // If they are all dropped again, that is the end of it.
  least_to_grow_ = is_far_ ? 0 : model_.rank() + 1;
  model_.components.append(added, bases_);
  return true;
}

bool Iteration::grow_bases() {
  constexpr double kSettledPerRow = 0.02;
  const std::vector<Index>& n_levels = accepted_.n_detail_levels;
  const bool is_settled = model_.rank() == accepted_.model.rank() && !is_far_ &&
                          move_.expectation.movement < kSettledPerRow * accepted_.sums.n_rows();
  std::vector<Index> factors;
  for (Index m = 0; m < bases_.n_markers(); ++m) {
    const Index for_cycles = n_levels.empty() ? 1
                                              : refinement(accepted_.sums.markers[m], residual_ratio(accepted_.sums, m),
                                                           bases_[m].n_intervals(), n_levels[m]);
    const bool is_cramped = origin_ != Origin::kLikeData && is_settled && needs_finer_splines(model_, bases_, m);
    factors.push_back(std::max<Index>(for_cycles, is_cramped ? 2 : 1));
  }
  const bool grows = refine(model_, bases_, data_.study, factors);
  seeks_detail_ = grows || (seeks_detail_ &&
                            (n_levels.empty() || move_.expectation.movement > kFarPerRow * accepted_.sums.n_rows()));
  if (!grows) return false;
  least_to_grow_ = 0;
  // The finer splines need not hold the coarser ones, so the next pass is not held against this one.
  move_.allowance = std::numeric_limits<double>::max();
  return true;
}

// The mean and the components first have a look at every row that passed the screening, so that no real feature is
// taken for outliers. Returns whether the objective has changed.
bool Iteration::start_families() {
  bool starts = false;
  for (Index m = 0; m < bases_.n_markers(); ++m) {
    const bool if_wild = robustness_ == Robustness::kIfWild && !data_.study.has_real_extremes[m];
    double& threshold = model_.markers[m].tails.threshold;
    const bool may_be_robust = if_wild || robustness_ == Robustness::kAlways;
    if (std::isfinite(threshold) || !may_be_robust || model_.markers[m].family.is_discrete()) continue;
    threshold = if_wild ? kWildThreshold : fpca::kTailThreshold;
    starts = true;
  }
  if (!starts) return false;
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
