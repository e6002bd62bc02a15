#include "bindings/convert.hpp"
#include "pls/arima.hpp"
#include "pls/krylov.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(pls::Path, LOEVE_FIELD(weights), LOEVE_FIELD(rotations), LOEVE_FIELD(loadings), LOEVE_FIELD(y_loadings),
             LOEVE_FIELD(sizes), LOEVE_FIELD(gradients), LOEVE_FIELD(ran_out_of_rank));
LOEVE_FIELDS(pls::Autoregression, LOEVE_FIELD(ar), LOEVE_FIELD(variance_left));

void bind_pls(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> no_gil;
  module.def("pls_pack_rows", pls::pack_rows<double>, "x"_a.noconvert(), "shift"_a, "row_factors"_a, "rest"_a, "rows"_a,
             "out"_a, no_gil);
  module.def("pls_pack_rows", pls::pack_rows<float>, "x"_a.noconvert(), "shift"_a, "row_factors"_a, "rest"_a, "rows"_a,
             "out"_a, no_gil);
  module.def("pls_column_squares",
             [](const RowMatrixView& x, const VectorView& shift, const VectorView& row_factors, int n_threads) {
               return released(n_threads, [&](const Runner& runner) {
                 return pls::Design{x, shift, row_factors}.column_squares(runner);
               });
             });
  module.def("pls_transposed_times", [](const RowMatrixView& x, const VectorView& shift, const VectorView& row_factors,
                                        const Matrix& columns, int n_threads) {
    return released(n_threads, [&](const Runner& runner) {
      return pls::Design{x, shift, row_factors}.transposed_times(columns, runner);
    });
  });
  module.def("pls_direct", [](const RowMatrixView& x, const VectorView& shift, const VectorView& row_factors,
                              const Vector& constant, const Vector& column_factors, const Matrix& y, Index n_components,
                              const Vector& rounding, double norm, int n_threads) {
    return released(n_threads, [&](const Runner& runner) {
      return pls::direct_path({x, shift, row_factors}, constant, column_factors, y, n_components, rounding, norm,
                              runner);
    });
  });
  module.def("pls_gram", [](const RowMatrixView& gram, const Vector& constant, const Vector& column_factors,
                            const Matrix& cross, Index n_components) {
    return released(1,
                    [&](const Runner&) { return pls::gram_path(gram, constant, column_factors, cross, n_components); });
  });
  module.def("pls_dual", [](const RowMatrixView& kernel, const Vector& constant, const Vector& used, const Matrix& y,
                            Index n_components) {
    return released(1, [&](const Runner&) { return pls::dual_path(kernel, constant, used, y, n_components); });
  });
  module.def("partial_autocorrelations", pls::partial_autocorrelations);
  module.def("arima_whiten", [](const Eigen::Ref<RowMatrix>& rows, const IndicesView& offsets, const Vector& ar,
                                int differences, const Vector& ma, int n_threads) {
    released(n_threads, [&](const Runner& runner) { pls::whiten(rows, offsets, {ar, differences, ma}, runner); });
  });
  module.def(
      "arima_forecast",
      [](const RowMatrixView& history, Index n_ahead, const Vector& ar, int differences, const Vector& ma) {
        return pls::forecast(history, n_ahead, {ar, differences, ma});
      },
      no_gil);
  module.def("fit_autoregression", [](const Matrix& columns, const IndicesView& offsets, Index most) {
    return released(1, [&](const Runner&) { return pls::fit_autoregression(columns, offsets, most); });
  });
}

}  // namespace loeve::bindings
