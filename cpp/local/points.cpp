#include "local/points.hpp"

#include <limits>
#include <numeric>

namespace loeve::local {
namespace {

// Points are weighed in chunks, so that every step is a vector operation on data in the cache.
constexpr Index kChunk = 256;

class WindowSums {
 public:
  WindowSums(const Matrix& x, const Matrix& totals, const Kernel& kernel, const Layout& layout, bool squared)
      : x_(x),
        totals_(totals),
        kernel_(kernel),
        layout_(layout),
        squared_(squared),
        distance_(kChunk, x.cols()),
        terms_(kChunk, layout.n_design()) {
    // Each monomial is an earlier one times a coordinate.
    for (Powers powers : layout.design) {
      const Index axis = powers[0] > 0 ? 0 : 1 + static_cast<int>(powers[1] == 0);
      --powers[axis];
      recipes_.emplace_back(layout.position(powers), axis);
    }
  }

  void add(const double* at, Index begin, Index n, double* out) {
    auto weight = terms_.col(0).head(n);
    weight.setConstant(1);
    const double inverse = 1 / kernel_.bandwidth;
    for (Index j = 0; j < x_.cols(); ++j) {
      distance_.col(j).head(n) = x_.col(j).segment(begin, n).array() - at[j];
      const auto square = (distance_.col(j).head(n) * inverse).square();
      if (kernel_.gaussian) {
        weight *= (-0.5 * square).exp() * kernel_(0);
      } else {
        weight *= (1 - square).max(0) * kernel_(0);
      }
    }
    if (squared_) weight = weight.square();
    for (Index t = 0; t < layout_.n_design(); ++t) {
      if (t > 0)
        terms_.col(t).head(n) = terms_.col(recipes_[t].first).head(n) * distance_.col(recipes_[t].second).head(n);
      for (Index c = 0; c < (t < layout_.n_terms ? totals_.cols() : 1); ++c)
        out[c == 0 ? t : layout_.n_design() + (c - 1) * layout_.n_terms + t] +=
            terms_.col(t).head(n).matrix().dot(totals_.col(c).segment(begin, n));
    }
  }

 private:
  const Matrix &x_, &totals_;
  Kernel kernel_;
  const Layout& layout_;
  bool squared_;
  Eigen::ArrayXXd distance_, terms_;
  std::vector<std::pair<Index, Index>> recipes_;
};

template <int kDimensions>
[[gnu::flatten]] void bin_range(const RowMatrixView& x, const VectorView& y, double offset, const Vector& low,
                                const Vector& density, Index n_nodes, Index begin, Index end, RowMatrix& bins) {
  constexpr unsigned kCorners = 1U << static_cast<unsigned>(kDimensions);
  // A batch's cells are all found before any is written, since a load may have to wait for earlier stores' addresses.
  constexpr int kBatch = 8;
  using Batch = Eigen::Array<double, kBatch, 1>;
  // Just short of the last node, so that every point has a node above it.
  const double last = std::nextafter(static_cast<double>(n_nodes - 1), 0.0);
  const Eigen::Array<double, kDimensions, 1> origin = low;
  const Eigen::Array<double, kDimensions, 1> scale = density;
  const Eigen::Array4d constant(1, 0, 0, 0);
  const Eigen::Array4d linear(0, 1, 0, 0);
  const Eigen::Array4d square(0, 0, 1, 0);
  double* const out = bins.data();

  const auto add = [&](const double* points, const double* values, int count) {
    std::array<Batch, kDimensions> upper_share;
    Batch cells = Batch::Zero();
    for (int j = 0; j < kDimensions; ++j) {
      const Eigen::Map<const Batch, 0, Eigen::InnerStride<kDimensions>> coordinate(points + j);
      const Batch position =
          ((Batch(coordinate) - origin[j]) * scale[j]).template max<Eigen::PropagateNumbers>(0.0).min(last);
      upper_share[j] = position - position.floor();
      cells = cells * static_cast<double>(n_nodes) + position.floor();
    }
    std::array<double*, kBatch> cell{};
    for (int i = 0; i < kBatch; ++i) cell[i] = out + 4 * static_cast<Index>(cells[i]);
    const Batch centred = Eigen::Map<const Batch>(values) - offset;
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) {
      const Eigen::Array4d powers = constant + centred[i] * (linear + centred[i] * square);
#pragma GCC unroll 8
      for (unsigned corner = 0; corner < kCorners; ++corner) {
        Eigen::Array4d share = powers;
        Index step = 0;
        for (unsigned j = 0; j < kDimensions; ++j) {
          const bool upper = ((corner >> j) & 1U) != 0;
          if (upper) {
            share *= upper_share[j][i];
          } else {
            share -= share * upper_share[j][i];
          }
          step = step * n_nodes + (upper ? 1 : 0);
        }
        Eigen::Map<Eigen::Array4d>(cell[i] + 4 * step) += share;
      }
    }
  };
  const double* const points = x.data();
  const double* const values = y.data();
  Index i = begin;
  for (; i + kBatch <= end; i += kBatch) add(points + i * kDimensions, values + i, kBatch);
  std::array<double, size_t{kBatch} * kDimensions> last_points{};
  std::array<double, kBatch> last_values{};
  std::copy(points + i * kDimensions, points + end * kDimensions, last_points.begin());
  std::copy(values + i, values + end, last_values.begin());
  add(last_points.data(), last_values.data(), static_cast<int>(end - i));
}

}  // namespace

