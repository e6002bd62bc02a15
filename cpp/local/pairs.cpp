#include "local/pairs.hpp"

namespace loeve::local {
namespace {

constexpr Index kMostNodes = 4097;
// Taking the rows' own products away leaves rounding in an empty window: this share of what was taken.
constexpr double kDust = 1e-11;

double pair_weight(Index count, bool by_subject) {
  return by_subject ? 1 / static_cast<double>(count * (count - 1)) : 1;
}

// One of the n_grid x n_grid tables of sums. Those with the two powers exchanged are their transposes.
struct Table {
  // Rows of a subject's vectors.
  Index left;
  Index right;
  Index column;
  Index mirrored_column;
};

// A row's vectors hold kernel * distance^p over the grid, for p up to twice the degree, then the same times its value.
std::vector<Table> tables_for(const Layout& layout, int degree) {
  std::vector<Table> tables;
  for (const bool response : {false, true})
    for (Index t = 0; t < (response ? layout.n_terms : layout.n_design()); ++t) {
      const auto [p, q, unused] = layout.design[t];
      const Index row = response ? 2 * degree + 1 : 0;
      const Index column = response ? layout.n_design() : 0;
      if (p >= q) tables.push_back({row + p, row + q, column + t, column + layout.position({q, p, 0})});
    }
  return tables;
}

// Rows whose windows start at the same node fill the same square of every table, so they are multiplied together.
class PairPass {
 public:
  PairPass(const Curves& curves, Index n_grid, const Kernel& kernel, int degree, const std::vector<Table>& tables)
      : curves_(curves),
        kernel_(kernel),
        tables_(tables),
        degree_(degree),
        n_grid_(n_grid),
        step_(1 / static_cast<double>(n_grid - 1)),
        window_(static_cast<Index>(std::min(2 * kernel.reach() / step_ + 1, static_cast<double>(n_grid)))) {}

  // `sums` stacks the tables. Its last row is the diagonal of what was taken from the first.
  void add(Index begin, Index end, bool by_subject, RowMatrix& sums) {
    const Index n_vectors = 3 * degree_ + 2;
    std::vector<std::vector<std::pair<Index, Index>>> rows_from(n_grid_ - window_ + 1);
    Vector roots = Vector::Zero(end - begin);
    for (Index i = begin; i < end; ++i) {
      if (curves_.count(i) < 2) continue;
      roots[i - begin] = std::sqrt(pair_weight(curves_.count(i), by_subject));
      for (Index j = curves_.begin(i); j < curves_.end(i); ++j)
        rows_from[first_node(curves_.time(j))].emplace_back(i - begin, j);
    }

    const Index stride = padded(n_grid_);
    const Index width = padded(window_);
    RowMatrix subjects = RowMatrix::Zero(end - begin, n_vectors * stride + kPad);
    RowMatrix group = RowMatrix::Zero(kGroup, n_vectors * width + kPad);
    for (Index node = 0; node < static_cast<Index>(rows_from.size()); ++node) {
      const auto& rows = rows_from[node];
      for (size_t first = 0; first < rows.size(); first += kGroup) {
        const auto n = static_cast<Index>(std::min<size_t>(kGroup, rows.size() - first));
        for (Index r = 0; r < n; ++r) {
          const auto [subject, row] = rows[first + r];
          fill(row, node, roots[subject], group.row(r).data(), width);
          for (Index v = 0; v < n_vectors; ++v)
            subjects.row(subject).segment(v * stride + node, window_) += group.row(r).segment(v * width, window_);
        }
        multiply(group, n, width, window_, -1, node, sums);
        for (Index r = 0; r < n; ++r)
          sums.row(sums.rows() - 1).segment(node, window_) += group.row(r).head(window_).cwiseAbs2();
      }
    }
    multiply(subjects, end - begin, stride, n_grid_, 1, 0, sums);
  }

  static constexpr Index kPad = 8;

 private:
  static constexpr Index kGroup = 64;
  static constexpr Index kStrip = 4;
  using Packet = Eigen::Array<double, 4, 1>;

  static Index padded(Index n) { return (n + kStrip - 1) / kStrip * kStrip; }

  [[nodiscard]] Index first_node(double u) const {
    const double position = std::floor((u - kernel_.reach()) / step_) + 1;
    return static_cast<Index>(std::min(static_cast<double>(n_grid_ - window_), std::max(0.0, position)));
  }

  void fill(Index row, Index node, double root, double* vectors, Index width) {
    const auto vector = [&](Index v) { return Eigen::Map<Eigen::ArrayXd>(vectors + v * width, window_); };
    if (nodes_.size() == 0) nodes_ = Eigen::ArrayXd::LinSpaced(n_grid_, 0, 1);
    const auto distance = curves_.time(row) - nodes_.segment(node, window_);
    const auto square = (distance * (1 / kernel_.bandwidth)).square();
    if (kernel_.gaussian) {
      vector(0) = (-0.5 * square).exp() * (root * kernel_(0));
    } else {
      vector(0) = (1 - square).max(0) * (root * kernel_(0));
    }
    for (Index p = 1; p <= 2 * degree_; ++p) vector(p) = vector(p - 1) * distance;
    for (Index p = 0; p <= degree_; ++p) vector(2 * degree_ + 1 + p) = vector(p) * curves_.value(row);
  }

