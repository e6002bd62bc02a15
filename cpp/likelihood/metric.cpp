#include "likelihood/metric.hpp"

#include "common/linalg.hpp"

namespace loeve::likelihood {

Metric::Metric(const Matrix& common, const std::vector<Index>& coarse)
    : common_(common), projection_(0, common.cols()) {
  constexpr double kRidge = 1e-10;  // so that U stays moderate where the visits hardly tell the functions apart
  common_.diagonal() *= 1 + kRidge;
  coarse_common_ = common_(coarse, coarse);
  fine_part_ = common_;
  if (coarse.empty()) return;
  const Matrix rows = common_(coarse, kAll);
  projection_ = positive_inverse(coarse_common_) * rows;
  projection_(kAll, coarse) = Matrix::Identity(rows.rows(), rows.rows());
  fine_part_ -= rows.transpose() * projection_;
  fine_part_(coarse, kAll).setZero();
  fine_part_(kAll, coarse).setZero();
}

void Metric::factor(const Vector& weights, const std::vector<Matrix>& added, const Matrix& prior, const Matrix& exact) {
  const Index n = projection_.rows();
  blocks_.resize(weights.size());
  Matrix precision = exact;
  for (Index k = 0; k < weights.size(); ++k) {
    Block& block = blocks_[k];
    Matrix own = weights[k] * common_ + added[k];
    own.diagonal() += prior.col(k);
    block.covariance = positive_inverse(own);
    const Matrix with_coarse = block.covariance * projection_.transpose();
    block.coarse_covariance = projection_ * with_coarse;
    block.coarse_precision = positive_inverse(block.coarse_covariance);
    block.regression = with_coarse * block.coarse_precision;
    // A little of the blocks stays, so that rounding cannot make the sum indefinite.
    constexpr double kReplaced = 1 - 1e-4;
    precision.block(k * n, k * n, n, n) += block.coarse_precision - kReplaced * weights[k] * coarse_common_;
  }
  coarse_covariance_ = positive_inverse(precision);
}

// Given u, the rest has the distribution that the blocks give it.
Matrix Metric::solve(const Matrix& gradient) const {
  const Index n = projection_.rows();
  Matrix change(gradient.rows(), gradient.cols());
  Vector by_coarse(n * gradient.cols());
  for (Index k = 0; k < gradient.cols(); ++k) {
    change.col(k) = blocks_[k].covariance * gradient.col(k);
    by_coarse.segment(k * n, n) = blocks_[k].regression.transpose() * gradient.col(k);
  }
  const Vector shift = coarse_covariance_ * by_coarse - coarse_part(change);
  for (Index k = 0; k < gradient.cols(); ++k) change.col(k) += blocks_[k].regression * shift.segment(k * n, n);
  return change;
}

Vector Metric::coarse_part(const Matrix& change) const { return (projection_ * change).eval().reshaped(); }

Matrix Metric::from_coarse(const Vector& gradient) const {
  return projection_.transpose() * Matrix(gradient.reshaped(projection_.rows(), static_cast<Index>(blocks_.size())));
}

// The covariance is V + this * regression'.
Matrix Metric::correction(Index component) const {
  const Index n = projection_.rows();
  const Block& block = blocks_[component];
  return block.regression * (coarse_covariance_.block(component * n, component * n, n, n) - block.coarse_covariance);
}

Matrix Metric::variances() const {
  Matrix out(common_.rows(), blocks_.size());
  for (Index k = 0; k < out.cols(); ++k) {
    const Vector of_block = blocks_[k].covariance.diagonal();
    constexpr double kRounding = 1e-12;
    out.col(k) =
        (of_block + correction(k).cwiseProduct(blocks_[k].regression).rowwise().sum()).cwiseMax(kRounding * of_block);
  }
  return out;
}

Matrix Metric::covariance(Index component) const {
  return blocks_[component].covariance + correction(component) * blocks_[component].regression.transpose();
}

}  // namespace loeve::likelihood
