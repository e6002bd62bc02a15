// A family is the distribution of a value given its subject's curve. The Gaussian algebra sees each row through a
// stand-in: a working value, with an extra variance besides the noise.
#pragma once

#include <memory>
#include <vector>

#include "common/types.hpp"

namespace loeve::fpca {

struct StandIn {
  double value;  // as observed
  // Of a measurement with its noise, given the subject's other rows.
  double mean;
  double variance;
  double working_value;
  double extra_variance;
};

// One subject's rows of one marker, in order of time.
using StandIns = std::vector<StandIn>;

// With this many times its variance as extra, a row counts for nothing.
constexpr double kLeftOut = 1e8;

class Family {
 public:
  Family() = default;
  Family(const Family&) = delete;
  Family(Family&&) = delete;
  Family& operator=(const Family&) = delete;
  Family& operator=(Family&&) = delete;
  virtual ~Family() = default;

  // A value within this many standard deviations of its prediction is its own stand-in.
  [[nodiscard]] virtual double gaussian_reach() const = 0;
  // Updates the stand-ins from the predictions. Returns the largest change in the share that a row counts for.
  virtual double revise(StandIns& rows) const = 0;
};

// One for each marker. Null is Gaussian, and takes the rows' weights as they are.
using Families = std::vector<std::unique_ptr<const Family>>;

}  // namespace loeve::fpca
