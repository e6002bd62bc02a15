#include "likelihood/marker_pass.hpp"

#include <cmath>

namespace loeve::likelihood {

Tables::Tables(const MarkerInput& input, Index n_known)
    : spectrum(input.spectra * input.variances.tail(input.spectra.cols())) {
  const Index q = input.basis.cols();
  const Index k = input.theta.rows();
  functions.resize(input.basis.rows(), q + k);
  functions << input.basis, input.basis * input.theta.bottomRows(k - n_known).transpose(),
      input.basis * input.theta.topRows(n_known).transpose();
  if (input.theta_covariance.isZero(0)) return;
  theta_covariance = RowMatrix::Zero(tiles_for(packed_size(k)) * packed_size(q), kTile);
  for (Index tile = 0; tile < tiles_for(packed_size(k)); ++tile) {
    const Index width = std::min(kTile, packed_size(k) - tile * kTile);
    theta_covariance.block(tile * packed_size(q), 0, packed_size(q), width) =
        input.theta_covariance.middleCols(tile * kTile, width);
  }
}

MarkerPass::MarkerPass(const RowsView& rows, const MarkerInput& input, const Tables& tables, Index n_known,
                       MarkerSums& sums)
    : rows_(rows),
      input_(input),
      tables_(tables),
      sums_(sums),
      q_(input.basis.cols()),
      k_(input.theta.rows()),
      r_(k_ - n_known),
      n_variances_(input.variances.size()),
      noise_(input.variances[0]),
      lane_rows_(kLanes, q_ + k_),
      precision_(RowMatrix::Zero(k_ > 1 && sums.precision.size() > 0 ? packed_size(q_) + kGramRowsAtOnce : 0,
                                 tiles_for(packed_size(k_)) * kTile)),
      targets_(kBlock, q_),
      grams_(gram_buffer_.shaped(k_ > 1 ? kBlock / kLanes : 2, packed_size(q_) + kGramRowsAtOnce)),
      parameter_variance_(parameter_variance_buffer_.shaped(precision_.cols(), 1)) {}

// raw_ = [X, X W, y - X B x]
void MarkerPass::load(const Batch& batch) {
  std::array<Index, kLanes> counts{};
  for (Index lane = 0; lane < batch.size; ++lane) counts[lane] = rows_.count(batch.subjects[lane]);
  m_ = std::max<Index>(1, *std::max_element(counts.begin(), counts.end()));
  for (Index lane = 0; lane < kLanes; ++lane) padding_[lane] = static_cast<double>(m_ - counts[lane]);

  const LaneView raw = raw_ = raw_buffer_.shaped(m_, q_ + r_ + 1);
  const Index width = q_ + k_;
  const Index last = q_ + r_;
  for (Index j = 0; j < m_; ++j) {
    for (Index lane = 0; lane < kLanes; ++lane) {
      double* __restrict row = lane_rows_.row(lane).data();
      if (j >= counts[lane]) {
        std::fill_n(row, width, 0);
        continue;
      }
      const double* field = rows_.fields.row(rows_.offsets[batch.subjects[lane]] + j).data();
      const double* f = tables_.functions.row(first_spline(field, tables_.functions.rows())).data();
      for (Index a = 0; a < width; ++a)
        row[a] = field[1] * f[a] + field[2] * f[width + a] + field[3] * f[2 * width + a] + field[4] * f[3 * width + a];
      row[last] = field[kRowFields - 1] - row[last];
      for (Index a = 1; a < batch.known.rows; ++a) row[last] -= batch.known(a, 0)[lane] * row[last + a];
    }
    const double* __restrict from = lane_rows_.data();
    double* __restrict to = raw(j, 0).data();
    for (Index a = 0; a <= last; ++a)
      for (Index lane = 0; lane < kLanes; ++lane) to[a * kLanes + lane] = from[lane * width + a];
  }
}

// white_ = L^-1 raw_, where R = L L'. Returns log det R.
Lanes MarkerPass::whiten() {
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
  const Lanes log_det = invert_cholesky(whitener_, noise_);
  multiply_rows<Part::kLowerLeft>(whitener_, raw_.transposed(), white_);
  return log_det - padding_ * std::log(noise_);
}

// gram_ = G, packed, and parameter_variance_ = what theta's posterior covariance adds to theta G theta', packed
void MarkerPass::form_gram() {
  const LaneView design = white_.columns(0, q_).transposed();
  Lanes* const packed = gram_;
  const Index n_entries = packed_size(q_);
  row_products<Part::kLowerResult>(
      design, design, [packed](Index a, Index b, const Lanes& value) { packed[packed_index(a, b)] = value; });
  if (k_ == 1)
    for (Index e = 0; e < n_entries; ++e) packed[grams_.row_stride + e] += packed[e];

  const double* theta_covariance = tables_.theta_covariance.data();
  for (Index tile = 0; tile < tables_.theta_covariance.rows() / n_entries; ++tile) {
    std::array<Lanes, kTile> sum;
    for (auto& entry : sum) entry.setZero();
    for (Index e = 0; e < n_entries; ++e, theta_covariance += kTile)
      for (Index j = 0; j < kTile; ++j) sum[j] += packed[e] * theta_covariance[j];
    std::copy(sum.begin(), sum.end(), &parameter_variance_(tile * kTile, 0));
  }
}

Lanes MarkerPass::add_evidence(const Batch& batch, LaneView precision, LaneView precision_mean) {
  load(batch);
  Lanes deviance = whiten();
  gram_ = &grams_(k_ > 1 ? batch.place / kLanes : 0, 0);
  form_gram();

  const LaneView loadings = white_.columns(q_, r_).transposed();
  const LaneView residual = white_.columns(q_ + r_, 1);
  const LaneView products = scratch_buffer_.shaped(q_ + r_, 1);
  multiply_column(white_.columns(0, q_ + r_).transposed(), residual, products);
  for (Index a = 0; a < q_; ++a) targets_.block<kLanes, 1>(batch.place, a) = products(a, 0);
  row_products<Part::kLowerResult>(loadings, loadings,
                                   [precision](Index a, Index b, const Lanes& value) { precision(a, b) += value; });

  const LaneView x = batch.known;
  const auto parameter_variance = [&](Index a, Index b) -> const Lanes& {
    return parameter_variance_(packed_index(a, b), 0);
  };
  for (Index a = 0; a < r_; ++a) {
    precision_mean(a, 0) += products(q_ + a, 0);
    for (Index b = 0; b < x.rows; ++b) precision_mean(a, 0) -= parameter_variance(x.rows + a, b) * x(b, 0);
    for (Index b = 0; b <= a; ++b) precision(a, b) += parameter_variance(x.rows + a, x.rows + b);
  }
  for (Index a = 0; a < x.rows; ++a)
    for (Index b = 0; b <= a; ++b) deviance += (a == b ? 1 : 2) * parameter_variance(a, b) * x(a, 0) * x(b, 0);
  return deviance + squared_norm(residual);
}

// Here P = L^-T (I - explained explained') L^-1 and a = L^-T residual.
void MarkerPass::add_variance_sums(LaneView root, LaneView score) {
  const LaneView design = white_.columns(0, q_);
  const LaneView loadings = white_.columns(q_, r_);
  const LaneView residual = white_.columns(q_ + r_, 1);
  const LaneView explained = raw_buffer_.shaped(m_, r_);
  const LaneView pushed = pushed_buffer_.shaped(m_, n_variances_);  // L^-1 K_v a
  const LaneView vectors = scratch_buffer_.shaped(std::max({q_, m_, n_variances_}), 2);
  const LaneView gradient = vectors.columns(0, 1);
  const LaneView diagonal = vectors.columns(1, 1);

  multiply_column(loadings, score, vectors);
  for (Index j = 0; j < m_; ++j) residual(j, 0) -= vectors(j, 0);
  multiply_rows<Part::kLowerLeft>(root, loadings, explained.transposed());

  multiply_column(whitener_.transposed(), residual, gradient);
  multiply_column(whitener_, gradient.top(m_), pushed);
  Lanes trace = squared_norm(whitener_) - padding_ / noise_;
  subtract_squared_products(whitener_.transposed(), explained.transposed(), LaneView{&trace, m_, 1, 0, 0});
  sums_.expected[0] += trace.sum();

  for (Index a = 0; a < q_; ++a) diagonal(a, 0) = gram_[packed_index(a, a)];
  subtract_squared_products(design.transposed(), explained.transposed(), diagonal);  // now that of X' P X
  multiply_column(design.transposed(), residual, gradient);
  const LaneView shaped = small_buffer_.shaped(n_variances_ - 1, q_);
  for (Index v = 0; v < shaped.rows; ++v) {
    const double* shape = input_.spectra.col(v).data();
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
  const LaneView absorbed = small_buffer_.shaped(n_variances_, r_);
  const LaneView products = scratch_buffer_.shaped(n_variances_, 2 * n_variances_);
  multiply_rows(pushed.transposed(), explained.transposed(), absorbed);
  multiply_rows<Part::kLowerResult>(pushed.transposed(), pushed.transposed(), products);
  multiply_rows<Part::kLowerResult>(absorbed, absorbed, products.columns(n_variances_, n_variances_));
  for (Index v = 0; v < n_variances_; ++v)
    for (Index w = 0; w <= v; ++w) sums_.information(v, w) += (products(v, w) - products(v, n_variances_ + w)).sum();
}

void MarkerPass::add_block(const RowMatrix& moments, Index n_subjects) {
  const auto targets = targets_.topRows(n_subjects);
  for (Index a = 0; a < k_; ++a)
    sums_.target.col(a).noalias() += targets.transpose() * moments.col(packed_index(a, 0)).head(n_subjects).eval();
  if (r_ == 0) sums_.scatter.noalias() += targets.transpose() * targets;
  if (precision_.size() > 0) add_precision(moments, n_subjects);
}

// precision_ += grams' moments, straight from the lanes: a general product would first copy both.
EIGEN_DONT_INLINE void MarkerPass::add_precision(const RowMatrix& moments, Index n_subjects) {
  using Tile = Eigen::Array<double, kTile, 1>;
  const LaneView grams = grams_;
  const Index width = moments.cols();
  const Index n_batches = n_subjects / kLanes;
  for (Index e = 0; e < packed_size(q_); e += kGramRowsAtOnce)
    for (Index pair = 0; pair < width; pair += kTile) {
      double* const out = &precision_(e, pair);
      std::array<Tile, kGramRowsAtOnce> sum;
      for (Index i = 0; i < kGramRowsAtOnce; ++i) sum[i] = Eigen::Map<const Tile>(out + i * width);
      const double* moment = moments.data() + pair;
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

void MarkerPass::finish() {
  if (sums_.precision.size() == 0) return;
  if (k_ > 1) {
    sums_.precision += precision_.topLeftCorner(packed_size(q_), packed_size(k_));
  } else {
    for (Index e = 0; e < packed_size(q_); ++e) sums_.precision(e, 0) += grams_(1, e).sum();
  }
}

}  // namespace loeve::likelihood
