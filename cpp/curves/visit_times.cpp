#include "curves/visit_times.hpp"

#include <cmath>

namespace loeve {
namespace {

// Times on [0, 1] that are closer than this differ by rounding alone.
// Moves the bins' edges off the round numbers at which studies measure.
constexpr double kEdgeShift = 0.3819660112501051;
// A crowded bin, such as that of the baseline visit, counts for no more than this many typical ones.
constexpr double kHeaviestBin = 8;

}  // namespace

VisitTimes& VisitTimes::operator+=(const VisitTimes& other) {
  counts += other.counts;
  first = first.cwiseMin(other.first);
  last = last.cwiseMax(other.last);
  n_subjects += other.n_subjects;
  n_replicates += other.n_replicates;
  longest_follow_up = std::max(longest_follow_up, other.longest_follow_up);
  return *this;
}

void VisitTimes::check() const {
  require(counts.size() == kBins + 1 && first.size() == kBins + 1 && last.size() == kBins + 1,
          "the census has the wrong shape");
  require(n_subjects >= 1 && n_subjects <= n_rows() && std::isfinite(n_rows()), "the census is empty");
}

Index VisitTimes::n_distinct_times() const {
  return (counts.array() > 0).count() + ((last - first).array() > kSameTime).count();
}

Vector VisitTimes::distinct_times() const {
  constexpr double kRare = 0.1;             // of the rows at a typical row's time
  constexpr double kMostStrayShare = 0.01;  // of all the rows
  const double rare = kRare * counts.squaredNorm() / n_rows();
  const bool has_few_strays = (counts.array() < rare).select(counts, 0).sum() < kMostStrayShare * n_rows();
  const double least = has_few_strays ? rare : 0;
  std::vector<double> times{0};
  for (Index bin = 0; bin <= kBins; ++bin)
    for (const double time : {first[bin], last[bin]})
      if (counts[bin] > least && time - times.back() > kSameTime && 1 - time > kSameTime) times.push_back(time);
  times.push_back(1);
  return Eigen::Map<const Vector>(times.data(), static_cast<Index>(times.size()));
}

Vector VisitTimes::breaks(Index n_intervals) const {
  check();
  require(n_intervals >= 1, "there must be an interval");
  const Vector weights = ((last - first).array() > kSameTime).select(counts, counts.cwiseMin(1));
  std::vector<double> used;
  std::copy_if(weights.begin(), weights.end(), std::back_inserter(used), [](double w) { return w > 0; });
  const auto middle = used.begin() + static_cast<Index>(used.size() / 2);
  std::nth_element(used.begin(), middle, used.end());

  // The corners of the distinct times' distribution function.
  std::vector<double> times{0};
  std::vector<double> ranks{0};
  const auto add = [&](double time, double weight) {
    if (time - times.back() <= kSameTime) return;
    times.push_back(time);
    ranks.push_back(ranks.back() + weight);
  };
  for (Index bin = 0; bin <= kBins; ++bin)
    if (counts[bin] > 0) {
      add(first[bin], 1);
      add(last[bin], std::min(weights[bin], kHeaviestBin * *middle) - 1);
    }
  add(1, 1);
  require(times.size() > 1, "the census has no times");

  const auto blend = [&](size_t j) { return (times[j] + ranks[j] / ranks.back()) / 2; };
  Vector points = Vector::LinSpaced(n_intervals + 1, 0, 1);
  size_t j = 1;
  for (Index i = 1; i < n_intervals; ++i) {
    while (j + 1 < times.size() && blend(j) < points[i]) ++j;
    points[i] = times[j - 1] + (times[j] - times[j - 1]) * (points[i] - blend(j - 1)) / (blend(j) - blend(j - 1));
  }
  return points;
}

VisitTimes count_visit_times(const Curves& curves, const Runner& runner) {
  const auto add = [&](Index begin, Index end, VisitTimes& times) {
    for (Index i = begin; i < end; ++i) {
      if (curves.count(i) == 0) continue;
      times.n_subjects += 1;
      const double start = curves.time(curves.begin(i));
      double previous = start;
      for (Index row = curves.begin(i); row < curves.end(i); ++row) {
        const double u = curves.time(row);
        require(u >= 0 && u <= 1, "times must be finite");
        const auto bin = static_cast<Index>(u * VisitTimes::kBins + kEdgeShift);
        times.counts[bin] += 1;
        times.first[bin] = std::min(times.first[bin], u);
        times.last[bin] = std::max(times.last[bin], u);
        times.n_replicates += row > curves.begin(i) && u - previous <= kSameTime ? 1 : 0;
        previous = u;
      }
      times.longest_follow_up = std::max(times.longest_follow_up, previous - start);
    }
  };
  return sum_over_shards(Shards::of(curves.n_subjects(), 4096, 16384), runner, VisitTimes{}, add);
}

}  // namespace loeve
