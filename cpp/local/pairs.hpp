// Kernel sums over the ordered pairs of each subject's rows, at (s, t) = (first time, second time), with the product
// of the two values as the response. None of them loops over pairs: a subject's pairs are the outer product of its
// rows' sums, less each row with itself.
#pragma once

#include "common/shards.hpp"
#include "curves/curves.hpp"
#include "local/moments.hpp"

namespace loeve::local {

// Exact moments at n_grid x n_grid even points of the unit square, by rows. `by_subject` gives each subject, and not
// each pair, the same weight.
RowMatrix pair_sums(const Curves& curves, Index n_grid, const Kernel& kernel, int degree, bool by_subject,
                    const Runner& runner);

// Local linear moments on such a grid from symmetric matrices of the pairs' weights and responses at even nodes.
RowMatrix binned_pair_sums(const Matrix& counts, const Matrix& products, Index n_grid, const Kernel& kernel);

// What is binned of each pair whose rows lie at nodes a >= b and have the values y and z.
enum Channel : std::uint8_t { kOne, kY, kZ, kYZ, kYY, kZZ, kChannels };

// Linear binning of the pairs onto n_nodes even nodes of [0, 1]. The result has the channels as columns, and for each
// fold in turn a row for each packed (a, b) or, if `by_lag`, for each a - b.
RowMatrix bin_pairs(const Curves& curves, const IndicesView& fold, Index n_folds, Index n_nodes, bool by_subject,
                    bool by_lag, const Runner& runner);

// Linear binning of the rows: for each fold in turn, each node's shares of 1, y and y^2.
RowMatrix bin_rows(const Curves& curves, const IndicesView& fold, Index n_folds, Index n_nodes, bool by_subject);

}  // namespace loeve::local
