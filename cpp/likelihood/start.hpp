#pragma once

#include "likelihood/model.hpp"

namespace loeve::likelihood {

// Products of [spline design, that times each covariate, y] with itself: over all rows, and over
// the subjects' mean rows.
struct StartSums {
  Matrix all;
  Matrix between;

  StartSums& operator+=(const StartSums& other);
};

StartSums sum_start(const RowsView& rows, const RowMatrixView& covariates, Index n_splines, const Runner& runner);

// A rough mean, effects and variances, with no components.
Model starting_model(const Basis& basis, const VisitTimes& times, const StartSums& sums, Index n_known);

// One marker's part of `rank` components, as columns. The markers take turns, each with its smoothest functions.
Matrix starting_components(const Model& model, Index rank, Index marker, Index n_markers);

}  // namespace loeve::likelihood
