#include "pls/krylov.hpp"

#include <cmath>
#include <limits>

#include "common/linalg.hpp"

namespace loeve::pls {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// The mix of the responses that X explains best, from their gradients' inner products.
Vector leading_mix(const Matrix& products) {
  if (products.rows() == 1) return Vector::Ones(1);
  const Vector mix = symmetric_eigen(products).vectors.col(0);
  Index largest = 0;
  mix.cwiseAbs().maxCoeff(&largest);
  return mix[largest] < 0 ? -mix : mix;
}

class Builder {
 public:
  Builder(Index size, Index n_responses, Index n_components) {
    require(n_components >= 0 && n_responses >= 1, "the number of components or responses is out of range");
    const Index most = std::min(n_components, size);
    path_ = {Matrix(size, most),        Matrix(size, most), Matrix(size, most),
             Matrix(n_responses, most), Vector(most),       Vector(most)};
  }

  [[nodiscard]] bool full() const { return count_ == path_.sizes.size(); }
  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] auto rotations() const { return path_.rotations.leftCols(count_); }
  [[nodiscard]] auto loadings() const { return path_.loadings.leftCols(count_); }

  // Twice is enough (Kahan and Parlett). Returns the length that was left.
  double orthonormalise(Vector& weight) const {
    const auto earlier = path_.weights.leftCols(count_);
    for (int pass = 0; pass < 2; ++pass) weight -= earlier * (earlier.transpose() * weight).eval();
    const double length = weight.norm();
    if (length > 0) weight /= length;
    return length;
  }

  void add(const Vector& weight, const Vector& rotation, const Vector& loading, const Vector& y_loading, double size,
           double gradient) {
    path_.weights.col(count_) = weight;
    path_.rotations.col(count_) = rotation;
    path_.loadings.col(count_) = loading;
    path_.y_loadings.col(count_) = y_loading;
    path_.sizes[count_] = size;
    path_.gradients[count_++] = gradient;
  }

  Path finish(bool ran_out_of_rank = false) {
    for (Matrix* part : {&path_.weights, &path_.rotations, &path_.loadings, &path_.y_loadings})
      part->conservativeResize(Eigen::NoChange, count_);
    path_.sizes.conservativeResize(count_);
    path_.gradients.conservativeResize(count_);
    path_.ran_out_of_rank = ran_out_of_rank;
    return std::move(path_);
  }

 private:
  Path path_;
  Index count_ = 0;
};

}  // namespace

Path direct_path(const Design& design, const Vector& constant, const Vector& column_factors, const Matrix& y,
                 Index n_components, const Vector& rounding, double norm, const Runner& runner) {
  design.check();
  const Index p = design.x.cols();
  const Index q = y.cols();
  require(
      column_factors.size() == p && rounding.size() == p && y.rows() == design.x.rows() && constant.size() == y.rows(),
      "the shapes do not agree");
  Builder path(p, q, std::min(n_components, y.rows()));
  // The first column is the constant, which the scores must stay clear of too.
  Matrix scores(y.rows(), std::min({n_components, y.rows(), p}) + 1);
  scores.col(0) = constant.normalized();
  Matrix residual_and_score(y.rows(), q + 1);
  auto residual = residual_and_score.leftCols(q);
  residual = y;
  Matrix gradient = column_factors.asDiagonal() * design.transposed_times(y, runner);

  while (!path.full()) {
    runner.poll();
    Vector weight = gradient * leading_mix(gradient.transpose() * gradient);
    if (residual.norm() <= 4 * kEpsilon * y.norm() ||
        !(path.orthonormalise(weight) > kEpsilon * norm * residual.norm()))
      break;
    Vector score = design.times(column_factors.cwiseProduct(weight), runner);
    Vector rotation = weight;
    const auto earlier = scores.leftCols(path.count() + 1);
    for (int pass = 0; pass < 2; ++pass) {
      const Vector overlap = earlier.transpose() * score;
      score -= earlier * overlap;
      rotation -= path.rotations() * overlap.tail(path.count());
    }
    const double size = score.norm();
    if (!(size > rounding.cwiseProduct(rotation).norm())) return path.finish(true);
    scores.col(path.count() + 1) = residual_and_score.col(q) = score / size;
    const Vector y_loading = residual.transpose() * score / size;
    residual -= residual_and_score.col(q) * y_loading.transpose();
    const Matrix products = column_factors.asDiagonal() * design.transposed_times(residual_and_score, runner);
    path.add(weight, rotation / size, products.col(q), y_loading, size, gradient.norm());
    gradient = products.leftCols(q);
  }
  return path.finish();
}

