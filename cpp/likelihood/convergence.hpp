// When the iteration may stop.
#pragma once

#include <limits>
#include <optional>

#include "likelihood/model.hpp"

namespace loeve::likelihood {

enum class Stop : std::uint8_t {
  kConverged,
  kStalled,  // no step raises the objective, or the steps no longer shrink
  kPassLimit,
};

// How far a step goes.
struct Stride {
  double movement;    // its square in the information
  double edf;         // the sampling error's is about this
  double dispersion;  // times this
  double drift;
  bool is_linear;  // whether the steps shrink only at a steady rate, as they do with a family's stand-ins
};

// The squared change of W W', over about the sampling error that it would have if the whole curves were seen. The
// likelihood can be all but flat where that changes, as between times at which no one subject was seen.
double drift(const Model& from, const Model& to, const Bases& bases, double n_subjects);

class Convergence {
 public:
  // A step that `is_plain` left the model's form as it was, and was near the optimum.
  std::optional<Stop> after(const Stride& stride, bool is_plain);

 private:
  double last_drift_ = 0;
  double last_movement_ = 0;
  // The least movement since the model last changed its form, and the steps since then.
  double least_movement_ = std::numeric_limits<double>::infinity();
  int n_idle_ = 0;
};

}  // namespace loeve::likelihood
