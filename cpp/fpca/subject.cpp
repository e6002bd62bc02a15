#include "fpca/subject.hpp"

#include <cmath>
#include <limits>

#include "common/linalg.hpp"

namespace loeve::fpca {

void Process::check() const {
  require(mean.size() == mean_spline.size() && factor.rows() == spline.size() && factor.cols() >= 1,
          "the process's parts have shapes that do not agree");
  require(noise_variance > 0, "the noise variance must be positive");
}

Shards Process::shards_of(const Curves& curves) const {
  constexpr Index kOperationsPerShard = 2'000'000'000;
  const Index rows = 1 + curves.n_rows() / std::max<Index>(curves.n_subjects(), 1);
  const Index cost = rows * factor.cols() * std::min(rows, factor.cols());
  return {curves.n_subjects(), std::clamp<Index>(kOperationsPerShard / cost, 1, 256)};
}

bool Subject::condition(Index subject, const VectorView& weights) {
  const Index m = curves_.count(subject);
  first_ = curves_.begin(subject);
  bool changed = !factored_ || m != times_.size();
  for (Vector* each : {&times_, &roots_, &mean_at_times_, &error_, &pull_, &precision_}) each->resize(m);
  for (Index j = 0; j < m; ++j) {
    const double time = curves_.time(first_ + j);
    const double root = weights.size() > 0 ? std::sqrt(weights[j]) : 1;
    changed = changed || times_[j] != time || roots_[j] != root;
    times_[j] = time;
    roots_[j] = root;
  }
  if (changed) factor();
  for (Index j = 0; j < m; ++j) error_[j] = roots_[j] * (curves_.value(first_ + j) - mean_at_times_[j]);
  if (few_visits_) {
    pull_.setZero();
    for (Index i = 0; i < m; ++i) pull_ += whitener_.row(i).dot(error_) * whitener_.row(i);
  } else {
    mean_.noalias() = root_.transpose() * (root_ * (design_.transpose() * error_).eval()).eval();
    mean_ /= process_.noise_variance;
  }
  return changed;
}

Vector Subject::mean() const { return few_visits_ ? design_.transpose() * pull_ : mean_; }

Vector Subject::variance(const RowMatrixView& targets) {
  Vector squares = (targets * root().transpose()).rowwise().squaredNorm();
  if (!few_visits_) return squares;
  return (targets.rowwise().squaredNorm() - squares).cwiseMax(0);
}

Matrix Subject::covariance(const RowMatrixView& targets, const Matrix& prior) {
  const Matrix half = targets * root().transpose();
  const Matrix squares = half * half.transpose();
  return few_visits_ ? prior - squares : squares;
}

void Subject::leave_one_out(Eigen::Ref<Vector> mean, Eigen::Ref<Vector> variance) {
  // A row with less leverage than this hardly counts in its own fit, and the formula for leaving it out would cancel.
  constexpr double kNoLeverage = 1e-7;
  const double noise = process_.noise_variance;
  if (!few_visits_) pull_ = (error_ - design_ * mean_) / noise;
  if (!has_precision_ && few_visits_) {
    precision_.setZero();
    for (Index i = 0; i < whitener_.rows(); ++i) precision_ += whitener_.row(i).cwiseAbs2();
  } else if (!has_precision_) {
    precision_ = (1 - this->variance(design_).array() / noise).max(std::numeric_limits<double>::epsilon()) / noise;
  }
  has_precision_ = true;
  for (Index j = 0; j < pull_.size(); ++j) {
    const double weight = roots_[j] * roots_[j];
    if (1 - noise * precision_[j] > kNoLeverage && weight > kNoLeverage) {
      mean[j] = curves_.value(first_ + j) - pull_[j] / (precision_[j] * roots_[j]);
      variance[j] = (1 / precision_[j] - noise) / weight;
    } else {
      const RowMatrix target = process_.spline.values(times_.segment(j, 1), process_.factor);
      mean[j] = mean_at_times_[j] + target.row(0).dot(this->mean());
      variance[j] = this->variance(target)[0];
    }
  }
}

void Subject::factor() {
  const Spline& spline = process_.spline;
  const Spline& mean_spline = process_.mean_spline;
  const bool shares_rows = mean_spline.degree() == spline.degree() && mean_spline.size() == spline.size() &&
                           mean_spline.knots() == spline.knots();
  const Index p = process_.factor.cols();
  design_.setZero(times_.size(), p);
  for (Index j = 0; j < times_.size(); ++j) {
    const Spline::Row row = spline.at(times_[j]);
    double* __restrict out = design_.row(j).data();
    double mean = 0;
    for (int t = 0; t <= spline.degree(); ++t) {
      const double* column = process_.factor.row(row.first + t).data();
      const double value = roots_[j] * row.value[t];
      for (Index a = 0; a < p; ++a) out[a] += value * column[a];
      if (shares_rows) mean += row.value[t] * process_.mean[row.first + t];
    }
    mean_at_times_[j] = shares_rows ? mean : mean_spline.value(times_[j], process_.mean);
  }
  few_visits_ = design_.rows() <= p;
  if (few_visits_) {
    factor_few();
  } else {
    Matrix information = design_.transpose() * design_ / process_.noise_variance;
    information.diagonal().array() += 1;
    root_ = inverse_root(information).matrix;
  }
  factored_ = true;
  has_root_ = !few_visits_;
  has_precision_ = false;
}

// whitener_ = L^-1, where L L' = X X' + s2 I
void Subject::factor_few() {
  constexpr Index kMostForPlainLoops = 32;
  const double noise = process_.noise_variance;
  const Index m = design_.rows();
  if (m > kMostForPlainLoops) {
    Matrix covariance = design_ * design_.transpose();
    covariance.diagonal().array() += noise;
    whitener_ = inverse_root(covariance).matrix;
    return;
  }
  RowMatrix& a = whitener_;
  a.setZero(m, m);
  for (Index i = 0; i < m; ++i)
    for (Index j = 0; j <= i; ++j) a(i, j) = design_.row(i).dot(design_.row(j));
  for (Index j = 0; j < m; ++j)
    for (Index i = j; i < m; ++i) {
      double sum = a(i, j);
      for (Index t = 0; t < j; ++t) sum -= a(i, t) * a(j, t);
      a(i, j) = i == j ? 1 / std::sqrt(std::max(sum, 0.0) + noise) : sum * a(j, j);
    }
  for (Index i = 1; i < m; ++i)
    for (Index j = 0; j < i; ++j) {
      double sum = 0;
      for (Index t = j; t < i; ++t) sum -= a(i, t) * a(t, j);
      a(i, j) = sum * a(i, i);
    }
}

const RowMatrix& Subject::root() {
  if (!has_root_) root_.noalias() = whitener_ * design_;
  has_root_ = true;
  return root_;
}

}  // namespace loeve::fpca
