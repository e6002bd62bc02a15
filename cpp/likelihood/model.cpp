#include "likelihood/model.hpp"

namespace loeve::likelihood {

Matrix Model::remainder(const Basis& basis) const {
  const Vector spectrum = basis.spectra * variances.tail(basis.spectra.cols());
  return basis.spectral_basis * spectrum.asDiagonal() * basis.spectral_basis.transpose();
}

Matrix Model::covariance(const Basis& basis) const {
  return components().transpose() * components() + remainder(basis);
}

Matrix Model::uncertainty() const {
  const Index q = theta.cols();
  Matrix sum = posterior.topLeftCorner(q, q);
  for (Index a = n_known; a < theta.rows(); ++a) sum += posterior.block(a * q, a * q, q, q);
  return sum;
}

MarkerInput Model::pass_input(const Basis& basis, Index marker) const {
  const Index q = basis.size();
  RowMatrix theta_covariance(packed_size(q), packed_size(theta.rows()));
  Matrix half(q, q);
  Matrix turned(q, q);
  for (Index a = 0; a < theta.rows(); ++a)
    for (Index b = 0; b <= a; ++b) {
      half.noalias() = posterior.block(a * q, b * q, q, q) * basis.spectral_basis;
      turned.noalias() = basis.spectral_basis.transpose() * half;
      for (Index i = 0; i < q; ++i)
        for (Index j = 0; j <= i; ++j)
          theta_covariance(packed_index(i, j), packed_index(a, b)) =
              i == j ? turned(i, i) : turned(i, j) + turned(j, i);
    }
  return {marker,
          basis.spline.knots(),
          basis.functions * basis.spectral_basis,
          theta * basis.spectral_basis,
          std::move(theta_covariance),
          basis.spectra,
          variances};
}

void Model::add_components(const Matrix& components) {
  constexpr double kStartingRoughness = 1e-4;  // relative to the size penalty: flexible enough to find any shape
  const Index added = components.cols();
  const Index k = theta.rows() + added;
  const Index q = theta.cols();
  theta.conservativeResize(k, q);
  theta.bottomRows(added) = components.transpose();
  posterior.conservativeResizeLike(Matrix::Zero(k * q, k * q));
  size_penalty.conservativeResize(k);
  const Eigen::ArrayXd sizes = components.colwise().squaredNorm();
  size_penalty.tail(added) = (sizes > 0).select(sizes, within_scale).inverse();
  roughness_penalty.conservativeResize(k);
  roughness_penalty.tail(added) = kStartingRoughness * size_penalty.tail(added);
}

void Model::check(const Basis& basis) const {
  const Index k = theta.rows();
  require(n_known >= 1 && k > n_known && theta.cols() == basis.size() &&
              has_shape(posterior, theta.size(), theta.size()) && variances.size() == basis.spectra.cols() + 1 &&
              size_penalty.size() == k && roughness_penalty.size() == k,
          "the model is for another basis");
}

Matrix joined_theta(const Models& models) {
  Matrix out(models[0].theta.rows(), 0);
  for (const Model& model : models) {
    out.conservativeResize(Eigen::NoChange, out.cols() + model.theta.cols());
    out.rightCols(model.theta.cols()) = model.theta;
  }
  return out;
}

}  // namespace loeve::likelihood
