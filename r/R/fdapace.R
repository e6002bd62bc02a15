# A way in for scripts that were written for fdapace.

fdapace_options <- list(
  userBwMu = NULL, userBwCov = NULL, kernel = c("gauss", "epan"), methodBwMu = c("Default", "CV"),
  methodBwCov = c("Default", "CV"), dataType = c("Sparse", "Dense", "DenseWithMV"), nRegGrid = NULL,
  methodSelectK = NULL, FVEthreshold = NULL, maxK = NULL, lean = c(TRUE, FALSE), plot = c(TRUE, FALSE),
  verbose = c(TRUE, FALSE), error = TRUE, methodXi = "CE", methodRho = "vanilla", methodMuCovEst = "smooth",
  useBinnedData = "OFF", useBinnedCov = FALSE, usergrid = FALSE, shrink = FALSE, fitEigenValues = FALSE,
  useBW1SE = FALSE
)

FPCA <- function(Ly, Lt, optns = list()) {
  given <- honour(optns, fdapace_options)
  curves <- list_curves(Ly, Lt)
  times <- sort(unique(end_to_end(Lt, "Lt")))
  optns <- utils::modifyList(fdapace_defaults(given, Lt, times), given)
  smooths <- any(c("userBwMu", "userBwCov", "kernel", "methodBwMu", "methodBwCov") %in% names(given))
  fit <- if (smooths) {
    smooth_as_fdapace(curves, optns, times)
  } else {
    python("fpca", curves, family = "gaussian", variance_explained = 1)
  }
  message("loeve's FPCA() used ", fit$method, if (!smooths) ", its default estimator, and not fdapace's smoothing", ".")

  fit <- python("keep", fit, min(fit$n_components, optns$maxK))
  cumFVE <- cumsum(fit$variance_explained)
  chosen <- select_k(fit, cumFVE, optns$methodSelectK, optns$FVEthreshold, curves, length(Ly))
  fit <- python("keep", fit, chosen$K)
  grid <- even_times(fit$domain, optns$nRegGrid)
  mu <- mean(fit, grid, scale = "latent")
  phi <- eigenfunctions(fit, grid)
  signs <- ifelse(colSums(phi * mu) < 0, -1, 1)
  found <- ask(fit, "scores", curves)
  covariances <- attr(found, "covariance")
  result <- structure(class = "loeve_FPCA", list(
    sigma2 = fit$noise_variance, lambda = fit$eigenvalues, phi = signed(phi, signs), xiEst = signed(found[-1], signs),
    xiVar = lapply(seq_along(Ly), function(i) matrix(covariances[i, , ], chosen$K) * outer(signs, signs)),
    workGrid = grid, mu = mu, smoothedCov = raw_covariance(fit, grid),
    fittedCov = covariance(fit, grid), optns = optns, bwMu = fit$details$mean_bandwidth,
    bwCov = fit$details$covariance_bandwidth, cumFVE = cumFVE, FVE = cumFVE[chosen$K], selectK = chosen$K,
    criterionValue = chosen$criterion, fit = fit, signs = signs
  ))
  data <- list(obsGrid = times, inputData = if (!optns$lean) list(Ly = Ly, Lt = Lt))
  result <- keeping(result, data, if (isFALSE(given[["lean"]])) TRUE else "session")
  if (optns$plot) plot(result)
  result
}

# Scripts read `inputData` and `obsGrid` as if they were in the list.
`$.loeve_FPCA` <- function(x, name) kept(x, name) %or% .subset2(x, name, exact = FALSE)

`[[.loeve_FPCA` <- function(x, i, ...) .subset2(x, i, ...) %or% if (is.character(i) && length(i) == 1) kept(x, i)

list_curves <- function(Ly, Lt) {
  if (!is.list(Ly) || !is.list(Lt) || !identical(unname(lengths(Ly)), unname(lengths(Lt)))) {
    refuse("Ly and Lt must be lists with a vector for each subject, whose lengths agree.")
  }
  made("frame", long_table(Ly, Lt), id = "id", time = "t", value = "y")
}

