// The gradient and the information of the effects of covariates that change from row to row. Such a covariate x acts
// through the functions x(t) F(t), which differ between subjects. Its effect comes after the subjects' own covariates'.
#pragma once

#include "likelihood/information.hpp"

namespace loeve::likelihood {

class ChangingSums {
 public:
  ChangingSums(const fpca::Observed& observed, const PassInput& input, Sums& sums);

  // `known` has each lane's x as a row.
  void add(const fpca::Batch& batch, const Matrix& known);
  void finish();

 private:
  void add_scores(const fpca::Batch& batch, Index marker, Index first_spline);
  LaneView whitened_functions(const fpca::Batch& batch, Index marker);

  const fpca::Observed& observed_;
  const PassInput& input_;
  Sums& sums_;
  Index n_constant_;  // the mean, and the subjects' own covariates
  Index n_changing_;
  Index n_functions_;  // of all the markers
  // X has F, and then x F for each of these covariates.
  std::array<LaneBuffer, 3> buffers_;
  ProductSum products_;  // X' P X without the rows of F, and the constant covariates
};

}  // namespace loeve::likelihood
