#include "fpca/heavy_tails.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace loeve::fpca {

void Tails::check() const {
  require(levels.size() == logs.size() && levels.size() != 1, "the levels need a logarithm each");
}

double Tails::level_factor(double level) const {
  if (levels.size() == 0) return 1;
  Index j = 1;
  while (j + 1 < levels.size() && levels[j] < level) ++j;
  const double share = std::clamp((level - levels[j - 1]) / (levels[j] - levels[j - 1]), 0.0, 1.0);
  // No level makes a row more of an outlier.
  return std::exp((1 - share) * std::max(logs[j - 1], 0.0) + share * std::max(logs[j], 0.0));
}

Vector Tails::widened_variances(const StandIns& rows) const {
  const auto m = static_cast<Index>(rows.size());
  Vector variances(m);
  Vector squares(m);
  for (Index j = 0; j < m; ++j) {
    const double error = rows[j].value - rows[j].mean;
    variances[j] = rows[j].variance * level_factor(rows[j].mean) + least_variance;
    squares[j] = std::min(error * error / variances[j], kTailThreshold * kTailThreshold);
  }
  const auto volatility =
      (1 + own_weight * (squares.sum() - squares.array())) / (1 + own_weight * static_cast<double>(m - 1));
  return variances.array() * volatility.max(1);
}

// An outlier makes its neighbours look like outliers too, so of the rows that have their full weight only the worst
// lose it: one at a time, unless there are so many rows that few depend much on any one.
double Tails::revise(StandIns& rows) const {
  constexpr Index kManyRows = 50;
  const auto m = static_cast<Index>(rows.size());
  const Vector variances = widened_variances(rows);
  Vector excess(m);  // (z / threshold)^2
  double worst = 0;
  for (Index j = 0; j < m; ++j) {
    const double error = (rows[j].value - rows[j].mean) / threshold;
    excess[j] = error * error / variances[j];
    if (rows[j].extra_variance == 0) worst = std::max(worst, excess[j]);
  }
  const double least_excess = m > kManyRows ? worst / 2 : worst;
  double change = 0;
  for (Index j = 0; j < m; ++j) {
    StandIn& row = rows[j];
    if (row.extra_variance == 0 && excess[j] < least_excess) continue;
    const double most = kLeftOut * row.variance;
    const double extra = std::min((row.variance + least_variance) * std::max(excess[j] * excess[j] - 1, 0.0), most);
    const double before = std::exchange(row.extra_variance, extra);
    change = std::max(change, std::abs(row.variance / (row.variance + extra) - row.variance / (row.variance + before)));
    // So that a value of any size can be left out.
    row.working_value = extra < most ? row.value : row.mean;
  }
  return change;
}

}  // namespace loeve::fpca
