#include <bitset>
#include <numeric>
#include <vector>

#include "robust/moments.hpp"

namespace loeve::robust {
namespace {

using Word = std::uint64_t;
constexpr Index kWordBits = 64;
// Comparing 64 pairs of rows at a time beats sorting up to about this many rows.
constexpr Index kMostRowsForBits = 4000;

Index ones(Word word) { return static_cast<Index>(std::bitset<kWordBits>(word).count()); }

// The order of some pairs of rows in one column, a bit for each pair.
struct Orderings {
  std::vector<Word> rises, differs;
  Index n_differing = 0;
};

Orderings compare_rows(const double* column, Index first, Index end) {
  Orderings out;
  for (Index i = first; i < end; ++i)
    for (Index start = 0; start < i; start += kWordBits) {
      Word rises = 0;
      Word differs = 0;
      for (Word bit = 0; bit < static_cast<Word>(std::min(kWordBits, i - start)); ++bit) {
        rises |= static_cast<Word>(column[i] > column[start + bit]) << bit;
        differs |= static_cast<Word>(column[i] != column[start + bit]) << bit;
      }
      out.rises.push_back(rises);
      out.differs.push_back(differs);
      out.n_differing += ones(differs);
    }
  return out;
}

// Concordant less discordant pairs, in the lower triangle. The rows come in blocks whose bits fit in the cache.
Matrix score_by_bits(const Matrix& x, const Runner& runner) {
  constexpr Index kWordsPerBlock = 512;
  const Index d = x.cols();
  Matrix score = Matrix::Zero(d, d);
  std::vector<Orderings> columns(d);
  for (Index first = 0, end = 0; first < x.rows(); first = end) {
    for (Index words = 0; end < x.rows() && words < kWordsPerBlock; ++end) words += (end + kWordBits - 1) / kWordBits;
    const Index n_pairs = packed_size(end - 1) - packed_size(first - 1);
    for_each_shard({d, 64}, runner, [&](Index begin, Index stop) {
      for (Index a = begin; a < stop; ++a) columns[a] = compare_rows(x.col(a).data(), first, end);
    });
    for_each_shard({d, 32}, runner, [&](Index begin, Index stop) {
      for (Index a = begin; a < d; ++a)
        for (Index b = begin; b < std::min(stop, a + 1); ++b) {
          const Orderings& left = columns[a];
          const Orderings& right = columns[b];
          Index compared = n_pairs;
          Index opposed = 0;
          if (left.n_differing == n_pairs && right.n_differing == n_pairs) {
#pragma GCC unroll 4
            for (size_t w = 0; w < left.rises.size(); ++w) opposed += ones(left.rises[w] ^ right.rises[w]);
          } else {
            compared = 0;
            for (size_t w = 0; w < left.rises.size(); ++w) {
              const Word both = left.differs[w] & right.differs[w];
              compared += ones(both);
              opposed += ones((left.rises[w] ^ right.rises[w]) & both);
            }
          }
          score(a, b) += static_cast<double>(compared - 2 * opposed);
        }
    });
  }
  return score;
}

// The same in O(n log n) a pair of columns: go up one column, counting the other's earlier ranks in a Fenwick tree.
Matrix score_by_ranks(const Matrix& x, const Runner& runner) {
  const auto n = static_cast<size_t>(x.rows());
  const Index d = x.cols();
  std::vector<std::vector<std::uint32_t>> orders(d);
  std::vector<std::vector<std::uint32_t>> ranks(d);
  for_each_shard({d, 1}, runner, [&](Index a, Index) {
    auto& order = orders[a];
    order.resize(n);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](Index i, Index j) { return x(i, a) < x(j, a); });
    ranks[a].assign(n, 0);
    for (size_t i = 1; i < n; ++i)
      ranks[a][order[i]] = ranks[a][order[i - 1]] + (x(order[i], a) > x(order[i - 1], a) ? 1 : 0);
  });

  Matrix score = Matrix::Zero(d, d);
  for_each_shard({d * d, 1}, runner, [&](Index pair, Index) {
    const Index a = pair / d;
    const Index b = pair % d;
    if (b > a) return;
    const auto& order = orders[a];
    const auto& own = ranks[a];
    const auto& other = ranks[b];
    std::vector<std::uint32_t> tree(n + 1);
    std::vector<std::uint32_t> equal(n);
    double total = 0;
    for (size_t first = 0, end = 0; first < n; first = end) {
      for (; end < n && own[order[end]] == own[order[first]]; ++end) {
        const std::uint32_t rank = other[order[end]];
        size_t below = 0;
        for (size_t node = rank; node > 0; node &= node - 1) below += tree[node];
        total += static_cast<double>(below) - static_cast<double>(first - below - equal[rank]);
      }
      for (size_t i = first; i < end; ++i) {
        ++equal[other[order[i]]];
        for (size_t node = other[order[i]] + 1; node <= n; node += node & (~node + 1)) ++tree[node];
      }
    }
    score(a, b) = total;
  });
  return score;
}

}  // namespace

Matrix kendall_tau(const Matrix& x, const Runner& runner) {
  require(x.allFinite() && x.rows() < std::numeric_limits<std::int32_t>::max(), "the sample is too long or not finite");
  const Matrix score =
      (x.rows() <= kMostRowsForBits ? score_by_bits : score_by_ranks)(x, runner).selfadjointView<Eigen::Lower>();
  // A column's score with itself counts its pairs that are not tied.
  const Vector scale = score.diagonal().cwiseMax(1).cwiseSqrt().cwiseInverse();
  Matrix tau = score.cwiseProduct(scale * scale.transpose());
  tau.diagonal().setOnes();
  return tau;
}

}  // namespace loeve::robust
