# The numbers that a paper reports: averages and contrasts, adjusted means, reference ranges, and any other's interval.

average_effect <- function(fit, name, start = NULL, end = NULL, marker = NULL, ...) {
  arguments <- c(list(fit, "average_effect", name, start = start, end = end, ...), marker = marker)
  as.data.frame(do.call(ask, arguments))
}

mean_band <- function(fit, t = NULL, name = NULL, covariates = NULL, ...) {
  at_times(fit, "mean_band", t, name, covariates = covariates, ...)
}

centiles <- function(fit, t = NULL, q = c(3, 10, 25, 50, 75, 90, 97), name = NULL, covariates = NULL) {
  even <- default_times(fit, name)
  found <- do.call(ask, c(list(fit, "centiles", t %or% even, q), name, list(covariates = covariates)))
  if (length(dim(found)) == 3 && dim(found)[1] == 1) dim(found) <- dim(found)[-1]
  labels <- vector("list", length(dim(found)))
  labels[[length(labels)]] <- paste0(q * if (any(q >= 1)) 1 else 100, "%")
  structure(found, dimnames = labels)
}

z_scores <- function(fit, newdata = NULL, covariates = NULL) for_each_row(fit, "z_scores", newdata, covariates)

bootstrap_apply <- function(boot, f, ...) {
  layout <- boot[["fit_layout"]] %or% list()
  results <- lapply(python("refits", boot), function(fit) f(with_layout(fit, layout), ...))
  if (!all(vapply(results, is.numeric, TRUE)) || length(unique(lengths(results))) > 1) {
    refuse("f must give as many numbers for every refit.", option = "f")
  }
  python("interval", boot, unname(do.call(rbind, lapply(results, as.double))))
}
