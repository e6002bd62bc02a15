// Generalised least squares for the means and effects of all markers at once, under their fitted joint covariance.
//
// Subject i has y = (x' (x) A) beta + Z z + e. A is block diagonal, with each marker's design in its coordinates, and
// Z stacks the markers' components. z ~ N(0, I), and e has the block diagonal covariance R. By Woodbury's identity,
// A' Cov(y)^-1 A = A' R^-1 A - H C H', where H = A' R^-1 Z and C = (I + Z' R^-1 Z)^-1.
#pragma once

#include <vector>

#include "likelihood/rows.hpp"

namespace loeve::likelihood {

// In spline coefficients.
struct FittedMarker {
  Matrix functions;  // the coordinates of beta
  Vector mean;
  Matrix components;
  Matrix remainder;  // the covariance of all else but the noise
  double noise_variance;
};

// Entries run through every marker's coordinates for the mean, and then for each covariate.
struct JointEffectSums {
  Matrix information;
  Vector score;  // where every effect is zero, and the means are the fitted ones

  JointEffectSums& operator+=(const JointEffectSums& other);
};

JointEffectSums sum_joint_effects(const std::vector<RowsView>& rows, const RowMatrixView& covariates,
                                  const std::vector<FittedMarker>& markers, const Runner& runner);

}  // namespace loeve::likelihood
