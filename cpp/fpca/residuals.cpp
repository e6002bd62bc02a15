#include "fpca/residuals.hpp"

#include "fpca/batch.hpp"

namespace loeve::fpca {
namespace {

// Calls visit(batch, lane) for each subject with rows.
template <class Visit>
void for_each_subject(const Observed& observed, const Process& process, const std::vector<Tails>& tails,
                      const Runner& runner, const Visit& visit) {
  constexpr double kSettledShare = 1e-6;
  const Batches batches(observed);
  for_each_shard(batches.runs(), runner, [&](Index run, Index next) {
    Batch batch(observed, process, tails, false);
    for (Index b = batches.run_start(run); b < batches.run_start(next); ++b) {
      batch.condition(batches[b], kSettledShare);
      for (int lane = 0; lane < kLanes && batch.subjects()[lane] != kNoSubject; ++lane) visit(batch, lane);
    }
  });
}

}  // namespace

std::vector<LeaveOneOut> leave_one_out(const Observed& observed, const Process& process,
                                       const std::vector<Tails>& tails, const Runner& runner) {
  observed.check(process);
  std::vector<LeaveOneOut> out;
  for (const MarkerRows& rows : observed.markers) {
    const Index n = rows.curves.n_rows();
    out.push_back(
        {Vector(n), Vector(n), Vector(n), Vector(n), Vector(n), Vector(n), Vector::Zero(observed.n_subjects())});
  }
  for_each_subject(observed, process, tails, runner, [&](const Batch& batch, int lane) {
    for (Index m = 0; m < process.n_markers(); ++m) {
      Index i = observed[m].curves.begin(batch.subjects()[lane]);
      out[m].distances[batch.subjects()[lane]] = batch.distance()[lane];
      const Lanes* noise = batch[Batch::kNoise] + batch.rows(m).first;
      for (const StandIn& row : batch.stand_ins(m, lane)) {
        const double own_noise = (*noise++)[lane];
        const bool is_left_out = !row.has_site && row.extra_variance > kLeftOut / 2 * row.variance;
        out[m].mean[i] = row.mean;
        out[m].variance[i] = row.variance;
        out[m].working_value[i] = row.working_value;
        out[m].extra_variance[i] = row.extra_variance;
        out[m].own_distance[i] = std::pow(row.working_value - row.mean, 2) / (row.variance + row.extra_variance);
        out[m].robustness_weight[i++] = is_left_out ? 0 : own_noise / (own_noise + row.extra_variance);
      }
    }
  });
  return out;
}

Vector log_likelihoods(const Observed& observed, const Process& process, const Runner& runner) {
  constexpr double kLogTwoPi = 1.8378770664093453;
  observed.check(process);
  Vector out = Vector::Zero(observed.n_subjects());
  const std::vector<Tails> gaussian(process.markers.size(), {std::numeric_limits<double>::infinity(), {}, {}, 0, 0});
  for_each_subject(observed, process, gaussian, runner, [&](const Batch& batch, int lane) {
    const Index subject = batch.subjects()[lane];
    out[subject] = -(batch.deviance()[lane] + kLogTwoPi * static_cast<double>(observed.count(subject))) / 2;
  });
  return out;
}

Matrix sites_of(const Family& family, const Matrix& rows, const Runner& runner) {
  constexpr Index kRowsPerShard = 8192;
  family.check();
  require(rows.cols() == 6, "a row has six members");
  Matrix out(rows.rows(), 6);
  for_each_shard(Shards{rows.rows(), kRowsPerShard}, runner, [&](Index begin, Index end) {
    for (Index first = begin; first < end; first += kLanes) {
      const Index count = std::min<Index>(kLanes, end - first);
      const auto column = [&](Index place) {
        Lanes cells = Lanes::Constant(rows(first, place));
        std::copy_n(&rows(first, place), count, cells.data());
        return cells;
      };
      const Site site = site_of(family, {column(0), column(1), column(2), column(3), column(4), column(5)});
      Index place = 0;
      for (const Lanes& cells :
           {site.working_value, site.extra_variance, site.log_density, site.by_noise, site.by_lower, site.by_upper})
        std::copy_n(cells.data(), count, &out(first, place++));
    }
  });
  return out;
}

}  // namespace loeve::fpca
