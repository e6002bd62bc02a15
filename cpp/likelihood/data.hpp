// All that the fit sees of the data. The sums may come from one machine's threads or from a cluster.
#pragma once

#include <functional>

#include "likelihood/start.hpp"

namespace loeve::likelihood {

struct Study {
  std::vector<VisitTimes> visit_times;  // one for each marker
  std::vector<fpca::Family> families;
  std::vector<bool> starts_at_zero;     // whether all its values at time 0 are 0
  std::vector<double> steps;            // between its values, where many are tied as counts are
  std::vector<bool> has_real_extremes;  // which heavy tails would erase
  std::vector<bool> has_narrow_peaks;   // in too few subjects for any test of the splines
  double n_subjects;                    // with any row
  Index n_covariates;                   // which are centred, and of unit variance
  Index n_changing;                     // of those, from row to row
  bool is_periodic;                     // whether time 1 is time 0

  void check() const {
    const size_t n = visit_times.size();
    require(n > 0 && families.size() == n && starts_at_zero.size() == n && steps.size() == n &&
                has_real_extremes.size() == n && has_narrow_peaks.size() == n,
            "the study needs its markers");
    for (const VisitTimes& times : visit_times) times.check();
    for (const fpca::Family& family : families) family.check();
    require(n_changing >= 0 && n_covariates >= n_changing && n_subjects >= 1, "the study needs subjects");
  }
};

struct Data {
  Study study;
  // For a discrete family, these are of rough values on the link's scale.
  std::function<StartSums(Index marker, const Vector& knots, bool has_effects)> start_sums;
  std::function<Sums(const PassInput&)> sums;

  [[nodiscard]] Sums checked_sums(const PassInput& input) const {
    Sums out = sums(input);
    require(out.has_shapes_of(Sums::zero(input)), "the sums are for another model");
    return out;
  }
};

}  // namespace loeve::likelihood
