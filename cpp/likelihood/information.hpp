// The sums that need each subject's own H: the average information (Gilmour, Thompson and Cullis 1995).
//
// For two parameters that change V by K and K~, that is (K alpha)' P (K~ alpha) / 2. The parameters are each
// component's coefficients along the coarse functions F, and then the variances. For the coefficient of component k
// along F_j, K alpha = F_j z_k + Z_k a_j, with z = Z' alpha and a = F' alpha. The means' information is sum(x x' (x) F'
// P F).
#pragma once

#include "fpca/batch.hpp"
#include "likelihood/sums.hpp"

namespace loeve::likelihood {

// The sum over subjects of left right', taken many at a time as a matrix product.
class ProductSum {
 public:
  ProductSum(Index n_left, Index n_right);

  // The batch's entries. Every one must be set before `next`.
  auto left(Index entry) { return left_.block<kLanes, 1>(filled_, entry).array(); }
  auto right(Index entry) { return right_.block<kLanes, 1>(filled_, entry).array(); }
  void next();
  const Matrix& total();

 private:
  Matrix left_;
  Matrix right_;
  Matrix total_;
  Index filled_ = 0;
};

class InformationSums {
 public:
  InformationSums(const PassInput& input, Sums& sums);

  // `known` has each lane's x as a row.
  void add(const fpca::Batch& batch, const Matrix& known, bool is_sampled);
  void finish();

 private:
  void add_variances(const fpca::Batch& batch, Index marker, LaneView pushed);
  LaneView columns_of(const fpca::Batch& batch, Index marker);
  void find_products(const fpca::Batch& batch);
  void add_scores(const fpca::Batch& batch);
  void add_components(const fpca::Batch& batch);
  void add_known(const fpca::Batch& batch, const Matrix& known);

  const PassInput& input_;
  Sums& sums_;
  Index rank_;
  std::vector<Index> first_functions_;  // of each marker, and then their number
  Index n_variances_;
  std::vector<Index> coarse_;  // places among the functions
  Index n_coarse_;
  bool has_functions_ = false;  // whether `whitened_` has those of the batch's design

  // X has the functions, and then K alpha for each variance.
  std::array<LaneBuffer, 6> buffers_;
  std::vector<LaneBuffer> whitened_;  // each marker's L^-1 X
  LaneView products_{};               // X' P X
  LaneView with_errors_{};            // X' alpha
  LaneView with_components_{};        // X' P Z
  LaneView revealed_{};               // Z' P Z
  LaneView totals_{};                 // of the variances' own products

  ProductSum scores_by_functions_;  // z z' and F' P F
  ProductSum revealed_by_errors_;   // Z' P Z and a a'
  ProductSum crossed_;              // z a' and Z' P F
  ProductSum scores_by_variances_;  // z and F' P K alpha
  ProductSum errors_by_variances_;  // a and Z' P K alpha
  ProductSum known_by_functions_;   // x x' and F' P F
};

}  // namespace loeve::likelihood
