#include "fpca/markov.hpp"

#include "common/linalg.hpp"
#include "fpca/kalman.hpp"

namespace loeve::fpca {
namespace {

using Column = Eigen::ArrayXd;

// The first row of process v's A for steps of s ranges, as columns.
Matrix first_rows(int v, const Column& s) {
  Matrix out(s.size(), kOrders[v]);
  out.col(0) = (-s).exp();
  for (int d = 1; d < kOrders[v]; ++d) out.col(d) = out.col(d - 1).array() * s / d;
  return out;
}

// An antiderivative of each of those columns is minus its sum with the earlier ones.
Matrix integrated(Matrix rows) {
  for (Index d = 1; d < rows.cols(); ++d) rows.col(d) += rows.col(d - 1);
  return -rows;
}

Matrix stationary(int v) {
  return Matrix::NullaryExpr(kOrders[v], kOrders[v], [v](Index i, Index j) {
    return stationary_covariance(kOrders[v], static_cast<int>(i), static_cast<int>(j));
  });
}

// The correlation is exp(-s) times a polynomial, whose coefficient of s^d this is.
double coefficient(int v, int d) {
  return d < kOrders[v] ? stationary_covariance(kOrders[v], d, 0) / std::max(d, 1) : 0;
}

// A function of the lag's size that starts flat at 0, and whose second derivative is the stationary covariance.
Column twice_integrated(const Markov& markov, const Column& lags) {
  Column sum = Column::Zero(lags.size());
  for (int v = 0; v < kProcesses; ++v) {
    if (markov.variances[v] == 0) continue;
    const Column s = lags / markov.ranges[v];
    const double square = coefficient(v, 2);
    const double linear = coefficient(v, 1) + 4 * square;
    const double constant = 1 + 2 * coefficient(v, 1) + 6 * square;
    const double size = markov.variances[v] * markov.ranges[v] * markov.ranges[v];
    sum += size * ((constant + s * (linear + s * square)) * (-s).exp() + (constant - linear) * s - constant);
  }
  return sum;
}

// The covariance of the process's integrals over the cells between these edges.
Matrix covariance_of_integrals(const Markov& markov, const Column& edges) {
  const Index n = edges.size() - 1;
  Matrix corners(n + 1, n + 1);
  for (Index j = 0; j <= n; ++j)
    corners.col(j).tail(n + 1 - j) = twice_integrated(markov, edges.tail(n + 1 - j) - edges[j]);
  corners.triangularView<Eigen::StrictlyUpper>() = corners.transpose();
  Matrix out = corners.topRightCorner(n, n) + corners.bottomLeftCorner(n, n) - corners.topLeftCorner(n, n) -
               corners.bottomRightCorner(n, n);
  for (int v = 0; v < kProcesses && markov.starts_at_zero; ++v) {
    const Matrix antiderivatives = markov.ranges[v] * integrated(first_rows(v, edges / markov.ranges[v]));
    const Matrix integrals = antiderivatives.bottomRows(n) - antiderivatives.topRows(n);
    out -= markov.variances[v] * integrals * stationary(v) * integrals.transpose();
  }
  return out;
}

}  // namespace

void Markov::check() const {
  require(ranges.size() == kProcesses && variances.size() == kProcesses, "each process needs a range and a variance");
  require((ranges.array() > 0).all() && (variances.array() >= 0).all(), "a process's range or variance is negative");
}

Vector Markov::paired_covariance(const VectorView& s, const VectorView& t) const {
  check();
  require(s.size() == t.size(), "the times must come in pairs");
  Column sum = Column::Zero(s.size());
  for (int v = 0; v < kProcesses; ++v) {
    if (variances[v] == 0) continue;
    const auto lag = (s - t).array().abs() / ranges[v];
    sum += variances[v] * (1 + lag * (coefficient(v, 1) + lag * coefficient(v, 2))) * (-lag).exp();
    if (!starts_at_zero) continue;
    // Knowing the first state takes A(s) P A(t)' from the covariance.
    const Matrix moved = first_rows(v, s / ranges[v]) * stationary(v);
    sum -= variances[v] * moved.cwiseProduct(first_rows(v, t / ranges[v])).rowwise().sum().array();
  }
  return sum;
}

RowMatrix Markov::covariance(const VectorView& s, const VectorView& t) const {
  RowMatrix out(s.size(), t.size());
  for (Index i = 0; i < s.size(); ++i) out.row(i) = paired_covariance(Vector::Constant(t.size(), s[i]), t);
  return out;
}

RowMatrix Markov::paths(const VectorView& times, const RowMatrixView& normals) const {
  check();
  const Index m = times.size();
  require(normals.cols() == m * kStates, "each time needs its normals");
  std::vector<Step<double>> steps(m);
  std::vector<Disturbance<double>> added(m);
  set_times(*this, m, times.data(), steps.data(), added.data());
  RowMatrix out = RowMatrix::Zero(normals.rows(), m);
  std::vector<State<double>> states(normals.rows(), zero_state<double>());
  for (Index j = 0; j < m; ++j) {
    Matrix covariance = Matrix::Zero(kStates, kStates);
    for_each_disturbance([&](int v, int i, int t, Index index) { covariance(i, t) = variances[v] * added[j][index]; });
    const Eigenpairs pairs = symmetric_eigen(covariance);
    // The symmetric root, which does not depend on the eigenvectors' signs.
    const Matrix root = pairs.vectors * pairs.values.cwiseMax(0).cwiseSqrt().asDiagonal() * pairs.vectors.transpose();
    const RowMatrix disturbances = normals.middleCols(j * kStates, kStates) * root;
    for (Index i = 0; i < normals.rows(); ++i) {
      move_on(steps[j], states[i]);
      for (int state = 0; state < kStates; ++state) states[i][state] += disturbances(i, state);
      out(i, j) = observed_part(states[i]);
    }
  }
  return out;
}

// Each spline is taken as constant within small cells. Unlike values at points, integrals over cells are right for
// ranges that are shorter than a cell.
Matrix Markov::projected(const Spline& spline) const {
  constexpr Index kFewestCells = 128;
  constexpr Index kFewestCellsPerInterval = 3;
  check();
  const Index n_intervals = spline.size() - spline.degree();
  const Index per_interval = std::max(kFewestCellsPerInterval, kFewestCells / n_intervals + 1);
  const Index n = n_intervals * per_interval;
  Column edges(n + 1);
  for (Index i = 0; i < n_intervals; ++i) {
    const auto ends = spline.knots().segment(spline.degree() + i, 2);
    edges.segment(i * per_interval, per_interval + 1).setLinSpaced(ends[0], ends[1]);
  }
  std::vector<Spline::Row> rows;
  Matrix gram = Matrix::Zero(spline.size(), spline.size());
  for (Index cell = 0; cell < n; ++cell) {
    const Spline::Row& row = rows.emplace_back(spline.at((edges[cell] + edges[cell + 1]) / 2));
    const Eigen::Map<const Vector> values(row.value.data(), spline.degree() + 1);
    gram.block(row.first, row.first, values.size(), values.size()) +=
        (edges[cell + 1] - edges[cell]) * values * values.transpose();
  }
  const auto times_splines = [&](const Matrix& by_cell) {
    Matrix out = Matrix::Zero(by_cell.rows(), spline.size());
    for (Index cell = 0; cell < n; ++cell)
      for (int t = 0; t <= spline.degree(); ++t)
        out.col(rows[cell].first + t) += rows[cell].value[t] * by_cell.col(cell);
    return out;
  };
  const Matrix inverse = positive_inverse(gram);
  return inverse * times_splines(times_splines(covariance_of_integrals(*this, edges)).transpose()) * inverse;
}

}  // namespace loeve::fpca
