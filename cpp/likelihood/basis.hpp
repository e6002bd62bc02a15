#pragma once

#include "curves/visit_times.hpp"
#include "spline/spline.hpp"

namespace loeve::likelihood {

// Cubic splines on [0, 1] in two sets of coordinates, both orthonormal in L2. The prior is diagonal in the first,
// which starts with the constant and the line. The residual processes are diagonal in the second, the spectral basis.
struct Basis {
  Spline spline;
  Matrix functions;       // spline coefficients of the first set
  Vector curvature;       // their roughness
  Matrix spectral_basis;  // the second set in terms of the first
  Matrix spectra;         // frequencies x residual processes, each with unit trace
  bool relaxes_gaps;

  [[nodiscard]] Index size() const { return spline.size(); }
};

using Bases = std::vector<Basis>;

// An interval's roughness is weighted by the cube of its relative width. `relaxes_gaps` caps that weight at 1.
Basis make_basis(const Spline& spline, const VisitTimes& times, bool relaxes_gaps);

}  // namespace loeve::likelihood
