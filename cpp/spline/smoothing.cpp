#include "spline/smoothing.hpp"

#include <cmath>

#include "common/linalg.hpp"

namespace loeve {

Smooth smooth_by_gcv(const Curves& curves, const Spline& spline, double most_rows, std::optional<double> log_penalty,
                     const Runner& runner) {
  require(most_rows >= 1, "a subject must weigh at least one row");
  const Index q = spline.size();
  // The lower triangle of the products of [design, y] with itself.
  const auto add = [&](Index begin, Index end, Matrix& products) {
    for (Index i = begin; i < end; ++i) {
      const double weight = std::min(1.0, most_rows / static_cast<double>(std::max<Index>(curves.count(i), 1)));
      for (Index j = curves.begin(i); j < curves.end(i); ++j) {
        const Spline::Row row = spline.at(curves.time(j));
        const double y = curves.value(j);
        for (int a = 0; a <= spline.degree(); ++a) {
          const double weighted = weight * row.value[a];
          for (int b = a; b <= spline.degree(); ++b) products(row.first + b, row.first + a) += weighted * row.value[b];
          products(q, row.first + a) += weighted * y;
        }
        products(q, q) += weight * y * y;
      }
    }
  };
  const Matrix products =
      sum_over_shards(Shards::of(curves.n_subjects(), 1024, 16384), runner, Matrix::Zero(q + 1, q + 1).eval(), add);

  // In these coordinates the data's precision is diag(seen) and the penalty is diag(1 - seen).
  const Matrix normal = products.topLeftCorner(q, q);
  const Matrix curvature = spline.gram(2);
  const double balance = normal.trace() / curvature.diagonal().minCoeff() / std::pow(static_cast<double>(q), 3);
  const Eigenpairs pairs = symmetric_eigen(normal, normal + balance * curvature);
  const Eigen::ArrayXd seen = pairs.values.array().max(0).min(1);
  Eigen::ArrayXd rough = 1 - seen;
  rough.head(2) = 0;  // lines
  const Eigen::ArrayXd target = pairs.vectors.transpose() * products.row(q).head(q).transpose();

  const auto solution = [&](double log_weight) { return (target / (seen + std::exp(log_weight) * rough)).eval(); };
  // Splines add up to one, so the whole normal matrix adds up to the rows' total weight.
  const double n = 2 * normal.sum() - normal.trace();
  const auto score = [&](double log_weight) {
    constexpr double kRounding = 1e-13;
    const Eigen::ArrayXd fit = solution(log_weight);
    const double squares = products(q, q) - (fit * (2 * target - seen * fit)).sum();
    const double residual_df = n - (seen / (seen + std::exp(log_weight) * rough)).sum();
    return std::max(squares, kRounding * products(q, q)) / std::pow(std::max(residual_df, kRounding), 2);
  };

  constexpr double kStep = 0.25;
  const Vector grid = Vector::LinSpaced(121, 15, 15 - 120 * kStep);
  const Vector scores = grid.unaryExpr(score);
  // Among scores equal but for rounding, the smoothest.
  const double good_enough = scores.minCoeff() * (1 + 1e-9);
  Index best = 0;
  while (best + 1 < grid.size() && scores[best] > good_enough) ++best;
  const double chosen = log_penalty.value_or(grid[best]);
  return {pairs.vectors * solution(chosen).matrix(), chosen};
}

}  // namespace loeve
