#pragma once

#include "likelihood/model.hpp"

namespace loeve::likelihood {

// Products of [spline design, y] with itself: over all rows, and over the subjects' mean rows.
struct StartSums {
  Matrix all;
  Matrix between;

  StartSums& operator+=(const StartSums& other);
};

StartSums sum_start(const RowsView& rows, Index n_splines, const Runner& runner);

Model starting_model(const Basis& basis, const Census& census, const StartSums& sums, Index rank);

}  // namespace loeve::likelihood
