#pragma once

#include "likelihood/iterate.hpp"

namespace loeve::likelihood {

// What a converged model has missed of one marker, by score tests from one more pass.
struct ScoreTests {
  bool needs_finer_basis;
  bool missed_a_component;
  Matrix candidates;  // for further components, as columns, the most promising first
};

// `finer` must contain the basis's splines; it may be the same.
ScoreTests score_tests(const Model& model, const Basis& basis, Index marker, const Spline& finer, const Data& data);

}  // namespace loeve::likelihood
