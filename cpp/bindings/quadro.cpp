#include "bindings/convert.hpp"
#include "quadro/path.hpp"
#include "robust/moments.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(quadro::Classes, LOEVE_FIELD(priors), LOEVE_FIELD(means), LOEVE_FIELD(covariances), LOEVE_FIELD(kurtosis));
LOEVE_FIELDS(quadro::Projection, LOEVE_FIELD(first), LOEVE_FIELD(second), LOEVE_FIELD(coefficients),
             LOEVE_FIELD(threshold), LOEVE_FIELD(rayleigh_quotient), LOEVE_FIELD(strength), LOEVE_FIELD(n_iterations),
             LOEVE_FIELD(converged));

void bind_quadro(py::module_& module) {
  module.def("catoni_means", [](const Matrix& x, double confidence, int n_threads) {
    return released(n_threads, [&](const Runner& runner) { return robust::catoni_means(x, confidence, runner); });
  });
  module.def("kendall_tau", [](const Matrix& x, int n_threads) {
    return released(n_threads, [&](const Runner& runner) { return robust::kendall_tau(x, runner); });
  });
  module.def("quadro_decisions",
             [](const quadro::Classes& classes, const std::vector<double>& linear_weights, double cross_weight,
                const Vector& shares, Index max_terms, const RowMatrixView& rows, int n_threads) {
               std::vector<quadro::Weights> weightings;
               weightings.reserve(linear_weights.size());
               for (const double linear : linear_weights) weightings.push_back({linear, cross_weight});
               return released(n_threads, [&](const Runner& runner) {
                 return quadro::decisions_along_paths(classes, weightings, shares, max_terms, rows, runner);
               });
             });
  module.def("quadro_at_share",
             [](const quadro::Classes& classes, double linear, double cross, const Vector& shares, Index max_terms) {
               return released(1, [&](const Runner& runner) {
                 return quadro::projection_at_share(classes, {linear, cross}, shares, max_terms, runner);
               });
             });
  module.def("quadro_at_strength",
             [](const quadro::Classes& classes, double linear, double cross, double strength, Index max_terms) {
               return released(1, [&](const Runner& runner) {
                 return quadro::projection_at_strength(classes, {linear, cross}, strength, max_terms, runner);
               });
             });
  module.def("quadro_errors", quadro::smoothed_errors, py::call_guard<py::gil_scoped_release>());
}

}  // namespace loeve::bindings
