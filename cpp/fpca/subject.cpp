#include "fpca/subject.hpp"

#include <cmath>
#include <limits>

#include "common/linalg.hpp"

namespace loeve::fpca {

void Observed::check(const Process& process) const {
  require(!process.markers.empty() && process.size() >= 1, "the process needs a marker and a component");
  for (const MarkerProcess& own : process.markers) {
    require(own.mean.size() == own.mean_spline.size() && has_shape(own.factor, own.spline.size(), process.size()),
            "the process's parts have shapes that do not agree");
    require(own.noise_variance > 0, "the noise variance must be positive");
  }
  weights.check(curves);
  require(markers.size() == 0 || markers.size() == curves.n_rows(), "there must be a marker for each row, or none");
  require((markers.array() >= 0 && markers.array() < static_cast<Index>(process.markers.size())).all(),
          "a row's marker is not the process's");
}

Shards Process::shards_of(const Curves& curves) const {
  constexpr Index kOperationsPerShard = 2'000'000'000;
  const Index rows = 1 + curves.n_rows() / std::max<Index>(curves.n_subjects(), 1);
  const Index cost = rows * size() * std::min(rows, size());
  return {curves.n_subjects(), std::clamp<Index>(kOperationsPerShard / cost, 1, 256)};
}

Subject::Subject(const Observed& observed, const Process& process)
    : observed_(observed),
      process_(process),
      noise_(process[0].noise_variance),
      marker_scales_(process.markers.size()) {
  for (Index marker = 0; marker < marker_scales_.size(); ++marker) {
    const MarkerProcess& own = process[marker];
    marker_scales_[marker] = std::sqrt(noise_ / own.noise_variance);
    shares_basis_.push_back(own.mean_spline.degree() == own.spline.degree() &&
                            own.mean_spline.size() == own.spline.size() &&
                            own.mean_spline.knots() == own.spline.knots());
  }
}

bool Subject::condition(Index subject, const VectorView& weights) {
  const Curves& curves = observed_.curves;
  const Index m = curves.count(subject);
  first_ = curves.begin(subject);
  bool changed = !factored_ || m != times_.size();
  for (Vector* each : {&times_, &roots_, &mean_at_times_, &error_, &solved_error_, &precision_}) each->resize(m);
  markers_.resize(m);
  for (Index j = 0; j < m; ++j) {
    const Index marker = observed_.marker(first_ + j);
    const double time = curves.time(first_ + j);
    const double root = marker_scales_[marker] * (weights.size() > 0 ? std::sqrt(weights[j]) : 1);
    changed = changed || markers_[j] != marker || times_[j] != time || roots_[j] != root;
    markers_[j] = marker;
    times_[j] = time;
    roots_[j] = root;
  }
  if (changed) factor();
  for (Index j = 0; j < m; ++j) error_[j] = roots_[j] * (curves.value(first_ + j) - mean_at_times_[j]);
  if (few_visits_) {
    solved_error_.setZero();
    for (Index i = 0; i < m; ++i) solved_error_ += whitener_.row(i).dot(error_) * whitener_.row(i);
  } else {
    mean_.noalias() = root_.transpose() * (root_ * (design_.transpose() * error_).eval()).eval();
    mean_ /= noise_;
  }
  return changed;
}

Vector Subject::mean() const { return few_visits_ ? design_.transpose() * solved_error_ : mean_; }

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

double Subject::log_likelihood() const {
  constexpr double kLogTwoPi = 1.8378770664093453;
  const auto m = static_cast<double>(error_.size());
  // Of the scaled errors e, whose covariance is S = X X' + s2 I: log det S + e' S^-1 e.
  double deviance = 0;
  if (few_visits_) {
    deviance = -2 * whitener_.diagonal().array().log().sum() + error_.dot(solved_error_);
  } else {  // by the determinant lemma and Woodbury's identity
    const double log_det = m * std::log(noise_) - 2 * root_.diagonal().array().log().sum();
    deviance = log_det + (error_ - design_ * mean_).squaredNorm() / noise_ + mean_.squaredNorm();
  }
  return roots_.array().log().sum() - (deviance + m * kLogTwoPi) / 2;
}

void Subject::leave_one_out(Eigen::Ref<Vector> mean, Eigen::Ref<Vector> variance) {
  // A row with less leverage than this hardly counts in its own fit, and the formula for leaving it out would cancel.
  constexpr double kNoLeverage = 1e-7;
  if (!few_visits_) solved_error_ = (error_ - design_ * mean_) / noise_;
  if (!has_precision_ && few_visits_) {
    precision_.setZero();
    for (Index i = 0; i < whitener_.rows(); ++i) precision_ += whitener_.row(i).cwiseAbs2();
  } else if (!has_precision_) {
    precision_ = (1 - this->variance(design_).array() / noise_).max(std::numeric_limits<double>::epsilon()) / noise_;
  }
  has_precision_ = true;
  for (Index j = 0; j < solved_error_.size(); ++j) {
    const double weight = roots_[j] * roots_[j];
    const double of_marker = marker_scales_[markers_[j]] * marker_scales_[markers_[j]];
    if (1 - noise_ * precision_[j] > kNoLeverage && weight > kNoLeverage * of_marker) {
      mean[j] = observed_.curves.value(first_ + j) - solved_error_[j] / (precision_[j] * roots_[j]);
      variance[j] = (1 / precision_[j] - noise_) / weight;
    } else {
      const MarkerProcess& own = process_[markers_[j]];
      const RowMatrix target = own.spline.values(times_.segment(j, 1), own.factor);
      mean[j] = mean_at_times_[j] + target.row(0).dot(this->mean());
      variance[j] = this->variance(target)[0];
    }
  }
}

void Subject::factor() {
  const Index p = process_.size();
  design_.setZero(times_.size(), p);
  for (Index j = 0; j < times_.size(); ++j) {
    const MarkerProcess& own = process_[markers_[j]];
    const bool shares_basis = shares_basis_[static_cast<size_t>(markers_[j])];
    const Spline::Row row = own.spline.at(times_[j]);
    double* __restrict out = design_.row(j).data();
    double mean = 0;
    for (int t = 0; t <= own.spline.degree(); ++t) {
      const double* column = own.factor.row(row.first + t).data();
      const double value = roots_[j] * row.value[t];
      for (Index a = 0; a < p; ++a) out[a] += value * column[a];
      if (shares_basis) mean += row.value[t] * own.mean[row.first + t];
    }
    mean_at_times_[j] = shares_basis ? mean : own.mean_spline.value(times_[j], own.mean);
  }
  few_visits_ = design_.rows() <= p;
  if (few_visits_) {
    factor_few();
  } else {
    Matrix information = design_.transpose() * design_ / noise_;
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
  const Index m = design_.rows();
  if (m > kMostForPlainLoops) {
    Matrix covariance = design_ * design_.transpose();
    covariance.diagonal().array() += noise_;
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
      a(i, j) = i == j ? 1 / std::sqrt(std::max(sum, 0.0) + noise_) : sum * a(j, j);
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
