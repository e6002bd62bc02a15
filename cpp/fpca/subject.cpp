#include "fpca/subject.hpp"

#include <cmath>

#include "common/linalg.hpp"

namespace loeve::fpca {

Subject::Subject(const Observed& observed, const Process& process)
    : observed_(observed), process_(process), first_rows_(process.n_markers() + 1, 0) {
  require(process.n_known() == 1, "the covariates' effects must be taken from the values first");
  for (Index m = 0; m < process.n_markers(); ++m)
    require(observed[m].sides.size() == 0 && observed[m].offsets.size() == 0, "the rows must be Gaussian stand-ins");
}

VectorView Subject::times(Index marker) const {
  return times_.segment(first_rows_[marker], first_rows_[marker + 1] - first_rows_[marker]);
}

bool Subject::condition(Index subject) {
  const Index n = observed_.count(subject);
  bool changed = !factored_ || n != n_rows();
  for (Vector* each : {&times_, &weights_, &mean_at_times_, &error_}) each->resize(n);
  for (Index m = 0, j = 0; m < process_.n_markers(); ++m) {
    const Curves& curves = observed_[m].curves;
    const Weights& weights = observed_[m].weights;
    for (Index i = curves.begin(subject); i < curves.end(subject); ++i, ++j) {
      changed = changed || times_[j] != curves.time(i) || weights_[j] != weights[i];
      times_[j] = curves.time(i);
      weights_[j] = weights[i];
      error_[j] = curves.value(i);
    }
    changed = changed || first_rows_[m + 1] != j;
    first_rows_[m + 1] = j;
  }
  if (changed) factor();
  error_ -= mean_at_times_;
  for (Index m = 0; m < process_.n_markers(); ++m) {
    double* own = error_.data() + first_rows_[m];
    whiten(steps_.data() + first_rows_[m], times(m).size(), own, own);
  }
  if (few_visits_) {
    scores_.noalias() = design_.transpose() * (whitener_.transpose() * (whitener_ * error_).eval()).eval();
  } else {
    scores_.noalias() = root_.transpose() * (root_ * (design_.transpose() * error_).eval()).eval();
  }
  return changed;
}

Targets Subject::whitened(Targets targets) const {
  if (targets.with_rows.size() == 0) return targets;
  whiten_columns(targets.with_rows);
  targets.loadings.noalias() -= targets.with_rows.transpose() * design_;
  return targets;
}

Vector Subject::mean(const Targets& targets) const {
  Vector out = targets.loadings * scores_;
  if (targets.with_rows.size() > 0) out.noalias() += targets.with_rows.transpose() * error_;
  return out;
}

Vector Subject::variance(const Targets& targets, const Vector& own) {
  Vector out = (targets.loadings * root().transpose()).rowwise().squaredNorm();
  if (few_visits_) out = (targets.loadings.rowwise().squaredNorm() - out).cwiseMax(0);
  if (targets.with_rows.size() == 0) return out + own.cwiseMax(0);
  return out + (own - targets.with_rows.colwise().squaredNorm().transpose()).cwiseMax(0);
}

Matrix Subject::covariance(const Targets& targets, const Matrix& own) {
  const Matrix half = targets.loadings * root().transpose();
  Matrix out = half * half.transpose();
  if (few_visits_) out = targets.loadings * targets.loadings.transpose() - out;
  if (targets.with_rows.size() > 0) out.noalias() -= targets.with_rows.transpose() * targets.with_rows;
  return out + own;
}

void Subject::whiten_columns(RowMatrix& columns) const {
  std::vector<Lanes> block(n_rows(), Lanes::Zero());
  for (Index first = 0; first < columns.cols(); first += kLanes) {
    const Index width = std::min<Index>(kLanes, columns.cols() - first);
    for (Index j = 0; j < n_rows(); ++j) std::copy_n(&columns(j, first), width, block[j].data());
    for (Index m = 0; m < process_.n_markers(); ++m) {
      Lanes* own = block.data() + first_rows_[m];
      whiten(steps_.data() + first_rows_[m], times(m).size(), own, own);
    }
    for (Index j = 0; j < n_rows(); ++j) std::copy_n(block[j].data(), width, &columns(j, first));
  }
}

void Subject::factor() {
  const Index n = n_rows();
  design_.setZero(n, process_.rank());
  steps_.resize(n);
  std::vector<Disturbance<double>> added(n);
  Vector noise(n);
  const Vector present = (weights_.array() > 0).cast<double>();
  for (Index m = 0; m < process_.n_markers(); ++m) {
    const MarkerProcess& own = process_[m];
    const Index first = first_rows_[m];
    for (Index j = first; j < first_rows_[m + 1]; ++j) {
      const Spline::Row row = own.spline.at(times_[j]);
      for (int t = 0; t <= own.spline.degree(); ++t) design_.row(j) += row.value[t] * own.factor.row(row.first + t);
      mean_at_times_[j] = own.mean_spline.value(own.mean_spline.at(times_[j]), own.mean.data());
      noise[j] = own.noise_variance(times_[j]) / (weights_[j] > 0 ? weights_[j] : 1);
    }
    const Index count = times(m).size();
    set_times(own.markov, count, times_.data() + first, steps_.data() + first, added.data());
    filter(own.markov, count, noise.data() + first, present.data() + first, added.data(), steps_.data() + first);
  }
  whiten_columns(design_);
  few_visits_ = n <= process_.rank();
  if (few_visits_) {
    factor_few();
  } else {
    Matrix information = design_.transpose() * design_;
    information.diagonal().array() += 1;
    root_ = inverse_root(information).matrix;
  }
  factored_ = true;
  has_root_ = !few_visits_;
}

// whitener_ = U^-1, where U U' = X X' + I
void Subject::factor_few() {
  constexpr Index kMostForPlainLoops = 32;
  const Index m = design_.rows();
  if (m > kMostForPlainLoops) {
    Matrix covariance = design_ * design_.transpose();
    covariance.diagonal().array() += 1;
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
      a(i, j) = i == j ? 1 / std::sqrt(std::max(sum, 0.0) + 1) : sum * a(j, j);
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
