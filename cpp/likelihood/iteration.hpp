// The one loop of the fit. Each turn is a pass over the data, a check of the last step, and a new step.
#pragma once

#include <optional>

#include "likelihood/covariance_step.hpp"
#include "likelihood/data.hpp"

namespace loeve::likelihood {

enum class Robustness : std::uint8_t { kNever, kAlways, kIfWild };

enum class Stop : std::uint8_t {
  kConverged,
  kStalled,  // no step raises the objective, or the steps no longer shrink
  kPassLimit,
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
  // With `is_warm` the model is a fit to like data, and keeps its bases and at most its rank.
  Iteration(const Data& data, Model model, Bases bases, Robustness robustness, bool is_warm);

  Stop run();

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Bases& bases() const { return bases_; }
  [[nodiscard]] const std::vector<Turn>& turns() const { return turns_; }
  // Of the last step, in the model's bases.
  [[nodiscard]] const KnownStep& known() const { return known_; }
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

  Point examine();
  [[nodiscard]] Index n_coarse() const;
  [[nodiscard]] double gain_to(const Point& point) const;
  std::optional<Stop> retry();
  std::optional<Stop> go_on(Point point, double gained);
  [[nodiscard]] Pruning pruning() const;
  CovarianceStep step(Pruning pruning);
  void drop_idle_components();
  bool grow_rank(const CovarianceStep& step);
  bool grow_bases();
  bool start_families();
  bool meets_wild_values(const Sums& sums);

  const Data& data_;
  Model model_;
  Bases bases_;
  Robustness robustness_;
  bool is_warm_;
  double n_rows_ = 0;

  bool is_far_;               // from the optimum
  bool seeks_detail_;         // whether the passes test for it
  Index least_to_grow_ = 0;   // the rank below which no more components are offered
  double offered_share_ = 1;  // of the variance that a new component seems to have
  double sampled_share_;
  double length_ = 1;  // of the next step
  double damping_;
  int n_retries_ = 0;
  int n_failed_prunings_ = 0;
  // The least movement since the model last changed its form, and the turns since then.
  double least_movement_ = 0;
  int n_idle_ = 0;

  Point accepted_{};  // the last whose objective did not fall
  Move move_{};
  std::vector<Turn> turns_;
  KnownStep known_{};
  Matrix uncertainty_;
};

}  // namespace loeve::likelihood
