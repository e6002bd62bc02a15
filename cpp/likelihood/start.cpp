#include "likelihood/start.hpp"

#include "common/linalg.hpp"

namespace loeve::likelihood {
namespace {

// On the standardised scale, less variance than this is rounding.
constexpr double kLeastVariance = 1e-12;
// The rough effects may use up this share of the rows.
constexpr double kCoefficientsPerRow = 0.1;

// Products of [the mean's functions, each effect's first `width`, y] with itself.
Matrix in_functions(const Matrix& products, const Basis& basis, Index n_known, Index width) {
  const Index q = basis.size();
  Matrix map = Matrix::Zero(products.rows(), q + (n_known - 1) * width + 1);
  map.topLeftCorner(q, q) = basis.functions;
  for (Index a = 1; a < n_known; ++a) map.block(a * q, q + (a - 1) * width, q, width) = basis.functions.leftCols(width);
  map(map.rows() - 1, map.cols() - 1) = 1;
  return map.transpose() * products * map;
}

struct RoughFit {
  Vector coefficients;
  double squares;
};

RoughFit rough_fit(const Matrix& products, const Vector& curvature, double n_rows) {
  constexpr double kLightPenalty = 1e-8;
  const Index q = curvature.size();
  const Matrix normal = products.topLeftCorner(q, q);
  const Vector target = products.col(q).head(q);
  const Vector ridge = kLightPenalty * n_rows * (curvature.array() + 1);
  const Vector fit = solve_positive(normal + Matrix(ridge.asDiagonal()), target);
  return {fit, products(q, q) - 2 * fit.dot(target) + fit.dot(normal * fit)};
}

}  // namespace

StartSums& StartSums::operator+=(const StartSums& other) {
  all += other.all;
  between += other.between;
  return *this;
}

StartSums sum_start(const RowsView& rows, const RowMatrixView& covariates, Index n_splines, const Runner& runner) {
  rows.check(n_splines);
  require(rows.offsets.size() == covariates.rows() + 1, "the rows and covariates must list the same subjects");
  const Index q = n_splines;
  const Index k = covariates.cols() + 1;
  const Index last = k * q;
  const auto add = [&](Index begin, Index end, StartSums& sums) {
    Matrix totals = Matrix::Zero(last + 1, end - begin);
    Vector known = Vector::Ones(k);
    for (Index i = begin; i < end; ++i) {
      known.tail(k - 1) = covariates.row(i);
      auto total = totals.col(i - begin);
      double count = 0;
      for (Index j = rows.offsets[i]; j < rows.offsets[i + 1]; ++j) {
        const double* row = rows.fields.row(j).data();
        const Index first = first_spline(row, q);
        const Eigen::Map<const Eigen::Vector4d> x(row + 1);
        const double y = row[kRowFields - 1];
        // Splines add up to one, so this is the column of ones, rotated as the rows may have been.
        const double one = x.sum();
        for (Index a = 0; a < k; ++a) {
          for (Index b = a; b < k; ++b)
            sums.all.block<kRowWidth, kRowWidth>(a * q + first, b * q + first) +=
                known[a] * known[b] * x * x.transpose();
          sums.all.block<kRowWidth, 1>(a * q + first, last) += known[a] * y * x;
          total.segment<kRowWidth>(a * q + first) += known[a] * one * x;
        }
        sums.all(last, last) += y * y;
        total[last] += one * y;
        count += one * one;
      }
      if (count > 0) total /= std::sqrt(count);
    }
    sums.between.noalias() += totals * totals.transpose();
  };
  const StartSums zero{Matrix::Zero(last + 1, last + 1), Matrix::Zero(last + 1, last + 1)};
  StartSums sums = sum_over_shards(Shards::of(covariates.rows(), 256, 1024), runner, zero, add);
  sums.all(last, last) += rows.leftover_squares;
  sums.all = sums.all.selfadjointView<Eigen::Upper>();
  return sums;
}

Model starting_model(const Basis& basis, const VisitTimes& times, const StartSums& sums, Index n_known) {
  const Index q = basis.size();
  const Index size = n_known * q + 1;
  require(has_shape(sums.all, size, size) && has_shape(sums.between, size, size), "the sums are for another basis");
  const double n_rows = times.n_rows();
  const auto width = static_cast<Index>(
      std::clamp(kCoefficientsPerRow * n_rows / static_cast<double>(n_known), 1.0, static_cast<double>(q)));
  const Index n_coefficients = q + (n_known - 1) * width;
  Vector curvature(n_coefficients);
  curvature << basis.curvature, basis.curvature.head(width).replicate(n_known - 1, 1);
  const Matrix all = in_functions(sums.all, basis, n_known, width);
  RoughFit mean = rough_fit(all, curvature, n_rows);
  const double total = std::max(mean.squares / n_rows, kLeastVariance);

  // Where subjects' levels dwarf all else, start from the variation within subjects, or the small components die.
  double scale = total;
  const double n_within = n_rows - times.n_subjects;
  if (n_within > static_cast<double>(n_coefficients)) {
    const RoughFit shape = rough_fit(in_functions(sums.all - sums.between, basis, n_known, width), curvature, n_rows);
    const double within = 4 * shape.squares / n_within;
    if (within < total) {
      scale = std::max(within, kLeastVariance);
      mean = shape;
      // That variation says nothing of the constants.
      std::vector<Index> constants{0};
      for (Index first = q; first < n_coefficients; first += width) constants.push_back(first);
      const Vector gradient = all.rightCols(1) - all.leftCols(n_coefficients) * shape.coefficients;
      Matrix normal = all(constants, constants);
      normal.diagonal().array() += kLeastVariance * n_rows;
      mean.coefficients(constants) += solve_positive(normal, gradient(constants));
    }
  }

  const Index n_spectra = basis.spectra.cols();
  Vector variances = Vector::Constant(n_spectra + 1, 0.02 * scale / static_cast<double>(n_spectra));
  variances[0] = 0.1 * scale;
  Matrix theta = Matrix::Zero(n_known, q);
  theta.row(0) = mean.coefficients.head(q);
  for (Index a = 1; a < n_known; ++a) theta.row(a).head(width) = mean.coefficients.segment(q + (a - 1) * width, width);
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
