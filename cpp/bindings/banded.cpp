#include "common/banded.hpp"

#include "banded/covariance.hpp"
#include "bindings/convert.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(banded::SampleBand, LOEVE_FIELD(band), LOEVE_FIELD(mean));

void bind_banded(py::module_& module) {
  using Band = Eigen::Ref<const Matrix>;
  module.def("sample_band", [](const RowMatrixView& x, const IndicesView& rows, Index width, int n_threads) {
    return released(n_threads, [&](const Runner& runner) { return banded::sample_band(x, rows, width, runner); });
  });
  module.def("band_least_eigenvalue", [](const Band& band, double enough) {
    return released(1, [&](const Runner& runner) { return banded::least_eigenvalue(band, enough, runner); });
  });
  module.def("band_multiply", [](const Band& band, const RowMatrixView& x, int n_threads) {
    return released(n_threads, [&](const Runner& runner) { return banded::multiply(band, x, runner); });
  });
  module.def("band_cholesky", [](const Band& band) {
    return released(1, [&](const Runner& runner) -> std::optional<Matrix> {
      const auto factor = BandCholesky::of(band, runner);
      return factor ? std::optional(factor->band()) : std::nullopt;
    });
  });
  module.def(
      "band_solve",
      [](const Band& factor, RowMatrix x) {
        const BandCholesky cholesky(factor);
        cholesky.solve_lower(x);
        cholesky.solve_upper(x);
        return x;
      },
      py::call_guard<py::gil_scoped_release>());
}

}  // namespace loeve::bindings
