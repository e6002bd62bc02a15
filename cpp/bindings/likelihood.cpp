#include "bindings/convert.hpp"
#include "likelihood/calibrate.hpp"
#include "likelihood/fit.hpp"
#include "likelihood/joint_effects.hpp"

namespace loeve::bindings {

using namespace likelihood;

// Rows that Python holds, which the core reads in place.
struct HeldRows {
  Array<std::int64_t> offsets;
  Array<double> fields;
  double leftover_count;
  double leftover_squares;

  [[nodiscard]] RowsView view() const {
    return {flat_view(offsets), Eigen::Map<const RowMatrix>(fields.data(), fields.size() / kRowFields, kRowFields),
            leftover_count, leftover_squares};
  }
};

LOEVE_FIELDS(Rows, LOEVE_FIELD(offsets), LOEVE_FIELD(fields), LOEVE_FIELD(leftover_count),
             LOEVE_FIELD(leftover_squares));
LOEVE_FIELDS(HeldRows, LOEVE_FIELD(offsets), LOEVE_FIELD(fields), LOEVE_FIELD(leftover_count),
             LOEVE_FIELD(leftover_squares));
LOEVE_FIELDS(Study, LOEVE_FIELD(visit_times), LOEVE_FIELD(n_subjects), LOEVE_FIELD(n_covariates));
LOEVE_FIELDS(Calibration, LOEVE_FIELD(noise_variance), LOEVE_FIELD(remainder));
LOEVE_FIELDS(StartSums, LOEVE_FIELD(all), LOEVE_FIELD(between));
LOEVE_FIELDS(MarkerInput, LOEVE_FIELD(marker), LOEVE_FIELD(knots), LOEVE_FIELD(basis), LOEVE_FIELD(theta),
             LOEVE_FIELD(theta_covariance), LOEVE_FIELD(spectra), LOEVE_FIELD(variances));
LOEVE_FIELDS(MarkerSums, LOEVE_FIELD(precision), LOEVE_FIELD(target), LOEVE_FIELD(scatter), LOEVE_FIELD(seen),
             LOEVE_FIELD(expected), LOEVE_FIELD(information));
LOEVE_FIELDS(Sums, LOEVE_FIELD(markers), LOEVE_FIELD(moments), LOEVE_FIELD(deviance_gain), LOEVE_FIELD(deviance));
LOEVE_FIELDS(Trial, LOEVE_FIELD(n_splines), LOEVE_FIELD(rank), LOEVE_FIELD(relaxes_gaps), LOEVE_FIELD(evidence),
             LOEVE_FIELD(n_iterations), LOEVE_FIELD(converged), LOEVE_FIELD(stalled));
LOEVE_FIELDS(Model, LOEVE_FIELD(n_known), LOEVE_FIELD(theta), LOEVE_FIELD(posterior), LOEVE_FIELD(variances),
             LOEVE_FIELD(size_penalty), LOEVE_FIELD(roughness_penalty), LOEVE_FIELD(total_scale),
             LOEVE_FIELD(within_scale));
LOEVE_FIELDS(State, LOEVE_FIELD(knots), LOEVE_FIELD(relaxes_gaps), LOEVE_FIELD(model));
LOEVE_FIELDS(Effects, LOEVE_FIELD(functions), LOEVE_FIELD(information), LOEVE_FIELD(score), LOEVE_FIELD(origin),
             LOEVE_FIELD(prior));
LOEVE_FIELDS(MarkerFit, LOEVE_FIELD(state), LOEVE_FIELD(mean), LOEVE_FIELD(components), LOEVE_FIELD(remainder),
             LOEVE_FIELD(uncertainty), LOEVE_FIELD(noise_variance), LOEVE_FIELD(effects));
LOEVE_FIELDS(FittedMarker, LOEVE_FIELD(functions), LOEVE_FIELD(mean), LOEVE_FIELD(components), LOEVE_FIELD(remainder),
             LOEVE_FIELD(noise_variance));
LOEVE_FIELDS(JointEffectSums, LOEVE_FIELD(information), LOEVE_FIELD(score));
LOEVE_FIELDS(Fit, LOEVE_FIELD(markers), LOEVE_FIELD(trials), LOEVE_FIELD(chosen));

namespace {

std::vector<RowsView> to_views(const std::vector<HeldRows>& rows) {
  std::vector<RowsView> views;
  views.reserve(rows.size());
  for (const HeldRows& held : rows) views.push_back(held.view());
  return views;
}

Data to_data(const Study& study, const py::function& start_sums, const py::function& sums) {
  return {study,
          [&](Index marker, const Spline& spline) {
            const py::gil_scoped_acquire gil;
            return from_dict<StartSums>(start_sums(marker, spline.knots()));
          },
          [&](const PassInput& input) {
            const py::gil_scoped_acquire gil;
            return from_dict<Sums>(sums(input));
          }};
}

}  // namespace

void bind_likelihood(py::module_& module) {
  module.def("likelihood_rows",
             [](const CurvesArgument& curves, const VectorView& weights, const Vector& knots, int n_threads) {
               const Curves view = to_curves(curves);
               return released(n_threads, [&](const Runner& runner) {
                 return make_rows(view, {weights}, Spline(knots, kRowWidth - 1), runner);
               });
             });
  module.def("likelihood_start_sums",
             [](const HeldRows& rows, const RowMatrixView& covariates, const Vector& knots, int n_threads) {
               const RowsView view = rows.view();
               return released(n_threads, [&](const Runner& runner) {
                 return sum_start(view, covariates, Spline(knots, kRowWidth - 1).size(), runner);
               });
             });
  module.def("likelihood_sums", [](const std::vector<HeldRows>& rows, const RowMatrixView& covariates,
                                   const PassInput& input, int n_threads) {
    const std::vector<RowsView> views = to_views(rows);
    return released(n_threads, [&](const Runner& runner) { return sum_subjects(views, covariates, input, runner); });
  });
  module.def("joint_effect_sums", [](const std::vector<HeldRows>& rows, const RowMatrixView& covariates,
                                     const std::vector<FittedMarker>& markers, int n_threads) {
    const std::vector<RowsView> views = to_views(rows);
    return released(n_threads,
                    [&](const Runner& runner) { return sum_joint_effects(views, covariates, markers, runner); });
  });
  module.def("likelihood_calibrate", [](const Study& study, const py::function& sums, const Vector& knots,
                                        const Matrix& factor, double known_noise) {
    const py::function unused;
    const Data data = to_data(study, unused, sums);
    return released(1,
                    [&](const Runner&) { return calibrate(data, Spline(knots, kRowWidth - 1), factor, known_noise); });
  });
  module.def("likelihood_fit", [](const Study& study, const py::function& start_sums, const py::function& sums) {
    const Data data = to_data(study, start_sums, sums);
    return released(1, [&](const Runner&) { return fit(data); });
  });
  module.def("likelihood_refit", [](const Study& study, const std::vector<State>& states, bool may_grow,
                                    const py::function& start_sums, const py::function& sums) {
    const Data data = to_data(study, start_sums, sums);
    return released(1, [&](const Runner&) { return refit(data, states, may_grow); });
  });
}

}  // namespace loeve::bindings
