#include "likelihood/basis.hpp"

#include <cmath>

#include "common/linalg.hpp"

namespace loeve::likelihood {
namespace {

// A process that forgets within 2^-octave of the domain can be told from noise only if enough lags are shorter.
bool resolves(const VisitTimes& times, Index octave) {
  constexpr double kShareOfLags = 0.1;
  return times.lags[octave] > kShareOfLags * times.lags[0];
}

// Three roughly Ornstein-Uhlenbeck processes, at rates 1, 4 and 16, and a smooth one that wiggles at rate 16.
// Without the last, small smooth components are taken for rough ones, and the noise comes out too low.
Matrix residual_shapes(const Vector& squared_frequency, const VisitTimes& times) {
  const auto relative = [&](double rate) { return (squared_frequency.array() / (rate * rate)).eval(); };
  std::vector<Vector> spectra{(1 + relative(1)).inverse()};
  if (resolves(times, 3)) spectra.emplace_back((1 + relative(4)).inverse());
  if (resolves(times, 5)) spectra.emplace_back((1 + relative(16)).inverse());
  if (resolves(times, 4)) spectra.emplace_back(relative(16) * (-relative(16)).exp());
  Matrix out(squared_frequency.size(), spectra.size());
  for (Index v = 0; v < out.cols(); ++v) out.col(v) = spectra[v] / spectra[v].sum();
  return out;
}

}  // namespace

Basis make_basis(const Spline& spline, const VisitTimes& times, bool relaxes_gaps) {
  const Matrix gram = spline.gram();
  const Eigenpairs rough = symmetric_eigen(
      spline.gram(2, [&](double width) { return std::pow(relaxes_gaps ? std::min(width, 1.0) : width, 3); }), gram);
  Matrix functions = rough.vectors.rowwise().reverse();
  Vector curvature = rough.values.reverse().cwiseMax(0);
  curvature.head(2).setZero();
  functions.col(0).setOnes();
  functions.col(1) = std::sqrt(12.0) * (spline.greville_points().array() - 0.5);

  const Eigenpairs steep =
      symmetric_eigen(functions.transpose() * spline.gram(1, [](double width) { return width; }) * functions);
  return {spline, functions, curvature, steep.vectors, residual_shapes(steep.values.cwiseMax(0), times), relaxes_gaps};
}

}  // namespace loeve::likelihood
