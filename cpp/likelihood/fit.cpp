#include "likelihood/fit.hpp"

#include <algorithm>

namespace loeve::likelihood {
namespace {

// The posterior covariances of the mean and of the components, whose rotations change nothing.
Matrix uncertainty_of(const Iteration& iteration) {
  const Matrix& w = iteration.model().components.values;
  constexpr double kCollinear = 1e-9;
  const Index q = w.rows();
  const Matrix unit = w.colwise().normalized();
  const Matrix across =
      Matrix::Identity(q, q) -
      unit * positive_inverse(unit.transpose() * unit + kCollinear * Matrix::Identity(w.cols(), w.cols())) *
          unit.transpose();
  return iteration.known().posterior.topLeftCorner(q, q) + across * iteration.uncertainty() * across;
}

// Of all the coordinates with this marker's.
Matrix covariance_with(const Model& model, const Bases& bases, Index marker) {
  const Basis& basis = bases[marker];
  const Matrix& w = model.components.values;
  const Matrix projected = model.markers[marker].markov.projected(basis.spline);
  Matrix covariance = w * bases.rows(w, marker).transpose();
  bases.rows(covariance, marker) += basis.coordinates(basis.coordinates(projected).transpose());
  return covariance;
}

// The residual process is fitted mostly to the curves' fine detail. It may then give a smooth function more variance
// than the curves have, and no component can take any away. Where that is evident, the covariance S takes one step of
// EM, to the curves' mean posterior second moment S + S sum(a a' - H) S / n. This is by what it falls.
Matrix surplus_of(const Iteration& iteration, Index marker, double n_subjects) {
  constexpr double kStandardErrors = 3;
  constexpr double kLeastFall = 1e-3;  // of an eigenvalue, as a share of their sum
  constexpr double kRamp = 0.3;        // over which the step sets in, as a share of the evidence that it needs
  const Bases& bases = iteration.bases();
  const Gradient& gradient = iteration.gradient();
  const Matrix covariance = covariance_with(iteration.examined(), bases, marker);
  const Eigenpairs pairs = symmetric_eigen(bases.rows(covariance, marker));
  const Matrix with_scores = covariance * pairs.vectors;
  const Matrix expected = with_scores.transpose() * gradient.information * with_scores / n_subjects;
  const Matrix fall = expected - with_scores.transpose() * gradient.scatter * with_scores / n_subjects;
  // The scores' mean squares would fall short by this share by chance, or less.
  const double by_chance = 1 - std::exp(-kStandardErrors * std::sqrt(2 / n_subjects));
  const Vector harmless = (by_chance * expected.diagonal()).cwiseMax(kLeastFall * pairs.values.sum());
  const double share = std::clamp((fall.diagonal().cwiseQuotient(harmless).maxCoeff() - 1) / kRamp, 0.0, 1.0);
  const Matrix last_step = covariance_with(iteration.model(), bases, marker) - covariance;
  return share * (bases.rows(last_step, marker) + pairs.vectors * fall * pairs.vectors.transpose());
}

Fit finished(Iteration iteration, const Study& study) {
  const Stop stop = iteration.run();
  const Model& model = iteration.model();
  const Bases& bases = iteration.bases();
  const Matrix uncertainty = uncertainty_of(iteration);
  const std::vector<Effects> effects = effect_equations(model, bases, iteration.known(), study.n_subjects);
  const Matrix latent = model.latent_known(bases);
  Fit out{model, {}, iteration.turns(), stop == Stop::kConverged, stop == Stop::kStalled};
  for (Index m = 0; m < bases.n_markers(); ++m) {
    const Matrix& functions = bases[m].functions;
    const auto own = uncertainty.block(bases.first(m), bases.first(m), bases[m].size(), bases[m].size());
    out.markers.push_back({functions * bases.rows(latent, m).col(0), functions * bases.rows(model.components.values, m),
                           functions * own * functions.transpose(),
                           functions * surplus_of(iteration, m, study.n_subjects) * functions.transpose(),
                           model.markers[m].tails.threshold == fpca::kTailThreshold, effects[m]});
  }
  return out;
}

// A few thousand of the subjects, if there are many more. Most of the passes then go over these alone.
std::optional<Data> some_subjects(const Data& data, const Model& model, const Bases& bases) {
  constexpr double kSubjects = 2000;
  constexpr double kLargestShare = 0.3;
  constexpr double kFewestRows = 1000;  // of each marker
  const double share = kSubjects / data.study.n_subjects;
  if (share > kLargestShare) return std::nullopt;
  Data some = data;
  some.sums = [&data, share](PassInput input) {
    input.included_share = share;
    return data.sums(input);
  };
  PassInput count = model.pass_input(bases, 0, {});
  count.sampled_share = 0;
  const Sums sums = some.checked_sums(count);
  some.study.n_subjects = sums.n_subjects;
  const auto is_scarce = [](const MarkerSums& own) { return own.n_rows < kFewestRows; };
  // Where many subjects are exactly alike, they are all drawn or none is.
  const bool is_fair = sums.n_subjects > kSubjects / 2 && sums.n_subjects < 2 * kSubjects;
  return is_fair && std::none_of(sums.markers.begin(), sums.markers.end(), is_scarce) ? std::optional(some)
                                                                                      : std::nullopt;
}

}  // namespace

Fit fit(const Data& data, std::optional<bool> is_robust) {
  data.study.check();
  Robustness robustness = Robustness::kIfWild;
  if (is_robust) robustness = *is_robust ? Robustness::kAlways : Robustness::kNever;
  Bases bases;
  const Model model = starting_model(data, bases);
  const std::optional<Data> some = some_subjects(data, model, bases);
  if (!some) return finished(Iteration(data, model, bases, robustness, Origin::kRough), data.study);
  Iteration first(*some, model, bases, robustness, Origin::kRough);
  first.run();
  Fit out = finished(Iteration(data, first.model(), first.bases(), robustness, Origin::kFewerSubjects), data.study);
  out.turns.insert(out.turns.begin(), first.turns().begin(), first.turns().end());
  return out;
}

Fit refit(const Data& data, const Model& model) {
  data.study.check();
  require(model.markers.size() == data.study.visit_times.size(), "the model is of other markers");
  const Bases bases = model.bases();
  model.check(bases);
  return finished(Iteration(data, model, bases, Robustness::kNever, Origin::kLikeData), data.study);
}

}  // namespace loeve::likelihood
