// The Kalman filter and smoother for R = Cov(residual process + noise) at one subject's times, in time linear in their
// number. See Durbin and Koopman (2012), sections 4.3 to 4.5 and 7.3.3. With R = L L', `whiten` applies L^-1.
//
// A number is a double, or the `Lanes` of several subjects or columns.
#pragma once

#include <array>
#include <cmath>

#include "common/lanes.hpp"
#include "fpca/markov.hpp"

namespace loeve::fpca {

template <class Number>
using State = std::array<Number, kStates>;
template <class Number>
using PerProcess = std::array<Number, kProcesses>;

// Calls visit(v, its first state) for each process. They are types, so that every index that follows is a constant.
template <int kFrom = 0, class Visit>
EIGEN_ALWAYS_INLINE void for_each_process(const Visit& visit) {
  if constexpr (kFrom < kProcesses) {
    visit(std::integral_constant<int, kFrom>{}, std::integral_constant<int, first_state(kFrom)>{});
    for_each_process<kFrom + 1>(visit);
  }
}

// From the previous row to this one.
template <class Number>
struct Step {
  State<Number> diagonals;  // of each process's A
  State<Number> gain;       // Cov(state, whitened row)
  Number root;              // 1 / sd(row | earlier rows), or 0 if the row is absent
};

inline Step<double> in_lane(const Step<Lanes>& steps, int lane) {
  Step<double> step;
  LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) {
    step.diagonals[i] = steps.diagonals[i][lane];
    step.gain[i] = steps.gain[i][lane];
  }
  step.root = steps.root[lane];
  return step;
}

// The covariance Q of a step's disturbance, for processes of unit variance: the lower triangle of each one's block.
constexpr int disturbance_index(int process, int i, int j) {
  int first = 0;
  for (int v = 0; v < process; ++v) first += static_cast<int>(packed_size(kOrders[v]));
  return first + static_cast<int>(packed_index(std::max(i, j), std::min(i, j)));
}
template <class Number>
using Disturbance = std::array<Number, disturbance_index(kProcesses, 0, 0)>;

// Calls visit(v, i, j, index) for each entry of that, where i >= j are places in the whole state.
template <class Visit>
EIGEN_ALWAYS_INLINE void for_each_disturbance(const Visit& visit) {
  for_each_process([&](auto v, auto first) LOEVE_INLINED {
    constexpr int kFirstIndex = disturbance_index(v, 0, 0);
    constexpr int kOrder = kOrders[v];
    LOEVE_UNROLLED for (int i = 0; i < kOrder; ++i) LOEVE_UNROLLED for (int j = 0; j <= i; ++j)
        visit(v, first + i, first + j, kFirstIndex + packed_index(i, j));
  });
}

template <class Number>
EIGEN_ALWAYS_INLINE Number filled(double value) {
  if constexpr (std::is_same_v<Number, double>) {
    return value;
  } else {
    return Number::Constant(value);
  }
}

template <class Number>
EIGEN_ALWAYS_INLINE State<Number> zero_state() {
  State<Number> x;
  LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) x[i] = filled<Number>(0);
  return x;
}

// The sum of the processes' values.
template <class Number>
EIGEN_ALWAYS_INLINE Number observed_part(const State<Number>& x) {
  std::array<Number, 2> sums{x[0], x[1]};  // two, so that they need not wait for each other
  for_each_process<2>([&](auto v, auto first) LOEVE_INLINED { sums[v % 2] += x[first]; });
  return sums[0] + sums[1];
}

// x = A x
template <class Number, class Value>
EIGEN_ALWAYS_INLINE void move_on(const Step<Number>& step, State<Value>& x) {
  for_each_process([&](auto v, auto first) LOEVE_INLINED {
    constexpr int kOrder = kOrders[v];
    LOEVE_UNROLLED for (int i = 0; i < kOrder; ++i) {
      x[first + i] *= step.diagonals[first];
      LOEVE_UNROLLED for (int j = i + 1; j < kOrder; ++j) x[first + i] += step.diagonals[first + j - i] * x[first + j];
    }
  });
}

// x = A' x
template <class Number, class Value>
EIGEN_ALWAYS_INLINE void move_back(const Step<Number>& step, State<Value>& x) {
  for_each_process([&](auto v, auto first) LOEVE_INLINED {
    LOEVE_UNROLLED for (int i = kOrders[v] - 1; i >= 0; --i) {
      x[first + i] *= step.diagonals[first];
      LOEVE_UNROLLED for (int j = 0; j < i; ++j) x[first + i] += step.diagonals[first + i - j] * x[first + j];
    }
  });
}

