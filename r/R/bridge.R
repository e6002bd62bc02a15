# Calls to Python. A request and its reply are each one raw vector, by reticulate or by rpy2.

link <- new.env()

python <- function(.name, ...) exchange(.name, NULL, list(...))

ask <- function(.fit, .name, ...) exchange(.name, .fit, list(...))

exchange <- function(name, fit, arguments) {
  if (is.null(link$send)) connect()
  reply <- unserialize(link$send(pack(list(link$version, name, fit, arguments))))
  for (fields in reply$warnings) warning(condition_of(fields, c("loeve_warning", "warning")))
  if (!is.null(reply$error)) stop(condition_of(reply$error, c("loeve_error", "error")))
  with_stream_state(reply$value)
}

condition_of <- function(fields, class) structure(c(fields, list(call = NULL)), class = c(class, "condition"))

refuse <- function(..., row = NULL, column = NULL, option = NULL) {
  fields <- list(message = paste0(...), row = row, column = column, option = option)
  stop(condition_of(fields, c("loeve_error", "error")))
}

# A method must take `...`, but need not ignore what comes in it.
refuse_more <- function(...) {
  if (...length() == 0) return(invisible())
  name <- c(...names(), "")[1]
  if (is.na(name) || !nzchar(name)) refuse("There are too many arguments.")
  refuse("There is no argument '", name, "'.", if (name == "ncomp") " Did you mean 'n_components'?", option = name)
}

# Arguments from which Python makes an object of this kind.
made <- function(kind, ...) structure(list(...), made = kind)

pack <- function(x) serialize(portable(x), NULL, xdr = FALSE, version = 2)

# Strips a value to bare vectors and lists, with a `kind` in place of each class that matters.
portable <- function(x) {
  if (is.null(x)) return(NULL)
  if (inherits(x, "loeve_fit")) return(structure(list(state_of(x)), kind = "saved"))
  if (is.list(x) && !inherits(x, "POSIXlt")) return(portable_list(x))
  # Python refuses it if it is used, which a table's column may not be.
  if (!is.null(problem <- problem_with(x))) return(structure(list(problem, NROW(x)), kind = "unusable"))
  x <- understood(x, "")
  bare <- portable_vector(x)
  if (length(dim(x)) < 2) return(bare)
  if (is.object(x)) bare <- as.double(x)
  structure(bare, dim = unname(dim(x)), colnames = if (is.matrix(x)) as_utf8(colnames(x)))
}

portable_list <- function(x) {
  kind <- if (is.data.frame(x)) "table" else if (inherits(x, "loeve_ARIMA")) "ARIMA" else attr(x, "made", TRUE)
  items <- unname(unclass(x))
  if (identical(kind, "table")) items <- lapply(items, without_single_column)
  structure(lapply(items, portable), names = as_utf8(names(x)), kind = kind)
}

# `original` has the attributes with which ids and times come back.
portable_vector <- function(x) {
  if (is.character(x)) {
    levels <- unique(x[!is.na(x)])
    return(structure(match(x, levels), levels = as_utf8(levels), kind = "text"))
  }
  bare <- as.vector(unclass(x))
  if (!is.object(x)) return(bare)
  kind <- intersect(carried_classes, class(x))[1]
  levels <- as_utf8(levels(x))
  original <- list(class = c(class(x)), levels = levels, tzone = attr(x, "tzone"), units = attr(x, "units"))
  structure(bare,
    kind = kind, original = Filter(Negate(is.null), original), levels = levels,
    seconds = switch(kind, Date = 86400, POSIXct = 1, difftime = as.double(.difftime(1, units(x)), units = "secs")),
    zone = if (kind == "POSIXct") zone_of(x)
  )
}

# In the C locale R cannot translate text, so bytes that are valid UTF-8 go as they are.
as_utf8 <- function(text) {
  if (is.null(text)) return(NULL)
  text <- as.character(text)
  is_bare <- Encoding(text) == "bytes" | (Encoding(text) == "unknown" & is.na(iconv(text, "", "UTF-8")))
  replace(text, !is_bare, enc2utf8(text[!is_bare]))
}

zone_of <- function(x) {
  zone <- c(attr(x, "tzone"), "")[1]
  if (!nzchar(zone)) zone <- suppressWarnings(Sys.timezone())
  if (is.na(zone)) "UTC" else zone
}

`%or%` <- function(x, otherwise) if (is.null(x)) otherwise else x