RowMatrix point_sums(const RowMatrixView& x, const RowMatrixView& totals, const RowMatrixView& at, const Kernel& kernel,
                     int degree, bool squared, const Runner& runner) {
  kernel.check();
  const Layout layout(x.cols(), degree);
  require(totals.rows() == x.rows() && totals.cols() >= 2 && at.cols() == x.cols(), "the points' shapes do not agree");
  require(x.allFinite(), "the points must be finite");

  // In order of the first coordinate, a window is a range.
  std::vector<Index> order(x.rows());
  std::iota(order.begin(), order.end(), 0);
  if (!std::is_sorted(x.col(0).begin(), x.col(0).end()))
    std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return x(a, 0) < x(b, 0); });
  const Matrix points = x(order, Eigen::placeholders::all);
  const Matrix amounts = totals(order, Eigen::placeholders::all);
  const double* const first = points.data();
  const double* const last = first + points.rows();

  const double reach = kernel.reach() * (squared && kernel.gaussian ? std::sqrt(0.5) : 1);
  RowMatrix out = RowMatrix::Zero(at.rows(), layout.n_design() + (totals.cols() - 1) * layout.n_terms);
  const Shards shards{at.rows(), std::max<Index>(1, 1'000'000 / (x.rows() + 1))};
  for_each_shard(shards, runner, [&](Index begin, Index end) {
    WindowSums sums(points, amounts, kernel, layout, squared);
    for (Index i = begin; i < end; ++i) {
      const Index stop = std::lower_bound(first, last, at(i, 0) + reach) - first;
      for (Index start = std::upper_bound(first, last, at(i, 0) - reach) - first; start < stop; start += kChunk)
        sums.add(at.row(i).data(), start, std::min(kChunk, stop - start), out.row(i).data());
    }
  });
  return out;
}

