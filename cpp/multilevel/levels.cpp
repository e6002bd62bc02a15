#include "multilevel/levels.hpp"

#include <Eigen/LU>
#include <cmath>

#include "common/linalg.hpp"

namespace loeve::multilevel {
namespace {

// One subject at a time. Each `score` and `information` is the log-likelihood's, for the mean of u or of a v.
class Subject {
 public:
  Subject(const Messages& messages, const Levels& levels)
      : messages_(messages), levels_(levels), identity_(Matrix::Identity(messages.size(), messages.size())) {}

  void condition(Index subject) {
    const Index first = messages_.offsets[subject];
    const Index count = messages_.offsets[subject + 1] - first;
    if (!is_shared() || count != curve_scores.cols() || count == 0) factor(first, count);
    curve_scores.resize(messages_.size(), count);
    for (Index j = 0; j < count; ++j)
      curve_scores.col(j).noalias() = inverses_[own(j)] * messages_.means.row(first + j).transpose();
    score.noalias() = inverse_ * curve_scores.rowwise().sum();
    mean.noalias() = levels_.between * score;
    for (Index j = 0; j < count; ++j) curve_scores.col(j).noalias() -= alone(j) * mean;
  }

  [[nodiscard]] const Matrix& alone(Index j) const { return alone_[own(j)]; }  // H_j
  [[nodiscard]] const Matrix& curve_information(Index j) const { return curve_informations_[own(j)]; }

  Vector score;
  Matrix information;
  Vector mean;  // of u
  Matrix covariance;
  Matrix curve_scores;  // as columns

 private:
  [[nodiscard]] bool is_shared() const { return messages_.covariances.rows() == 1; }
  [[nodiscard]] Index own(Index j) const { return is_shared() ? 0 : j; }

  void factor(Index first, Index count) {
    const Index k = messages_.size();
    const Index n_distinct = is_shared() ? 1 : count;
    for (auto* each : {&inverses_, &alone_, &curve_informations_}) each->resize(n_distinct);
    for (Index j = 0; j < n_distinct; ++j) {
      const Matrix posterior = messages_.covariances.row(own(first + j)).reshaped(k, k);
      const Matrix revealed = identity_ - posterior;
      inverses_[j] = Matrix(posterior + revealed * levels_.within).inverse();
      alone_[j].noalias() = inverses_[j] * revealed;
    }
    Matrix total = Matrix::Zero(k, k);
    for (Index j = 0; j < count; ++j) total += alone(j);
    inverse_ = Matrix(identity_ + total * levels_.between).inverse();
    information.noalias() = inverse_ * total;
    covariance.noalias() = levels_.between * inverse_;
    for (Index j = 0; j < n_distinct; ++j) curve_informations_[j] = alone_[j] - alone_[j] * covariance * alone_[j];
  }

  const Messages& messages_;
  const Levels& levels_;
  Matrix identity_;
  std::vector<Matrix> inverses_;  // M^-1
  std::vector<Matrix> alone_;
  std::vector<Matrix> curve_informations_;
  Matrix inverse_;  // (I + sum(H_j) between)^-1
};

// The gradient in a level's covariance is (scatter - information) / 2.
struct LevelSums {
  Matrix scatter;
  Matrix information;
};

struct Sums {
  LevelSums between;
  LevelSums within;

