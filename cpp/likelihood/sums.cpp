#include "likelihood/sums.hpp"

#include <cmath>
#include <vector>

#include "common/lanes.hpp"

namespace loeve::likelihood {
namespace {

// The subjects whose G and E z~ z~' are gathered before they are multiplied.
constexpr Index kBlock = 32;
// Pairs of theta's rows come in tiles of this many, whose sums stay in registers.
constexpr Index kTile = 2 * Index{std::max(kLanes, 4)};

constexpr Index tiles_for(Index n_pairs) { return (n_pairs + kTile - 1) / kTile; }

// What every shard shares.
struct Tables {
  RowMatrix functions;  // splines x (q + k): the basis, W and mu as spline coefficients
  RowMatrix spread;     // its tiles of columns, one below the other; empty if it is zero
  Vector spectrum;      // the variance of u

  explicit Tables(const PassInput& input) : spectrum(input.shapes * input.variances.tail(input.shapes.cols())) {
    const Index q = input.basis.cols();
    const Index k = input.theta.rows();
    functions.resize(input.basis.rows(), q + k);
    functions << input.basis, input.basis * input.theta.bottomRows(k - 1).transpose(),
        input.basis * input.theta.row(0).transpose();
    if (input.spread.isZero(0)) return;
    spread = RowMatrix::Zero(tiles_for(packed_size(k)) * packed_size(q), kTile);
    for (Index tile = 0; tile < tiles_for(packed_size(k)); ++tile) {
      const Index width = std::min(kTile, packed_size(k) - tile * kTile);
      spread.block(tile * packed_size(q), 0, packed_size(q), width) = input.spread.middleCols(tile * kTile, width);
    }
  }
};

// Adds subjects to a shard's sums, kLanes at a time. Rows of zeros pad the shorter ones and add nothing.
class ShardPass {
 public:
  ShardPass(const RowsView& rows, const PassInput& input, const Tables& tables, Sums& sums)
      : rows_(rows),
        input_(input),
        tables_(tables),
        sums_(sums),
        q_(input.basis.cols()),
        r_(input.theta.rows() - 1),
        n_variances_(input.variances.size()),
        noise_(input.variances[0]),
        lane_rows_(kLanes, q_ + r_ + 1),
        moments_(RowMatrix::Zero(kBlock, tiles_for(packed_size(r_ + 1)) * kTile)),
        precision_(RowMatrix::Zero(r_ > 0 && sums.precision.size() > 0 ? packed_size(q_) + kGramRowsAtOnce : 0,
                                   moments_.cols())),
        targets_(kBlock, q_),
        grams_(gram_buffer_.shaped(r_ > 0 ? kBlock / kLanes : 2, packed_size(q_) + kGramRowsAtOnce)),
        doubt_(doubt_buffer_.shaped(moments_.cols(), 1)) {}

  void add(Index begin, Index end) {
    // Subjects of one length go together, so that little is padded.
    std::vector<Index> order;
    for (Index i = begin; i < end; ++i)
      if (count(i) > 0) order.push_back(i);
    std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return count(a) > count(b); });
    const auto n = static_cast<Index>(order.size());
    for (Index first = 0; first < n; first += kLanes) {
      load(&order[first], std::min<Index>(kLanes, n - first));
      whiten();
      form_gram();
      find_scores();
      add_variance_sums();
      filled_ += kLanes;
      if (filled_ == kBlock || first + kLanes >= n) add_block();
    }
    if (sums_.precision.size() == 0) return;
    if (r_ > 0) {
      sums_.precision += precision_.topLeftCorner(packed_size(q_), packed_size(r_ + 1));
    } else {
      for (Index e = 0; e < packed_size(q_); ++e) sums_.precision(e, 0) += grams_(1, e).sum();
    }
  }

 private:
  static constexpr Index kGramRowsAtOnce = kLanes == 2 ? 3 : 6;

  [[nodiscard]] Index count(Index subject) const { return rows_.offsets[subject + 1] - rows_.offsets[subject]; }
  [[nodiscard]] Lanes* gram() const { return &grams_(r_ > 0 ? filled_ / kLanes : 0, 0); }
  [[nodiscard]] auto moment(Index a, Index b) { return moments_.block<kLanes, 1>(filled_, packed_index(a, b)).array(); }

