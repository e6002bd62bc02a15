#include "likelihood/pruning.hpp"

#include <cmath>
#include <limits>

namespace loeve::likelihood {
namespace {

// What each component may be worth after the step, in deviance, beside the others that are `kept`. Subjects are taken
// as alike, with the average posterior of the scores.
Vector expected_gains(const ComponentSums& sums, const std::vector<Index>& kept, const Vector& growth) {
  constexpr double kLeastGrowth = 0.3;  // that the step is trusted for
  constexpr double kClear = 0.1;
  const Index k = sums.w.cols();
  const Matrix precision =
      positive_inverse((1 + kNegligible) * Matrix::Identity(k, k) - sums.revealed / sums.n_subjects);
  const Eigen::ArrayXd unknown = positive_inverse(precision(kept, kept)).diagonal().array().min(1);
  const Eigen::ArrayXd at_present =
      sums.n_subjects * ((1 - unknown) / unknown + unknown.log()) * sums.unevenness(kept).array();
  const Eigen::ArrayXd factors = growth(kept).array().max(kLeastGrowth);
  // A faint component's gain grows with the square of its variance, and a clear one's in proportion.
  const Eigen::ArrayXd gains = at_present * factors.pow(1 + unknown);
  // A clear one must shrink first, since the others' response to its loss is far from linear.
  return (unknown < kClear * factors.min(1)).select(std::numeric_limits<double>::max(), gains);
}

// The price of each degree of freedom is below Akaike's 2, since the priors shrink a faint component too. As in
// Takeuchi's criterion, it is higher where few subjects carry the component. As in Hurvich and Tsai's, it is higher
// where there are few subjects.
double price(const ComponentSums& components, const Sums& sums, Index k, double edf) {
  constexpr double kPerEdf = 1.5;
  constexpr double kFewSubjects = 4;
  const double gaussian_fourths =
      3 * sums.revealed_squares[k] * std::pow(sums.score_products(k, k) / components.expected[k], 2);
  const double kurtosis = std::max(sums.score_fourths[k] / (gaussian_fourths + kNegligible), sums.dispersion());
  return kPerEdf * std::max(edf, 1.0) * kurtosis * (1 + kFewSubjects * std::min(edf / sums.n_subjects, 1.0));
}

}  // namespace

// The worst goes first, since one may be standing in for another.
double prune(std::vector<Index>& kept, const ComponentSums& components, const Sums& sums, const Vector& edf,
             const Vector& growth, bool is_lenient, Index least_rank) {
  constexpr double kLenientShare = 0.5;
  Vector prices = Vector::Ones(components.w.cols());
  Vector all_growth = prices;
  all_growth(kept) = growth;
  for (Index place = 0; place < edf.size(); ++place)
    prices[kept[place]] = (is_lenient ? kLenientShare : 1) * price(components, sums, kept[place], edf[place]);
  double dropped = 0;
  while (static_cast<Index>(kept.size()) > least_rank) {
    const Vector gains = expected_gains(components, kept, all_growth).cwiseMax(sums.deviance_gain(kept));
    Index worst = 0;
    if (!(gains.cwiseQuotient(prices(kept)).minCoeff(&worst) < 1)) break;
    dropped += std::max(gains[worst], prices[kept[worst]] / 2);
    kept.erase(kept.begin() + worst);
  }
  return dropped;
}

}  // namespace loeve::likelihood
