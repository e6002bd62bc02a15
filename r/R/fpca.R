# The FPCA estimators, and the questions that their fits answer.

fpca <- function(data, id = "id", time = "time", value = "value", covariates = NULL, ..., sample_weight = NULL,
                 below = NULL, above = NULL, trials = NULL, exposure = NULL, keep_data = "session") {
  if ("curve" %in% names(match.call())) refuse("For several curves of each subject, use multilevel_fpca().")
  qualifiers <- list(below = below, above = above, trials = trials, exposure = exposure)
  layout <- layout_of(data, id, time, value, covariates, qualifiers)
  likelihood_fit("fpca", layout, data, covariates, sample_weight, keep_data, ...)
}

likelihood_fit <- function(.name, layout, data, covariates, sample_weight, keep_data, family = "auto", ...) {
  layout$may_change <- TRUE
  subjects <- training_subjects(layout, data, covariates)
  if (is.character(sample_weight)) {
    if (!is.data.frame(data) || !isTRUE(sample_weight %in% names(data))) {
      refuse("sample_weight must name one of the data's columns, or be a data frame.", option = "sample_weight")
    }
    ids <- utils::head(layout$columns$id, length(layout$columns$id) - isTRUE(layout[["is_nested"]]))
    sample_weight <- as.data.frame(data)[c(ids, sample_weight)]
  }
  fit <- python(.name, subjects$curves, family = family_name(family), covariates = subjects$covariates,
    sample_weight = sample_weight, ...
  )
  trained(fit, layout, data, covariates, keep_data, sample_weight = sample_weight)
}

# As in glm, a family may be a function or its result.
family_name <- function(family) {
  if (is.function(family)) family <- family()
  if (!inherits(family, "family")) return(if (is.list(family)) lapply(family, family_name) else family)
  if (!paste(family$family, family$link) %in% c("gaussian identity", "binomial logit", "poisson log")) {
    refuse("There is no family ", family$family, " with the link ", family$link, ".", option = "family")
  }
  family$family
}

fpca_rkhs <- function(data, id = "id", time = "time", value = "value", mean = NULL, domain = NULL, ...,
                      keep_data = "session") {
  layout <- layout_of(data, id, time, value)
  curves <- training_subjects(layout, data)$curves
  if (is.function(mean)) {
    # Python cannot call back, so the mean goes as its values wherever they are needed.
    seen <- sort(unique(python("visits", curves)$t))
    times <- sort(unique(c(seen, even_times(domain %or% range(seen), 1025))))
    mean <- made("function", times, mean(times) + numeric(length(times)))
  }
  trained(python("fpca_rkhs", curves, mean = mean, domain = domain, ...), layout, data, NULL, keep_data)
}

fpca_local_linear <- function(data, id = "id", time = "time", value = "value", ..., keep_data = "session") {
  layout <- layout_of(data, id, time, value)
  trained(python("fpca_local_linear", training_subjects(layout, data)$curves, ...), layout, data, NULL, keep_data)
}

multivariate_fpca <- function(data, id = "id", time = "time", value = names(data), covariates = NULL, ...,
                              sample_weight = NULL, below = NULL, above = NULL, trials = NULL, exposure = NULL,
                              keep_data = "session") {
  qualifiers <- list(below = below, above = above, trials = trials, exposure = exposure)
  terms <- if (is.character(covariates)) covariates else if (inherits(covariates, "formula")) all.vars(covariates)
  weight <- if (is.character(sample_weight)) sample_weight
  markers <- setdiff(value, c(id, time, terms, if (missing(value)) unlist(c(qualifiers, weight))))
  layout <- c(layout_of(data, id, time, markers, covariates, qualifiers), is_joint = TRUE)
  likelihood_fit("multivariate_fpca", layout, data, covariates, sample_weight, keep_data, ...)
}

training_subjects <- function(layout, data, covariates = NULL) {
  layout$data <- data
  subjects_of(layout, covariates = if (is.null(layout[["formula"]])) covariates)
}

trained <- function(fit, layout, data, covariates, keep_data, ...) {
  keeping(with_layout(fit, layout), c(training_data(layout, data, covariates), list(...)), keep_data)
}

about_subjects <- function(fit, method, newdata, covariates, ...) {
  subjects <- subjects_of(fit, newdata, covariates)
  if (is.null(subjects$covariates)) return(ask(fit, method, subjects$curves, ...))
  ask(fit, method, subjects$curves, ..., covariates = subjects$covariates)
}

