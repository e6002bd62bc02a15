#include "fpca/posterior.hpp"

namespace loeve::fpca {

Moments condition(const Curves& curves, const Weights& weights, const Process& process, const RowMatrixView& targets,
                  bool whole_covariance, const Runner& runner) {
  weights.check(curves);
  process.check();
  require(targets.cols() == process.factor.cols(), "the targets need one column for each of the factor's");
  const Index n_targets = targets.rows();
  const Matrix prior = whole_covariance ? Matrix(targets * targets.transpose()) : Matrix();
  Moments out{RowMatrix(curves.n_subjects(), n_targets),
              RowMatrix(curves.n_subjects(), whole_covariance ? n_targets * n_targets : n_targets)};
  for_each_shard(process.shards_of(curves), runner, [&](Index begin, Index end) {
    Subject subject(curves, process);
    for (Index i = begin; i < end; ++i) {
      if (!subject.condition(i, weights.of(curves, i))) {
        out.spread.row(i) = out.spread.row(i - 1);
      } else if (whole_covariance) {
        out.spread.row(i) = subject.covariance(targets, prior).reshaped().transpose();
      } else {
        out.spread.row(i) = subject.variance(targets);
      }
      out.mean.row(i).transpose().noalias() = targets * subject.mean();
    }
  });
  return out;
}

Moments condition_at(const Curves& curves, const Weights& weights, const Process& process, const IndicesView& offsets,
                     const VectorView& times, int derivative, const Runner& runner) {
  constexpr Index kTimesAtOnce = 1024;
  weights.check(curves);
  process.check();
  require_offsets(offsets, times.size());
  require(offsets.size() == curves.n_subjects() + 1, "each subject needs its own list of times");
  Moments out{process.mean_spline.values(times, process.mean.reshaped<Eigen::RowMajor>(Eigen::AutoSize, 1), derivative),
              RowMatrix::Zero(times.size(), 2)};
  for_each_shard(process.shards_of(curves), runner, [&](Index begin, Index end) {
    Subject subject(curves, process);
    for (Index i = begin; i < end; ++i) {
      if (offsets[i] < offsets[i + 1]) subject.condition(i, weights.of(curves, i));
      for (Index first = offsets[i]; first < offsets[i + 1]; first += kTimesAtOnce) {
        const Index count = std::min<Index>(kTimesAtOnce, offsets[i + 1] - first);
        const Index from = std::max<Index>(first - 1, offsets[i]);
        const Index n_steps = first + count - from - 1;
        const RowMatrix targets = process.spline.values(times.segment(from, n_steps + 1), process.factor, derivative);
        out.mean.middleRows(first, count) += targets.bottomRows(count) * subject.mean();
        out.spread.col(0).segment(first, count) = subject.variance(targets.bottomRows(count));
        out.spread.col(1).segment(from + 1, n_steps) =
            subject.variance(targets.bottomRows(n_steps) - targets.topRows(n_steps));
      }
    }
  });
  return out;
}

}  // namespace loeve::fpca
