// Kernel sums over scattered points.
#pragma once

#include "common/shards.hpp"
#include "local/moments.hpp"

namespace loeve::local {

// `totals` has a row for each point: its weight, then one or more responses, each already times that weight.
// The moments of each further response follow those of the first. `squared` uses the square of the kernel.
RowMatrix point_sums(const RowMatrixView& x, const RowMatrixView& totals, const RowMatrixView& at, const Kernel& kernel,
                     int degree, bool squared, const Runner& runner);

// The same for a line, a local linear fit and Epanechnikov's kernel, in time that is linear in the points and
// in `at` whatever the bandwidth. Both must ascend.
RowMatrix running_sums(const VectorView& x, const RowMatrixView& totals, const VectorView& at, double bandwidth);

// The least and greatest entry of each column, as two rows; NaN if any entry is not finite.
RowMatrix extremes(const RowMatrixView& x);

// Linear binning onto n_nodes even nodes from `low` to `high` along each axis, the last axis running fastest.
// Each node gets its shares of 1, y - offset and (y - offset)^2.
RowMatrix bin_points(const RowMatrixView& x, const VectorView& y, double offset, const Vector& low, const Vector& high,
                     Index n_nodes, const Runner& runner);

}  // namespace loeve::local
