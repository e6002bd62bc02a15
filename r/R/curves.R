# How a fit reads subjects from a table or a matrix, and gives their ids back.

# `columns` names the ids, the time and one value or several. For a matrix, `grid` has the columns' times.
layout_of <- function(data, id, time, value, covariates = NULL, qualifiers = list()) {
  if (inherits(id, "formula")) refuse('Name the columns, as in fpca(data, id = "id", time = "day", value = "weight").')
  layout <- list(columns = list(id = id, time = time, value = value))
  if (is.matrix(data)) {
    named <- if (identical(time, "time")) times_in_names(data)
    grid <- named %or% if (identical(time, "time")) seq_len(ncol(data)) else time
    layout <- list(columns = list(id = "id", time = "time", value = "value"), grid = grid, is_named = !is.null(named))
  }
  layout$qualifiers <- qualifiers_by_marker(qualifiers, layout$columns$value)
  if (is.character(covariates)) covariates <- formula_of(covariates)
  if (is.data.frame(covariates)) refuse_codes(covariates, setdiff(names(covariates), id))
  if (is.list(data)) {
    tables <- if (is.data.frame(data)) list(data) else unname(Filter(is.data.frame, data))
    units <- do.call(c, lapply(tables, units_of))
    layout$units <- units[names(units) %in% c(time, value, all.vars(if (inherits(covariates, "formula")) covariates))]
  }
  if (inherits(covariates, "formula")) {
    if (!is.data.frame(data)) refuse("With this layout of the data, give covariates as a data frame.")
    if (length(both <- intersect(attr(stats::terms(covariates), "term.labels"), id))) {
      refuse("'", both[1], "' is an id column. To make it a covariate, copy it under another name.", column = both[1])
    }
    # The terms remember the constants of scale() and poly().
    layout$formula <- attr(evaluated(covariates, data, layout[["units"]]), "terms")
  }
  layout
}

# Each of below, above, trials and exposure is a number or a column's name. With names, it has one for some markers.
qualifiers_by_marker <- function(options, markers) {
  options <- Filter(Negate(is.null), options)
  for (name in names(options)) {
    is_by_marker <- length(markers) > 1 && !is.null(names(options[[name]]))
    if (any(lengths(if (is_by_marker) options[[name]] else options[name]) != 1)) {
      refuse(name, " must be one number, or the name of a column.", option = name)
    }
    if (!is_by_marker) options[[name]] <- stats::setNames(rep(list(options[[name]]), length(markers)), markers)
    if (length(unknown <- setdiff(names(options[[name]]), markers))) {
      refuse(name, " names '", unknown[1], "', which is no marker.", option = name)
    }
  }
  of_marker <- function(marker) Filter(Negate(is.null), lapply(options, function(option) as.list(option)[[marker]]))
  lapply(stats::setNames(nm = as.character(markers)), of_marker)
}

# Returns NULL if the column names are only labels. read.csv puts an X before each that is a number.
times_in_names <- function(matrix) {
  names <- colnames(matrix)
  if (length(names) && all(grepl("^[0-9]{4}-[0-9]{2}-[0-9]{2}", names))) return(names)
  if (all(grepl("^X[0-9.]+$", names))) names <- substring(names, 2)
  times <- suppressWarnings(as.numeric(names))
  if (all(is.na(times))) return(NULL)
  if (anyNA(times)) {
    label <- names[is.na(times)][1]
    refuse("The column name '", label, "' is no time, as others are. Drop it, or give time =.", column = label)
  }
  times
}

formula_of <- function(names) {
  terms <- Reduce(function(left, right) call("+", left, right), lapply(names, as.name))
  stats::as.formula(call("~", terms), baseenv())
}

with_layout <- function(fit, layout) {
  if (!is.null(layout$formula)) environment(layout$formula) <- topenv(environment(layout$formula))
  fit[names(layout)] <- layout
  fit
}

# What a fit needs of its training data, to answer without `newdata`.
training_data <- function(layout, data, covariates = NULL) {
  qualifiers <- lapply(layout[["qualifiers"]], function(own) Filter(is.character, own))
  used <- c(unlist(layout$columns), all.vars(layout[["formula"]]), unlist(qualifiers))
  list(data = only_columns(data, used), covariate_data = if (is.null(layout[["formula"]])) only_columns(covariates))
}

