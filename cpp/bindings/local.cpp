#include "bindings/convert.hpp"
#include "local/pairs.hpp"
#include "local/points.hpp"
#include "local/pooling.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(local::LocalFits, LOEVE_FIELD(coefficients), LOEVE_FIELD(influence), LOEVE_FIELD(inflation));

void bind_local(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> no_gil;
  module.def("monomials", [](Index n_dimensions, int degree) { return local::Layout(n_dimensions, degree).design; });
  module.def("solve_local", [](const RowMatrixView& moments, Index n_dimensions, int degree) {
    return released(1, [&](const Runner&) { return local::solve_local(moments, n_dimensions, degree); });
  });
  module.def("point_sums", [](const RowMatrixView& x, const RowMatrixView& totals, const RowMatrixView& at,
                              double bandwidth, bool gaussian, int degree, bool squared, int n_threads) {
    return released(n_threads, [&](const Runner& runner) {
      return local::point_sums(x, totals, at, {bandwidth, gaussian}, degree, squared, runner);
    });
  });
  module.def("running_sums", local::running_sums, no_gil);
  module.def("extremes", local::extremes, no_gil);
  module.def("bin_points", [](const RowMatrixView& x, const VectorView& y, double offset, const Vector& low,
                              const Vector& high, Index n_nodes, int n_threads) {
    return released(n_threads,
                    [&](const Runner& runner) { return local::bin_points(x, y, offset, low, high, n_nodes, runner); });
  });
  module.def("pair_sums", [](const CurvesArgument& curves, Index n_grid, double bandwidth, bool gaussian, int degree,
                             bool by_subject, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) {
      return local::pair_sums(view, n_grid, {bandwidth, gaussian}, degree, by_subject, runner);
    });
  });
  module.def(
      "binned_pair_sums",
      [](const Matrix& counts, const Matrix& products, Index n_grid, double bandwidth, bool gaussian) {
        return local::binned_pair_sums(counts, products, n_grid, {bandwidth, gaussian});
      },
      no_gil);
  module.def("bin_pairs", [](const CurvesArgument& curves, const IndicesView& fold, Index n_folds, Index n_nodes,
                             bool by_subject, bool by_lag, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) {
      return local::bin_pairs(view, fold, n_folds, n_nodes, by_subject, by_lag, runner);
    });
  });
  module.def("bin_rows", [](const CurvesArgument& curves, const IndicesView& fold, Index n_folds, Index n_nodes,
                            bool by_subject) {
    const Curves view = to_curves(curves);
    return released(1, [&](const Runner&) { return local::bin_rows(view, fold, n_folds, n_nodes, by_subject); });
  });
  module.def("mark_rows", [](const CurvesArgument& curves, const IndicesView& bit, Index n_nodes) {
    const Curves view = to_curves(curves);
    return released(1, [&](const Runner&) { return local::mark_rows(view, bit, n_nodes); });
  });
  module.def("mark_pairs", [](const CurvesArgument& curves, const IndicesView& bit, Index n_nodes) {
    const Curves view = to_curves(curves);
    return released(1, [&](const Runner&) { return local::mark_pairs(view, bit, n_nodes); });
  });
  module.def("pool_nodes", local::pool_nodes, no_gil);
}

}  // namespace loeve::bindings