// matrix = M matrix M' for a symmetric matrix, where apply(x) makes x = M x.
template <class Number, class Apply>
EIGEN_ALWAYS_INLINE void on_both_sides(std::array<State<Number>, kStates>& matrix, const Apply& apply) {
  std::array<State<Number>, kStates> half;
  LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) {
    State<Number> row;
    LOEVE_UNROLLED for (int j = 0; j < kStates; ++j) row[j] = matrix[i][j];
    apply(row);
    LOEVE_UNROLLED for (int j = 0; j < kStates; ++j) half[j][i] = row[j];
  }
  LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) {
    apply(half[i]);
    LOEVE_UNROLLED for (int j = 0; j <= i; ++j) matrix[i][j] = matrix[j][i] = half[i][j];
  }
}

// Sets a step's transition, and returns its disturbance: Q = P - A P A', for the stationary covariance P.
template <class Number>
Disturbance<Number> set_lag(const Markov& markov, const Number& lag, Step<Number>& step) {
  using std::exp;
  Disturbance<Number> added;
  for_each_process([&](auto v, auto first) LOEVE_INLINED {
    constexpr int kOrder = kOrders[v];
    constexpr int kFirstIndex = disturbance_index(v, 0, 0);
    Number* diagonals = step.diagonals.data() + first;
    const Number s = lag * (1 / markov.ranges[v]);
    diagonals[0] = exp(-s);
    LOEVE_UNROLLED for (int d = 1; d < kOrder; ++d) diagonals[d] = diagonals[d - 1] * s * (1.0 / d);
    LOEVE_UNROLLED for (int i = 0; i < kOrder; ++i) {
      std::array<Number, kOrder> moved;  // row i of A P
      LOEVE_UNROLLED for (int j = 0; j < kOrder; ++j) {
        moved[j] = diagonals[0] * stationary_covariance(kOrder, i, j);
        LOEVE_UNROLLED for (int t = i + 1; t < kOrder; ++t) moved[j] +=
            diagonals[t - i] * stationary_covariance(kOrder, t, j);
      }
      LOEVE_UNROLLED for (int j = 0; j <= i; ++j) {
        auto entry = filled<Number>(stationary_covariance(kOrder, i, j));
        LOEVE_UNROLLED for (int t = j; t < kOrder; ++t) entry -= moved[t] * diagonals[t - j];
        added[kFirstIndex + packed_index(i, j)] = entry;
      }
    }
  });
  return added;
}

// Sets the transitions for these ascending times.
template <class Number>
void set_times(const Markov& markov, Index m, const Number* times, Step<Number>* steps, Disturbance<Number>* added) {
  constexpr double kForgotten = 1e3;  // ranges
  const double start = markov.starts_at_zero ? 0 : -kForgotten * markov.ranges.maxCoeff();
  for (Index j = 0; j < m; ++j)
    added[j] = set_lag<Number>(markov, times[j] - (j > 0 ? times[j - 1] : filled<Number>(start)), steps[j]);
}

// Sets the gains. `present` is 1 for a row, and 0 for a place without one.
template <class Number>
void filter(const Markov& markov, Index m, const Number* noise, const Number* present, const Disturbance<Number>* added,
            Step<Number>* steps) {
  using std::abs;
  using std::sqrt;
  std::array<State<Number>, kStates> covariance;
  covariance.fill(zero_state<Number>());
  for (Index j = 0; j < m; ++j) {
    Step<Number>& step = steps[j];
    on_both_sides(covariance, [&](State<Number>& x) LOEVE_INLINED { move_on(step, x); });
    for_each_disturbance([&](int v, int i, int t, Index index) LOEVE_INLINED {
      covariance[i][t] += markov.variances[v] * added[j][index];
      covariance[t][i] = covariance[i][t];
    });
    State<Number> gain;
    LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) gain[i] = observed_part(covariance[i]);
    // Only rounding can make the process's variance negative.
    step.root = present[j] / sqrt(abs(observed_part(gain)) + noise[j]);
    LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) step.gain[i] = gain[i] *= step.root;
    LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) LOEVE_UNROLLED for (int t = 0; t < kStates; ++t)
        covariance[i][t] -= gain[i] * gain[t];
  }
}

