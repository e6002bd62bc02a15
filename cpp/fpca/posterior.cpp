#include "fpca/posterior.hpp"

#include <cmath>
#include <limits>

#include "common/linalg.hpp"

namespace loeve::fpca {
namespace {

void check(const Curves& curves, const Weights& weights, const Process& process) {
  weights.check(curves);
  require(process.mean.size() == process.mean_spline.size() && process.factor.rows() == process.spline.size() &&
              process.factor.cols() >= 1,
          "the process's parts have shapes that do not agree");
  require(process.noise_variance > 0, "the noise variance must be positive");
}

// Shards of well under a second, so that Ctrl-C is seen whatever the size of the model and the subjects.
Shards shards_for(const Curves& curves, const Process& process) {
  constexpr Index kOperationsPerShard = 2'000'000'000;
  const Index rows = 1 + curves.n_rows() / std::max<Index>(curves.n_subjects(), 1);
  const Index cost = rows * process.factor.cols() * std::min(rows, process.factor.cols());
  return {curves.n_subjects(), std::clamp<Index>(kOperationsPerShard / cost, 1, 256)};
}

// The posterior of w for one subject after another. With X the subject's weighted rows of basis * factor, it factors
// the smaller of X X' + s2 I (few visits) and X' X / s2 + I, and keeps the factor while subjects share their times.
class Posterior {
 public:
  Posterior(const Curves& curves, const Weights& weights, const Process& process)
      : curves_(curves), weights_(weights), process_(process) {}

  // Returns whether the covariance differs from the last subject's.
  bool condition(Index subject) {
    const Index m = curves_.count(subject);
    const Index first = curves_.begin(subject);
    bool changed = !factored_ || m != times_.size();
    times_.conservativeResize(m);
    roots_.conservativeResize(m);
    error_.resize(m);
    for (Index j = 0; j < m; ++j) {
      const double root = std::sqrt(weights_[first + j]);
      changed = changed || times_[j] != curves_.time(first + j) || roots_[j] != root;
      times_[j] = curves_.time(first + j);
      roots_[j] = root;
    }
    if (changed) factor();
    for (Index j = 0; j < m; ++j) error_[j] = roots_[j] * (curves_.value(first + j) - mean_at_times_[j]);
    if (few_visits_) {
      mean_.noalias() = root_.transpose() * (whitener_ * error_).eval();
    } else {
      mean_.noalias() = root_.transpose() * (root_ * (design_.transpose() * error_).eval()).eval();
      mean_ /= process_.noise_variance;
    }
    return changed;
  }

  [[nodiscard]] const Vector& mean() const { return mean_; }

  [[nodiscard]] Vector variance(const RowMatrixView& targets) const {
    Vector squares = (targets * root_.transpose()).rowwise().squaredNorm();
    if (!few_visits_) return squares;
    return (targets.rowwise().squaredNorm() - squares).cwiseMax(0);
  }

  [[nodiscard]] Matrix covariance(const RowMatrixView& targets, const Matrix& prior) const {
    const Matrix half = targets * root_.transpose();
    const Matrix squares = half * half.transpose();
    return few_visits_ ? prior - squares : squares;
  }

  // Fills the subject's rows of `out`.
  void leave_one_out(Index subject, Moments& out) {
    // A row with less leverage than this hardly counts in its own fit, and the formula for leaving it out would cancel.
    constexpr double kNoLeverage = 1e-7;
    const double noise = process_.noise_variance;
    if (condition(subject)) precision_ = precision();
    const Vector pull = weighted_error();
    for (Index j = 0, row = curves_.begin(subject); j < pull.size(); ++j, ++row) {
      if (1 - noise * precision_[j] > kNoLeverage && weights_[row] > kNoLeverage) {
        out.mean(row, 0) = curves_.value(row) - pull[j] / (precision_[j] * roots_[j]);
        out.spread(row, 0) = (1 / precision_[j] - noise) / weights_[row];
      } else {
        const RowMatrix target = process_.spline.values(times_.segment(j, 1), process_.factor);
        out.mean(row, 0) = mean_at_times_[j] + target.row(0).dot(mean_);
        out.spread(row, 0) = variance(target)[0];
      }
    }
  }

