// How well a process explains each row and each subject.
#pragma once

#include "fpca/heavy_tails.hpp"
#include "fpca/process.hpp"

namespace loeve::fpca {

struct LeaveOneOut {
  // Of a measurement with its noise, given the subject's other rows.
  Vector mean;
  Vector variance;
  // Of its stand-in.
  Vector working_value;
  Vector extra_variance;
  Vector robustness_weight;  // its noise variance, over that with the extra
  Vector own_distance;       // by how much its subject's distance would fall without it
  Vector distances;          // each subject's r' V^-1 r, over all the markers
};

// For each marker.
std::vector<LeaveOneOut> leave_one_out(const Observed& observed, const Process& process,
                                       const std::vector<Tails>& tails, const Runner& runner);

// The log density of each subject's values, without the factorials. Every weight must be positive.
Vector log_likelihoods(const Observed& observed, const Process& process, const Runner& runner);

// The members of `FamilyRow` and of `Site`, as columns in their order, for rows that share nothing.
Matrix sites_of(const Family& family, const Matrix& rows, const Runner& runner);

}  // namespace loeve::fpca