for_each_subject <- function(fit, ...) by_levels(about_subjects(fit, ...), length(fit$columns$id))

for_each_row <- function(fit, method, newdata, covariates, ...) {
  found <- about_subjects(fit, method, newdata, covariates, ...)
  data <- newdata %or% kept(fit, "data")
  ordered <- function(frame, table) in_order_of(table, frame, attr(frame, "rows"), fit$columns)
  if (!isTRUE(fit[["is_joint"]])) return(ordered(found, data))
  Map(ordered, found, marker_tables(data, names(found), TRUE)[names(found)])
}

default_times <- function(fit, name = NULL) {
  if (!is.list(fit$domain)) return(even_times(fit$domain))
  even_times(fit$domain[[name %or% ""]] %or% refuse("Name one of the markers: ", toString(names(fit$domain)), "."))
}

# A joint fit's methods take the marker's name after the times.
at_times <- function(fit, method, t, name, ...) {
  even <- default_times(fit, name) # which checks the name
  t <- t %or% even
  if (is.null(name)) ask(fit, method, t, ...) else ask(fit, method, t, name, ...)
}

mean.loeve_fpca <- function(x, t = NULL, name = NULL, ...) drop(at_times(x, "mean", t, name, ...))

mean.loeve_multivariate_fpca <- mean.loeve_fpca

mean.loeve_bootstrap <- function(x, t = NULL, name = NULL, ...) at_times(x, "mean", t, name, ...)

eigenfunctions <- function(fit, t = NULL, name = NULL, ...) {
  if (is_multilevel(fit)) return(at_times(fit, paste0(level_named(name), ".eigenfunctions"), t, NULL, ...))
  at_times(fit, "eigenfunctions", t, name, ...)
}

noise_variance_at <- function(fit, t = NULL, name = NULL) at_times(fit, "noise_variance_at", t, name)

surface <- function(fit, method, s, t, names) {
  even <- default_times(fit, names[1])
  s <- s %or% even
  if (is_multilevel(fit)) return(ask(fit, paste0(level_named(names), ".covariance"), s, t))
  if (is.null(names)) ask(fit, method, s, t) else ask(fit, method, s, t %or% s, names)
}

covariance <- function(fit, s = NULL, t = NULL, names = NULL) surface(fit, "covariance", s, t, names)

raw_covariance <- function(fit, s = NULL, t = NULL, names = NULL) surface(fit, "raw_covariance", s, t, names)

effect <- function(fit, name, t = NULL, marker = NULL, ...) {
  even <- default_times(fit, marker)
  t <- t %or% even
  if (is.null(marker)) ask(fit, "effect", name, t, ...) else ask(fit, "effect", name, t, marker, ...)
}

test <- function(fit, name, marker = NULL) {
  if (missing(name)) return(ask(fit, "test"))
  if (is.null(marker)) ask(fit, "test", name) else ask(fit, "test", name, marker)
}

probabilities <- function(fit, t = NULL, name = NULL, newdata = NULL, covariates = NULL) {
  t <- t %or% default_times(fit, name)
  if (is.null(newdata)) {
    found <- at_times(fit, "probabilities", t, name, covariates = covariates)
  } else {
    subjects <- subjects_of(fit, newdata, covariates)
    found <- at_times(fit, "probabilities", t, name, subjects$curves, covariates = subjects$covariates)
  }
  labels <- vector("list", length(dim(found)))
  labels[[length(labels)]] <- if (is.null(name)) fit$categories else fit$categories[[name]]
  if (!is.null(newdata)) labels[[1]] <- id_labels(about_subjects(fit, "scores", newdata, covariates)[fit$columns$id])
  structure(found, dimnames = labels)
}

log_likelihood <- function(fit, newdata = NULL, covariates = NULL, ...) {
  subjects <- subjects_of(fit, newdata, covariates)
  found <- python("log_likelihood", fit, subjects$curves, covariates = subjects$covariates, ...)
  by_levels(found, length(fit$columns$id))
}

scores <- function(fit, newdata = NULL, covariates = NULL, ..., level = NULL) {
  if (!is_multilevel(fit)) {
    if (!is.null(level)) refuse("Only a multilevel fit has a level.", option = "level")
    return(for_each_subject(fit, "scores", newdata, covariates, ...))
  }
  found <- about_subjects(fit, paste0(level_named(level), ".scores"), newdata, covariates, ...)
  by_levels(found, length(fit$columns$id) - (level == "between"))
}

