# Regression of an outcome on curves.

functional_regression <- function(data, y, id = "id", time = "time", value = "value", covariates = NULL, ...,
                                  below = NULL, above = NULL, trials = NULL, exposure = NULL, keep_data = "session") {
  qualifiers <- list(below = below, above = above, trials = trials, exposure = exposure)
  layout <- c(layout_of(data, id, time, value, covariates, qualifiers), is_joint = length(value) > 1)
  subjects <- training_subjects(layout, data, covariates)
  if (is.character(y) && length(y) == 1 && is.data.frame(data)) {
    y <- covariates_of(list(columns = layout$columns, formula = formula_of(y)), data, TRUE, units_of(data))
  }
  fit <- python("functional_regression", subjects$curves, y, covariates = subjects$covariates, ...)
  fit$fpca <- with_layout_of(fit$fpca, layout)
  trained(fit, layout, data, covariates, keep_data, y = only_columns(y))
}

slope <- function(fit, t = NULL, name = NULL) ask(fit, "slope", t %or% default_times(fit$fpca, name), name)

slope_band <- function(fit, t = NULL, name = NULL, ...) {
  ask(fit, "slope_band", t %or% default_times(fit$fpca, name), name, ...)
}

coef.loeve_functional_regression <- function(object, ...) {
  refuse_more(...)
  vapply(object$coefficients, `[[`, 0, "value")
}

predict.loeve_functional_regression <- function(object, newdata = NULL, covariates = NULL, ...) {
  for_each_subject(object, "predict", newdata, covariates, ...)
}

# The subjects come in the order in which the data first name them.
in_data_order <- function(fit) {
  predicted <- about_subjects(fit, "predict", NULL, NULL)
  id <- fit$columns$id
  data <- kept(fit, "data")
  if (is.data.frame(data)) predicted <- predicted[order(python("match", predicted[id], data[id])), ]
  list(ids = predicted[id], value = stats::setNames(predicted[[length(id) + 1]], id_labels(predicted[id])))
}

fitted.loeve_functional_regression <- function(object, ...) {
  refuse_more(...)
  in_data_order(object)$value
}

residuals.loeve_functional_regression <- function(object, ...) {
  refuse_more(...)
  fitted <- in_data_order(object)
  y <- kept(object, "y")
  if (is.data.frame(y)) {
    id <- object$columns$id
    outcome <- as_feature(y[[setdiff(names(y), id)]], "days", "y")
    if (!is.numeric(outcome)) outcome <- as.integer(factor(outcome)) - 1
    is_known <- !is.na(outcome)
    has_ids <- all(id %in% names(y))
    y <- if (has_ids) outcome[is_known][python("match", fitted$ids, y[is_known, id, drop = FALSE])] else outcome
  }
  stats::setNames(as.vector(y) - fitted$value, names(fitted$value))
}

minimax_lower_bound <- function(n, alpha, beta, radius, noise_sd) {
  python("minimax_lower_bound", n, alpha = alpha, beta = beta, radius = radius, noise_sd = noise_sd)
}

minimax_rate <- function(alpha, beta) python("minimax_rate", alpha = alpha, beta = beta)
