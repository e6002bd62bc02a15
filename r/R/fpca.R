# The FPCA estimators, and the questions that their fits answer.

fpca <- function(data, id = "id", time = "time", value = "value", covariates = NULL, ..., keep_data = TRUE) {
  layout <- layout_of(data, id, time, value, covariates, keep_data)
  subjects <- training_subjects(layout, data, covariates)
  with_layout(python("fpca", subjects$curves, covariates = subjects$covariates, ...), layout)
}

fpca_rkhs <- function(data, id = "id", time = "time", value = "value", mean = NULL, domain = NULL, ...,
                      keep_data = TRUE) {
  layout <- layout_of(data, id, time, value, keep_data = keep_data)
  curves <- training_subjects(layout, data)$curves
  if (is.function(mean)) {
    # Python cannot call back, so the mean goes as its values wherever they are needed.
    seen <- sort(unique(layout[["grid"]] %or% data[[time]]))
    times <- sort(unique(c(seen, even_times(domain %or% range(seen), 1025))))
    mean <- made("function", times, mean(times) + numeric(length(times)))
  }
  with_layout(python("fpca_rkhs", curves, mean = mean, domain = domain, ...), layout)
}

fpca_local_linear <- function(data, id = "id", time = "time", value = "value", ..., keep_data = TRUE) {
  layout <- layout_of(data, id, time, value, keep_data = keep_data)
  with_layout(python("fpca_local_linear", training_subjects(layout, data)$curves, ...), layout)
}

multivariate_fpca <- function(data, id = "id", time = "time", value = names(data), ..., keep_data = TRUE) {
  layout <- c(layout_of(data, id, time, setdiff(value, c(id, time)), keep_data = keep_data), is_joint = TRUE)
  with_layout(python("multivariate_fpca", training_subjects(layout, data)$curves, ...), layout)
}

training_subjects <- function(layout, data, covariates = NULL) {
  layout$data <- data
  subjects_of(layout, covariates = if (is.null(layout[["formula"]])) covariates)
}

about_subjects <- function(fit, method, newdata, covariates, ..., sorts = TRUE) {
  subjects <- subjects_of(fit, newdata, covariates)
  answer <- if (is.null(subjects$covariates)) {
    ask(fit, method, subjects$curves, ...)
  } else {
    ask(fit, method, subjects$curves, ..., covariates = subjects$covariates)
  }
  if (is.data.frame(answer)) with_ids(answer, subjects$ids, sorts) else answer
}

default_times <- function(fit, name = NULL) {
  if (!is.list(fit$domain)) return(even_times(fit$domain))
  even_times(fit$domain[[name %or% ""]] %or% refuse("name must be one of ", toString(names(fit$domain)), "."))
}

# A joint fit's methods take the marker's name after the times.
at_times <- function(fit, method, t, name, ...) {
  t <- t %or% default_times(fit, name)
  if (is.null(name)) ask(fit, method, t, ...) else ask(fit, method, t, name, ...)
}

mean.loeve_fpca <- function(x, t = NULL, name = NULL, ...) drop(at_times(x, "mean", t, name, ...))

mean.loeve_multivariate_fpca <- mean.loeve_fpca

mean.loeve_bootstrap <- function(x, t = NULL, ...) at_times(x, "mean", t, NULL, ...)

eigenfunctions <- function(fit, t = NULL, name = NULL, ...) at_times(fit, "eigenfunctions", t, name, ...)

noise_variance_at <- function(fit, t = NULL) at_times(fit, "noise_variance_at", t, NULL)

covariance <- function(fit, s = NULL, t = NULL, names = NULL) {
  s <- s %or% default_times(fit, names[1])
  if (is.null(names)) ask(fit, "covariance", s, t) else ask(fit, "covariance", s, t %or% s, names)
}

raw_covariance <- function(fit, s = NULL, t = NULL) ask(fit, "raw_covariance", s %or% default_times(fit), t)

effect <- function(fit, name, t = NULL, ...) ask(fit, "effect", name, t %or% default_times(fit), ...)

test <- function(fit, name) ask(fit, "test", name)

scores <- function(fit, newdata = NULL, covariates = NULL, ...) about_subjects(fit, "scores", newdata, covariates, ...)

coef.loeve_fpca <- function(object, ...) scores(object, ...)

coef.loeve_multivariate_fpca <- coef.loeve_fpca

predict.loeve_fpca <- function(object, newdata = NULL, times = NULL, covariates = NULL, ...) {
  about_subjects(object, "predict", newdata, covariates, times %or% default_times(object), ...)
}

predict.loeve_multivariate_fpca <- function(object, newdata = NULL, times = NULL, ...) {
  subjects <- subjects_of(object, newdata)
  markers <- ask(object, "predict", subjects$curves, times %or% lapply(object$domain, even_times), ...)
  frames <- lapply(names(markers), function(name) {
    frame <- with_ids(markers[[name]], subjects$ids)
    cbind(frame[1:2], marker = factor(name, names(markers)), value = frame[[3]], frame[-(1:3)])
  })
  do.call(rbind, frames)
}

fitted.loeve_fpca <- function(object, ...) {
  visits <- stats::residuals(object)
  predict_at(object, visits[[1]], visits[[2]], ...)
}

predict_at <- function(fit, id, time, newdata = NULL, covariates = NULL, ...) {
  ids <- if (length(id) == 1) rep(id, length(time)) else id
  if (is.factor(subjects_of(fit, newdata)$ids)) ids <- as.character(ids)
  about_subjects(fit, "predict_at", newdata, covariates, ids, time, ..., sorts = FALSE)
}

residuals.loeve_fpca <- function(object, newdata = NULL, covariates = NULL, ...) {
  about_subjects(object, "residuals", newdata, covariates, ...)
}

weights.loeve_fpca <- function(object, newdata = NULL, covariates = NULL, ...) {
  about_subjects(object, "weights", newdata, covariates, ...)
}

bootstrap <- function(fit, newdata = NULL, covariates = NULL, ...) {
  about_subjects(fit, "bootstrap", newdata, covariates, ...)
}

simulate.loeve_fpca <- function(object, nsim = 1, seed = NULL, times = NULL, ...) {
  ask(object, "sample", nsim, times %or% default_times(object), seed = seed %or% sample.int(2^31 - 1, 1), ...)
}
