#include "likelihood/sums.hpp"

#include <cmath>
#include <vector>

#include "common/lanes.hpp"

namespace loeve::likelihood {
namespace {

// The subjects whose G and E z~ z~' are gathered for one matrix product.
constexpr Index kBlock = 64;
// The columns of `spread` whose sums stay in registers.
constexpr Index kSpreadTile = 12;

// What every shard shares.
struct Tables {
  RowMatrix functions;  // splines x (q + k): the basis, W and mu as spline coefficients
  RowMatrix spread;     // tiles of kSpreadTile columns, one below the other
  Vector spectrum;      // the variance of u

  explicit Tables(const PassInput& input) {
    const Index q = input.basis.cols();
    const Index k = input.theta.rows();
    functions.resize(input.basis.rows(), q + k);
    functions << input.basis, input.basis * input.theta.bottomRows(k - 1).transpose(),
        input.basis * input.theta.row(0).transpose();
    const Index n_tiles = (packed_size(k) + kSpreadTile - 1) / kSpreadTile;
    spread = RowMatrix::Zero(n_tiles * packed_size(q), kSpreadTile);
    for (Index tile = 0; tile < n_tiles; ++tile) {
      const Index width = std::min(kSpreadTile, packed_size(k) - tile * kSpreadTile);
      spread.block(tile * packed_size(q), 0, packed_size(q), width) =
          input.spread.middleCols(tile * kSpreadTile, width);
    }
    spectrum = input.shapes * input.variances.tail(input.shapes.cols());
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
        one_row_(q_ + r_ + 1),
        grams_(kBlock, packed_size(q_)),
        moments_(kBlock, packed_size(r_ + 1)),
        targets_(kBlock, q_) {}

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
  }

 private:
  [[nodiscard]] Index count(Index subject) const { return rows_.offsets[subject + 1] - rows_.offsets[subject]; }
  [[nodiscard]] auto slot(Matrix& block, Index col) const { return Eigen::Map<Lanes>(&block(filled_, col)); }

  // raw_ = [X, X W, y - X mu]
  void load(const Index* subjects, Index n) {
    m_ = count(subjects[0]);
    raw_ = raw_buffer_.shaped(m_, q_ + r_ + 1);
    const RowMatrix& functions = tables_.functions;
    for (Index lane = 0; lane < kLanes; ++lane) {
      const Index m = lane < n ? count(subjects[lane]) : 0;
      present_[lane] = lane < n ? 1 : 0;
      padding_[lane] = static_cast<double>(m_ - m);
      for (Index j = 0; j < m_; ++j) {
        if (j < m) {
          const double* field = rows_.fields.row(rows_.offsets[subjects[lane]] + j).data();
          const Index first = first_spline(field, functions.rows());
          one_row_ = field[1] * functions.row(first) + field[2] * functions.row(first + 1) +
                     field[3] * functions.row(first + 2) + field[4] * functions.row(first + 3);
          one_row_[q_ + r_] = field[kRowFields - 1] - one_row_[q_ + r_];
        } else {
          one_row_.setZero();
        }
        for (Index a = 0; a < raw_.cols; ++a) raw_(j, a)[lane] = one_row_[a];
      }
    }
  }

  // white_ = L^-1 raw_, where R = L L'
  void whiten() {
    const LaneView scaled = scratch_buffer_.shaped(m_, q_);
    for (Index j = 0; j < m_; ++j)
      for (Index a = 0; a < q_; ++a) scaled(j, a) = raw_(j, a) * tables_.spectrum[a];
    whitener_ = whitener_buffer_.shaped(m_, m_);
    multiply_rows<Part::kLowerResult>(scaled, raw_.columns(0, q_), whitener_);
    for (Index j = 0; j < m_; ++j) whitener_(j, j) += noise_;
    deviance_ = invert_cholesky(whitener_, noise_) - padding_ * std::log(noise_);
    white_ = white_buffer_.shaped(m_, raw_.cols);
    multiply_rows<Part::kLowerLeft>(whitener_, raw_.transposed(), white_);
  }

