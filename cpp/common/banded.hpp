#pragma once

#include <optional>

#include "common/shards.hpp"

namespace loeve {

// The Cholesky factor L of a positive definite band matrix. Bands are in LAPACK's lower layout: band(h, j) is
// entry (j + h, j). Each operation works in place on a matrix with one row for each row of L.
class BandCholesky {
 public:
  // Empty if the matrix is not positive definite.
  static std::optional<BandCholesky> of(Matrix band, const Runner& runner = {});
  explicit BandCholesky(Matrix factor) : factor_(std::move(factor)) {
    require(factor_.rows() >= 1, "a band needs its diagonal");
  }

  void solve_lower(Eigen::Ref<RowMatrix> x) const;     // L^-1 x
  void solve_upper(Eigen::Ref<RowMatrix> x) const;     // L^-T x
  void multiply_lower(Eigen::Ref<RowMatrix> x) const;  // L x
  void multiply_upper(Eigen::Ref<RowMatrix> x) const;  // L' x
  [[nodiscard]] const Matrix& band() const { return factor_; }

 private:
  [[nodiscard]] Index reach(Index j) const { return std::min(factor_.rows(), factor_.cols() - j); }

  Matrix factor_;
};

}  // namespace loeve
