// The data as the likelihood reads them: sparse rows of a cubic spline design.
#pragma once

#include "common/shards.hpp"
#include "curves/curves.hpp"
#include "spline/spline.hpp"

namespace loeve::likelihood {

constexpr int kRowWidth = 4;
// A row is the index of its first spline, that spline's value and the next three's, and the response.
constexpr int kRowFields = kRowWidth + 2;

struct Rows {
  Indices offsets;
  RowMatrix fields;
  // A subject with more visits than splines is rotated to one row a spline. The rest of its data is pure noise.
  double leftover_count = 0;
  double leftover_squares = 0;
};

struct RowsView {
  IndicesView offsets;
  RowMatrixView fields;
  double leftover_count;
  double leftover_squares;

  [[nodiscard]] Index count(Index subject) const { return offsets[subject + 1] - offsets[subject]; }
  void check(Index n_splines) const {
    require_offsets(offsets, fields.rows());
    const Index n = offsets.size() - 1;
    require(fields.cols() == kRowFields && ((offsets.tail(n) - offsets.head(n)).array() <= n_splines).all(),
            "the rows were not made for this basis");
  }
};

inline Index first_spline(const double* row, Index n_splines) {
  require(row[0] >= 0 && row[0] + kRowWidth <= static_cast<double>(n_splines), "a row lies outside the basis");
  return static_cast<Index>(row[0]);
}

// Each row is scaled so that its noise is that of a row of weight 1.
Rows make_rows(const Curves& curves, const Weights& weights, const Spline& spline, const Runner& runner);

}  // namespace loeve::likelihood
