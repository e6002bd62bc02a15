#include "likelihood/information.hpp"

namespace loeve::likelihood {
namespace {

using fpca::Batch;

Index symmetric_index(Index i, Index j) { return packed_index(std::max(i, j), std::min(i, j)); }

std::vector<Index> first_functions_of(const PassInput& input) {
  std::vector<Index> firsts{0};
  for (const MarkerInput& own : input.markers) firsts.push_back(firsts.back() + own.functions.cols());
  return firsts;
}

}  // namespace

ProductSum::ProductSum(Index n_left, Index n_right) : total_(Matrix::Zero(n_left, n_right)) {
  constexpr Index kMostEntries = 4'000'000;
  constexpr Index kMostSubjects = 120;  // no power of 2, whose strides would collide in the cache
  const Index n_batches = std::clamp<Index>(kMostEntries / (n_left + n_right + 1), kLanes, kMostSubjects) / kLanes;
  left_.resize(n_batches * kLanes, n_left);
  right_.resize(n_batches * kLanes, n_right);
}

void ProductSum::next() {
  filled_ += kLanes;
  if (filled_ == left_.rows()) total();
}

const Matrix& ProductSum::total() {
  if (filled_ > 0) total_.noalias() += left_.topRows(filled_).transpose() * right_.topRows(filled_);
  filled_ = 0;
  return total_;
}

InformationSums::InformationSums(const PassInput& input, Sums& sums)
    : input_(input),
      sums_(sums),
      rank_(sums.revealed.rows()),
      first_functions_(first_functions_of(input)),
      n_variances_(sums.seen.size()),
      n_coarse_(input.n_coarse * static_cast<Index>(input.markers.size())),
      whitened_(input.markers.size()),
      scores_by_functions_(packed_size(n_coarse_), packed_size(rank_)),
      revealed_by_errors_(packed_size(n_coarse_), packed_size(rank_)),
      crossed_(n_coarse_ * rank_, n_coarse_ * rank_),
      scores_by_variances_(n_coarse_ * n_variances_, rank_),
      errors_by_variances_(rank_ * n_variances_, n_coarse_),
      known_by_functions_(sums.known_information.size() > 0 ? packed_size(first_functions_.back()) : 0,
                          packed_size(sums.known_products.rows())) {
  for (size_t m = 0; m < input.markers.size(); ++m)
    for (Index j = 0; j < input.n_coarse; ++j) coarse_.push_back(first_functions_[m] + j);
  const Index n = first_functions_.back() + n_variances_;
  products_ = buffers_[0].shaped(n, n);
  with_errors_ = buffers_[1].shaped(n, 1);
  with_components_ = buffers_[2].shaped(n, rank_);
  revealed_ = buffers_[3].shaped(rank_, rank_);
  totals_ = buffers_[4].shaped(n_variances_, n_variances_);
}

LaneView InformationSums::columns_of(const Batch& batch, Index marker) {
  return whitened_[marker].shaped(input_.markers[marker].functions.cols() + kVariances, batch.rows(marker).count);
}

void InformationSums::add(const Batch& batch, const Matrix& known, bool is_sampled) {
  has_functions_ = has_functions_ && batch.repeats_design();
  for (Index m = 0; m < static_cast<Index>(input_.markers.size()); ++m)
    add_variances(batch, m, columns_of(batch, m).bottom(kVariances));
  add_scores(batch);
  if (is_sampled || known.cols() > 1) find_products(batch);
  add_known(batch, known);
  if (!is_sampled) return;
  sums_.n_sampled += batch.weights().sum();
  if (n_coarse_ > 0) add_components(batch);
  const Index first = first_functions_.back();
  for (Index v = 0; v < n_variances_; ++v)
    for (Index w = 0; w <= v; ++w) totals_(v, w) += batch.weights() * products_(first + v, first + w);
}

// Sets the rows of `pushed` to K alpha, and adds the gradient. A node's K is its share of each row's noise.
void InformationSums::add_variances(const Batch& batch, Index marker, LaneView pushed) {
  const auto [first, count] = batch.rows(marker);
  const Lanes* alpha = batch[Batch::kSolved] + first;
  std::array<Lanes, kVariances> expected;
  expected.fill(Lanes::Zero());
  std::copy_n(batch.traces(marker).begin(), fpca::kProcesses, expected.begin() + kNoiseNodes);
  for (Index j = 0; j < count; ++j) {
    Lanes place;  // among the nodes
    for (int lane = 0; lane < kLanes; ++lane) {
      const Spline::Row& hats = batch.noise_splines(first + j, lane);
      place[lane] = static_cast<double>(hats.first) + hats.value[1];
    }
    for (Index node = 0; node < kNoiseNodes; ++node) {
      const Lanes share = (1 - (place - static_cast<double>(node)).abs()).max(0) * batch[Batch::kNoise][first + j];
      pushed(node, j) = share * alpha[j];
      expected[node] += share * batch[Batch::kPrecision][first + j];
    }
  }
  fpca::correlation_products(batch.steps() + first, batch.disturbances() + first, count, batch.gradients() + first,
                             [pushed](int v, Index j, const Lanes& value) { pushed(kNoiseNodes + v, j) = value; });
  std::array<Lanes, kVariances> scores;
  for (Index v = 0; v < kVariances; ++v) {
    Lanes seen = Lanes::Zero();
    for (Index j = 0; j < count; ++j) seen += pushed(v, j) * alpha[j];
    sums_.seen[marker * kVariances + v] += batch.total(seen);
    sums_.expected[marker * kVariances + v] += batch.total(expected[v]);
    scores[v] = (seen - expected[v]) / 2;
  }

  const bool has_own_noise = input_.markers[marker].family.has_own_noise();
  Lanes of_mean = Lanes::Zero();
  Lanes of_noise = Lanes::Zero();
  for (Index node = 0; node < kNoiseNodes && !has_own_noise; ++node) of_noise += scores[node];
  for (Index j = 0; j < count; ++j) {
    of_mean += alpha[j];
    if (has_own_noise) of_noise += batch[Batch::kByNoise][first + j];
  }
  sums_.markers[marker].with_mean_score += Eigen::Vector3d(
      batch.total(of_mean.square()), batch.total(of_mean * scores[kNoiseNodes]), batch.total(of_mean * of_noise));
}

// X' P X = (L^-1 X)' (L^-1 X) - (X' L^-T Y) (X' L^-T Y)', whose first term has a block for each marker.
void InformationSums::find_products(const Batch& batch) {
  const Index n_functions = first_functions_.back();
  const auto n_markers = static_cast<Index>(input_.markers.size());
  const LaneView with_loadings = buffers_[5].shaped(n_functions + n_variances_, rank_);
  const auto places_of = [&](Index m) {
    return [q = input_.markers[m].functions.cols(), first = first_functions_[m],
            variances = n_functions + m * kVariances](Index i) { return i < q ? first + i : variances + i - q; };
  };
  for (Index m = 0; m < n_markers; ++m) {
    const auto [first, count] = batch.rows(m);
    const LaneView columns = columns_of(batch, m);
    const Index q = columns.rows - kVariances;
    if (!has_functions_) batch.evaluate(m, input_.markers[m].functions, columns);
    for (Index i = has_functions_ ? q : 0; i < columns.rows; ++i)
      fpca::whiten(batch.steps() + first, count, &columns(i, 0), &columns(i, 0));
    row_products(
        columns, batch.loadings().columns(first, count),
        [with_loadings, place = places_of(m)](Index i, Index a, const Lanes& x) { with_loadings(place(i), a) = x; });
    row_products({batch[Batch::kWhitened] + first, 1, count, 1, 1}, columns,
                 [out = with_errors_, place = places_of(m)](Index, Index i, const Lanes& x) { out(place(i), 0) = x; });
  }
  has_functions_ = true;
  row_products<Part::kLowerResult>(with_loadings, with_loadings,
                                   [out = products_](Index i, Index j, const Lanes& x) { out(i, j) = -x; });
  for (Index m = 0; m < n_markers; ++m)
    row_products<Part::kLowerResult>(
        columns_of(batch, m), columns_of(batch, m),
        [out = products_, place = places_of(m)](Index i, Index j, const Lanes& x) { out(place(i), place(j)) += x; });
  if (n_coarse_ > 0) multiply_rows(with_loadings, batch.root().transposed(), with_components_);
}

void InformationSums::add_scores(const Batch& batch) {
  const LaneView z = batch.scores();
  multiply_rows<Part::kLowerResult>(batch.root().transposed(), batch.root().transposed(), revealed_);
  for (Index a = 0; a < rank_; ++a) {
    const Lanes variance = revealed_(a, a);
    sums_.deviance_gain[a] += batch.total(z(a, 0).square() / variance + variance.log());
    sums_.score_fourths[a] += batch.total(z(a, 0).square().square());
    sums_.revealed_squares[a] += batch.total((1 - variance).square());
    for (Index b = 0; b <= a; ++b) {
      revealed_(a, b) = (a == b ? 1 : 0) - revealed_(a, b);
      sums_.revealed(a, b) += batch.total(revealed_(a, b));
      sums_.score_products(a, b) += batch.total(z(a, 0) * z(b, 0));
    }
  }
}

void InformationSums::add_known(const Batch& batch, const Matrix& known) {
  const Matrix weighted = batch.weights().matrix().asDiagonal() * known;
  sums_.known_products.noalias() += weighted.transpose().lazyProduct(known);
  if (sums_.known_information.size() == 0) return;
  for (Index i = 0; i < first_functions_.back(); ++i)
    for (Index j = 0; j <= i; ++j) known_by_functions_.left(packed_index(i, j)) = products_(i, j);
  for (Index a = 0; a < known.cols(); ++a)
    for (Index b = 0; b <= a; ++b)
      known_by_functions_.right(packed_index(a, b)) = weighted.col(a).cwiseProduct(known.col(b));
  known_by_functions_.next();
}

void InformationSums::add_components(const Batch& batch) {
  const LaneView z = batch.scores();
  const Index first_variance = first_functions_.back();
  const Lanes& weights = batch.weights();
  for (Index i = 0; i < n_coarse_; ++i) {
    const Lanes a = with_errors_(coarse_[i], 0);
    errors_by_variances_.right(i) = weights * a;
    for (Index j = 0; j <= i; ++j) {
      scores_by_functions_.left(packed_index(i, j)) = products_(coarse_[i], coarse_[j]);
      revealed_by_errors_.left(packed_index(i, j)) = a * with_errors_(coarse_[j], 0);
    }
    for (Index k = 0; k < rank_; ++k) {
      crossed_.left(k * n_coarse_ + i) = z(k, 0) * a;
      crossed_.right(k * n_coarse_ + i) = weights * with_components_(coarse_[i], k);
    }
    for (Index v = 0; v < n_variances_; ++v)
      scores_by_variances_.left(v * n_coarse_ + i) = products_(first_variance + v, coarse_[i]);
  }
  for (Index k = 0; k < rank_; ++k) {
    scores_by_variances_.right(k) = weights * z(k, 0);
    for (Index l = 0; l <= k; ++l) {
      scores_by_functions_.right(packed_index(k, l)) = weights * z(k, 0) * z(l, 0);
      revealed_by_errors_.right(packed_index(k, l)) = weights * revealed_(k, l);
    }
    for (Index v = 0; v < n_variances_; ++v)
      errors_by_variances_.left(v * rank_ + k) = with_components_(first_variance + v, k);
  }
  for (ProductSum* each :
       {&scores_by_functions_, &revealed_by_errors_, &crossed_, &scores_by_variances_, &errors_by_variances_})
    each->next();
}

// Fills the lower triangles.
void InformationSums::finish() {
  const Index n = n_coarse_;
  const Matrix squares = scores_by_functions_.total() + revealed_by_errors_.total();
  const Matrix& crossed = crossed_.total();
  for (Index k = 0; k < rank_; ++k)
    for (Index l = 0; l <= k; ++l)
      for (Index j = 0; j < n; ++j)
        for (Index i = 0; i < n; ++i)
          sums_.information(k * n + i, l * n + j) += (squares(symmetric_index(i, j), packed_index(k, l)) +
                                                      crossed(k * n + j, l * n + i) + crossed(l * n + i, k * n + j)) /
                                                     2;
  const Matrix& by_scores = scores_by_variances_.total();
  const Matrix& by_errors = errors_by_variances_.total();
  for (Index v = 0; v < n_variances_; ++v) {
    for (Index k = 0; k < rank_; ++k)
      for (Index i = 0; i < n; ++i)
        sums_.information(rank_ * n + v, k * n + i) += (by_scores(v * n + i, k) + by_errors(v * rank_ + k, i)) / 2;
    for (Index w = 0; w <= v; ++w) sums_.information(rank_ * n + v, rank_ * n + w) += totals_(v, w).sum() / 2;
  }

  const Index q = first_functions_.back();
  const Matrix& known = known_by_functions_.total();
  for (Index a = 0; a * q < sums_.known_information.rows(); ++a)
    for (Index b = 0; b <= a; ++b)
      sums_.known_information.block(a * q, b * q, q, q) += unpack(known.col(packed_index(a, b)), q);
}

}  // namespace loeve::likelihood
