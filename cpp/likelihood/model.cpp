#include "likelihood/model.hpp"

#include "likelihood/coupling.hpp"

namespace loeve::likelihood {

Bases Model::bases() const {
  Bases out;
  for (const MarkerModel& own : markers) out.push_back(own.basis());
  return out;
}

void Model::check(const Bases& bases) const {
  for (const Smooths* each : {&known, &components})
    require(each->count() >= 1 && each->values.rows() == bases.size() &&
                has_shape(each->size, bases.n_markers(), each->count()) &&
                has_shape(each->roughness, bases.n_markers(), each->count()),
            "the model is for another basis");
  require(has_shape(coupling, bases.n_markers(), 2), "each marker needs its coupling");
  for (const MarkerModel& own : markers) {
    own.markov.check();
    own.family.check();
    require(own.is_free.size() == fpca::kProcesses && own.log_noise.size() == kNoiseNodes, "the model lacks variances");
  }
}

double Model::curve_variance(const Bases& bases, Index marker) const {
  return bases.rows(components.values, marker).squaredNorm() + markers[marker].markov.variances.sum();
}

Matrix Model::latent_known(const Bases& bases) const {
  Matrix out = known.values;
  out.col(0) -= coupled_part(*this, bases);
  return out;
}

Vector Model::total_variances(const Bases& bases) const {
  Vector out(bases.n_markers());
  for (Index m = 0; m < out.size(); ++m)
    out[m] = curve_variance(bases, m) +
             (markers[m].family.is_discrete() ? markers[m].within_scale : markers[m].log_noise.array().exp().mean());
  return out;
}

Vector Model::variances() const {
  Vector out(markers.size() * kVariances);
  for (Index m = 0; m < static_cast<Index>(markers.size()); ++m)
    out.segment<kVariances>(m * kVariances) << markers[m].log_noise, markers[m].markov.variances;
  return out;
}

void Model::set_variances(const Vector& variances) {
  for (Index m = 0; m < static_cast<Index>(markers.size()); ++m) {
    markers[m].log_noise = variances.segment<kNoiseNodes>(m * kVariances);
    markers[m].markov.variances = variances.segment<fpca::kProcesses>(m * kVariances + kNoiseNodes).cwiseMax(0);
  }
}

PassInput Model::pass_input(const Bases& bases, Index n_coarse, const std::vector<Index>& n_detail_levels) const {
  PassInput input{{}, n_coarse, 1, 1};
  const Matrix latent = latent_known(bases);
  for (Index m = 0; m < bases.n_markers(); ++m) {
    const MarkerModel& own = markers[m];
    const Matrix& functions = bases[m].functions;
    input.markers.push_back({own.knots, functions * bases.rows(latent, m), functions * bases.rows(components.values, m),
                             own.markov, own.noise_knots, own.log_noise, own.tails, own.family,
                             functions.leftCols(known.count() > 1 ? functions.cols() : n_coarse),
                             n_detail_levels.empty() ? 0 : n_detail_levels[m]});
  }
  return input;
}

Gradient Gradient::of(const Sums& sums, const Bases& bases) {
  const auto on_both_sides = [&](const Matrix& lower) {
    return bases.along_functions(bases.along_functions(lower.selfadjointView<Eigen::Lower>()).transpose());
  };
  Matrix blocks = Matrix::Zero(sums.explained.rows(), sums.explained.cols());
  std::vector<Vector> of_thresholds;
  Index first = 0;
  for (const MarkerSums& own : sums.markers) {
    of_thresholds.emplace_back(own.threshold_scores);
    blocks.block(first, first, own.filtered.rows(), own.filtered.cols()) = own.filtered;
    first += own.filtered.rows();
  }
  return {on_both_sides(blocks),           on_both_sides(blocks - sums.explained),
          on_both_sides(sums.scatter),     bases.along_functions(sums.known_score),
          (sums.seen - sums.expected) / 2, of_thresholds};
}

Matrix Gradient::definite_information() const {
  constexpr double kRounding = 1e-14;
  Matrix out = information;
  out.diagonal() = information.diagonal().cwiseAbs() + kRounding * filtered.diagonal().cwiseAbs();
  out.diagonal().array() += kRounding * out.diagonal().mean();
  return out;
}

double Gradient::along(const Model& from, const Model& to) const {
  const Matrix twice = scatter - information;
  const auto against = [&](const Matrix& w) { return (twice * w).cwiseProduct(w).sum() / 2; };
  double by_thresholds = 0;
  for (size_t m = 0; m < of_thresholds.size(); ++m)
    by_thresholds += of_thresholds[m].dot(to.markers[m].family.thresholds - from.markers[m].family.thresholds);
  return by_thresholds + of_known.cwiseProduct(to.known.values - from.known.values).sum() +
         against(to.components.values) - against(from.components.values) +
         of_variances.dot(to.variances() - from.variances());
}

}  // namespace loeve::likelihood
