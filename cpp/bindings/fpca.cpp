#include "bindings/convert.hpp"
#include "fpca/posterior.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(fpca::Moments, LOEVE_FIELD(mean), LOEVE_FIELD(spread));

namespace {

// (mean spline, its coefficients, covariance spline, factor, noise variance)
using ProcessArgument = std::tuple<SplineArgument, Vector, SplineArgument, RowMatrix, double>;

fpca::Process to_process(const ProcessArgument& argument) {
  const auto& [mean_spline, mean, spline, factor, noise_variance] = argument;
  return {to_spline(mean_spline), mean, to_spline(spline), factor, noise_variance};
}

}  // namespace

void bind_fpca(py::module_& module) {
  module.def("condition", [](const CurvesArgument& curves, const VectorView& weights, const ProcessArgument& process,
                             const RowMatrixView& targets, bool whole_covariance, int n_threads) {
    const Curves view = to_curves(curves);
    return to_dict(released(n_threads, [&](const Runner& runner) {
      return fpca::condition(view, {weights}, to_process(process), targets, whole_covariance, runner);
    }));
  });
  module.def("condition_at", [](const CurvesArgument& curves, const VectorView& weights, const ProcessArgument& process,
                                const IndicesView& offsets, const VectorView& times, int n_threads) {
    const Curves view = to_curves(curves);
    return to_dict(released(n_threads, [&](const Runner& runner) {
      return fpca::condition_at(view, {weights}, to_process(process), offsets, times, runner);
    }));
  });
  module.def("leave_one_out", [](const CurvesArgument& curves, const VectorView& weights,
                                 const ProcessArgument& process, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) {
      return fpca::leave_one_out(view, {weights}, to_process(process), runner);
    });
  });
}

}  // namespace loeve::bindings
