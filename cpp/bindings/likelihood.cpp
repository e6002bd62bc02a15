#include "bindings/fpca.hpp"
#include "likelihood/calibrate.hpp"
#include "likelihood/fit.hpp"

namespace loeve::bindings {

using namespace likelihood;

LOEVE_FIELDS(Study, LOEVE_FIELD(visit_times), LOEVE_FIELD(families), LOEVE_FIELD(starts_at_zero), LOEVE_FIELD(steps),
             LOEVE_FIELD(has_real_extremes), LOEVE_FIELD(has_narrow_peaks), LOEVE_FIELD(n_subjects),
             LOEVE_FIELD(n_covariates), LOEVE_FIELD(n_changing), LOEVE_FIELD(is_periodic));
LOEVE_FIELDS(Calibration, LOEVE_FIELD(noise_variance), LOEVE_FIELD(remainder));
LOEVE_FIELDS(StartSums, LOEVE_FIELD(all), LOEVE_FIELD(between), LOEVE_FIELD(n_rows), LOEVE_FIELD(n_censored),
             LOEVE_FIELD(sides), LOEVE_FIELD(n_subjects), LOEVE_FIELD(n_lags), LOEVE_FIELD(log_lags),
             LOEVE_FIELD(n_changes), LOEVE_FIELD(n_ties), LOEVE_FIELD(squared_changes));
LOEVE_FIELDS(MarkerInput, LOEVE_FIELD(knots), LOEVE_FIELD(mean), LOEVE_FIELD(factor), LOEVE_FIELD(markov),
             LOEVE_FIELD(noise_knots), LOEVE_FIELD(log_noise), LOEVE_FIELD(tails), LOEVE_FIELD(family),
             LOEVE_FIELD(functions), LOEVE_FIELD(n_detail_levels));
LOEVE_FIELDS(PassInput, LOEVE_FIELD(markers), LOEVE_FIELD(n_coarse), LOEVE_FIELD(included_share),
             LOEVE_FIELD(sampled_share));
LOEVE_FIELDS(MarkerSums, LOEVE_FIELD(filtered), LOEVE_FIELD(detail_scores), LOEVE_FIELD(detail_squares),
             LOEVE_FIELD(threshold_scores), LOEVE_FIELD(threshold_information), LOEVE_FIELD(with_mean_score),
             LOEVE_FIELD(n_rows), LOEVE_FIELD(n_downweighted), LOEVE_FIELD(n_sites));
LOEVE_FIELDS(Sums, LOEVE_FIELD(markers), LOEVE_FIELD(explained), LOEVE_FIELD(scatter), LOEVE_FIELD(known_score),
             LOEVE_FIELD(seen), LOEVE_FIELD(expected), LOEVE_FIELD(information), LOEVE_FIELD(known_information),
             LOEVE_FIELD(known_products), LOEVE_FIELD(score_products), LOEVE_FIELD(score_fourths),
             LOEVE_FIELD(revealed), LOEVE_FIELD(revealed_squares), LOEVE_FIELD(deviance_gain), LOEVE_FIELD(deviance),
             LOEVE_FIELD(n_subjects), LOEVE_FIELD(n_sampled), LOEVE_FIELD(outlier_deviance), LOEVE_FIELD(distances),
             LOEVE_FIELD(squared_distances));
LOEVE_FIELDS(Smooths, LOEVE_FIELD(values), LOEVE_FIELD(size), LOEVE_FIELD(roughness));
LOEVE_FIELDS(MarkerModel, LOEVE_FIELD(knots), LOEVE_FIELD(is_periodic), LOEVE_FIELD(markov), LOEVE_FIELD(is_free),
             LOEVE_FIELD(noise_knots), LOEVE_FIELD(log_noise), LOEVE_FIELD(noise_varies), LOEVE_FIELD(within_scale),
             LOEVE_FIELD(least_noise), LOEVE_FIELD(tails), LOEVE_FIELD(family));
LOEVE_FIELDS(Model, LOEVE_FIELD(markers), LOEVE_FIELD(known), LOEVE_FIELD(components), LOEVE_FIELD(coupling));
LOEVE_FIELDS(Turn, LOEVE_FIELD(n_splines), LOEVE_FIELD(rank), LOEVE_FIELD(evidence), LOEVE_FIELD(movement),
             LOEVE_FIELD(step_length));
LOEVE_FIELDS(Effects, LOEVE_FIELD(functions), LOEVE_FIELD(information), LOEVE_FIELD(score), LOEVE_FIELD(origin),
             LOEVE_FIELD(prior), LOEVE_FIELD(influence), LOEVE_FIELD(coupled));
LOEVE_FIELDS(MarkerFit, LOEVE_FIELD(mean), LOEVE_FIELD(components), LOEVE_FIELD(uncertainty), LOEVE_FIELD(surplus),
             LOEVE_FIELD(is_robust), LOEVE_FIELD(effects));
LOEVE_FIELDS(Fit, LOEVE_FIELD(model), LOEVE_FIELD(markers), LOEVE_FIELD(turns), LOEVE_FIELD(converged),
             LOEVE_FIELD(stalled));

namespace {

Data to_data(const Study& study, const py::function& start_sums, const py::function& sums) {
  return {study,
          [&](Index marker, const Vector& knots, bool has_effects) {
            const py::gil_scoped_acquire gil;
            return from_dict<StartSums>(start_sums(marker, knots, has_effects));
          },
          [&](const PassInput& input) {
            const py::gil_scoped_acquire gil;
            return from_dict<Sums>(sums(input));
          }};
}

}  // namespace

void bind_likelihood(py::module_& module) {
  module.def("likelihood_start_sums", [](const RowsArgument& rows, const RowMatrixView& covariates, const Vector& knots,
                                         int n_threads) {
    const fpca::MarkerRows view = to_rows(rows);
    return released(n_threads, [&](const Runner& runner) { return sum_start(view, covariates, knots, runner); });
  });
  module.def("likelihood_sums", [](const ObservedArgument& observed, const PassInput& input, int n_threads) {
    const fpca::Observed view = to_observed(observed);
    return released(n_threads, [&](const Runner& runner) { return sum_subjects(view, input, runner); });
  });
  module.def("likelihood_calibrate", [](const Study& study, const py::function& start_sums, const py::function& sums,
                                        const Vector& knots, const Matrix& factor, double known_noise) {
    const Data data = to_data(study, start_sums, sums);
    return released(1, [&](const Runner&) { return calibrate(data, Spline(knots, 3), factor, known_noise); });
  });
  module.def("likelihood_fit", [](const Study& study, std::optional<bool> is_robust, const py::function& start_sums,
                                  const py::function& sums) {
    const Data data = to_data(study, start_sums, sums);
    return released(1, [&](const Runner&) { return fit(data, is_robust); });
  });
  module.def("likelihood_refit",
             [](const Study& study, const Model& model, const py::function& start_sums, const py::function& sums) {
               const Data data = to_data(study, start_sums, sums);
               return released(1, [&](const Runner&) { return refit(data, model); });
             });
}

}  // namespace loeve::bindings
