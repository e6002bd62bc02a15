#pragma once

#include <array>
#include <functional>

#include "common/types.hpp"

namespace loeve {

// B-splines on a knot vector whose first and last knots are repeated degree + 1 times.
class Spline {
 public:
  static constexpr int kMaxDegree = 5;

  // The basis functions first, ..., first + degree at one point; all others are zero there.
  struct Row {
    Index first;
    std::array<double, kMaxDegree + 1> value;
  };

  Spline(Vector knots, int degree);
  static Spline on_breaks(const Vector& breaks, int degree);

  [[nodiscard]] const Vector& knots() const { return knots_; }
  [[nodiscard]] int degree() const { return degree_; }
  [[nodiscard]] Index size() const { return knots_.size() - degree_ - 1; }
  bool operator==(const Spline& other) const {
    return degree_ == other.degree_ && size() == other.size() && knots_ == other.knots_;
  }

  [[nodiscard]] Row at(double u, int derivative = 0) const;

  // The spline with these coefficients at one point.
  [[nodiscard]] double value(double u, const Vector& coefficients) const { return value(at(u), coefficients.data()); }
  [[nodiscard]] double value(const Row& row, const double* coefficients) const {
    double sum = 0;
    for (int j = 0; j <= degree_; ++j) sum += row.value[j] * coefficients[row.first + j];
    return sum;
  }

  // The splines whose coefficients are the columns of a size() x k matrix, as a u.size() x k matrix.
  [[nodiscard]] RowMatrix values(const VectorView& u, const RowMatrixView& coefficients, int derivative = 0) const;

  // Integrals of products of derivatives. Each knot interval is weighted by weight(its width over the mean width).
  using Weight = std::function<double(double)>;
  [[nodiscard]] Matrix gram(int derivative = 0, const Weight& weight = {}) const;
  [[nodiscard]] Matrix gram_band(int derivative = 0, const Weight& weight = {}) const;

  // Points at which a spline's values determine it.
  [[nodiscard]] Vector greville_points() const;

 private:
  Vector knots_;
  int degree_;
};

}  // namespace loeve
