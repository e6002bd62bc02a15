#include "likelihood/fit.hpp"

#include "likelihood/score_tests.hpp"

namespace loeve::likelihood {
namespace {

constexpr Index kFirstIntervals = 22;  // 25 cubic splines
constexpr Index kMostIntervals = 88;
constexpr Index kFirstRank = 10;
constexpr Index kFirstRankPerMarker = 4;
constexpr Index kMostRank = 30;
// An iteration inverts a matrix of this order, theta's rows x splines, for each marker.
constexpr Index kMostCoefficients = 1500;
// A larger model must raise the evidence by this much.
constexpr double kLeastGain = 1;
constexpr double kLargeGainPerRow = 0.05;
// A stretch without data that is longer than this gets bands that are too narrow unless the prior is relaxed there.
constexpr double kWideGap = 0.1;
// With fewer subjects than this, one or two wild ones would pass for a missed component.
constexpr double kSubjectsPerSpline = 20;

class Search {
 public:
  explicit Search(const Data& data)
      : data_(data), visit_times_(data.study.visit_times), n_markers_(static_cast<Index>(visit_times_.size())) {}

  Fit run() {
    Bases bases;
    for (Index m = 0; m < n_markers_; ++m) bases.push_back(basis(m, kFirstIntervals, false));
    best_ = start(bases);
    examine();
    refine_bases();
    relax_gaps();
    add_components(first_rank());
    return report();
  }

  Fit resume(const std::vector<State>& states, bool may_grow) {
    require(states.size() == visit_times_.size(), "each marker needs its state");
    Bases bases;
    Models models;
    for (Index m = 0; m < n_markers_; ++m) {
      bases.push_back(make_basis(Spline(states[m].knots, kRowWidth - 1), visit_times_[m], states[m].relaxes_gaps));
      models.push_back(states[m].model);
      models[m].check(bases[m]);
      require(models[m].n_known == data_.n_known() && models[m].rank() == models[0].rank(), "the states do not agree");
    }
    best_ = converge(std::move(bases), std::move(models), Start::kWarm);
    if (may_grow) {
      examine();
      refine_bases();
      add_components(best_.rank() + 1);
    }
    return report();
  }

 private:
  struct Candidate {
    Bases bases;
    Models models;
    Index trial = 0;

    [[nodiscard]] Index rank() const { return models[0].rank(); }
  };

  void refine_bases() {
    std::vector<bool> just_refined(n_markers_);
    for (bool gained_much = false;;) {
      Bases bases = best_.bases;
      bool refines = false;
      for (Index m = 0; m < n_markers_; ++m) {
        // A false component can hide a sharp peak from the test, so a large gain is a reason to go on too.
        just_refined[m] = tests_[m].needs_finer_basis || (gained_much && just_refined[m] && may_refine(m));
        if (just_refined[m]) bases[m] = basis(m, 2 * intervals(m), false);
        refines = refines || just_refined[m];
      }
      const double before = trials_[best_.trial].evidence;
      if (!refines || !keep_if_better(start(bases))) return;
      examine();
      gained_much = trials_[best_.trial].evidence - before > kLargeGainPerRow * data_.study.n_rows();
    }
  }

  void relax_gaps() {
    Bases bases = best_.bases;
    for (Index m = 0; m < n_markers_; ++m)
      if (visit_times_[m].largest_gap() > kWideGap) bases[m] = basis(m, intervals(m), true);
    if (any_relaxes_gaps(bases) && keep_if_better(start(bases))) examine();
  }

  // `offered` is the rank from which the best fit started.
  void add_components(Index offered) {
    for (;;) {
      const Index rank = best_.rank();
      Models larger = best_.models;
      for (Index m = 0; m < n_markers_; ++m) {
        const bool can_tell =
            rank >= first_rank() ||
            visit_times_[m].n_subjects >= kSubjectsPerSpline * static_cast<double>(best_.bases[m].size());
        if (!can_tell || (rank < offered && !tests_[m].missed_a_component)) continue;
        const Matrix& candidates = tests_[m].candidates;
        const Index count = std::clamp<Index>(most_rank(best_.bases) - larger[m].rank(), 0, candidates.cols());
        for (Index other = 0; other < n_markers_; ++other)
          larger[other].add_components(other == m ? Matrix(candidates.leftCols(count))
                                                  : Matrix::Zero(best_.bases[other].size(), count));
      }
      offered = larger[0].rank();
      if (offered == rank) return;
      Candidate trial = converge(best_.bases, std::move(larger), Start::kCold, rank + 1);
      if (trial.rank() <= rank || !keep_if_better(std::move(trial))) return;
      examine();
    }
  }

