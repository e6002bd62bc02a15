# Calls to Python. A request and its reply are each one raw vector, by reticulate or by rpy2.

link <- new.env()

python <- function(.name, ...) exchange(.name, NULL, list(...))

ask <- function(.fit, .name, ...) exchange(.name, .fit, list(...))

exchange <- function(name, fit, arguments) {
  if (is.null(link$send)) connect()
  reply <- unserialize(link$send(pack(list(link$version, name, fit, arguments))))
  for (message in reply$warnings) warning(warningCondition(message, class = "loeve_warning"))
  if (!is.null(reply$error)) refuse(reply$error)
  reply$value
}

refuse <- function(...) stop(errorCondition(paste0(...), class = "loeve_error"))

# Arguments from which Python makes an object of this kind.
made <- function(kind, ...) structure(list(...), made = kind)

pack <- function(x) serialize(portable(x), NULL, xdr = FALSE, version = 2)

# Strips a value to bare vectors and lists, with a `kind` in place of each class that matters.
portable <- function(x) {
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (is.null(x)) return(NULL)
  if (inherits(x, "loeve_fit")) return(structure(list(x$state), kind = "saved"))
  if (is.list(x)) {
    kind <- if (is.data.frame(x)) "table" else if (inherits(x, "loeve_ARIMA")) "ARIMA" else attr(x, "made", TRUE)
    return(structure(lapply(unname(unclass(x)), portable), names = as_utf8(names(x)), kind = kind))
  }
  if (!is.atomic(x) || is.complex(x)) refuse("loeve takes numbers, text, dates and tables, not a ", class(x)[1], ".")
  bare <- portable_vector(x)
  if (length(dim(x)) < 2) return(bare)
  structure(bare, dim = unname(dim(x)), colnames = if (is.matrix(x)) as_utf8(colnames(x)))
}

portable_vector <- function(x) {
  if (is.factor(x)) return(structure(as.integer(x), levels = as_utf8(levels(x)), kind = "factor"))
  if (is.character(x) && length(x) > 1) {
    levels <- unique(x[!is.na(x)])
    return(structure(match(x, levels), levels = as_utf8(levels), kind = "text"))
  }
  if (is.character(x)) return(as_utf8(x))
  if (inherits(x, "POSIXct")) return(structure(as.double(x), zone = zone_of(x), kind = "POSIXct"))
  if (inherits(x, "difftime")) return(structure(as.double(x, units = "secs"), kind = "difftime"))
  if (inherits(x, "Date")) return(structure(as.double(x), kind = "Date"))
  structure(as.vector(unclass(x)), kind = if (inherits(x, "integer64")) "integer64")
}

as_utf8 <- function(text) if (!is.null(text)) enc2utf8(as.character(text))

zone_of <- function(x) {
  zone <- c(attr(x, "tzone"), "")[1]
  if (!nzchar(zone)) zone <- suppressWarnings(Sys.timezone())
  if (is.na(zone)) "UTC" else zone
}

`%or%` <- function(x, otherwise) if (is.null(x)) otherwise else x
