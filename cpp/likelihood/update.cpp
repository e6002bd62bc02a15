#include "likelihood/update.hpp"

#include <cmath>
#include <limits>

#include "common/linalg.hpp"

namespace loeve::likelihood {
namespace {

constexpr double kTiny = std::numeric_limits<double>::min();

// (map (x) I) posterior (map (x) I)'
Matrix map_posterior(Matrix posterior, const Matrix& map, Index q) {
  for (int side = 0; side < 2; ++side) {
    const Index rows = posterior.rows();
    const Matrix mapped = Eigen::Map<const Matrix>(posterior.data(), rows * q, map.cols()) * map.transpose();
    posterior = Eigen::Map<const Matrix>(mapped.data(), rows, map.rows() * q).transpose();
  }
  return posterior;
}

}  // namespace

Matrix prior_precision(const Model& model, const Basis& basis) {
  return (basis.curvature * model.roughness_penalty.transpose()).rowwise() + model.size_penalty.transpose();
}

Matrix theta_information(const Basis& basis, const MarkerSums& sums) {
  const Index q = basis.size();
  const Index k = sums.target.cols();
  Matrix information(k * q, k * q);
  Matrix half(q, q);
  for (Index a = 0; a < k; ++a)
    for (Index b = 0; b <= a; ++b) {
      half.noalias() = basis.spectral_basis * unpack(sums.precision.col(packed_index(a, b)), q);
      information.block(a * q, b * q, q, q).noalias() = half * basis.spectral_basis.transpose();
    }
  return information;
}

ThetaFit update_theta(Model& model, const Basis& basis, const MarkerSums& sums) {
  const Index q = basis.size();
  const Index k = model.theta.rows();
  Matrix precision = theta_information(basis, sums);
  const Matrix prior = prior_precision(model, basis);
  precision.diagonal() += prior.reshaped();
  const InverseRoot root = inverse_root(precision);
  model.posterior = lower_gram(root.matrix);

  // The pass measured y from the old mean and effects, so those are solved for as corrections.
  const Matrix old_known = model.theta.topRows(model.n_known).transpose();
  Matrix target = basis.spectral_basis * sums.target;
  target.leftCols(model.n_known) -= prior.leftCols(model.n_known).cwiseProduct(old_known);
  Vector solution = root.matrix.transpose() * (root.matrix * target.reshaped()).eval();
  solution.head(old_known.size()) += old_known.reshaped();
  model.theta = solution.reshaped(q, k).transpose();

  const Eigen::ArrayXd flat_prior = prior.reshaped();
  const Eigen::ArrayXd kept = flat_prior * model.posterior.diagonal().array();
  return {(1 - kept).reshaped(q, k).colwise().sum(),
          (flat_prior * solution.array().square() + kept - 1 - flat_prior.log()).sum() + root.log_det};
}

double update_variances(Vector& variances, const MarkerSums& sums, const VarianceStep& how) {
  constexpr double kLargestFactor = 3;
  constexpr double kLeastDf = 0.05;         // of the residuals' degrees of freedom
  constexpr double kRevivalShare = 0.1;     // of those, for a process that stands at zero
  constexpr double kCollinearRidge = 1e-3;  // processes that the data cannot tell apart share the step
  const Vector now = variances;
  const bool noise_only = how.free == Free::kNoise;

  // As in REML, the residuals are expected to fall short by what theta has fitted.
  const double residual_df = sums.expected.dot(now);
  const Vector expected = sums.expected.cwiseMax(kTiny) * std::max(1 - how.edf / residual_df, kLeastDf);
  // Average information, rescaled to the size that Fisher's has, since far from the optimum they differ.
  const Vector rescale = expected.cwiseQuotient(sums.seen.cwiseMax(1e-12 * expected)).cwiseSqrt();
  Matrix information = rescale.asDiagonal() * sums.information * rescale.asDiagonal();
  information.diagonal() = information.diagonal().cwiseMax(expected.cwiseAbs2() * (1e-12 / residual_df));
  Vector gradient = sums.seen - expected;
  // A prior density proportional to the noise's standard deviation keeps it off zero where the data say little.
  gradient[0] += 1 / now[0];
  information(0, 0) += 1 / (now[0] * now[0]);

  Vector lower = -now;
  Vector upper = (kLargestFactor - 1) * now + kRevivalShare * residual_df * expected.cwiseInverse();
  if (noise_only) lower.setZero(), upper.setZero();
  lower[0] = std::max(now[0] / (noise_only ? 2 : kLargestFactor), how.least_noise) - now[0];
  upper[0] = (kLargestFactor - 1) * now[0];
  if (how.free == Free::kProcesses) lower[0] = upper[0] = 0;

  const Vector scale = information.diagonal().cwiseMax(kTiny).cwiseSqrt();
  information = scale.cwiseInverse().asDiagonal() * information * scale.cwiseInverse().asDiagonal();
  information.diagonal().array() += kCollinearRidge;
  const Vector step = how.share * minimise_in_box(information, gradient.cwiseQuotient(scale), lower.cwiseProduct(scale),
                                                  upper.cwiseProduct(scale));
  variances = (now + step.cwiseQuotient(scale)).cwiseMax(0);
  return step[0] / std::sqrt(2.0);
}

void update_penalties(Model& model, const Basis& basis, double largest_gap) {
  constexpr double kLargestFactor = 10;
  // Components chase heavy-tailed subjects, so each of their degrees of freedom counts for more, as Kim and Gu advise.
  constexpr double kCaution = 1.4;
  constexpr double kLargestPenalty = 1e8;  // over the variance within subjects
  const Index q = basis.size();
  const Matrix prior = prior_precision(model, basis);
  const double least_ratio = std::pow(2 * largest_gap / kPi, 4);
  const auto factor = [&](double freed, double used) {
    return std::clamp(freed / std::max(used, kTiny), 1 / kLargestFactor, kLargestFactor);
  };
  for (Index a = 0; a < model.theta.rows(); ++a) {
    const bool is_component = a >= model.n_known;
    const Vector freed = (prior.col(a).cwiseInverse() - model.posterior.diagonal().segment(a * q, q)).cwiseMax(0);
    const Vector used = model.theta.row(a).cwiseAbs2();
    double& size = model.size_penalty[a];
    double& roughness = model.roughness_penalty[a];
    roughness *= factor((is_component ? kCaution : 1) * freed.dot(basis.curvature), used.dot(basis.curvature));
    if (is_component) {
      size = std::min(size * factor(freed.sum(), used.sum()), kLargestPenalty / model.within_scale);
      roughness = std::max(roughness, size * least_ratio);
    }
    roughness = std::min(roughness, kLargestPenalty / model.within_scale);
  }
}

Matrix expansion(const Sums& sums) {
  const Index r = sums.deviance_gain.size();
  const Index n_known = sums.moments.rows() - r;
  const Matrix moments = sums.moments / sums.moments(0, 0);
  const Matrix whitener = inverse_root(moments.topLeftCorner(n_known, n_known)).matrix;
  const Matrix explained = whitener * moments.topRightCorner(n_known, r);
  const Eigenpairs score_covariance =
      symmetric_eigen(moments.bottomRightCorner(r, r) - explained.transpose() * explained);
  Matrix map = Matrix::Identity(n_known + r, n_known + r);
  map.topRightCorner(n_known, r) = whitener.transpose() * explained;
  // The symmetric root, because any other would also rotate the components.
  map.bottomRightCorner(r, r) = score_covariance.vectors *
                                score_covariance.values.cwiseMax(0).cwiseSqrt().asDiagonal() *
                                score_covariance.vectors.transpose();
  return map;
}

Matrix rotate(Models& models, const Matrix& expansion, const std::vector<Index>& kept) {
  constexpr double kNegligibleSize = 1e-4;  // of the first component, or of ten times the noise and residual processes
  const Index n_known = models[0].n_known;
  const auto r = static_cast<Index>(kept.size()) - n_known;
  const Matrix selection = Matrix::Identity(expansion.rows(), expansion.rows())(kept, Eigen::placeholders::all);
  const Matrix components = selection.bottomRows(r) * expansion * joined_theta(models);
  const Eigenpairs sizes = symmetric_eigen(components * components.transpose());
  double yardstick = sizes.values[0];
  for (const Model& model : models) yardstick = std::min(yardstick, 10 * model.variances.sum());
  const Index rank = std::max<Index>(1, (sizes.values.array() > kNegligibleSize * yardstick).count());

  Matrix turn(n_known + rank, selection.cols());
  turn << selection.topRows(n_known), sizes.vectors.leftCols(rank).transpose() * selection.bottomRows(r);
  const Matrix map = turn * expansion;
  for (Model& model : models) {
    model.theta = map * model.theta;
    model.posterior = map_posterior(std::move(model.posterior), map, model.theta.cols());
    // A mixed component's prior variance is the same mixture of its parts'.
    for (Vector* penalty : {&model.size_penalty, &model.roughness_penalty})
      *penalty = (turn.cwiseAbs2() * penalty->cwiseInverse()).cwiseInverse().eval();
  }
  return turn;
}

}  // namespace loeve::likelihood
