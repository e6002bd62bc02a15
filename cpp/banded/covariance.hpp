// Covariance matrices kept as bands in LAPACK's lower layout: band(h, j) is entry (j + h, j).
#pragma once

#include "common/shards.hpp"

namespace loeve::banded {

struct SampleBand {
  Matrix band;
  Vector mean;
};

// The sample covariance of the listed rows of x, up to `width` places from the diagonal.
SampleBand sample_band(const RowMatrixView& x, const IndicesView& rows, Index width, const Runner& runner);

// A lower bound, within about 1e-3, on the smallest eigenvalue of a band with a unit diagonal; or `enough`, if that
// is one.
double least_eigenvalue(const Eigen::Ref<const Matrix>& band, double enough, const Runner& runner);

RowMatrix multiply(const Eigen::Ref<const Matrix>& band, const RowMatrixView& x, const Runner& runner);

}  // namespace loeve::banded
