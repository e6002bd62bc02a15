#include "banded/covariance.hpp"

#include <array>
#include <cmath>

#include "common/banded.hpp"
#include "common/lanes.hpp"

namespace loeve::banded {
namespace {

// Columns are centred in panels of this size, which stay in the cache while every diagonal reads them.
constexpr Index kPanelColumns = 128;
constexpr Index kPanelRows = 256;
constexpr Index kLagsAtOnce = 11;

// Adds kLanes columns' products with their neighbours at the lags from `lag` on.
void add_products(const RowMatrix& panel, Index n_rows, Index column, Index lag, RowMatrix& sums) {
  std::array<Lanes, kLagsAtOnce> sum;
  for (auto& entry : sum) entry.setZero();
  const Index stride = panel.cols();
  const double* row = panel.data() + column;
  for (Index i = 0; i < n_rows; ++i, row += stride) {
    const Lanes own = Eigen::Map<const Lanes>(row);
    for (Index h = 0; h < kLagsAtOnce; ++h) sum[h] += own * Eigen::Map<const Lanes>(row + lag + h);
  }
  for (Index h = 0; h < kLagsAtOnce; ++h) Eigen::Map<Lanes>(&sums(lag + h, column)) += sum[h];
}

}  // namespace

SampleBand sample_band(const RowMatrixView& x, const IndicesView& rows, Index width, const Runner& runner) {
  const Index n = rows.size();
  const Index p = x.cols();
  require(n >= 2 && (rows.array() >= 0 && rows.array() < x.rows()).all(), "the rows are too few or out of range");
  require(width >= 0 && width < p, "the width is out of range");
  const Index n_lags = (width + kLagsAtOnce) / kLagsAtOnce * kLagsAtOnce;
  SampleBand out{Matrix(width + 1, p), Vector(p)};
  for_each_shard({p, kPanelColumns}, runner, [&](Index begin, Index end) {
    const Index reach = std::min(end + width, p) - begin;
    const auto segment = [&](Index i) { return x.row(rows[i]).segment(begin, reach); };
    // Measuring from the first row keeps a large offset from costing digits.
    const Eigen::RowVectorXd origin = segment(0);
    Eigen::RowVectorXd mean = Eigen::RowVectorXd::Zero(reach);
    for (Index i = 0; i < n; ++i) mean += segment(i) - origin;
    mean /= static_cast<double>(n);

    RowMatrix panel(std::min(n, kPanelRows), kPanelColumns + n_lags + kLanes);
    panel.rightCols(panel.cols() - reach).setZero();
    RowMatrix sums = RowMatrix::Zero(n_lags, kPanelColumns);
    for (Index first = 0; first < n; first += kPanelRows) {
      const Index n_rows = std::min(kPanelRows, n - first);
      for (Index i = 0; i < n_rows; ++i) panel.row(i).head(reach) = (segment(first + i) - origin) - mean;
      for (Index column = 0; column < end - begin; column += kLanes)
        for (Index lag = 0; lag < n_lags; lag += kLagsAtOnce) add_products(panel, n_rows, column, lag, sums);
    }
    out.band.middleCols(begin, end - begin) =
        sums.topLeftCorner(width + 1, end - begin) * (1 / static_cast<double>(n - 1));
    out.mean.segment(begin, end - begin) = (origin + mean).head(end - begin);
  });
  return out;
}

// Bisection on whether Cholesky's method succeeds. The smallest eigenvalue of a long band lives in some short stretch,
// so overlapping stretches are tried in turn, and only those that lower the bound need the bisection.
double least_eigenvalue(const Eigen::Ref<const Matrix>& band, double enough, const Runner& runner) {
  constexpr double kResolution = 1.0 / 1024;
  require(band.rows() >= 1 && band.cols() >= 1 && band.allFinite() && std::isfinite(enough), "the band must be finite");
  double bound = enough;
  const auto lower_for = [&](Index first, Index count) {
    const auto holds = [&](double value) {
      Matrix shifted = band.middleCols(first, count);
      shifted.row(0).array() -= value;
      return BandCholesky::of(std::move(shifted), runner).has_value();
    };
    if (holds(bound)) return;
    double step = kResolution;
    while (std::isfinite(step) && !holds(bound - step)) {
      bound -= step;
      step *= 2;
    }
    while (step > kResolution && std::isfinite(step)) {
      step /= 2;
      if (!holds(bound - step)) bound -= step;
    }
    bound -= step;
  };
  const Index stretch = 64 * band.rows();
  if (band.cols() > 4 * stretch) {
    // If the first stretch passes, so usually does the whole.
    lower_for(0, stretch);
    for (Index first = 0; bound < enough && first < band.cols(); first += stretch - 4 * band.rows())
      lower_for(first, std::min(stretch, band.cols() - first));
    if (bound < enough) bound -= kResolution;
  }
  lower_for(0, band.cols());
  return bound;
}

RowMatrix multiply(const Eigen::Ref<const Matrix>& band, const RowMatrixView& x, const Runner& runner) {
  const Index p = band.cols();
  require(band.rows() >= 1 && x.rows() == p, "the right-hand side has the wrong number of rows");
  RowMatrix out(p, x.cols());
  for_each_shard({p, std::max<Index>(1, 200'000 / (band.rows() * x.cols() + 1))}, runner, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j)
      for (Index c = 0; c < x.cols(); ++c) {
        double sum = 0;
        for (Index h = 0; h < std::min(band.rows(), p - j); ++h) sum += band(h, j) * x(j + h, c);
        for (Index h = 1; h < std::min(band.rows(), j + 1); ++h) sum += band(h, j - h) * x(j - h, c);
        out(j, c) = sum;
      }
  });
  return out;
}

}  // namespace loeve::banded
