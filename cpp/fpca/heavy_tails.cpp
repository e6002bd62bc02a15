#include "fpca/heavy_tails.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace loeve::fpca {

HeavyTails::HeavyTails(Tails tails) : tails_(std::move(tails)) {
  require(tails_.levels.size() == tails_.logs.size() && tails_.levels.size() != 1, "the levels need a logarithm each");
}

double HeavyTails::level_factor(double level) const {
  const Vector& levels = tails_.levels;
  if (levels.size() == 0) return 1;
  Index j = 1;
  while (j + 1 < levels.size() && levels[j] < level) ++j;
  const double share = std::clamp((level - levels[j - 1]) / (levels[j] - levels[j - 1]), 0.0, 1.0);
  // No level makes a row more of an outlier.
  return std::exp((1 - share) * std::max(tails_.logs[j - 1], 0.0) + share * std::max(tails_.logs[j], 0.0));
}

Vector HeavyTails::widened_variances(const StandIns& rows) const {
  const auto m = static_cast<Index>(rows.size());
  Vector variances(m);
  Vector squares(m);
  for (Index j = 0; j < m; ++j) {
    const double error = rows[j].value - rows[j].mean;
    variances[j] = rows[j].variance * level_factor(rows[j].mean) + tails_.least_variance;
    squares[j] = std::min(error * error / variances[j], kTailThreshold * kTailThreshold);
  }
  const double weight = tails_.own_weight;
  const auto volatility = (1 + weight * (squares.sum() - squares.array())) / (1 + weight * static_cast<double>(m - 1));
  return variances.array() * volatility.max(1);
}

// An outlier makes its neighbours look like outliers too, so of the rows that have their full weight only the worst
// lose it: one at a time, unless there are so many rows that few depend much on any one.
double HeavyTails::revise(StandIns& rows) const {
  constexpr Index kManyRows = 50;
  const auto m = static_cast<Index>(rows.size());
  const Vector variances = widened_variances(rows);
  Vector excess(m);  // (z / threshold)^2
  double worst = 0;
  for (Index j = 0; j < m; ++j) {
    const double error = (rows[j].value - rows[j].mean) / tails_.threshold;
    excess[j] = error * error / variances[j];
    if (rows[j].extra_variance == 0) worst = std::max(worst, excess[j]);
  }
  const double least_excess = m > kManyRows ? worst / 2 : worst;
  double change = 0;
  for (Index j = 0; j < m; ++j) {
    StandIn& row = rows[j];
    if (row.extra_variance == 0 && excess[j] < least_excess) continue;
    const double most = kLeftOut * row.variance;
    const double extra =
        std::min((row.variance + tails_.least_variance) * std::max(excess[j] * excess[j] - 1, 0.0), most);
    const double before = std::exchange(row.extra_variance, extra);
    change = std::max(change, std::abs(row.variance / (row.variance + extra) - row.variance / (row.variance + before)));
    // So that a value of any size can be left out.
    row.working_value = extra < most ? row.value : row.mean;
  }
  return change;
}

Families families_of(const std::vector<Tails>& tails) {
  Families families;
  for (const Tails& own : tails)
    families.push_back(std::isinf(own.threshold) ? nullptr : std::make_unique<HeavyTails>(own));
  return families;
}

}  // namespace loeve::fpca
