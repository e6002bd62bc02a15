#include "likelihood/start.hpp"

#include "common/linalg.hpp"

namespace loeve::likelihood {
namespace {

// On the standardised scale, less variance than this is rounding.
constexpr double kLeastVariance = 1e-12;

struct RoughMean {
  Vector coefficients;
  double squares;
};

RoughMean rough_mean(const Matrix& products, const Basis& basis, double n_rows) {
  constexpr double kLightPenalty = 1e-8;
  const Index q = basis.size();
  const Matrix normal = basis.functions.transpose() * products.topLeftCorner(q, q) * basis.functions;
  const Vector target = basis.functions.transpose() * products.col(q).head(q);
  const Vector ridge = kLightPenalty * n_rows * (basis.curvature.array() + 1);
  const Vector fit = solve_positive(normal + Matrix(ridge.asDiagonal()), target);
  return {fit, products(q, q) - 2 * fit.dot(target) + fit.dot(normal * fit)};
}

}  // namespace

StartSums& StartSums::operator+=(const StartSums& other) {
  all += other.all;
  between += other.between;
  return *this;
}

StartSums sum_start(const RowsView& rows, Index n_splines, const Runner& runner) {
  rows.check(n_splines);
  const Index q = n_splines;
  const auto add = [&](Index begin, Index end, StartSums& sums) {
    Matrix totals = Matrix::Zero(q + 1, end - begin);
    for (Index i = begin; i < end; ++i) {
      auto total = totals.col(i - begin);
      double count = 0;
      for (Index j = rows.offsets[i]; j < rows.offsets[i + 1]; ++j) {
        const double* row = rows.fields.row(j).data();
        const Index first = first_spline(row, q);
        const Eigen::Map<const Eigen::Vector4d> x(row + 1);
        const double y = row[kRowFields - 1];
        sums.all.block<kRowWidth, kRowWidth>(first, first) += x * x.transpose();
        sums.all.block<kRowWidth, 1>(first, q) += y * x;
        sums.all(q, q) += y * y;
        // Splines add up to one, so this is the column of ones, rotated as the rows may have been.
        const double one = x.sum();
        total.segment<kRowWidth>(first) += one * x;
        total[q] += one * y;
        count += one * one;
      }
      if (count > 0) total /= std::sqrt(count);
    }
    sums.between.noalias() += totals * totals.transpose();
  };
  const StartSums zero{Matrix::Zero(q + 1, q + 1), Matrix::Zero(q + 1, q + 1)};
  StartSums sums = sum_over_shards(Shards::of(rows.offsets.size() - 1, 256, 1024), runner, zero, add);
  sums.all(q, q) += rows.leftover_squares;
  sums.all.row(q).head(q) = sums.all.col(q).head(q).transpose();
  return sums;
}

Model starting_model(const Basis& basis, const Census& census, const StartSums& sums, Index n_known) {
  const Index q = basis.size();
  require(has_shape(sums.all, q + 1, q + 1) && has_shape(sums.between, q + 1, q + 1), "the sums are for another basis");
  const double n_rows = census.n_rows();
  RoughMean mean = rough_mean(sums.all, basis, n_rows);
  const double total = std::max(mean.squares / n_rows, kLeastVariance);

  // Where subjects' levels dwarf all else, start from the variation within subjects, or the small components die.
  double scale = total;
  const double n_within = n_rows - census.n_subjects;
  if (n_within > static_cast<double>(q)) {
    const RoughMean shape = rough_mean(sums.all - sums.between, basis, n_rows);
    const double within = 4 * shape.squares / n_within;
    if (within < total) {
      scale = std::max(within, kLeastVariance);
      const Vector column_sums = sums.all.topRows(q).colwise().sum();
      mean = shape;
      mean.coefficients[0] += (column_sums[q] - column_sums.head(q).dot(basis.functions * shape.coefficients)) / n_rows;
    }
  }

  const Index n_shapes = basis.shapes.cols();
  Vector variances = Vector::Constant(n_shapes + 1, 0.02 * scale / static_cast<double>(n_shapes));
  variances[0] = 0.1 * scale;
  Matrix theta = Matrix::Zero(n_known, q);
  theta.row(0) = mean.coefficients;
  // The sizes of the mean and the effects are left all but free.
  return {n_known,
          theta,
          Matrix::Zero(theta.size(), theta.size()),
          variances,
          Vector::Constant(n_known, 1e-6),
          Vector::Constant(n_known, 1e-4),
          total,
          scale};
}

Matrix starting_components(const Model& model, Index rank, Index marker, Index n_markers) {
  Matrix out = Matrix::Zero(model.theta.cols(), rank);
  for (Index j = 0, column = marker; column < rank; ++j, column += n_markers)
    out(j, column) = j == 0 ? std::sqrt(model.total_scale) : std::sqrt(model.within_scale) / static_cast<double>(j + 1);
  return out;
}

}  // namespace loeve::likelihood
