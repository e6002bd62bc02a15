# Local linear smoothing, and the streams. Updating a stream returns a new one.

local_linear <- function(x, y, at = NULL, ..., keep_data = "session") {
  if (is.null(at) && NCOL(x) > 1) refuse("With several coordinates, give the points at which to estimate.")
  x <- as_points(x)
  at <- at %or% even_times(python("extent", x))
  fit <- python("local_linear", x, y, as_points(at), ...)
  keeping(fit, list(x = only_columns(x), y = only_columns(y), options = list(...)), keep_data)
}

as_points <- function(x) {
  if (is.data.frame(x)) return(if (ncol(x) == 1) x[[1]] else x)
  if (is.null(dim(x))) x else unname(without_single_column(x))
}

predict.loeve_local_linear <- function(object, newdata = NULL, ...) {
  refuse_more(...)
  if (!is.null(newdata)) {
    data <- list(required(object, "x", "Leave out newdata"), kept(object, "y"), newdata)
    object <- do.call(local_linear, c(data, kept(object, "options")))
  }
  data.frame(at = object$at, value = object$value, sd = object$sd)
}

residuals.loeve_local_linear <- function(object, ...) {
  refuse_more(...)
  x <- required(object, "x", "Fit again")
  y <- as_feature(kept(object, "y"), "days", "y")
  complete <- stats::complete.cases(if (is.list(x)) as_features(x, NULL) else understood(x, "x"), y)
  y[complete] - stats::predict(object, if (is.null(dim(x))) x[complete] else x[complete, ])$value
}

OnlineLocalLinear <- function(domain, ..., keep_data = "session") {
  with_stream_state(python("OnlineLocalLinear", as_points(domain), ...), keep_data)
}

# A stream goes on keeping its state as it was asked to.
continued <- function(stream, method, ...) {
  with_stream_state(ask(stream, method, ...), if (is.null(stream[["exact_state"]])) "session" else TRUE)
}

update.loeve_online_local_linear <- function(object, x, y, ...) continued(object, "update", as_points(x), y, ...)

estimate <- function(stream, at = NULL, ...) as_intervals(ask(stream, "estimate", as_points(at), ...))

predict.loeve_online_local_linear <- function(object, newdata = NULL, ...) estimate(object, newdata, ...)

as_intervals <- function(found) {
  structure(data.frame(at = found$at, found[c("value", "lower", "upper", "sd")]), bandwidth = found$bandwidth)
}

online_efficiency_bound <- function(...) python("online_efficiency_bound", ...)

OnlineFPCA <- function(domain, ..., keep_data = "session") {
  with_stream_state(python("OnlineFPCA", domain, ...), keep_data)
}

FPCASketch <- function(domain, ..., keep_data = "session") {
  with_stream_state(python("FPCASketch", domain, ...), keep_data)
}

update.loeve_online_fpca <- function(object, data, id = NULL, time = NULL, value = NULL, ...) {
  last <- object[["columns"]] %or% list(id = "id", time = "time", value = "value")
  has_own_times <- isTRUE(object[["is_named"]]) && is.matrix(data) && !is.null(times_in_names(data))
  time <- time %or% (if (!has_own_times) object[["grid"]]) %or% last$time
  layout <- layout_of(data, id %or% last$id, time, value %or% last$value)
  if (length(object[["units"]])) layout$units <- object$units
  with_layout(continued(object, "update", subjects_of(layout, data)$curves, ...), layout)
}

update.loeve_fpca_sketch <- update.loeve_online_fpca

with_layout_of <- function(result, source) {
  with_layout(result, source[intersect(names(source), c("columns", "grid", "is_named", "units", "qualifiers"))])
}

merge.loeve_fpca_sketch <- function(x, y, ...) {
  refuse_more(...)
  units <- lapply(list(x, y), function(sketch) Filter(is.list, sketch[["units"]]))
  if (all(lengths(units)) && !identical(unname(units[[1]]), unname(units[[2]]))) refuse("The sketches' units differ.")
  with_layout_of(with_layout_of(continued(x, "merge", y), y), x)
}

fit <- function(stream, ...) with_layout_of(ask(stream, "fit", ...), stream)

predict.loeve_online_fpca <- function(object, newdata, ...) stats::predict(fit(object), newdata, ...)

predict.loeve_fpca_sketch <- predict.loeve_online_fpca

mean_interval <- function(stream, t, ...) as_intervals(ask(stream, "mean_interval", t, ...))

covariance_interval <- function(stream, s, t = NULL, ...) ask(stream, "covariance_interval", s, t, ...)
