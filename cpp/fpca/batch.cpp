#include "fpca/batch.hpp"

#include <numeric>

namespace loeve::fpca {

Batches::Batches(const Observed& observed, const std::vector<Draw>& draws) {
  constexpr Index kWantedRuns = 16;
  constexpr Index kFewestRows = 8192;
  constexpr Index kMostRows = 65536;
  std::vector<Index> counts(observed.n_subjects());
  const auto draw_of = [&](Index i) { return draws.empty() ? Draw::kRest : draws[i]; };
  for (Index i = 0; i < observed.n_subjects(); ++i) counts[i] = draw_of(i) == Draw::kLeftOut ? 0 : observed.count(i);
  const Index most = counts.empty() ? 0 : *std::max_element(counts.begin(), counts.end());
  for (const Draw draw : {Draw::kSampled, Draw::kRest}) {
    const auto is_due = [&](Index i) { return counts[i] > 0 && draw_of(i) == draw; };
    // A counting sort, the longest subjects first.
    std::vector<Index> places(most + 2, 0);
    places[0] = static_cast<Index>(order_.size());
    for (Index i = 0; i < observed.n_subjects(); ++i) places[most - counts[i] + 1] += is_due(i) ? 1 : 0;
    std::partial_sum(places.begin(), places.end(), places.begin());
    order_.resize((places.back() + kLanes - 1) / kLanes * kLanes, kNoSubject);
    for (Index i = 0; i < observed.n_subjects(); ++i)
      if (is_due(i)) order_[places[most - counts[i]]++] = i;
    if (draw == Draw::kSampled) n_sampled_ = static_cast<Index>(order_.size()) / kLanes;
  }

  const Index n_rows = std::accumulate(counts.begin(), counts.end(), Index{0});
  const Index run_rows = std::clamp(n_rows / kWantedRuns, kFewestRows, kMostRows);
  const Index n_batches = static_cast<Index>(order_.size()) / kLanes;
  for (Index batch = 0, in_run = run_rows; batch < n_batches; ++batch) {
    if (in_run >= run_rows) {
      run_starts_.push_back(batch);
      in_run = 0;
    }
    in_run += kLanes * counts[order_[batch * kLanes]];
  }
  run_starts_.push_back(n_batches);
}

LaneSubjects Batches::operator[](Index batch) const {
  LaneSubjects subjects;
  std::copy_n(order_.begin() + batch * kLanes, kLanes, subjects.begin());
  return subjects;
}

Batch::Batch(const Observed& observed, const Process& process, const std::vector<Tails>& tails, bool skips_start)
    : observed_(observed),
      process_(process),
      tails_(tails),
      skips_start_(skips_start),
      rows_(process.n_markers(), Rows{0, 0}),
      traces_(process.n_markers()) {
  require(tails.size() == process.markers.size(), "each marker needs its tails");
  for (const Tails& own : tails) own.check();
  for (const MarkerProcess& own : process.markers) shares_basis_.push_back(own.mean_spline == own.spline);
}

Index Batch::count(Index marker, int lane) const {
  return subjects_[lane] == kNoSubject ? 0 : observed_[marker].curves.count(subjects_[lane]);
}

void Batch::condition(const LaneSubjects& subjects, double tolerance) {
  constexpr int kMostRounds = 60;
  constexpr double kSiteShare = 0.1;  // of the tolerance, since all subjects' sites fall short on the same side
  subjects_ = subjects;
  weights_.setZero();
  for (int lane = 0; lane < kLanes && subjects[lane] != kNoSubject; ++lane)
    weights_[lane] = observed_.sample_weights.size() > 0 ? observed_.sample_weights[subjects[lane]] : 1;
  const bool had_extra_variance = has_extra_variance_;
  const bool repeats_times = load_times();
  if (!repeats_times) load_design();
  load_values();
  load_sites();
  if (has_sites_) start_sites();
  has_extra_variance_ = has_extra_variance_ || has_sites_;
  repeats_design_ = repeats_times && !had_extra_variance && !has_extra_variance_;
  for (int round = 1;; ++round) {
    if (!repeats_design_) factor();
    solve();
    const Lanes change = has_sites_ ? propose_sites() : Lanes::Zero();
    if (round == kMostRounds) break;
    // The first change is always made. For rare events it is tiny, and yet it is all that shows the covariance.
    const double site_tolerance = round == 1 ? 0 : kSiteShare * tolerance;
    // Outliers are judged once the sites are at rest.
    if (!adopt_sites(change, site_tolerance) && !revise_outliers(tolerance)) break;
    has_extra_variance_ = true;
    repeats_design_ = false;
  }
}

// Returns whether they are the previous subjects'.
bool Batch::load_times() {
  bool repeats = true;
  Index total = 0;
  for (Index m = 0; m < process_.n_markers(); ++m) {
    Index most = 0;
    for (int lane = 0; lane < kLanes; ++lane) most = std::max(most, count(m, lane));
    repeats = repeats && most == rows_[m].count;
    rows_[m] = {total, most};
    total += most;
  }
  columns_ = buffers_[0].shaped(kColumns, total);
  for (Index m = 0; m < process_.n_markers(); ++m) {
    const Curves& curves = observed_[m].curves;
    const bool skips_zero = skips_start_ && process_[m].markov.starts_at_zero;
    for (int lane = 0; lane < kLanes; ++lane) {
      const Index own = count(m, lane);
      double time = 0;
      for (Index j = 0, row = rows_[m].first; j < rows_[m].count; ++j, ++row) {
        if (j < own) time = curves.time(curves.begin(subjects_[lane]) + j);
        const double present = j < own && (time > 0 || !skips_zero) ? 1 : 0;
        repeats = repeats && columns_(kTime, row)[lane] == time && columns_(kPresent, row)[lane] == present;
        columns_(kTime, row)[lane] = time;
        columns_(kPresent, row)[lane] = present;
      }
    }
  }
  return repeats;
}

void Batch::load_design() {
  const Index n = n_rows();
  const Index k = process_.rank();
  if (static_cast<Index>(steps_.size()) < n) {
    splines_.resize(n * kLanes);
    noise_splines_.resize(n * kLanes);
    steps_.resize(n);
    disturbances_.resize(n);
    gradients_.resize(n);
  }
  design_ = buffers_[1].shaped(k, n);
  loadings_ = buffers_[2].shaped(k, n);
  solved_loadings_ = buffers_[3].shaped(k, n);
  root_ = buffers_[4].shaped(k, k);
  scores_ = buffers_[5].shaped(k, 2);
  for (Index m = 0; m < process_.n_markers(); ++m) {
    const MarkerProcess& own = process_[m];
    const auto [first, count] = rows_[m];
    for (Index row = first; row < first + count; ++row) {
      Lanes log_noise;
      for (int lane = 0; lane < kLanes; ++lane) {
        const double time = columns_(kTime, row)[lane];
        splines_[row * kLanes + lane] = own.spline.at(time);
        noise_splines_[row * kLanes + lane] = own.noise_spline.at(time);
        log_noise[lane] = own.noise_spline.value(noise_splines(row, lane), own.log_noise.data());
      }
      columns_(kNoise, row) = log_noise.exp();
    }
    evaluate(m, own.factor, design_.columns(first, count));
    set_times(own.markov, count, (*this)[kTime] + first, steps_.data() + first, disturbances_.data() + first);
  }
}

void Batch::evaluate(Index marker, const RowMatrix& coefficients, LaneView out) const {
  const int degree = process_[marker].spline.degree();
  const Index n = coefficients.cols();
  // A whole number of lanes wide, so that no loop needs a remainder.
  const Index n_blocks = (n + kLanes - 1) / kLanes;
  for (Index j = 0; j < rows_[marker].count; ++j)
    for (int lane = 0; lane < kLanes; ++lane) {
      const Spline::Row& row = splines(rows_[marker].first + j, lane);
      const double* from = coefficients.data() + row.first * n;
      for (Index block = 0; block < n_blocks; ++block) {
        const Index start = std::max<Index>(std::min(block * kLanes, n - kLanes), 0);
        Lanes sum = Lanes::Zero();
        if (n >= kLanes) {
          for (int t = 0; t <= degree; ++t) sum += row.value[t] * Eigen::Map<const Lanes>(from + t * n + start);
        } else {
          for (int t = 0; t <= degree; ++t)
            for (Index a = 0; a < n; ++a) sum[a] += row.value[t] * from[t * n + a];
        }
        for (Index a = 0; a < std::min<Index>(n, kLanes); ++a) out(start + a, j)[lane] = sum[a];
      }
    }
}

void Batch::load_values() {
  has_extra_variance_ = false;
  for (const Column column : {kValue, kMean, kError, kExtraVariance})
    std::fill_n((*this)[column], n_rows(), Lanes::Zero());
  Vector adjusted;
  for (Index m = 0; m < process_.n_markers(); ++m) {
    const MarkerProcess& own = process_[m];
    const Curves& curves = observed_[m].curves;
    const Weights& weights = observed_[m].weights;
    const VectorView& offsets = observed_[m].offsets;
    const RowMatrixView& terms = observed_[m].terms;
    for (int lane = 0; lane < kLanes; ++lane) {
      if (count(m, lane) == 0) continue;
      const Index subject = subjects_[lane];
      const double* coefficients = own.mean.data();
      if (own.mean.cols() > 1) {
        const auto x = observed_.covariates.row(subject).transpose();
        adjusted = own.mean.col(0) + own.mean.middleCols(1, x.size()) * x;
        coefficients = adjusted.data();
      }
      for (Index i = curves.begin(subject), row = rows_[m].first; i < curves.end(subject); ++i, ++row) {
        double mean = shares_basis_[m] ? own.spline.value(splines(row, lane), coefficients)
                                       : own.mean_spline.value(own.mean_spline.at(curves.time(i)), coefficients);
        if (offsets.size() > 0) mean += offsets[i];
        if (terms.cols() > 0) {
          const Spline::Row at = own.mean_spline.at(curves.time(i));
          for (int t = 0; t <= own.mean_spline.degree(); ++t)
            mean += at.value[t] * own.mean.row(at.first + t).tail(terms.cols()).dot(terms.row(i));
        }
        columns_(kValue, row)[lane] = curves.value(i);
        columns_(kMean, row)[lane] = mean;
        if (weights[i] > 0) columns_(kError, row)[lane] = curves.value(i) - mean;
        if (weights[i] == 1) continue;
        has_extra_variance_ = true;
        const double noise = columns_(kNoise, row)[lane];
        columns_(kExtraVariance, row)[lane] =
            weights[i] > 0 ? noise * (1 / weights[i] - 1) : kLeftOut * prior_variance(m, row)[lane];
      }
    }
  }
}

void Batch::load_sites() {
  has_sites_ = false;
  site_deviance_.setZero();
  std::fill_n((*this)[kHasSite], n_rows(), Lanes::Zero());
  for (Index m = 0; m < process_.n_markers(); ++m) {
    const MarkerRows& own = observed_[m];
    if (!process_[m].family.is_discrete() && own.sides.size() == 0) continue;
    std::fill_n((*this)[kTrials] + rows_[m].first, rows_[m].count, Lanes::Ones());
    for (const Column column : {kSide, kByNoise})
      std::fill_n((*this)[column] + rows_[m].first, rows_[m].count, Lanes::Zero());
    for (int lane = 0; lane < kLanes; ++lane)
      for (Index j = 0, row = rows_[m].first; j < count(m, lane); ++j, ++row) {
        const Index i = own.curves.begin(subjects_[lane]) + j;
        const bool is_exact = !process_[m].family.is_discrete() && own.sides[i] == 0;
        if (is_exact || own.weights[i] == 0 || columns_(kPresent, row)[lane] == 0) continue;
        has_sites_ = true;
        columns_(kHasSite, row)[lane] = 1;
        if (own.trials.size() > 0) columns_(kTrials, row)[lane] = own.trials[i];
        if (own.sides.size() > 0) columns_(kSide, row)[lane] = own.sides[i];
      }
  }
}

void Batch::factor() {
  const Index k = process_.rank();
  Lanes* diagonal = (*this)[kScratch];
  Lanes* precision = (*this)[kPrecision];
  const Lanes* present = (*this)[kPresent];
  for (Index row = 0; row < n_rows(); ++row) diagonal[row] = columns_(kNoise, row) + columns_(kExtraVariance, row);
  const LaneView whitened = solved_loadings_;
  for (Index m = 0; m < process_.n_markers(); ++m) {
    const auto [first, count] = rows_[m];
    filter(process_[m].markov, count, diagonal + first, present + first, disturbances() + first, steps_.data() + first);
    for (Index a = 0; a < k; ++a) whiten(steps() + first, count, &design_(a, first), &whitened(a, first));
  }
  multiply_rows<Part::kLowerResult>(whitened, whitened, root_);
  for (Index a = 0; a < k; ++a) root_(a, a) += 1;
  log_det_ = invert_cholesky(root_, 1);
  for (Index row = 0; row < n_rows(); ++row) log_det_ -= 2 * (steps_[row].root + (1 - present[row])).log();
  multiply_rows<Part::kLowerLeft>(root_, whitened.transposed(), loadings_);

  // P = R^-1 - (L^-T Y) (L^-T Y)'
  for (Index m = 0; m < process_.n_markers(); ++m) {
    const auto [first, count] = rows_[m];
    const Disturbance<Lanes>* added = disturbances() + first;
    traces_[m] = inverse_traces(steps() + first, added, count, precision + first);
    PerProcess<Lanes> explained;
    explained.fill(Lanes::Zero());
    for (Index a = 0; a < k; ++a)
      smooth(steps() + first, count, &loadings_(a, first), &solved_loadings_(a, first),
             [&](Index j, const State<Lanes>& r) LOEVE_INLINED {
               add_traces(added[j], [&](int i, int t) LOEVE_INLINED { return Lanes(r[i] * r[t]); }, explained);
             });
    for (int v = 0; v < kProcesses; ++v) traces_[m][v] -= explained[v];
  }
  for (Index row = 0; row < n_rows(); ++row) {
    const Lanes rounding = std::numeric_limits<double>::epsilon() * precision[row];
    precision[row] = (precision[row] - squared_norm(solved_loadings_.columns(row, 1))).max(rounding);
  }
}

void Batch::solve() {
  Lanes* whitened = (*this)[kWhitened];
  const LaneView as_column{whitened, n_rows(), 1, 1, 1};
  for (const auto [first, count] : rows_) whiten(steps() + first, count, (*this)[kError] + first, whitened + first);
  const LaneView along = scores_.columns(0, 1);
  multiply_column(loadings_, as_column, along);
  multiply_column(root_.transposed(), along, scores());
  row_products(along.transposed(), loadings_.transposed(),
               [whitened](Index, Index row, const Lanes& value) { whitened[row] -= value; });
  for (const auto [first, count] : rows_) {
    State<Lanes>* gradients = gradients_.data() + first;
    smooth(steps() + first, count, whitened + first, (*this)[kSolved] + first,
           [gradients](Index j, const State<Lanes>& r) { gradients[j] = r; });
  }
  distance_ = squared_norm(scores()) + squared_norm(as_column.transposed());
}

}  // namespace loeve::fpca