  // gram_ = G, packed, and doubt_ = what theta's posterior covariance adds to theta G theta', packed
  void form_gram() {
    const LaneView design = white_.columns(0, q_).transposed();
    gram_ = gram_buffer_.shaped(packed_size(q_), 1);
    Lanes* gram = gram_.data;
    row_products<Part::kLowerResult>(design, design,
                                     [&](Index a, Index b, const Lanes& value) { gram[packed_index(a, b)] = value; });
    for (Index e = 0; e < gram_.rows; ++e) slot(grams_, e) = gram[e];

    const Index n_tiles = tables_.spread.rows() / gram_.rows;
    doubt_ = doubt_buffer_.shaped(n_tiles * kSpreadTile, 1);
    const double* spread = tables_.spread.data();
    for (Index tile = 0; tile < n_tiles; ++tile) {
      std::array<Lanes, kSpreadTile> sum;
      for (auto& entry : sum) entry.setZero();
      for (Index e = 0; e < gram_.rows; ++e, spread += kSpreadTile)
        for (Index j = 0; j < kSpreadTile; ++j) sum[j] += gram[e] * spread[j];
      for (Index j = 0; j < kSpreadTile; ++j) doubt_(tile * kSpreadTile + j, 0) = sum[j];
    }
  }

  // The scores' posterior. Leaves the whitened residual in white_'s last column, and explained_ = L^-1 X W Cov(z)^1/2.
  void find_scores() {
    const LaneView loadings = white_.columns(q_, r_);
    const LaneView residual = white_.columns(q_ + r_, 1);
    const LaneView root = root_buffer_.shaped(r_, r_);
    const LaneView vectors = scratch_buffer_.shaped(std::max(q_, r_), 3);
    const LaneView pull{vectors.data, r_, 1, 3, 1};
    const LaneView half{vectors.data + 1, r_, 1, 3, 1};
    const LaneView score{vectors.data + 2, r_, 1, 3, 1};

    multiply_column(white_.columns(0, q_).transposed(), residual, vectors);
    for (Index a = 0; a < q_; ++a) slot(targets_, a) = vectors(a, 0);

    row_products<Part::kLowerResult>(
        loadings.transposed(), loadings.transposed(),
        [&](Index a, Index b, const Lanes& value) { root(a, b) = value + doubt_(packed_index(a + 1, b + 1), 0); });
    for (Index a = 0; a < r_; ++a) root(a, a) += 1;
    deviance_ += invert_cholesky(root, 1);
    multiply_column(loadings.transposed(), residual, pull);
    for (Index a = 0; a < r_; ++a) pull(a, 0) -= doubt_(packed_index(a + 1, 0), 0);
    multiply_column(root, pull, half);
    multiply_column(root.transposed(), half, score);
    deviance_ += squared_norm(residual) + doubt_(0, 0) - squared_norm(half);
    sums_.deviance += deviance_.sum();

    slot(moments_, 0) = present_;
    for (Index a = 0; a < r_; ++a) slot(moments_, packed_index(a + 1, 0)) = score(a, 0);
    row_products<Part::kLowerResult>(root.transposed(), root.transposed(), [&](Index a, Index b, const Lanes& value) {
      slot(moments_, packed_index(a + 1, b + 1)) = value * present_ + score(a, 0) * score(b, 0);
      if (a == b) half(a, 0) = value;
    });
    for (Index a = 0; a < r_; ++a) sums_.worth[a] += (score(a, 0).square() / half(a, 0) + half(a, 0).log()).sum();

    for (Index j = 0; j < m_; ++j)
      for (Index a = 0; a < r_; ++a) residual(j, 0) -= loadings(j, a) * score(a, 0);
    explained_ = explained_buffer_.shaped(m_, r_);
    multiply_rows<Part::kLowerLeft>(root, loadings, explained_.transposed());
  }

