#include "likelihood/model.hpp"

namespace loeve::likelihood {

Matrix Model::covariance(const Basis& basis) const {
  const Vector spectrum = basis.shapes * variances.tail(basis.shapes.cols());
  return theta.bottomRows(rank()).transpose() * theta.bottomRows(rank()) +
         basis.waves * spectrum.asDiagonal() * basis.waves.transpose();
}

Matrix Model::uncertainty() const {
  const Index q = theta.cols();
  Matrix sum = Matrix::Zero(q, q);
  for (Index a = 0; a <= rank(); ++a) sum += posterior.block(a * q, a * q, q, q);
  return sum;
}

PassInput Model::pass_input(const Basis& basis) const {
  const Index q = basis.size();
  RowMatrix spread(packed_size(q), packed_size(theta.rows()));
  Matrix half(q, q);
  Matrix turned(q, q);
  for (Index a = 0; a <= rank(); ++a)
    for (Index b = 0; b <= a; ++b) {
      half.noalias() = posterior.block(a * q, b * q, q, q) * basis.waves;
      turned.noalias() = basis.waves.transpose() * half;
      for (Index i = 0; i < q; ++i)
        for (Index j = 0; j <= i; ++j)
          spread(packed_index(i, j), packed_index(a, b)) = i == j ? turned(i, i) : turned(i, j) + turned(j, i);
    }
  return {basis.functions * basis.waves, theta * basis.waves, std::move(spread), basis.shapes, variances};
}

void Model::add_components(const Matrix& components) {
  constexpr double kStartingRoughness = 1e-4;  // relative to the size penalty: supple enough to find any shape
  const Index added = components.cols();
  const Index k = theta.rows() + added;
  const Index q = theta.cols();
  theta.conservativeResize(k, q);
  theta.bottomRows(added) = components.transpose();
  posterior.conservativeResizeLike(Matrix::Zero(k * q, k * q));
  size_penalty.conservativeResize(k);
  size_penalty.tail(added) = components.colwise().squaredNorm().cwiseInverse();
  roughness_penalty.conservativeResize(k);
  roughness_penalty.tail(added) = kStartingRoughness * size_penalty.tail(added);
}

}  // namespace loeve::likelihood
