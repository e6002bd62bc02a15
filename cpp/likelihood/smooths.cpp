#include "likelihood/smooths.hpp"

#include "common/linalg.hpp"

namespace loeve::likelihood {
namespace {

using Entries = Eigen::ArrayXd;

// On the standardised scale, a function with this precision is 0 but for rounding.
constexpr double kMostPrecision = 1e20;

// Taken as independent, each coordinate is one measurement of known precision, and a step needs no solve.
double tune_one(double& size, double& roughness, const Entries& curvature, const Entries& means,
                const Entries& variances, const PriorRules& rules, double least_roughness, double most_size) {
  const int n_steps = rules.tunes_size ? 3 : 1;
  constexpr double kLargestFall = 3;
  constexpr double kStraight = 0.02;  // degrees of freedom
  constexpr double kTiny = 1e-300;
  Entries prior = size + roughness * curvature;
  const Entries information = (variances.inverse() - prior).max(0);
  const Entries score = means * (information + prior);
  const auto factor = [&](double freed, double squares) {
    return std::clamp((freed + kTiny) / (squares + kTiny), 1 / kLargestFall, rules.largest_rise);
  };
  for (int step = 0; step < n_steps; ++step) {
    // Means are not trusted to grow, since the coordinates are not independent after all.
    const Entries squares = (score / (information + prior)).square().min(means.square());
    const Entries freed = information / (prior * (information + prior));  // the prior variance less the posterior
    if (rules.tunes_size) size = std::min(size * factor(std::max(freed.sum(), 1 / size), squares.sum()), most_size);
    const double change = factor(rules.caution * (curvature * freed).sum(), (curvature * squares).sum());
    // Once a function is straight, a higher precision would only cost digits.
    const bool is_straight = (curvature > 0).select(freed * prior, 0).sum() < kStraight;
    roughness *= is_straight ? std::min(change, 1.0) : change;
    roughness = std::min(std::max(roughness, least_roughness * size), kMostPrecision);
    prior = size + roughness * curvature;
  }
  return ((information + prior) * (score / (information + prior) - means).square()).sum() / 2;
}

}  // namespace

Matrix Smooths::precision(const Bases& bases) const {
  Matrix out(values.rows(), count());
  for (Index m = 0; m < bases.n_markers(); ++m)
    bases.rows(out, m) = (bases[m].curvature * roughness.row(m)).rowwise() + size.row(m);
  return out;
}

Smooths Smooths::only(const std::vector<Index>& kept) const {
  return {values(kAll, kept), size(kAll, kept), roughness(kAll, kept)};
}

// The priors' variances mix as the functions' do.
void Smooths::rotate(const Matrix& rotation) {
  values *= rotation;
  for (Matrix* precisions : {&size, &roughness})
    *precisions = (precisions->cwiseInverse() * rotation.cwiseAbs2()).cwiseInverse();
}

void Smooths::append(const Matrix& columns, const Bases& bases) {
  // A marker in which a function is all but 0 is left room to take part.
  constexpr double kLeastShare = 0.01;
  constexpr double kMostRoughness = 1e-4;  // relative to the size: flexible enough to find any shape
  const Index first = count();
  values.conservativeResize(bases.size(), first + columns.cols());
  values.rightCols(columns.cols()) = columns;
  size.conservativeResize(bases.n_markers(), count());
  roughness.conservativeResize(bases.n_markers(), count());
  for (Index a = first; a < count(); ++a)
    for (Index m = 0; m < bases.n_markers(); ++m) {
      const Vector squares = bases.rows(values, m).col(a).cwiseAbs2();
      size(m, a) = 1 / std::max(squares.sum(), kLeastShare * values.col(a).squaredNorm());
      roughness(m, a) = 1 / (1 / (kMostRoughness * size(m, a)) + squares.dot(bases[m].curvature));
    }
}

double tune_priors(Smooths& smooths, const Bases& bases, const Matrix& means, const Matrix& variances,
                   const PriorRules& rules) {
  // Of a function's variance, which each marker is left room for. Far less would cost the step all its digits.
  constexpr double kLeastShare = 1e-4;
  double moved = 0;
  for (Index m = 0; m < bases.n_markers(); ++m)
    for (Index a = 0; a < smooths.count(); ++a)
      moved += tune_one(smooths.size(m, a), smooths.roughness(m, a), bases[m].curvature, bases.rows(means, m).col(a),
                        bases.rows(variances, m).col(a), rules, rules.least_roughness[m],
                        std::min(1 / (kLeastShare * means.col(a).squaredNorm()), kMostPrecision));
  return moved;
}

}  // namespace loeve::likelihood
