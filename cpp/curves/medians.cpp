#include "curves/medians.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "common/lanes.hpp"

namespace loeve {
namespace {

constexpr Index kWindow = 7;
using Window = std::array<double, kWindow>;

// By an odd-even transposition sort, which takes no branch.
double median(Window values) {
  LOEVE_UNROLLED for (Index round = 0; round < kWindow; ++round) {
    LOEVE_UNROLLED for (Index j = round % 2; j + 1 < kWindow; j += 2) {
      const double lower = std::min(values[j], values[j + 1]);
      values[j + 1] = std::max(values[j], values[j + 1]);
      values[j] = lower;
    }
  }
  return values[kWindow / 2];
}

Shards of_subjects(const Curves& curves) { return Shards::of(curves.n_subjects(), 4096, 16384); }

}  // namespace

Vector displacements(const Curves& curves, const Runner& runner) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // Any number of the last of these leaves the median as it is defined.
  constexpr Window kPadding{0, kInfinity, -kInfinity, kInfinity, -kInfinity, kInfinity, -kInfinity};
  Vector out(curves.n_rows());
  for_each_shard(of_subjects(curves), runner, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Index width = std::min(curves.count(i), kWindow);
      Window window = kPadding;
      if (width % 2 == 0 && width > 0) window[width] = 0;
      Index held = -1;
      double middle = 0;
      for (Index row = curves.begin(i); row < curves.end(i); ++row) {
        const Index first = std::clamp(row - kWindow / 2, curves.begin(i), curves.end(i) - width);
        if (first != held) {
          for (Index j = 0; j < width; ++j) window[j] = curves.value(first + j);
          middle = median(window);
          held = first;
        }
        out[row] = curves.value(row) - middle;
      }
    }
  });
  return out;
}

Vector median_sizes(const Curves& curves, const Runner& runner) {
  constexpr double kMostOverLeast = 4;
  Vector out = Vector::Zero(curves.n_subjects());
  for_each_shard(of_subjects(curves), runner, [&](Index begin, Index end) {
    std::vector<double> sizes;
    for (Index i = begin; i < end; ++i) {
      if (curves.count(i) == 0) continue;
      sizes.clear();
      for (Index row = curves.begin(i); row < curves.end(i); ++row) sizes.push_back(std::abs(curves.value(row)));
      const auto middle = sizes.begin() + (curves.count(i) - 1) / 2;
      std::nth_element(sizes.begin(), middle, sizes.end());
      out[i] = std::min(*middle, kMostOverLeast * *std::min_element(sizes.begin(), sizes.end()));
    }
  });
  return out;
}

}  // namespace loeve
