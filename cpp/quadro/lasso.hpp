// QUADRO's convex problem as a lasso over the terms x_i x_j, i >= j, where x_0 = 1:
//
//   minimise  z' (H + c q q') z / 2 - q' z + eta * sum of weight * |z|
//
// Here q'z is the difference of the projection's class means, z'Hz its pooled variance, and c the product of the
// priors. Then z / q'z solves the paper's problem with lambda_1 = 2 eta / (p_0 q'z). Each entry of H costs O(1) from
// the classes' moments, so the d^2 features are never formed.
#pragma once

#include <array>
#include <vector>

#include "common/shards.hpp"

namespace loeve::quadro {

// Two elliptical classes. Coordinate 0 is the constant, with mean 1 and no variance.
struct Classes {
  std::array<double, 2> priors;
  std::array<Vector, 2> means;
  std::array<Matrix, 2> covariances;
  double kurtosis;

  void check() const;
  [[nodiscard]] Index size() const { return means[0].size(); }
};

struct Weights {
  double linear;
  double cross;  // squares have the weight 1

  double operator()(Index i, Index j) const {
    if (j == 0) return linear;
    return i == j ? 1 : cross;
  }
};

struct Term {
  Index i;
  Index j;
};

// Of the projection with the coefficients z, in each class.
struct Spread {
  std::array<double, 2> means;
  std::array<double, 2> variances;
};

class Lasso {
 public:
  Lasso(const Classes& classes, Weights weights);

  // The least eta that gives zero.
  [[nodiscard]] double largest_eta() const { return largest_eta_; }

  // Solves from the last solution, until no optimality condition is off by more than tolerance * eta. Gives up, and
  // returns false, past max_terms terms or if it cannot converge.
  bool solve(double eta, double tolerance, Index max_terms, const Runner& runner);

  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  [[nodiscard]] const Vector& coefficients() const { return z_; }
  [[nodiscard]] const Spread& spread() const { return spread_; }
  [[nodiscard]] Index n_nonzero() const { return (z_.array() != 0).count(); }
  [[nodiscard]] Index n_sweeps() const { return n_sweeps_; }

 private:
  [[nodiscard]] double entry(Term a, Term b) const;
  bool admit(double threshold, Index most);
  bool descend(double eta, double tolerance, const Runner& runner);
  void solve_on_support(double eta);
  void refresh();

  const Classes& classes_;
  Weights weights_;
  Matrix gains_;     // q
  Matrix gradient_;  // q - (H + c q q') z, in the lower triangle
  double largest_eta_ = 0;
  double last_eta_ = 0;
  // The working set, its part of H + c q q', its coefficients and its part of the gradient.
  std::vector<Term> terms_;
  Matrix gram_;
  Vector z_;
  Vector descent_;
  Spread spread_{};
  Index n_sweeps_ = 0;
};

}  // namespace loeve::quadro
