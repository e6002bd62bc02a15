#pragma once

#include <functional>

#include "likelihood/start.hpp"

namespace loeve::likelihood {

struct Study {
  std::vector<VisitTimes> visit_times;  // one for each marker
  double n_subjects;                    // with any row
  Index n_covariates;                   // which are centred, and of unit variance

  void check() const;
  [[nodiscard]] double n_rows() const;
};

// All that the fit sees of the data. The sums may come from one machine's threads or from a cluster.
struct Data {
  Study study;
  std::function<StartSums(Index marker, const Spline&)> start_sums;
  std::function<Sums(const PassInput&)> sums;

  [[nodiscard]] Index n_known() const { return study.n_covariates + 1; }
  [[nodiscard]] Sums checked_sums(const PassInput& input) const;
};

enum class Stop : std::uint8_t {
  kConverged,
  kStalled,  // the evidence no longer rises, though the covariance still moves
  kIterationLimit,
  kLostComponents,  // a trial of more components has dropped as many again
};

struct Outcome {
  double evidence;  // its lower bound, less a constant
  int n_iterations;
  Stop stop;
};

// Warm is from a fit to like data, whose components have found their directions.
enum class Start : std::uint8_t { kCold, kWarm };

// Improves the models, in fixed bases, until they stop changing. The rank can only fall, and they are
// given up if it falls below `least_rank`.
Outcome iterate(Models& models, const Bases& bases, const Data& data, Start start, Index least_rank);

}  // namespace loeve::likelihood
