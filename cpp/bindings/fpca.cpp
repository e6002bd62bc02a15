#include "bindings/convert.hpp"
#include "fpca/outliers.hpp"
#include "fpca/posterior.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(fpca::Moments, LOEVE_FIELD(mean), LOEVE_FIELD(spread));
LOEVE_FIELDS(fpca::Tails, LOEVE_FIELD(threshold), LOEVE_FIELD(levels), LOEVE_FIELD(logs));
LOEVE_FIELDS(fpca::Verdicts, LOEVE_FIELD(mean), LOEVE_FIELD(variance), LOEVE_FIELD(trust));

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
    return released(n_threads, [&](const Runner& runner) {
      return fpca::condition(view, {weights}, to_process(process), targets, whole_covariance, runner);
    });
  });
  module.def("condition_at", [](const CurvesArgument& curves, const VectorView& weights, const ProcessArgument& process,
                                const IndicesView& offsets, const VectorView& times, int derivative, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) {
      return fpca::condition_at(view, {weights}, to_process(process), offsets, times, derivative, runner);
    });
  });
  module.def("judge_rows", [](const CurvesArgument& curves, const VectorView& weights, const ProcessArgument& process,
                              const fpca::Tails& tails, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) {
      return fpca::judge_rows(view, {weights}, to_process(process), tails, runner);
    });
  });
  module.def("column_roughness", fpca::column_roughness);
}

}  // namespace loeve::bindings
