#include "likelihood/changing_sums.hpp"

namespace loeve::likelihood {
namespace {

Index count_functions(const PassInput& input) {
  Index count = 0;
  for (const MarkerInput& own : input.markers) count += own.functions.cols();
  return count;
}

}  // namespace

ChangingSums::ChangingSums(const fpca::Observed& observed, const PassInput& input, Sums& sums)
    : observed_(observed),
      input_(input),
      sums_(sums),
      n_constant_(observed.covariates.cols() + 1),
      n_changing_(observed[0].terms.cols()),
      n_functions_(count_functions(input)),
      products_(n_changing_ * (n_changing_ + 1) * n_functions_ * n_functions_, n_changing_ > 0 ? n_constant_ : 0) {}

void ChangingSums::add_scores(const fpca::Batch& batch, Index marker, Index first_spline) {
  constexpr int kWidth = 4;
  const fpca::MarkerRows& own = observed_[marker];
  for (int lane = 0; lane < kLanes; ++lane)
    for (Index j = 0, row = batch.rows(marker).first; j < batch.count(marker, lane); ++j, ++row) {
      const Spline::Row& splines = batch.splines(row, lane);
      const double alpha = batch.weights()[lane] * batch[fpca::Batch::kSolved][row][lane];
      sums_.known_score.block(first_spline + splines.first, n_constant_, kWidth, n_changing_).noalias() +=
          alpha * Eigen::Map<const Eigen::Vector4d>(splines.value.data()) *
          own.terms.row(own.curves.begin(batch.subjects()[lane]) + j);
    }
}

// L^-1 X, with a row for each of the marker's columns of X.
LaneView ChangingSums::whitened_functions(const fpca::Batch& batch, Index marker) {
  const auto [first, count] = batch.rows(marker);
  const fpca::MarkerRows& own = observed_[marker];
  const Index q = input_.markers[marker].functions.cols();
  const LaneView columns = buffers_[0].shaped((n_changing_ + 1) * q, count);
  batch.evaluate(marker, input_.markers[marker].functions, columns);
  for (Index j = 0; j < count; ++j)
    for (Index a = 0; a < n_changing_; ++a) {
      Lanes x = Lanes::Zero();
      for (int lane = 0; lane < kLanes; ++lane)
        if (j < batch.count(marker, lane)) x[lane] = own.terms(own.curves.begin(batch.subjects()[lane]) + j, a);
      for (Index i = 0; i < q; ++i) columns((a + 1) * q + i, j) = x * columns(i, j);
    }
  for (Index i = 0; i < columns.rows; ++i) fpca::whiten(batch.steps() + first, count, &columns(i, 0), &columns(i, 0));
  return columns;
}

// X' P X = (L^-1 X)' (L^-1 X) - (X' L^-T Y) (X' L^-T Y)', as in information.cpp.
void ChangingSums::add(const fpca::Batch& batch, const Matrix& known) {
  if (n_changing_ == 0) return;
  const Index n = (n_changing_ + 1) * n_functions_;
  const LaneView products = buffers_[1].shaped(n - n_functions_, n);
  const LaneView with_loadings = buffers_[2].shaped(n, batch.loadings().rows);
  std::fill_n(products.data, products.rows * n, Lanes::Zero());
  Index first_function = 0;
  Index first_spline = 0;
  for (Index m = 0; m < static_cast<Index>(input_.markers.size()); ++m) {
    add_scores(batch, m, first_spline);
    const Index q = input_.markers[m].functions.cols();
    const auto place = [q, first_function, all = n_functions_](Index i) {
      return i / q * all + first_function + i % q;
    };
    const LaneView columns = whitened_functions(batch, m);
    row_products(columns, batch.loadings().columns(batch.rows(m).first, batch.rows(m).count),
                 [=](Index i, Index k, const Lanes& x) { with_loadings(place(i), k) = x; });
    row_products(columns.bottom(n_changing_ * q), columns,
                 [=](Index i, Index j, const Lanes& x) { products(place(i), place(j)) = x; });
    first_function += q;
    first_spline += input_.markers[m].mean.rows();
  }
  row_products(with_loadings.bottom(products.rows), with_loadings,
               [=](Index i, Index j, const Lanes& x) { products(i, j) -= x; });
  for (Index i = 0; i < products.rows; ++i)
    for (Index j = 0; j < n; ++j) products_.left(j * products.rows + i) = products(i, j);
  for (Index a = 0; a < n_constant_; ++a) products_.right(a) = batch.weights() * known.col(a).array();
  products_.next();
}

void ChangingSums::finish() {
  if (n_changing_ == 0) return;
  const Index q = n_functions_;
  const Index n = n_changing_ * q;
  auto rows = sums_.known_information.bottomRows(n);
  const Matrix& total = products_.total();
  for (Index a = 0; a < n_constant_; ++a) rows.middleCols(a * q, q) += total.col(a).head(n * q).reshaped(n, q);
  rows.rightCols(n) += total.col(0).tail(n * n).reshaped(n, n);
}

}  // namespace loeve::likelihood