# Returns the curves and the covariates for Python, and the data that they came from.
subjects_of <- function(layout, newdata = NULL, covariates = NULL) {
  data <- newdata %or% required(layout, "data")
  columns <- layout[["columns"]]
  qualifiers <- layout[["qualifiers"]]
  is_nested <- isTRUE(layout[["is_nested"]])
  units <- layout[["units"]] %or% if (is.data.frame(layout[["data"]])) units_of(layout[["data"]])
  if (is.matrix(data)) {
    ids <- rownames(data) %or% made("numbered", n = nrow(data))
    grid <- layout[["grid"]] %or% refuse("The fit was not made from a matrix, so newdata must be a data frame.")
    if (isTRUE(layout[["is_named"]])) grid <- times_in_names(data) %or% grid
    labels <- if (is_nested) list(ids = attr(data, "id"), curve = attr(data, "curve")) else list(ids = ids)
    curves <- do.call(made, c(list("grid", unname(data), grid), labels, qualifiers[[columns$value]]))
  } else if (!is.list(data)) {
    refuse("data must be a data frame, or a matrix with a row for each subject.")
  } else if (isTRUE(layout[["is_joint"]])) {
    tables <- marker_tables(data, columns$value, is.null(newdata))
    of_marker <- function(name, table) table_curves(table, columns, name, units, qualifiers)
    curves <- Map(of_marker, names(tables), tables)
  } else {
    curves <- table_curves(data, columns, columns$value, units, qualifiers, is_nested)
  }
  list(curves = curves, data = data, covariates = covariates %or% covariates_of(layout, data, is.null(newdata), units))
}

marker_tables <- function(data, names, is_training) {
  if (!is.data.frame(data) && all(vapply(data, is.data.frame, TRUE))) return(data)
  present <- if (is_training || !any(names %in% names(data))) names else intersect(names, names(data))
  stats::setNames(rep(list(data), length(present)), present)
}

table_curves <- function(table, columns, value, units, qualifiers, is_nested = FALSE) {
  wanted <- list(id = columns$id, time = columns$time, value = value)
  if (!all(vapply(wanted, is.character, TRUE)) || any(lengths(wanted[-1]) != 1)) {
    refuse('id, time and value must each name one column, as in time = "day". id may name several.')
  }
  # The other columns go along empty, so that a misspelt name can be matched to them.
  table <- as.list(table)[!duplicated(names(table))]
  table[!names(table) %in% unlist(c(wanted, Filter(is.character, qualifiers[[value]])))] <- list(logical())
  table <- structure(Map(in_unit, table, (units %or% list())[names(table)], names(table)), made = "table")
  if (is_nested) wanted[c("id", "curve")] <- list(utils::head(wanted$id, -1), utils::tail(wanted$id, 1))
  do.call(made, c(list("frame", table), wanted, qualifiers[[value]]))
}

covariates_of <- function(layout, data, is_training, units = NULL) {
  formula <- layout[["formula"]]
  given <- kept(layout, "covariate_data")
  if (is.null(formula) && is.null(given) && !is.null(layout[["covariates"]])) {
    if (is.data.frame(data) && all(layout$covariates %in% names(data))) formula <- formula_of(layout$covariates)
  }
  if (is.null(formula)) return(if (is_training || !is.matrix(data)) given)
  frame <- evaluated(formula, data, units)
  is_term <- rowSums(as.matrix(attr(attr(frame, "terms"), "factors"))) > 0
  columns <- lapply(frame[is_term], function(column) if (NCOL(column) > 1) unclass(column) else drop(column))
  # With the times, a covariate of the curves' own model may change.
  keys <- c(layout$columns$id, if (isTRUE(layout[["may_change"]])) setdiff(layout$columns$time, names(columns)))
  data.frame(Map(in_unit, as.list(data)[keys], (units %or% list())[keys], keys), columns, check.names = FALSE)
}

evaluated <- function(formula, data, units) {
  terms <- stats::terms(formula)
  if (attr(terms, "response") || any(attr(terms, "order") > 1)) {
    refuse("covariates must be a formula such as ~ age + sex. Make any interaction a column of its own.")
  }
  if (length(absent <- setdiff(all.vars(terms), names(data)))) {
    refuse("The data have no column '", absent[1], "'.", column = absent[1])
  }
  model_frame(terms, data, units, na.action = stats::na.pass)
}

# Python sorts a factor's ids as text, and R by their levels.
by_levels <- function(frame, n_ids) {
  ids <- frame[seq_len(n_ids)]
  if (!any(vapply(ids, is.factor, TRUE))) return(frame)
  rows <- do.call(order, unname(lapply(ids, function(id) if (is.factor(id)) id else match(id, unique(id)))))
  covariance <- attr(frame, "covariance")[rows, , , drop = FALSE]
  structure(frame[rows, , drop = FALSE], row.names = seq_along(rows), covariance = covariance)
}

# `rows` are the places in the data of the frame's rows. As in lm, rows that were left out have no entry.
in_order_of <- function(data, frame, rows, columns) {
  frame <- structure(frame[order(rows), , drop = FALSE], rows = NULL, row.names = seq_along(rows))
  if (!is.data.frame(data)) return(frame)
  rows <- sort(rows)
  for (name in c(columns$id, columns$time)) frame[[name]] <- without_single_column(data[[name]])[rows]
  structure(frame, row.names = attr(data, "row.names")[rows])
}

id_labels <- function(ids) do.call(paste, c(lapply(unname(ids), as.character), sep = "."))

even_times <- function(domain, count = 51) {
  times <- domain[1] + (domain[2] - domain[1]) * seq(0, 1, length.out = count)
  if (inherits(domain, "Date") && all(unclass(domain) %% 1 == 0)) unique(.Date(round(unclass(times)))) else times
}
