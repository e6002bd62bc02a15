#include "quadro/path.hpp"

#include <cmath>

namespace loeve::quadro {
namespace {

constexpr double kRoughly = 1e-3;
constexpr double kExactly = 1e-12;
// Classes that are perfectly separated still need a finite spread, as a share of their distance.
constexpr double kLeastSpread = 1e-8;

double normal_tail(double z) { return std::erfc(z / std::sqrt(2.0)) / 2; }

double separation(const Lasso& lasso) { return lasso.spread().means[1] - lasso.spread().means[0]; }

Projection describe(const Lasso& lasso, const Classes& classes, double eta, bool converged) {
  const Index n = lasso.n_nonzero();
  const double distance = separation(lasso);
  const auto& p = classes.priors;
  Projection out{Indices(n), Indices(n), Vector(n), 0, 0, 2 * eta / (p[0] * distance), lasso.n_sweeps(), converged};
  if (n == 0) return out;
  for (Index t = 0, kept = 0; kept < n; ++t)
    if (lasso.coefficients()[t] != 0) {
      out.first[kept] = lasso.terms()[t].i;
      out.second[kept] = lasso.terms()[t].j;
      out.coefficients[kept++] = lasso.coefficients()[t] / distance;
    }

  std::array<double, 2> sd{};
  for (int k = 0; k < 2; ++k)
    sd[k] = std::max(std::sqrt(std::max(lasso.spread().variances[k], 0.0)) / distance, kLeastSpread);
  out.rayleigh_quotient = 1 / (sd[0] * sd[0] + p[1] / p[0] * sd[1] * sd[1]);
  // Between the class means, the normal approximation of the error falls and then rises. It is least where the two
  // weighted densities cross.
  double low = 0;
  double high = 1;
  for (int step = 0; step < std::numeric_limits<double>::digits; ++step) {
    const double t = (low + high) / 2;
    const double excess =
        std::log(p[0] * sd[1] / (p[1] * sd[0])) - std::pow(t / sd[0], 2) / 2 + std::pow((1 - t) / sd[1], 2) / 2;
    (excess > 0 ? low : high) = t;
  }
  out.threshold = lasso.spread().means[0] / distance + low;
  return out;
}

Vector decisions(const Projection& projection, const RowMatrixView& rows) {
  Vector out = Vector::Constant(rows.rows(), -projection.threshold);
  for (Index i = 0; i < rows.rows(); ++i)
    for (Index t = 0; t < projection.coefficients.size(); ++t)
      out[i] += projection.coefficients[t] * rows(i, projection.first[t]) * rows(i, projection.second[t]);
  return out;
}

void check_shares(const Vector& shares) {
  require(shares.size() > 0 && (shares.array() > 0 && shares.array() <= 1).all(), "the shares must be between 0 and 1");
}

}  // namespace

Matrix decisions_along_paths(const Classes& classes, const std::vector<Weights>& weightings, const Vector& shares,
                             Index max_terms, const RowMatrixView& rows, const Runner& runner) {
  check_shares(shares);
  require(rows.cols() == classes.size(), "the rows need the constant and every feature");
  const auto n_paths = static_cast<Index>(weightings.size());
  Matrix out = Matrix::Zero(rows.rows(), n_paths * shares.size());
  const auto caller = std::this_thread::get_id();
  for_each_shard({n_paths, 1}, runner, [&](Index path, Index) {
    const Runner own = std::this_thread::get_id() == caller ? runner : Runner{};
    Lasso lasso(classes, weightings[path]);
    auto columns = out.middleCols(path * shares.size(), shares.size());
    bool going = lasso.largest_eta() > 0;
    for (Index s = 0; s < shares.size(); ++s) {
      const double eta = shares[s] * lasso.largest_eta();
      going = going && lasso.solve(eta, kRoughly, max_terms, own);
      if (going) {
        columns.col(s) = decisions(describe(lasso, classes, eta, true), rows);
      } else if (s > 0) {
        columns.col(s) = columns.col(s - 1);
      }
    }
  });
  return out;
}

Projection projection_at_share(const Classes& classes, Weights weights, const Vector& shares, Index max_terms,
                               const Runner& runner) {
  check_shares(shares);
  Lasso lasso(classes, weights);
  double eta = shares[0] * lasso.largest_eta();
  for (const double share : shares) {
    if (eta == 0 || !lasso.solve(share * lasso.largest_eta(), kRoughly, max_terms, runner)) break;
    eta = share * lasso.largest_eta();
  }
  const bool converged = eta == 0 || lasso.solve(eta, kExactly, std::numeric_limits<Index>::max(), runner);
  return describe(lasso, classes, eta, converged);
}

// The strength is 2 eta / (p_0 q'z), and q'z is piecewise linear in eta, so false position finds eta in a few steps.
Projection projection_at_strength(const Classes& classes, Weights weights, double strength, Index max_terms,
                                  const Runner& runner) {
  constexpr double kStep = 0.8;
  constexpr int kMaxSteps = 200;
  require(strength > 0 && std::isfinite(strength), "the strength must be positive");
  Lasso lasso(classes, weights);
  const auto excess = [&](double eta) { return 2 * eta - strength * classes.priors[0] * separation(lasso); };
  std::array<double, 2> etas{0, lasso.largest_eta()};  // below and above the root
  std::array<double, 2> excesses{0, excess(etas[1])};
  double eta = etas[1];
  int last_side = -1;
  for (int step = 0; step < kMaxSteps && eta > 0; ++step) {
    const bool is_bracketed = etas[0] > 0;
    eta = is_bracketed ? (etas[0] * excesses[1] - etas[1] * excesses[0]) / (excesses[1] - excesses[0]) : kStep * eta;
    if (!lasso.solve(eta, std::max(kExactly, 1e-14 * lasso.largest_eta() / eta), max_terms, runner)) break;
    if (std::abs(excess(eta)) <= 1e-10 * eta || etas[1] - etas[0] <= kExactly * eta)
      return describe(lasso, classes, eta, true);
    const int side = excess(eta) > 0 ? 1 : 0;
    if (side == last_side) excesses[1 - side] /= 2;  // the Illinois rule, which keeps one end from sticking
    etas[side] = eta;
    excesses[side] = excess(eta);
    last_side = side;
  }
  return describe(lasso, classes, eta, eta == 0);
}

Vector smoothed_errors(const Matrix& decisions, const Vector& is_class_one) {
  constexpr double kSoftness = 0.4;  // of the decisions' standard deviation within classes
  require(is_class_one.size() == decisions.rows(), "each row needs its class");
  const Vector is_class_zero = 1 - is_class_one.array();
  Vector errors(decisions.cols());
  for (Index c = 0; c < decisions.cols(); ++c) {
    Vector within = decisions.col(c);
    for (const Vector* members : {&is_class_zero, &is_class_one})
      within -= *members * (members->dot(within) / members->sum());
    const double softness =
        std::max(kSoftness * within.norm() / std::sqrt(static_cast<double>(within.size())), kLeastSpread);
    errors[c] = (decisions.col(c).cwiseProduct(is_class_one - is_class_zero) / softness).unaryExpr(&normal_tail).mean();
  }
  return errors;
}

}  // namespace loeve::quadro
