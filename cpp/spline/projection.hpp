#pragma once

#include "common/banded.hpp"
#include "spline/spline.hpp"

namespace loeve {

// Least squares by splines at fixed points. Data have a row for each point and a column for each curve.
class Projection {
 public:
  Projection(const Spline& spline, const VectorView& points);

  // Coordinates whose squares add up to the fitted values' squares; white noise stays white in them.
  [[nodiscard]] RowMatrix whitened(const RowMatrixView& data) const;
  [[nodiscard]] RowMatrix coefficients(const RowMatrixView& data) const;
  // The coefficients' covariance under white noise of unit variance.
  [[nodiscard]] RowMatrix noise() const;

 private:
  int degree_;
  Index size_;
  std::vector<Spline::Row> rows_;
  BandCholesky normal_;
};

// The factor of the L2 Gram matrix: L' takes coefficients to orthonormal coordinates.
BandCholesky gram_factor(const Spline& spline);

// Splines of `source` as coefficients of `target`, exactly if that contains them.
RowMatrix embed(const Spline& source, const RowMatrixView& coefficients, const Spline& target);

}  // namespace loeve