// The kernel is a polynomial, so a window's moments are differences of running sums of powers. These restart for each
// bandwidth's worth of `at`, around its own centre, so that no digits are lost.
RowMatrix running_sums(const VectorView& x, const RowMatrixView& totals, const VectorView& at, double bandwidth) {
  constexpr int kPowers = 5;
  using PowerSums = Eigen::Array<double, kPowers, 2>;
  Kernel{bandwidth, false}.check();
  require(has_shape(totals, x.size(), 2), "each point needs a weight and a response");
  require(x.allFinite() && at.allFinite() && std::is_sorted(x.begin(), x.end()) && std::is_sorted(at.begin(), at.end()),
          "the points must ascend");
  const auto above = [&](double t) { return std::upper_bound(x.begin(), x.end(), t) - x.begin(); };
  RowMatrix out(at.size(), 5);
  std::vector<PowerSums> running;
  for (Index i = 0; i < at.size();) {
    const double centre = at[i];
    const Index first = above(centre - bandwidth);
    running.assign(1, PowerSums::Zero());
    for (; i < at.size() && at[i] <= centre + bandwidth / 2; ++i) {
      const Index begin = above(at[i] - bandwidth);
      const Index end = std::max(begin, std::lower_bound(x.begin(), x.end(), at[i] + bandwidth) - x.begin());
      for (Index j = first + static_cast<Index>(running.size()) - 1; j < end; ++j) {
        PowerSums next = running.back();
        double power = 1;
        for (int p = 0; p < kPowers; ++p, power *= (x[j] - centre) / bandwidth)
          next.row(p) += power * totals.row(j).array();
        running.push_back(next);
      }
      // Taylor's shift moves the powers' origin to at[i].
      PowerSums sums = running[end - first] - running[begin - first];
      for (int round = 1; round < kPowers; ++round)
        for (int p = kPowers - 1; p >= round; --p) sums.row(p) -= (at[i] - centre) / bandwidth * sums.row(p - 1);
      const auto moment = [&](int p, int c) { return 0.75 * (sums(p, c) - sums(p + 2, c)); };
      out.row(i) << moment(0, 0) / bandwidth, moment(1, 0), moment(2, 0) * bandwidth, moment(0, 1) / bandwidth,
          moment(1, 1);
    }
  }
  return out;
}

RowMatrix extremes(const RowMatrixView& x) {
  using Run = Eigen::Array<double, 12, 1>;  // holds whole rows in 1, 2 or 3 dimensions
  const Index d = x.cols();
  require(x.rows() > 0 && d >= 1 && d <= kMaxDimensions && x.outerStride() == d, "the points must be whole rows");
  RowMatrix out = x.topRows(1).replicate(2, 1);
  Run least = x.row(0).transpose().replicate(Run::SizeAtCompileTime / d, 1);
  Run most = least;
  Run zero = Run::Zero();  // until an entry is not finite
  const double* const data = x.data();
  Index i = 0;
  for (; i + Run::SizeAtCompileTime <= x.size(); i += Run::SizeAtCompileTime) {
    const Run run = Eigen::Map<const Run>(data + i);
    least = least.min(run);
    most = most.max(run);
    zero += 0 * run;
  }
  const auto include = [&](Index column, double value) {
    out(0, column) = std::min(out(0, column), value);
    out(1, column) = std::max(out(1, column), value);
    zero[0] += 0 * value;
  };
  for (; i < x.size(); ++i) include(i % d, data[i]);
  for (Index j = 0; j < Run::SizeAtCompileTime; ++j) {
    include(j % d, least[j]);
    include(j % d, most[j]);
  }
  return out.array() + zero.sum();
}

RowMatrix bin_points(const RowMatrixView& x, const VectorView& y, double offset, const Vector& low, const Vector& high,
                     Index n_nodes, const Runner& runner) {
  constexpr double kMostNodes = 1e7;
  const Index d = x.cols();
  require(d >= 1 && d <= kMaxDimensions && x.outerStride() == d && y.size() == x.rows() && low.size() == d &&
              high.size() == d,
          "the points' shapes do not agree");
  const double size = std::pow(static_cast<double>(n_nodes), static_cast<double>(d));
  require(n_nodes >= 2 && size <= kMostNodes, "the number of nodes is out of range");
  const Vector density = static_cast<double>(n_nodes - 1) / (high - low).array();
  const auto add = [&](Index begin, Index end, RowMatrix& bins) {
    const auto bin = std::array{bin_range<1>, bin_range<2>, bin_range<3>}[d - 1];
    bin(x, y, offset, low, density, n_nodes, begin, end, bins);
  };
  const auto n_bins = static_cast<Index>(std::lround(size));
  const Shards shards{x.rows(), std::max<Index>(131072, 8 * n_bins)};
  return sum_over_shards(shards, runner, RowMatrix::Zero(n_bins, 4).eval(), add).leftCols(3);
}

}  // namespace loeve::local
