# Plots in base graphics.

colours <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
diverging <- grDevices::hcl.colors(51, "Blue-Red 3")

# Draws each of the functions in a panel of its own.
panels <- function(drawings) {
  if (length(drawings) > 1) {
    old <- graphics::par(mfrow = rev(grDevices::n2mfrow(length(drawings))), mar = c(4, 4, 2, 1))
    on.exit(graphics::par(old))
  }
  for (draw in drawings) draw()
}

frame_for <- function(x, y, xlab, ylab, main = "", ...) {
  plot(range(x), range(y, finite = TRUE), type = "n", xlab = xlab, ylab = ylab, main = main, bty = "l", ...)
}

# `bands` is a list of data frames with the columns time, value, lower and upper, in that order.
draw_bands <- function(bands, labels = NULL, main = "", ylab = names(bands[[1]])[2], around = NULL, ...) {
  frame_for(bands[[1]][[1]], c(unlist(lapply(bands, `[`, 3:4)), around), names(bands[[1]])[1], ylab, main, ...)
  for (k in seq_along(bands)) {
    band <- bands[[k]]
    shade <- grDevices::adjustcolor(rep_len(colours, k)[k], 0.2)
    graphics::polygon(c(band[[1]], rev(band[[1]])), c(band[[3]], rev(band[[4]])), col = shade, border = NA)
    graphics::lines(band[[1]], band[[2]], col = rep_len(colours, k)[k], lwd = 2)
  }
  if (length(labels) > 1) graphics::legend("topleft", as.character(labels), col = colours, lwd = 2, bty = "n")
}

draw_components <- function(fit, name = NULL, shares = fit$variance_explained) {
  t <- default_times(fit, name)
  values <- signed(eigenfunctions(fit, t, name), fit[["signs"]] %or% 1)
  labels <- utils::head(sprintf("pc%d (%.0f%%)", seq_len(ncol(values)), 100 * shares), 4)
  bands <- lapply(seq_along(labels), function(k) stats::setNames(data.frame(t, values[, rep(k, 3)]), fit$columns$time))
  draw_bands(bands, labels, name %or% "Components", "eigenfunction", 0)
  graphics::abline(h = 0, col = "grey")
}

draw_scree <- function(fit) {
  shares <- 100 * utils::head(fit$variance_explained, 10)
  graphics::barplot(shares, names.arg = seq_along(shares), col = colours[1], border = NA, main = "Variance explained",
    xlab = "component", ylab = "% of the variance"
  )
}

# Several id columns become one label.
with_one_id <- function(frame, fit) {
  ids <- seq_along(fit$columns$id)
  data.frame(id = id_labels(frame[ids]), frame[-ids], check.names = FALSE)
}

visits_of <- function(fit) {
  if (is.null(kept(fit, "data"))) return(NULL)
  stats::setNames(with_one_id(python("visits", subjects_of(fit)$curves), fit), c("id", "t", "y"))
}

draw_mean <- function(fit) {
  t <- default_times(fit)
  visits <- visits_of(fit)
  frame_for(t, c(mean(fit, t), visits$y), fit$columns$time, fit$columns$value, "Mean")
  if (!is.null(visits) && isTRUE(fit[["family"]] %in% c("binomial", "ordinal"))) {
    # Lines between a few categories show nothing, so these are means in bins of time.
    bins <- findInterval(as.double(visits$t), stats::quantile(as.double(visits$t), 1:24 / 25), left.open = TRUE)
    graphics::points(tapply(as.double(visits$t), bins, mean), tapply(visits$y, bins, mean), pch = 16, col = colours[1])
    visits <- NULL
  }
  for (own in utils::head(if (!is.null(visits)) split(visits, visits$id, drop = TRUE), 200)) {
    graphics::lines(own$t, own$y, col = grDevices::adjustcolor(colours[1], 0.25))
  }
  graphics::lines(t, mean(fit, t), lwd = 3)
}

draw_covariance <- function(fit) {
  t <- default_times(fit)
  surface <- covariance(fit, t)
  frame_for(t, t, fit$columns$time, fit$columns$time, "Covariance")
  graphics::image(as.double(t), as.double(t), surface, zlim = max(abs(surface)) * c(-1, 1), col = diverging, add = TRUE)
  graphics::contour(as.double(t), as.double(t), surface, nlevels = 6, add = TRUE)
}

draw_categories <- function(fit) {
  t <- default_times(fit)
  shares <- probabilities(fit, t)
  tops <- cbind(0, t(apply(shares, 1, cumsum)))
  shades <- rev(grDevices::hcl.colors(ncol(shares) + 2, "Blues"))[1 + seq_len(ncol(shares))]
  frame_for(t, 0:1, fit$columns$time, "share of subjects", "Categories")
  for (k in seq_along(shades)) {
    graphics::polygon(c(t, rev(t)), c(tops[, k], rev(tops[, k + 1])), col = shades[k], border = NA)
  }
  graphics::legend("topright", rev(colnames(shares)), fill = rev(shades), bg = "white")
}

