#include "likelihood/components.hpp"

#include <utility>

namespace loeve::likelihood {

ComponentSums::ComponentSums(Matrix components, const Sums& sums, const Gradient& pass, const KnownStep& known)
    : w(std::move(components)),
      n_subjects(sums.n_subjects),
      seen_along(pass.information * w),
      filtered_along(pass.filtered * w),
      revealed(sums.revealed.selfadjointView<Eigen::Lower>()),
      score_products(sums.score_products.selfadjointView<Eigen::Lower>()) {
  constexpr double kLeastSubjectsLeft = 0.5;  // as a share
  // What the mean's step takes from the residuals is no longer the covariance's to explain.
  // Covariates that change from row to row come last, and have no products.
  const Index p = (sums.known_products.diagonal().array() > 0).count();
  const Matrix root = inverse_root(sums.known_products.topLeftCorner(p, p)).matrix;
  const Matrix before = pass.of_known.leftCols(p) * root.transpose();
  const Matrix after = known.score_after.leftCols(p) * root.transpose();
  const Matrix taken = before * before.transpose() - after * after.transpose();
  // As in REML, each of the mean's terms has used up a subject.
  const double left = std::max(1 - static_cast<double>(root.rows()) / n_subjects, kLeastSubjectsLeft);
  twice_gradient = pass.scatter - taken - left * pass.information;
  correction = (1 - left) * seen_along;
  const Matrix scores_before = w.transpose() * before;
  const Matrix scores_after = w.transpose() * after;
  score_products += scores_after * scores_after.transpose() - scores_before * scores_before.transpose();
  score_products /= left;

  strengths = filtered_along.cwiseProduct(w).colwise().sum().cwiseMax(kNegligible);
  expected = revealed.diagonal().cwiseMax(kNegligible);
  seen = score_products.diagonal().cwiseMax(kNegligible * expected);
  unevenness = (n_subjects * sums.revealed_squares.cwiseQuotient(expected.cwiseAbs2())).cwiseMax(1);
}

ComponentSums::Excess ComponentSums::excess(const Gradient& pass, const Bases& bases, const Vector& totals) const {
  // These and a light penalty keep the excess from the directions that few subjects see, and from the roughest.
  constexpr double kRidge = 0.01;
  constexpr double kLeastInformation = 0.3;  // of a subject, over the total variance, so that no component dwarfs that
  Matrix metric = pass.definite_information();
  for (Index m = 0; m < bases.n_markers(); ++m) {
    const Vector& curvature = bases[m].curvature;
    metric.diagonal().segment(bases.first(m), curvature.size()).array() *=
        1 + kRidge + curvature.array() / curvature.maxCoeff();
    metric.diagonal().segment(bases.first(m), curvature.size()).array() += kLeastInformation * n_subjects / totals[m];
  }
  Eigenpairs pairs = symmetric_eigen(twice_gradient, metric);
  const Index n_short = (pairs.values.array() < 0).count();
  const Matrix half =
      metric * pairs.vectors.rightCols(n_short) * (-pairs.values.tail(n_short)).cwiseSqrt().asDiagonal();
  return {std::move(pairs), half * half.transpose()};
}

void decorrelate_scores(Model& model, Sums& sums) {
  const Matrix rotation = symmetric_eigen(sums.score_products).vectors;
  // Fourth moments cannot be rotated. Their ratios to the squared second ones are mixed.
  const auto rotate = [&](Matrix& second, Vector& fourth) {
    const Vector ratios = fourth.array() / second.diagonal().array().max(kNegligible).square();
    second = rotation.transpose() * second.selfadjointView<Eigen::Lower>() * rotation;
    fourth = (rotation.cwiseAbs2().transpose() * ratios).cwiseProduct(second.diagonal().cwiseAbs2());
  };
  rotate(sums.score_products, sums.score_fourths);
  rotate(sums.revealed, sums.revealed_squares);
  sums.deviance_gain.setZero();

  Matrix information = sums.information.selfadjointView<Eigen::Lower>();
  const Index n_coarse = (information.cols() - sums.seen.size()) / model.rank();
  for (int side = 0; side < 2; ++side) {
    Eigen::Map<Matrix> by_component(information.data(), information.rows() * n_coarse, model.rank());
    by_component = by_component * rotation;
    information.transposeInPlace();
  }
  sums.information = std::move(information);
  model.components.rotate(rotation);
}

bool hides_a_faint_component(const Sums& sums) {
  constexpr double kFainter = 0.3;
  const auto hides = [](const Matrix& sum) {
    return symmetric_eigen(sum).values.minCoeff() < kFainter * sum.diagonal().minCoeff();
  };
  return hides(sums.revealed) || hides(sums.score_products);
}

}  // namespace loeve::likelihood
