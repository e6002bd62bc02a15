#include "likelihood/basis.hpp"

#include <cmath>

#include "common/linalg.hpp"

namespace loeve::likelihood {
namespace {

// A process that forgets within 2^-octave of the domain can be told from noise only if enough lags are shorter.
bool resolves(const Census& census, Index octave) {
  constexpr double kShareOfLags = 0.1;
  return census.lags[octave] > kShareOfLags * census.lags[0];
}

// Three roughly Ornstein-Uhlenbeck processes, at rates 1, 4 and 16, and a smooth one that wiggles at rate 16.
// Without the last, small smooth components are taken for rough ones, and the noise comes out too low.
Matrix residual_shapes(const Vector& squared_frequency, const Census& census) {
  const auto relative = [&](double rate) { return (squared_frequency.array() / (rate * rate)).eval(); };
  std::vector<Vector> shapes{(1 + relative(1)).inverse()};
  if (resolves(census, 3)) shapes.emplace_back((1 + relative(4)).inverse());
  if (resolves(census, 5)) shapes.emplace_back((1 + relative(16)).inverse());
  if (resolves(census, 4)) shapes.emplace_back(relative(16) * (-relative(16)).exp());
  Matrix out(squared_frequency.size(), shapes.size());
  for (Index v = 0; v < out.cols(); ++v) out.col(v) = shapes[v] / shapes[v].sum();
  return out;
}

}  // namespace

Basis make_basis(const Spline& spline, const Census& census, bool supple) {
  const Matrix gram = spline.gram();
  const Eigenpairs rough = symmetric_eigen(
      spline.gram(2, [&](double width) { return std::pow(supple ? std::min(width, 1.0) : width, 3); }), gram);
  Matrix functions = rough.vectors.rowwise().reverse();
  Vector curvature = rough.values.reverse().cwiseMax(0);
  curvature.head(2).setZero();
  functions.col(0).setOnes();
  functions.col(1) = std::sqrt(12.0) * (spline.greville_points().array() - 0.5);

  const Eigenpairs steep =
      symmetric_eigen(functions.transpose() * spline.gram(1, [](double width) { return width; }) * functions);
  return {spline, functions, curvature, steep.vectors, residual_shapes(steep.values.cwiseMax(0), census), supple};
}

}  // namespace loeve::likelihood
