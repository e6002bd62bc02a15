// Local polynomial fits, from kernel-weighted moments that add across blocks of data.
//
// With k = prod_j W((x_j - at_j) / h) / h and the monomials of x - at, a row of moments holds, for one point `at`:
// the sums of k * weight * monomial up to twice the fit's degree, then of k * response * monomial up to that degree.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "common/types.hpp"

namespace loeve::local {

struct Kernel {
  double bandwidth;
  bool gaussian;  // or Epanechnikov's

  // Past this many bandwidths the Gaussian is below rounding.
  static constexpr double kGaussianReach = 8.5;

  void check() const { require(bandwidth > 0 && std::isfinite(bandwidth), "the bandwidth must be positive"); }
  [[nodiscard]] double reach() const { return gaussian ? kGaussianReach * bandwidth : bandwidth; }
  double operator()(double distance) const {
    const double u = distance / bandwidth;
    return (gaussian ? std::exp(-u * u / 2) / std::sqrt(2 * kPi) : 0.75 * std::max(1 - u * u, 0.0)) / bandwidth;
  }
};

constexpr int kMaxDimensions = 3;
constexpr int kMaxLocalDegree = 3;
using Powers = std::array<int, kMaxDimensions>;

// By total degree, and within one by falling powers of the first coordinate: 1, x, y, x^2, x y, y^2, ...
std::vector<Powers> monomials(Index n_dimensions, int degree);

struct Layout {
  std::vector<Powers> design;  // up to twice the degree
  Index n_terms;               // the first of them, up to the degree

  Layout(Index n_dimensions, int degree);
  [[nodiscard]] Index n_design() const { return static_cast<Index>(design.size()); }
  [[nodiscard]] Index width() const { return n_design() + n_terms; }
  [[nodiscard]] Index position(const Powers& powers) const;
};

struct LocalFits {
  RowMatrix coefficients;  // of the monomials; zero where the window is singular
  RowMatrix influence;     // the first row of the inverse of the design's moments
  // The fit's variance over that of the window's plain average, roughly; infinite where the window is singular.
  Vector inflation;
};

LocalFits solve_local(const RowMatrixView& moments, Index n_dimensions, int degree);

}  // namespace loeve::local
