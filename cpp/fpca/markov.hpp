// The residual process: a sum of independent Markov processes on [0, 1], which need no basis.
//
// With s = |lag| / range, a process of order 1 has the correlation exp(-s), and one of order 2 has (1 + s) exp(-s):
// Matern's of smoothness 1/2 and 3/2. One of order 3 has (1 + s - s^2) exp(-s). That is the derivative of Matern's of
// smoothness 5/2: it wiggles smoothly and has no level, as a few small components together do.
#pragma once

#include <array>

#include "spline/spline.hpp"

namespace loeve::fpca {

constexpr int kProcesses = 6;
constexpr int kMostOrder = 3;
constexpr std::array<int, kProcesses> kOrders{1, 1, 2, 2, 2, 3};

// A process has a state x of as many entries as its order, the first of which is its value. A step of s ranges takes
// it to A x plus a disturbance, where A has exp(-s) s^d / d! on its d-th upper diagonal.
constexpr int first_state(int process) {
  int first = 0;
  for (int v = 0; v < process; ++v) first += kOrders[v];
  return first;
}
constexpr int kStates = first_state(kProcesses);

// Of the state of a process of unit variance.
constexpr double stationary_covariance(int order, int i, int j) {
  using Table = std::array<std::array<double, kMostOrder>, kMostOrder>;
  constexpr Table kMatern{{{1, 1, 0}, {1, 2, 0}, {0, 0, 0}}};
  constexpr Table kWiggle{{{1, 1, -2}, {1, 4, -4}, {-2, -4, 8}}};
  return order == kMostOrder ? kWiggle[i][j] : kMatern[i][j];
}

struct Markov {
  Vector ranges = Vector::Ones(kProcesses);
  Vector variances = Vector::Zero(kProcesses);
  bool starts_at_zero = false;  // its state is conditioned to be 0 at time 0

  void check() const;
  [[nodiscard]] bool is_absent() const { return variances.isZero(0); }
  // Of its values at s[j] and t[j].
  [[nodiscard]] Vector paired_covariance(const VectorView& s, const VectorView& t) const;
  // Of its values at s[i] and t[j].
  [[nodiscard]] RowMatrix covariance(const VectorView& s, const VectorView& t) const;
  // Its values at ascending times, with a row for each row of standard normals. A time takes kStates of those.
  [[nodiscard]] RowMatrix paths(const VectorView& times, const RowMatrixView& normals) const;
  // The covariance of the coefficients of its L2 projection on these splines.
  [[nodiscard]] Matrix projected(const Spline& spline) const;
};

}  // namespace loeve::fpca
