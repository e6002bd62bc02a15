#include "likelihood/effects.hpp"

#include "common/linalg.hpp"
#include "likelihood/update.hpp"

namespace loeve::likelihood {
namespace {

// Groups tend to differ in the ways that subjects do. Under a smoothness prior alone, such a difference of a few
// standard errors is smoothed to a line, and the line's band is far too narrow where subjects vary most.
Matrix widened_prior(const Matrix& precisions, const Matrix& covariance, double n_subjects) {
  constexpr double kStandardErrors = 3;
  const Index q = precisions.rows();
  Matrix out = Matrix::Zero(precisions.size(), precisions.size());
  for (Index a = 0; a < precisions.cols(); ++a) {
    Matrix variance = kStandardErrors * kStandardErrors / n_subjects * covariance;
    variance.diagonal() += precisions.col(a).cwiseInverse();
    out.block(a * q, a * q, q, q) = lower_gram(inverse_root(variance).matrix);
  }
  return out;
}

}  // namespace

Effects estimate_effects(const Model& model, const Basis& basis, Index marker, const Data& data) {
  constexpr int kMaxSteps = 100;
  constexpr double kEdfTolerance = 0.01;
  const Index q = basis.size();
  const Index k = model.n_known;

  // With the whole covariance as one residual process, the pass's R is Cov y.
  const Eigenpairs fitted = symmetric_eigen(model.covariance(basis) + model.uncertainty());
  Basis whole = basis;
  whole.spectral_basis = fitted.vectors;
  whole.spectra = fitted.values.cwiseMax(0);
  Model known = model;
  known.theta = Matrix::Zero(k, q);
  known.theta.row(0) = model.theta.row(0);
  known.posterior.setZero(k * q, k * q);
  known.variances = Eigen::Vector2d(model.variances[0], 1);
  known.size_penalty.conservativeResize(k);
  known.roughness_penalty.conservativeResize(k);
  const MarkerSums sums = data.checked_sums({known.pass_input(whole, marker)}).markers[0];

  const Matrix origin = known.theta;
  Vector edf = Vector::Zero(k);
  for (int step = 0; step < kMaxSteps; ++step) {
    known.theta = origin;
    const Vector before = std::exchange(edf, update_theta(known, whole, sums).edf);
    if ((edf - before).cwiseAbs().maxCoeff() < kEdfTolerance) break;
    update_penalties(known, whole, 0);
  }
  return {basis.functions, theta_information(whole, sums).selfadjointView<Eigen::Lower>(),
          (whole.spectral_basis * sums.target).reshaped(), origin.transpose().reshaped(),
          widened_prior(prior_precision(known, whole), model.covariance(basis), data.study.n_subjects)};
}

}  // namespace loeve::likelihood
