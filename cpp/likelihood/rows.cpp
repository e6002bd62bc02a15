#include "likelihood/rows.hpp"

#include <cmath>

namespace loeve::likelihood {
namespace {

struct WeightedRow {
  Spline::Row design;
  double response;
};

WeightedRow weighted_row(const Curves& curves, const Weights& weights, const Spline& spline, Index i) {
  WeightedRow out{spline.at(curves.time(i)), curves.value(i)};
  if (weights[i] == 1) return out;
  const double root = std::sqrt(weights[i]);
  for (double& value : out.design.value) value *= root;
  out.response *= root;
  return out;
}

// Banded QR by Givens rotations. Fills one row for each spline and returns the residual sum of squares.
double rotate_to_triangle(const Curves& curves, const Weights& weights, Index subject, const Spline& spline,
                          Eigen::Ref<RowMatrix> out) {
  const Index q = spline.size();
  out.setZero();
  for (Index j = 0; j < q; ++j) out(j, 0) = static_cast<double>(std::min(j, q - kRowWidth));
  double squares = 0;
  for (Index i = curves.begin(subject); i < curves.end(subject); ++i) {
    auto [row, y] = weighted_row(curves, weights, spline, i);
    for (int t = 0; t < kRowWidth; ++t) {
      const Index j = row.first + t;
      // Times ascend, so row j of the triangle is still zero past this row's last spline.
      double* triangle = &out(j, 1 + j - std::min(j, q - kRowWidth));
      const double length = std::sqrt(triangle[0] * triangle[0] + row.value[t] * row.value[t]);
      if (length == 0) continue;
      const double cosine = triangle[0] / length;
      const double sine = row.value[t] / length;
      const auto rotate = [&](double& kept, double& removed) {
        const double old = kept;
        kept = cosine * old + sine * removed;
        removed = cosine * removed - sine * old;
      };
      for (int s = t; s < kRowWidth; ++s) rotate(triangle[s - t], row.value[s]);
      rotate(out(j, kRowFields - 1), y);
    }
    squares += y * y;
  }
  return squares;
}

}  // namespace

Rows make_rows(const Curves& curves, const Weights& weights, const Spline& spline, const Runner& runner) {
  require(spline.degree() + 1 == kRowWidth, "the likelihood needs cubic splines");
  weights.check(curves);
  const Index n = curves.n_subjects();
  const Index q = spline.size();
  Rows rows;
  rows.offsets = Indices::Zero(n + 1);
  for (Index i = 0; i < n; ++i) rows.offsets[i + 1] = rows.offsets[i] + std::min(curves.count(i), q);
  rows.fields.resize(rows.offsets[n], kRowFields);
  rows.leftover_count = static_cast<double>(curves.n_rows() - rows.offsets[n]);

  const auto fill = [&](Index begin, Index end, double& squares) {
    for (Index i = begin; i < end; ++i) {
      if (curves.count(i) > q) {
        squares += rotate_to_triangle(curves, weights, i, spline, rows.fields.middleRows(rows.offsets[i], q));
        continue;
      }
      for (Index j = 0; j < curves.count(i); ++j) {
        const auto [row, y] = weighted_row(curves, weights, spline, curves.begin(i) + j);
        double* fields = &rows.fields(rows.offsets[i] + j, 0);
        fields[0] = static_cast<double>(row.first);
        std::copy_n(row.value.begin(), kRowWidth, fields + 1);
        fields[kRowFields - 1] = y;
      }
    }
  };
  rows.leftover_squares = sum_over_shards(Shards::of(n, 128, 2048), runner, 0.0, fill);
  return rows;
}

}  // namespace loeve::likelihood