  // Adds sign * left' right, over n rows of `vectors`, to each table's square at (node, node). The vectors' padding is
  // zero and the tables are padded too, so that whole tiles can be added.
  void multiply(const RowMatrix& vectors, Index n, Index width, Index size, double sign, Index node,
                RowMatrix& sums) const {
    for (size_t t = 0; t < tables_.size(); ++t) {
      double* const table = &sums(static_cast<Index>(t) * (n_grid_ + kPad) + node, node);
      const double* const left = vectors.data() + tables_[t].left * width;
      const double* const right = vectors.data() + tables_[t].right * width;
      for (Index a = 0; a < size; a += kStrip) {
        Index b = 0;
        for (; b + 3 * kStrip <= width; b += 3 * kStrip)
          tile<3>(left + a, right + b, vectors.cols(), n, sign, table + a * sums.cols() + b, sums.cols());
        for (; b < width; b += kStrip)
          tile<1>(left + a, right + b, vectors.cols(), n, sign, table + a * sums.cols() + b, sums.cols());
      }
    }
  }

  template <int kPackets>
  static void tile(const double* left, const double* right, Index stride, Index n, double sign, double* out,
                   Index out_stride) {
    std::array<std::array<Packet, kPackets>, kStrip> sum;
    for (auto& row : sum)
      for (auto& entry : row) entry.setZero();
    for (Index r = 0; r < n; ++r, left += stride, right += stride)
      for (Index a = 0; a < kStrip; ++a)
        for (Index b = 0; b < kPackets; ++b) sum[a][b] += left[a] * Eigen::Map<const Packet>(right + b * kStrip);
#pragma GCC unroll 4
    for (Index a = 0; a < kStrip; ++a)
#pragma GCC unroll 4
      for (Index b = 0; b < kPackets; ++b) Eigen::Map<Packet>(out + a * out_stride + b * kStrip) += sign * sum[a][b];
  }

  const Curves& curves_;
  Kernel kernel_;
  const std::vector<Table>& tables_;
  Index degree_;
  Index n_grid_;
  double step_;
  Index window_;
  Eigen::ArrayXd nodes_;
};

// Where a time falls among even nodes.
struct Place {
  Index node;
  double upper_share;

