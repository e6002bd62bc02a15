#include "likelihood/sums.hpp"

#include <cmath>
#include <deque>

#include "likelihood/marker_pass.hpp"

namespace loeve::likelihood {
namespace {

// Adds subjects to a shard's sums, kLanes at a time. It finds their scores, and leaves the rest to each marker.
class ShardPass {
 public:
  ShardPass(const std::vector<RowsView>& rows, const RowMatrixView& covariates, const PassInput& input,
            const std::vector<Tables>& tables, Sums& sums)
      : rows_(rows),
        covariates_(covariates),
        sums_(sums),
        k_(sums.moments.rows()),
        r_(sums.deviance_gain.size()),
        moments_(RowMatrix::Zero(kBlock, tiles_for(packed_size(k_)) * kTile)),
        work_(buffer_.shaped(k_, 2 * r_ + 3)) {
    for (size_t m = 0; m < rows.size(); ++m)
      markers_.emplace_back(rows[m], input[m], tables[m], k_ - r_, sums.markers[m]);
  }

  void add(Index begin, Index end) {
    const std::vector<Index> order = by_length(begin, end);
    const auto n = static_cast<Index>(order.size());
    for (Index first = 0; first < n; first += kLanes) {
      const Index place = first % kBlock;
      add_batch({&order[first], std::min<Index>(kLanes, n - first), place, work_.columns(0, 1).top(k_ - r_)});
      if (place + kLanes == kBlock || first + kLanes >= n) add_block(place + kLanes);
    }
    for (MarkerPass& marker : markers_) marker.finish();
  }

 private:
  // The subjects that have rows. Those of one length go together, so that little is padded.
  [[nodiscard]] std::vector<Index> by_length(Index begin, Index end) const {
    Indices lengths = Indices::Zero(end - begin);
    for (const RowsView& rows : rows_)
      lengths += rows.offsets.segment(begin + 1, end - begin) - rows.offsets.segment(begin, end - begin);
    std::vector<Index> order;
    for (Index i = begin; i < end; ++i)
      if (lengths[i - begin] > 0) order.push_back(i);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return lengths[a - begin] > lengths[b - begin]; });
    return order;
  }

  void add_batch(const Batch& batch) {
    const Index n_known = k_ - r_;
    const LaneView expected = work_.columns(0, 1);  // E z~
    const LaneView score = expected.bottom(r_);
    const LaneView precision_mean = work_.columns(1, 1).top(r_);
    const LaneView half = work_.columns(2, 1).top(r_);
    const LaneView root = work_.columns(3, r_).top(r_);
    const LaneView covariance = work_.columns(3 + r_, r_).top(r_);

    for (Index a = 0; a < n_known; ++a) {
      expected(a, 0).setZero();
      for (Index lane = 0; lane < batch.size; ++lane)
        expected(a, 0)[lane] = a == 0 ? 1 : covariates_(batch.subjects[lane], a - 1);
    }
    for (Index a = 0; a < r_; ++a) {
      precision_mean(a, 0).setZero();
      for (Index b = 0; b <= a; ++b) root(a, b).setConstant(a == b ? 1 : 0);
    }
    Lanes deviance = Lanes::Zero();
    for (MarkerPass& marker : markers_) deviance += marker.add_evidence(batch, root, precision_mean);
    deviance += invert_cholesky(root, 1);
    multiply_column(root, precision_mean, half);
    multiply_column(root.transposed(), half, score);
    sums_.deviance += (deviance - squared_norm(half)).sum();

    multiply_rows<Part::kLowerResult>(root.transposed(), root.transposed(), covariance);
    for (Index a = 0; a < k_; ++a)
      for (Index b = 0; b <= a; ++b) {
        Lanes moment = expected(a, 0) * expected(b, 0);
        if (b >= n_known) moment += covariance(a - n_known, b - n_known) * expected(0, 0);
        moments_.block<kLanes, 1>(batch.place, packed_index(a, b)) = moment;
      }
    for (Index a = 0; a < r_; ++a)
      sums_.deviance_gain[a] += (score(a, 0).square() / covariance(a, a) + covariance(a, a).log()).sum();
    for (MarkerPass& marker : markers_) marker.add_variance_sums(root, score);
  }

  void add_block(Index n_subjects) {
    const Eigen::RowVectorXd totals = moments_.topRows(n_subjects).colwise().sum();
    for (Index a = 0; a < k_; ++a) sums_.moments.row(a).head(a + 1) += totals.segment(packed_index(a, 0), a + 1);
    for (MarkerPass& marker : markers_) marker.add_block(moments_, n_subjects);
  }

