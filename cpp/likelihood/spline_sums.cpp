#include "likelihood/spline_sums.hpp"

namespace loeve::likelihood {
namespace {

using fpca::Batch;

constexpr Index kPendingColumns = 128;
constexpr int kRowWidth = 4;

Eigen::Map<const Eigen::Vector4d> values_of(const Spline::Row& row) {
  return Eigen::Map<const Eigen::Vector4d>(row.value.data());
}

}  // namespace

void SplineSums::Pending::flush(Matrix& sum) {
  if (count > 0) sum.selfadjointView<Eigen::Lower>().rankUpdate(columns.leftCols(count));
  columns.leftCols(count).setZero();
  count = 0;
}

SplineSums::SplineSums(const fpca::Process& process, Sums& sums)
    : sums_(sums), rank_(process.rank()), first_splines_{0} {
  for (const fpca::MarkerProcess& own : process.markers) {
    const Index q = own.spline.size();
    first_splines_.push_back(first_splines_.back() + q);
    filtered_.emplace_back((q + kLanes - 1) / kLanes * q, Lanes::Zero());
  }
  scatter_.columns.setZero(first_splines_.back(), kPendingColumns);
  explained_.columns.setZero(first_splines_.back(), kPendingColumns + rank_);
  held_.first_rows.resize(process.markers.size() + 1, 0);
}

void SplineSums::add(const Batch& batch, int lane,
                     const Eigen::Ref<const Eigen::RowVectorXd, 0, Eigen::InnerStride<>>& known) {
  auto a = scatter_.columns.col(scatter_.count++);
  for (Index m = 0; m < static_cast<Index>(filtered_.size()); ++m)
    for (Index row = batch.rows(m).first, end = row + batch.count(m, lane); row < end; ++row) {
      const Spline::Row& splines = batch.splines(row, lane);
      a.segment<kRowWidth>(first_splines_[m] + splines.first) += batch[Batch::kSolved][row][lane] * values_of(splines);
    }
  const double weight = batch.weights()[lane];
  for (Index term = 0; term < known.size(); ++term) sums_.known_score.col(term) += weight * known[term] * a;
  a *= std::sqrt(weight);
  if (scatter_.count == kPendingColumns) scatter_.flush(sums_.scatter);

  if (!holds(batch, lane)) {
    add_held();
    hold(batch, lane);
  }
  held_.n_subjects += weight;
}

bool SplineSums::holds(const Batch& batch, int lane) const {
  if (held_.has_extra_variance) return false;
  for (Index m = 0; m < static_cast<Index>(filtered_.size()); ++m) {
    if (batch.count(m, lane) != held_.first_rows[m + 1] - held_.first_rows[m]) return false;
    for (Index j = held_.first_rows[m], row = batch.rows(m).first; j < held_.first_rows[m + 1]; ++j, ++row)
      if (batch[Batch::kTime][row][lane] != held_.times[j] || batch[Batch::kExtraVariance][row][lane] != 0)
        return false;
  }
  return true;
}

void SplineSums::hold(const Batch& batch, int lane) {
  const auto n_markers = static_cast<Index>(filtered_.size());
  for (Index m = 0; m < n_markers; ++m) held_.first_rows[m + 1] = held_.first_rows[m] + batch.count(m, lane);
  const auto n = static_cast<size_t>(held_.first_rows.back());
  if (held_.times.size() < n) {
    held_.times.resize(n);
    held_.splines.resize(n);
    held_.steps.resize(n);
    held_.solved_loadings.resize(n * rank_);
    block_.resize(n);
  }
  held_.n_subjects = 0;
  held_.has_extra_variance = false;
  const LaneView solved = batch.solved_loadings();
  for (Index m = 0; m < n_markers; ++m)
    for (Index j = held_.first_rows[m], row = batch.rows(m).first; j < held_.first_rows[m + 1]; ++j, ++row) {
      held_.has_extra_variance = held_.has_extra_variance || batch[Batch::kExtraVariance][row][lane] != 0;
      held_.times[j] = batch[Batch::kTime][row][lane];
      held_.splines[j] = batch.splines(row, lane);
      held_.steps[j] = fpca::in_lane(batch.steps()[row], lane);
      for (Index a = 0; a < rank_; ++a) held_.solved_loadings[j * rank_ + a] = solved(a, row)[lane];
    }
}

// H = B' R^-1 B - (B' L^-T Y) (B' L^-T Y)'
void SplineSums::add_held() {
  if (held_.n_subjects == 0) return;
  const double root = std::sqrt(held_.n_subjects);
  const Index stride = explained_.columns.rows();
  for (Index m = 0; m < static_cast<Index>(filtered_.size()); ++m) {
    for (Index j = held_.first_rows[m]; j < held_.first_rows[m + 1]; ++j) {
      const Eigen::Vector4d values = root * values_of(held_.splines[j]);
      double* column = &explained_.columns(first_splines_[m] + held_.splines[j].first, explained_.count);
      for (Index a = 0; a < rank_; ++a, column += stride)
        Eigen::Map<Eigen::Vector4d>(column) += held_.solved_loadings[j * rank_ + a] * values;
    }
    add_filtered(m);
  }
  explained_.count += rank_;
  if (explained_.count >= kPendingColumns) explained_.flush(sums_.explained);
}

// The lanes are neighbouring splines here. The lower triangle needs only the rows from a block's first on.
void SplineSums::add_filtered(Index marker) {
  Index start = held_.first_rows[marker];
  const Index end = held_.first_rows[marker + 1];
  if (start == end) return;
  const Index q = first_splines_[marker + 1] - first_splines_[marker];
  const Spline::Row* splines = held_.splines.data();
  for (Index low = splines[start].first / kLanes * kLanes; low < splines[end - 1].first + kRowWidth; low += kLanes) {
    while (splines[start].first + kRowWidth <= low) ++start;
    if (splines[start].first >= low + kLanes) continue;
    Lanes* column = block_.data() + start;
    std::fill_n(column, end - start, Lanes::Zero());
    for (Index j = start; j < end && splines[j].first < low + kLanes; ++j)
      for (Index t = std::max<Index>(low - splines[j].first, 0);
           t < std::min<Index>(low + kLanes - splines[j].first, kRowWidth); ++t)
        block_[j][splines[j].first + t - low] = held_.n_subjects * splines[j].value[t];
    const fpca::Step<double>* steps = held_.steps.data() + start;
    fpca::whiten(steps, end - start, column, column);
    Lanes* sums = filtered_[marker].data() + low / kLanes * q;
    fpca::smooth(steps, end - start, column, column, [&](Index j, const fpca::State<Lanes>&) {
      const Spline::Row& row = splines[start + j];
      const Lanes solved = column[j];
      LOEVE_UNROLLED for (int t = 0; t < kRowWidth; ++t) sums[row.first + t] += row.value[t] * solved;
    });
  }
}

void SplineSums::finish() {
  add_held();
  scatter_.flush(sums_.scatter);
  explained_.flush(sums_.explained);
  for (size_t m = 0; m < filtered_.size(); ++m) {
    Matrix& sum = sums_.markers[m].filtered;
    const Index q = sum.rows();
    for (Index column = 0; column < q; ++column)
      for (Index row = column; row < q; ++row)
        sum(row, column) += filtered_[m][column / kLanes * q + row][column % kLanes];
  }
}

}  // namespace loeve::likelihood
