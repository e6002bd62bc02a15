#include "bindings/fpca.hpp"

#include "fpca/posterior.hpp"
#include "fpca/residuals.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(fpca::Moments, LOEVE_FIELD(mean), LOEVE_FIELD(variance));
LOEVE_FIELDS(fpca::CurveRequest, LOEVE_FIELD(marker), LOEVE_FIELD(derivative), LOEVE_FIELD(has_steps));
LOEVE_FIELDS(fpca::CurveMoments, LOEVE_FIELD(mean), LOEVE_FIELD(variance), LOEVE_FIELD(step_variance),
             LOEVE_FIELD(distances));
LOEVE_FIELDS(fpca::LeaveOneOut, LOEVE_FIELD(mean), LOEVE_FIELD(variance), LOEVE_FIELD(working_value),
             LOEVE_FIELD(extra_variance), LOEVE_FIELD(robustness_weight), LOEVE_FIELD(own_distance),
             LOEVE_FIELD(distances));

namespace {

// For each marker, the members of `MarkerProcess` in order.
using ProcessArgument = std::vector<std::tuple<SplineArgument, RowMatrix, SplineArgument, RowMatrix, fpca::Markov,
                                               SplineArgument, Vector, fpca::Family>>;

fpca::Process to_process(const ProcessArgument& argument) {
  fpca::Process process;
  for (const auto& [mean_spline, mean, spline, factor, markov, noise_spline, log_noise, family] : argument)
    process.markers.push_back(
        {to_spline(mean_spline), mean, to_spline(spline), factor, markov, to_spline(noise_spline), log_noise, family});
  return process;
}

}  // namespace

void bind_fpca(py::module_& module) {
  module.def("condition_scores",
             [](const ObservedArgument& observed, const ProcessArgument& process, const fpca::Projections& projections,
                const std::vector<Matrix>& weights, bool has_covariance, int n_threads) {
               const fpca::Observed view = to_observed(observed);
               return released(n_threads, [&](const Runner& runner) {
                 return fpca::condition_scores(view, to_process(process), projections, weights, has_covariance, runner);
               });
             });
  module.def("condition_curves",
             [](const ObservedArgument& observed, const ProcessArgument& process, const fpca::Projections& projections,
                const fpca::CurveRequest& request, const VectorView& times, int n_threads) {
               const fpca::Observed view = to_observed(observed);
               return released(n_threads, [&](const Runner& runner) {
                 return fpca::condition_curves(view, to_process(process), projections, request, times, runner);
               });
             });
  module.def("condition_at",
             [](const ObservedArgument& observed, const ProcessArgument& process, const fpca::Projections& projections,
                const fpca::CurveRequest& request, const IndicesView& offsets, const VectorView& times, int n_threads) {
               const fpca::Observed view = to_observed(observed);
               return released(n_threads, [&](const Runner& runner) {
                 return fpca::condition_at(view, to_process(process), projections, request, offsets, times, runner);
               });
             });
  module.def("log_likelihoods", [](const ObservedArgument& observed, const ProcessArgument& process, int n_threads) {
    const fpca::Observed view = to_observed(observed);
    return released(n_threads,
                    [&](const Runner& runner) { return fpca::log_likelihoods(view, to_process(process), runner); });
  });
  module.def("leave_one_out", [](const ObservedArgument& observed, const ProcessArgument& process,
                                 const std::vector<fpca::Tails>& tails, int n_threads) {
    const fpca::Observed view = to_observed(observed);
    return released(
        n_threads, [&](const Runner& runner) { return fpca::leave_one_out(view, to_process(process), tails, runner); });
  });
  module.def("family_sites", [](const fpca::Family& family, const Matrix& rows, int n_threads) {
    return released(n_threads, [&](const Runner& runner) { return fpca::sites_of(family, rows, runner); });
  });
  module.def("markov_covariance", [](const fpca::Markov& markov, const VectorView& s, const VectorView& t) {
    return markov.covariance(s, t);
  });
  module.def("markov_variance",
             [](const fpca::Markov& markov, const VectorView& t) { return markov.paired_covariance(t, t); });
  module.def("markov_paths", [](const fpca::Markov& markov, const VectorView& t, const RowMatrixView& normals) {
    return markov.paths(t, normals);
  });
  module.def("markov_projected", [](const fpca::Markov& markov, const SplineArgument& spline) {
    return markov.projected(to_spline(spline));
  });
}

}  // namespace loeve::bindings
