// Rows that follow an ARIMA model, in time that is linear in their number.
#pragma once

#include "common/shards.hpp"

namespace loeve::pls {

// After `differences` differences, z_t = sum ar_j z_(t-j) + e_t + sum ma_j e_(t-j), with e of unit variance.
struct Arima {
  Vector ar;
  int differences;
  Vector ma;
};

// The partial autocorrelations of an AR model. It is stationary if all lie strictly between -1 and 1.
Vector partial_autocorrelations(Vector ar);

// Replaces each column by its exact standardised innovations. The filter restarts at each offset, and the rows that
// differencing uses up become zero.
void whiten(Eigen::Ref<RowMatrix> rows, const IndicesView& offsets, const Arima& model, const Runner& runner);

// The expectation of the next rows of one run.
RowMatrix forecast(const RowMatrixView& history, Index n_ahead, const Arima& model);

struct Autoregression {
  Vector ar;
  double variance_left;  // as a share
};

// One AR model for all the columns and runs, by Burg's method, with the order up to `most` that minimises BIC.
Autoregression fit_autoregression(Matrix columns, const IndicesView& offsets, Index most);

}  // namespace loeve::pls
