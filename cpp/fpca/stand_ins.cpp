// The part of `Batch` that finds the rows' stand-ins: those of a family, and those of outliers.
#include <cmath>

#include "fpca/batch.hpp"

namespace loeve::fpca {

// Given the other rows, a working value has the error alpha_j / P_jj, whose variance is 1 / P_jj.
Batch::Prediction Batch::prediction(Index row) const {
  const Lanes& present = columns_(kPresent, row);
  const Lanes variance = present / (columns_(kPrecision, row) + (1 - present));
  return {columns_(kMean, row) + columns_(kError, row) - columns_(kSolved, row) * variance,
          (variance - columns_(kExtraVariance, row)).max(columns_(kNoise, row))};
}

Lanes Batch::prior_variance(Index marker, Index row) const {
  return columns_(kNoise, row) + process_[marker].markov.variances.sum() + squared_norm(design_.columns(row, 1));
}

StandIns Batch::stand_ins(Index marker, int lane) const {
  StandIns out(count(marker, lane));
  Index row = rows_[marker].first;
  for (StandIn& own : out) {
    const auto at = [&](Column column) { return columns_(column, row)[lane]; };
    const Prediction predicted = prediction(row);
    own = {at(kValue),         predicted.mean[lane], predicted.variance[lane], at(kMean) + at(kError),
           at(kExtraVariance), at(kHasSite) > 0};
    ++row;
  }
  return out;
}

// Lanes without a site get a harmless row, since the work is done for all at once.
Site Batch::site(Index marker, Index row, const Prediction& predicted) const {
  const Lanes& has_site = columns_(kHasSite, row);
  return site_of(process_[marker].family,
                 {has_site * columns_(kValue, row), columns_(kTrials, row), columns_(kSide, row), columns_(kNoise, row),
                  has_site * predicted.mean, has_site * predicted.variance + (1 - has_site) * columns_(kNoise, row)});
}

// Each row's first site is the one that it would have alone.
void Batch::start_sites() {
  for (Index m = 0; m < process_.n_markers(); ++m)
    for (Index row = rows_[m].first; row < rows_[m].first + rows_[m].count; ++row) {
      const Lanes& has_site = columns_(kHasSite, row);
      if (has_site.maxCoeff() == 0) continue;
      columns_(kLastMove, row).setZero();
      const Site first = site(m, row, {columns_(kMean, row), prior_variance(m, row)});
      columns_(kError, row) = (has_site > 0).select(first.working_value - columns_(kMean, row), columns_(kError, row));
      columns_(kExtraVariance, row) = (has_site > 0).select(first.extra_variance, columns_(kExtraVariance, row));
    }
  site_step_.setOnes();
  site_change_.setConstant(std::numeric_limits<double>::infinity());
}

// Returns by how much they would change each subject's posterior, in squared standard deviations.
Lanes Batch::propose_sites() {
  constexpr double kTiny = 1e-30;
  Lanes change = Lanes::Zero();
  Lanes products = Lanes::Zero();
  Lanes last_squares = Lanes::Constant(kTiny);
  site_deviance_.setZero();
  for (Index m = 0; m < process_.n_markers(); ++m)
    for (Index row = rows_[m].first; row < rows_[m].first + rows_[m].count; ++row) {
      const Lanes& has_site = columns_(kHasSite, row);
      if (has_site.maxCoeff() == 0) continue;
      const Prediction predicted = prediction(row);
      const Site next = site(m, row, predicted);
      columns_(kNextError, row) = next.working_value - columns_(kMean, row);
      columns_(kNextExtraVariance, row) = next.extra_variance;
      columns_(kByNoise, row) = has_site * next.by_noise;
      columns_(kByLower, row) = has_site * next.by_lower;
      columns_(kByUpper, row) = has_site * next.by_upper;

      // These are P_jj and alpha_j, as they are and as they would be.
      const Lanes precision = columns_(kPrecision, row) + (1 - has_site);
      const Lanes& solved = columns_(kSolved, row);
      const Lanes next_precision = (predicted.variance + next.extra_variance).inverse();
      const Lanes next_solved = (next.working_value - predicted.mean) * next_precision;
      const Lanes per_larger = has_site / precision.max(next_precision);
      const Lanes move = (next_solved - solved) * per_larger.sqrt();
      change += move.square() + predicted.variance * (next_precision - precision).square() * per_larger;
      products += move * columns_(kLastMove, row);
      last_squares += columns_(kLastMove, row).square();
      columns_(kLastMove, row) = move;
      // The row's own density takes the place of its stand-in's.
      const Lanes of_stand_in = (2 * kPi / precision).log() + solved.square() / precision;
      site_deviance_ -= (has_site > 0).select(2 * next.log_density + of_stand_in, 0);
    }
  site_persistence_ = products / last_squares;
  return change;
}

// All of a subject's sites move at once, in their natural parameters. The step is as long as would have been best for
// the last one (Barzilai and Borwein). Where they have overshot, as Newton's method can on a logistic curve, they go
// most of the way back.
bool Batch::adopt_sites(const Lanes& change, double tolerance) {
  constexpr double kMostPersistence = 0.5;
  constexpr double kShortestStep = 0.3;
  constexpr double kOvershot = 2;
  constexpr double kWayBack = 0.6;
  if (!(change.maxCoeff() > tolerance)) return false;
  const Lanes goes_back = (change > (kOvershot * site_change_).max(1)).select(Lanes::Ones(), 0);
  site_step_ = (site_step_ / (1 - site_persistence_.min(kMostPersistence))).max(kShortestStep).min(1);
  site_change_ = (goes_back > 0).select(site_change_, change);
  const Lanes step = (goes_back > 0).select(kWayBack, (change > tolerance).select(site_step_, 0));
  const bool any_goes_back = goes_back.maxCoeff() > 0;
  for (Index row = 0; row < n_rows(); ++row) {
    const Lanes share = step * columns_(kHasSite, row);
    if (share.maxCoeff() == 0) continue;
    for (const auto [now, next, last] : {std::array{kError, kNextError, kLastError},
                                         std::array{kExtraVariance, kNextExtraVariance, kLastExtraVariance}}) {
      if (any_goes_back) {
        columns_(next, row) = (goes_back > 0).select(columns_(last, row), columns_(next, row));
        columns_(last, row) = (goes_back > 0).select(columns_(last, row), columns_(now, row));
      } else {
        columns_(last, row) = columns_(now, row);
      }
    }
    const Lanes& noise = columns_(kNoise, row);
    Lanes& error = columns_(kError, row);
    Lanes& extra = columns_(kExtraVariance, row);
    const Lanes kept = (1 - share) / (noise + extra);
    const Lanes added = share / (noise + columns_(kNextExtraVariance, row));
    error = (share > 0).select((kept * error + added * columns_(kNextError, row)) / (kept + added), error);
    extra = (share > 0).select((kept + added).inverse() - noise, extra);
  }
  return true;
}

// Returns whether any has changed.
bool Batch::revise_outliers(double tolerance) {
  bool changed = false;
  for (Index m = 0; m < process_.n_markers(); ++m) {
    if (std::isinf(tails_[m].threshold)) continue;
    const auto [first, count] = rows_[m];
    const double reach = tails_[m].threshold;
    Lanes beyond = Lanes::Zero();  // positive where a row is out of reach, or has been
    for (Index row = first; row < first + count; ++row) {
      const Lanes excess = columns_(kSolved, row).square() - reach * reach * columns_(kPrecision, row);
      beyond = beyond.max((1 - columns_(kHasSite, row)) * excess.max(columns_(kExtraVariance, row)));
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      if (beyond[lane] <= 0) continue;
      StandIns exact = stand_ins(m, lane);
      exact.erase(std::remove_if(exact.begin(), exact.end(), [](const StandIn& own) { return own.has_site; }),
                  exact.end());
      if (tails_[m].revise(exact) <= tolerance) continue;
      changed = true;
      Index row = first;
      for (const StandIn& own : exact) {
        while (columns_(kHasSite, row)[lane] > 0) ++row;
        columns_(kError, row)[lane] = own.working_value - columns_(kMean, row)[lane];
        columns_(kExtraVariance, row++)[lane] = own.extra_variance;
      }
    }
  }
  return changed;
}

}  // namespace loeve::fpca
