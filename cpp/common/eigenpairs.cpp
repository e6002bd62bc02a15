// The implicit QL method. Eigen's solver passes over two whole columns for each rotation; this one keeps a column in
// registers through a sweep of them.
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "common/linalg.hpp"

namespace loeve {
namespace {

constexpr Index kRowsAtOnce = 32;

// Applies rotations last - 1 down to first, each to its own column and the next.
void rotate_columns(Matrix& vectors, const Vector& cosines, const Vector& sines, Index first, Index last) {
  using Strip = Eigen::Array<double, kRowsAtOnce, 1>;
  for (Index row = 0; row < vectors.rows(); row += kRowsAtOnce) {
    Strip carried = Eigen::Map<Strip>(&vectors(row, last));
    for (Index i = last - 1; i >= first; --i) {
      const Strip own = Eigen::Map<Strip>(&vectors(row, i));
      Eigen::Map<Strip>(&vectors(row, i + 1)) = sines[i] * own + cosines[i] * carried;
      carried = cosines[i] * own - sines[i] * carried;
    }
    Eigen::Map<Strip>(&vectors(row, first)) = carried;
  }
}

// For a tridiagonal matrix of norm about 1. The last of `off` is spare.
void diagonalise(Vector& diagonal, Vector& off, Matrix& vectors) {
  constexpr double kRounding = std::numeric_limits<double>::epsilon();
  constexpr int kMostSweeps = 100;  // for one eigenvalue, which usually takes two
  const Index n = diagonal.size();
  const auto splits = [&](Index i) {
    return std::abs(off[i]) <= kRounding * (std::abs(diagonal[i]) + std::abs(diagonal[i + 1]) + kRounding);
  };
  Vector cosines(n);
  Vector sines(n);
  for (Index first = 0; first < n; ++first)
    for (int sweep = 0;; ++sweep) {
      Index last = first;
      while (last + 1 < n && !splits(last)) ++last;
      if (last == first) break;
      require(sweep < kMostSweeps, "an eigendecomposition did not converge");
      // Wilkinson's shift.
      const double gap = (diagonal[first + 1] - diagonal[first]) / (2 * off[first]);
      double pivot =
          diagonal[last] - diagonal[first] + off[first] / (gap + std::copysign(std::sqrt(gap * gap + 1), gap));
      double cosine = 1;
      double sine = 1;
      double moved = 0;
      Index i = last - 1;
      for (; i >= first; --i) {
        const double bulge = sine * off[i];
        const double kept = cosine * off[i];
        const double length = off[i + 1] = std::sqrt(bulge * bulge + pivot * pivot);
        if (length < kRounding * kRounding * kRounding) break;  // the matrix has split here
        sines[i] = sine = bulge / length;
        cosines[i] = cosine = pivot / length;
        const double below = diagonal[i + 1] - moved;
        const double rotated = (diagonal[i] - below) * sine + 2 * cosine * kept;
        moved = sine * rotated;
        diagonal[i + 1] = below + moved;
        pivot = cosine * rotated - kept;
      }
      diagonal[i + 1] -= moved;
      if (i < first) off[first] = pivot;
      off[last] = 0;
      rotate_columns(vectors, cosines, sines, i + 1, last);
    }
}

}  // namespace

Eigenpairs symmetric_eigen(const Matrix& a) {
  require(a.rows() == a.cols() && a.allFinite(), "an eigendecomposition needs a finite square matrix");
  const Index n = a.rows();
  if (n == 0) return {};
  const Matrix lower = a.triangularView<Eigen::Lower>();
  const double scale = std::max(lower.cwiseAbs().maxCoeff(), std::numeric_limits<double>::min());
  const Eigen::Tridiagonalization<Matrix> reduced(lower / scale);
  // QL keeps small eigenvalues' digits if the large entries come last, and the reduction leaves them first.
  Vector diagonal = reduced.diagonal().reverse();
  Vector off = Vector::Zero(n);
  off.head(n - 1) = reduced.subDiagonal().reverse();
  Matrix vectors = Matrix::Zero((n + kRowsAtOnce - 1) / kRowsAtOnce * kRowsAtOnce, n);
  vectors.topRows(n) = Matrix(reduced.matrixQ()).rowwise().reverse();
  diagonalise(diagonal, off, vectors);

  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index i, Index j) { return diagonal[i] > diagonal[j]; });
  return {scale * diagonal(order), vectors(Eigen::seqN(0, n), order)};
}

}  // namespace loeve
