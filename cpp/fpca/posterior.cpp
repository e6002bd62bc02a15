#include "fpca/posterior.hpp"

#include "fpca/subject.hpp"

namespace loeve::fpca {
namespace {

// Shards of well under a second, so that Ctrl-C is seen whatever the size of the model and the subjects.
Shards shards_for(const Observed& observed, const Process& process) {
  constexpr Index kOperationsPerShard = 2'000'000'000;
  Index rows = 1;
  for (const MarkerRows& own : observed.markers)
    rows += own.curves.n_rows() / std::max<Index>(observed.n_subjects(), 1);
  const Index cost = rows * process.rank() * std::min(rows, process.rank());
  return {observed.n_subjects(), std::clamp<Index>(kOperationsPerShard / cost, 1, 256)};
}

void check_projections(const Process& process, const Projections& projections) {
  require(projections.size() == process.markers.size(), "each marker needs its projection");
  for (Index m = 0; m < process.n_markers(); ++m) {
    const Index q = process[m].spline.size();
    require(has_shape(projections[m], q, q), "a projection is for another basis");
  }
}

// One marker's curve at some ascending times.
class Stretch {
 public:
  Stretch(const Process& process, const Projections& projections, const CurveRequest& request, const VectorView& times)
      : own_(process[request.marker]),
        request_(request),
        times_(times),
        loadings_(own_.spline.values(times, own_.factor, request.derivative)) {
    const Index n_steps = times.size() - 1;
    if (request.derivative == 0) {
      prior_ = own_.markov.paired_covariance(times, times);
      step_prior_ = own_.markov.paired_covariance(times.head(n_steps), times.tail(n_steps));
    } else {
      const Index q = own_.spline.size();
      const RowMatrix splines = own_.spline.values(times, RowMatrix::Identity(q, q), request.derivative);
      const RowMatrix with_coefficients = own_.spline.values(times, projections[request.marker], request.derivative);
      prior_ = splines.cwiseProduct(with_coefficients).rowwise().sum();
      step_prior_ = splines.topRows(n_steps).cwiseProduct(with_coefficients.bottomRows(n_steps)).rowwise().sum();
      with_coefficients_ = with_coefficients.transpose();
    }
    step_prior_ = prior_.head(n_steps) + prior_.tail(n_steps) - 2 * step_prior_;
  }

  // For a subject whose covariance is new.
  void prepare(Subject& subject) {
    Targets targets{loadings_, {}};
    if (!own_.markov.is_absent()) {
      const VectorView seen = subject.times(request_.marker);
      targets.with_rows.setZero(subject.n_rows(), times_.size());
      targets.with_rows.middleRows(subject.first_row(request_.marker), seen.size()) =
          request_.derivative == 0 ? own_.markov.covariance(seen, times_)
                                   : own_.spline.values(seen, with_coefficients_);
    }
    targets_ = subject.whitened(std::move(targets));
    variance_ = subject.variance(targets_, prior_);
    if (!request_.has_steps) return;
    const Index n_steps = times_.size() - 1;
    Targets steps{targets_.loadings.bottomRows(n_steps) - targets_.loadings.topRows(n_steps), {}};
    if (targets_.with_rows.size() > 0)
      steps.with_rows = targets_.with_rows.rightCols(n_steps) - targets_.with_rows.leftCols(n_steps);
    step_variance_ = subject.variance(steps, step_prior_);
  }

  void write(const Subject& subject, Index row, Index column, CurveMoments& out) const {
    out.mean.row(row).segment(column, times_.size()) = subject.mean(targets_);
    out.variance.row(row).segment(column, times_.size()) = variance_;
    if (request_.has_steps) out.step_variance.row(row).segment(column + 1, times_.size() - 1) = step_variance_;
  }

 private:
  const MarkerProcess& own_;
  CurveRequest request_;
  Vector times_;
  RowMatrix loadings_;
  // Of the residual process's part.
  Vector prior_;
  Vector step_prior_;
  RowMatrix with_coefficients_;