 private:
  // Cov(y)^-1 (y - mean), and the diagonal of Cov(y)^-1
  [[nodiscard]] Vector weighted_error() const {
    if (few_visits_) return whitener_.transpose() * (whitener_ * error_).eval();
    return (error_ - design_ * mean_) / process_.noise_variance;
  }
  [[nodiscard]] Vector precision() const {
    if (few_visits_) return whitener_.colwise().squaredNorm();
    const double noise = process_.noise_variance;
    return (1 - variance(design_).array() / noise).max(std::numeric_limits<double>::epsilon()) / noise;
  }

  void factor() {
    const double noise = process_.noise_variance;
    mean_at_times_ = times_.unaryExpr([&](double u) { return process_.mean_spline.value(u, process_.mean); });
    design_ = process_.spline.values(times_, process_.factor);
    design_.array().colwise() *= roots_.array();
    few_visits_ = design_.rows() <= design_.cols();
    if (few_visits_) {
      Matrix covariance = design_ * design_.transpose();
      covariance.diagonal().array() += noise;
      whitener_ = inverse_root(covariance).matrix;
      root_.noalias() = whitener_ * design_;  // Cov w = I - root' root
    } else {
      Matrix information = design_.transpose() * design_ / noise;
      information.diagonal().array() += 1;
      root_ = inverse_root(information).matrix;  // Cov w = root' root
    }
    factored_ = true;
  }

  const Curves& curves_;
  const Weights& weights_;
  const Process& process_;
  Vector times_, roots_, precision_, mean_at_times_, error_, mean_;
  RowMatrix design_, root_;
  Matrix whitener_;
  bool few_visits_ = true, factored_ = false;
};

}  // namespace

Moments condition(const Curves& curves, const Weights& weights, const Process& process, const RowMatrixView& targets,
                  bool whole_covariance, const Runner& runner) {
  check(curves, weights, process);
  require(targets.cols() == process.factor.cols(), "the targets need one column for each of the factor's");
  const Index n_targets = targets.rows();
  const Matrix prior = whole_covariance ? Matrix(targets * targets.transpose()) : Matrix();
  Moments out{RowMatrix(curves.n_subjects(), n_targets),
              RowMatrix(curves.n_subjects(), whole_covariance ? n_targets * n_targets : n_targets)};
  for_each_shard(shards_for(curves, process), runner, [&](Index begin, Index end) {
    Posterior posterior(curves, weights, process);
    for (Index i = begin; i < end; ++i) {
      if (!posterior.condition(i)) {
        out.spread.row(i) = out.spread.row(i - 1);
      } else if (whole_covariance) {
        out.spread.row(i) = posterior.covariance(targets, prior).reshaped().transpose();
      } else {
        out.spread.row(i) = posterior.variance(targets);
      }
      out.mean.row(i).transpose().noalias() = targets * posterior.mean();
    }
  });
  return out;
}

Moments condition_at(const Curves& curves, const Weights& weights, const Process& process, const IndicesView& offsets,
                     const VectorView& times, const Runner& runner) {
  constexpr Index kTimesAtOnce = 1024;
  check(curves, weights, process);
  require_offsets(offsets, times.size());
  require(offsets.size() == curves.n_subjects() + 1, "each subject needs its own list of times");
  Moments out{RowMatrix(times.size(), 1), RowMatrix(times.size(), 1)};
  for_each_shard(shards_for(curves, process), runner, [&](Index begin, Index end) {
    Posterior posterior(curves, weights, process);
    for (Index i = begin; i < end; ++i) {
      if (offsets[i] < offsets[i + 1]) posterior.condition(i);
      for (Index first = offsets[i]; first < offsets[i + 1]; first += kTimesAtOnce) {
        const Index count = std::min<Index>(kTimesAtOnce, offsets[i + 1] - first);
        const RowMatrix targets = process.spline.values(times.segment(first, count), process.factor);
        out.mean.middleRows(first, count) = targets * posterior.mean();
        out.spread.middleRows(first, count) = posterior.variance(targets);
        for (Index j = first; j < first + count; ++j)
          out.mean(j, 0) += process.mean_spline.value(times[j], process.mean);
      }
    }
  });
  return out;
}

Moments leave_one_out(const Curves& curves, const Weights& weights, const Process& process, const Runner& runner) {
  check(curves, weights, process);
  Moments out{RowMatrix(curves.n_rows(), 1), RowMatrix(curves.n_rows(), 1)};
  for_each_shard(shards_for(curves, process), runner, [&](Index begin, Index end) {
    Posterior posterior(curves, weights, process);
    for (Index i = begin; i < end; ++i) posterior.leave_one_out(i, out);
  });
  return out;
}

}  // namespace loeve::fpca
