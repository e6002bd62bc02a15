#pragma once

#include <functional>

#include "likelihood/start.hpp"

namespace loeve::likelihood {

// All that the fit sees of the data. The sums may come from one machine's threads or from a cluster.
struct Data {
  Census census;
  std::function<StartSums(const Spline&)> start_sums;
  std::function<Sums(const Spline&, const PassInput&)> sums;
  // Told after each iteration how far the fit has come, from 0 to 1.
  std::function<void(double)> report;

  [[nodiscard]] Sums checked_sums(const Spline& spline, const PassInput& input) const;
};

struct Outcome {
  double evidence;  // its lower bound, less a constant
  int n_iterations;
  bool converged;
};

// Improves the model, in one basis, until it stops changing. The rank can only fall.
Outcome iterate(Model& model, const Basis& basis, const Data& data);

}  // namespace loeve::likelihood
