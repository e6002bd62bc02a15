#include "bindings/convert.hpp"
#include "rkhs/fit.hpp"

namespace loeve::bindings {

LOEVE_FIELDS(rkhs::Penalty, LOEVE_FIELD(trace), LOEVE_FIELD(frobenius), LOEVE_FIELD(semidefinite));
LOEVE_FIELDS(rkhs::Solution, LOEVE_FIELD(matrix), LOEVE_FIELD(rank), LOEVE_FIELD(optimality), LOEVE_FIELD(n_iterations),
             LOEVE_FIELD(converged));
LOEVE_FIELDS(rkhs::Fit, LOEVE_FIELD(covariance), LOEVE_FIELD(strength), LOEVE_FIELD(rank), LOEVE_FIELD(loss),
             LOEVE_FIELD(objective), LOEVE_FIELD(optimality), LOEVE_FIELD(n_iterations), LOEVE_FIELD(converged),
             LOEVE_FIELD(path_strengths), LOEVE_FIELD(path_errors));

void bind_rkhs(py::module_& module) {
  module.def("spectral_prox", [](const Matrix& x, const rkhs::Penalty& penalty) {
    return released(1, [&](const Runner&) { return rkhs::spectral_prox(x, penalty).matrix; });
  });
  module.def("apg", [](const Matrix& hessian, const Vector& linear, const Vector& mean_squares,
                       const rkhs::Penalty& penalty, const Matrix& start, double tolerance, int max_iterations) {
    const rkhs::Problem problem{hessian, linear, mean_squares, penalty};
    return released(1, [&](const Runner& runner) {
      return rkhs::solve_by_apg(problem, start, {tolerance, max_iterations}, runner);
    });
  });
  module.def("rkhs_fit", [](const CurvesArgument& curves, const SplineArgument& spline, const IndicesView& fold,
                            Index n_folds, const rkhs::Penalty& penalty, const py::function& report, int n_threads) {
    const Curves view = to_curves(curves);
    return released(n_threads, [&](const Runner& runner) {
      const Spline basis = to_spline(spline);
      return rkhs::fit(rkhs::sum_folds(view, basis, fold, n_folds, runner), basis, penalty, reporter(report), runner);
    });
  });
}

}  // namespace loeve::bindings