  Place(double u, Index n_nodes) {
    const double position = std::max(0.0, u) * static_cast<double>(n_nodes - 1);
    node = std::min(static_cast<Index>(position), n_nodes - 2);
    upper_share = position - static_cast<double>(node);
  }
};

void check_folds(const Curves& curves, const IndicesView& fold, Index n_folds, Index n_nodes) {
  require(n_nodes >= 2 && n_nodes <= kMostNodes, "the number of nodes is out of range");
  require(n_folds >= 1 && fold.size() == curves.n_subjects() && (fold.array() >= 0 && fold.array() < n_folds).all(),
          "each subject needs a fold");
}

}  // namespace

RowMatrix pair_sums(const Curves& curves, Index n_grid, const Kernel& kernel, int degree, bool by_subject,
                    const Runner& runner) {
  kernel.check();
  require(n_grid >= 2 && n_grid <= kMostNodes, "the grid's size is out of range");
  const Layout layout(2, degree);
  const std::vector<Table> tables = tables_for(layout, degree);
  const Index size = n_grid + PairPass::kPad;
  const RowMatrix zero = RowMatrix::Zero(static_cast<Index>(tables.size()) * size + 1, size);
  const RowMatrix sums =
      sum_over_shards(Shards{curves.n_subjects(), 128}, runner, zero, [&](Index begin, Index end, RowMatrix& part) {
        PairPass(curves, n_grid, kernel, degree, tables).add(begin, end, by_subject, part);
      });

  RowMatrix out(n_grid * n_grid, layout.width());
  const Vector own = sums.row(sums.rows() - 1).cwiseSqrt();
  for (Index a = 0; a < n_grid; ++a)
    for (Index b = 0; b < n_grid; ++b) {
      double* const moments = out.row(a * n_grid + b).data();
      const double kept = sums(a, b) > kDust * own[a] * own[b] ? 1 : 0;
      const double* table = sums.data();
      for (const Table& t : tables) {
        moments[t.mirrored_column] = kept * table[b * size + a];
        moments[t.column] = kept * table[a * size + b];
        table += size * size;
      }
    }
  return out;
}

RowMatrix binned_pair_sums(const Matrix& counts, const Matrix& products, Index n_grid, const Kernel& kernel) {
  kernel.check();
  const Index n_nodes = counts.rows();
  require(n_grid >= 2 && n_grid <= kMostNodes && n_nodes >= 2 && counts.cols() == n_nodes &&
              has_shape(products, n_nodes, n_nodes),
          "the binned sums' shapes do not agree");
  const Matrix distance =
      Vector::LinSpaced(n_nodes, 0, 1).replicate(1, n_grid).rowwise() - Eigen::RowVectorXd::LinSpaced(n_grid, 0, 1);
  std::array<Matrix, 3> weights{distance.unaryExpr(kernel)};
  for (int p = 1; p < 3; ++p) weights[p] = weights[p - 1].cwiseProduct(distance);

  const Layout layout(2, 1);
  const std::array<Matrix, 3> halves{counts * weights[0], counts * weights[1], products * weights[0]};
  RowMatrix out(n_grid * n_grid, layout.width());
  for (const Table& t : tables_for(layout, 1)) {
    const bool response = t.column >= layout.n_design();
    const Matrix table = weights[t.left % 3].transpose() * halves[response ? 2 : t.right];
    out.col(t.mirrored_column) = table.reshaped();
    out.col(t.column) = table.reshaped<Eigen::RowMajor>();
  }
  const double dust = kDust * out.col(0).maxCoeff();
  for (auto row : out.rowwise())
    if (row[0] <= dust) row.setZero();
  return out;
}

RowMatrix bin_pairs(const Curves& curves, const IndicesView& fold, Index n_folds, Index n_nodes, bool by_subject,
                    bool by_lag, const Runner& runner) {
  using Cell = Eigen::Array<double, kChannels, 1>;
  constexpr Index kSubjectsPerPoll = 4096;
  check_folds(curves, fold, n_folds, n_nodes);
  const Index n_cells = by_lag ? n_nodes : packed_size(n_nodes);
  RowMatrix out = RowMatrix::Zero(n_folds * n_cells, kChannels);

  // A subject's shares of 1, y and y^2 at the nodes that it touches, laid out for the pair's two sides.
  struct Node {
    Index index;
    Cell first, second;
  };
  const auto sides = [](Index node, double share, double y) {
    Node sums{node, {}, {}};
    sums.first << share, share * y, share, share * y, share * y * y, share;
    sums.second << share, share, share * y, share * y, share, share * y * y;
    return sums;
  };
  // Each fold has its own cells, so threads take whole folds and need no copies.
  const auto caller = std::this_thread::get_id();
  for_each_shard({n_folds, 1}, runner, [&](Index f, Index) {
    double* const cells = out.row(f * n_cells).data();
    const auto cell = [cells, by_lag](Index a, Index b) {
      return Eigen::Map<Cell>(cells + kChannels * (by_lag ? a - b : packed_index(a, b)));
    };
    std::vector<Node> nodes;
    for (Index i = 0; i < curves.n_subjects(); ++i) {
      if (i % kSubjectsPerPoll == 0 && std::this_thread::get_id() == caller) runner.poll();
      if (fold[i] != f || curves.count(i) < 2) continue;
      const double weight = pair_weight(curves.count(i), by_subject);
      nodes.clear();
      for (Index j = curves.begin(i); j < curves.end(i); ++j) {
        const Place place(curves.time(j), n_nodes);
        const Node lower = sides(place.node, 1 - place.upper_share, curves.value(j));
        const Node upper = sides(place.node + 1, place.upper_share, curves.value(j));
        cell(lower.index, lower.index) -= weight * lower.first * lower.second;
        cell(upper.index, lower.index) -= weight * upper.first * lower.second;
        cell(upper.index, upper.index) -= weight * upper.first * upper.second;
        for (const Node& node : {lower, upper}) {
          if (nodes.empty() || nodes.back().index < node.index) {
            nodes.push_back(node);
            continue;
          }
          const auto back = static_cast<size_t>(nodes.back().index - node.index);
          require(back < nodes.size(), "each subject's times must ascend");
          nodes[nodes.size() - 1 - back].first += node.first;
          nodes[nodes.size() - 1 - back].second += node.second;
        }
      }
      const Node* const start = nodes.data();
      for (const Node* a = start; a != start + nodes.size(); ++a) {
        const Cell first = weight * a->first;
        const Index row = a->index;
        for (const Node* b = start; b <= a; ++b) cell(row, b->index) += first * b->second;
      }
    }
  });
  return out;
}

RowMatrix bin_rows(const Curves& curves, const IndicesView& fold, Index n_folds, Index n_nodes, bool by_subject) {
  check_folds(curves, fold, n_folds, n_nodes);
  RowMatrix out = RowMatrix::Zero(n_folds * n_nodes, 3);
  for (Index i = 0; i < curves.n_subjects(); ++i) {
    const double weight = by_subject ? 1 / static_cast<double>(curves.count(i)) : 1;
    for (Index j = curves.begin(i); j < curves.end(i); ++j) {
      const Place place(curves.time(j), n_nodes);
      const Eigen::Array3d powers(weight, weight * curves.value(j), weight * curves.value(j) * curves.value(j));
      double* const lower = out.row(fold[i] * n_nodes + place.node).data();
      Eigen::Map<Eigen::Array3d>{lower} += (1 - place.upper_share) * powers;
      Eigen::Map<Eigen::Array3d>{lower + 3} += place.upper_share * powers;
    }
  }
  return out;
}

}  // namespace loeve::local
