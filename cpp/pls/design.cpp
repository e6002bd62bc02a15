#include "pls/design.hpp"

#include <array>
#include <vector>

#include "common/lanes.hpp"

namespace loeve::pls {
namespace {

// Rows are read this many at a time, so that the shift and the vector are loaded once for all of them.
constexpr int kRowsAtOnce = 4;
using Packet = Eigen::Map<const Lanes>;

// Large enough to pay for starting a thread.
Shards row_shards(const Design& design) { return {design.x.rows(), std::max<Index>(16, 500'000 / design.x.cols())}; }

// Calls visit(rows, their factors) on the used rows. The last call repeats a row, with a factor of zero.
template <class Visit>
void in_batches(const Design& design, Index begin, Index end, const Visit& visit) {
  std::array<Index, kRowsAtOnce> rows{};
  std::array<double, kRowsAtOnce> factors{};
  int count = 0;
  for (Index i = begin; i < end; ++i) {
    if (design.row_factors[i] == 0) continue;
    rows[count] = i;
    factors[count] = design.row_factors[i];
    if (++count < kRowsAtOnce) continue;
    visit(rows, factors);
    count = 0;
  }
  if (count == 0) return;
  std::fill(rows.begin() + count, rows.end(), rows[0]);
  std::fill(factors.begin() + count, factors.end(), 0);
  visit(rows, factors);
}

using Pointers = std::array<const double*, kRowsAtOnce>;

Pointers pointers(const Design& design, const std::array<Index, kRowsAtOnce>& rows) {
  Pointers out{};
  for (int r = 0; r < kRowsAtOnce; ++r) out[r] = design.x.row(rows[r]).data();
  return out;
}

using Batch = Eigen::Array<double, kRowsAtOnce, 1>;

Batch dot_rows(Pointers rows, const double* shift, Index p, const double* weight) {
  std::array<std::array<Lanes, 2>, kRowsAtOnce> sum;
  for (auto& halves : sum) halves.fill(Lanes::Zero());
  Index j = 0;
  for (; j + 2 * Index{kLanes} <= p; j += 2 * Index{kLanes})
    for (Index half = 0; half < 2; ++half) {
      const Index at = j + half * kLanes;
      const Lanes origin = Packet(shift + at);
      const Lanes by = Packet(weight + at);
      for (int r = 0; r < kRowsAtOnce; ++r) sum[r][half] += (Packet(rows[r] + at) - origin) * by;
    }
  Batch totals;
  for (int r = 0; r < kRowsAtOnce; ++r) {
    totals[r] = (sum[r][0] + sum[r][1]).sum();
    for (Index tail = j; tail < p; ++tail) totals[r] += (rows[r][tail] - shift[tail]) * weight[tail];
  }
  return totals;
}

template <int kColumns>
EIGEN_DONT_INLINE void add_rows(Pointers rows, const double* shift, Index p,
                                Eigen::Array<double, kRowsAtOnce, kColumns> weights, double* out) {
  std::array<std::array<Lanes, kColumns>, kRowsAtOnce> broadcast;
  for (int r = 0; r < kRowsAtOnce; ++r)
    for (int c = 0; c < kColumns; ++c) broadcast[r][c].setConstant(weights(r, c));
  Index j = 0;
  for (; j + kLanes <= p; j += kLanes) {
    const Lanes origin = Packet(shift + j);
    std::array<Lanes, kColumns> sum;
    for (int c = 0; c < kColumns; ++c) sum[c] = Packet(out + c * p + j);
    for (int r = 0; r < kRowsAtOnce; ++r) {
      const Lanes centred = Packet(rows[r] + j) - origin;
      for (int c = 0; c < kColumns; ++c) sum[c] += centred * broadcast[r][c];
    }
    for (int c = 0; c < kColumns; ++c) Eigen::Map<Lanes>(out + c * p + j) = sum[c];
  }
  for (; j < p; ++j)
    for (int r = 0; r < kRowsAtOnce; ++r)
      for (int c = 0; c < kColumns; ++c) out[c * p + j] += (rows[r][j] - shift[j]) * weights(r, c);
}

}  // namespace

void Design::check() const {
  require(x.cols() >= 1 && shift.size() == x.cols() && row_factors.size() == x.rows(),
          "the design's shapes do not agree");
}

Vector Design::times(const Vector& weight, const Runner& runner) const {
  Vector out = Vector::Zero(x.rows());
  for_each_shard(row_shards(*this), runner, [&](Index begin, Index end) {
    in_batches(*this, begin, end, [&](const auto& rows, const auto& factors) {
      const Batch products = dot_rows(pointers(*this, rows), shift.data(), x.cols(), weight.data());
      for (int r = 0; r < kRowsAtOnce; ++r) out[rows[r]] += factors[r] * products[r];
    });
  });
  return out;
}

Matrix Design::transposed_times(const Matrix& columns, const Runner& runner) const {
  check();
  require(columns.rows() == x.rows(), "the columns need a row for each of the design's");
  const auto add = [&](Index begin, Index end, Matrix& sums) {
    in_batches(*this, begin, end, [&](const auto& rows, const auto& factors) {
      for (Index c = 0; c < columns.cols(); c += 2) {
        const bool is_pair = c + 1 < columns.cols();
        Eigen::Array<double, kRowsAtOnce, 2> weights;
        for (int r = 0; r < kRowsAtOnce; ++r)
          weights.row(r) << factors[r] * columns(rows[r], c), is_pair ? factors[r] * columns(rows[r], c + 1) : 0;
        if (is_pair) {
          add_rows<2>(pointers(*this, rows), shift.data(), x.cols(), weights, sums.col(c).data());
        } else {
          add_rows<1>(pointers(*this, rows), shift.data(), x.cols(), weights.col(0), sums.col(c).data());
        }
      }
    });
  };
  return sum_over_shards(row_shards(*this), runner, Matrix::Zero(x.cols(), columns.cols()).eval(), add);
}

Vector Design::column_squares(const Runner& runner) const {
  check();
  return sum_over_shards(row_shards(*this), runner, Vector::Zero(x.cols()).eval(),
                         [&](Index begin, Index end, Vector& sums) {
                           for (Index i = begin; i < end; ++i)
                             sums += (row_factors[i] * (x.row(i).transpose() - shift)).cwiseAbs2();
                         });
}

template <class Scalar>
void pack_rows(const StridedView<Scalar>& x, const VectorView& shift, const VectorView& row_factors,
               const RowMatrixView& rest, const IndicesView& rows, Eigen::Ref<RowMatrix> out) {
  constexpr Index kCacheLine = 64 / sizeof(Scalar);
  constexpr Index kTile = 16;
  const Index p = x.cols();
  const Index n = rows.size();
  require(shift.size() == p && row_factors.size() == x.rows() && rest.rows() == x.rows() &&
              has_shape(out, n, p + rest.cols()),
          "the shapes do not agree");
  require((rows.array() >= 0 && rows.array() < x.rows()).all(), "a row is out of range");
  for (Index i = 0; i < n; ++i) out.row(i).tail(rest.cols()) = rest.row(rows[i]);
  if (x.innerStride() != 1) {  // by columns, as frames are
    for (Index first = 0; first < p; first += kTile)
      for (Index i = 0; i < n; ++i)
        for (Index j = first; j < std::min(first + kTile, p); ++j)
          out(i, j) = row_factors[rows[i]] * (x(rows[i], j) - shift[j]);
    return;
  }
  for (Index i = 0; i < n; ++i) {
    // A fold's rows lie apart, where the hardware does not see them coming.
    const Scalar* const later = x.data() + rows[std::min(i + 2, n - 1)] * x.outerStride();
    for (Index j = 0; j < p; j += kCacheLine) Eigen::internal::prefetch(later + j);
    const Eigen::Map<const Eigen::Matrix<Scalar, Eigen::Dynamic, 1>> row(x.data() + rows[i] * x.outerStride(), p);
    out.row(i).head(p) = row_factors[rows[i]] * (row.template cast<double>() - shift);
  }
}

template void pack_rows<float>(const StridedView<float>&, const VectorView&, const VectorView&, const RowMatrixView&,
                               const IndicesView&, Eigen::Ref<RowMatrix>);
template void pack_rows<double>(const StridedView<double>&, const VectorView&, const VectorView&, const RowMatrixView&,
                                const IndicesView&, Eigen::Ref<RowMatrix>);

}  // namespace loeve::pls
