#include "fpca/outliers.hpp"

#include <cmath>

namespace loeve::fpca {
namespace {

// Less is none, so that a value of any size can be left out exactly.
constexpr double kLeastWeight = 1e-9;
constexpr int kMostRounds = 60;
constexpr double kSettledWeight = 1e-6;

double level_factor(const Tails& tails, double level) {
  const Index n = tails.levels.size();
  if (n == 0) return 1;
  Index j = 1;
  while (j + 1 < n && tails.levels[j] < level) ++j;
  const double share = std::clamp((level - tails.levels[j - 1]) / (tails.levels[j] - tails.levels[j - 1]), 0.0, 1.0);
  return std::exp(tails.logs[j - 1] + share * (tails.logs[j] - tails.logs[j - 1]));
}

class Reweighting {
 public:
  Reweighting(const Observed& observed, const Process& process, const Tails& tails, LeaveOneOut& out)
      : observed_(observed), process_(process), tails_(tails), out_(out), subject_(observed, process) {}

  void settle(Index i) {
    const Index first = observed_.curves.begin(i);
    const Index m = observed_.curves.count(i);
    out_.robustness_weight.segment(first, m).setOnes();
    own_.resize(m);
    for (int round = 1; round <= kMostRounds; ++round) {
      for (Index j = 0; j < m; ++j) own_[j] = out_.robustness_weight[first + j] * observed_.weights[first + j];
      subject_.condition(i, own_);
      subject_.leave_one_out(out_.mean.segment(first, m), out_.variance.segment(first, m));
      if (!revise(first, m)) return;
    }
  }

 private:
  // An outlier makes its neighbours look like outliers too, so of the rows that have their full weight only the worst
  // lose their weight: one at a time, unless there are so many rows that none depends much on another.
  bool revise(Index first, Index m) {
    const double share_of_worst = m > 2 * process_.size() ? 0.5 : 1;
    excess_.resize(m);
    double worst = 0;
    for (Index j = 0, row = first; j < m; ++j, ++row) {
      const double error = (observed_.curves.value(row) - out_.mean[row]) / tails_.threshold;
      excess_[j] = error * error / ((out_.variance[row] + noise(row)) * level_factor(tails_, out_.mean[row]));
      if (out_.robustness_weight[row] == 1) worst = std::max(worst, excess_[j]);
    }
    bool changed = false;
    for (Index j = 0, row = first; j < m; ++j, ++row) {
      double& robustness_weight = out_.robustness_weight[row];
      if (robustness_weight == 1 && (excess_[j] <= 1 || excess_[j] < share_of_worst * worst)) continue;
      const double extra = (out_.variance[row] + noise(row)) * std::max(excess_[j] * excess_[j] - 1, 0.0);
      const double before = std::exchange(robustness_weight, noise(row) / (noise(row) + extra));
      if (robustness_weight < kLeastWeight) robustness_weight = 0;
      changed = changed || std::abs(robustness_weight - before) > kSettledWeight;
    }
    return changed;
  }

  [[nodiscard]] double noise(Index row) const {
    return process_[observed_.marker(row)].noise_variance / observed_.weights[row];
  }

  const Observed& observed_;
  const Process& process_;
  const Tails& tails_;
  LeaveOneOut& out_;
  Subject subject_;
  Vector own_;
  Vector excess_;  // (z / threshold)^2
};

}  // namespace

LeaveOneOut leave_one_out(const Observed& observed, const Process& process, const Tails& tails, const Runner& runner) {
  observed.check(process);
  const Curves& curves = observed.curves;
  require(tails.levels.size() == tails.logs.size() && tails.levels.size() != 1, "the levels need a logarithm each");
  LeaveOneOut out{Vector(curves.n_rows()), Vector(curves.n_rows()), Vector(curves.n_rows())};
  for_each_shard(process.shards_of(curves), runner, [&](Index begin, Index end) {
    Reweighting reweighting(observed, process, tails, out);
    for (Index i = begin; i < end; ++i) reweighting.settle(i);
  });
  return out;
}

Matrix column_roughness(const RowMatrixView& values, const VectorView& centre) {
  require(values.cols() == centre.size() && values.cols() >= 3, "the centre needs a value for each of several columns");
  const Index n = values.cols() - 2;
  const Vector bend = centre.head(n) - 2 * centre.segment(1, n) + centre.tail(n);
  Matrix out = Matrix::Zero(n, 2);
  double* __restrict total = out.col(0).data();
  double* __restrict largest = out.col(1).data();
  for (Index i = 0; i < values.rows(); ++i) {
    const double* x = values.row(i).data();
    for (Index j = 0; j < n; ++j) {
      const double size = std::abs(x[j] - 2 * x[j + 1] + x[j + 2] - bend[j]);
      total[j] += size;
      largest[j] = size > largest[j] ? size : largest[j];
    }
  }
  out.col(0) /= static_cast<double>(values.rows());
  return out;
}

}  // namespace loeve::fpca
