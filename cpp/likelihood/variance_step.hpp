// The step of the noise and the residual processes, within their bounds.
#pragma once

#include "likelihood/model.hpp"

namespace loeve::likelihood {

// The average information grows with the residuals. Times these on both sides it is about Fisher's, whose steps reach a
// variance that is far off. `left` is the share of the residuals' degrees of freedom that the fit has left.
Vector to_fisher(const Sums& sums, double left);

// The noise's log prior. The processes and the components can often pass for the noise, and would then take it
// all. So it has a gamma prior that keeps it from 0 (Chung et al. 2013), besides one that keeps its nodes alike.
struct NoisePrior {
  static NoisePrior of(const Model& model);

  // By all the variances.
  Vector gradient;
  Matrix curvature;
};

// A variance cannot fall below 0, so chance alone would give the processes some of the noise. This is taken from the
// gradient against that: a part of a standard error, which fades as the processes become evident. The two shortest
// smooth processes always pay a price besides. With more noise they fit a rough curve as well as a rough process does,
// and would then smooth its detail away.
Vector parsimony(const Model& model, const Matrix& information);

// Maximises gradient' d - d' information d / 2. For a node of the noise, d is its relative change.
Vector variance_step(const Model& model, const Sums& sums, const Vector& gradient, const Matrix& information);

// The change of `Model::variances` that such a step makes.
Vector variance_change(const Vector& step);

// Lets the noise vary with time in each marker where a score test finds that it does. A misfit that
// the step is about to mend can look like that, so the step's `movement` counts against it. So does the `dispersion`.
void free_uneven_noise(Model& model, const Vector& gradient, const Matrix& information, double movement,
                       double dispersion);

}  // namespace loeve::likelihood