  const std::vector<RowsView>& rows_;
  const RowMatrixView& covariates_;
  Sums& sums_;
  Index k_;
  Index r_;
  RowMatrix moments_;
  LaneBuffer buffer_;
  LaneView work_;
  std::deque<MarkerPass> markers_;  // which never moves them: each holds views of its own buffers
};

void check_pass(const std::vector<RowsView>& rows, const RowMatrixView& covariates, const PassInput& input) {
  require(!input.empty() && input.size() == rows.size(), "each marker needs its rows");
  const Index k = input[0].theta.rows();
  for (size_t m = 0; m < input.size(); ++m) {
    const MarkerInput& marker = input[m];
    const Index q = marker.basis.cols();
    rows[m].check(marker.basis.rows());
    require(rows[m].offsets.size() == covariates.rows() + 1, "the markers and covariates must list the same subjects");
    require(q >= 1 && k > covariates.cols() && has_shape(marker.theta, k, q) &&
                has_shape(marker.spectra, q, marker.variances.size() - 1) &&
                (has_shape(marker.theta_covariance, packed_size(q), packed_size(k)) ||
                 has_shape(marker.theta_covariance, 0, 0)),
            "the model's parts have shapes that do not agree");
  }
}

}  // namespace

Sums Sums::zero(const PassInput& input, Index n_known) {
  const Index k = input[0].theta.rows();
  Sums out{{}, Matrix::Zero(k, k), Vector::Zero(k - n_known), 0};
  for (const MarkerInput& marker : input) {
    const Index q = marker.basis.cols();
    const Index v = marker.variances.size();
    out.markers.push_back({Matrix::Zero(marker.theta_covariance.rows(), marker.theta_covariance.cols()),
                           Matrix::Zero(q, k), Matrix::Zero(q, q), Vector::Zero(v), Vector::Zero(v),
                           Matrix::Zero(v, v)});
  }
  return out;
}

bool Sums::has_shapes_of(const Sums& other) const {
  const auto same = [](const auto& a, const auto& b) { return has_shape(a, b.rows(), b.cols()); };
  const auto same_marker = [&](const MarkerSums& a, const MarkerSums& b) {
    return same(a.precision, b.precision) && same(a.target, b.target) && same(a.scatter, b.scatter) &&
           same(a.seen, b.seen) && same(a.expected, b.expected) && same(a.information, b.information);
  };
  return same(moments, other.moments) && same(deviance_gain, other.deviance_gain) &&
         std::equal(markers.begin(), markers.end(), other.markers.begin(), other.markers.end(), same_marker);
}

Sums& Sums::operator+=(const Sums& other) {
  for (size_t m = 0; m < markers.size(); ++m) {
    markers[m].precision += other.markers[m].precision;
    markers[m].target += other.markers[m].target;
    markers[m].scatter += other.markers[m].scatter;
    markers[m].seen += other.markers[m].seen;
    markers[m].expected += other.markers[m].expected;
    markers[m].information += other.markers[m].information;
  }
  moments += other.moments;
  deviance_gain += other.deviance_gain;
  deviance += other.deviance;
  return *this;
}

Sums sum_subjects(const std::vector<RowsView>& rows, const RowMatrixView& covariates, const PassInput& input,
                  const Runner& runner) {
  check_pass(rows, covariates, input);
  const Index n_known = covariates.cols() + 1;
  std::vector<Tables> tables;
  tables.reserve(input.size());
  for (const MarkerInput& marker : input) tables.emplace_back(marker, n_known);
  Sums sums = sum_over_shards(
      Shards::of(covariates.rows(), 256, 1024), runner, Sums::zero(input, n_known),
      [&](Index begin, Index end, Sums& part) { ShardPass(rows, covariates, input, tables, part).add(begin, end); });

  for (size_t m = 0; m < input.size(); ++m) {
    const double noise = input[m].variances[0];
    MarkerSums& marker = sums.markers[m];
    sums.deviance += rows[m].leftover_count * std::log(noise) + rows[m].leftover_squares / noise;
    marker.seen[0] += rows[m].leftover_squares / (noise * noise);
    marker.expected[0] += rows[m].leftover_count / noise;
    marker.information(0, 0) += rows[m].leftover_squares / (noise * noise * noise);
    marker.information = marker.information.selfadjointView<Eigen::Lower>();
  }
  sums.moments = sums.moments.selfadjointView<Eigen::Lower>();
  return sums;
}

}  // namespace loeve::likelihood
