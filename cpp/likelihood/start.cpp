#include "likelihood/start.hpp"

#include <cmath>
#include <limits>

#include "common/linalg.hpp"
#include "likelihood/data.hpp"
#include "likelihood/growth.hpp"

namespace loeve::likelihood {
namespace {

// Products of [the mean's functions, each effect's first `width`, y] with itself.
Matrix in_functions(const Matrix& products, const Basis& basis, Index n_known, Index width) {
  const Index n = basis.spline.size();
  const Index q = basis.size();
  Matrix map = Matrix::Zero(products.rows(), q + (n_known - 1) * width + 1);
  map.topLeftCorner(n, q) = basis.functions;
  for (Index a = 1; a < n_known; ++a) map.block(a * n, q + (a - 1) * width, n, width) = basis.functions.leftCols(width);
  map(map.rows() - 1, map.cols() - 1) = 1;
  return map.transpose() * products * map;
}

struct RoughFit {
  Vector coefficients;
  double squares;
};

RoughFit least_squares(const Matrix& products, const Vector& curvature, double n_rows) {
  constexpr double kLightPenalty = 1e-8;
  const Index q = curvature.size();
  const Matrix normal = products.topLeftCorner(q, q);
  const Vector target = products.col(q).head(q);
  const Vector ridge = kLightPenalty * std::max(n_rows, 1.0) * (curvature.array() + 1);
  const Vector fit = solve_positive(normal + Matrix(ridge.asDiagonal()), target);
  return {fit, products(q, q) - 2 * fit.dot(target) + fit.dot(normal * fit)};
}

struct RoughModel {
  Matrix known;
  double total;            // the variance around that
  double within;           // about that of it which is within subjects
  double least_roughness;  // of the mean's prior
};

RoughModel rough_model(const Basis& basis, const StartSums& sums, Index n_known) {
  constexpr double kLeastVariance = 1e-12;     // on the standardised scale, less is rounding
  constexpr double kLeastWithin = 1e-10;       // of the total
  constexpr double kCoefficientsPerRow = 0.1;  // that the rough effects may use up
  constexpr double kMeanCoefficientsPerRow = 0.35;
  constexpr double kHeldAtZero = 1e20;  // a curvature
  constexpr double kLevelsDwarf = 4;
  const Index q = basis.size();
  const Index size = n_known * basis.spline.size() + 1;
  require(has_shape(sums.all, size, size) && has_shape(sums.between, size, size), "the sums are for another basis");
  const auto width = static_cast<Index>(
      std::clamp(kCoefficientsPerRow * sums.n_rows / static_cast<double>(n_known), 1.0, static_cast<double>(q)));
  const Index n = q + (n_known - 1) * width;
  Vector curvature(n);
  curvature << basis.curvature, basis.curvature.head(width).replicate(n_known - 1, 1);
  // Few rows can show only the smoothest functions. The rest would take the mean through every value.
  const auto n_shown = static_cast<Index>(std::max(kMeanCoefficientsPerRow * sums.n_rows, 1.0));
  curvature.head(q).tail(std::max<Index>(q - n_shown, 0)).setConstant(kHeldAtZero);
  const Matrix all = in_functions(sums.all, basis, n_known, width);
  RoughFit fit = least_squares(all, curvature, sums.n_rows);
  RoughModel out{Matrix::Zero(q, n_known), std::max(fit.squares / std::max(sums.n_rows, 1.0), kLeastVariance), 0, 0};
  out.within = out.total;
  if (std::max<Index>(n_shown, 2) < q)
    out.least_roughness = 1 / (out.total * basis.curvature[std::max<Index>(n_shown, 2)]);

  // Where subjects' levels dwarf all else, start from the variation within subjects, or the small components die.
  const double n_within = sums.n_rows - sums.n_subjects;
  if (basis.has_constant && n_within > static_cast<double>(n)) {
    const RoughFit shape =
        least_squares(in_functions(sums.all - sums.between, basis, n_known, width), curvature, sums.n_rows);
    if (kLevelsDwarf * shape.squares / n_within < out.total) {
      out.within = std::max(kLevelsDwarf * shape.squares / n_within, kLeastWithin * out.total);
      fit = shape;
      // That variation says nothing of the constants.
      std::vector<Index> constants{0};
      for (Index first = q; first < n; first += width) constants.push_back(first);
      const Vector gradient = all.col(n) - all.leftCols(n) * shape.coefficients;
      Matrix normal = all(constants, constants);
      normal.diagonal().array() += kLeastVariance * sums.n_rows;
      fit.coefficients(constants) += solve_positive(normal, gradient(constants));
    }
  }
  out.known.col(0) = fit.coefficients.head(q);
  for (Index a = 1; a < n_known; ++a)
    out.known.col(a).head(width) = fit.coefficients.segment(q + (a - 1) * width, width);
  return out;
}

// Values at their limits vary less than the true ones. Rough values of rare events all but agree, however much the
// subjects differ, so the variance is taken to be at least the square of the `step` that they can show.
void allow_for_hidden_variance(RoughModel& rough, const StartSums& sums, double step) {
  constexpr double kPower = 1.4;  // of the exact rows' share, which is about that of a censored normal's variance
  const double shown = std::pow(1 - sums.n_censored / (sums.n_rows + 1), kPower);
  rough.within = std::max(rough.within / shown, step * step);
  rough.total = std::max(rough.total / shown, rough.within);
}

// If the share Phi(z) of normal values is at a limit, their mean is off by phi(z) + z Phi(z) standard deviations.
double hidden_level(const StartSums& sums, double variance) {
  constexpr double kLogitPerProbit = 1.75;
  if (sums.n_censored == 0) return 0;
  const double share = sums.n_censored / (sums.n_rows + 1);
  const double z = std::log(share / (1 - share)) / kLogitPerProbit;
  const double distance = std::exp(-z * z / 2) / std::sqrt(2 * kPi) + z * share;
  return sums.sides / sums.n_censored * distance * std::sqrt(variance);
}

// Schwarz's criterion for the mean's splines, within subjects and as if their rows were independent.
double schwarz_criterion(const StartSums& sums) {
  constexpr double kLightPenalty = 1e-8;
  const Index q = sums.all.rows() - 1;
  const double n = std::max(sums.n_rows - sums.n_subjects, 1.0);
  if (2 * static_cast<double>(q) > n) return std::numeric_limits<double>::infinity();
  Matrix products = sums.all - sums.between;
  products.diagonal().array() += kLightPenalty * n;
  const double root = Cholesky(products).lower()(q, q);
  return n * std::log(root * root) + std::log(n) * static_cast<double>(q);
}

// The score test of the iteration needs many subjects to agree, and would miss a narrow peak that few were seen at.
Index first_intervals(const Data& data, Index marker) {
  constexpr Index kFiner = 4;
  constexpr Index kForPeaks = 200;
  constexpr double kLeastGainPerRow = 0.2;
  const VisitTimes& times = data.study.visit_times[marker];
  const Index finer = std::min(kFiner * kFirstIntervals, most_intervals(data.study, marker));
  if (finer <= kFirstIntervals) return kFirstIntervals;
  if (data.study.has_narrow_peaks[marker]) return std::min(kForPeaks, most_intervals(data.study, marker));
  const auto criterion = [&](Index count) {
    return schwarz_criterion(data.start_sums(marker, knots_for(times, count), false));
  };
  const double least_gain = kLeastGainPerRow * times.n_rows();
  const double of_first = criterion(kFirstIntervals);
  const double of_finer = criterion(finer);
  if (!(of_finer < of_first - least_gain)) return kFirstIntervals;
  return of_finer < criterion(2 * kFirstIntervals) ? finer : std::min(2 * kFirstIntervals, finer);
}

// A few categories show little of a curve's fine detail, and so they get only the rough processes.
void take_discrete_family(MarkerModel& own, const fpca::Family& family) {
  constexpr double kNoNoise = 1e-6;
  constexpr double kFirstLogisticError = 0.5;   // of the variance within subjects
  constexpr double kLeastLogisticError = 0.01;  // where the values' whole variance is 3.3
  constexpr Index kRough = 2;                   // the first processes
  own.family = family;
  own.least_noise = kNoNoise;
  if (!family.has_noise) own.log_noise.setConstant(std::log(kNoNoise));
  if (family.law == fpca::kOrdinal) {
    own.least_noise = kLeastLogisticError;
    own.log_noise.setConstant(std::log(std::max(kFirstLogisticError * own.within_scale, own.least_noise)));
  }
  if (!family.has_noise || family.law == fpca::kOrdinal) own.is_free.tail(fpca::kProcesses - kRough).setZero();
  own.markov.variances.array() *= own.is_free.array();
}

// What the first prior of the mean and the effects allows beyond their rough fit, for a unit variance around them.
// Between a few visit times no data would rein that in, so there it is a few standard errors of their first bend.
double spare_roughness(const Study& study, Index marker, const Basis& basis) {
  constexpr double kAllButFree = 1e4;
  constexpr double kStandardErrors = 3;
  if (study.visit_times[marker].n_distinct_times() >= basis.size()) return kAllButFree;
  const double first_bend = basis.curvature[std::min<Index>(2, basis.size() - 1)];
  return std::clamp(kStandardErrors * kStandardErrors * first_bend / study.n_subjects, 1 / kAllButFree, kAllButFree);
}

// A Markov process does not end where it began, so the components must do without.
void take_period(MarkerModel& own) {
  own.is_periodic = true;
  own.is_free.setZero();
  own.markov.variances.setZero();
}

}  // namespace

// Equal successive values were rounded or carried forward, and do not show that there is no noise. The more there are,
// the more of the changes' variance is taken to be noise, up to half of what would be if they were all noise.
double StartSums::rounding_noise() const {
  const double count = std::max(n_changes, 1.0);
  return std::pow(n_ties / count, 2) * squared_changes / count / 4;
}

StartSums& StartSums::operator+=(const StartSums& other) {
  all += other.all;
  between += other.between;
  n_rows += other.n_rows;
  n_censored += other.n_censored;
  sides += other.sides;
  n_subjects += other.n_subjects;
  n_lags += other.n_lags;
  log_lags += other.log_lags;
  n_changes += other.n_changes;
  n_ties += other.n_ties;
  squared_changes += other.squared_changes;
  return *this;
}

StartSums sum_start(const fpca::MarkerRows& rows, const RowMatrixView& covariates, const Vector& knots,
                    const Runner& runner) {
  constexpr int kWidth = 4;
  const Curves& curves = rows.curves;
  rows.check();
  require(covariates.rows() == curves.n_subjects(), "the rows and covariates must list the same subjects");
  const Spline spline(knots, kWidth - 1);
  const Index q = spline.size();
  const Index k = covariates.cols() + 1;
  const Index last = k * q;
  const auto add = [&](Index begin, Index end, StartSums& sums) {
    Matrix totals = Matrix::Zero(last + 1, end - begin);
    Vector known = Vector::Ones(k);
    for (Index i = begin; i < end; ++i) {
      known.tail(k - 1) = covariates.row(i);
      auto total = totals.col(i - begin);
      double count = 0;
      double previous = 0;
      for (Index j = curves.begin(i); j < curves.end(i); ++j) {
        const double lag = j > curves.begin(i) ? curves.time(j) - curves.time(j - 1) : 0;
        sums.n_lags += lag > kSameTime ? 1 : 0;
        sums.log_lags += lag > kSameTime ? std::log(lag) : 0;
        if (rows.weights[j] == 0) continue;
        const Spline::Row row = spline.at(curves.time(j));
        const Eigen::Map<const Eigen::Vector4d> x(row.value.data());
        const double y = curves.value(j);
        for (Index a = 0; a < k; ++a) {
          for (Index b = a; b < k; ++b)
            sums.all.block<kWidth, kWidth>(a * q + row.first, b * q + row.first) +=
                known[a] * known[b] * x * x.transpose();
          sums.all.block<kWidth, 1>(a * q + row.first, last) += known[a] * y * x;
          total.segment<kWidth>(a * q + row.first) += known[a] * x;
        }
        const bool is_censored = rows.sides.size() > 0 && rows.sides[j] != 0;
        sums.n_censored += is_censored ? 1 : 0;
        sums.sides += is_censored ? rows.sides[j] : 0;
        sums.all(last, last) += y * y;
        total[last] += y;
        if (count > 0) {
          sums.n_changes += 1;
          sums.n_ties += y == previous && !is_censored ? 1 : 0;
          sums.squared_changes += (y - previous) * (y - previous);
        }
        previous = y;
        count += 1;
      }
      if (count == 0) continue;
      total /= std::sqrt(count);
      sums.n_rows += count;
      sums.n_subjects += 1;
    }
    sums.between.selfadjointView<Eigen::Lower>().rankUpdate(totals);
  };
  const StartSums zero{Matrix::Zero(last + 1, last + 1), Matrix::Zero(last + 1, last + 1), 0, 0, 0, 0, 0, 0, 0, 0, 0};
  StartSums sums = sum_over_shards(Shards::of(curves.n_subjects(), 256, 1024), runner, zero, add);
  sums.all = Matrix(sums.all.selfadjointView<Eigen::Upper>());
  sums.between = Matrix(sums.between.selfadjointView<Eigen::Lower>());
  return sums;
}

// The ranges run from about the lag between visits, below which a process is noise, to the whole domain.
MarkerModel starting_marker(const Vector& knots, const VisitTimes& times, double typical_lag, double within_scale) {
  constexpr Index kFewTimes = 5;  // at which only the slowest process can be told from noise
  constexpr double kLongest = 0.5;
  constexpr double kWiggleRange = 0.08;  // about where the first components leave off
  // These are shares of the variance within subjects.
  constexpr double kFirstProcesses = 0.02;
  constexpr double kFirstNoise = 0.1;
  constexpr double kLeastNoise = 1e-7;
  constexpr double kLeastForOutliers = 0.02;
  constexpr double kOwnWeight = 0.25;
  const double rough = std::min(5 * typical_lag, kLongest);
  const double shortest = std::min(0.7 * typical_lag, 0.4 * kLongest);
  const double longest = std::min(10 * typical_lag, kLongest);
  MarkerModel out{};
  out.knots = knots;
  out.markov.ranges << 1, rough, longest, std::sqrt(shortest * longest), shortest,
      std::max(kWiggleRange, 0.3 * typical_lag);
  out.is_free = Vector::Ones(fpca::kProcesses);
  if (times.n_distinct_times() <= kFewTimes) out.is_free.tail(fpca::kProcesses - 1).setZero();
  out.markov.variances = kFirstProcesses * within_scale / out.is_free.sum() * out.is_free;
  out.noise_knots = Spline::on_breaks(times.breaks(kNoiseNodes - 1), 1).knots();
  out.log_noise = Vector::Constant(kNoiseNodes, std::log(kFirstNoise * within_scale));
  out.within_scale = within_scale;
  out.least_noise = kLeastNoise * within_scale;
  out.tails = {std::numeric_limits<double>::infinity(), {}, {}, kLeastForOutliers * within_scale, kOwnWeight};
  out.family = {fpca::kGaussian, true, {}};
  return out;
}

Model starting_model(const Data& data, Bases& bases) {
  constexpr Index kFirstRank = 10;
  constexpr Index kFirstRankPerMarker = 4;
  constexpr double kRowsPerComponent = 120;
  constexpr double kComponentsPerSpline = 0.4;
  constexpr double kLeastNoiseOfTotal = 1e-11;
  // The mean and the effects are all but free.
  constexpr double kKnownSize = 1e-6;
  // On a link's scale they are held to what is plausible, and so stay finite under complete separation.
  constexpr double kMeanSizeOnLink = 0.02;
  constexpr double kEffectSizeOnLink = 0.16;
  const Study& study = data.study;
  const auto n_markers = static_cast<Index>(study.visit_times.size());
  Model model;
  model.coupling.setZero(n_markers, 2);
  std::vector<RoughModel> rough;
  double n_rows = 0;
  for (Index m = 0; m < n_markers; ++m) {
    const Vector knots = knots_for(study.visit_times[m], first_intervals(data, m));
    bases.push_back(Basis(knots, study.starts_at_zero[m], study.is_periodic));
    const StartSums sums = data.start_sums(m, knots, true);
    rough.push_back(rough_model(bases[m], sums, study.n_covariates - study.n_changing + 1));
    rough[m].known.conservativeResizeLike(Matrix::Zero(bases[m].size(), study.n_covariates + 1));
    allow_for_hidden_variance(rough[m], sums, study.families[m].is_discrete() ? study.steps[m] : 0);
    rough[m].known(0, 0) += hidden_level(sums, rough[m].total);
    model.markers.push_back(starting_marker(knots, study.visit_times[m], sums.typical_lag(), rough[m].within));
    model.markers[m].markov.starts_at_zero = study.starts_at_zero[m];
    // Or all counts but the commonest could be called outliers.
    model.markers[m].tails.least_variance += study.steps[m] * study.steps[m] / 4;
    // Or the subtraction in H would cost all its digits.
    model.markers[m].least_noise += kLeastNoiseOfTotal * rough[m].total;
    if (study.families[m].is_discrete()) {
      take_discrete_family(model.markers[m], study.families[m]);
    } else {
      model.markers[m].least_noise += sums.rounding_noise();
    }
    if (study.is_periodic) take_period(model.markers[m]);
    n_rows += sums.n_rows;
  }

  const Index n_known = study.n_covariates + 1;
  model.known = {Matrix::Zero(bases.size(), n_known), Matrix::Constant(n_markers, n_known, kKnownSize),
                 Matrix(n_markers, n_known)};
  // At few distinct times, many components would pass for the noise and the processes.
  constexpr double kTimesPerComponent = 4;
  double n_times = 0;
  for (const VisitTimes& times : study.visit_times) n_times += static_cast<double>(times.n_distinct_times());
  const Index for_times = std::max<Index>(2 * n_markers, std::lround(n_times / kTimesPerComponent));
  // The markers take turns, each with its smoothest functions.
  const Index rank = std::min({std::max(kFirstRank, kFirstRankPerMarker * n_markers), most_rank(study, bases),
                               for_times, 2 * n_markers + static_cast<Index>(std::lround(n_rows / kRowsPerComponent)),
                               static_cast<Index>(kComponentsPerSpline * static_cast<double>(bases.size()))});
  Matrix components = Matrix::Zero(bases.size(), rank);
  for (Index j = 0, column = 0; column < rank; ++j)
    for (Index m = 0; m < n_markers && column < rank; ++m)
      if (j < bases[m].size())
        components(bases.first(m) + j, column++) =
            j == 0 ? std::sqrt(rough[m].total) : std::sqrt(rough[m].within) / static_cast<double>(j + 1);
  for (Index m = 0; m < n_markers; ++m) {
    bases.rows(model.known.values, m) = rough[m].known;
    if (study.families[m].is_discrete()) {
      model.known.size.row(m).setConstant(kEffectSizeOnLink);
      model.known.size(m, 0) = kMeanSizeOnLink;
    }
    const Eigen::RowVectorXd roughness = bases[m].curvature.transpose() * rough[m].known.cwiseAbs2();
    model.known.roughness.row(m) = (roughness.array() + spare_roughness(study, m, bases[m]) * rough[m].total)
                                       .inverse()
                                       .max(rough[m].least_roughness);
  }
  model.components.append(components, bases);
  return model;
}

}  // namespace loeve::likelihood
