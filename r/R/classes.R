# Columns with a class. It is converted if it is known, and refused if not, since its bare numbers may mean anything.

# These go to Python with their meaning.
carried_classes <- c("factor", "Date", "POSIXct", "difftime", "integer64")
converted_classes <- c("POSIXlt", "haven_labelled", "Period", "Duration", "ITime")
# These add nothing to the meaning of the cells.
plain_classes <- c(
  "array", "AsIs", "basis", "bs", "character", "glue", "integer", "labelled", "logical", "matrix", "mts", "noquote",
  "ns", "numeric", "poly", "table", "ts", "xtabs", "xts", "yearmon", "yearqtr", "zoo", "zooreg"
)

# Returns why loeve cannot use a value, or NULL if it can.
problem_with <- function(x) {
  if (inherits(x, c(carried_classes, converted_classes))) return(NULL)
  if (inherits(x, "units")) return(" has a unit, and it is not known which one is meant. Give plain numbers.")
  if (is.object(x) && !all(class(x) %in% plain_classes)) {
    remedy <- "Convert it to numbers, text, a factor, Date, POSIXct or difftime."
    return(paste0(" has the class ", class(x)[1], ", which loeve does not know. ", remedy))
  }
  if (!is.atomic(x) || is.complex(x)) paste0(" must be numbers, text, dates or a table, not a ", class(x)[1], ".")
}

understood <- function(x, name) {
  if (!is.object(x) || inherits(x, carried_classes)) return(x)
  if (!is.null(problem <- problem_with(x))) refuse("'", name, "'", problem, column = name)
  if (inherits(x, "POSIXlt")) return(as.POSIXct(x))
  if (inherits(x, "haven_labelled")) return(without_missing_codes(x))
  if (inherits(x, converted_classes)) .difftime(as.numeric(x), "secs") else unclass(x)
}

# `is.na` knows SPSS's codes only while haven is loaded.
without_missing_codes <- function(x) {
  bare <- as.vector(unclass(x))
  range <- attr(x, "na_range") %or% c(NA, NA)
  replace(bare, bare %in% attr(x, "na_values") | (bare >= range[1] & bare <= range[2]) %in% TRUE, NA)
}

# Values that all have labels may stand for groups, or be the points of a scale.
refuse_codes <- function(table, names) {
  for (name in intersect(names, base::names(table))) {
    if (!inherits(table[[name]], "haven_labelled")) next
    values <- unique(stats::na.omit(without_missing_codes(table[[name]])))
    if (is.numeric(values) && length(values) > 2 && all(values %in% attr(table[[name]], "labels"))) {
      refuse("'", name, "' holds labelled codes. Use factor() for groups, or as.numeric() for a slope.", column = name)
    }
  }
}

# As scale() leaves a column.
without_single_column <- function(x) if (is.matrix(x) && ncol(x) == 1) x[, 1] else x

# The unit of each column that has one. New data are converted to those of the training data.
units_of <- function(table) lapply(Filter(function(x) inherits(x, c("units", "difftime")), as.list(table)), units)

# Returns a column of the units package as plain numbers in this unit, and any other column as it is.
in_unit <- function(x, unit, name) {
  if (!inherits(x, "units") || !inherits(unit, "symbolic_units")) return(x)
  loadNamespace("units")
  converted <- tryCatch(`units<-`(x, unit), error = function(error) {
    both <- c(as.character(units(x)), as.character(unit))
    refuse("'", name, "' is in ", both[1], ", but the fit is in ", both[2], ".", column = name)
  })
  units::drop_units(converted)
}

# model.matrix would take the bare numbers of any class.
as_feature <- function(x, unit, name) {
  x <- understood(in_unit(x, unit, name), name)
  if (inherits(x, "difftime")) return(as.double(x, units = if (is.character(unit)) unit else "secs"))
  if (inherits(x, "integer64")) bit64::as.double.integer64(x) else x
}

as_features <- function(table, units, names = base::names(table)) {
  for (name in intersect(names, base::names(table))) {
    if (is.object(table[[name]])) table[[name]] <- as_feature(table[[name]], units[[name]], name)
  }
  table
}

# The columns are converted before the formula works on them, and again after, since it may find some elsewhere.
model_frame <- function(formula, data, units, ...) {
  terms <- stats::terms(formula, data = data)
  if (length(attr(terms, "offset"))) refuse("loeve's formulas take no offset(). Subtract it from the response first.")
  if (!attr(terms, "intercept")) refuse("loeve's models always have an intercept. Leave out 0 + or - 1.")
  if (is.data.frame(data)) data <- as.data.frame(data)
  refuse_codes(data, attr(terms, "term.labels"))
  as_features(stats::model.frame(terms, as_features(data, units, all.vars(terms)), ...), units)
}
