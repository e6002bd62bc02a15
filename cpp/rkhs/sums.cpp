#include "rkhs/sums.hpp"

#include <cmath>

#include "rkhs/problem.hpp"

namespace loeve::rkhs {
namespace {

constexpr int kWidth = 4;

struct FoldSums {
  std::vector<Sums> folds;

  FoldSums& operator+=(const FoldSums& other) {
    for (size_t f = 0; f < folds.size(); ++f) folds[f] += other.folds[f];
    return *this;
  }
};

void add_subjects(const Curves& curves, const Spline& spline, const std::vector<Index>& subjects, Sums& sums) {
  constexpr int kRowBand = kWidth * kWidth;
  const auto n = static_cast<Index>(subjects.size());
  Matrix bands = Matrix::Zero(kWidth * spline.size(), n);
  Matrix totals = Matrix::Zero(spline.size(), n);
  for (Index s = 0; s < n; ++s) {
    const auto m = static_cast<double>(curves.count(subjects[s]));
    const double weight = 2 / (m * (m - 1));
    double squares = 0;
    for (Index j = curves.begin(subjects[s]); j < curves.end(subjects[s]); ++j) {
      const Spline::Row row = spline.at(curves.time(j));
      const Eigen::Map<const Eigen::Vector4d> x(row.value.data());
      const double r = curves.value(j);
      Eigen::Matrix<double, kRowBand, 1> band = Eigen::Matrix<double, kRowBand, 1>::Zero();
      for (int a = 0; a < kWidth; ++a)
        for (int b = a; b < kWidth; ++b) band[kWidth * a + b - a] = x[a] * x[b];
      const Index first = kWidth * row.first;
      bands.col(s).segment<kRowBand>(first) += std::sqrt(weight) * band;
      totals.col(s).segment<kWidth>(row.first) += std::sqrt(weight) * r * x;
      for (int e = 0; e < kRowBand; ++e)
        sums.bands.col(first + e).segment<kRowBand>(first) -= (weight * band[e]) * band;
      sums.products.block<kWidth, kWidth>(row.first, row.first) -= weight * r * r * x * x.transpose();
      sums.constant += weight * squares * r * r;
      squares += r * r;
    }
  }
  sums.bands.noalias() += bands * bands.transpose();
  sums.products.noalias() += totals * totals.transpose();
  sums.n_subjects += static_cast<double>(n);
}

}  // namespace

Sums& Sums::operator+=(const Sums& other) {
  bands += other.bands;
  products += other.products;
  constant += other.constant;
  n_subjects += other.n_subjects;
  return *this;
}

std::vector<Sums> sum_folds(const Curves& curves, const Spline& spline, const IndicesView& fold, Index n_folds,
                            const Runner& runner) {
  require(spline.degree() + 1 == kWidth, "the sums need cubic splines");
  require(n_folds >= 1 && fold.size() == curves.n_subjects() && (fold.array() >= 0 && fold.array() < n_folds).all(),
          "each subject needs a fold");
  const Index q = spline.size();
  const FoldSums zero{std::vector(n_folds, Sums{Matrix::Zero(kWidth * q, kWidth * q), Matrix::Zero(q, q), 0, 0})};
  const auto add = [&](Index begin, Index end, FoldSums& part) {
    std::vector<std::vector<Index>> members(n_folds);
    for (Index i = begin; i < end; ++i)
      if (curves.count(i) > 1) members[fold[i]].push_back(i);
    for (Index f = 0; f < n_folds; ++f) add_subjects(curves, spline, members[f], part.folds[f]);
  };
  return sum_over_shards(Shards::of(curves.n_subjects(), 512, 2048), runner, zero, add).folds;
}

Basis sobolev_basis(const Spline& spline) {
  const Index q = spline.size();
  const Matrix gram = spline.gram();
  const Vector integrals = gram.rowwise().sum();
  const Vector rise = Vector::Unit(q, q - 1) - Vector::Unit(q, 0);
  const Eigenpairs pairs =
      symmetric_eigen(gram, integrals * integrals.transpose() + rise * rise.transpose() + spline.gram(2));
  // Where knots crowd, the roughest functions' sizes are lost in rounding. Any small size serves for rescaling.
  return {pairs.vectors, pairs.values.cwiseMax(1e-15)};
}

double Loss::at(const Matrix& b) const {
  const Vector packed = svec(b);
  const Index p = packed.size();
  return packed.dot(symmetric_times(hessian.topLeftCorner(p, p), packed) / 2 - linear.head(p)) + constant;
}

Loss loss_in_basis(const Sums& sums, const Basis& basis) {
  const Matrix& f = basis.functions;
  const Index q = f.cols();
  // Takes a band to the packed entries of f' S f.
  Matrix map = Matrix::Zero(kWidth * q, packed_size(q));
  for (Index k = 0; k < q; ++k)
    for (Index l = 0; l <= k; ++l)
      for (Index a = 0; a < q; ++a)
        for (Index b = a; b < std::min(a + kWidth, q); ++b)
          map(kWidth * a + b - a, packed_index(k, l)) = f(a, k) * f(b, l) + (a == b ? 0 : f(b, k) * f(a, l));
  const Matrix fourth = map.transpose() * (sums.bands * map).eval();

  // B goes to S B S, so entry (kl, mn) is S_km S_ln, made symmetric and given svec's weights.
  const auto pair = [](Index a, Index b) { return packed_index(std::max(a, b), std::min(a, b)); };
  Matrix hessian(packed_size(q), packed_size(q));
  for (Index k = 0; k < q; ++k)
    for (Index l = 0; l <= k; ++l)
      for (Index m = 0; m <= k; ++m)
        for (Index n = 0; n <= m; ++n) {
          const double weight = (k == l ? std::sqrt(0.5) : 1) * (m == n ? std::sqrt(0.5) : 1);
          hessian(pair(m, n), pair(k, l)) = weight * (fourth(pair(k, m), pair(l, n)) + fourth(pair(k, n), pair(l, m)));
        }
  hessian.triangularView<Eigen::StrictlyLower>() = hessian.transpose();
  return {std::move(hessian), svec(f.transpose() * sums.products * f), sums.constant, sums.n_subjects};
}

}  // namespace loeve::rkhs