  // Here P = L^-T (I - explained_ explained_') L^-1 and a = L^-T residual.
  void add_variance_sums() {
    const LaneView design = white_.columns(0, q_);
    const LaneView residual = white_.columns(q_ + r_, 1);
    const LaneView pushed = pushed_buffer_.shaped(m_, n_variances_);  // L^-1 K_v a
    const LaneView gradient = gradient_buffer_.shaped(std::max(q_, m_), 1);

    multiply_column(whitener_.transposed(), residual, gradient);
    multiply_column(whitener_, gradient, pushed);
    Lanes trace = squared_norm(whitener_) - padding_ / noise_;
    row_products(whitener_.transposed(), explained_.transposed(),
                 [&](Index, Index, const Lanes& value) { trace -= value.square(); });
    sums_.expected[0] += trace.sum();

    const LaneView diagonal = scratch_buffer_.shaped(q_, 1);  // of X' P X
    for (Index a = 0; a < q_; ++a) diagonal(a, 0) = gram_(packed_index(a, a), 0);
    row_products(design.transposed(), explained_.transposed(),
                 [&](Index a, Index, const Lanes& value) { diagonal(a, 0) -= value.square(); });
    multiply_column(design.transposed(), residual, gradient);
    const LaneView shaped = shaped_buffer_.shaped(n_variances_ - 1, q_);
    for (Index v = 0; v < shaped.rows; ++v) {
      trace.setZero();
      for (Index a = 0; a < q_; ++a) {
        shaped(v, a) = gradient(a, 0) * input_.shapes(a, v);
        trace += diagonal(a, 0) * input_.shapes(a, v);
      }
      sums_.expected[v + 1] += trace.sum();
    }
    multiply_rows(design, shaped, pushed.columns(1, shaped.rows));

    const LaneView seen = scratch_buffer_.shaped(n_variances_, 1);
    multiply_column(pushed.transposed(), residual, seen);
    for (Index v = 0; v < n_variances_; ++v) sums_.seen[v] += seen(v, 0).sum();
    const LaneView absorbed = scratch_buffer_.shaped(n_variances_, r_);
    multiply_rows(pushed.transposed(), explained_.transposed(), absorbed);
    row_products<Part::kLowerResult>(pushed.transposed(), pushed.transposed(),
                                     [&](Index v, Index w, const Lanes& x) { sums_.information(v, w) += x.sum(); });
    row_products<Part::kLowerResult>(absorbed, absorbed,
                                     [&](Index v, Index w, const Lanes& x) { sums_.information(v, w) -= x.sum(); });
  }

  void add_block() {
    sums_.precision.noalias() += grams_.topRows(filled_).transpose() * moments_.topRows(filled_);
    for (Index a = 0; a <= r_; ++a) {
      sums_.target.col(a).noalias() +=
          targets_.topRows(filled_).transpose() * moments_.col(packed_index(a, 0)).head(filled_);
      for (Index b = 0; b <= a; ++b) sums_.moments(a, b) += moments_.col(packed_index(a, b)).head(filled_).sum();
    }
    if (r_ == 0) sums_.scatter.noalias() += targets_.topRows(filled_).transpose() * targets_.topRows(filled_);
    filled_ = 0;
  }

  Lanes present_, padding_, deviance_;
  const RowsView& rows_;
  const PassInput& input_;
  const Tables& tables_;
  Sums& sums_;
  Index q_, r_, n_variances_, m_ = 0, filled_ = 0;
  double noise_;
  Eigen::RowVectorXd one_row_;
  Matrix grams_, moments_, targets_;  // a row for each subject of the block
  LaneBuffer raw_buffer_, white_buffer_, whitener_buffer_, gram_buffer_, doubt_buffer_, root_buffer_, explained_buffer_,
      pushed_buffer_, gradient_buffer_, shaped_buffer_, scratch_buffer_;
  LaneView raw_{}, white_{}, whitener_{}, gram_{}, doubt_{}, explained_{};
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
              has_shape(input.spread, packed_size(q), packed_size(k)),
          "the model's parts have shapes that do not agree");
  const Index n = rows.offsets.size() - 1;

  const Tables tables(input);
  const Sums zero{Matrix::Zero(packed_size(q), packed_size(k)),
                  Matrix::Zero(q, k),
                  Matrix::Zero(k, k),
                  Vector::Zero(k - 1),
                  Matrix::Zero(q, q),
                  Vector::Zero(v),
                  Vector::Zero(v),
                  Matrix::Zero(v, v),
                  0};
  Sums sums = sum_over_shards(
      Shards::of(n, 4 * kBlock, 16 * kBlock), runner, zero,
      [&](Index begin, Index end, Sums& part) { ShardPass(rows, input, tables, part).add(begin, end); });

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
