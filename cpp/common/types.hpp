#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <stdexcept>

namespace loeve {

using Eigen::Index;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Indices = Eigen::Matrix<std::int64_t, Eigen::Dynamic, 1>;

constexpr double kPi = 3.14159265358979323846;

// Views of the caller's memory, for arrays that grow with the data.
using VectorView = Eigen::Ref<const Vector>;
using RowMatrixView = Eigen::Ref<const RowMatrix>;
using IndicesView = Eigen::Ref<const Indices>;

// Every entry point checks its arguments with this, so that no caller can make it read out of bounds.
inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

template <class Derived>
bool has_shape(const Eigen::EigenBase<Derived>& matrix, Index rows, Index cols) {
  return matrix.rows() == rows && matrix.cols() == cols;
}

// Symmetric matrices are packed by rows of the lower triangle.
constexpr Index packed_size(Index n) { return n * (n + 1) / 2; }
constexpr Index packed_index(Index row, Index col) { return packed_size(row) + col; }

inline Matrix unpack(const VectorView& packed, Index n) {
  Matrix out(n, n);
  for (Index i = 0; i < n; ++i)
    for (Index j = 0; j <= i; ++j) out(i, j) = out(j, i) = packed[packed_index(i, j)];
  return out;
}

// Subject i owns entries offsets[i] up to offsets[i + 1] of arrays with n_rows entries.
inline void require_offsets(const IndicesView& offsets, Index n_rows) {
  const Index n = offsets.size() - 1;
  require(n >= 0 && offsets[0] == 0 && offsets[n] == n_rows, "offsets must run from 0 to the number of rows");
  require((offsets.tail(n).array() >= offsets.head(n).array()).all(), "offsets must not decrease");
}

}  // namespace loeve