long_table <- function(Ly, Lt) {
  Ly[lengths(Ly) == 0] <- Lt[lengths(Lt) == 0] <- NA # so that a subject without visits keeps its place
  data.frame(id = rep(seq_along(Ly), lengths(Ly)), t = end_to_end(Lt, "Lt"), y = end_to_end(Ly, "Ly"))
}

# unlist would drop each vector's class. All take the unit of the first that has one.
end_to_end <- function(vectors, name) {
  classed <- vapply(vectors, is.object, TRUE)
  if (any(classed)) {
    unit <- units_of(list(first = vectors[classed][[1]]))$first
    vectors[classed] <- lapply(vectors[classed], as_feature, unit, name)
    if (any(vapply(vectors, is.factor, TRUE))) refuse(name, " must hold numbers, not factors.")
  }
  unlist(vectors, use.names = FALSE)
}

fdapace_defaults <- function(given, Lt, times) {
  is_dense <- length(times) >= 8 && sum(lengths(Lt)) == length(times) * length(Lt)
  dataType <- given[["dataType"]] %or% if (is_dense) "Dense" else "Sparse"
  list(
    dataType = dataType, nRegGrid = if (dataType == "Sparse") 51 else length(times), methodSelectK = "FVE",
    FVEthreshold = 0.99, maxK = max(min(20, length(Lt) - 2), 1), lean = FALSE, plot = FALSE
  )
}

smooth_as_fdapace <- function(curves, optns, times) {
  width <- function(given, method, share) given %or% if (identical(method, "CV")) "cv" else share * diff(range(times))
  python("fpca_local_linear", curves,
    mean_bandwidth = width(optns[["userBwMu"]], optns[["methodBwMu"]], 0.05),
    covariance_bandwidth = width(optns[["userBwCov"]], optns[["methodBwCov"]], 0.1),
    kernel = if (identical(optns[["kernel"]], "epan")) "epanechnikov" else "gaussian",
    n_grid = min(optns$nRegGrid, 501), weights = "observation", variance_explained = 1
  )
}

signed <- function(columns, signs) unname(sweep(as.matrix(columns), 2, signs, "*"))

select_k <- function(fit, cumFVE, criterion, threshold, curves, n) {
  if (is.numeric(criterion)) {
    if (length(criterion) != 1 || !criterion %in% seq_along(cumFVE)) {
      refuse("The number of components must be from 1 to ", length(cumFVE), ", which is all that the fit has.")
    }
    return(list(K = as.integer(criterion), criterion = NULL))
  }
  honour(list(methodSelectK = criterion), list(methodSelectK = c("FVE", "AIC", "BIC")))
  if (criterion == "FVE") {
    if (!isTRUE(threshold > 0 && threshold <= 1)) refuse("FVEthreshold must be above 0 and at most 1.")
    K <- min(which(cumFVE >= threshold - 1e-12), length(cumFVE))
    return(list(K = K, criterion = cumFVE[K]))
  }
  values <- python("deviances", fit, curves) + (if (criterion == "AIC") 2 else log(n)) * seq_len(fit$n_components)
  K <- which(c(diff(values) > 0, TRUE))[1]
  list(K = K, criterion = values[K])
}

SelectK <- function(fpcaObj, criterion = "FVE", FVEthreshold = 0.95, Ly = NULL, Lt = NULL) {
  Ly <- Ly %or% fpcaObj$inputData$Ly
  Lt <- Lt %or% fpcaObj$inputData$Lt
  if (is.null(Ly) && criterion %in% c("AIC", "BIC")) refuse("This fit does not hold its data. Pass Ly and Lt.")
  select_k(fpcaObj$fit, fpcaObj$cumFVE, criterion, FVEthreshold, list_curves(Ly, Lt), length(Ly))
}

leading <- function(object, K) seq_len(select_k(NULL, object$lambda, K %or% object$selectK)$K)

