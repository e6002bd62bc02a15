#include "likelihood/effects.hpp"

#include "common/linalg.hpp"
#include "likelihood/coupling.hpp"

namespace loeve::likelihood {
namespace {

// Groups tend to differ in the ways that subjects do. Under a smoothness prior alone, such a difference of a few
// standard errors is smoothed to a line, and the line's band is far too narrow where subjects vary most.
Matrix widened_prior(const Model& model, const Bases& bases, Index marker, double n_subjects) {
  constexpr double kStandardErrors = 3;
  const Basis& basis = bases[marker];
  const Index q = basis.size();
  const Matrix w = bases.rows(model.components.values, marker);
  const Matrix residual = model.markers[marker].markov.projected(basis.spline);
  const Matrix covariance = w * w.transpose() + basis.coordinates(basis.coordinates(residual).transpose());
  const Matrix precisions = model.known.precision(bases);
  Matrix out = Matrix::Zero(q * precisions.cols(), q * precisions.cols());
  for (Index a = 0; a < precisions.cols(); ++a) {
    Matrix variance = kStandardErrors * kStandardErrors / n_subjects * covariance;
    if (a == 0) variance += w * w.transpose();  // as in `known_step`
    variance.diagonal() += bases.rows(precisions, marker).col(a).cwiseInverse();
    out.block(a * q, a * q, q, q) = positive_inverse(variance);
  }
  return out;
}

}  // namespace

std::vector<Effects> effect_equations(const Model& model, const Bases& bases, const KnownStep& step,
                                      double n_subjects) {
  // While one marker's effects are estimated, the others' have this share of their prior precision. So little keeps
  // their smoothing from biasing it.
  constexpr double kWeakPrior = 0.01;
  std::vector<Effects> out;
  std::vector<std::vector<Index>> places(bases.n_markers());
  const Vector origin = model.known.values.reshaped();
  const Vector coupled = coupled_part(model, bases);
  Matrix precision = step.information;
  Vector score = step.score_after.reshaped();
  for (Index m = 0; m < bases.n_markers(); ++m) {
    for (Index a = 0; a < model.known.count(); ++a)
      for (Index j = 0; j < bases[m].size(); ++j) places[m].push_back(a * bases.size() + bases.first(m) + j);
    out.push_back({bases[m].functions, step.information(places[m], places[m]), score(places[m]), origin(places[m]),
                   widened_prior(model, bases, m, n_subjects), Matrix::Identity(origin.size(), origin.size()),
                   bases.rows(coupled, m)});
    precision(places[m], places[m]) += kWeakPrior * out[m].prior;
    score(places[m]) -= kWeakPrior * out[m].prior * out[m].origin;
  }
  if (bases.n_markers() == 1) return out;

  const Matrix covariance = positive_inverse(precision);
  const Vector change = covariance * score;
  for (Index m = 0; m < bases.n_markers(); ++m) {
    const Matrix schur_complement = positive_inverse(covariance(places[m], places[m]));
    out[m].information = schur_complement - kWeakPrior * out[m].prior;
    out[m].influence = schur_complement * covariance(places[m], kAll);
    out[m].score = schur_complement * Vector(change(places[m])) + kWeakPrior * out[m].prior * out[m].origin;
  }
  return out;
}

}  // namespace loeve::likelihood
