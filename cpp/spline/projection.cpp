#include "spline/projection.hpp"

namespace loeve {
namespace {

BandCholesky factor_or_refuse(Matrix band) {
  auto factor = BandCholesky::of(std::move(band));
  if (!factor) throw std::invalid_argument("the points do not determine a spline with these knots");
  return *std::move(factor);
}

std::vector<Spline::Row> rows_at(const Spline& spline, const VectorView& points) {
  std::vector<Spline::Row> rows;
  rows.reserve(points.size());
  for (const double u : points) rows.push_back(spline.at(u));
  return rows;
}

Matrix normal_band(const std::vector<Spline::Row>& rows, int degree, Index size) {
  Matrix band = Matrix::Zero(degree + 1, size);
  for (const auto& row : rows)
    for (int j = 0; j <= degree; ++j)
      for (int i = j; i <= degree; ++i) band(i - j, row.first + j) += row.value[i] * row.value[j];
  return band;
}

}  // namespace

Projection::Projection(const Spline& spline, const VectorView& points)
    : degree_(spline.degree()),
      size_(spline.size()),
      rows_(rows_at(spline, points)),
      normal_(factor_or_refuse(normal_band(rows_, degree_, size_))) {}

RowMatrix Projection::whitened(const RowMatrixView& data) const {
  require(data.rows() == static_cast<Index>(rows_.size()), "the data need one row for each point");
  RowMatrix out = RowMatrix::Zero(size_, data.cols());
  for (Index i = 0; i < data.rows(); ++i)
    for (int j = 0; j <= degree_; ++j) out.row(rows_[i].first + j) += rows_[i].value[j] * data.row(i);
  normal_.solve_lower(out);
  return out;
}

RowMatrix Projection::coefficients(const RowMatrixView& data) const {
  RowMatrix out = whitened(data);
  normal_.solve_upper(out);
  return out;
}

RowMatrix Projection::noise() const {
  RowMatrix out = RowMatrix::Identity(size_, size_);
  normal_.solve_lower(out);
  normal_.solve_upper(out);
  return out;
}

BandCholesky gram_factor(const Spline& spline) { return factor_or_refuse(spline.gram_band()); }

RowMatrix embed(const Spline& source, const RowMatrixView& coefficients, const Spline& target) {
  const Vector points = target.greville_points();
  return Projection(target, points).coefficients(source.values(points, coefficients));
}

}  // namespace loeve
