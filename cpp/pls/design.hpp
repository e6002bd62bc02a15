// Products with a centred, weighted matrix that is never formed.
#pragma once

#include "common/shards.hpp"

namespace loeve::pls {

// diag(row_factors) (x - shift). A row whose factor is zero is not read.
struct Design {
  RowMatrixView x;
  VectorView shift;
  VectorView row_factors;

  void check() const;
  [[nodiscard]] Vector times(const Vector& weight, const Runner& runner) const;
  [[nodiscard]] Matrix transposed_times(const Matrix& columns, const Runner& runner) const;
  [[nodiscard]] Vector column_squares(const Runner& runner) const;
};

template <class Scalar>
using StridedView = Eigen::Ref<const Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>, 0,
                               Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

// Writes the listed rows of [diag(row_factors) (x - shift), rest] to `out`, for a Gram matrix to be taken of them.
template <class Scalar>
void pack_rows(const StridedView<Scalar>& x, const VectorView& shift, const VectorView& row_factors,
               const RowMatrixView& rest, const IndicesView& rows, Eigen::Ref<RowMatrix> out);

}  // namespace loeve::pls
