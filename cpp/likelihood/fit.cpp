#include "likelihood/fit.hpp"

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

// The residual process is fitted mostly to the curves' fine detail. It may then give a smooth function more variance
// than the curves have, and no component can take any away. So each eigenvalue that is evidently too large takes one
// step of EM, to the mean square of its scores.
Matrix surplus_of(const Iteration& iteration, Index marker, double n_subjects) {
  constexpr double kStandardErrors = 3;
  constexpr double kRamp = 0.3;  // over which the step sets in, as a share of those
  const Bases& bases = iteration.bases();
  const Basis& basis = bases[marker];
  const Matrix& w = iteration.model().components.values;
  const Matrix projected = iteration.model().markers[marker].markov.projected(basis.spline);
  Matrix covariance = w * bases.rows(w, marker).transpose();  // of all the coordinates with this marker's
  bases.rows(covariance, marker) += basis.coordinates(basis.coordinates(projected).transpose());
  const Eigenpairs pairs = symmetric_eigen(bases.rows(covariance, marker));
  const Matrix with_scores = covariance * pairs.vectors;
  const auto along = [&](const Matrix& sum) {
    return Eigen::ArrayXd((sum * with_scores).cwiseProduct(with_scores).colwise().sum().transpose());
  };
  const Eigen::ArrayXd expected = along(iteration.gradient().information).min(n_subjects * pairs.values.array());
  const Eigen::ArrayXd shortfall = expected - along(iteration.gradient().scatter).max(0);
  // The scores' mean squares would fall short by this much by chance, or less.
  const double by_chance = 1 - std::exp(-kStandardErrors * std::sqrt(2 / n_subjects));
  const Eigen::ArrayXd evidence =
      (shortfall / (by_chance * expected.max(kNegligible * kNegligible)) - 1).max(0).min(kRamp) / kRamp;
  const Vector surplus = evidence * shortfall.max(0) / n_subjects;
  return pairs.vectors * surplus.asDiagonal() * pairs.vectors.transpose();
}

Fit finished(Iteration iteration, const Study& study) {
  const Stop stop = iteration.run();
  const Model& model = iteration.model();
  const Bases& bases = iteration.bases();
  const Matrix uncertainty = uncertainty_of(iteration);
  const std::vector<Effects> effects = study.n_covariates > 0
                                           ? effect_equations(model, bases, iteration.known(), study.n_subjects)
                                           : std::vector<Effects>(bases.n_markers());
  Fit out{model, {}, iteration.turns(), stop == Stop::kConverged, stop == Stop::kStalled};
  for (Index m = 0; m < bases.n_markers(); ++m) {
    const Matrix& functions = bases[m].functions;
    const auto own = uncertainty.block(bases.first(m), bases.first(m), bases[m].size(), bases[m].size());
    out.markers.push_back({functions * bases.rows(model.known.values, m).col(0),
                           functions * bases.rows(model.components.values, m), functions * own * functions.transpose(),
                           functions * surplus_of(iteration, m, study.n_subjects) * functions.transpose(),
                           model.markers[m].tails.threshold == fpca::kTailThreshold, effects[m]});
  }
  return out;
}

}  // namespace

Fit fit(const Data& data, std::optional<bool> is_robust) {
  data.study.check();
  Robustness robustness = Robustness::kIfWild;
  if (is_robust) robustness = *is_robust ? Robustness::kAlways : Robustness::kNever;
  Bases bases;
  const Model model = starting_model(data, bases);
  return finished(Iteration(data, model, bases, robustness, false), data.study);
}

Fit refit(const Data& data, const Model& model) {
  data.study.check();
  require(model.markers.size() == data.study.visit_times.size(), "the model is of other markers");
  const Bases bases = model.bases();
  model.check(bases);
  return finished(Iteration(data, model, bases, Robustness::kNever, true), data.study);
}

}  // namespace loeve::likelihood
