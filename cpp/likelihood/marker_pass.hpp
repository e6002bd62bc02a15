// One marker's part of the pass in sums.hpp, on kLanes subjects at a time.
#pragma once

#include "common/lanes.hpp"
#include "likelihood/sums.hpp"

namespace loeve::likelihood {

// The subjects whose G and E z~ z~' are gathered before they are multiplied.
constexpr Index kBlock = 32;
// Pairs of theta's rows come in tiles of this many, whose sums stay in registers.
constexpr Index kTile = 2 * Index{std::max(kLanes, 4)};

constexpr Index tiles_for(Index n_pairs) { return (n_pairs + kTile - 1) / kTile; }

// What every shard shares.
struct Tables {
  RowMatrix functions;         // splines x (q + k): the basis, W and B as spline coefficients
  RowMatrix theta_covariance;  // its tiles of columns, one below the other; empty if it is zero
  Vector spectrum;             // the variance of u

  Tables(const MarkerInput& input, Index n_known);
};

struct Batch {
  const Index* subjects;
  Index size;
  Index place;     // of its first subject in the block
  LaneView known;  // x, as a column
};

// Rows of zeros pad the shorter subjects, and add nothing.
class MarkerPass {
 public:
  MarkerPass(const RowsView& rows, const MarkerInput& input, const Tables& tables, Index n_known, MarkerSums& sums);

  // Adds what this marker says of the scores to their precision (its lower triangle) and to precision times mean.
  // Returns its part of the deviance.
  Lanes add_evidence(const Batch& batch, LaneView precision, LaneView precision_mean);
  // Takes the scores' posterior, with Cov z = root' root.
  void add_variance_sums(LaneView root, LaneView score);
  // `moments` has a row of packed E z~ z~' for each subject of the block.
  void add_block(const RowMatrix& moments, Index n_subjects);
  void finish();

 private:
  static constexpr Index kGramRowsAtOnce = kLanes == 2 ? 3 : 6;

  void load(const Batch& batch);
  Lanes whiten();
  void form_gram();
  void add_precision(const RowMatrix& moments, Index n_subjects);

  Lanes padding_;
  const RowsView& rows_;
  const MarkerInput& input_;
  const Tables& tables_;
  MarkerSums& sums_;
  Index q_;
  Index k_;
  Index r_;
  Index n_variances_;
  Index m_ = 0;
  double noise_;
  RowMatrix lane_rows_;
  RowMatrix precision_;
  Matrix targets_;
  LaneBuffer raw_buffer_;
  LaneBuffer white_buffer_;
  LaneBuffer whitener_buffer_;
  LaneBuffer gram_buffer_;
  LaneBuffer parameter_variance_buffer_;
  LaneBuffer small_buffer_;
  LaneBuffer pushed_buffer_;
  LaneBuffer scratch_buffer_;
  // A row for each batch of the block. With the mean alone: this batch, and the running total.
  LaneView grams_;
  Lanes* gram_ = nullptr;
  LaneView parameter_variance_;
  LaneView raw_{};
  LaneView white_{};
  LaneView whitener_{};
};

}  // namespace loeve::likelihood
