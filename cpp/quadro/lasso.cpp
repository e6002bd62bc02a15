#include "quadro/lasso.hpp"

#include <cmath>

#include "common/linalg.hpp"

namespace loeve::quadro {

void Classes::check() const {
  for (int k = 0; k < 2; ++k) {
    require(size() >= 2 && means[k].size() == size() && has_shape(covariances[k], size(), size()),
            "the classes' moments have shapes that do not agree");
    require(priors[k] > 0 && means[k].allFinite() && covariances[k].allFinite(), "the classes' moments must be finite");
  }
  require(kurtosis >= 0 && std::isfinite(kurtosis), "the kurtosis must be finite and not negative");
}

Lasso::Lasso(const Classes& classes, Weights weights) : classes_(classes), weights_(weights) {
  classes.check();
  require(weights.linear > 0 && weights.cross > 0, "the weights must be positive");
  const auto& m = classes.means;
  gains_ = classes.covariances[1] - classes.covariances[0] + m[1] * m[1].transpose() - m[0] * m[0].transpose();
  gains_(0, 0) = 0;
  gradient_ = gains_;
  for (Index j = 0; j < classes.size(); ++j)
    for (Index i = j; i < classes.size(); ++i)
      largest_eta_ = std::max(largest_eta_, std::abs(gains_(i, j)) / weights(i, j));
  last_eta_ = largest_eta_;
}

double Lasso::entry(Term a, Term b) const {
  double sum = classes_.priors[0] * classes_.priors[1] * gains_(a.i, a.j) * gains_(b.i, b.j);
  for (int k = 0; k < 2; ++k) {
    const Matrix& s = classes_.covariances[k];
    const Vector& m = classes_.means[k];
    const double ii = s(b.i, a.i);
    const double ij = s(b.j, a.i);
    const double ji = s(b.i, a.j);
    const double jj = s(b.j, a.j);
    sum += classes_.priors[k] *
           ((1 + classes_.kurtosis) * (ii * jj + ij * ji) + classes_.kurtosis * s(a.i, a.j) * s(b.i, b.j) +
            m[a.i] * (m[b.i] * jj + m[b.j] * ji) + m[a.j] * (m[b.i] * ij + m[b.j] * ii));
  }
  return sum;
}

// Adds to the working set up to `most` of the terms whose weighted gradient passes the threshold, the largest first.
bool Lasso::admit(double threshold, Index most) {
  for (const Term& term : terms_) gradient_(term.i, term.j) = 0;
  std::vector<std::pair<double, Term>> found;
  for (Index j = 0; j < classes_.size(); ++j) {
    const Index count = classes_.size() - j;
    if (gradient_.col(j).tail(count).cwiseAbs().maxCoeff() <=
        threshold * std::min({weights_.linear, weights_.cross, 1.0}))
      continue;
    for (Index i = std::max<Index>(j, 1); i < classes_.size(); ++i)
      if (const double size = std::abs(gradient_(i, j)); size > threshold * weights_(i, j))
        found.emplace_back(size / weights_(i, j), Term{i, j});
  }
  const Index added = std::min(most, static_cast<Index>(found.size()));
  std::partial_sort(found.begin(), found.begin() + added, found.end(),
                    [](const auto& a, const auto& b) { return a.first > b.first; });

  const Index old = z_.size();
  gram_.conservativeResize(old + added, old + added);
  z_.conservativeResizeLike(Vector::Zero(old + added));
  descent_.conservativeResize(old + added);
  for (Index a = old; a < old + added; ++a) {
    const Term term = terms_.emplace_back(found[a - old].second);
    descent_[a] = gradient_(term.i, term.j);
    for (Index b = 0; b <= a; ++b) gram_(a, b) = gram_(b, a) = entry(term, terms_[b]);
  }
  return added > 0;
}

// Coordinate descent on the working set.
bool Lasso::descend(double eta, double tolerance, const Runner& runner) {
  constexpr int kSweepsPerExactStep = 16;
  constexpr int kMaxSweeps = 20'000;
  for (int sweep = 1; sweep <= kMaxSweeps; ++sweep) {
    runner.poll();
    ++n_sweeps_;
    double worst = 0;
    for (Index t = 0; t < z_.size(); ++t) {
      const double curvature = gram_(t, t);
      const double weight = weights_(terms_[t].i, terms_[t].j);
      const double free = descent_[t] + curvature * z_[t];
      const double next =
          curvature > 0 ? std::copysign(std::max(std::abs(free) - eta * weight, 0.0), free) / curvature : 0;
      if (next == z_[t]) continue;
      worst = std::max(worst, std::abs(next - z_[t]) * curvature / weight);
      descent_ -= (next - z_[t]) * gram_.col(t);
      z_[t] = next;
    }
    if (worst <= tolerance * eta) return true;
    if (sweep % kSweepsPerExactStep == 0) solve_on_support(eta);
  }
  return false;
}

// With the signs fixed the problem is a linear system. This steps toward its solution, as far as the signs hold.
void Lasso::solve_on_support(double eta) {
  std::vector<Index> support;
  for (Index t = 0; t < z_.size(); ++t)
    if (z_[t] != 0) support.push_back(t);
  const auto n = static_cast<Index>(support.size());
  Matrix system(n, n);
  Vector slope(n);
  for (Index a = 0; a < n; ++a) {
    const Index t = support[a];
    slope[a] = descent_[t] - std::copysign(eta * weights_(terms_[t].i, terms_[t].j), z_[t]);
    for (Index b = 0; b < n; ++b) system(b, a) = gram_(support[b], t);
  }
  const Vector step = solve_positive(system, slope);
  double share = 1;
  for (Index a = 0; a < n; ++a)
    if (step[a] * z_[support[a]] < 0) share = std::min(share, -z_[support[a]] / step[a]);
  for (Index a = 0; a < n; ++a) {
    z_[support[a]] += share * step[a];
    descent_ -= share * step[a] * gram_.col(support[a]);
  }
}

// The gradient of every term. With B the projection's matrix, only the columns of S that B touches enter S B S.
void Lasso::refresh() {
  const Index size = classes_.size();
  std::vector<Index> place(size, -1);
  std::vector<Index> touched;
  for (Index t = 0; t < z_.size(); ++t)
    for (const Index i : {terms_[t].i, terms_[t].j})
      if (z_[t] != 0 && terms_[t].j > 0 && place[i] < 0) {
        place[i] = static_cast<Index>(touched.size());
        touched.push_back(i);
      }
  const auto width = static_cast<Index>(touched.size()) + 2;
  Matrix left = Matrix::Zero(size, 2 * width);
  Matrix right(size, 2 * width);
  std::array<double, 2> traces{};
  for (int k = 0; k < 2; ++k) {
    const Matrix& s = classes_.covariances[k];
    const Vector& m = classes_.means[k];
    auto s_b = left.middleCols(k * width, width - 2);
    Vector s_b_m = Vector::Zero(size);
    Vector b_m = Vector::Zero(size);
    for (Index t = 0; t < z_.size(); ++t) {
      const auto [i, j] = terms_[t];
      if (z_[t] == 0) continue;
      const double half = z_[t] / 2;
      traces[k] += z_[t] * s(i, j);
      b_m[i] += half * m[j];
      b_m[j] += half * m[i];
      s_b_m += half * (m[j] * s.col(i) + m[i] * s.col(j));
      if (j == 0) continue;
      s_b.col(place[j]) += half * s.col(i);
      s_b.col(place[i]) += half * s.col(j);
    }
    double square_trace = 0;
    for (Index a = 0; a < width - 2; ++a) {
      right.col(k * width + a) = s.col(touched[a]);
      for (Index b = 0; b < width - 2; ++b) square_trace += s_b(touched[a], b) * s_b(touched[b], a);
    }
    const double kurtosis = classes_.kurtosis;
    spread_.means[k] = traces[k] + m.dot(b_m);
    spread_.variances[k] = 2 * (1 + kurtosis) * square_trace + kurtosis * traces[k] * traces[k] + 4 * b_m.dot(s_b_m);
    s_b *= 2 * (1 + kurtosis) * classes_.priors[k];
    left.middleCols((k + 1) * width - 2, 2) << 2 * classes_.priors[k] * s_b_m, 2 * classes_.priors[k] * m;
    right.middleCols((k + 1) * width - 2, 2) << m, s_b_m;
  }

  constexpr Index kPanel = 64;
  const auto& p = classes_.priors;
  const double kept = 1 - p[0] * p[1] * (spread_.means[1] - spread_.means[0]);
  for (Index first = 0; first < size; first += kPanel) {
    const Index count = std::min(kPanel, size - first);
    const auto panel = [&](auto& matrix) { return matrix.block(first, first, size - first, count); };
    panel(gradient_) = kept * panel(gains_) - classes_.kurtosis * p[0] * traces[0] * panel(classes_.covariances[0]) -
                       classes_.kurtosis * p[1] * traces[1] * panel(classes_.covariances[1]);
    panel(gradient_).noalias() -= left.bottomRows(size - first) * right.middleRows(first, count).transpose();
  }
  for (Index t = 0; t < z_.size(); ++t) descent_[t] = gradient_(terms_[t].i, terms_[t].j);
}

bool Lasso::solve(double eta, double tolerance, Index max_terms, const Runner& runner) {
  const auto batch = [&] { return std::max<Index>(30, n_nonzero()); };
  // A term is likely to enter if its gradient would pass eta after shrinking as eta did.
  admit(eta * std::min(eta / std::exchange(last_eta_, eta), 1.0), batch());
  for (bool grew = true; grew; grew = admit(eta * (1 + tolerance), batch())) {
    const bool converged = descend(eta, tolerance, runner);
    refresh();
    if (!converged || n_nonzero() > max_terms) return false;
  }
  return true;
}

}  // namespace loeve::quadro
