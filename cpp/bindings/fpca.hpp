// What the bindings of the posterior and of the likelihood share.
#pragma once

#include "bindings/convert.hpp"
#include "fpca/heavy_tails.hpp"
#include "fpca/process.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(fpca::Markov, LOEVE_FIELD(ranges), LOEVE_FIELD(variances), LOEVE_FIELD(starts_at_zero));
LOEVE_FIELDS(fpca::Tails, LOEVE_FIELD(threshold), LOEVE_FIELD(levels), LOEVE_FIELD(logs), LOEVE_FIELD(least_variance),
             LOEVE_FIELD(own_weight));

LOEVE_FIELDS(fpca::Family, LOEVE_FIELD(law), LOEVE_FIELD(has_noise), LOEVE_FIELD(thresholds));

// The members of `MarkerRows` in order.
using RowsArgument =
    std::tuple<CurvesArgument, Array<double>, Array<double>, Array<double>, Array<double>, Array<double>>;
// (each marker's rows, covariates, sample weights)
using ObservedArgument = std::tuple<std::vector<RowsArgument>, Array<double>, Array<double>>;

inline Eigen::Map<const RowMatrix> covariates_view(const Array<double>& covariates) {
  require(covariates.ndim() == 2, "the covariates must be a matrix");
  return {covariates.data(), covariates.shape(0), covariates.shape(1)};
}

inline fpca::MarkerRows to_rows(const RowsArgument& argument) {
  const auto& [curves, weights, trials, sides, offsets, terms] = argument;
  return {to_curves(curves), {flat_view(weights)}, flat_view(trials),
          flat_view(sides),  flat_view(offsets),   covariates_view(terms)};
}

inline fpca::Observed to_observed(const ObservedArgument& argument) {
  const auto& [markers, covariates, weights] = argument;
  fpca::Observed observed{{}, covariates_view(covariates), flat_view(weights)};
  for (const RowsArgument& rows : markers) observed.markers.push_back(to_rows(rows));
  return observed;
}

}  // namespace loeve::bindings
