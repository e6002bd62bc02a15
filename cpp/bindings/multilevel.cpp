#include "bindings/convert.hpp"
#include "multilevel/levels.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(multilevel::Levels, LOEVE_FIELD(between), LOEVE_FIELD(within));
LOEVE_FIELDS(multilevel::LevelsFit, LOEVE_FIELD(levels), LOEVE_FIELD(converged));
LOEVE_FIELDS(multilevel::Gaussians, LOEVE_FIELD(means), LOEVE_FIELD(covariances));
LOEVE_FIELDS(multilevel::LevelsPosterior, LOEVE_FIELD(between), LOEVE_FIELD(within), LOEVE_FIELD(revision));

void bind_multilevel(py::module_& module) {
  module.def("fit_levels", [](const IndicesView& offsets, const RowMatrixView& means, const RowMatrixView& covariances,
                              const VectorView& weights, double n_spent, int n_threads) {
    return released(n_threads, [&](const Runner& runner) {
      return multilevel::fit_levels({offsets, means, covariances}, weights, n_spent, runner);
    });
  });
  module.def("condition_levels", [](const IndicesView& offsets, const RowMatrixView& means,
                                    const RowMatrixView& covariances, const multilevel::Levels& levels, int n_threads) {
    return released(n_threads, [&](const Runner& runner) {
      return multilevel::condition_levels({offsets, means, covariances}, levels, runner);
    });
  });
}

}  // namespace loeve::bindings
