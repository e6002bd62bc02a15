#include "likelihood/score_tests.hpp"

#include <cmath>

#include "common/linalg.hpp"
#include "spline/projection.hpp"

namespace loeve::likelihood {
namespace {

// Orthonormal functions in the finer splines: first the given ones, then the rest.
Matrix complete(const Matrix& given, const Spline& finer) {
  const Matrix gram = finer.gram();
  const Matrix overlap = gram * given;
  Matrix out(finer.size(), finer.size());
  out << given, symmetric_eigen(overlap * overlap.transpose(), gram).vectors.rightCols(finer.size() - given.cols());
  return out;
}

// Keeps directions that the data do not see from looking like findings.
Matrix with_floor(Matrix information) {
  information.diagonal().array() += 1e-6 * information.diagonal().array() + 1e-12 * information.diagonal().mean();
  return information;
}

bool mean_needs_finer(const Vector& gradient, const Matrix& information, double n_rows) {
  constexpr double kShareWorthFitting = 0.01;  // of the standardised residuals' squares
  const double explained = gradient.dot(solve_positive(with_floor(information), gradient));
  return explained > 2 * static_cast<double>(gradient.size()) + kShareWorthFitting * n_rows;
}

bool curves_need_finer(const Matrix& scatter, const Matrix& information, const VisitTimes& times) {
  constexpr double kExcessWorthFitting = 0.25;
  constexpr double kStandardErrors = 8;  // generous, since real noise has heavy tails
  const double df = std::min(times.n_rows() / 2, times.n_subjects * static_cast<double>(scatter.rows()));
  return scatter.trace() > information.trace() * (1 + kExcessWorthFitting + kStandardErrors * std::sqrt(2 / df));
}

// Directions in which subjects vary more than the model allows. One is evident if it passes the Marchenko-Pastur edge
// of chance. A few more are offered, since the residual processes hide the later ones.
ScoreTests missed_components(const Matrix& scatter, const Matrix& information, double n_subjects) {
  constexpr double kExcessWorthFitting = 0.03;
  constexpr Index kSpare = 3;
  const auto q = static_cast<double>(scatter.rows());
  // Subjects seen at different times carry unequal information, which halves their effective number.
  const double edge = std::pow(1 + std::sqrt(2 * q / n_subjects), 2) + kExcessWorthFitting;
  // A stretch with few visits would otherwise pass for a component of its own.
  Matrix floored = information;
  floored.diagonal().array() += 1e-3 * information.diagonal().mean();
  const Eigenpairs excess = symmetric_eigen(scatter, floored);
  const Index evident = (excess.values.array() > edge).count();
  const Index count = std::min(evident + kSpare, (excess.values.array() > 1).count());
  // Each gets the size that makes the model expect the variance that was seen, and enough to survive its first steps.
  const Vector sizes = (n_subjects * (excess.values.head(count).array().max(edge) - 1)).sqrt();
  return {false, evident > 0, excess.vectors.leftCols(count) * sizes.asDiagonal()};
}

}  // namespace

ScoreTests score_tests(const Model& model, const Basis& basis, Index marker, const Spline& finer, const Data& data) {
  const Index q = basis.size();
  const Index fine = finer.size();
  // With the whole covariance as one residual process, the pass's R is Cov y, and its sums are scores and information.
  const Eigenpairs fitted = symmetric_eigen(model.covariance(basis) + model.uncertainty());
  const Index k = model.n_known;
  MarkerInput input{marker,
                    finer.knots(),
                    complete(embed(basis.spline, basis.functions * fitted.vectors, finer), finer),
                    Matrix::Zero(k, fine),
                    RowMatrix::Zero(packed_size(fine), packed_size(k)),
                    Matrix::Zero(fine, 1),
                    Eigen::Vector2d(model.variances[0], 1)};
  input.theta.leftCols(q) = model.theta.topRows(k) * fitted.vectors;
  input.spectra.topRows(q) = fitted.values.cwiseMax(0);
  const MarkerSums sums = data.checked_sums({input}).markers[0];
  const Matrix information = unpack(sums.precision.col(0), fine);
  const VisitTimes& times = data.study.visit_times[marker];

  ScoreTests tests =
      missed_components(sums.scatter.topLeftCorner(q, q), information.topLeftCorner(q, q), times.n_subjects);
  tests.candidates = fitted.vectors * tests.candidates;
  const Index extra = fine - q;
  if (extra == 0) return tests;
  tests.needs_finer_basis = curves_need_finer(sums.scatter.bottomRightCorner(extra, extra),
                                              information.bottomRightCorner(extra, extra), times);
  for (Index a = 0; a < k; ++a)
    tests.needs_finer_basis |=
        mean_needs_finer(sums.target.col(a), unpack(sums.precision.col(packed_index(a, a)), fine), times.n_rows());
  return tests;
}

}  // namespace loeve::likelihood
