#include "likelihood/known_step.hpp"

#include "common/linalg.hpp"

namespace loeve::likelihood {

// The mean is a smooth function plus W c, with c standard normal. Under a smoothness prior alone, a detailed mean would
// be left to the components, which have paid for its shape already.
KnownStep known_step(Smooths& known, const Matrix& components, const Bases& bases, const Sums& sums,
                     const Gradient& gradient, bool is_far) {
  constexpr int kMostRounds = 4;
  constexpr double kSettled = 0.05;   // log-likelihood
  constexpr double kLargestRise = 5;  // of a precision. Far from the optimum the noise is too uncertain for any.
  const Index q = bases.size();
  const Index n = known.values.size();
  const Index k = components.cols();
  const PriorRules rules{false, 1, Vector::Zero(bases.n_markers()), is_far ? 1 : kLargestRise};
  const auto shaped = [&](const Vector& entries) { return Matrix(entries.reshaped(q, known.count())); };
  KnownStep step{};
  step.information = known.count() > 1 ? Matrix(sums.known_information.selfadjointView<Eigen::Lower>())
                                       : gradient.definite_information();

  // The unknowns are the smooth functions, and then c. `whole` takes them to the mean and the effects.
  const Matrix& w = components;
  const auto whole = [&](const Matrix& unknowns) {
    Matrix out = unknowns.topRows(n);
    out.topRows(q) += w * unknowns.bottomRows(k);
    return out;
  };
  const Matrix with_span = step.information.leftCols(q) * w;
  Matrix information(n + k, n + k);
  information << step.information, with_span, with_span.transpose(), w.transpose() * with_span.topRows(q);
  for (int round = 1;; ++round) {
    const Matrix prior = known.precision(bases);
    // Of the ways to split the present mean, the likeliest.
    const Matrix pulled = prior.col(0).asDiagonal() * w;
    const Vector along =
        solve_positive(w.transpose() * pulled + Matrix::Identity(k, k), pulled.transpose() * known.values.col(0));
    Vector unknowns(n + k);
    unknowns << known.values.reshaped(), along;
    unknowns.head(q) -= w * along;
    Vector precision(n + k);
    precision << prior.reshaped(), Vector::Ones(k);
    Vector slope(n + k);
    slope << gradient.of_known.reshaped(), w.transpose() * gradient.of_known.col(0);
    const Vector pull = precision.cwiseProduct(unknowns);
    const Matrix posterior = positive_inverse(information + Matrix(precision.asDiagonal()));
    const Vector change = posterior * (slope - pull);

    // The tuning sees the whole mean, or it would smooth away all that the components can stand in for.
    const Vector smooth = whole(unknowns + change);
    const bool is_last = round == kMostRounds || tune_priors(known, bases, shaped(smooth),
                                                             shaped(posterior.diagonal().head(n)), rules) < kSettled;
    if (!is_last) continue;
    step.change = shaped(whole(change));
    step.posterior = whole(whole(posterior).transpose());
    step.edf = static_cast<double>(n + k) - precision.dot(posterior.diagonal());
    step.score_after = gradient.of_known - shaped(step.information * step.change.reshaped());
    step.expectation = {(slope - pull).dot(change), -pull.dot(change), precision.dot(change.cwiseAbs2()),
                        (gradient.of_known - step.score_after).cwiseProduct(step.change).sum()};
    return step;
  }
}

}  // namespace loeve::likelihood
