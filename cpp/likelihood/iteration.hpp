// The one loop of the fit. Each turn is a pass over the data, a check of the last step, and a new step.
#pragma once

#include <limits>
#include <optional>

#include "likelihood/convergence.hpp"
#include "likelihood/covariance_step.hpp"
#include "likelihood/data.hpp"

namespace loeve::likelihood {

enum class Robustness : std::uint8_t { kNever, kAlways, kIfWild };

// Where the model comes from.
enum class Origin : std::uint8_t {
  kRough,
  kFewerSubjects,  // a fit to some of them
  kLikeData,       // a fit to like data, which keeps its bases and at most its rank
};

// What one pass found, and what followed from it.
struct Turn {
  Index n_splines;  // of all markers
  Index rank;
  double evidence;     // the log-likelihood with the scores integrated out, less a constant
  double movement;     // of the next step, as in `Expectation`
  double step_length;  // as a share of Newton's
};

class Iteration {
 public:
  Iteration(const Data& data, Model model, Bases bases, Robustness robustness, Origin origin);

  Stop run();

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Bases& bases() const { return bases_; }
  [[nodiscard]] const std::vector<Turn>& turns() const { return turns_; }
  // Of the last step, in the model's bases.
  [[nodiscard]] const KnownStep& known() const { return known_; }
  [[nodiscard]] const Model& examined() const { return accepted_.model; }  // where it started
  [[nodiscard]] const Gradient& gradient() const { return accepted_.gradient; }
  [[nodiscard]] const Matrix& uncertainty() const { return uncertainty_; }

 private:
  // A model that a pass has examined.
  struct Point {
    Model model;
    Bases bases;
    Sums sums;
    Gradient gradient;
    Index n_coarse;
    std::vector<Index> n_detail_levels;
  };
  // The step from the accepted point, which the next pass checks.
  struct Move {
    Expectation expectation;
    double length;
    double allowance;  // by how much the objective may fall, since components were dropped
    double edf;
    bool is_plain;  // whether nothing changed but by the step
  };

  Point after_em_steps();
  Point examine(Index n_coarse);
  [[nodiscard]] Index n_coarse() const;
  [[nodiscard]] double prior_gain() const;
  [[nodiscard]] double gain_to(const Point& point) const;
  [[nodiscard]] bool is_acceptable(double gained) const;
  std::optional<Stop> retry();
  std::optional<Stop> go_on(Point point, double gained);
  [[nodiscard]] Pruning pruning() const;
  CovarianceStep step(Pruning pruning);
  void drop_idle_components();
  [[nodiscard]] bool may_grow() const;
  bool grow_rank(const CovarianceStep& step);
  bool grow_bases();
  bool start_families();
  bool meets_wild_values(const Sums& sums);

  const Data& data_;
  Model model_;
  Bases bases_;
  Robustness robustness_;
  Origin origin_;

  bool is_far_;               // from the optimum
  bool seeks_detail_;         // whether the passes test for it
  Index least_to_grow_ = 0;   // the rank below which no more components are offered
  double offered_share_ = 1;  // of the variance that a new component seems to have
  double sampled_share_;
  double length_ = 1;  // of the next step
  double damping_;
  int n_steps_;  // Newton's, from a point that was accepted
  int n_retries_ = 0;
  int n_failed_prunings_ = 0;
  Index most_dropped_ = std::numeric_limits<Index>::max();  // components, in one step
  Convergence convergence_;

  Point accepted_{};  // the last whose objective did not fall
  Move move_{};
  std::vector<Turn> turns_;
  KnownStep known_{};
  Matrix uncertainty_;
};

}  // namespace loeve::likelihood
