// Small dense algebra on several subjects at once, one in each lane of a SIMD register. A 10 x 10 Cholesky factor
// cannot fill a register, but the same step of four or eight subjects can.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "common/types.hpp"

namespace loeve {

constexpr int kLanes = std::max<int>(2, Eigen::internal::packet_traits<double>::size);
using Lanes = Eigen::Array<double, kLanes, 1>;

// A strided window on a matrix of lanes.
struct LaneView {
  Lanes* data;
  Index rows, cols, row_stride, col_stride;

  Lanes& operator()(Index i, Index j) const { return data[i * row_stride + j * col_stride]; }
  [[nodiscard]] LaneView transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  [[nodiscard]] LaneView columns(Index first, Index count) const {
    return {data + first * col_stride, rows, count, row_stride, col_stride};
  }
};

// Storage that is reused from one batch to the next.
class LaneBuffer {
 public:
  LaneView shaped(Index rows, Index cols) {
    if (static_cast<Index>(storage_.size()) < rows * cols) storage_.resize(rows * cols, Lanes::Zero());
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

// Calls store(i, j, (a b')(i, j)), keeping a tile of sums in registers.
template <Part kPart = Part::kWhole, class Store>
void row_products(const LaneView& a, const LaneView& b, const Store& store) {
  constexpr int kTile = 3;
  for (Index i0 = 0; i0 < a.rows; i0 += kTile) {
    const Index inner = kPart == Part::kLowerLeft ? std::min(i0 + kTile, a.cols) : a.cols;
    for (Index j0 = 0; j0 < (kPart == Part::kLowerResult ? i0 + 1 : b.rows); j0 += kTile) {
      std::array<const Lanes*, kTile> left{};
      std::array<const Lanes*, kTile> right{};
      std::array<std::array<Lanes, kTile>, kTile> sum;
      for (int i = 0; i < kTile; ++i) {
        left[i] = a.data + std::min(i0 + i, a.rows - 1) * a.row_stride;
        right[i] = b.data + std::min(j0 + i, b.rows - 1) * b.row_stride;
        for (int j = 0; j < kTile; ++j) sum[i][j].setZero();
      }
      for (Index t = 0; t < inner; ++t)
        for (int i = 0; i < kTile; ++i)
          for (int j = 0; j < kTile; ++j) sum[i][j] += left[i][t * a.col_stride] * right[j][t * b.col_stride];
      for (int i = 0; i < kTile; ++i)
        for (int j = 0; j < kTile; ++j)
          if (i0 + i < a.rows && j0 + j < (kPart == Part::kLowerResult ? i0 + i + 1 : b.rows))
            store(i0 + i, j0 + j, sum[i][j]);
    }
  }
}

// out = a b'
template <Part kPart = Part::kWhole>
void multiply_rows(const LaneView& a, const LaneView& b, const LaneView& out) {
  row_products<kPart>(a, b, [&](Index i, Index j, const Lanes& value) { out(i, j) = value; });
}

// out = a x, for single columns x and out
inline void multiply_column(const LaneView& a, const LaneView& x, const LaneView& out) {
  for (Index i = 0; i < a.rows; ++i) {
    Lanes sum = Lanes::Zero();
    for (Index t = 0; t < a.cols; ++t) sum += a(i, t) * x(t, 0);
    out(i, 0) = sum;
  }
}

inline Lanes squared_norm(const LaneView& a) {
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
inline Lanes invert_cholesky(const LaneView& a, double floor) {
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
