# The methods for matrices: PLS, QUADRO and the covariances.

pls <- function(x, y = NULL, data = NULL, ..., keep_data = "session") {
  features <- features_of(x, y, data)
  options <- list(...)
  table <- data %or% if (is.data.frame(y)) y
  for (name in intersect(names(options), c("groups", "series", "time", "sample_weight", "folds"))) {
    options[[name]] <- for_kept_rows(options[[name]], table, features$kept)
  }
  if (!all(features$kept) && !is.null(options[["dependence"]]) && is.null(options[["time"]])) {
    options$time <- which(features$kept) # so that the filter restarts after each row that was left out
  }
  with_features(exchange("pls", NULL, c(list(features$x, features$y), options)), features, keep_data)
}

# An option may name a column, or have a value for each row.
for_kept_rows <- function(option, table, kept) {
  if (is.character(option) && length(option) == 1 && option %in% names(table)) option <- table[[option]]
  if (is.list(option)) return(lapply(option, lapply, function(rows) as.integer(rows) - 1L))
  if (length(kept) && length(option) == length(kept)) option[kept] else option
}

ARIMA <- function(ar = numeric(), d = 0, ma = numeric()) {
  structure(list(ar = ar, d = d, ma = ma), class = "loeve_ARIMA")
}

as_responses <- function(fit, values) {
  stats::setNames(as.data.frame(as.matrix(values)), fit$response_names %or% paste0("fit", if (is.matrix(values)) {
    seq_len(ncol(values))
  }))
}

predict.loeve_pls <- function(object, newdata = NULL, ...) as_responses(object, by_row(object, "predict", newdata, ...))

checked_count <- function(n_components, most) {
  if (!is.numeric(n_components) || length(n_components) != 1 || !n_components %in% 0:most) {
    refuse("n_components must be a whole number from 0 to ", most, ".", option = "n_components")
  }
  n_components
}

coef.loeve_pls <- function(object, n_components = object$n_components, ...) {
  refuse_more(...)
  intercepts <- as.matrix(object$intercept_path)
  step <- checked_count(n_components, nrow(intercepts) - 1) + 1
  path <- array(object$coef_path, c(nrow(intercepts), length(object$x_mean), ncol(intercepts)))
  coefficients <- rbind(intercepts[step, ], matrix(path[step, , ], ncol = ncol(intercepts)))
  features <- object$feature_names %or% seq_along(object$x_mean)
  dimnames(coefficients) <- list(c("(Intercept)", features), object$response_names)
  if (is.matrix(object$coef)) coefficients else coefficients[, 1]
}

fitted.loeve_pls <- function(object, ...) by_row(object, "predict", NULL, ...)

residuals.loeve_pls <- function(object, ...) {
  y <- kept(object, "y")
  (if (is.data.frame(y)) as.matrix(y) else y) - stats::fitted(object, ...)
}

transform.loeve_pls <- function(`_data`, newdata = NULL, n_components = `_data`$n_components, ...) {
  refuse_more(...)
  by_row(`_data`, "transform", newdata)[, seq_len(checked_count(n_components, `_data`$n_components)), drop = FALSE]
}

forecast <- function(fit, newdata, history = NULL, y = NULL) {
  if (is.null(history) != is.null(y)) refuse("Give both the history and its y, or neither.")
  past <- list(
    if (is.null(y)) required(fit, "x", "Pass the history") else new_features(fit, history), y %or% kept(fit, "y")
  )
  as_responses(fit, ask(fit, "forecast", new_features(fit, newdata), past))
}

diagnose <- function(fit, newdata = NULL, ...) as.data.frame(ask(fit, "diagnose", new_features(fit, newdata), ...))

quadro <- function(x, y = NULL, data = NULL, ..., keep_data = "session") {
  features <- features_of(x, y, data)
  fit <- python("quadro", features$x, features$y, ...)
  fit$levels <- levels(features$y)
  with_features(fit, features, keep_data)
}

predict.loeve_quadro <- function(object, newdata = NULL, ...) {
  refuse_more(...)
  decision <- by_row(object, "decision_function", newdata)
  class <- object$classes[1 + (decision > 0)]
  data.frame(class = if (is.null(object[["levels"]])) class else factor(class, object$levels), decision = decision)
}

coef.loeve_quadro <- function(object, ...) {
  refuse_more(...)
  unlist(object$terms)
}

banded_covariance <- function(x, ...) python("banded_covariance", x, ...)

robust_covariance <- function(x, ...) python("robust_covariance", x, ...)

as.matrix.loeve_banded_covariance <- function(x, ...) {
  structure(ask(x, "to_dense"), dimnames = if (length(x$feature_names)) list(x$feature_names, x$feature_names))
}

solve.loeve_banded_covariance <- function(a, b = diag(length(a$mean)), ...) ask(a, "solve", unname(b), ...)

multiply <- function(fit, b) ask(fit, "__matmul__", unname(b))

logdet <- function(fit) ask(fit, "logdet")
