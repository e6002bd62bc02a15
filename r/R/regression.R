# Regression of an outcome on curves.

functional_regression <- function(data, y, id = "id", time = "time", value = "value", covariates = NULL, ...,
                                  keep_data = TRUE) {
  layout <- c(layout_of(data, id, time, value, covariates, keep_data), is_joint = length(value) > 1)
  subjects <- training_subjects(layout, data, covariates)
  if (is.character(y) && length(y) == 1 && is.data.frame(data)) {
    y <- covariates_of(list(columns = layout$columns, formula = formula_of(y)), data, TRUE)
  }
  fit <- python("functional_regression", subjects$curves, y, covariates = subjects$covariates, ...)
  fit$fpca <- with_layout(fit$fpca, layout[intersect(names(layout), c("columns", "grid"))])
  if (keep_data) fit$y <- y
  with_layout(fit, layout)
}

slope <- function(fit, t = NULL, name = NULL) ask(fit, "slope", t %or% default_times(fit$fpca, name), name)

slope_band <- function(fit, t = NULL, name = NULL, ...) {
  ask(fit, "slope_band", t %or% default_times(fit$fpca, name), name, ...)
}

coef.loeve_functional_regression <- function(object, ...) vapply(object$coefficients, `[[`, 0, "value")

predict.loeve_functional_regression <- function(object, newdata = NULL, covariates = NULL, ...) {
  about_subjects(object, "predict", newdata, covariates, ...)
}

fitted.loeve_functional_regression <- function(object, ...) {
  predicted <- stats::predict(object)
  stats::setNames(predicted[[2]], predicted[[1]])
}

residuals.loeve_functional_regression <- function(object, ...) {
  fitted <- stats::predict(object)
  y <- object[["y"]]
  if (is.data.frame(y)) {
    id <- object$columns$id
    outcome <- y[[setdiff(names(y), id)]]
    y <- if (id %in% names(y)) outcome[!is.na(outcome)][match(fitted[[1]], y[[id]][!is.na(outcome)])] else outcome
  }
  stats::setNames(as.vector(y) - fitted[[2]], fitted[[1]])
}

minimax_lower_bound <- function(n, alpha, beta, radius, noise_sd) {
  python("minimax_lower_bound", n, alpha = alpha, beta = beta, radius = radius, noise_sd = noise_sd)
}

minimax_rate <- function(alpha, beta) python("minimax_rate", alpha = alpha, beta = beta)
