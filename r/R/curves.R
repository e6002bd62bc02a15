# How a fit reads subjects from a table or a matrix, and gives their ids back.

# `columns` names the id, the time and one value or several. For a matrix, `grid` has the columns' times.
layout_of <- function(data, id, time, value, covariates = NULL, keep_data = TRUE) {
  if (inherits(id, "formula")) refuse('Name the columns, as in fpca(data, id = "id", time = "day", value = "weight").')
  layout <- list(columns = list(id = id, time = time, value = value))
  if (is.matrix(data)) {
    grid <- if (identical(time, "time")) seq_len(ncol(data)) else time
    layout <- list(columns = list(id = "id", time = "time", value = "value"), grid = grid)
  }
  if (is.character(covariates)) covariates <- formula_of(covariates)
  if (inherits(covariates, "formula")) {
    if (!is.data.frame(data)) refuse("With this layout of the data, give covariates as a data frame.")
    layout$formula <- attr(evaluated(covariates, data), "terms") # which remember the constants of scale() and poly()
  } else if (keep_data) {
    layout$covariate_data <- covariates
  }
  if (keep_data) layout$data <- data
  layout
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

# Returns the curves and the covariates for Python, and the ids as the user has them.
subjects_of <- function(layout, newdata = NULL, covariates = NULL) {
  data <- newdata %or% layout[["data"]] %or% refuse("This fit does not hold its data. Pass newdata.")
  columns <- layout[["columns"]]
  if (is.matrix(data)) {
    ids <- rownames(data) %or% seq_len(nrow(data))
    grid <- layout[["grid"]] %or% refuse("The fit was not made from a matrix, so newdata must be a data frame.")
    curves <- made("grid", unname(data), grid, ids = ids)
  } else if (!is.list(data)) {
    refuse("data must be a data frame, or a matrix with a row for each subject.")
  } else if (isTRUE(layout[["is_joint"]])) {
    tables <- marker_tables(data, columns$value, is.null(newdata))
    ids <- tables[[1]][[columns$id]]
    curves <- Map(function(name, table) table_curves(table, columns, name), names(tables), tables)
  } else {
    ids <- data[[columns$id]]
    curves <- table_curves(data, columns, columns$value)
  }
  list(curves = curves, ids = ids, covariates = covariates %or% covariates_of(layout, data, is.null(newdata)))
}

marker_tables <- function(data, names, is_training) {
  if (!is.data.frame(data) && all(vapply(data, is.data.frame, TRUE))) return(data)
  present <- if (is_training || !any(names %in% names(data))) names else intersect(names, names(data))
  stats::setNames(rep(list(data), length(present)), present)
}

table_curves <- function(table, columns, value) {
  wanted <- list(id = columns$id, time = columns$time, value = value)
  if (!all(vapply(wanted, function(name) is.character(name) && length(name) == 1, TRUE))) {
    refuse('id, time and value must each name one column, as in time = "day".')
  }
  # The other columns go along empty, so that a misspelt name can be matched to them.
  table <- as.list(table)
  table[!names(table) %in% wanted] <- list(logical())
  made("frame", table[!duplicated(names(table))], id = wanted$id, time = wanted$time, value = wanted$value)
}

covariates_of <- function(layout, data, is_training) {
  formula <- layout[["formula"]]
  if (is.null(formula) && is.null(layout[["covariate_data"]]) && !is.null(layout[["covariates"]])) {
    if (is.data.frame(data) && all(layout$covariates %in% names(data))) formula <- formula_of(layout$covariates)
  }
  if (is.null(formula)) return(if (is_training || !is.matrix(data)) layout[["covariate_data"]])
  columns <- lapply(evaluated(formula, data), function(column) if (NCOL(column) > 1) unclass(column) else drop(column))
  data.frame(as.data.frame(data)[layout$columns$id], columns, check.names = FALSE)
}

evaluated <- function(formula, data) {
  terms <- stats::terms(formula)
  if (attr(terms, "response") || any(attr(terms, "order") > 1)) {
    refuse("covariates must be a formula such as ~ age + sex. Make any interaction a column of its own.")
  }
  if (length(absent <- setdiff(all.vars(terms), names(data)))) refuse("The data have no column '", absent[1], "'.")
  stats::model.frame(terms, data, na.action = stats::na.pass)
}

# Python knows a factor's ids as text.
with_ids <- function(frame, ids, sorts = TRUE) {
  if (!is.factor(ids)) return(frame)
  frame[[1]] <- factor(frame[[1]], union(levels(ids), frame[[1]]), ordered = is.ordered(ids))
  if (!sorts) return(frame)
  rows <- order(frame[[1]])
  covariance <- attr(frame, "covariance")[rows, , , drop = FALSE]
  structure(frame[rows, , drop = FALSE], row.names = seq_along(rows), covariance = covariance)
}

even_times <- function(domain, count = 51) {
  times <- domain[1] + (domain[2] - domain[1]) * seq(0, 1, length.out = count)
  if (inherits(domain, "Date") && all(unclass(domain) %% 1 == 0)) unique(.Date(round(unclass(times)))) else times
}
