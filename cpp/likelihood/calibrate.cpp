#include "likelihood/calibrate.hpp"

#include <cmath>

#include "likelihood/update.hpp"

namespace loeve::likelihood {

Calibration calibrate(const Data& data, const Spline& spline, const Matrix& factor, double known_noise) {
  constexpr int kMaxSteps = 50;
  constexpr double kTolerance = 0.01;  // of the variances' sum, and of the noise
  data.study.check();
  require(data.study.n_covariates == 0, "calibration takes no covariates");
  require(factor.rows() == spline.size(), "the factor needs a row for each spline");
  const Basis basis = make_basis(spline, data.study.visit_times[0], false);
  const Matrix spectral_basis = basis.functions * basis.spectral_basis;
  const Index n_spectra = basis.spectra.cols();

  // The data are standardised, so their variance is 1.
  MarkerInput input{0,
                    spline.knots(),
                    spectral_basis,
                    Matrix::Zero(factor.cols() + 1, basis.size()),
                    {},
                    basis.spectra,
                    Vector::Constant(n_spectra + 1, 0.01)};
  input.theta.bottomRows(factor.cols()) = factor.transpose() * spline.gram() * spectral_basis;
  input.variances[0] = known_noise > 0 ? known_noise : 0.1;
  for (int step = 0; step < kMaxSteps; ++step) {
    const Vector before = input.variances;
    update_variances(input.variances, data.checked_sums({input}).markers[0],
                     {0, known_noise > 0 ? Free::kProcesses : Free::kBoth, 1e-8, 1});
    if (std::abs(input.variances[0] - before[0]) < kTolerance * before[0] &&
        std::abs(input.variances.sum() - before.sum()) < kTolerance * before.sum())
      break;
  }
  const Vector spectrum = basis.spectra * input.variances.tail(n_spectra);
  return {input.variances[0], spectral_basis * spectrum.asDiagonal() * spectral_basis.transpose()};
}

}  // namespace loeve::likelihood
