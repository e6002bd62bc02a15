#include "curves/group.hpp"

namespace loeve {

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
    std::vector<std::pair<double, double>> visits;
    for (Index i = begin; i < end; ++i) {
      visits.clear();
      for (Index row = out.offsets[i]; row < out.offsets[i + 1]; ++row)
        visits.emplace_back(out.time[row], out.value[row]);
      if (std::is_sorted(visits.begin(), visits.end())) continue;
      std::sort(visits.begin(), visits.end());
      Index row = out.offsets[i];
      for (const auto& [t, y] : visits) {
        out.time[row] = t;
        out.value[row++] = y;
      }
    }
  });
  return out;
}

}  // namespace loeve
