#include "likelihood/fit.hpp"

#include "common/linalg.hpp"
#include "likelihood/probe.hpp"

namespace loeve::likelihood {
namespace {

constexpr Index kFirstIntervals = 22;  // 25 cubic splines
constexpr Index kMostIntervals = 88;
constexpr Index kFirstRank = 10;
constexpr Index kMostRank = 30;
// An iteration inverts a matrix of this order, (rank + 1) x splines.
constexpr Index kMostCoefficients = 1500;
// A larger model must raise the evidence by this much.
constexpr double kLeastGain = 1;
constexpr double kLargeGainPerRow = 0.05;
// A stretch without data that is longer than this gets bands that are too narrow unless the basis is supple.
constexpr double kWideGap = 0.1;
// With fewer subjects than this, one or two wild ones would pass for a missed component.
constexpr double kSubjectsPerSpline = 20;

class Search {
 public:
  explicit Search(const Data& data) : data_(data) {}

  Fit run() {
    Candidate best = start(kFirstIntervals, false);
    Findings findings = examine(best);
    for (bool refines = findings.needs_finer_basis; refines;) {
      const double before = trials_[best.trial].evidence;
      if (!keep_if_better(best, start(2 * intervals(best), false))) break;
      findings = examine(best);
      // A false component can hide a sharp peak from the test, so a large gain is a reason to go on too.
      const bool gained_much = trials_[best.trial].evidence - before > kLargeGainPerRow * data_.census.n_rows();
      refines = findings.needs_finer_basis || (gained_much && may_refine(best));
    }
    if (data_.census.largest_gap() > kWideGap && keep_if_better(best, start(intervals(best), true)))
      findings = examine(best);
    for (Index offered = kFirstRank; findings.missed_a_component || best.model.rank() >= offered;) {
      const Index rank = best.model.rank();
      offered = std::min(rank + findings.candidates.cols(), most_rank(best.basis));
      if (offered <= rank || !grow(best, findings.candidates.leftCols(offered - rank)) || best.model.rank() <= rank)
        break;
      findings = examine(best);
    }
    return report(best);
  }

 private:
  struct Candidate {
    Basis basis;
    Model model;
    Index trial;
  };

  static Index intervals(const Candidate& candidate) { return candidate.basis.size() - 3; }
  [[nodiscard]] Spline splines(Index n_intervals) const {
    return Spline::on_breaks(data_.census.breaks(n_intervals), 3);
  }

  [[nodiscard]] Index most_rank(const Basis& basis) const {
    const auto n = static_cast<Index>(data_.census.n_subjects);
    return std::max<Index>(1, std::min({kMostRank, kMostCoefficients / basis.size() - 1, basis.size(), n - 1,
                                        data_.census.n_distinct_times()}));
  }

  Candidate converge(Basis basis, Model model, bool supple) {
    const Outcome outcome = iterate(model, basis, data_);
    trials_.push_back({basis.size(), model.rank(), supple, outcome.evidence, outcome.n_iterations, outcome.converged});
    return {std::move(basis), std::move(model), static_cast<Index>(trials_.size()) - 1};
  }

  Candidate start(Index n_intervals, bool supple) {
    Basis basis = make_basis(splines(n_intervals), data_.census, supple);
    Model model =
        starting_model(basis, data_.census, data_.start_sums(basis.spline), std::min(kFirstRank, most_rank(basis)));
    return converge(std::move(basis), std::move(model), supple);
  }

  [[nodiscard]] bool may_refine(const Candidate& candidate) const {
    return intervals(candidate) < kMostIntervals && data_.census.n_distinct_times() > candidate.basis.size();
  }

  [[nodiscard]] Findings examine(const Candidate& candidate) const {
    return probe(candidate.model, candidate.basis, splines((may_refine(candidate) ? 2 : 1) * intervals(candidate)),
                 data_);
  }

  bool keep_if_better(Candidate& best, Candidate other) const {
    if (!(trials_[other.trial].evidence > trials_[best.trial].evidence + kLeastGain)) return false;
    best = std::move(other);
    return true;
  }

  bool grow(Candidate& best, const Matrix& components) {
    if (best.model.rank() < kFirstRank &&
        data_.census.n_subjects < kSubjectsPerSpline * static_cast<double>(best.basis.size()))
      return false;
    Model larger = best.model;
    larger.add_components(components);
    return keep_if_better(best, converge(best.basis, std::move(larger), trials_[best.trial].supple));
  }

  [[nodiscard]] Fit report(const Candidate& best) const {
    const Matrix& functions = best.basis.functions;
    const Eigenpairs pairs = symmetric_eigen(best.model.covariance(best.basis));
    return {best.basis.spline.knots(),
            functions * best.model.theta.row(0).transpose(),
            pairs.values.cwiseMax(0),
            functions * pairs.vectors,
            functions * best.model.uncertainty() * functions.transpose(),
            best.model.variances[0],
            trials_,
            best.trial};
  }

  const Data& data_;
  std::vector<Trial> trials_;
};

}  // namespace

Fit fit(const Data& data) {
  data.census.check();
  return Search(data).run();
}

}  // namespace loeve::likelihood
