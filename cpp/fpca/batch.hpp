// The Gaussian algebra of several subjects at once, one in each lane, in time linear in their rows.
//
// A subject's errors r from the mean have the covariance V = Z Z' + R, where Z has its rows of the factor and R = L L'
// is that of the residual process and the noise. With C^-1 = I + Z' R^-1 Z = U U' and Y = L^-1 Z U^-T, Woodbury's
// identity gives P = V^-1 = L^-T (I - Y Y') L^-1. The markers' rows follow each other, each padded to the longest lane.
#pragma once

#include "fpca/heavy_tails.hpp"
#include "fpca/kalman.hpp"
#include "fpca/process.hpp"

namespace loeve::fpca {

constexpr Index kNoSubject = -1;
using LaneSubjects = std::array<Index, kLanes>;

// The subjects that are sampled get the first batches to themselves.
enum class Draw : std::uint8_t { kSampled, kRest, kLeftOut };

// The subjects with rows, as batches in which few places are empty, and runs of those for the threads.
class Batches {
 public:
  // Without `draws`, all are of the rest.
  explicit Batches(const Observed& observed, const std::vector<Draw>& draws = {});

  [[nodiscard]] Index n_sampled() const { return n_sampled_; }
  [[nodiscard]] Shards runs() const { return {static_cast<Index>(run_starts_.size()) - 1, 1}; }
  [[nodiscard]] Index run_start(Index run) const { return run_starts_[run]; }
  [[nodiscard]] LaneSubjects operator[](Index batch) const;

 private:
  std::vector<Index> order_;
  std::vector<Index> run_starts_;
  Index n_sampled_ = 0;
};

// A vector over the batch's rows is a row of a `LaneView`, so that `row_products` gives inner products.
class Batch {
 public:
  struct Rows {
    Index first;
    Index count;
  };
  // Of a working value with its noise, given the subject's other rows.
  struct Prediction {
    Lanes mean;
    Lanes variance;
  };
  enum Column : std::uint8_t {
    kTime,
    kPresent,
    kValue,  // as observed
    kMean,
    kNoise,
    kError,  // r, of the working value
    kExtraVariance,
    kPrecision,  // the diagonal of P
    kWhitened,   // (I - Y Y') L^-1 r
    kSolved,     // alpha = P r
    kScratch,
    kHasSite,  // 1 where the family sets the stand-in. The rest are as in `FamilyRow` and `Site`.
    kTrials,
    kSide,
    kNextError,
    kNextExtraVariance,
    kLastError,  // of the last round that did not overshoot
    kLastExtraVariance,
    kLastMove,  // that was proposed, in standard deviations
    kByNoise,
    kByLower,
    kByUpper,
    kColumns,
  };

  // With `skips_start`, a process that starts at zero leaves out the rows at time 0, which say nothing.
  Batch(const Observed& observed, const Process& process, const std::vector<Tails>& tails, bool skips_start);

  // Solves, and revises the stand-ins until they change by less than `tolerance`.
  void condition(const LaneSubjects& subjects, double tolerance);

  [[nodiscard]] const LaneSubjects& subjects() const { return subjects_; }
  [[nodiscard]] const Lanes& weights() const { return weights_; }  // the subjects', and 0 in an empty lane
  [[nodiscard]] double total(const Lanes& terms) const { return (weights_ * terms).sum(); }
  // Whether all that does not depend on the values is as it was for the previous subjects.
  [[nodiscard]] bool repeats_design() const { return repeats_design_; }
  [[nodiscard]] Index n_rows() const { return columns_.cols; }
  [[nodiscard]] Rows rows(Index marker) const { return rows_[marker]; }
  [[nodiscard]] Index count(Index marker, int lane) const;
  [[nodiscard]] Lanes* operator[](Column column) const { return &columns_(column, 0); }
  [[nodiscard]] const Spline::Row& splines(Index row, int lane) const { return splines_[row * kLanes + lane]; }
  [[nodiscard]] const Spline::Row& noise_splines(Index row, int lane) const {
    return noise_splines_[row * kLanes + lane];
  }
  // Writes the marker's splines with these coefficients, at its rows.
  void evaluate(Index marker, const RowMatrix& coefficients, LaneView out) const;
  [[nodiscard]] Prediction prediction(Index row) const;
  [[nodiscard]] StandIns stand_ins(Index marker, int lane) const;

  [[nodiscard]] const Step<Lanes>* steps() const { return steps_.data(); }
  [[nodiscard]] const Disturbance<Lanes>* disturbances() const { return disturbances_.data(); }
  [[nodiscard]] const State<Lanes>* gradients() const { return gradients_.data(); }  // of alpha, as in `smooth`
  [[nodiscard]] LaneView root() const { return root_; }                              // U^-1
  [[nodiscard]] LaneView loadings() const { return loadings_; }                      // Y
  [[nodiscard]] LaneView solved_loadings() const { return solved_loadings_; }        // L^-T Y
  [[nodiscard]] LaneView scores() const { return scores_.columns(1, 1); }            // E z
  // tr(P K_v) for the correlation matrix K_v of each of a marker's processes.
  [[nodiscard]] const PerProcess<Lanes>& traces(Index marker) const { return traces_[marker]; }
  [[nodiscard]] const Lanes& distance() const { return distance_; }  // r' P r
  [[nodiscard]] Lanes deviance() const { return log_det_ + distance_ + site_deviance_; }

 private:
  bool load_times();
  void load_design();
  void load_values();
  void load_sites();
  void factor();
  void solve();
  // In stand_ins.cpp.
  [[nodiscard]] Lanes prior_variance(Index marker, Index row) const;
  [[nodiscard]] Site site(Index marker, Index row, const Prediction& predicted) const;
  void start_sites();
  Lanes propose_sites();
  bool adopt_sites(const Lanes& change, double tolerance);
  bool revise_outliers(double tolerance);

  const Observed& observed_;
  const Process& process_;
  const std::vector<Tails>& tails_;
  bool skips_start_;
  std::vector<bool> shares_basis_;  // whether a marker's mean is in the splines of its covariance
  LaneSubjects subjects_{};
  Lanes weights_ = Lanes::Zero();
  std::vector<Rows> rows_;
  bool repeats_design_ = false;
  bool has_extra_variance_ = false;
  bool has_sites_ = false;
  Lanes site_step_ = Lanes::Ones();
  Lanes site_change_ = Lanes::Zero();       // in that round
  Lanes site_persistence_ = Lanes::Zero();  // the regression of the proposed moves on the last ones
  Lanes site_deviance_ = Lanes::Zero();

  std::vector<Spline::Row> splines_;
  std::vector<Spline::Row> noise_splines_;
  std::vector<Step<Lanes>> steps_;
  std::vector<Disturbance<Lanes>> disturbances_;
  std::vector<State<Lanes>> gradients_;
  std::vector<PerProcess<Lanes>> traces_;
  Lanes log_det_ = Lanes::Zero();  // of V
  Lanes distance_ = Lanes::Zero();
  std::array<LaneBuffer, 6> buffers_;
  LaneView columns_{};
  LaneView design_{};  // Z
  LaneView loadings_{};
  LaneView solved_loadings_{};
  LaneView root_{};
  LaneView scores_{};  // Y' L^-1 r, and E z
};

}  // namespace loeve::fpca
