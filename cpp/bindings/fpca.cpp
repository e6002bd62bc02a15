#include "bindings/convert.hpp"
#include "fpca/outliers.hpp"
#include "fpca/posterior.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(fpca::Moments, LOEVE_FIELD(mean), LOEVE_FIELD(variance));
LOEVE_FIELDS(fpca::Tails, LOEVE_FIELD(threshold), LOEVE_FIELD(levels), LOEVE_FIELD(logs));
LOEVE_FIELDS(fpca::LeaveOneOut, LOEVE_FIELD(mean), LOEVE_FIELD(variance), LOEVE_FIELD(robustness_weight));

namespace {

// For each marker: (mean spline, its coefficients, covariance spline, factor, noise variance)
using ProcessArgument = std::vector<std::tuple<SplineArgument, Vector, SplineArgument, RowMatrix, double>>;

fpca::Process to_process(const ProcessArgument& argument) {
  fpca::Process process;
  for (const auto& [mean_spline, mean, spline, factor, noise_variance] : argument)
    process.markers.push_back({to_spline(mean_spline), mean, to_spline(spline), factor, noise_variance});
  return process;
}

// (curves, weights, markers)
using ObservedArgument = std::tuple<CurvesArgument, Array<double>, Array<std::int64_t>>;

fpca::Observed to_observed(const ObservedArgument& argument) {
  const auto& [curves, weights, markers] = argument;
  return {to_curves(curves), {flat_view(weights)}, flat_view(markers)};
}

}  // namespace

void bind_fpca(py::module_& module) {
  module.def("condition", [](const ObservedArgument& observed, const ProcessArgument& process,
                             const RowMatrixView& targets, bool whole_covariance, int n_threads) {
    const fpca::Observed view = to_observed(observed);
    return released(n_threads, [&](const Runner& runner) {
      return fpca::condition(view, to_process(process), targets, whole_covariance, runner);
    });
  });
  module.def("condition_at", [](const ObservedArgument& observed, const ProcessArgument& process, Index marker,
                                const IndicesView& offsets, const VectorView& times, int derivative, int n_threads) {
    const fpca::Observed view = to_observed(observed);
    return released(n_threads, [&](const Runner& runner) {
      return fpca::condition_at(view, to_process(process), marker, offsets, times, derivative, runner);
    });
  });
  module.def("log_likelihoods", [](const ObservedArgument& observed, const ProcessArgument& process, int n_threads) {
    const fpca::Observed view = to_observed(observed);
    return released(n_threads,
                    [&](const Runner& runner) { return fpca::log_likelihoods(view, to_process(process), runner); });
  });
  module.def("leave_one_out", [](const ObservedArgument& observed, const ProcessArgument& process,
                                 const fpca::Tails& tails, int n_threads) {
    const fpca::Observed view = to_observed(observed);
    return released(
        n_threads, [&](const Runner& runner) { return fpca::leave_one_out(view, to_process(process), tails, runner); });
  });
  module.def("column_roughness", fpca::column_roughness);
}

}  // namespace loeve::bindings
