#include "bindings/convert.hpp"
#include "likelihood/calibrate.hpp"
#include "likelihood/fit.hpp"

namespace loeve::bindings {

using namespace likelihood;

LOEVE_FIELDS(Rows, LOEVE_FIELD(offsets), LOEVE_FIELD(fields), LOEVE_FIELD(leftover_count),
             LOEVE_FIELD(leftover_squares));
LOEVE_FIELDS(Calibration, LOEVE_FIELD(noise_variance), LOEVE_FIELD(remainder));
LOEVE_FIELDS(StartSums, LOEVE_FIELD(all), LOEVE_FIELD(between));
LOEVE_FIELDS(PassInput, LOEVE_FIELD(basis), LOEVE_FIELD(theta), LOEVE_FIELD(spread), LOEVE_FIELD(shapes),
             LOEVE_FIELD(variances));
LOEVE_FIELDS(Sums, LOEVE_FIELD(precision), LOEVE_FIELD(target), LOEVE_FIELD(moments), LOEVE_FIELD(worth),
             LOEVE_FIELD(scatter), LOEVE_FIELD(seen), LOEVE_FIELD(expected), LOEVE_FIELD(information),
             LOEVE_FIELD(deviance));
LOEVE_FIELDS(Trial, LOEVE_FIELD(n_splines), LOEVE_FIELD(rank), LOEVE_FIELD(supple), LOEVE_FIELD(evidence),
             LOEVE_FIELD(n_iterations), LOEVE_FIELD(converged));
LOEVE_FIELDS(Fit, LOEVE_FIELD(knots), LOEVE_FIELD(mean), LOEVE_FIELD(eigenvalues), LOEVE_FIELD(eigenfunctions),
             LOEVE_FIELD(uncertainty), LOEVE_FIELD(noise_variance), LOEVE_FIELD(chosen));

namespace {

// Calls work(rows, runner) on a view of the arrays in a dict that likelihood_rows made.
template <class Work>
py::dict with_rows(const py::dict& rows, int n_threads, const Work& work) {
  const auto offsets = py::cast<Array<std::int64_t>>(rows["offsets"]);
  const auto fields = py::cast<Array<double>>(rows["fields"]);
  const RowsView view{flat_view(offsets),
                      Eigen::Map<const RowMatrix>(fields.data(), fields.size() / kRowFields, kRowFields),
                      py::cast<double>(rows["leftover_count"]), py::cast<double>(rows["leftover_squares"])};
  return to_dict(released(n_threads, [&](const Runner& runner) { return work(view, runner); }));
}

Data to_data(const py::dict& census, const py::function& start_sums, const py::function& sums,
             const py::function& report) {
  return {from_dict<Census>(census),
          [&](const Spline& spline) {
            const py::gil_scoped_acquire gil;
            return from_dict<StartSums>(start_sums(spline.knots()));
          },
          [&](const Spline& spline, const PassInput& input) {
            const py::gil_scoped_acquire gil;
            return from_dict<Sums>(sums(spline.knots(), to_dict(input)));
          },
          reporter(report)};
}

py::dict fit_with_callbacks(const py::dict& census, const py::function& start_sums, const py::function& sums,
                            const py::function& report) {
  const Data data = to_data(census, start_sums, sums, report);
  const Fit result = released(1, [&](const Runner&) { return fit(data); });
  py::list trials;
  for (const Trial& trial : result.trials) trials.append(to_dict(trial));
  py::dict out = to_dict(result);
  out["trials"] = trials;
  return out;
}

}  // namespace

void bind_likelihood(py::module_& module) {
  module.def("likelihood_rows", [](const CurvesArgument& curves, const Vector& knots, int n_threads) {
    const Curves view = to_curves(curves);
    return to_dict(released(
        n_threads, [&](const Runner& runner) { return make_rows(view, Spline(knots, kRowWidth - 1), runner); }));
  });
  module.def("likelihood_start_sums", [](const py::dict& rows, const Vector& knots, int n_threads) {
    return with_rows(rows, n_threads, [&](const RowsView& view, const Runner& runner) {
      return sum_start(view, Spline(knots, kRowWidth - 1).size(), runner);
    });
  });
  module.def("likelihood_sums", [](const py::dict& rows, const py::dict& input, int n_threads) {
    const auto pass = from_dict<PassInput>(input);
    return with_rows(rows, n_threads,
                     [&](const RowsView& view, const Runner& runner) { return sum_subjects(view, pass, runner); });
  });
  module.def("likelihood_calibrate", [](const py::dict& census, const py::function& sums, const Vector& knots,
                                        const Matrix& factor, double known_noise) {
    const py::function unused;
    const Data data = to_data(census, unused, sums, unused);
    return to_dict(
        released(1, [&](const Runner&) { return calibrate(data, Spline(knots, kRowWidth - 1), factor, known_noise); }));
  });
  module.def("likelihood_fit", fit_with_callbacks);
}

}  // namespace loeve::bindings
