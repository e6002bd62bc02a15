// Microaggregation of binned sums: neighbouring nodes are pooled until each pool holds several subjects.
//
// Each subject has one of 64 bits, and a node's mark is the union of its subjects' bits. The bits in a union of marks
// never outnumber its subjects, and marks merge exactly across blocks.
#pragma once

#include "curves/curves.hpp"

namespace loeve::local {

// For each of n_nodes even nodes of [0, 1], the mark of the subjects with a row nearest to it.
Indices mark_rows(const Curves& curves, const IndicesView& bit, Index n_nodes);

// The same for the pairs of each subject's rows, at each packed (a, b).
Indices mark_pairs(const Curves& curves, const IndicesView& bit, Index n_nodes);

// Each node's pool, by Mondrian partitioning (LeFevre, DeWitt and Ramakrishnan 2006): a pool is cut along one
// coordinate, where that explains most of the positions' weighted variance, for as long as both sides keep
// `fewest` subjects. The result is empty if all the nodes together have fewer.
Indices pool_nodes(const RowMatrixView& positions, const VectorView& weights, const IndicesView& marks, Index fewest);

}  // namespace loeve::local
