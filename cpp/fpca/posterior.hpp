// What a fitted model says of each subject, given that subject's own rows. Every FPCA estimator shares this.
//
// Scores and derivatives are those of the curves' L2 projections on the splines, since a rough curve has no derivative.
#pragma once

#include "fpca/process.hpp"

namespace loeve::fpca {

struct Moments {
  RowMatrix mean;
  RowMatrix variance;
};

// For each marker, `Markov::projected` on its splines.
using Projections = std::vector<Matrix>;

// The posterior of K scores, each a sum over the markers of weights[m]' coefficients: their means (subjects x K), and
// with `has_covariance` their covariances (subjects x K^2).
Moments condition_scores(const Observed& observed, const Process& process, const Projections& projections,
                         const std::vector<Matrix>& weights, bool has_covariance, const Runner& runner);

struct CurveRequest {
  Index marker;
  int derivative;
  bool has_steps;  // whether to find the variance of the change from the previous time too
};

// A column for each time, less the mean curve.
struct CurveMoments {
  RowMatrix mean;
  RowMatrix variance;
  RowMatrix step_variance;
  Vector distances;  // r' V^-1 r, for each subject that has a time
};

// The posterior of a derivative of one marker's curves, with a row for each subject.
CurveMoments condition_curves(const Observed& observed, const Process& process, const Projections& projections,
                              const CurveRequest& request, const VectorView& times, const Runner& runner);

// The same at each subject's own choice of times, as one row.
CurveMoments condition_at(const Observed& observed, const Process& process, const Projections& projections,
                          const CurveRequest& request, const IndicesView& offsets, const VectorView& times,
                          const Runner& runner);

}  // namespace loeve::fpca
