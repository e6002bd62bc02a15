#include "local/pooling.hpp"

#include <bitset>
#include <cmath>
#include <numeric>
#include <vector>

namespace loeve::local {
namespace {

constexpr Index kBits = 64;
using Mark = std::bitset<kBits>;
using Nodes = std::vector<Index>;

Mark as_mark(std::int64_t stored) { return {static_cast<std::uint64_t>(stored)}; }

void add_bit(std::int64_t& stored, Index bit) {
  stored = static_cast<std::int64_t>(as_mark(stored).set(static_cast<size_t>(bit)).to_ullong());
}

void check(const Curves& curves, const IndicesView& bit, Index n_nodes) {
  require(n_nodes >= 2 && bit.size() == curves.n_subjects(), "there must be two nodes, and a bit for each subject");
  require((bit.array() >= 0 && bit.array() < kBits).all(), "a bit is out of range");
}

Index nearest_node(double u, Index n_nodes) {
  require(u >= 0 && u <= 1, "times must be finite");
  return std::lround(u * static_cast<double>(n_nodes - 1));
}

struct Cut {
  Index coordinate = -1;
  double after = 0;  // the last position on the near side
  double explained = 0;
};

class Partition {
 public:
  Partition(const RowMatrixView& positions, const VectorView& weights, const IndicesView& marks, Index fewest)
      : positions_(positions), weights_(weights), marks_(marks), fewest_(fewest) {}

  [[nodiscard]] bool is_enough(const Mark& mark) const { return static_cast<Index>(mark.count()) >= fewest_; }

  // Reorders the nodes.
  Cut best_cut(Nodes& nodes) const {
    Cut best;
    for (Index coordinate = 0; coordinate < positions_.cols(); ++coordinate) {
      const auto x = positions_.col(coordinate);
      std::sort(nodes.begin(), nodes.end(), [&](Index i, Index j) { return x[i] < x[j] || (x[i] == x[j] && i < j); });

      // Entry k is of the nodes from k on.
      std::vector<Side> far(nodes.size() + 1);
      for (size_t k = nodes.size(); k-- > 0;) far[k] = with(far[k + 1], nodes[k], coordinate);

      Side near;
      for (size_t k = 1; k < nodes.size(); ++k) {
        near = with(near, nodes[k - 1], coordinate);
        if (x[nodes[k - 1]] == x[nodes[k]] || !is_enough(near.mark) || !is_enough(far[k].mark)) continue;
        // The sum of squares between the sides: w1 w2 / (w1 + w2) (mean1 - mean2)^2.
        const double gap = near.total / near.weight - far[k].total / far[k].weight;
        const double explained = near.weight * far[k].weight / far[0].weight * gap * gap;
        if (explained > best.explained) best = {coordinate, x[nodes[k - 1]], explained};
      }
    }
    return best;
  }

 private:
  struct Side {
    Mark mark;
    double weight = 0;
    double total = 0;  // of the weighted positions
  };

  [[nodiscard]] Side with(const Side& side, Index node, Index coordinate) const {
    const double weight = weights_[node];
    return {side.mark | as_mark(marks_[node]), side.weight + weight,
            side.total + weight * positions_(node, coordinate)};
  }

  const RowMatrixView& positions_;
  const VectorView& weights_;
  const IndicesView& marks_;
  Index fewest_;
};

}  // namespace

Indices mark_rows(const Curves& curves, const IndicesView& bit, Index n_nodes) {
  check(curves, bit, n_nodes);
  Indices marks = Indices::Zero(n_nodes);
  for (Index i = 0; i < curves.n_subjects(); ++i)
    for (Index row = curves.begin(i); row < curves.end(i); ++row)
      add_bit(marks[nearest_node(curves.time(row), n_nodes)], bit[i]);
  return marks;
}

Indices mark_pairs(const Curves& curves, const IndicesView& bit, Index n_nodes) {
  check(curves, bit, n_nodes);
  Indices marks = Indices::Zero(packed_size(n_nodes));
  Nodes earlier;  // distinct and ascending
  for (Index i = 0; i < curves.n_subjects(); ++i) {
    earlier.clear();
    for (Index row = curves.begin(i); row < curves.end(i); ++row) {
      const Index a = nearest_node(curves.time(row), n_nodes);
      if (!earlier.empty() && a <= earlier.back()) {
        add_bit(marks[packed_index(a, a)], bit[i]);
        continue;
      }
      for (const Index b : earlier) add_bit(marks[packed_index(a, b)], bit[i]);
      earlier.push_back(a);
    }
  }
  return marks;
}

Indices pool_nodes(const RowMatrixView& positions, const VectorView& weights, const IndicesView& marks, Index fewest) {
  const Index n = positions.rows();
  require(weights.size() == n && marks.size() == n && fewest >= 1, "each node needs a weight and a mark");
  require(positions.allFinite() && (weights.array() > 0).all(), "positions must be finite and weights positive");
  const Partition partition(positions, weights, marks, fewest);
  Mark all;
  for (const std::int64_t mark : marks) all |= as_mark(mark);
  if (!partition.is_enough(all)) return {};

  Indices pool(n);
  Index n_pools = 0;
  std::vector<Nodes> open{Nodes(static_cast<size_t>(n))};
  std::iota(open[0].begin(), open[0].end(), 0);
  while (!open.empty()) {
    Nodes nodes = std::move(open.back());
    open.pop_back();
    const Cut cut = partition.best_cut(nodes);
    if (cut.coordinate < 0) {
      for (const Index node : nodes) pool[node] = n_pools;
      ++n_pools;
      continue;
    }
    const auto is_near = [&](Index node) { return positions(node, cut.coordinate) <= cut.after; };
    const auto middle = std::partition(nodes.begin(), nodes.end(), is_near);
    open.emplace_back(middle, nodes.end());
    open.emplace_back(nodes.begin(), middle);
  }
  return pool;
}

}  // namespace loeve::local
