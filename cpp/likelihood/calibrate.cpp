#include "likelihood/calibrate.hpp"

#include <cmath>

#include "likelihood/variance_step.hpp"

namespace loeve::likelihood {

Calibration calibrate(const Data& data, const Spline& spline, const Matrix& factor, double known_noise) {
  constexpr int kMostPasses = 50;
  constexpr double kTolerance = 0.5;  // log-likelihood
  // The result is kept in the splines, so no process may be finer than they are.
  constexpr double kShortestRange = 1.0 / 32;
  constexpr double kWiggleRange = 0.04;  // a smoother misses finer detail than the likelihood's components do
  data.study.check();
  require(data.study.n_covariates == 0, "calibration takes no covariates");
  require(factor.rows() == spline.size(), "the factor needs a row for each spline");

  // The data are standardised, so their variance is 1.
  const double lag = std::max(data.start_sums(0, spline.knots(), false).typical_lag(), kShortestRange);
  Model model{{starting_marker(spline.knots(), data.study.visit_times[0], 2 * lag, 1)}, {}, {}, Matrix::Zero(1, 2)};
  MarkerModel& own = model.markers[0];
  own.markov.ranges[kWiggle] = kWiggleRange;
  if (known_noise > 0) own.log_noise.setConstant(std::log(known_noise));
  const RowMatrix no_mean = RowMatrix::Zero(spline.size(), 1);
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const MarkerInput input{own.knots,  no_mean,         factor,
                            own.markov, own.noise_knots, own.log_noise,
                            own.tails,  own.family,      RowMatrix(spline.size(), 0),
                            0};
    const Sums sums = data.checked_sums({{input}, 0, 1, 1});
    Vector gradient = (sums.seen - sums.expected) / 2;
    Vector scale = to_fisher(sums, 1);
    if (known_noise > 0) {
      gradient.head<kNoiseNodes>().setZero();
      scale.head<kNoiseNodes>().setZero();
    }
    const Matrix information = sums.information.selfadjointView<Eigen::Lower>();
    const Vector step = variance_step(model, sums, gradient, scale.asDiagonal() * information * scale.asDiagonal());
    model.set_variances(model.variances() + variance_change(step));
    if (gradient.dot(step) / 2 < kTolerance) break;
  }
  return {std::exp(own.log_noise[0]), own.markov.projected(spline)};
}

}  // namespace loeve::likelihood
