# Several curves for each subject.

multilevel_fpca <- function(data, id = "id", curve = "curve", time = "time", value = "value", covariates = NULL, ...,
                            sample_weight = NULL, below = NULL, above = NULL, trials = NULL, exposure = NULL,
                            keep_data = "session") {
  qualifiers <- list(below = below, above = above, trials = trials, exposure = exposure)
  if (is.matrix(data)) {
    data <- structure(data, id = id, curve = curve)
    id <- "id"
    curve <- "curve"
  }
  if (!is.character(curve) || length(curve) != 1) refuse("curve must name one column.", option = "curve")
  layout <- c(layout_of(data, c(id, curve), time, value, covariates, qualifiers), is_nested = TRUE)
  layout$columns$id <- c(id, curve)
  likelihood_fit("multilevel_fpca", layout, data, covariates, sample_weight, keep_data, ...)
}

level_named <- function(name) {
  if (!isTRUE(name %in% c("between", "within"))) refuse('Name the level: "between" or "within".')
  name
}

is_multilevel <- function(fit) inherits(fit, "loeve_multilevel_fpca")

icc <- function(fit, t = NULL) at_times(fit, "icc", t, NULL)

mean.loeve_multilevel_fpca <- function(x, t = NULL, ...) drop(at_times(x, "mean", t, NULL, ...))

predict.loeve_multilevel_fpca <- function(object, newdata = NULL, times = NULL, covariates = NULL, of = "curve", ...) {
  found <- about_subjects(object, "predict", newdata, covariates, times %or% default_times(object), of = of, ...)
  by_levels(found, length(object$columns$id) - !identical(of, "curve"))
}

coef.loeve_multilevel_fpca <- function(object, ...) scores(object, ...)

# The default methods would give NULL.
fitted.loeve_multilevel_fpca <- function(object, ...) refuse("For a multilevel fit's curves, use predict().")

residuals.loeve_multilevel_fpca <- fitted.loeve_multilevel_fpca

plot.loeve_multilevel_fpca <- function(x, which = c("mean", "icc", "between", "within"), ...) {
  chkDots(...)
  which <- match.arg(which, c("mean", "icc", "between", "within", "effects"), several.ok = TRUE)
  t <- default_times(x)
  plot_some(x, which = which, list(
    mean = function(fit) draw_bands(list(mean_band(fit)), main = "Mean"),
    icc = function(fit) {
      frame_for(t, 0:1, fit$columns$time, "share between subjects", "Intraclass correlation")
      graphics::lines(t, icc(fit, t), col = colours[1], lwd = 2)
    },
    between = function(fit) draw_components(fit, "between", fit$between$variance_explained),
    within = function(fit) draw_components(fit, "within", fit$within$variance_explained),
    effects = lapply(x[["effects"]], function(term) function(fit) draw_effect(fit, term))
  ))
}
