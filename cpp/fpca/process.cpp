#include "fpca/process.hpp"

#include <cmath>

namespace loeve::fpca {

double MarkerProcess::noise_variance(double u) const { return std::exp(noise_spline.value(u, log_noise)); }

void MarkerRows::check() const {
  weights.check(curves);
  for (const Index size : {trials.size(), sides.size(), offsets.size()})
    require(size == 0 || size == curves.n_rows(), "a column must have an entry for each row, or none");
  require(terms.cols() == 0 || terms.rows() == curves.n_rows(), "each row needs its covariates");
}

Index Observed::count(Index subject) const {
  Index sum = 0;
  for (const MarkerRows& rows : markers) sum += rows.curves.count(subject);
  return sum;
}

void Observed::check(const Process& process) const {
  require(!process.markers.empty() && process.rank() >= 1, "the process needs a marker and a component");
  require(markers.size() == process.markers.size(), "each marker needs its rows");
  require(sample_weights.size() == 0 || sample_weights.size() == n_subjects(), "each subject needs its weight");
  for (Index m = 0; m < process.n_markers(); ++m) {
    const MarkerProcess& own = process[m];
    require(has_shape(own.mean, own.mean_spline.size(), covariates.cols() + (*this)[m].terms.cols() + 1) &&
                has_shape(own.factor, own.spline.size(), process.rank()) &&
                own.log_noise.size() == own.noise_spline.size(),
            "the process's parts have shapes that do not agree");
    require(own.log_noise.allFinite(), "the noise variance must be positive");
    own.markov.check();
    own.family.check();
    const MarkerRows& rows = (*this)[m];
    require(rows.curves.n_subjects() == n_subjects(), "the markers and covariates must list the same subjects");
    require(own.mean.cols() == process.n_known(), "the markers must have the same covariates");
    rows.check();
  }
}

}  // namespace loeve::fpca