draw_scores <- function(fit) {
  found <- scores(fit)[-seq_along(fit$columns$id)]
  if (ncol(found) == 1) return(graphics::hist(found[[1]], main = "Scores", xlab = "pc1", col = colours[1]))
  plot(found[1:2], pch = 16, col = grDevices::adjustcolor(colours[1], 0.6), main = "Scores", bty = "l")
}

draw_residuals <- function(fit) {
  found <- with_one_id(about_subjects(fit, "residuals", NULL, NULL), fit)[2:3]
  found[[1]] <- visits_of(fit)$t
  plot(found, pch = 16, col = grDevices::adjustcolor(colours[1], 0.4), main = "Residuals", bty = "l")
  graphics::abline(h = c(-1.96, 0, 1.96), lty = c(2, 1, 2), col = "grey40")
}

draw_subjects <- function(fit, ids) {
  predicted <- with_one_id(stats::predict(fit), fit)
  predicted[[2]] <- default_times(fit)
  ids <- if (is.null(ids)) utils::head(unique(predicted[[1]]), 3) else id_labels(if (is.list(ids)) ids else list(ids))
  if (!all(ids %in% predicted[[1]])) refuse("The data have no subject '", setdiff(ids, predicted[[1]])[1], "'.")
  visits <- visits_of(fit)
  visits <- visits[visits$id %in% ids, ]
  draw_bands(lapply(ids, function(id) predicted[predicted[[1]] %in% id, -1]), ids, around = visits$y)
  graphics::points(visits$t, visits$y, pch = 16, col = rep_len(colours, length(ids))[match(visits$id, ids)])
}

draw_around_zero <- function(band, main = "") {
  draw_bands(list(band), main = main, around = 0)
  graphics::abline(h = 0, col = "grey")
}

# With a link, it is a ratio.
draw_effect <- function(fit, term, marker = NULL) {
  band <- effect(fit, term, marker = marker)
  family <- if (is.null(marker)) fit[["family"]] else fit[["family"]][[marker]]
  ratio <- c(binomial = "odds ratio", ordinal = "odds ratio", poisson = "rate ratio", lognormal = "ratio")[family]
  if (!isTRUE(!is.na(ratio))) return(draw_around_zero(band, marker %or% ""))
  band[2:4] <- exp(band[2:4])
  draw_bands(list(band), main = marker %or% "", ylab = paste(ratio, "for", term), around = 1, log = "y")
  graphics::abline(h = 1, col = "grey")
}

draw_centiles <- function(fit) {
  t <- default_times(fit)
  lines <- centiles(fit, t)
  visits <- visits_of(fit)
  frame_for(t, c(lines, visits$y), fit$columns$time, fit$columns$value, "Centiles")
  if (!is.null(visits)) graphics::points(visits$t, visits$y, pch = 20, col = grDevices::adjustcolor(colours[1], 0.25))
  for (name in colnames(lines)) graphics::lines(t, lines[, name], lwd = if (name == "50%") 2 else 1)
  graphics::text(t[length(t)], lines[length(t), ], colnames(lines), adj = 0, cex = 0.6, xpd = NA)
}

draw_tuning <- function(fit) {
  found <- python("tuning", fit)
  part <- function(name) unlist(lapply(found$traces, `[[`, name))
  plot(part("x"), part("y"), type = "n", log = if (found$is_logarithmic) "x" else "", xlab = found$x_label,
    ylab = found$y_label, main = "Tuning", bty = "l"
  )
  for (k in seq_along(found$traces)) {
    graphics::lines(found$traces[[k]][c("x", "y")], type = "o", pch = 20, col = colours[k])
  }
  graphics::abline(v = part("chosen"), lty = 2, col = colours)
  if (length(found$traces) > 1) graphics::legend("topleft", part("label"), col = colours, lwd = 1, bty = "n")
}

# `drawings` are the plots that a fit has, by name, each one panel or a list of them.
plot_some <- function(fit, drawings, which) {
  which <- match.arg(which, c(names(drawings), "tuning"), several.ok = TRUE)
  chosen <- unlist(c(drawings, tuning = draw_tuning)[which]) %or% refuse("The fit has no ", toString(which), ".")
  panels(lapply(chosen, function(draw) function() draw(fit)))
  invisible(fit)
}

