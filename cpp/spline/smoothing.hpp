#pragma once

#include <optional>

#include "common/shards.hpp"
#include "curves/curves.hpp"
#include "spline/spline.hpp"

namespace loeve {

struct Smooth {
  Vector coefficients;
  double log_penalty;
};

// A smoothing spline through all rows, with the penalty on f'' that minimises generalised
// cross-validation unless one is given. No subject weighs more than `most_rows` rows.
Smooth smooth_by_gcv(const Curves& curves, const Spline& spline, double most_rows, std::optional<double> log_penalty,
                     const Runner& runner);

}  // namespace loeve
