# From a formula, a matrix or a data frame to features and a response.

# Returns `x`, `y`, which rows were `kept`, and the `recipe` that makes the features of new rows.
features_of <- function(x, y, data) {
  if (!inherits(x, "formula")) return(list(x = named_features(x), y = y, recipe = list()))
  frame <- stats::model.frame(x, data %or% y, na.action = stats::na.omit, drop.unused.levels = TRUE)
  terms <- stats::delete.response(attr(frame, "terms"))
  environment(terms) <- topenv(environment(terms))
  design <- stats::model.matrix(terms, frame)
  dropped <- attr(frame, "na.action")
  list(
    x = without_intercept(design),
    y = stats::model.response(frame) %or% refuse("The formula needs a response on its left."),
    kept = !seq_len(nrow(frame) + length(dropped)) %in% dropped,
    recipe = list(terms = terms, levels = stats::.getXlevels(terms, frame), contrasts = attr(design, "contrasts"))
  )
}

without_intercept <- function(design) design[, attr(design, "assign") > 0, drop = FALSE]

named_features <- function(x) {
  if (is.list(x)) return(x)
  x <- as.matrix(x)
  colnames(x) <- colnames(x) %or% paste0("x", seq_len(ncol(x)))
  x
}

new_features <- function(fit, newdata) {
  if (is.null(newdata)) return(fit[["x"]] %or% refuse("This fit does not hold its data. Pass newdata."))
  recipe <- fit[["recipe"]]
  if (length(recipe)) {
    frame <- stats::model.frame(recipe$terms, newdata, na.action = stats::na.pass, xlev = recipe$levels)
    return(without_intercept(stats::model.matrix(recipe$terms, frame, recipe$contrasts)))
  }
  if (is.null(dim(newdata))) newdata <- matrix(newdata, ncol = length(fit$feature_names))
  names <- fit$feature_names
  if (length(names) && all(names %in% colnames(newdata))) newdata[, names, drop = FALSE] else newdata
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
  if (keep_data) fit[c("x", "y")] <- features[c("x", "y")]
  fit
}
