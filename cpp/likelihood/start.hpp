// Where the iteration starts: a least-squares mean, and variances of about the right sizes.
#pragma once

#include "likelihood/model.hpp"

namespace loeve::likelihood {

// Over the rows that have any weight.
struct StartSums {
  // Products of [spline row, that times each covariate, y] with itself: over the rows, and over the subjects' mean
  // rows.
  Matrix all;
  Matrix between;
  double n_rows;
  double n_censored;
  double sides;  // of those, as in `FamilyRow`
  double n_subjects;
  // Of the lags between a subject's successive times.
  double n_lags;
  double log_lags;
  // Of the changes between a subject's successive values.
  double n_changes;
  double n_ties;
  double squared_changes;

  [[nodiscard]] double rounding_noise() const;
  [[nodiscard]] double typical_lag() const { return std::exp(log_lags / std::max(n_lags, 1.0)); }
  StartSums& operator+=(const StartSums& other);
};

StartSums sum_start(const fpca::MarkerRows& rows, const RowMatrixView& covariates, const Vector& knots,
                    const Runner& runner);

constexpr Index kWiggle = 5;  // the place among the processes of the one that has no level

// Its variances are small, and leave the components the first claim.
MarkerModel starting_marker(const Vector& knots, const VisitTimes& times, double typical_lag, double within_scale);

struct Data;
Model starting_model(const Data& data, Bases& bases);

}  // namespace loeve::likelihood
