#include "local/moments.hpp"

#include <algorithm>
#include <limits>

#include "common/lanes.hpp"

namespace loeve::local {

std::vector<Powers> monomials(Index n_dimensions, int degree) {
  std::vector<Powers> out;
  for (int total = 0; total <= degree; ++total)
    for (int a = total; a >= 0; --a)
      for (int b = total - a; b >= 0; --b)
        if ((n_dimensions > 1 || b == 0) && (n_dimensions > 2 || a + b == total)) out.push_back({a, b, total - a - b});
  return out;
}

Layout::Layout(Index n_dimensions, int degree) {
  require(n_dimensions >= 1 && n_dimensions <= kMaxDimensions && degree >= 0 && degree <= kMaxLocalDegree,
          "local fits have 1 to 3 dimensions and a degree from 0 to 3");
  design = monomials(n_dimensions, 2 * degree);
  n_terms = static_cast<Index>(monomials(n_dimensions, degree).size());
}

Index Layout::position(const Powers& powers) const {
  return std::find(design.begin(), design.end(), powers) - design.begin();
}

LocalFits solve_local(const RowMatrixView& moments, Index n_dimensions, int degree) {
  // With a unit diagonal, a pivot this small is rounding: the window's points lie on a lower-dimensional surface.
  constexpr double kSingularPivot = 1e-10;
  const Layout layout(n_dimensions, degree);
  require(moments.cols() == layout.width(), "the moments are for another degree or dimension");
  const Index n = moments.rows();
  const Index k = layout.n_terms;
  std::vector<Index> product(k * k);
  for (Index a = 0; a < k; ++a)
    for (Index b = 0; b < k; ++b) {
      const Powers& left = layout.design[a];
      const Powers& right = layout.design[b];
      product[a * k + b] = layout.position({left[0] + right[0], left[1] + right[1], left[2] + right[2]});
    }

  LocalFits out{RowMatrix::Zero(n, k), RowMatrix::Zero(n, k),
                Vector::Constant(n, std::numeric_limits<double>::infinity())};
  LaneBuffer row_buffer;
  LaneBuffer system_buffer;
  LaneBuffer vector_buffer;
  const LaneView row = row_buffer.shaped(layout.width(), 1);
  const LaneView system = system_buffer.shaped(k, k);
  const LaneView vectors = vector_buffer.shaped(k, 4);
  const LaneView scale = vectors.columns(0, 1);
  const LaneView solution = vectors.columns(1, 1);
  const LaneView half = vectors.columns(2, 1);
  const LaneView influence = vectors.columns(3, 1);
  for (Index first = 0; first < n; first += kLanes) {
    for (Index lane = 0; lane < kLanes; ++lane)
      for (Index j = 0; j < row.rows; ++j) row(j, 0)[lane] = moments(std::min(first + lane, n - 1), j);
    for (Index a = 0; a < k; ++a) {
      scale(a, 0) = row(product[a * k + a], 0).max(1e-150).sqrt().inverse();
      solution(a, 0) = row(layout.n_design() + a, 0) * scale(a, 0);
      for (Index b = 0; b <= a; ++b) system(a, b) = row(product[a * k + b], 0) * scale(a, 0) * scale(b, 0);
    }
    invert_cholesky(system, kSingularPivot / 2);
    multiply_column(system, solution, half);
    multiply_column(system.transposed(), half, solution);
    multiply_column(system.transposed(), system.columns(0, 1), influence);
    Lanes largest_inverse_root = Lanes::Zero();
    for (Index a = 0; a < k; ++a) largest_inverse_root = largest_inverse_root.max(system(a, a));

    for (Index lane = 0; lane < std::min<Index>(kLanes, n - first); ++lane) {
      if (!(largest_inverse_root[lane] * largest_inverse_root[lane] * kSingularPivot < 1)) continue;
      out.inflation[first + lane] = influence(0, 0)[lane];
      for (Index a = 0; a < k; ++a) {
        out.coefficients(first + lane, a) = solution(a, 0)[lane] * scale(a, 0)[lane];
        out.influence(first + lane, a) = influence(a, 0)[lane] * scale(a, 0)[lane] * scale(0, 0)[lane];
      }
    }
  }
  return out;
}

}  // namespace loeve::local
