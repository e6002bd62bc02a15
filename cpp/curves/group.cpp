#include "curves/group.hpp"

#include <array>
#include <tuple>

namespace loeve {
namespace {

constexpr Index kFewVisits = 32;

// One subject's stretch of the three columns.
struct Visits {
  double* times;
  double* values;
  std::int64_t* order;
  Index count;
};

// A visit's place is the number of earlier times, which takes no branch to find. Returns false if times tie.
bool sort_by_counting(const Visits& visits) {
  std::array<double, kFewVisits> times;
  std::array<double, kFewVisits> values;
  std::array<std::int64_t, kFewVisits> order;
  Index total = 0;
  for (Index j = 0; j < visits.count; ++j) {
    Index place = 0;
    for (Index other = 0; other < visits.count; ++other)
      place += static_cast<Index>(visits.times[other] < visits.times[j]);
    times[place] = visits.times[j];
    values[place] = visits.values[j];
    order[place] = visits.order[j];
    total += place;
  }
  if (total < visits.count * (visits.count - 1) / 2) return false;
  std::copy_n(times.begin(), visits.count, visits.times);
  std::copy_n(values.begin(), visits.count, visits.values);
  std::copy_n(order.begin(), visits.count, visits.order);
  return true;
}

void sort_by_comparing(const Visits& visits) {
  std::vector<std::tuple<double, double, std::int64_t>> rows(visits.count);
  for (Index j = 0; j < visits.count; ++j) rows[j] = {visits.times[j], visits.values[j], visits.order[j]};
  std::sort(rows.begin(), rows.end());
  for (Index j = 0; j < visits.count; ++j) std::tie(visits.times[j], visits.values[j], visits.order[j]) = rows[j];
}

}  // namespace

Grouped group_rows(const IndicesView& subject, Index n_subjects, const VectorView& time, const VectorView& value,
                   const Runner& runner) {
  const Index n_rows = subject.size();
  require(time.size() == n_rows && value.size() == n_rows, "the columns must have equal lengths");
  require(n_subjects >= 0 && (subject.array() >= 0 && subject.array() < n_subjects).all(), "a subject is out of range");
  require(time.allFinite() && value.allFinite(), "times and values must be finite");

  Grouped out{Indices::Zero(n_subjects + 1), Vector(n_rows), Vector(n_rows), Indices(n_rows)};
  for (const auto i : subject) ++out.offsets[i + 1];
  for (Index i = 0; i < n_subjects; ++i) out.offsets[i + 1] += out.offsets[i];
  Indices next = out.offsets;
  for (Index row = 0; row < n_rows; ++row) {
    const Index place = next[subject[row]]++;
    out.time[place] = time[row];
    out.value[place] = value[row];
    out.order[place] = row;
  }

  for_each_shard(Shards::of(n_subjects, 256, 16384), runner, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Index first = out.offsets[i];
      const Index count = out.offsets[i + 1] - first;
      const Visits visits{out.time.data() + first, out.value.data() + first, out.order.data() + first, count};
      if (std::adjacent_find(visits.times, visits.times + count, std::greater_equal<>()) == visits.times + count)
        continue;
      if (count > kFewVisits || !sort_by_counting(visits)) sort_by_comparing(visits);
    }
  });
  return out;
}

}  // namespace loeve
