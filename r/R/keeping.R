# Where a fit keeps the data that it was made from. By default they stay in this R session, and out of any saved file.

# An entry lives for as long as its handle, an empty environment in the fit. One that was read from a file has no entry.
held <- new.env()

keeping <- function(fit, items, keep_data) {
  items <- Filter(Negate(is.null), items)
  if (isTRUE(keep_data)) {
    fit[names(items)] <- lapply(items, without_row_names)
  } else if (identical(keep_data, "session")) {
    handle <- new.env(parent = emptyenv())
    assign(format.default(handle), items, held)
    reg.finalizer(handle, release)
    fit$session <- handle
  } else if (!isFALSE(keep_data)) {
    refuse('keep_data must be "session", TRUE or FALSE.', option = "keep_data")
  }
  fit
}

release <- function(handle) rm(list = format.default(handle), envir = held)

kept <- function(fit, name) {
  handle <- .subset2(fit, "session")
  .subset2(fit, name) %or% if (!is.null(handle)) held[[format.default(handle)]][[name]]
}

required <- function(fit, name, remedy = "Pass newdata") {
  kept(fit, name) %or% refuse("This fit does not hold its data. ", remedy, ", or fit with keep_data = TRUE.")
}

without_row_names <- function(x) {
  if (is.data.frame(x)) row.names(x) <- NULL
  if (is.list(x) && !is.object(x)) lapply(x, without_row_names) else x
}

# A copy, since data.table changes columns in place.
only_columns <- function(data, names = base::names(data)) {
  if (!is.list(data) || inherits(data, "POSIXlt")) return(copied(data))
  if (!is.data.frame(data) && all(vapply(data, is.data.frame, TRUE))) return(lapply(data, only_columns, names))
  columns <- lapply(as.list(data)[intersect(base::names(data), names)], only_columns)
  if (is.data.frame(data)) structure(columns, class = "data.frame", row.names = .row_names_info(data, 0)) else columns
}

copied <- function(x) if (is.null(dim(x))) x[seq_along(x)] else x

# A stream's list has a state that shows no row. The exact one is kept as data are.
with_stream_state <- function(stream, keep_data = "session") {
  exact <- if (inherits(stream, "loeve_fit")) kept(stream, "exact_state")
  if (is.null(exact)) return(stream)
  if (isFALSE(keep_data)) refuse('A stream\'s keep_data must be "session" or TRUE.', option = "keep_data")
  stream[c("exact_state", "session", if (isTRUE(keep_data)) c("state", "unsaved"))] <- NULL
  keeping(stream, list(exact_state = exact), keep_data)
}

state_of <- function(fit) {
  kept(fit, "exact_state") %or% fit[["state"]] %or% refuse("This stream was saved without its state. ", fit$unsaved)
}
