// All that the fit sees of the data. The sums may come from one machine's threads or from a cluster.
#pragma once

#include <functional>

#include "likelihood/start.hpp"

namespace loeve::likelihood {

struct Study {
  std::vector<VisitTimes> visit_times;  // one for each marker
  std::vector<bool> starts_at_zero;     // whether all its values at time 0 are 0
  std::vector<double> steps;            // between its values, where many are tied as counts are
  double n_subjects;                    // with any row
  Index n_covariates;                   // which are centred, and of unit variance

  void check() const {
    require(!visit_times.empty() && starts_at_zero.size() == visit_times.size() && steps.size() == visit_times.size(),
            "the study needs its markers");
    for (const VisitTimes& times : visit_times) times.check();
    require(n_covariates >= 0 && n_subjects >= 1, "the study needs subjects");
  }
};

struct Data {
  Study study;
  std::function<StartSums(Index marker, const Vector& knots, bool has_effects)> start_sums;
  std::function<Sums(const PassInput&)> sums;

  [[nodiscard]] Sums checked_sums(const PassInput& input) const {
    Sums out = sums(input);
    require(out.has_shapes_of(Sums::zero(input)), "the sums are for another model");
    return out;
  }
};

}  // namespace loeve::likelihood
