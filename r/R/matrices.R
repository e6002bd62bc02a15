# The methods for matrices: PLS, QUADRO and the covariances.

pls <- function(x, y = NULL, data = NULL, ..., keep_data = TRUE) {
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

coef.loeve_pls <- function(object, ...) {
  coefficients <- rbind(object$intercept, as.matrix(object$coef))
  features <- object$feature_names %or% seq_along(object$x_mean)
  dimnames(coefficients) <- list(c("(Intercept)", features), object$response_names)
  if (is.matrix(object$coef)) coefficients else coefficients[, 1]
}

fitted.loeve_pls <- function(object, ...) by_row(object, "predict", NULL)

residuals.loeve_pls <- function(object, ...) {
  (if (is.data.frame(object$y)) as.matrix(object$y) else object$y) - stats::fitted(object)
}

transform.loeve_pls <- function(`_data`, newdata = NULL, ...) by_row(`_data`, "transform", newdata)

forecast <- function(fit, newdata, history = NULL, y = NULL) {
  past <- list(new_features(fit, history), if (is.null(history)) fit$y else y %or% refuse("Give the history's y too."))
  as_responses(fit, ask(fit, "forecast", new_features(fit, newdata), past))
}

diagnose <- function(fit, newdata = NULL, ...) as.data.frame(ask(fit, "diagnose", new_features(fit, newdata), ...))

quadro <- function(x, y = NULL, data = NULL, ..., keep_data = TRUE) {
  features <- features_of(x, y, data)
  fit <- python("quadro", features$x, features$y, ...)
  fit$levels <- levels(features$y)
  with_features(fit, features, keep_data)
}

predict.loeve_quadro <- function(object, newdata = NULL, ...) {
  decision <- by_row(object, "decision_function", newdata)
  class <- object$classes[1 + (decision > 0)]
  data.frame(class = if (is.null(object[["levels"]])) class else factor(class, object$levels), decision = decision)
}

coef.loeve_quadro <- function(object, ...) unlist(object$terms)

banded_covariance <- function(x, ...) python("banded_covariance", x, ...)

robust_covariance <- function(x, ...) python("robust_covariance", x, ...)

as.matrix.loeve_banded_covariance <- function(x, ...) {
  structure(ask(x, "to_dense"), dimnames = if (length(x$feature_names)) list(x$feature_names, x$feature_names))
}

solve.loeve_banded_covariance <- function(a, b = diag(length(a$mean)), ...) ask(a, "solve", unname(b))

multiply <- function(fit, b) ask(fit, "__matmul__", unname(b))

logdet <- function(fit) ask(fit, "logdet")
