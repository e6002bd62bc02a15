#pragma once

#include "rkhs/problem.hpp"
#include "rkhs/sums.hpp"

namespace loeve::rkhs {

struct Fit {
  Matrix covariance;  // of spline coefficients
  double strength;    // the penalty that was used is this multiple of the given one
  Index rank;
  double loss;
  double objective;
  double optimality;
  int n_iterations;
  bool converged;
  // The cross-validation path, from the strongest penalty down.
  std::vector<double> path_strengths;
  std::vector<double> path_errors;
};

// With one fold, fits the given penalty. With more, chooses its multiple by cross-validation.
Fit fit(const std::vector<Sums>& folds, const Spline& spline, const Penalty& penalty,
        const std::function<void(double)>& report, const Runner& runner);

}  // namespace loeve::rkhs
