#include "pls/arima.hpp"

#include <cmath>

#include "common/banded.hpp"

namespace loeve::pls {
namespace {

// One step of Levinson's recursion.
Vector extended(const Vector& ar, double partial) {
  Vector out(ar.size() + 1);
  out << ar - partial * ar.reverse(), partial;
  return out;
}

Vector checked_partials(const Arima& model) {
  Vector partials = partial_autocorrelations(model.ar);
  require((partials.array().abs() < 1).all() && model.ma.allFinite() && model.differences >= 0,
          "the model is not stationary");
  return partials;
}

// The covariance factor of n rows once the AR polynomial has been applied to all but the first few. It is a band.
BandCholesky band_factor(const Arima& model, Index n) {
  const Index p = model.ar.size();
  const Index q = model.ma.size();
  const Vector partials = checked_partials(model);
  Vector of_ar(2 * (p + q) + 1);
  of_ar[0] = 1 / (1 - partials.array().square()).prod();
  Vector ar;
  for (Index lag = 1; lag < of_ar.size(); ++lag) {
    if (lag <= p) ar = extended(ar, partials[lag - 1]);
    of_ar[lag] = ar.dot(of_ar.segment(lag - ar.size(), ar.size()).reverse());
  }
  Vector taps(q + 1);
  taps << 1, model.ma;
  const auto of_ma = [&](Index lag) { return lag > q ? 0 : taps.head(q + 1 - lag).dot(taps.tail(q + 1 - lag)); };
  const auto covariance = [&](Index lag) {
    double sum = 0;
    for (Index j = -q; j <= q; ++j) sum += of_ma(std::abs(j)) * of_ar[std::abs(lag + j)];
    return sum;
  };

  Matrix band = Matrix::Zero(std::max(p, q + 1), n);
  for (Index h = 0; h < band.rows(); ++h) {
    double mixed = covariance(h);
    for (Index j = 1; j <= p; ++j) mixed -= model.ar[j - 1] * covariance(h - j);
    band.row(h).setConstant(of_ma(h));
    for (Index s = 0; s < std::min(p, n); ++s) band(h, s) = s + h < p ? covariance(h) : mixed;
  }
  auto factor = BandCholesky::of(std::move(band));
  if (!factor) throw std::invalid_argument("the ARMA model is too close to a unit root: use differences");
  return *std::move(factor);
}

void difference(Eigen::Ref<RowMatrix> run, Index times) {
  for (Index pass = 0; pass < times; ++pass)
    for (Index t = run.rows() - 1; t > pass; --t) run.row(t) -= run.row(t - 1);
}

// From the last row back, so that each row still sees the earlier ones as they were.
void apply_ar(Eigen::Ref<RowMatrix> run, const Vector& ar, Index first, Index end) {
  for (Index t = std::min(end, run.rows()) - 1; t >= first; --t)
    for (Index j = 1; j <= ar.size(); ++j) run.row(t) -= ar[j - 1] * run.row(t - j);
}

void whiten_stationary(Eigen::Ref<RowMatrix> run, const Arima& model, const Vector& partials) {
  const Index p = model.ar.size();
  apply_ar(run, model.ar, p, run.rows());
  if (model.ma.size() > 0) {
    band_factor(model, run.rows()).solve_lower(run);
    return;
  }
  // The first rows use the lower orders' filters, which stay accurate next to a unit root.
  std::vector<Vector> filters(1);
  for (Index t = 1; t < p; ++t) filters.push_back(extended(filters.back(), partials[t - 1]));
  for (Index t = std::min(p, run.rows()) - 1; t >= 0; --t) {
    apply_ar(run, filters[t], t, t + 1);
    run.row(t) *= std::sqrt((1 - partials.tail(p - t).array().square()).prod());
  }
}

}  // namespace

Vector partial_autocorrelations(Vector ar) {
  Vector partials(ar.size());
  for (Index order = ar.size() - 1; order >= 0; --order) {
    const double k = partials[order] = ar[order];
    ar = ((ar.head(order) + k * ar.head(order).reverse()) / (1 - k * k)).eval();
  }
  return partials;
}

void whiten(Eigen::Ref<RowMatrix> rows, const IndicesView& offsets, const Arima& model, const Runner& runner) {
  require_offsets(offsets, rows.rows());
  const Vector partials = checked_partials(model);
  for_each_shard({rows.cols(), 64}, runner, [&](Index begin, Index end) {
    for (Index s = 0; s + 1 < offsets.size(); ++s) {
      auto run = rows.block(offsets[s], begin, offsets[s + 1] - offsets[s], end - begin);
      const Index used_up = std::min<Index>(model.differences, run.rows());
      difference(run, used_up);
      run.topRows(used_up).setZero();
      whiten_stationary(run.bottomRows(run.rows() - used_up), model, partials);
    }
  });
}

RowMatrix forecast(const RowMatrixView& history, Index n_ahead, const Arima& model) {
  checked_partials(model);
  const Index d = model.differences;
  const Index p = model.ar.size();
  const Index n = history.rows() - d;
  require(n >= 0 && n_ahead >= 0, "the history is too short");
  RowMatrix all = RowMatrix::Zero(history.rows() + n_ahead, history.cols());
  all.topRows(history.rows()) = history;
  difference(all.topRows(history.rows()), d);

  // Whiten the past, give the future no innovations, and undo each step.
  auto run = all.bottomRows(n + n_ahead);
  apply_ar(run, model.ar, p, n);
  if (model.ma.size() > 0 || n < p) {
    const BandCholesky factor = band_factor(model, run.rows());
    factor.solve_lower(run);
    run.bottomRows(n_ahead).setZero();
    factor.multiply_lower(run);
  }
  for (Index t = p; t < run.rows(); ++t)
    for (Index j = 1; j <= p; ++j) run.row(t) += model.ar[j - 1] * run.row(t - j);
  for (Index pass = d - 1; pass >= 0; --pass)
    for (Index t = pass + 1; t < all.rows(); ++t) all.row(t) += all.row(t - 1);
  return all.bottomRows(n_ahead);
}

Autoregression fit_autoregression(Matrix columns, const IndicesView& offsets, Index most) {
  // Past this the series is deterministic, and a longer filter would fit its rounding.
  constexpr double kLeastVariance = 1e-10;
  require_offsets(offsets, columns.rows());
  require(columns.size() > 0, "there is no series");
  for (auto column : columns.colwise()) {
    column.array() -= column.mean();
    column.normalize();
  }
  // Forward errors stay with the last row of their stretch, and backward errors with the first.
  Matrix forward = columns;
  Matrix& backward = columns;
  const auto each_run = [&](Index order, const auto& visit) {
    for (Index c = 0; c < forward.cols(); ++c)
      for (Index s = 0; s + 1 < offsets.size(); ++s)
        if (const Index n = offsets[s + 1] - offsets[s] - order; n > 0)
          visit(forward.col(c).segment(offsets[s] + order, n), backward.col(c).segment(offsets[s], n));
  };

  const auto n = static_cast<double>(columns.rows());
  Autoregression best{{}, 1};
  double best_criterion = 0;
  Autoregression current = best;
  for (Index order = 1; order <= most; ++order) {
    double cross = 0;
    double squares = 0;
    each_run(order, [&](const auto& f, const auto& b) {
      cross += f.dot(b);
      squares += f.squaredNorm() + b.squaredNorm();
    });
    const double k = 2 * cross / squares;
    current = {extended(current.ar, k), current.variance_left * (1 - k * k)};
    if (!(current.variance_left > kLeastVariance)) break;
    each_run(order, [&](auto f, auto b) {
      f -= k * b;
      b = (1 - k * k) * b - k * f;
    });
    const double criterion = n * std::log(current.variance_left) + static_cast<double>(order) * std::log(n);
    if (criterion < best_criterion) {
      best = current;
      best_criterion = criterion;
    }
  }
  return best;
}

}  // namespace loeve::pls
