#include "bindings/convert.hpp"
#include "curves/group.hpp"
#include "curves/medians.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(Grouped, LOEVE_FIELD(offsets), LOEVE_FIELD(time), LOEVE_FIELD(value), LOEVE_FIELD(order));

void bind_curves(py::module_& module) {
  module.def("group_rows", [](const IndicesView& subject, Index n_subjects, const VectorView& time,
                              const VectorView& value, int n_threads) {
    return released(n_threads,
                    [&](const Runner& runner) { return group_rows(subject, n_subjects, time, value, runner); });
  });
  module.def("displacements", [](const CurvesArgument& curves, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) { return displacements(view, runner); });
  });
  module.def("median_sizes", [](const CurvesArgument& curves, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) { return median_sizes(view, runner); });
  });
  module.def("visit_time_breaks", [](const VisitTimes& times, Index n_intervals) { return times.breaks(n_intervals); });
  module.def("count_visit_times", [](const CurvesArgument& curves, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) { return count_visit_times(view, runner); });
  });
}

}  // namespace loeve::bindings
