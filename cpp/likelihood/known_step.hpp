// The step of the mean and the covariates' effects: penalised generalised least squares, with the covariance held.
#pragma once

#include "likelihood/model.hpp"

namespace loeve::likelihood {

// A step, and what the penalised objective is expected to do along it.
struct Expectation {
  double slope = 0;            // of the whole objective, which should gain half of this
  double tilt = 0;             // of all in it but the log-likelihood
  double prior_curvature = 0;  // of that same part
  double movement = 0;         // the step's square in the data's information, which is in squared standard errors

  Expectation& operator+=(const Expectation& other) {
    slope += other.slope;
    tilt += other.tilt;
    prior_curvature += other.prior_curvature;
    movement += other.movement;
    return *this;
  }
};

// Entries run through all the coordinates for the mean, and then for each covariate.
struct KnownStep {
  Matrix change;
  Matrix information;
  Matrix posterior;    // covariance
  Matrix score_after;  // the log-likelihood's gradient at the step's end
  double edf;
  Expectation expectation;
};

// It tunes the priors, and leaves the values.
KnownStep known_step(Smooths& known, const Matrix& components, const Bases& bases, const Sums& sums,
                     const Gradient& gradient, bool is_far);

}  // namespace loeve::likelihood