  Targets targets_;
  Vector variance_;
  Vector step_variance_;
};

// Calls visit(first, count) for stretches of the times from `begin` to `end`, whose covariances with a subject's rows
// fit in memory. Each starts with the previous one's last time, so that every step is in one.
template <class Visit>
void for_each_stretch(Index begin, Index end, Index n_rows, const Visit& visit) {
  constexpr Index kMostCells = 1'000'000;
  const Index length = std::clamp<Index>(kMostCells / std::max<Index>(n_rows, 1), 16, 1024);
  for (Index first = begin; first < end; first += length) {
    const Index from = std::max(first - 1, begin);
    visit(from, std::min(first + length, end) - from);
  }
}

CurveMoments empty_moments(const Observed& observed, const Process& process, const Projections& projections,
                           const CurveRequest& request, Index rows, Index cols) {
  observed.check(process);
  check_projections(process, projections);
  require(request.marker >= 0 && request.marker < process.n_markers(), "the marker is not the process's");
  return {RowMatrix(rows, cols), RowMatrix(rows, cols), RowMatrix::Zero(request.has_steps ? rows : 0, cols),
          Vector::Zero(observed.n_subjects())};
}

}  // namespace

Moments condition_scores(const Observed& observed, const Process& process, const Projections& projections,
                         const std::vector<Matrix>& weights, bool has_covariance, const Runner& runner) {
  observed.check(process);
  check_projections(process, projections);
  require(weights.size() == process.markers.size(), "each marker needs its weights");
  const Index n_scores = weights[0].cols();
  RowMatrix loadings = RowMatrix::Zero(n_scores, process.rank());
  Matrix prior = Matrix::Zero(n_scores, n_scores);
  std::vector<RowMatrix> with_coefficients;
  for (Index m = 0; m < process.n_markers(); ++m) {
    require(has_shape(weights[m], process[m].spline.size(), n_scores), "the weights are for another basis");
    loadings += weights[m].transpose() * process[m].factor;
    prior += weights[m].transpose() * with_coefficients.emplace_back(projections[m] * weights[m]);
  }
  const Index n = observed.n_subjects();
  Moments out{RowMatrix(n, n_scores), RowMatrix(n, has_covariance ? n_scores * n_scores : 0)};
  for_each_shard(shards_for(observed, process), runner, [&](Index begin, Index end) {
    Subject subject(observed, process);
    Targets targets;
    Matrix covariance;
    for (Index i = begin; i < end; ++i) {
      if (subject.condition(i)) {
        targets = {loadings, RowMatrix(prior.isZero(0) ? 0 : subject.n_rows(), n_scores)};
        for (Index m = 0; m < process.n_markers() && targets.with_rows.size() > 0; ++m)
          targets.with_rows.middleRows(subject.first_row(m), subject.times(m).size()) =
              process[m].spline.values(subject.times(m), with_coefficients[m]);
        targets = subject.whitened(std::move(targets));
        if (has_covariance) covariance = subject.covariance(targets, prior);
      }
      out.mean.row(i) = subject.mean(targets);
      out.variance.row(i) = covariance.reshaped().transpose();
    }
  });
  return out;
}

CurveMoments condition_curves(const Observed& observed, const Process& process, const Projections& projections,
                              const CurveRequest& request, const VectorView& times, const Runner& runner) {
  CurveMoments out = empty_moments(observed, process, projections, request, observed.n_subjects(), times.size());
  Index most_rows = 0;
  for (Index i = 0; i < observed.n_subjects(); ++i) most_rows = std::max(most_rows, observed.count(i));
  for_each_stretch(0, times.size(), most_rows, [&](Index first, Index count) {
    const Stretch prior(process, projections, request, times.segment(first, count));
    for_each_shard(shards_for(observed, process), runner, [&](Index begin, Index end) {
      Subject subject(observed, process);
      Stretch stretch = prior;
      for (Index i = begin; i < end; ++i) {
        if (subject.condition(i)) stretch.prepare(subject);
        stretch.write(subject, i, first, out);
        out.distances[i] = subject.distance();
      }
    });
  });
  return out;
}

CurveMoments condition_at(const Observed& observed, const Process& process, const Projections& projections,
                          const CurveRequest& request, const IndicesView& offsets, const VectorView& times,
                          const Runner& runner) {
  CurveMoments out = empty_moments(observed, process, projections, request, 1, times.size());
  require_offsets(offsets, times.size());
  require(offsets.size() == observed.n_subjects() + 1, "each subject needs its own list of times");
  for_each_shard(shards_for(observed, process), runner, [&](Index begin, Index end) {
    Subject subject(observed, process);
    for (Index i = begin; i < end; ++i) {
      if (offsets[i] == offsets[i + 1]) continue;
      subject.condition(i);
      out.distances[i] = subject.distance();
      for_each_stretch(offsets[i], offsets[i + 1], subject.n_rows(), [&](Index first, Index count) {
        Stretch stretch(process, projections, request, times.segment(first, count));
        stretch.prepare(subject);
        stretch.write(subject, 0, first, out);
      });
    }
  });
  return out;
}

}  // namespace loeve::fpca
