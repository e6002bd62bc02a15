# From a formula, a matrix or a data frame to features and a response.

# Returns `x`, `y`, which rows were `kept`, and the `recipe` that makes the features of new rows.
features_of <- function(x, y, data) {
  if (!inherits(x, "formula")) {
    units <- if (is.list(x)) units_of(x)
    y <- if (is.list(y)) as_features(y, units_of(y)) else as_feature(y, units_of(list(y = y))$y, "y")
    return(list(x = named_features(x, units), y = y, units = units, recipe = list()))
  }
  if (!is.null(y) && (!is.null(data) || !is.list(y))) {
    refuse("After a formula come the data, and then options by name, as in n_components = 2.")
  }
  data <- data %or% y
  units <- units_of(data)
  frame <- model_frame(x, data, units, na.action = stats::na.omit, drop.unused.levels = TRUE)
  terms <- stats::delete.response(attr(frame, "terms"))
  environment(terms) <- topenv(environment(terms))
  design <- stats::model.matrix(terms, frame)
  dropped <- attr(frame, "na.action")
  list(
    x = without_intercept(design),
    y = stats::model.response(frame) %or% refuse("The formula needs a response on its left."),
    units = units[names(units) %in% all.vars(attr(frame, "terms"))],
    kept = !seq_len(nrow(frame) + length(dropped)) %in% dropped,
    recipe = list(terms = terms, levels = stats::.getXlevels(terms, frame), contrasts = attr(design, "contrasts"))
  )
}

without_intercept <- function(design) design[, attr(design, "assign") > 0, drop = FALSE]

named_features <- function(x, units) {
  if (is.list(x)) return(as_features(only_columns(x), units))
  x <- as.matrix(as_feature(x, NULL, "x"))
  colnames(x) <- colnames(x) %or% paste0("x", seq_len(ncol(x)))
  x
}

new_features <- function(fit, newdata) {
  if (is.null(newdata)) return(required(fit, "x"))
  recipe <- fit[["recipe"]]
  if (length(recipe)) {
    frame <- model_frame(recipe$terms, newdata, fit[["units"]], na.action = stats::na.pass, xlev = recipe$levels)
    return(without_intercept(stats::model.matrix(recipe$terms, frame, recipe$contrasts)))
  }
  if (is.null(dim(newdata))) newdata <- matrix(newdata, ncol = length(fit$feature_names))
  names <- fit$feature_names
  if (is.data.frame(newdata)) newdata <- as.data.frame(newdata)
  if (length(names) && all(names %in% colnames(newdata))) newdata <- newdata[, names, drop = FALSE]
  if (is.list(newdata)) as_features(newdata, fit[["units"]]) else newdata
}

# As in R's own models, a row with a missing feature gets NA.
by_row <- function(fit, method, newdata, ...) {
  x <- new_features(fit, newdata)
  complete <- stats::complete.cases(x)
  answer <- ask(fit, method, x[complete, , drop = FALSE], ...)
  places <- ifelse(complete, cumsum(complete), NA)
  if (is.matrix(answer)) answer[places, , drop = FALSE] else answer[places]
}

with_features <- function(fit, features, keep_data) {
  fit$recipe <- features$recipe
  fit$units <- features$units
  rows <- list(x = features$x, y = only_columns(features$y))
  keeping(fit, if (isTRUE(keep_data)) lapply(rows, without_labels) else rows, keep_data)
}

# The rows' names may be the patients'.
without_labels <- function(x) if (is.null(dim(x))) unname(x) else `rownames<-`(x, NULL)
