#pragma once

#include "common/shards.hpp"

namespace loeve {

struct Grouped {
  Indices offsets;
  Vector time;
  Vector value;
  Indices order;  // where each row was in the input
};

// Gathers rows by subject and sorts each subject's by time, then value, so that their first order leaves no trace.
Grouped group_rows(const IndicesView& subject, Index n_subjects, const VectorView& time, const VectorView& value,
                   const Runner& runner);

}  // namespace loeve