plot.loeve_fpca <- function(x, which = c("mean", "components", "variance", "covariance"), ids = NULL, ...) {
  chkDots(...)
  plot_some(x, which = which, list(
    mean = draw_mean, components = draw_components, variance = draw_scree, covariance = draw_covariance,
    scores = draw_scores, residuals = draw_residuals, subjects = function(fit) draw_subjects(fit, ids),
    effects = lapply(x[["effects"]], function(term) function(fit) draw_effect(fit, term)),
    categories = draw_categories, centiles = draw_centiles
  ))
}

plot.loeve_multivariate_fpca <- function(x, which = c("variance", "components"), ...) {
  chkDots(...)
  for_markers <- function(draw) lapply(x$names, function(name) function(fit) draw(fit, name))
  of_term <- function(term) for_markers(function(fit, name) draw_effect(fit, term, name))
  plot_some(x, which = which, list(
    variance = draw_scree, components = for_markers(draw_components), scores = draw_scores,
    effects = lapply(x[["effects"]], of_term)
  ))
}

plot.loeve_bootstrap <- function(x, ...) {
  chkDots(...)
  of_marker <- function(name) {
    functions <- eigenfunctions(x, name = name)
    functions <- utils::head(split(functions[-1], functions$component), 4)
    list(
      function() draw_bands(list(mean(x, name = name)), main = "Mean"),
      function() draw_bands(functions, paste0("pc", seq_along(functions)), "Components")
    )
  }
  panels(unlist(lapply(if (isTRUE(x[["is_joint"]])) x$columns$value else list(NULL), of_marker)))
  invisible(x)
}

plot.loeve_online_fpca <- function(x, ...) plot(fit(x), ...)

plot.loeve_fpca_sketch <- plot.loeve_online_fpca

plot.loeve_functional_regression <- function(x, which = "slope", ...) {
  chkDots(...)
  draw <- function(name) function(fit) draw_around_zero(slope_band(fit, name = name), name %or% "")
  plot_some(x, list(slope = lapply(x$fpca[["names"]] %or% list(NULL), draw)), which)
}

plot.loeve_pls <- function(x, which = c("tuning", "coefficients"), ...) {
  chkDots(...)
  by_feature <- function(values, ylab) {
    graphics::matplot(values, type = "l", lty = 1, col = colours, xlab = "feature", ylab = ylab, bty = "l")
  }
  first_two <- function(values) values[, seq_len(min(ncol(values), 2)), drop = FALSE]
  plot_some(x, which = which, list(
    coefficients = function(fit) by_feature(fit$coef, "coefficient"),
    loadings = function(fit) by_feature(first_two(fit$x_loadings), "loading"),
    scores = function(fit) {
      plot(first_two(transform(fit)), pch = 16, col = colours[1], xlab = "component 1", ylab = "component 2", bty = "l")
    }
  ))
}

plot.loeve_quadro <- function(x, which = "terms", ...) {
  chkDots(...)
  terms <- function(fit) graphics::dotchart(rev(utils::head(stats::coef(fit), 20)), pch = 16, xlab = "coefficient")
  plot_some(x, list(terms = terms), which)
}

plot.loeve_banded_covariance <- function(x, which = "band", ...) {
  chkDots(...)
  plot_some(x, which = which, list(band = function(fit) {
    lags <- seq_len(nrow(fit$band)) - 1
    means <- rowSums(fit$band) / (ncol(fit$band) - lags)
    plot(lags, means, type = "h", xlab = "lag", ylab = "mean covariance", bty = "l")
  }))
}

plot.loeve_robust_covariance <- function(x, ...) {
  chkDots(...)
  features <- seq_along(x$mean)
  graphics::image(features, features, x$correlation, zlim = c(-1.001, 1.001), col = diverging, main = "Correlation")
  invisible(x)
}

draw_smooth <- function(found, x = NULL, y = NULL) {
  if (is.null(found[["at"]])) refuse("Only a fit in one dimension can be plotted.")
  found <- found[order(found$at), ]
  lower <- found[["lower"]] %or% (found$value - 1.96 * found$sd)
  upper <- found[["upper"]] %or% (found$value + 1.96 * found$sd)
  draw_bands(list(data.frame(x = found$at, y = found$value, lower, upper)), around = y)
  if (!is.null(x)) graphics::points(x, y, pch = 20, col = grDevices::adjustcolor("black", 0.3))
}

plot.loeve_local_linear <- function(x, which = "fit", ...) {
  chkDots(...)
  plot_some(x, list(fit = function(fit) draw_smooth(stats::predict(fit), kept(fit, "x"), kept(fit, "y"))), which)
}

plot.loeve_online_local_linear <- function(x, ...) {
  chkDots(...)
  draw_smooth(estimate(x))
  invisible(x)
}