  // raw_ = [X, X W, y - X mu]
  void load(const Index* subjects, Index n) {
    m_ = count(subjects[0]);
    const LaneView raw = raw_ = raw_buffer_.shaped(m_, q_ + r_ + 1);
    const Index width = raw.cols;
    for (Index lane = 0; lane < kLanes; ++lane) {
      present_[lane] = lane < n ? 1 : 0;
      padding_[lane] = static_cast<double>(m_ - (lane < n ? count(subjects[lane]) : 0));
    }
    for (Index j = 0; j < m_; ++j) {
      for (Index lane = 0; lane < kLanes; ++lane) {
        double* __restrict row = lane_rows_.row(lane).data();
        if (lane >= n || j >= count(subjects[lane])) {
          std::fill_n(row, width, 0);
          continue;
        }
        const double* field = rows_.fields.row(rows_.offsets[subjects[lane]] + j).data();
        const double* f = tables_.functions.row(first_spline(field, tables_.functions.rows())).data();
        for (Index a = 0; a < width; ++a)
          row[a] =
              field[1] * f[a] + field[2] * f[width + a] + field[3] * f[2 * width + a] + field[4] * f[3 * width + a];
        row[width - 1] = field[kRowFields - 1] - row[width - 1];
      }
      const double* __restrict from = lane_rows_.data();
      double* __restrict to = raw(j, 0).data();
      for (Index a = 0; a < width; ++a)
        for (Index lane = 0; lane < kLanes; ++lane) to[a * kLanes + lane] = from[lane * width + a];
    }
  }

  // white_ = L^-1 raw_, where R = L L'
  void whiten() {
    whitener_ = whitener_buffer_.shaped(m_, m_);
    white_ = white_buffer_.shaped(m_, raw_.cols);
    const LaneView design = raw_.columns(0, q_);
    const LaneView scaled = white_.columns(0, q_);
    for (Index a = 0; a < design.cols; ++a) {
      const double variance = tables_.spectrum[a];
      for (Index j = 0; j < design.rows; ++j) scaled(j, a) = design(j, a) * variance;
    }
    multiply_rows<Part::kLowerResult>(scaled, design, whitener_);
    for (Index j = 0; j < m_; ++j) whitener_(j, j) += noise_;
    deviance_ = invert_cholesky(whitener_, noise_) - padding_ * std::log(noise_);
    multiply_rows<Part::kLowerLeft>(whitener_, raw_.transposed(), white_);
  }

  // gram() = G, packed, and doubt_ = what theta's posterior covariance adds to theta G theta', packed
  void form_gram() {
    const LaneView design = white_.columns(0, q_).transposed();
    Lanes* const packed = gram();
    const Index n_entries = packed_size(q_);
    row_products<Part::kLowerResult>(
        design, design, [packed](Index a, Index b, const Lanes& value) { packed[packed_index(a, b)] = value; });
    if (r_ == 0)
      for (Index e = 0; e < n_entries; ++e) packed[grams_.row_stride + e] += packed[e];

    const double* spread = tables_.spread.data();
    for (Index tile = 0; tile < tables_.spread.rows() / n_entries; ++tile) {
      std::array<Lanes, kTile> sum;
      for (auto& entry : sum) entry.setZero();
      for (Index e = 0; e < n_entries; ++e, spread += kTile)
        for (Index j = 0; j < kTile; ++j) sum[j] += packed[e] * spread[j];
      std::copy(sum.begin(), sum.end(), &doubt_(tile * kTile, 0));
    }
  }

