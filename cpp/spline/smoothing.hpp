#pragma once

#include "common/shards.hpp"
#include "curves/curves.hpp"
#include "spline/spline.hpp"

namespace loeve {

// The coefficients of a smoothing spline through all rows, with the penalty on f'' that minimises generalised
// cross-validation. No subject weighs more than `most_rows` rows.
Vector smooth_by_gcv(const Curves& curves, const Spline& spline, double most_rows, const Runner& runner);

}  // namespace loeve
