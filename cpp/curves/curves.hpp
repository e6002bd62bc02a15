#pragma once

#include <algorithm>

#include "common/types.hpp"

namespace loeve {

constexpr double kSameTime = 1e-7;  // a difference of times on [0, 1]

// x -> (x - origin) / unit
struct Scale {
  double origin;
  double unit;
  double operator()(double x) const { return (x - origin) / unit; }
};

// Whole subjects, each with its rows in order of time. It shows the caller's columns on the working scale, with
// times on [0, 1], so that no rescaled copy is ever made.
class Curves {
 public:
  Curves(const IndicesView& offsets, const VectorView& time, const VectorView& value, Scale time_scale,
         Scale value_scale)
      : offsets_(offsets.data()),
        time_(time.data()),
        value_(value.data()),
        n_subjects_(offsets.size() - 1),
        time_scale_(time_scale),
        value_scale_(value_scale) {
    require(time.size() == value.size(), "time and value must have equal lengths");
    require_offsets(offsets, time.size());
  }

  [[nodiscard]] Index n_subjects() const { return n_subjects_; }
  [[nodiscard]] Index n_rows() const { return offsets_[n_subjects_]; }
  [[nodiscard]] Index begin(Index subject) const { return offsets_[subject]; }
  [[nodiscard]] Index end(Index subject) const { return offsets_[subject + 1]; }
  [[nodiscard]] Index count(Index subject) const { return end(subject) - begin(subject); }
  // Rounding may put the domain's own ends just outside it.
  [[nodiscard]] double time(Index row) const { return std::clamp(time_scale_(time_[row]), 0.0, 1.0); }
  [[nodiscard]] double value(Index row) const { return value_scale_(value_[row]); }

 private:
  const std::int64_t* offsets_;
  const double* time_;
  const double* value_;
  Index n_subjects_;
  Scale time_scale_;
  Scale value_scale_;
};

// A row's noise variance is the model's over its weight. Without values, every weight is 1.
struct Weights {
  VectorView values;

  double operator[](Index row) const { return values.size() > 0 ? values[row] : 1; }
  // One subject's, or none.
  [[nodiscard]] VectorView of(const Curves& curves, Index subject) const {
    return values.size() > 0 ? values.segment(curves.begin(subject), curves.count(subject)) : values.segment(0, 0);
  }
  void check(const Curves& curves) const {
    require(values.size() == 0 || values.size() == curves.n_rows(), "there must be a weight for each row, or none");
  }
};

}  // namespace loeve