  Sums& operator+=(const Sums& other) {
    for (auto level : {&Sums::between, &Sums::within}) {
      (this->*level).scatter += (other.*level).scatter;
      (this->*level).information += (other.*level).information;
    }
    return *this;
  }
};

Shards shards_of(const Messages& messages) { return Shards::of(messages.n_subjects(), 32, 1024); }

Sums sum_subjects(const Messages& messages, const VectorView& weights, const Levels& levels, const Runner& runner) {
  const Matrix zero = Matrix::Zero(messages.size(), messages.size());
  const auto add = [&](Index begin, Index end, Sums& sums) {
    Subject subject(messages, levels);
    for (Index i = begin; i < end; ++i) {
      subject.condition(i);
      sums.between.scatter.noalias() += weights[i] * subject.score * subject.score.transpose();
      sums.between.information += weights[i] * subject.information;
      sums.within.scatter.noalias() += weights[i] * subject.curve_scores * subject.curve_scores.transpose();
      for (Index j = 0; j < subject.curve_scores.cols(); ++j)
        sums.within.information += weights[i] * subject.curve_information(j);
    }
  };
  return sum_over_shards(shards_of(messages), runner, Sums{{zero, zero}, {zero, zero}}, add);
}

// Takes a step of MacKay's, which multiplies each variance by its scatter over its information, along the directions
// in which both are diagonal. The prior is worth one observation with the variances `typical`.
// Returns about the log-likelihood that this gains.
double step(Matrix& covariance, const LevelSums& sums, const Vector& typical) {
  const Matrix precision = positive_inverse(covariance);
  const Matrix scatter = sums.scatter + precision * typical.asDiagonal() * precision;
  const Matrix information = sums.information + precision;
  // G information G = covariance scatter covariance makes G a step of half the length (Zhou et al. 2019).
  const Matrix root = inverse_root(information).matrix;
  const Matrix scaled = covariance * Cholesky(information).lower();
  const Eigenpairs pairs = symmetric_eigen(scaled.transpose() * scatter * scaled);
  const Matrix axes = root.transpose() * pairs.vectors;
  const Matrix half = axes * pairs.values.cwiseMax(0).cwiseSqrt().asDiagonal() * axes.transpose();
  const Matrix next = half * precision * half;
  const double gain = (scatter - information).cwiseProduct(next - covariance).sum() / 4;
  covariance = (next + next.transpose()) / 2;
  return gain;
}

}  // namespace

void Messages::check() const {
  require(offsets.size() > 0 && offsets[0] == 0 && offsets[n_subjects()] == means.rows() &&
              (offsets.tail(n_subjects()).array() >= offsets.head(n_subjects()).array()).all(),
          "the offsets must divide the curves");
  require(size() > 0 && covariances.cols() == size() * size() &&
              (covariances.rows() == 1 || covariances.rows() == means.rows()),
          "each curve needs its covariance");
}

LevelsFit fit_levels(const Messages& messages, const VectorView& weights, double n_spent, const Runner& runner) {
  constexpr int kMostSteps = 300;
  constexpr double kTolerance = 0.01;  // log-likelihood, for each score
  constexpr double kLeastLeft = 0.5;
  constexpr double kTypicalShare = 0.25;  // of what a curve's rows leave of a score's variance
  constexpr double kLeastTypical = 1e-4;
  messages.check();
  require(weights.size() == messages.n_subjects(), "each subject needs its weight");
  const Matrix half = Matrix::Identity(messages.size(), messages.size()) / 2;
  const Vector average = messages.covariances.colwise().mean().transpose();
  const Vector typical =
      (kTypicalShare * average.reshaped(half.rows(), half.cols()).diagonal()).array() + kLeastTypical;
  Levels levels{half, half};
  for (int count = 0; count < kMostSteps; ++count) {
    Sums sums = sum_subjects(messages, weights, levels, runner);
    // The prior takes the place of one more subject.
    sums.between.information *= std::max(1 - (n_spent + 1) / weights.sum(), kLeastLeft);
    const double gain = step(levels.between, sums.between, typical) + step(levels.within, sums.within, typical);
    if (!(std::abs(gain) > kTolerance * static_cast<double>(messages.size()))) return {levels, true};
  }
  return {levels, false};
}

LevelsPosterior condition_levels(const Messages& messages, const Levels& levels, const Runner& runner) {
  messages.check();
  const Index k = messages.size();
  require(has_shape(levels.between, k, k) && has_shape(levels.within, k, k), "the levels are of other scores");
  const auto sized = [k](Index n) { return Gaussians{RowMatrix(n, k), RowMatrix(n, k * k)}; };
  LevelsPosterior out{sized(messages.n_subjects()), sized(messages.means.rows()), sized(messages.means.rows())};
  const Matrix identity = Matrix::Identity(k, k);
  const Matrix& within = levels.within;
  for_each_shard(shards_of(messages), runner, [&](Index begin, Index end) {
    Subject subject(messages, levels);
    for (Index i = begin; i < end; ++i) {
      subject.condition(i);
      out.between.means.row(i) = subject.mean;
      out.between.covariances.row(i) = subject.covariance.reshaped();
      for (Index j = 0, row = messages.offsets[i]; j < subject.curve_scores.cols(); ++j, ++row) {
        const Matrix& information = subject.curve_information(j);
        const Vector own = within * subject.curve_scores.col(j);
        out.within.means.row(row) = own;
        out.within.covariances.row(row) = (within - within * information * within).reshaped();

        // With z ~ N(m', C') now, these are C^-1 (m' - m) and C^-1 (C' - C) C^-1, in forms without C^-1.
        const Matrix kept = identity - within * subject.alone(j);
        const Matrix of_scores = kept * within + kept * subject.covariance * kept.transpose();
        const Matrix cross = information * within + subject.alone(j) * subject.covariance;
        out.revision.means.row(row) = subject.mean + own - subject.curve_scores.col(j);
        out.revision.covariances.row(row) = (of_scores + cross + cross.transpose() - information - identity).reshaped();
      }
    }
  });
  return out;
}

}  // namespace loeve::multilevel