  static bool any_relaxes_gaps(const Bases& bases) {
    return std::any_of(bases.begin(), bases.end(), [](const Basis& basis) { return basis.relaxes_gaps; });
  }
  [[nodiscard]] Index intervals(Index m) const { return best_.bases[m].size() - 3; }
  [[nodiscard]] Spline splines(Index m, Index n_intervals) const {
    return Spline::on_breaks(visit_times_[m].breaks(n_intervals), 3);
  }
  [[nodiscard]] Basis basis(Index m, Index n_intervals, bool relaxes_gaps) const {
    return make_basis(splines(m, n_intervals), visit_times_[m], relaxes_gaps);
  }

  [[nodiscard]] Index first_rank() const { return std::max(kFirstRank, kFirstRankPerMarker * n_markers_); }

  [[nodiscard]] Index most_rank(const Bases& bases) const {
    Index most = std::min(kMostRank, static_cast<Index>(data_.study.n_subjects) - data_.n_known());
    Index dimension = 0;
    for (Index m = 0; m < n_markers_; ++m) {
      most = std::min(most, kMostCoefficients / bases[m].size() - data_.n_known());
      dimension += std::min(bases[m].size(), visit_times_[m].n_distinct_times());
    }
    return std::max<Index>(1, std::min(most, dimension));
  }

  [[nodiscard]] bool may_refine(Index m) const {
    const bool leaves_room = (2 * intervals(m) + 3) * (data_.n_known() + kFirstRank) <= kMostCoefficients;
    return leaves_room && intervals(m) < kMostIntervals && visit_times_[m].n_distinct_times() > best_.bases[m].size();
  }

  Candidate converge(Bases bases, Models models, Start from, Index least_rank = 1) {
    const Outcome outcome = iterate(models, bases, data_, from, least_rank);
    Index n_splines = 0;
    for (const Basis& basis : bases) n_splines += basis.size();
    trials_.push_back({n_splines, models[0].rank(), any_relaxes_gaps(bases), outcome.evidence, outcome.n_iterations,
                       outcome.stop == Stop::kConverged, outcome.stop == Stop::kStalled});
    return {std::move(bases), std::move(models), static_cast<Index>(trials_.size()) - 1};
  }

  Candidate start(const Bases& bases) {
    const Index rank = std::min(first_rank(), most_rank(bases));
    Models models;
    for (Index m = 0; m < n_markers_; ++m) {
      models.push_back(
          starting_model(bases[m], visit_times_[m], data_.start_sums(m, bases[m].spline), data_.n_known()));
      models[m].add_components(starting_components(models[m], rank, m, n_markers_));
    }
    return converge(bases, std::move(models), Start::kCold);
  }

  void examine() {
    tests_.clear();
    for (Index m = 0; m < n_markers_; ++m)
      tests_.push_back(
          score_tests(best_.models[m], best_.bases[m], m, splines(m, (may_refine(m) ? 2 : 1) * intervals(m)), data_));
  }

  bool keep_if_better(Candidate other) {
    if (!(trials_[other.trial].evidence > trials_[best_.trial].evidence + kLeastGain)) return false;
    best_ = std::move(other);
    return true;
  }

  [[nodiscard]] Fit report() const {
    Fit out{{}, trials_, best_.trial};
    for (Index m = 0; m < n_markers_; ++m) {
      const Basis& basis = best_.bases[m];
      const Model& model = best_.models[m];
      const Matrix& functions = basis.functions;
      out.markers.push_back({{basis.spline.knots(), basis.relaxes_gaps, model},
                             functions * model.theta.row(0).transpose(),
                             functions * model.components().transpose(),
                             functions * model.remainder(basis) * functions.transpose(),
                             functions * model.uncertainty() * functions.transpose(),
                             model.variances[0],
                             model.n_known > 1 ? estimate_effects(model, basis, m, data_) : Effects{}});
    }
    return out;
  }

  const Data& data_;
  const std::vector<VisitTimes>& visit_times_;
  Index n_markers_;
  Candidate best_;
  std::vector<ScoreTests> tests_;  // of the best
  std::vector<Trial> trials_;
};

}  // namespace

Fit fit(const Data& data) {
  data.study.check();
  return Search(data).run();
}

Fit refit(const Data& data, const std::vector<State>& states, bool may_grow) {
  data.study.check();
  return Search(data).resume(states, may_grow);
}

}  // namespace loeve::likelihood
