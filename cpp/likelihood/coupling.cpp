#include "likelihood/coupling.hpp"

#include <cmath>

#include "common/linalg.hpp"

namespace loeve::likelihood {
namespace {

// The variances enter the mean as the splines that interpolate them at these points.
struct Points {
  Points(const Basis& basis, const MarkerModel& own) {
    const Vector times = basis.spline.greville_points();
    functions = basis.spline.values(times, RowMatrix(basis.functions));
    hats = Spline(own.noise_knots, 1).values(times, RowMatrix::Identity(kNoiseNodes, kNoiseNodes));
    noise = (hats * own.log_noise).array().exp();
    interpolation = positive_inverse(functions.transpose() * functions) * functions.transpose();
  }

  Matrix functions;
  Matrix hats;
  Vector noise;
  Matrix interpolation;  // from values to coordinates
};

// They are the regressions of the subjects' scores for the variances on those for the mean. Where a subject's rows all
// but reveal its level, the true slopes are 0, and these would show only how skewed the levels are.
Matrix estimated_slopes(const Model& model, const Bases& bases, const Sums& sums, const Gradient& gradient) {
  constexpr double kSteepest = 1.2;  // per standard deviation of a measurement
  const Vector totals = model.total_variances(bases);
  Matrix slopes = Matrix::Zero(bases.n_markers(), 2);
  for (Index m = 0; m < slopes.rows(); ++m) {
    const Matrix& products = sums.markers[m].with_mean_score;
    if (sums.markers[m].n_sites == 0 || !(products(0, 0) > 0)) continue;
    const double information = gradient.information(bases.first(m), bases.first(m)) / sums.n_subjects;
    const double revealed = std::min(information * model.curve_variance(bases, m), 1.0);
    const double bound = kSteepest / std::sqrt(totals[m]);
    slopes.row(m) << products(1, 0), products(2, 0) / model.markers[m].log_noise.array().exp().mean();
    slopes.row(m) = (1 - revealed * revealed) * (slopes.row(m) / products(0, 0)).cwiseMin(bound).cwiseMax(-bound);
  }
  return slopes;
}

}  // namespace

Vector coupled_part(const Model& model, const Bases& bases) {
  Vector out = Vector::Zero(bases.size());
  for (Index m = 0; m < bases.n_markers(); ++m) {
    if (model.coupling.row(m).isZero(0)) continue;
    const Points points(bases[m], model.markers[m]);
    const Matrix components = points.functions * bases.rows(model.components.values, m);
    const Vector variance = components.rowwise().squaredNorm().array() + model.markers[m].markov.variances.sum();
    bases.rows(out, m) = points.interpolation * (model.coupling(m, 0) * variance + model.coupling(m, 1) * points.noise);
  }
  return out;
}

void recouple(Model& model, const Bases& bases, const Matrix& slopes) {
  model.coupling = slopes - model.coupling;
  model.known.values.col(0) += coupled_part(model, bases);
  model.coupling = slopes;
}

void couple(Model& model, const Bases& bases, Sums& sums, Gradient& gradient) {
  recouple(model, bases, estimated_slopes(model, bases, sums, gradient));
  for (Index m = 0; m < bases.n_markers(); ++m) {
    if (model.coupling.row(m).isZero(0)) continue;
    // By the chain rule, through the mean's gradient at each point.
    const Points points(bases[m], model.markers[m]);
    const Vector by_mean = points.interpolation.transpose() * bases.rows(gradient.of_known, m).col(0);
    const Vector by_variance = -model.coupling(m, 0) * by_mean;
    Vector of_variances(kVariances);
    of_variances << -model.coupling(m, 1) * points.hats.transpose() * points.noise.cwiseProduct(by_mean),
        Vector::Constant(fpca::kProcesses, by_variance.sum());
    gradient.of_variances.segment<kVariances>(m * kVariances) += of_variances;
    sums.seen.segment<kVariances>(m * kVariances) += 2 * of_variances.cwiseMax(0);
    sums.expected.segment<kVariances>(m * kVariances) -= 2 * of_variances.cwiseMin(0);

    const Matrix twice = 2 * points.functions.transpose() * by_variance.asDiagonal() * points.functions;
    gradient.scatter.block(bases.first(m), bases.first(m), twice.rows(), twice.cols()) += twice;
    const Matrix w = bases.rows(model.components.values, m);
    sums.deviance_gain += (w.transpose() * twice * w).diagonal();
  }
}

}  // namespace loeve::likelihood
