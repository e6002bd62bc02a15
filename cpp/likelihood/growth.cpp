#include "likelihood/growth.hpp"

#include <cmath>

#include "likelihood/details.hpp"
#include "spline/projection.hpp"

namespace loeve::likelihood {
namespace {

Smooths in_finer_bases(const Smooths& smooths, const Bases& coarse, const Bases& fine) {
  Smooths out{Matrix(fine.size(), smooths.count()), smooths.size, smooths.roughness};
  for (Index m = 0; m < fine.n_markers(); ++m) {
    const Matrix values = coarse.rows(smooths.values, m);
    if (fine[m].size() == coarse[m].size()) {
      fine.rows(out.values, m) = values;
      continue;
    }
    fine.rows(out.values, m) =
        fine[m].coordinates(embed(coarse[m].spline, coarse[m].functions * values, fine[m].spline));
  }
  return out;
}

}  // namespace

Index most_intervals(const Study& study, Index marker) {
  // A step inverts matrices of the order of all the markers' splines, and one of that times the mean's terms.
  constexpr Index kMostSplines = 1024;
  constexpr Index kMostKnownCoefficients = 2048;
  const Index all = std::min(kMostSplines, kMostKnownCoefficients / (study.n_covariates + 1));
  constexpr double kRowsPerSpline = 10;
  const auto supported = static_cast<Index>(study.visit_times[marker].n_rows() / kRowsPerSpline);
  return std::min({supported, all / static_cast<Index>(study.visit_times.size()) - 3,
                   study.visit_times[marker].distinct_times().size() - 1});
}

Index most_rank(const Study& study, const Bases& bases) {
  constexpr Index kMostRank = 30;
  Index dimension = 0;
  for (Index m = 0; m < bases.n_markers(); ++m)
    dimension += std::min(bases[m].size(), study.visit_times[m].n_distinct_times());
  const Index n_free = static_cast<Index>(study.n_subjects) - study.n_covariates - 1;
  return std::max<Index>(1, std::min({kMostRank, n_free, dimension}));
}

// Chance alone reaches 2 sqrt(share) + share, the edge of the Marchenko-Pastur law. With more splines than subjects, a
// component must be far past that to pay for them.
Matrix candidates(const Eigenpairs& excess, double n_subjects, double dispersion, Index most) {
  constexpr double kMargin = 1.2;
  constexpr double kCautiousSize = 0.7;
  const double share = dispersion * static_cast<double>(excess.values.size()) / n_subjects;
  const double edge = kMargin * (2 * std::sqrt(share) + share + share * share);
  const Index count = std::clamp<Index>((excess.values.array() > edge).count(), 0, std::max<Index>(most, 0));
  const Vector variances = kCautiousSize * n_subjects * excess.values.head(count);
  return excess.vectors.leftCols(count) * variances.cwiseSqrt().asDiagonal();
}

std::vector<Index> detail_levels(const Study& study, const Bases& bases) {
  std::vector<Index> levels(bases.n_markers(), 0);
  for (Index m = 0; m < bases.n_markers(); ++m)
    while (bases[m].n_intervals() * halves_per_interval(levels[m]) < most_intervals(study, m)) ++levels[m];
  return levels;
}

bool needs_finer_splines(const Model& model, const Bases& bases, Index marker) {
  constexpr double kShareOfComponent = 0.15;
  constexpr double kShareOfWithin = 0.005;
  const Matrix mixed = bases.rows(model.components.values, marker);
  const Matrix w = mixed * symmetric_eigen(mixed.transpose() * mixed).vectors;  // the principal components
  const Eigen::ArrayXd roughest = w.bottomRows(w.rows() / 4).colwise().squaredNorm().transpose();
  const Eigen::ArrayXd whole = w.colwise().squaredNorm().transpose();
  const double least = kShareOfWithin * model.markers[marker].within_scale;
  const double of_mean = bases.rows(model.known.values, marker).col(0).tail(w.rows() / 4).squaredNorm();
  return of_mean > least || (roughest > (kShareOfComponent * whole).max(least)).any();
}

bool refine(Model& model, Bases& bases, const Study& study, const std::vector<Index>& factors) {
  // A grid is better served by a knot at each of its times than by nearly as many.
  constexpr double kNearlyAll = 0.7;
  Bases finer;
  for (Index m = 0; m < bases.n_markers(); ++m) {
    const Index factor = most_intervals(study, m) > bases[m].n_intervals() ? factors[m] : 1;
    const Index wanted = factor * bases[m].n_intervals();
    const Index most = most_intervals(study, m);
    MarkerModel& own = model.markers[m];
    if (factor > 1)
      own.knots = knots_for(study.visit_times[m],
                            static_cast<double>(wanted) > kNearlyAll * static_cast<double>(most) ? most : wanted);
    finer.push_back(factor > 1 ? own.basis() : bases[m]);
  }
  if (finer.size() == bases.size()) return false;
  model.known = in_finer_bases(model.known, bases, finer);
  model.components = in_finer_bases(model.components, bases, finer);
  // From a smooth prior, the tuning would never find a cycle in the mean.
  constexpr double kRangeInIntervals = 1.2;  // a cycle takes about seven, and 2 pi ranges
  constexpr double kFlexible = 100;  // its precision at the middle frequency, for a unit variance within subjects
  for (Index m = 0; m < bases.n_markers(); ++m) {
    if (factors[m] <= 2) continue;
    const double middle = finer[m].curvature[finer[m].size() / 2];
    model.known.roughness.row(m) =
        model.known.roughness.row(m).cwiseMin(kFlexible / (middle * model.markers[m].within_scale));
    // Subjects may differ in that cycle too, though they are seen less often than it turns.
    double& range = model.markers[m].markov.ranges[kWiggle];
    range = std::min(range, kRangeInIntervals / static_cast<double>(finer[m].n_intervals()));
  }
  bases = std::move(finer);
  return true;
}

}  // namespace loeve::likelihood
