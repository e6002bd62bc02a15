#include "likelihood/variance_step.hpp"

#include <cmath>
#include <limits>

#include "common/linalg.hpp"

namespace loeve::likelihood {
namespace {

constexpr double kSmallest = 1e-300;  // which keeps a ratio of zeros finite

// Of the prior on the logs of a varying noise: neighbouring nodes differ by a factor of about e.
Matrix evenness() {
  Matrix differences = Matrix::Zero(kNoiseNodes - 1, kNoiseNodes);
  differences.diagonal().setConstant(-1);
  differences.diagonal(1).setOnes();
  return differences.transpose() * differences;
}

// The parameters that may move, as columns of changes to the variances.
struct Free {
  Matrix directions;
  Vector lowest;

  void add(Index first, Index count, double least) {
    const Index n = lowest.size();
    directions.conservativeResizeLike(Matrix::Zero(directions.rows(), n + 1));
    directions.col(n).segment(first, count).setOnes();
    lowest.conservativeResize(n + 1);
    lowest[n] = least;
  }
};

Free free_parameters(const Model& model, const Sums& sums) {
  constexpr double kLargestFall = 0.2;
  constexpr double kLeastRatio = 0.3;
  constexpr double kKeptOverdispersion = 0.03;  // which can be 0
  constexpr double kNoiseRange = 300;           // from its largest node to its least
  constexpr double kMinorShare = 0.1;
  Free free{Matrix(sums.seen.size(), 0), {}};
  for (Index m = 0; m < static_cast<Index>(model.markers.size()); ++m) {
    const MarkerModel& own = model.markers[m];
    const Index width = own.noise_varies ? 1 : kNoiseNodes;
    for (Index node = 0; node < kNoiseNodes && own.family.has_noise; node += width) {
      const Index first = m * kVariances + node;
      // The noise falls faster where the residuals are far smaller than it.
      const double ratio =
          (sums.seen.segment(first, width).sum() + kSmallest) / (sums.expected.segment(first, width).sum() + kSmallest);
      const double floor =
          std::max(own.least_noise, own.noise_varies ? std::exp(own.log_noise.maxCoeff()) / kNoiseRange : 0) /
          std::exp(own.log_noise[node]);
      const bool may_vanish = own.family.law == fpca::kBinomial || own.family.law == fpca::kPoisson;
      const double kept = may_vanish ? kKeptOverdispersion : kLargestFall * std::clamp(ratio, kLeastRatio, 1.0);
      free.add(first, width, std::min(std::max(kept, floor), 1.0) - 1);
    }
    // A process may vanish in one step only as far as the others and the noise can stand in for it.
    const auto expected = sums.expected.segment<kVariances>(m * kVariances);
    const Vector explained = own.markov.variances.cwiseProduct(expected.tail<fpca::kProcesses>()).cwiseMax(0);
    const double total = explained.sum() + std::max(expected.head<kNoiseNodes>().sum(), kSmallest);
    for (Index v = 0; v < fpca::kProcesses; ++v) {
      const double kept = kLargestFall * std::max(explained[v] / total - kMinorShare, 0.0);
      if (own.is_free[v] > 0) free.add(m * kVariances + kNoiseNodes + v, 1, (kept - 1) * own.markov.variances[v]);
    }
  }
  return free;
}

}  // namespace

Vector to_fisher(const Sums& sums, double left) {
  constexpr double kMostRatio = 1e4;
  const auto ratios = (sums.expected.array().max(0) + kSmallest) / (sums.seen.array().max(0) / left + kSmallest);
  return ratios.max(1 / kMostRatio).min(kMostRatio).sqrt();
}

NoisePrior NoisePrior::of(const Model& model) {
  constexpr double kPower = 4.0 / kNoiseNodes;  // of each node's variance, in the density
  constexpr double kDiscreteShare = 0.1;        // of that, where a family's own error keeps the fit from the values
  const Index n = static_cast<Index>(model.markers.size()) * kVariances;
  NoisePrior out{Vector::Zero(n), Matrix::Zero(n, n)};
  for (Index first = 0; first < n; first += kVariances) {
    const MarkerModel& own = model.markers[first / kVariances];
    const double power = own.family.is_discrete() ? kDiscreteShare * kPower : kPower;
    const Vector shares = own.log_noise.array().exp() / own.within_scale;  // which are 1 at the mode
    out.gradient.segment<kNoiseNodes>(first) = power * (1 - shares.array()) - (evenness() * own.log_noise).array();
    out.curvature.block<kNoiseNodes, kNoiseNodes>(first, first) = evenness();
    out.curvature.diagonal().segment<kNoiseNodes>(first).array() += power;
  }
  return out;
}

Vector parsimony(const Model& model, const Matrix& information) {
  constexpr double kMeanOfPositivePart = 0.4;  // of a standard normal
  constexpr double kEvident = 30;              // a chi-squared
  constexpr Index kFirstShortSmooth = 3;
  constexpr double kPriceOfShortSmooth = 100;  // log-likelihood, for all the variance within subjects
  Vector out = Vector::Zero(information.rows());
  for (Index m = 0; m < static_cast<Index>(model.markers.size()); ++m) {
    const Index first = m * kVariances + kNoiseNodes;
    const Matrix own = information.block<fpca::kProcesses, fpca::kProcesses>(first, first);
    const Vector& variances = model.markers[m].markov.variances;
    const double share = kMeanOfPositivePart / (1 + std::pow(variances.dot(own * variances) / kEvident, 2));
    out.segment<fpca::kProcesses>(first) = share * own.diagonal().cwiseMax(0).cwiseSqrt();
    out.segment<2>(first + kFirstShortSmooth).array() += kPriceOfShortSmooth / model.markers[m].within_scale;
  }
  return out;
}

Vector variance_step(const Model& model, const Sums& sums, const Vector& gradient, const Matrix& information) {
  // Processes of like ranges are all but collinear.
  constexpr double kRidge = 1e-5;
  constexpr double kTiny = 1e-150;
  const Free free = free_parameters(model, sums);
  const Vector units =
      (free.directions.transpose() * information * free.directions).diagonal().cwiseMax(kTiny).cwiseSqrt();
  const Matrix directions = free.directions * units.cwiseInverse().asDiagonal();
  Matrix scaled = directions.transpose() * information * directions;
  scaled.diagonal().setConstant(1 + kRidge);
  const Vector highest = Vector::Constant(units.size(), std::numeric_limits<double>::infinity());
  return directions *
         minimise_in_box(scaled, directions.transpose() * gradient, free.lowest.cwiseProduct(units), highest);
}

Vector variance_change(const Vector& step) {
  Vector change = step;
  for (Index first = 0; first < step.size(); first += kVariances)
    change.segment<kNoiseNodes>(first) = step.segment<kNoiseNodes>(first).array().log1p();
  return change;
}

void free_uneven_noise(Model& model, const Vector& gradient, const Matrix& information, double movement,
                       double dispersion) {
  constexpr double kEvident = 20;  // a chi-squared that chance passes about once in a thousand times
  for (Index m = 0; m < static_cast<Index>(model.markers.size()); ++m) {
    const fpca::Family& family = model.markers[m].family;
    if (model.markers[m].noise_varies || !family.has_noise || family.law == fpca::kOrdinal) continue;
    const Vector score = gradient.segment<kNoiseNodes>(m * kVariances);
    const Matrix own = information.block<kNoiseNodes, kNoiseNodes>(m * kVariances, m * kVariances);
    if (own.sum() <= 0) continue;
    const double of_constant = score.sum() * score.sum() / own.sum();
    const double of_varying = score.dot(solve_positive(own + dispersion * evenness(), score));
    model.markers[m].noise_varies = of_varying - of_constant >= dispersion * kEvident + movement / 2;
  }
}

}  // namespace loeve::likelihood