fitted.loeve_FPCA <- function(object, K = NULL, derOptns = list(p = 0), ciOptns = list(), ...) {
  honour(list(...), list())
  order <- honour(derOptns, list(p = 0:2, method = "FPC"))[["p"]] %or% 0
  coverage <- honour(ciOptns, list(alpha = NULL, cvgMethod = c("band", "interval")))
  used <- leading(object, K)
  grid <- object$workGrid
  phi <- signed(eigenfunctions(object$fit, grid, derivative = order), object$signs)[, used, drop = FALSE]
  mu <- mean(object$fit, grid, derivative = order, scale = "latent")
  fitted <- t(mu + tcrossprod(phi, object$xiEst[, used, drop = FALSE]))
  if (is.null(coverage[["alpha"]])) return(fitted)

  data <- object$inputData %or% refuse("Bands need the data. Fit with lean = FALSE to keep them.")
  band <- ask(object$fit, "predict", list_curves(data$Ly, data$Lt), grid,
    level = 1 - coverage$alpha, simultaneous = !identical(coverage[["cvgMethod"]], "interval"), derivative = order,
    n_components = length(used), scale = "latent"
  )
  by_subject <- function(column) matrix(column, nrow(fitted), byrow = TRUE)
  list(workGrid = grid, fitted = fitted, cvgUpper = by_subject(band$upper), cvgLower = by_subject(band$lower))
}

predict.loeve_FPCA <- function(object, newLy, newLt, sigma2 = NULL, K = NULL, xiMethod = "CE", ...) {
  honour(list(sigma2 = sigma2, xiMethod = xiMethod, ...), list(xiMethod = "CE"))
  used <- leading(object, K)
  scores <- signed(ask(object$fit, "scores", list_curves(newLy, newLt))[-1], object$signs)[, used, drop = FALSE]
  curves <- t(object$mu + tcrossprod(object$phi[, used, drop = FALSE], scores))
  list(scores = scores, predCurves = curves, predGrid = object$workGrid)
}

print.loeve_FPCA <- function(x, ...) {
  print(x$fit)
  invisible(x)
}

summary.loeve_FPCA <- function(object, ...) summary(object$fit)

plot.loeve_FPCA <- function(x, ...) {
  shown <- x$fit
  data <- x$inputData
  shown$signs <- x$signs
  if (!is.null(data)) shown$data <- long_table(data$Ly, data$Lt)
  plot(shown, ...)
  invisible(x)
}

CreatePathPlot <- function(fpcaObj, subset = seq_len(nrow(fpcaObj$xiEst)), K = NULL, inputData = fpcaObj$inputData,
                           showObs = !is.null(inputData), obsOnly = FALSE, showMean = FALSE,
                           derOptns = list(p = 0), ...) {
  subjects <- seq_len(nrow(fpcaObj$xiEst))[subset]
  order <- derOptns[["p"]] %or% 0
  drawing <- list(x = fpcaObj$workGrid, y = t(stats::fitted(fpcaObj, K, derOptns)[subjects, , drop = FALSE]))
  padded <- function(lists) sapply(lists[subjects], `length<-`, max(lengths(lists[subjects]), 2))
  visits <- if ((showObs || obsOnly) && order == 0) list(x = padded(inputData$Lt), y = padded(inputData$Ly))
  if (obsOnly) drawing <- visits %or% refuse("obsOnly needs the data, and no derivative.")
  ylim <- range(drawing$y, visits$y, na.rm = TRUE)
  style <- list(type = "l", lty = 1, col = colours, xlab = "s", ylab = "", pch = 16, ylim = ylim)
  style <- utils::modifyList(style, list(...))
  do.call(graphics::matplot, c(drawing, style))
  if (!is.null(visits)) graphics::matpoints(visits$x, visits$y, col = style$col, pch = style$pch)
  grid <- fpcaObj$workGrid
  if (showMean) graphics::lines(grid, mean(fpcaObj$fit, grid, derivative = order, scale = "latent"), lwd = 3)
  invisible(NULL)
}
