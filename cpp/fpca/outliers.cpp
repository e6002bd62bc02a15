#include "fpca/outliers.hpp"

#include <cmath>

namespace loeve::fpca {
namespace {

// Less is none, so that a value of any size can be left out exactly.
constexpr double kLeastTrust = 1e-9;
constexpr int kMostRounds = 60;
constexpr double kSettledTrust = 1e-6;

double level_factor(const Tails& tails, double level) {
  const Index n = tails.levels.size();
  if (n == 0) return 1;
  Index j = 1;
  while (j + 1 < n && tails.levels[j] < level) ++j;
  const double share = std::clamp((level - tails.levels[j - 1]) / (tails.levels[j] - tails.levels[j - 1]), 0.0, 1.0);
  return std::exp(tails.logs[j - 1] + share * (tails.logs[j] - tails.logs[j - 1]));
}

class Judge {
 public:
  Judge(const Curves& curves, const Weights& weights, const Process& process, const Tails& tails, Verdicts& out)
      : curves_(curves), weights_(weights), process_(process), tails_(tails), out_(out), subject_(curves, process) {}

  void judge(Index i) {
    const Index first = curves_.begin(i);
    const Index m = curves_.count(i);
    out_.trust.segment(first, m).setOnes();
    own_.resize(m);
    for (int round = 1; round <= kMostRounds; ++round) {
      for (Index j = 0; j < m; ++j) own_[j] = out_.trust[first + j] * weights_[first + j];
      subject_.condition(i, own_);
      subject_.leave_one_out(out_.mean.segment(first, m), out_.variance.segment(first, m));
      if (!revise(first, m)) return;
    }
  }

 private:
  // A wild value makes its neighbours look wild too, so of the rows still trusted only the worst lose their weight:
  // one at a time, unless there are so many rows that none depends much on another.
  bool revise(Index first, Index m) {
    const double share_of_worst = m > 2 * process_.factor.cols() ? 0.5 : 1;
    excess_.resize(m);
    double worst = 0;
    for (Index j = 0, row = first; j < m; ++j, ++row) {
      const double error = (curves_.value(row) - out_.mean[row]) / tails_.threshold;
      excess_[j] = error * error / ((out_.variance[row] + noise(row)) * level_factor(tails_, out_.mean[row]));
      if (out_.trust[row] == 1) worst = std::max(worst, excess_[j]);
    }
    bool changed = false;
    for (Index j = 0, row = first; j < m; ++j, ++row) {
      double& trust = out_.trust[row];
      if (trust == 1 && (excess_[j] <= 1 || excess_[j] < share_of_worst * worst)) continue;
      const double extra = (out_.variance[row] + noise(row)) * std::max(excess_[j] * excess_[j] - 1, 0.0);
      const double before = std::exchange(trust, noise(row) / (noise(row) + extra));
      if (trust < kLeastTrust) trust = 0;
      changed = changed || std::abs(trust - before) > kSettledTrust;
    }
    return changed;
  }

  [[nodiscard]] double noise(Index row) const { return process_.noise_variance / weights_[row]; }

  const Curves& curves_;
  const Weights& weights_;
  const Process& process_;
  const Tails& tails_;
  Verdicts& out_;
  Subject subject_;
  Vector own_;
  Vector excess_;  // (z / threshold)^2
};

}  // namespace

Verdicts judge_rows(const Curves& curves, const Weights& weights, const Process& process, const Tails& tails,
                    const Runner& runner) {
  weights.check(curves);
  process.check();
  require(tails.levels.size() == tails.logs.size() && tails.levels.size() != 1, "the levels need a logarithm each");
  Verdicts out{Vector(curves.n_rows()), Vector(curves.n_rows()), Vector(curves.n_rows())};
  for_each_shard(process.shards_of(curves), runner, [&](Index begin, Index end) {
    Judge judge(curves, weights, process, tails, out);
    for (Index i = begin; i < end; ++i) judge.judge(i);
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
