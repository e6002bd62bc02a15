// When the subjects were seen, in a form that merges across shards. Knots and other set-up choices come from it.
#pragma once

#include <vector>

#include "common/shards.hpp"
#include "curves/curves.hpp"

namespace loeve {

struct VisitTimes {
  static constexpr Index kBins = 4096;

  // For each bin of [0, 1]: its rows, and its first and last time.
  Vector counts = Vector::Zero(kBins + 1);
  Vector first = Vector::Constant(kBins + 1, 1);
  Vector last = Vector::Zero(kBins + 1);
  double n_subjects = 0;  // with any row
  double longest_follow_up = 0;
  double n_replicates = 0;  // rows at the same time as their subject's previous one

  VisitTimes& operator+=(const VisitTimes& other);
  void check() const;

  [[nodiscard]] double n_rows() const { return counts.sum(); }
  // Exact while no bin holds more than two times.
  [[nodiscard]] Index n_distinct_times() const;
  // Those times with the domain's ends, in order.
  [[nodiscard]] Vector distinct_times() const;
  // n_intervals + 1 points from 0 to 1, halfway between even spacing and the quantiles of the distinct times, since
  // studies measure often where things change fast. Doubling n_intervals keeps the old points.
  [[nodiscard]] Vector breaks(Index n_intervals) const;
};

VisitTimes count_visit_times(const Curves& curves, const Runner& runner);

}  // namespace loeve
