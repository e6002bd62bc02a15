#pragma once

#include "common/shards.hpp"

namespace loeve::robust {

// Catoni's M-estimate of each column's mean. `confidence` is the logarithm of the inverse of the chance that it misses.
Vector catoni_means(const Matrix& x, double confidence, const Runner& runner);

// Kendall's tau-b between all columns; 0 beside a constant one.
Matrix kendall_tau(const Matrix& x, const Runner& runner);

}  // namespace loeve::robust