coef.loeve_fpca <- function(object, ...) scores(object, ...)

coef.loeve_multivariate_fpca <- coef.loeve_fpca

predict.loeve_fpca <- function(object, newdata = NULL, times = NULL, covariates = NULL, ...) {
  for_each_subject(object, "predict", newdata, covariates, times %or% default_times(object), ...)
}

predict.loeve_multivariate_fpca <- function(object, newdata = NULL, times = NULL, covariates = NULL, ...) {
  markers <- about_subjects(object, "predict", newdata, covariates, times %or% lapply(object$domain, even_times), ...)
  n_ids <- length(object$columns$id)
  frames <- lapply(names(markers), function(name) {
    frame <- by_levels(markers[[name]], n_ids)
    value <- n_ids + 2
    cbind(frame[seq_len(value - 1)], marker = factor(name, names(markers)), value = frame[[value]], frame[-(1:value)])
  })
  do.call(rbind, frames)
}

fitted.loeve_fpca <- function(object, newdata = NULL, covariates = NULL, ...) {
  visits <- about_subjects(object, "residuals", newdata, covariates)
  fitted_at(object, visits, newdata %or% kept(object, "data"), newdata, covariates, ...)
}

fitted.loeve_multivariate_fpca <- function(object, newdata = NULL, covariates = NULL, ...) {
  visits <- about_subjects(object, "residuals", newdata, covariates)
  tables <- marker_tables(newdata %or% kept(object, "data"), names(visits), TRUE)
  of_marker <- function(name) fitted_at(object, visits[[name]], tables[[name]], newdata, covariates, name, ...)
  lapply(stats::setNames(nm = names(visits)), of_marker)
}

fitted_at <- function(fit, visits, table, newdata, covariates, ...) {
  ids <- seq_along(fit$columns$id)
  found <- about_subjects(fit, "predict_at", newdata, covariates, visits[ids], visits[[length(ids) + 1]], ...)
  in_order_of(table, found, attr(visits, "rows"), fit$columns)
}

predict_at <- function(fit, id, time, newdata = NULL, covariates = NULL, ...) {
  data <- newdata %or% required(fit, "data")
  if (!is.data.frame(data) && is.list(data) && is.data.frame(data[[1]])) data <- data[[1]]
  if (is.list(data) && !is.list(id) && is.factor(data[[fit$columns$id[1]]])) id <- as.character(id)
  about_subjects(fit, "predict_at", newdata, covariates, id, time, ...)
}

residuals.loeve_fpca <- function(object, newdata = NULL, covariates = NULL, ...) {
  for_each_row(object, "residuals", newdata, covariates, ...)
}

weights.loeve_fpca <- function(object, newdata = NULL, covariates = NULL, ...) {
  for_each_row(object, "weights", newdata, covariates, ...)
}

residuals.loeve_multivariate_fpca <- residuals.loeve_fpca

weights.loeve_multivariate_fpca <- weights.loeve_fpca

set_aside <- function(fit, newdata = NULL, covariates = NULL, ...) {
  about_subjects(fit, "set_aside", newdata, covariates, ...)
}

bootstrap <- function(fit, newdata = NULL, covariates = NULL, sample_weight = NULL, ...) {
  weights <- sample_weight %or% kept(fit, "sample_weight")
  boot <- about_subjects(fit, "bootstrap", newdata, covariates, sample_weight = weights, ...)
  boot$fit_layout <- fit[intersect(names(fit), c("columns", "grid", "is_named", "units", "qualifiers", "formula"))]
  boot
}

simulate.loeve_fpca <- function(object, nsim = 1, seed = NULL, times = NULL, given = NULL, covariates = NULL, ...) {
  times <- times %or% if (is.list(object$domain)) lapply(object$domain, even_times) else default_times(object)
  subjects <- if (is.null(given)) list(covariates = covariates) else subjects_of(object, given, covariates)
  seed <- seed %or% sample.int(2^31 - 1, 1)
  ask(object, "sample", nsim, times, given = subjects[["curves"]], covariates = subjects$covariates, seed = seed, ...)
}

simulate.loeve_multivariate_fpca <- simulate.loeve_fpca
