# Local linear smoothing, and the streams. Updating a stream returns a new one.

local_linear <- function(x, y, at = NULL, ..., keep_data = TRUE) {
  if (is.null(at) && NCOL(x) > 1) refuse("With several coordinates, give the points at which to estimate.")
  fit <- python("local_linear", as_points(x), y, as_points(at %or% even_times(range(x, na.rm = TRUE))), ...)
  if (keep_data) fit[c("x", "y", "options")] <- list(x, y, list(...))
  fit
}

as_points <- function(x) if (is.null(dim(x))) x else unname(as.matrix(x))

predict.loeve_local_linear <- function(object, newdata = NULL, ...) {
  if (!is.null(newdata)) {
    if (is.null(object[["x"]])) refuse("This fit does not hold its data, so it knows only its own points.")
    object <- do.call(local_linear, c(list(object$x, object$y, newdata), object$options))
  }
  data.frame(at = object$at, value = object$value, sd = object$sd)
}

residuals.loeve_local_linear <- function(object, ...) {
  object$y - stats::predict(object, object[["x"]] %or% refuse("This fit does not hold its data."))$value
}

OnlineLocalLinear <- function(domain, ...) python("OnlineLocalLinear", as_points(domain), ...)

update.loeve_online_local_linear <- function(object, x, y, ...) ask(object, "update", as_points(x), y, ...)

estimate <- function(stream, at = NULL, ...) as_intervals(ask(stream, "estimate", as_points(at), ...))

predict.loeve_online_local_linear <- function(object, newdata = NULL, ...) estimate(object, newdata, ...)

as_intervals <- function(found) {
  structure(data.frame(at = found$at, found[c("value", "lower", "upper", "sd")]), bandwidth = found$bandwidth)
}

online_efficiency_bound <- function(...) python("online_efficiency_bound", ...)

OnlineFPCA <- function(domain, ...) python("OnlineFPCA", domain, ...)

FPCASketch <- function(domain) python("FPCASketch", domain)

update.loeve_online_fpca <- function(object, data, id = NULL, time = NULL, value = NULL, ...) {
  last <- object[["columns"]] %or% list(id = "id", time = "time", value = "value")
  time <- time %or% object[["grid"]] %or% last$time
  layout <- layout_of(data, id %or% last$id, time, value %or% last$value, keep_data = FALSE)
  with_layout(ask(object, "update", subjects_of(layout, data)$curves, ...), layout)
}

update.loeve_fpca_sketch <- update.loeve_online_fpca

with_layout_of <- function(result, stream) with_layout(result, stream[intersect(names(stream), c("columns", "grid"))])

merge.loeve_fpca_sketch <- function(x, y, ...) with_layout_of(with_layout_of(ask(x, "merge", y), y), x)

fit <- function(stream, ...) with_layout_of(ask(stream, "fit", ...), stream)

predict.loeve_online_fpca <- function(object, newdata, ...) stats::predict(fit(object), newdata, ...)

predict.loeve_fpca_sketch <- predict.loeve_online_fpca

mean_interval <- function(stream, t, ...) as_intervals(ask(stream, "mean_interval", t, ...))

covariance_interval <- function(stream, s, t = NULL, ...) ask(stream, "covariance_interval", s, t, ...)
