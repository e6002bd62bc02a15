// How well a process explains each row and each subject.
#pragma once

#include "fpca/family.hpp"
#include "fpca/process.hpp"

namespace loeve::fpca {

struct LeaveOneOut {
  // Of a measurement with its noise, given the subject's other rows.
  Vector mean;
  Vector variance;
  Vector extra_variance;     // of its stand-in
  Vector robustness_weight;  // its noise variance, over that with the extra
  Vector own_distance;       // by how much its subject's distance would fall without it
  Vector distances;          // each subject's r' V^-1 r, over all the markers
};

// For each marker.
std::vector<LeaveOneOut> leave_one_out(const Observed& observed, const Process& process, const Families& families,
                                       const Runner& runner);

// The Gaussian log density of each subject's values. Every weight must be positive.
Vector log_likelihoods(const Observed& observed, const Process& process, const Runner& runner);

}  // namespace loeve::fpca
