// The score test for detail that the splines are too coarse to follow.
//
// A detail is a Haar wavelet. At level l, each of its halves spans 2^-l of a knot interval. A subject's score for
// adding it to the mean, an effect or a component is its inner product with alpha x, or alpha z - P Z. The sum of
// those, over the root of the sum of their squares, is about standard normal where there is no such detail, whatever
// the noise's tails.
#pragma once

#include "fpca/batch.hpp"
#include "likelihood/sums.hpp"

namespace loeve::likelihood {

// A time's place, counted in knot intervals. `row` is its own.
inline double knot_place(const Spline& spline, const Spline::Row& row, double time) {
  const double* ends = spline.knots().data() + spline.degree() + row.first;
  return static_cast<double>(row.first) + (time - ends[0]) / (ends[1] - ends[0]);
}

inline Index halves_per_interval(Index level) { return static_cast<Index>(size_t{1} << static_cast<size_t>(level)); }

// Where a level's details start among all of them.
Index first_detail(Index n_intervals, Index level);

// `known` has each lane's x as a row.
void add_details(const fpca::Batch& batch, Index marker, const Spline& spline, Index n_levels, const Matrix& known,
                 MarkerSums& sums);

// How many times finer the splines should be for detail that recurs: 1, or a power of 2.
// Where the residuals' `ratio` to what the model expects is below 1, so much of it would be lost in the noise.
Index refinement(const MarkerSums& sums, double ratio, Index n_intervals, Index n_levels);

}  // namespace loeve::likelihood
