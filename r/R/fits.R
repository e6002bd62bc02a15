# What every fit answers.

print.loeve_fit <- function(x, ...) {
  cat(x$description, "\n", sep = "")
  if (!is.null(x[["unsaved"]])) cat("saveRDS would not keep its state. ", x$unsaved, "\n", sep = "")
  invisible(x)
}

summary.loeve_fit <- function(object, ...) {
  chkDots(...)
  structure(list(description = object$description, table = summary_table(object)), class = "summary.loeve_fit")
}

print.summary.loeve_fit <- function(x, ...) {
  cat(x$description, "\n", sep = "")
  if (!is.null(x$table)) {
    cat("\n")
    print(x$table, digits = 4, row.names = FALSE)
  }
  invisible(x)
}

summary_table <- function(fit) {
  switch(class(fit)[1],
    loeve_pls = data.frame(
      components = seq_len(fit$n_components),
      x_variance_explained = cumsum(fit$x_variance_explained),
      y_variance_explained = cumsum(fit$y_variance_explained)
    ),
    loeve_quadro = data.frame(term = names(coef.loeve_quadro(fit)), coefficient = coef.loeve_quadro(fit)),
    loeve_bootstrap = fit$eigenvalues
  )
}

save_fit <- function(fit, path, ...) invisible(ask(fit, "save", path.expand(path), ...))

load_fit <- function(path) python("load", path.expand(path))
