#pragma once

#include "likelihood/data.hpp"

namespace loeve::likelihood {

struct Calibration {
  double noise_variance;
  Matrix remainder;  // a covariance of spline coefficients
};

// For a covariance that another estimator found, the likeliest noise and the likeliest residual process for what it
// missed. The data have no mean, and `factor` is a root of that covariance in the spline's coefficients.
// A positive `known_noise` is kept.
Calibration calibrate(const Data& data, const Spline& spline, const Matrix& factor, double known_noise);

}  // namespace loeve::likelihood
