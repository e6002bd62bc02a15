#pragma once

#include "common/shards.hpp"
#include "curves/curves.hpp"
#include "spline/spline.hpp"

namespace loeve {

// The coefficients of a smoothing spline through all rows, with the penalty on f'' that minimises generalised
// cross-validation.
Vector smooth_by_gcv(const Curves& curves, const Spline& spline, const Runner& runner);

}  // namespace loeve