  // The scores' posterior. Leaves the whitened residual in white_'s last column, and explained_ = L^-1 X W Cov(z)^1/2.
  void find_scores() {
    const LaneView loadings = white_.columns(q_, r_);
    const LaneView residual = white_.columns(q_ + r_, 1);
    const LaneView root = root_buffer_.shaped(r_, r_);
    const LaneView vectors = scratch_buffer_.shaped(std::max({q_, r_, m_}), 3);
    const LaneView pull = vectors.columns(0, 1).top(r_);
    const LaneView half = vectors.columns(1, 1).top(r_);
    const LaneView score = vectors.columns(2, 1).top(r_);

    multiply_column(white_.columns(0, q_).transposed(), residual, vectors);
    for (Index a = 0; a < q_; ++a) targets_.block<kLanes, 1>(filled_, a) = vectors(a, 0);

    multiply_rows<Part::kLowerResult>(loadings.transposed(), loadings.transposed(), root);
    for (Index a = 0; a < r_; ++a) {
      for (Index b = 0; b <= a; ++b) root(a, b) += doubt_(packed_index(a + 1, b + 1), 0);
      root(a, a) += 1;
    }
    deviance_ += invert_cholesky(root, 1);
    multiply_column(loadings.transposed(), residual, pull);
    for (Index a = 0; a < r_; ++a) pull(a, 0) -= doubt_(packed_index(a + 1, 0), 0);
    multiply_column(root, pull, half);
    multiply_column(root.transposed(), half, score);
    deviance_ += squared_norm(residual) + doubt_(0, 0) - squared_norm(half);
    sums_.deviance += deviance_.sum();

    const LaneView covariance = raw_buffer_.shaped(r_, r_);
    multiply_rows<Part::kLowerResult>(root.transposed(), root.transposed(), covariance);
    moment(0, 0) = present_;
    for (Index a = 0; a < r_; ++a) {
      moment(a + 1, 0) = score(a, 0);
      for (Index b = 0; b <= a; ++b) moment(a + 1, b + 1) = covariance(a, b) * present_ + score(a, 0) * score(b, 0);
      sums_.worth[a] += (score(a, 0).square() / covariance(a, a) + covariance(a, a).log()).sum();
    }

    multiply_column(loadings, score, vectors);
    for (Index j = 0; j < m_; ++j) residual(j, 0) -= vectors(j, 0);
    explained_ = raw_buffer_.shaped(m_, r_);
    multiply_rows<Part::kLowerLeft>(root, loadings, explained_.transposed());
  }

  // Here P = L^-T (I - explained_ explained_') L^-1 and a = L^-T residual.
  void add_variance_sums() {
    const LaneView design = white_.columns(0, q_);
    const LaneView residual = white_.columns(q_ + r_, 1);
    const LaneView pushed = pushed_buffer_.shaped(m_, n_variances_);  // L^-1 K_v a
    const LaneView vectors = scratch_buffer_.shaped(std::max({q_, m_, n_variances_}), 2);
    const LaneView gradient = vectors.columns(0, 1);
    const LaneView diagonal = vectors.columns(1, 1);

    multiply_column(whitener_.transposed(), residual, gradient);
    multiply_column(whitener_, gradient.top(m_), pushed);
    Lanes trace = squared_norm(whitener_) - padding_ / noise_;
    subtract_squared_products(whitener_.transposed(), explained_.transposed(), LaneView{&trace, m_, 1, 0, 0});
    sums_.expected[0] += trace.sum();

    for (Index a = 0; a < q_; ++a) diagonal(a, 0) = gram()[packed_index(a, a)];
    subtract_squared_products(design.transposed(), explained_.transposed(), diagonal);  // now that of X' P X
    multiply_column(design.transposed(), residual, gradient);
    const LaneView shaped = root_buffer_.shaped(n_variances_ - 1, q_);
    for (Index v = 0; v < shaped.rows; ++v) {
      const double* shape = input_.shapes.col(v).data();
      Lanes sum = Lanes::Zero();
      for (Index a = 0; a < shaped.cols; ++a) {
        shaped(v, a) = gradient(a, 0) * shape[a];
        sum += diagonal(a, 0) * shape[a];
      }
      sums_.expected[v + 1] += sum.sum();
    }
    multiply_rows(shaped, design, pushed.columns(1, shaped.rows).transposed());

    multiply_column(pushed.transposed(), residual, gradient);
    for (Index v = 0; v < n_variances_; ++v) sums_.seen[v] += gradient(v, 0).sum();
    const LaneView absorbed = root_buffer_.shaped(n_variances_, r_);
    const LaneView products = scratch_buffer_.shaped(n_variances_, 2 * n_variances_);
    multiply_rows(pushed.transposed(), explained_.transposed(), absorbed);
    multiply_rows<Part::kLowerResult>(pushed.transposed(), pushed.transposed(), products);
    multiply_rows<Part::kLowerResult>(absorbed, absorbed, products.columns(n_variances_, n_variances_));
    for (Index v = 0; v < n_variances_; ++v)
      for (Index w = 0; w <= v; ++w) sums_.information(v, w) += (products(v, w) - products(v, n_variances_ + w)).sum();
  }

  void add_block() {
    const auto targets = targets_.topRows(filled_);
    const Eigen::RowVectorXd totals = moments_.topRows(filled_).colwise().sum();
    for (Index a = 0; a <= r_; ++a) {
      sums_.target.col(a).noalias() += targets.transpose() * moments_.col(packed_index(a, 0)).head(filled_).eval();
      sums_.moments.row(a).head(a + 1) += totals.segment(packed_index(a, 0), a + 1);
    }
    if (r_ == 0) {
      sums_.scatter.noalias() += targets.transpose() * targets;
    } else if (sums_.precision.size() > 0) {
      add_precision();
    }
    filled_ = 0;
  }

