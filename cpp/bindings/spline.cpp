#include "bindings/convert.hpp"
#include "spline/projection.hpp"
#include "spline/smoothing.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(Smooth, LOEVE_FIELD(coefficients), LOEVE_FIELD(log_penalty));

void bind_spline(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> no_gil;
  module.def("smooth_by_gcv", [](const CurvesArgument& curves, const SplineArgument& spline, double most_rows,
                                 std::optional<double> log_penalty, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) {
      return smooth_by_gcv(view, to_spline(spline), most_rows, log_penalty, runner);
    });
  });
  module.def(
      "spline_values",
      [](const SplineArgument& spline, const VectorView& u, const RowMatrixView& coefficients, int derivative) {
        return to_spline(spline).values(u, coefficients, derivative);
      },
      no_gil);
  module.def(
      "spline_whitened",
      [](const SplineArgument& spline, const VectorView& u, const RowMatrixView& data) {
        return Projection(to_spline(spline), u).whitened(data);
      },
      no_gil);
  module.def(
      "spline_coefficients",
      [](const SplineArgument& spline, const VectorView& u, const RowMatrixView& data) {
        return Projection(to_spline(spline), u).coefficients(data);
      },
      no_gil);
  module.def(
      "spline_noise",
      [](const SplineArgument& spline, const VectorView& u) { return Projection(to_spline(spline), u).noise(); },
      no_gil);
  module.def(
      "spline_to_orthonormal",
      [](const SplineArgument& spline, RowMatrix coefficients) {
        gram_factor(to_spline(spline)).multiply_upper(coefficients);
        return coefficients;
      },
      no_gil);
  module.def(
      "spline_from_orthonormal",
      [](const SplineArgument& spline, RowMatrix coordinates) {
        gram_factor(to_spline(spline)).solve_upper(coordinates);
        return coordinates;
      },
      no_gil);
}

}  // namespace loeve::bindings
