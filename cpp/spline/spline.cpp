#include "spline/spline.hpp"

#include <algorithm>
#include <utility>

namespace loeve {

Spline::Spline(Vector knots, int degree) : knots_(std::move(knots)), degree_(degree) {
  require(degree >= 1 && degree <= kMaxDegree, "a spline's degree must be from 1 to 5");
  require(size() > degree, "too few knots");
  require(knots_.allFinite() && std::is_sorted(knots_.begin(), knots_.end()), "knots must be finite and sorted");
  require(knots_[degree] < knots_[degree + 1] && knots_[size() - 1] < knots_[size()],
          "the first and last knot intervals must not be empty");
}

Spline Spline::on_breaks(const Vector& breaks, int degree) {
  Vector knots(breaks.size() + Index{2} * degree);
  knots << Vector::Constant(degree, breaks[0]), breaks, Vector::Constant(degree, breaks[breaks.size() - 1]);
  return {knots, degree};
}

Spline::Row Spline::at(double u, int derivative) const {
  // A binary search without branches, which irregular times would mispredict.
  const double* knot = knots_.data() + degree_;
  for (Index span = size() - degree_; span > 1; span -= span / 2) knot += knot[span / 2] <= u ? span / 2 : 0;

  Row row{knot - knots_.data() - degree_, {}};
  if (derivative > degree_) return row;
  row.value[0] = 1;
  // Cox and de Boor's recurrence, whose last steps differentiate.
  for (int order = 1; order <= degree_; ++order) {
    const bool differentiates = order > degree_ - derivative;
    double carried = 0;
    for (int j = 0; j < order; ++j) {
      const double left = knot[j + 1 - order];
      const double right = knot[j + 1];
      const double share = row.value[j] / (right - left);
      row.value[j] = carried + share * (differentiates ? -order : right - u);
      carried = share * (differentiates ? order : u - left);
    }
    row.value[order] = carried;
  }
  return row;
}

RowMatrix Spline::values(const VectorView& u, const RowMatrixView& coefficients, int derivative) const {
  require(coefficients.rows() == size(), "a spline needs one row of coefficients for each basis function");
  require(derivative >= 0, "the derivative must not be negative");
  RowMatrix out = RowMatrix::Zero(u.size(), coefficients.cols());
  for (Index i = 0; i < u.size(); ++i) {
    const Row row = at(u[i], derivative);
    for (int j = 0; j <= degree_; ++j) out.row(i) += row.value[j] * coefficients.row(row.first + j);
  }
  return out;
}

Matrix Spline::gram(int derivative, const Weight& weight) const {
  const Matrix band = gram_band(derivative, weight);
  Matrix out = Matrix::Zero(size(), size());
  for (int h = 0; h <= degree_; ++h) out.diagonal(h) = out.diagonal(-h) = band.row(h).head(size() - h).transpose();
  return out;
}

Matrix Spline::gram_band(int derivative, const Weight& weight) const {
  // Six-point Gauss-Legendre is exact for products of quintics.
  constexpr std::array<double, 3> kNodes{0.2386191860831969086, 0.6612093864662645137, 0.9324695142031520278};
  constexpr std::array<double, 3> kWeights{0.4679139345726910474, 0.3607615730481386076, 0.1713244923791703450};
  const double mean_width = (knots_[size()] - knots_[degree_]) / static_cast<double>(size() - degree_);
  Matrix out = Matrix::Zero(degree_ + 1, size());
  for (Index interval = degree_; interval < size(); ++interval) {
    const double half = (knots_[interval + 1] - knots_[interval]) / 2;
    if (half == 0) continue;
    const double scale = weight ? half * weight(2 * half / mean_width) : half;
    for (size_t node = 0; node < kNodes.size(); ++node)
      for (const double side : {-1.0, 1.0}) {
        const Row row = at(knots_[interval] + half * (1 + side * kNodes[node]), derivative);
        for (int i = 0; i <= degree_; ++i)
          for (int j = 0; j <= i; ++j)
            out(i - j, row.first + j) += scale * kWeights[node] * row.value[i] * row.value[j];
      }
  }
  return out;
}

Vector Spline::greville_points() const {
  Vector points(size());
  for (Index j = 0; j < size(); ++j) points[j] = knots_.segment(j + 1, degree_).mean();
  return points;
}

}  // namespace loeve
