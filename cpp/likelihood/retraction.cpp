#include "likelihood/retraction.hpp"

#include <algorithm>
#include <cmath>

namespace loeve::likelihood {
namespace {

// Where the scores are all but known, the best covariance within their span is theirs, as in parameter-expanded EM
// (Liu, Rubin and Wu 1998). Newton's step would have to find it from the last digits of sum(H).
void rescale_clear_components(const ComponentSums& sums, const std::vector<Index>& kept, const Matrix& change,
                              Retracted& out) {
  constexpr double kClear = 0.999;  // the share of a score's variance that the visits reveal
  constexpr double kLeastGrowth = 0.02;
  std::vector<Index> places;
  for (Index place = 0; place < change.cols(); ++place)
    if (sums.expected[kept[place]] >= kClear * sums.n_subjects) places.push_back(place);
  if (places.empty()) return;
  // In this order, a Cholesky factor leaves the strongest its direction.
  std::sort(places.begin(), places.end(),
            [&](Index a, Index b) { return sums.strengths[kept[a]] > sums.strengths[kept[b]]; });
  std::vector<Index> clear(places.size());
  std::transform(places.begin(), places.end(), clear.begin(), [&](Index place) { return kept[place]; });

  const Matrix w = sums.w(kAll, clear);
  const Matrix along = sums.filtered_along(kAll, clear);
  const Matrix step = change(kAll, places);
  const Matrix across = step - w * (positive_inverse(w.transpose() * along) * (along.transpose() * step));
  const Matrix excess = sums.score_products - sums.revealed;
  const Eigenpairs pairs = symmetric_eigen(excess(clear, clear) / sums.n_subjects);
  const Vector growth = (1 + pairs.values.array()).max(kLeastGrowth);
  const Matrix second_moments = pairs.vectors * growth.asDiagonal() * pairs.vectors.transpose();
  const Matrix rescaled = (w + across) * Cholesky(second_moments).lower();
  out.components(kAll, places) = rescaled;
  out.growth(places) = second_moments.diagonal();
}

}  // namespace

// A component's own variance takes the linear step, and not its standard deviation.
Retracted retract(const ComponentSums& sums, const std::vector<Index>& kept, const Matrix& change) {
  // The bounds on the growth, which widen as far as the scores are off their expected size.
  constexpr double kLargestFall = 0.25;
  constexpr double kLargestRise = 3;
  constexpr double kLeastRatio = 0.2;
  Retracted out{Matrix(change.rows(), change.cols()), Vector(change.cols())};
  for (Index place = 0; place < change.cols(); ++place) {
    const Index k = kept[place];
    const double along = sums.seen_along.col(k).dot(change.col(place)) / sums.expected[k];
    const double ratio = sums.seen[k] / sums.expected[k];
    const double to_fisher = std::max(ratio, 1.0);
    out.growth[place] = std::clamp(1 + 2 * along * to_fisher, kLargestFall * std::clamp(ratio, kLeastRatio, 1.0),
                                   kLargestRise * to_fisher);
    out.components.col(place) = std::sqrt(out.growth[place]) * ((1 - along) * sums.w.col(k) + change.col(place));
  }
  rescale_clear_components(sums, kept, change, out);
  return out;
}

}  // namespace loeve::likelihood