Path gram_path(const RowMatrixView& gram, const Vector& constant, const Vector& column_factors, const Matrix& cross,
               Index n_components) {
  const Index p = cross.rows();
  require(gram.cols() >= p && gram.rows() >= p && constant.size() == p && column_factors.size() == p,
          "the shapes do not agree");
  const double trace = gram.diagonal().head(p).dot(column_factors.cwiseAbs2());
  Builder path(p, cross.cols(), n_components);
  Matrix gradient = cross;
  while (!path.full()) {
    Vector weight = gradient * leading_mix(gradient.transpose() * gradient);
    if (!(path.orthonormalise(weight) > kEpsilon * cross.norm())) break;
    Vector rotation = weight;
    const Vector scaled = column_factors.cwiseProduct(weight);
    Vector loading = column_factors.cwiseProduct(symmetric_times(gram.topLeftCorner(p, p).transpose(), scaled) -
                                                 constant.dot(scaled) * constant);
    for (int pass = 0; pass < 2; ++pass) {
      const Vector overlap = path.loadings().transpose() * rotation;
      rotation -= path.rotations() * overlap;
      loading -= path.loadings() * overlap;
    }
    const double square = rotation.dot(loading);
    if (!(square > kEpsilon * trace)) return path.finish(true);
    const double size = std::sqrt(square);
    const Vector y_loading = gradient.transpose() * rotation / size;
    path.add(weight, rotation / size, loading / size, y_loading, size, gradient.norm());
    gradient -= loading * (y_loading.transpose() / size);
  }
  return path.finish();
}

Path dual_path(const RowMatrixView& kernel, const Vector& constant, const Vector& used, const Matrix& y,
               Index n_components) {
  const Index n = kernel.rows();
  require(kernel.cols() == n && y.rows() == n && constant.size() == n && used.size() == n, "the shapes do not agree");
  const Vector unit = constant.normalized();
  const auto projected = [&](const Vector& v) -> Vector { return used.cwiseProduct(v) - unit.dot(v) * unit; };
  Builder path(kernel.rows(), y.cols(), n_components);
  Matrix residual = y;
  Matrix pulled(y.rows(), y.cols());
  while (!path.full() && residual.norm() > 4 * kEpsilon * y.norm()) {
    for (Index c = 0; c < y.cols(); ++c) {
      residual.col(c) = projected(residual.col(c));
      pulled.col(c) = projected(symmetric_times(kernel.transpose(), residual.col(c)));
    }
    const Matrix products = residual.transpose() * pulled;
    const Vector mix = leading_mix(products);
    const double square = mix.dot(products * mix);
    if (!(square > kEpsilon * kernel.trace() * residual.squaredNorm())) return path.finish(true);
    const Vector weight = residual * mix / std::sqrt(square);
    Vector score = pulled * mix / std::sqrt(square);
    Vector rotation = weight;
    for (int pass = 0; pass < 2; ++pass) {
      const Vector overlap = path.loadings().transpose() * score;
      score -= path.loadings() * overlap;
      rotation -= path.rotations() * overlap;
    }
    const double size = score.norm();
    if (!(size * size > kEpsilon * kernel.trace())) return path.finish(true);
    path.add(weight, rotation / size, score / size, residual.transpose() * score / size, size,
             std::sqrt(products.trace()));
    residual -= path.loadings() * (path.loadings().transpose() * residual).eval();
  }
  return path.finish();
}

}  // namespace loeve::pls
