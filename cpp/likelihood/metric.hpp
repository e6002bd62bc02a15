// The matrix of the components' Newton step, on two levels.
//
// If all subjects had the same times, the information would be a block for each component: its weight times sum(H).
// That is cheap, and good for fine detail. But where subjects are followed briefly it is far too large along some
// smooth functions. So a change d is split into its projection u = U d on the coarse functions, in the metric sum(H),
// and the rest; and for u the blocks give way to the exact average information.
#pragma once

#include <vector>

#include "common/types.hpp"

namespace loeve::likelihood {

class Metric {
 public:
  // `coarse` are places among the coordinates. `exact` runs through them for each component.
  Metric(const Matrix& common, const std::vector<Index>& coarse);

  // What is left of `common` for the rest.
  [[nodiscard]] const Matrix& fine_part() const { return fine_part_; }

  // Component k's block is weights[k] * common + added[k] + diag(prior.col(k)).
  void factor(const Vector& weights, const std::vector<Matrix>& added, const Matrix& prior, const Matrix& exact);

  // These take and give a column for each component, but for u, which is one vector.
  [[nodiscard]] Matrix solve(const Matrix& gradient) const;
  [[nodiscard]] Vector coarse_part(const Matrix& change) const;
  [[nodiscard]] Matrix from_coarse(const Vector& gradient) const;  // a gradient by u, as one by d
  [[nodiscard]] const Matrix& coarse_covariance() const { return coarse_covariance_; }
  [[nodiscard]] Matrix variances() const;
  [[nodiscard]] Matrix covariance(Index component) const;

 private:
  // Under the blocks alone.
  struct Block {
    Matrix covariance;         // V
    Matrix coarse_covariance;  // U V U'
    Matrix coarse_precision;
    Matrix regression;  // of d on u
  };

  [[nodiscard]] Matrix correction(Index component) const;

  Matrix common_;
  Matrix coarse_common_;
  Matrix projection_;  // U
  Matrix fine_part_;
  std::vector<Block> blocks_;
  Matrix coarse_covariance_;
};

}  // namespace loeve::likelihood
