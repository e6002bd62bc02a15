#include "bindings/convert.hpp"
#include "pls/arima.hpp"
#include "pls/krylov.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(pls::Path, LOEVE_FIELD(weights), LOEVE_FIELD(rotations), LOEVE_FIELD(loadings), LOEVE_FIELD(y_loadings),
             LOEVE_FIELD(sizes), LOEVE_FIELD(gradients), LOEVE_FIELD(ran_out_of_rank));
LOEVE_FIELDS(pls::Autoregression, LOEVE_FIELD(ar), LOEVE_FIELD(variance_left));

void bind_pls(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> no_gil;
  module.def("pls_column_sums", [](const RowMatrixView& x, const VectorView& shift, const VectorView& row_factors,
                                   const VectorView& constant, int n_threads) {
    return released(n_threads, [&](const Runner& runner) {
      return pls::Design{x, shift, row_factors, constant}.column_sums(runner);
    });
  });
  module.def("pls_direct", [](const RowMatrixView& x, const VectorView& shift, const VectorView& row_factors,
                              const VectorView& constant, const Vector& column_factors, const Matrix& y,
                              Index n_components, const Vector& rounding, double norm, int n_threads) {
    return to_dict(released(n_threads, [&](const Runner& runner) {
      return pls::direct_path({x, shift, row_factors, constant}, column_factors, y, n_components, rounding, norm,
                              runner);
    }));
  });
  module.def("pls_gram", [](const RowMatrixView& gram, const Matrix& cross, Index n_components) {
    return to_dict(released(1, [&](const Runner&) { return pls::gram_path(gram, cross, n_components); }));
  });
  module.def("pls_dual", [](const RowMatrixView& kernel, const Matrix& y, Index n_components) {
    return to_dict(released(1, [&](const Runner&) { return pls::dual_path(kernel, y, n_components); }));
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
    return to_dict(released(1, [&](const Runner&) { return pls::fit_autoregression(columns, offsets, most); }));
  });
}

}  // namespace loeve::bindings
