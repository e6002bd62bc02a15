#include "common/banded.hpp"

#include <cmath>

namespace loeve {

std::optional<BandCholesky> BandCholesky::of(Matrix band, const Runner& runner) {
  BandCholesky out(std::move(band));
  Matrix& a = out.factor_;
  for (Index j = 0; j < a.cols(); ++j) {
    if (j % 256 == 0) runner.poll();
    if (!(a(0, j) > 0)) return std::nullopt;
    const Index reach = out.reach(j);
    a.col(j).head(reach) /= std::sqrt(a(0, j));
    for (Index h = 1; h < reach; ++h) a.col(j + h).head(reach - h) -= a(h, j) * a.col(j).segment(h, reach - h);
  }
  return out;
}

void BandCholesky::solve_lower(Eigen::Ref<RowMatrix> x) const {
  require(x.rows() == factor_.cols(), "the right-hand side has the wrong number of rows");
  for (Index j = 0; j < x.rows(); ++j) {
    x.row(j) *= 1 / factor_(0, j);
    for (Index h = 1; h < reach(j); ++h) x.row(j + h) -= factor_(h, j) * x.row(j);
  }
}

void BandCholesky::solve_upper(Eigen::Ref<RowMatrix> x) const {
  require(x.rows() == factor_.cols(), "the right-hand side has the wrong number of rows");
  for (Index j = x.rows() - 1; j >= 0; --j) {
    for (Index h = 1; h < reach(j); ++h) x.row(j) -= factor_(h, j) * x.row(j + h);
    x.row(j) *= 1 / factor_(0, j);
  }
}

void BandCholesky::multiply_lower(Eigen::Ref<RowMatrix> x) const {
  require(x.rows() == factor_.cols(), "the right-hand side has the wrong number of rows");
  for (Index j = x.rows() - 1; j >= 0; --j) {
    for (Index h = 1; h < reach(j); ++h) x.row(j + h) += factor_(h, j) * x.row(j);
    x.row(j) *= factor_(0, j);
  }
}

void BandCholesky::multiply_upper(Eigen::Ref<RowMatrix> x) const {
  require(x.rows() == factor_.cols(), "the right-hand side has the wrong number of rows");
  for (Index j = 0; j < x.rows(); ++j) {
    x.row(j) *= factor_(0, j);
    for (Index h = 1; h < reach(j); ++h) x.row(j) += factor_(h, j) * x.row(j + h);
  }
}

}  // namespace loeve
