// Small dense algebra on several subjects at once, one in each lane of a SIMD register. A 10 x 10 Cholesky factor
// cannot fill a register, but the same step of four or eight subjects can.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "common/types.hpp"

// Before a short loop of fixed length, whose values should stay in registers.
#define LOEVE_UNROLLED _Pragma("GCC unroll 16")
// After the arguments of a lambda that works on such values.
#ifdef __GNUC__
#define LOEVE_INLINED __attribute__((always_inline))
#else
#define LOEVE_INLINED
#endif

namespace loeve {

constexpr int kLanes = std::max<int>(2, Eigen::internal::packet_traits<double>::size);
using Lanes = Eigen::Array<double, kLanes, 1>;

// A strided window on a matrix of lanes.
struct LaneView {
  Lanes* data;
  Index rows;
  Index cols;
  Index row_stride;
  Index col_stride;

  Lanes& operator()(Index i, Index j) const { return data[i * row_stride + j * col_stride]; }
  [[nodiscard]] LaneView transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  [[nodiscard]] LaneView top(Index count) const { return {data, count, cols, row_stride, col_stride}; }
  [[nodiscard]] LaneView bottom(Index count) const { return transposed().columns(rows - count, count).transposed(); }
  [[nodiscard]] LaneView columns(Index first, Index count) const {
    return {data + first * col_stride, rows, count, row_stride, col_stride};
  }
};

// Storage that is reused from one batch to the next.
class LaneBuffer {
 public:
  LaneView shaped(Index rows, Index cols) {
    if (static_cast<Index>(storage_.size()) <= rows * cols) storage_.resize(rows * cols + 1, Lanes::Zero());
    return {storage_.data(), rows, cols, cols, 1};
  }

 private:
  std::vector<Lanes> storage_;
};

enum class Part : std::uint8_t {
  kWhole,
  kLowerResult,  // only entries (i, j <= i) are wanted
  kLowerLeft,    // the left factor is lower triangular, with its zeros stored
};

namespace detail {

template <int kRows, int kCols, bool kDiagonal, class Store>
EIGEN_ALWAYS_INLINE void product_tile(LaneView a, LaneView b, Index i0, Index j0, Index inner, const Store& store) {
  const Lanes* left = a.data + i0 * a.row_stride;
  const Lanes* right = b.data + j0 * b.row_stride;
  std::array<std::array<Lanes, kCols>, kRows> sum;
  for (auto& row : sum)
    for (auto& entry : row) entry.setZero();
  for (Index t = 0; t < inner; ++t, left += a.col_stride, right += b.col_stride)
    for (int i = 0; i < kRows; ++i)
      for (int j = 0; j < (kDiagonal ? i + 1 : kCols); ++j)
        sum[i][j] += left[i * a.row_stride] * right[j * b.row_stride];
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i)
#pragma GCC unroll 4
    for (int j = 0; j < (kDiagonal ? i + 1 : kCols); ++j) store(i0 + i, j0 + j, sum[i][j]);
}

template <int kRows, Part kPart, class Store>
EIGEN_ALWAYS_INLINE void product_strip(LaneView a, LaneView b, Index i0, const Store& store) {
  constexpr int kCols = kRows == 1 ? 6 : 3;
  const Index inner = kPart == Part::kLowerLeft ? i0 + kRows : a.cols;
  const Index end = kPart == Part::kLowerResult ? i0 : b.rows;
  Index j0 = 0;
  for (; j0 + kCols <= end; j0 += kCols) product_tile<kRows, kCols, false>(a, b, i0, j0, inner, store);
  for (; j0 < end; ++j0) product_tile<kRows, 1, false>(a, b, i0, j0, inner, store);
  if constexpr (kPart == Part::kLowerResult) product_tile<kRows, kRows, true>(a, b, i0, i0, inner, store);
}

}  // namespace detail

// Calls store(i, j, (a b')(i, j)), keeping a tile of sums in registers. Everything is taken by value: a SIMD store
// may alias anything, so whatever sits behind a reference would be read again after each one.
template <Part kPart = Part::kWhole, class Store>
EIGEN_DONT_INLINE void row_products(LaneView a, LaneView b, Store store) {
  Index i0 = 0;
  for (; i0 + 3 <= a.rows; i0 += 3) detail::product_strip<3, kPart>(a, b, i0, store);
  for (; i0 < a.rows; ++i0) detail::product_strip<1, kPart>(a, b, i0, store);
}

// out = a b'
template <Part kPart = Part::kWhole>
void multiply_rows(LaneView a, LaneView b, LaneView out) {
  row_products<kPart>(a, b, [out](Index i, Index j, const Lanes& value) { out(i, j) = value; });
}

// out(i, 0) -= the squared norm of row i of a b'
inline void subtract_squared_products(LaneView a, LaneView b, LaneView out) {
  row_products(a, b, [out](Index i, Index, const Lanes& value) { out(i, 0) -= value.square(); });
}

// out = a x, for single columns x and out
inline void multiply_column(LaneView a, LaneView x, LaneView out) {
  multiply_rows(x.transposed(), a, out.transposed());
}

inline Lanes squared_norm(LaneView a) {
  Lanes total = Lanes::Zero();
  for (Index i = 0; i < a.rows; ++i) {
    Lanes row = Lanes::Zero();
    for (Index j = 0; j < a.cols; ++j) row += a(i, j).square();
    total += row;
  }
  return total;
}

// Replaces the lower triangle of a = L L' by the whole of L^-1, and returns log det a.
// No pivot is smaller than `floor` in exact arithmetic, so rounding is not allowed to make one so.
inline Lanes invert_cholesky(LaneView a, double floor) {
  constexpr Index kPivotsPerLog = 8;  // few enough that their product cannot overflow
  const Index n = a.rows;
  Lanes log_det = Lanes::Zero();
  Lanes product = Lanes::Ones();
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < n; ++i) {
      Lanes sum = a(i, j);
      for (Index t = 0; t < j; ++t) sum -= a(i, t) * a(j, t);
      if (i == j) {
        sum = sum.max(floor);
        product *= sum;
        a(j, j) = sum.sqrt().inverse();
      } else {
        a(i, j) = sum * a(j, j);
      }
    }
    if ((j + 1) % kPivotsPerLog == 0 || j + 1 == n) {
      log_det += product.log();
      product.setOnes();
    }
  }
  for (Index i = 1; i < n; ++i)
    for (Index j = 0; j < i; ++j) {
      Lanes sum = Lanes::Zero();
      for (Index t = j; t < i; ++t) sum -= a(i, t) * a(t, j);
      a(i, j) = sum * a(i, i);
      a(j, i).setZero();
    }
  return log_det;
}

}  // namespace loeve