  // precision_ += grams' moments, straight from the lanes: a general product would first copy both.
  EIGEN_DONT_INLINE void add_precision() {
    using Tile = Eigen::Array<double, kTile, 1>;
    const LaneView grams = grams_;
    const Index width = moments_.cols();
    const Index n_batches = filled_ / kLanes;
    for (Index e = 0; e < packed_size(q_); e += kGramRowsAtOnce)
      for (Index pair = 0; pair < width; pair += kTile) {
        double* const out = &precision_(e, pair);
        std::array<Tile, kGramRowsAtOnce> sum;
        for (Index i = 0; i < kGramRowsAtOnce; ++i) sum[i] = Eigen::Map<const Tile>(out + i * width);
        const double* moment = &moments_(0, pair);
        for (Index batch = 0; batch < n_batches; ++batch) {
          const double* gram = grams(batch, e).data();
#pragma GCC unroll 1
          for (Index lane = 0; lane < kLanes; ++lane, moment += width) {
            const Tile right = Eigen::Map<const Tile>(moment);
            for (Index i = 0; i < kGramRowsAtOnce; ++i) sum[i] += right * gram[i * kLanes + lane];
          }
        }
#pragma GCC unroll 8
        for (Index i = 0; i < kGramRowsAtOnce; ++i) Eigen::Map<Tile>(out + i * width) = sum[i];
      }
  }

  Lanes present_, padding_, deviance_;
  const RowsView& rows_;
  const PassInput& input_;
  const Tables& tables_;
  Sums& sums_;
  Index q_, r_, n_variances_, m_ = 0, filled_ = 0;
  double noise_;
  RowMatrix lane_rows_, moments_, precision_;
  Matrix targets_;
  LaneBuffer raw_buffer_, white_buffer_, whitener_buffer_, gram_buffer_, doubt_buffer_, root_buffer_, pushed_buffer_,
      scratch_buffer_;
  // A row for each batch of the block. Without components: this batch, and the running total.
  LaneView grams_;
  LaneView doubt_, raw_{}, white_{}, whitener_{}, explained_{};
};

}  // namespace

Sums& Sums::operator+=(const Sums& other) {
  precision += other.precision;
  target += other.target;
  moments += other.moments;
  worth += other.worth;
  scatter += other.scatter;
  seen += other.seen;
  expected += other.expected;
  information += other.information;
  deviance += other.deviance;
  return *this;
}

Sums sum_subjects(const RowsView& rows, const PassInput& input, const Runner& runner) {
  const Index q = input.basis.cols();
  const Index k = input.theta.rows();
  const Index v = input.variances.size();
  rows.check(input.basis.rows());
  require(q >= 1 && k >= 1 && v >= 1 && input.theta.cols() == q && has_shape(input.shapes, q, v - 1) &&
              (has_shape(input.spread, packed_size(q), packed_size(k)) || has_shape(input.spread, 0, 0)),
          "the model's parts have shapes that do not agree");
  const Index n = rows.offsets.size() - 1;

  const Tables tables(input);
  const Sums zero{Matrix::Zero(input.spread.rows(), input.spread.cols()),
                  Matrix::Zero(q, k),
                  Matrix::Zero(k, k),
                  Vector::Zero(k - 1),
                  Matrix::Zero(q, q),
                  Vector::Zero(v),
                  Vector::Zero(v),
                  Matrix::Zero(v, v),
                  0};
  Sums sums = sum_over_shards(Shards::of(n, 256, 1024), runner, zero, [&](Index begin, Index end, Sums& part) {
    ShardPass(rows, input, tables, part).add(begin, end);
  });

  const double noise = input.variances[0];
  sums.deviance += rows.leftover_count * std::log(noise) + rows.leftover_squares / noise;
  sums.seen[0] += rows.leftover_squares / (noise * noise);
  sums.expected[0] += rows.leftover_count / noise;
  sums.information(0, 0) += rows.leftover_squares / (noise * noise * noise);
  sums.moments = sums.moments.selfadjointView<Eigen::Lower>();
  sums.information = sums.information.selfadjointView<Eigen::Lower>();
  return sums;
}

}  // namespace loeve::likelihood
