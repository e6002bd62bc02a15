#include "likelihood/details.hpp"

#include <cmath>

namespace loeve::likelihood {

Index first_detail(Index n_intervals, Index level) {
  Index first = 0;
  for (Index l = 0; l < level; ++l) first += n_intervals * halves_per_interval(l) / 2 + 1;
  return first;
}

namespace {

// For each row, the gradient by each function's value there: alpha x, and then alpha z - P Z.
LaneView row_gradients(const fpca::Batch& batch, Index marker, const Matrix& known, LaneBuffer& buffer) {
  const auto [first, count] = batch.rows(marker);
  const LaneView z = batch.scores();
  const Lanes* alpha = batch[fpca::Batch::kSolved] + first;
  const LaneView out = buffer.shaped(count, known.cols() + z.rows);
  for (Index j = 0; j < count; ++j)
    for (Index a = 0; a < known.cols(); ++a) out(j, a) = alpha[j] * known.col(a).array();
  row_products(
      batch.solved_loadings().columns(first, count).transposed(), batch.root().transposed(),
      [=, p = known.cols()](Index j, Index k, const Lanes& solved) { out(j, p + k) = alpha[j] * z(k, 0) - solved; });
  return out;
}

// `running` has a column for the sum of the gradients before each row, and one for all.
void add_level(const Matrix& running, const Vector& places, Index level, Index offset, MarkerSums& sums) {
  // Moves the edges off the round numbers at which studies measure.
  constexpr double kEdgeShift = 0.3819660112501051;
  const auto half_at = [&](Index j) {
    return static_cast<Index>(places[j] * static_cast<double>(halves_per_interval(level)) + kEdgeShift);
  };
  for (Index start = 0, end = 0; start < places.size(); start = end) {
    const Index detail = half_at(start) / 2;
    while (end < places.size() && half_at(end) == 2 * detail) ++end;
    const Index middle = end;
    while (end < places.size() && half_at(end) == 2 * detail + 1) ++end;
    double* __restrict scores = sums.detail_scores.col(offset + detail).data();
    double* __restrict squares = sums.detail_squares.col(offset + detail).data();
    for (Index a = 0; a < running.rows(); ++a) {
      const double score = 2 * running(a, middle) - running(a, start) - running(a, end);
      scores[a] += score;
      squares[a] += score * score;
    }
  }
}

}  // namespace

void add_details(const fpca::Batch& batch, Index marker, const Spline& spline, Index n_levels, const Matrix& known,
                 MarkerSums& sums) {
  if (n_levels == 0) return;
  LaneBuffer buffer;
  const LaneView gradients = row_gradients(batch, marker, known, buffer);
  const Index first = batch.rows(marker).first;
  for (int lane = 0; lane < kLanes; ++lane) {
    const Index count = batch.count(marker, lane);
    Vector places(count);  // in knot intervals
    Matrix running = Matrix::Zero(gradients.cols, count + 1);
    for (Index j = 0; j < count; ++j) {
      places[j] = knot_place(spline, batch.splines(first + j, lane), batch[fpca::Batch::kTime][first + j][lane]);
      for (Index a = 0; a < gradients.cols; ++a)
        running(a, j + 1) = running(a, j) + batch.weights()[lane] * gradients(j, a)[lane];
    }
    for (Index level = 0; level < n_levels; ++level)
      add_level(running, places, level, first_detail(spline.size() - spline.degree(), level), sums);
  }
}

Index refinement(const MarkerSums& sums, double ratio, Index n_intervals, Index n_levels) {
  constexpr double kStandardErrors = 9;
  constexpr double kLargestCounted = 9;  // so that a few details cannot pass for many
  constexpr double kLeastGainPerRow = 0.02;
  const double least_gain = kLeastGainPerRow * sums.n_rows;
  double best = least_gain;
  Index factor = 1;
  for (Index level = 0; level < n_levels; ++level) {
    const Index first = first_detail(n_intervals, level);
    const Index count = first_detail(n_intervals, level + 1) - first;
    const Eigen::ArrayXXd variances = sums.detail_squares.middleCols(first, count) / std::min(ratio, 1.0);
    const Eigen::ArrayXXd squares =
        (variances > 0).select(sums.detail_scores.middleCols(first, count).array().square() / variances, 0);
    double gain = 0;
    for (Index a = 0; a < squares.rows(); ++a) {
      const auto n_seen = static_cast<double>((variances.row(a) > 0).count());
      const bool recurs = squares.row(a).min(kLargestCounted).sum() > n_seen + kStandardErrors * std::sqrt(2 * n_seen);
      gain += recurs ? squares.row(a).sum() - n_seen : 0;
    }
    if (gain > best) {
      best = gain;
      factor = 2 * halves_per_interval(level);
    }
  }
  return factor;
}

}  // namespace loeve::likelihood
