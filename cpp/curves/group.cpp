#include "curves/group.hpp"

#include <array>

namespace loeve {
namespace {

constexpr Index kFewVisits = 32;

// A visit's place is the number of earlier times, which takes no branch to find. Returns false if times tie.
bool sort_by_counting(double* times, double* values, Index count) {
  std::array<double, kFewVisits> sorted_times;
  std::array<double, kFewVisits> sorted_values;
  Index total = 0;
  for (Index j = 0; j < count; ++j) {
    Index place = 0;
    for (Index other = 0; other < count; ++other) place += static_cast<Index>(times[other] < times[j]);
    sorted_times[place] = times[j];
    sorted_values[place] = values[j];
    total += place;
  }
  if (total < count * (count - 1) / 2) return false;
  std::copy_n(sorted_times.begin(), count, times);
  std::copy_n(sorted_values.begin(), count, values);
  return true;
}

void sort_pairs(double* times, double* values, Index count) {
  std::vector<std::pair<double, double>> visits(count);
  for (Index j = 0; j < count; ++j) visits[j] = {times[j], values[j]};
  std::sort(visits.begin(), visits.end());
  for (Index j = 0; j < count; ++j) std::tie(times[j], values[j]) = visits[j];
}

}  // namespace

Grouped group_rows(const IndicesView& subject, Index n_subjects, const VectorView& time, const VectorView& value,
                   const Runner& runner) {
  const Index n_rows = subject.size();
  require(time.size() == n_rows && value.size() == n_rows, "the columns must have equal lengths");
  require(n_subjects >= 0 && (subject.array() >= 0 && subject.array() < n_subjects).all(), "a subject is out of range");
  require(time.allFinite() && value.allFinite(), "times and values must be finite");

  Grouped out{Indices::Zero(n_subjects + 1), Vector(n_rows), Vector(n_rows)};
  for (const auto i : subject) ++out.offsets[i + 1];
  for (Index i = 0; i < n_subjects; ++i) out.offsets[i + 1] += out.offsets[i];
  Indices next = out.offsets;
  for (Index row = 0; row < n_rows; ++row) {
    const Index place = next[subject[row]]++;
    out.time[place] = time[row];
    out.value[place] = value[row];
  }

  for_each_shard(Shards::of(n_subjects, 256, 16384), runner, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      double* times = out.time.data() + out.offsets[i];
      double* values = out.value.data() + out.offsets[i];
      const Index count = out.offsets[i + 1] - out.offsets[i];
      if (std::adjacent_find(times, times + count, std::greater_equal<>()) == times + count) continue;
      if (count > kFewVisits || !sort_by_counting(times, values, count)) sort_pairs(times, values, count);
    }
  });
  return out;
}

}  // namespace loeve
