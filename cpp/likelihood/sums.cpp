#include "likelihood/sums.hpp"

#include "likelihood/changing_sums.hpp"
#include "likelihood/details.hpp"
#include "likelihood/information.hpp"
#include "likelihood/spline_sums.hpp"
#include "likelihood/thresholds.hpp"

namespace loeve::likelihood {
namespace {

using fpca::Batch;

// Calls visit(mine, theirs) for each pair of matrices, and visit_number likewise.
template <class Mine, class Visit, class VisitNumber>
void for_each_sum(Mine& mine, const Sums& theirs, const Visit& visit, const VisitNumber& visit_number) {
  for (auto member : {&Sums::explained, &Sums::scatter, &Sums::known_score, &Sums::information,
                      &Sums::known_information, &Sums::known_products, &Sums::score_products, &Sums::revealed})
    visit(mine.*member, theirs.*member);
  for (auto member :
       {&Sums::seen, &Sums::expected, &Sums::score_fourths, &Sums::revealed_squares, &Sums::deviance_gain})
    visit(mine.*member, theirs.*member);
  for (auto member : {&Sums::deviance, &Sums::n_subjects, &Sums::n_sampled, &Sums::outlier_deviance, &Sums::distances,
                      &Sums::squared_distances})
    visit_number(mine.*member, theirs.*member);
  for (size_t m = 0; m < mine.markers.size(); ++m) {
    for (auto member :
         {&MarkerSums::filtered, &MarkerSums::detail_scores, &MarkerSums::detail_squares, &MarkerSums::threshold_scores,
          &MarkerSums::threshold_information, &MarkerSums::with_mean_score})
      visit(mine.markers[m].*member, theirs.markers[m].*member);
    for (auto member : {&MarkerSums::n_rows, &MarkerSums::n_downweighted, &MarkerSums::n_sites})
      visit_number(mine.markers[m].*member, theirs.markers[m].*member);
  }
}

fpca::Process process_of(const PassInput& input) {
  fpca::Process process;
  for (const MarkerInput& own : input.markers) {
    const Spline spline(own.knots, 3);
    process.markers.push_back(
        {spline, own.mean, spline, own.factor, own.markov, Spline(own.noise_knots, 1), own.log_noise, own.family});
    require(own.log_noise.size() == kNoiseNodes && own.functions.rows() == spline.size() &&
                own.functions.cols() >= input.n_coarse && input.n_coarse >= 0,
            "the pass's parts have shapes that do not agree");
  }
  return process;
}

// Drawn by a hash of their rows, so that neither ids, order, units nor partitions affect it.
std::vector<fpca::Draw> draw_subjects(const fpca::Observed& observed, const PassInput& input) {
  constexpr double kValueStride = 997;
  constexpr double kTimeStride = 571 * kPi;
  constexpr double kLargestValue = 1e3;
  constexpr Index kMostRows = 8;
  const double share = input.included_share * std::min(input.sampled_share, 1.0);
  std::vector<fpca::Draw> draws(observed.n_subjects(), fpca::Draw::kSampled);
  for (Index i = 0; i < observed.n_subjects() && share < 1; ++i) {
    double key = 0;
    for (size_t m = 0; m < input.markers.size(); ++m) {
      const Curves& curves = observed.markers[m].curves;
      // Whole numbers tell subjects apart only by their order, and it takes more of them.
      const bool is_discrete = input.markers[m].family.is_discrete();
      for (Index j = 0; j < std::min(curves.count(i), is_discrete ? kMostRows * kMostRows : kMostRows); ++j) {
        const double stride = is_discrete ? kValueStride * std::sqrt(static_cast<double>(j) + kPi) : kValueStride;
        const Index row = curves.begin(i) + j;
        key += stride * std::min(std::abs(curves.value(row)), kLargestValue) + kTimeStride * curves.time(row);
      }
    }
    key -= std::floor(key);
    if (key >= share) draws[i] = key < input.included_share ? fpca::Draw::kRest : fpca::Draw::kLeftOut;
  }
  return draws;
}

void count_rows(const Batch& batch, Index marker, Sums& all) {
  MarkerSums& sums = all.markers[marker];
  const auto [first, count] = batch.rows(marker);
  Lanes largest_extra = Lanes::Zero();
  for (Index row = first; row < first + count; ++row) {
    sums.n_rows += batch.total(batch[Batch::kPresent][row]);
    sums.n_sites += batch.total(batch[Batch::kHasSite][row]);
    largest_extra = largest_extra.max((1 - batch[Batch::kHasSite][row]) * batch[Batch::kExtraVariance][row]);
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    if (largest_extra[lane] == 0) continue;
    for (const fpca::StandIn& row : batch.stand_ins(marker, lane)) {
      if (row.has_site || row.extra_variance == 0) continue;
      sums.n_downweighted += 1;
      const double share = row.variance / (row.variance + row.extra_variance);
      all.outlier_deviance +=
          batch.weights()[lane] *
          (std::log(share) + 2 * fpca::kTailThreshold * fpca::kTailThreshold * (1 - std::sqrt(share)));
    }
  }
}

// The sums have the gradient of Gaussian noise. This makes it that of the family's own.
void add_own_noise(const Batch& batch, Index marker, Sums& sums) {
  const auto [first, count] = batch.rows(marker);
  for (Index row = first; row < first + count; ++row) {
    const Lanes gaussian =
        batch[Batch::kNoise][row] * (batch[Batch::kSolved][row].square() - batch[Batch::kPrecision][row]);
    for (int lane = 0; lane < kLanes; ++lane) {
      if (batch[Batch::kHasSite][row][lane] == 0) continue;
      const Spline::Row& hats = batch.noise_splines(row, lane);
      sums.seen.segment<2>(marker * kVariances + hats.first) +=
          batch.weights()[lane] * (2 * batch[Batch::kByNoise][row][lane] - gaussian[lane]) *
          Eigen::Vector2d(hats.value[0], hats.value[1]);
    }
  }
}

void add_distances(const Batch& batch, Sums& sums) {
  Lanes n_rows = Lanes::Zero();
  for (Index row = 0; row < batch.n_rows(); ++row) n_rows += batch[Batch::kPresent][row];
  sums.distances += batch.total(batch.distance());
  sums.squared_distances += batch.total(batch.distance().square() / n_rows.max(1));
}

}  // namespace

Sums Sums::zero(const PassInput& input) {
  require(!input.markers.empty(), "there must be a marker");
  const Index k = input.markers[0].factor.cols();
  const Index p = input.markers[0].mean.cols();
  const auto n_markers = static_cast<Index>(input.markers.size());
  const auto square = [](Index n) { return Matrix::Zero(n, n); };
  std::vector<MarkerSums> markers;
  Index n_splines = 0;
  Index n_functions = 0;
  for (const MarkerInput& own : input.markers) {
    const Matrix details = Matrix::Zero(p + k, first_detail(own.mean.rows() - 3, own.n_detail_levels));
    const Index n_thresholds = own.family.thresholds.size();
    markers.push_back({square(own.mean.rows()), details, details, Matrix::Zero(n_thresholds, 1), square(n_thresholds),
                       Matrix::Zero(3, 1), 0, 0, 0});
    n_splines += own.mean.rows();
    n_functions += own.functions.cols();
  }
  return {markers,
          square(n_splines),
          square(n_splines),
          Matrix::Zero(n_splines, p),
          Vector::Zero(n_markers * kVariances),
          Vector::Zero(n_markers * kVariances),
          square(n_markers * (k * input.n_coarse + kVariances)),
          square(p > 1 ? p * n_functions : 0),
          square(p),
          square(k),
          Vector::Zero(k),
          square(k),
          Vector::Zero(k),
          Vector::Zero(k),
          0,
          0,
          0,
          0,
          0,
          0};
}

double Sums::n_rows() const {
  double count = 0;
  for (const MarkerSums& own : markers) count += own.n_rows;
  return count;
}

double Sums::n_sites() const {
  double count = 0;
  for (const MarkerSums& own : markers) count += own.n_sites;
  return count;
}

double Sums::dispersion() const {
  if (n_sites() > 0) return 1;  // the working value of a rare event is far out by design
  const double gaussian = std::pow(distances / n_rows(), 2) * (n_rows() + 2 * n_subjects);
  return squared_distances > gaussian ? squared_distances / gaussian : 1;
}

bool Sums::has_shapes_of(const Sums& other) const {
  bool agrees = markers.size() == other.markers.size();
  const auto compare = [&](const auto& mine, const auto& theirs) {
    agrees = agrees && has_shape(mine, theirs.rows(), theirs.cols());
  };
  if (agrees) for_each_sum(*this, other, compare, [](double, double) {});
  return agrees;
}

Sums& Sums::operator+=(const Sums& other) {
  const auto add = [](auto& mine, const auto& theirs) { mine += theirs; };
  for_each_sum(*this, other, add, add);
  return *this;
}

Sums sum_subjects(const fpca::Observed& observed, const PassInput& input, const Runner& runner) {
  constexpr double kSettledShare = 1e-2;
  const fpca::Process process = process_of(input);
  observed.check(process);
  std::vector<fpca::Tails> tails;
  tails.reserve(input.markers.size());
  for (const MarkerInput& own : input.markers) tails.push_back(own.tails);
  const fpca::Batches batches(observed, draw_subjects(observed, input));

  const auto add = [&](Index run, Index next, Sums& sums) {
    Batch batch(observed, process, tails, true);
    InformationSums information(input, sums);
    SplineSums splines(process, sums);
    ChangingSums changing(observed, input, sums);
    Matrix known = Matrix::Zero(kLanes, process.n_known());  // each lane's x, with 0 for those that change
    for (Index b = batches.run_start(run); b < batches.run_start(next); ++b) {
      batch.condition(batches[b], kSettledShare);
      known.setZero();
      for (int lane = 0; lane < kLanes && batch.subjects()[lane] != fpca::kNoSubject; ++lane) {
        known(lane, 0) = 1;
        known.row(lane).segment(1, observed.covariates.cols()) = observed.covariates.row(batch.subjects()[lane]);
        splines.add(batch, lane, known.row(lane));
      }
      information.add(batch, known, b < batches.n_sampled());
      changing.add(batch, known);
      for (Index m = 0; m < process.n_markers(); ++m) {
        count_rows(batch, m, sums);
        if (process[m].family.law == fpca::kOrdinal)
          add_thresholds(batch, m, process[m].family.thresholds, sums.markers[m]);
        if (process[m].family.has_own_noise()) add_own_noise(batch, m, sums);
        add_details(batch, m, process[m].spline, input.markers[m].n_detail_levels, known, sums.markers[m]);
      }
      add_distances(batch, sums);
      sums.deviance += batch.total(batch.deviance());
      sums.n_subjects += batch.weights().sum();
    }
    splines.finish();
    information.finish();
    changing.finish();
  };
  return sum_over_shards(batches.runs(), runner, Sums::zero(input), add);
}

}  // namespace loeve::likelihood
