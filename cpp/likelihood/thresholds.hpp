// An ordinal marker's thresholds.
#pragma once

#include "fpca/batch.hpp"
#include "likelihood/known_step.hpp"

namespace loeve::likelihood {

// Adds the thresholds' gradient and information.
void add_thresholds(const fpca::Batch& batch, Index marker, const Vector& thresholds, MarkerSums& own);

// Takes this share of a scoring step. It neither shifts nor stretches the thresholds as a whole, since that is the
// work of the mean and of the noise, whose steps allow for the components.
Expectation step_thresholds(Vector& thresholds, const MarkerSums& sums, double length);

}  // namespace loeve::likelihood
