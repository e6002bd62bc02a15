#include "likelihood/joint_effects.hpp"

#include "common/linalg.hpp"

namespace loeve::likelihood {
namespace {

// One subject's A' Cov(y)^-1 A and A' Cov(y)^-1 (y - mean).
struct Equations {
  Matrix information;
  Vector score;
};

// Returns L^-1 [A, Z, y - mean] for one marker, where L L' = R.
Matrix whitened(const RowsView& rows, const FittedMarker& marker, Index subject) {
  const Index m = rows.count(subject);
  const Index n_splines = marker.mean.size();
  Matrix design = Matrix::Zero(m, n_splines);
  Vector values(m);
  for (Index j = 0; j < m; ++j) {
    const auto row = rows.fields.row(rows.offsets[subject] + j);
    design.row(j).segment(first_spline(row.data(), n_splines), kRowWidth) = row.segment(1, kRowWidth);
    values[j] = row[kRowFields - 1];
  }
  Matrix covariance = design * marker.remainder * design.transpose();
  covariance.diagonal().array() += marker.noise_variance;
  Matrix columns(m, marker.functions.cols() + marker.components.cols() + 1);
  columns << design * marker.functions, design * marker.components, values - design * marker.mean;
  return inverse_root(covariance).matrix * columns;
}

Equations equations_of(const std::vector<RowsView>& rows, const std::vector<FittedMarker>& markers, Index size,
                       Index subject) {
  const Index rank = markers[0].components.cols();
  Equations out{Matrix::Zero(size, size), Vector::Zero(size)};
  Matrix cross = Matrix::Zero(size, rank);          // H
  Matrix precision = Matrix::Identity(rank, rank);  // C^-1
  Vector precision_mean = Vector::Zero(rank);       // Z' R^-1 (y - mean)
  Index first = 0;
  for (size_t m = 0; m < markers.size(); ++m) {
    const Index q = markers[m].functions.cols();
    if (rows[m].count(subject) > 0) {
      const Matrix columns = whitened(rows[m], markers[m], subject);
      const Matrix products = columns.transpose() * columns;
      out.information.block(first, first, q, q) = products.topLeftCorner(q, q);
      out.score.segment(first, q) = products.topRightCorner(q, 1);
      cross.middleRows(first, q) = products.block(0, q, q, rank);
      precision += products.block(q, q, rank, rank);
      precision_mean += products.block(q, q + rank, rank, 1);
    }
    first += q;
  }
  const Matrix root = inverse_root(precision).matrix;
  const Matrix half = cross * root.transpose();
  out.information -= half * half.transpose();
  out.score -= half * (root * precision_mean);
  return out;
}

void check(const RowsView& rows, const FittedMarker& marker, Index n_subjects, Index rank) {
  const Index n_splines = marker.mean.size();
  rows.check(n_splines);
  require(rows.offsets.size() == n_subjects + 1, "the markers and covariates must list the same subjects");
  require(rank >= 1 && marker.functions.rows() == n_splines && has_shape(marker.components, n_splines, rank) &&
              has_shape(marker.remainder, n_splines, n_splines),
          "the marker's parts have shapes that do not agree");
}

}  // namespace

JointEffectSums& JointEffectSums::operator+=(const JointEffectSums& other) {
  information += other.information;
  score += other.score;
  return *this;
}

JointEffectSums sum_joint_effects(const std::vector<RowsView>& rows, const RowMatrixView& covariates,
                                  const std::vector<FittedMarker>& markers, const Runner& runner) {
  require(!markers.empty() && markers.size() == rows.size(), "each marker needs its rows");
  Index size = 0;
  for (size_t m = 0; m < markers.size(); ++m) {
    check(rows[m], markers[m], covariates.rows(), markers[0].components.cols());
    size += markers[m].functions.cols();
  }
  const Index k = covariates.cols() + 1;
  const auto add = [&](Index begin, Index end, JointEffectSums& sums) {
    Vector x = Vector::Ones(k);
    for (Index i = begin; i < end; ++i) {
      x.tail(k - 1) = covariates.row(i);
      const Equations own = equations_of(rows, markers, size, i);
      for (Index a = 0; a < k; ++a) {
        sums.score.segment(a * size, size) += x[a] * own.score;
        for (Index b = 0; b <= a; ++b)
          sums.information.block(a * size, b * size, size, size) += x[a] * x[b] * own.information;
      }
    }
  };
  const JointEffectSums zero{Matrix::Zero(k * size, k * size), Vector::Zero(k * size)};
  JointEffectSums sums = sum_over_shards(Shards::of(covariates.rows(), 32, 128), runner, zero, add);
  sums.information = sums.information.selfadjointView<Eigen::Lower>().toDenseMatrix();
  return sums;
}

}  // namespace loeve::likelihood
