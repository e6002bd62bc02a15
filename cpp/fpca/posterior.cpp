#include "fpca/posterior.hpp"

namespace loeve::fpca {

Moments condition(const Observed& observed, const Process& process, const RowMatrixView& targets, bool whole_covariance,
                  const Runner& runner) {
  observed.check(process);
  const Curves& curves = observed.curves;
  require(targets.cols() == process.size(), "the targets need one column for each of the factor's");
  const Index n_targets = targets.rows();
  const Matrix prior = whole_covariance ? Matrix(targets * targets.transpose()) : Matrix();
  Moments out{RowMatrix(curves.n_subjects(), n_targets),
              RowMatrix(curves.n_subjects(), whole_covariance ? n_targets * n_targets : n_targets)};
  for_each_shard(process.shards_of(curves), runner, [&](Index begin, Index end) {
    Subject subject(observed, process);
    for (Index i = begin; i < end; ++i) {
      if (!subject.condition(i, observed.weights.of(curves, i))) {
        out.variance.row(i) = out.variance.row(i - 1);
      } else if (whole_covariance) {
        out.variance.row(i) = subject.covariance(targets, prior).reshaped().transpose();
      } else {
        out.variance.row(i) = subject.variance(targets);
      }
      out.mean.row(i).transpose().noalias() = targets * subject.mean();
    }
  });
  return out;
}

Moments condition_at(const Observed& observed, const Process& process, Index marker, const IndicesView& offsets,
                     const VectorView& times, int derivative, const Runner& runner) {
  constexpr Index kTimesAtOnce = 1024;
  observed.check(process);
  const Curves& curves = observed.curves;
  require_offsets(offsets, times.size());
  require(offsets.size() == curves.n_subjects() + 1, "each subject needs its own list of times");
  require(marker >= 0 && marker < static_cast<Index>(process.markers.size()), "the marker is not the process's");
  const MarkerProcess& own = process[marker];
  Moments out{own.mean_spline.values(times, own.mean.reshaped<Eigen::RowMajor>(Eigen::AutoSize, 1), derivative),
              RowMatrix::Zero(times.size(), 2)};
  for_each_shard(process.shards_of(curves), runner, [&](Index begin, Index end) {
    Subject subject(observed, process);
    for (Index i = begin; i < end; ++i) {
      if (offsets[i] < offsets[i + 1]) subject.condition(i, observed.weights.of(curves, i));
      for (Index first = offsets[i]; first < offsets[i + 1]; first += kTimesAtOnce) {
        const Index count = std::min<Index>(kTimesAtOnce, offsets[i + 1] - first);
        const Index from = std::max<Index>(first - 1, offsets[i]);
        const Index n_steps = first + count - from - 1;
        const RowMatrix targets = own.spline.values(times.segment(from, n_steps + 1), own.factor, derivative);
        out.mean.middleRows(first, count) += targets.bottomRows(count) * subject.mean();
        out.variance.col(0).segment(first, count) = subject.variance(targets.bottomRows(count));
        out.variance.col(1).segment(from + 1, n_steps) =
            subject.variance(targets.bottomRows(n_steps) - targets.topRows(n_steps));
      }
    }
  });
  return out;
}

Vector log_likelihoods(const Observed& observed, const Process& process, const Runner& runner) {
  observed.check(process);
  Vector out(observed.curves.n_subjects());
  for_each_shard(process.shards_of(observed.curves), runner, [&](Index begin, Index end) {
    Subject subject(observed, process);
    for (Index i = begin; i < end; ++i) {
      subject.condition(i, observed.weights.of(observed.curves, i));
      out[i] = subject.log_likelihood();
    }
  });
  return out;
}

}  // namespace loeve::fpca