// out = L^-1 column, which may be the same memory.
template <class Number, class Value>
void whiten(const Step<Number>* steps, Index m, const Value* column, Value* out) {
  State<Value> x = zero_state<Value>();
  for (Index j = 0; j < m; ++j) {
    move_on(steps[j], x);
    const Value innovation = (column[j] - observed_part(x)) * steps[j].root;
    LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) x[i] += steps[j].gain[i] * innovation;
    out[j] = innovation;
  }
}

// out = L^-T column. It calls visit(j, r) with the gradient r of out' (process's values) by row j's disturbance.
template <class Number, class Value, class Visit>
EIGEN_ALWAYS_INLINE void smooth(const Step<Number>* steps, Index m, const Value* column, Value* out,
                                const Visit& visit) {
  State<Value> r = zero_state<Value>();
  for (Index j = m - 1; j >= 0; --j) {
    std::array<Value, 2> sums{column[j], filled<Value>(0)};  // two, so that they need not wait for each other
    LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) sums[i % 2] -= steps[j].gain[i] * r[i];
    const Value solved = (sums[0] + sums[1]) * steps[j].root;
    for_each_process([&](auto, auto first) LOEVE_INLINED { r[first] += solved; });
    out[j] = solved;
    visit(j, r);
    move_back(steps[j], r);
  }
}

// sums[v] += tr(Q_v N), where Q_v is process v's disturbance and entry(i, t) gives the symmetric N.
template <class Number, class Entry>
EIGEN_ALWAYS_INLINE void add_traces(const Disturbance<Number>& added, const Entry& entry, PerProcess<Number>& sums) {
  for_each_disturbance([&](int v, int i, int t, Index index)
                           LOEVE_INLINED { sums[v] += (i == t ? 1 : 2) * added[index] * entry(i, t); });
}

// Sets the diagonal of R^-1, and returns tr(R^-1 K_v) for each process's correlation matrix K_v.
template <class Number>
PerProcess<Number> inverse_traces(const Step<Number>* steps, const Disturbance<Number>* added, Index m,
                                  Number* diagonal) {
  PerProcess<Number> traces;
  traces.fill(filled<Number>(0));
  std::array<State<Number>, kStates> information;  // N = Cov r
  information.fill(zero_state<Number>());
  for (Index j = m - 1; j >= 0; --j) {
    const Step<Number>& step = steps[j];
    State<Number> pushed = zero_state<Number>();  // N gain
    auto squares = filled<Number>(1);
    LOEVE_UNROLLED for (int i = 0; i < kStates; ++i) {
      LOEVE_UNROLLED for (int t = 0; t < kStates; ++t) pushed[i] += information[i][t] * step.gain[t];
      squares += pushed[i] * step.gain[i];
      pushed[i] *= step.root;
    }
    diagonal[j] = step.root * step.root * squares;
    for_each_process([&](auto, auto first) LOEVE_INLINED { pushed[first] -= 0.5 * diagonal[j]; });
    for_each_process([&](auto, auto first) LOEVE_INLINED {
      LOEVE_UNROLLED for (int t = 0; t < kStates; ++t) {
        information[first][t] -= pushed[t];
        information[t][first] -= pushed[t];
      }
    });
    add_traces(added[j], [&](int i, int t) LOEVE_INLINED { return information[i][t]; }, traces);
    on_both_sides(information, [&](State<Number>& x) LOEVE_INLINED { move_back(step, x); });
  }
  return traces;
}

// Calls store(v, j, (K_v out)[j]), from the gradients that `smooth` visited on its way to `out`.
template <class Number, class Store>
void correlation_products(const Step<Number>* steps, const Disturbance<Number>* added, Index m,
                          const State<Number>* gradients, const Store& store) {
  State<Number> x = zero_state<Number>();
  for (Index j = 0; j < m; ++j) {
    const State<Number>& r = gradients[j];
    move_on(steps[j], x);
    for_each_disturbance([&](int, int i, int t, Index index) LOEVE_INLINED {
      x[i] += added[j][index] * r[t];
      if (i != t) x[t] += added[j][index] * r[i];
    });
    for_each_process([&](auto v, auto first) LOEVE_INLINED { store(v, j, x[first]); });
  }
}

}  // namespace loeve::fpca
