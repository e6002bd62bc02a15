inputs <- MakeFPCAInputs(ChickWeight$Chick, ChickWeight$Time, ChickWeight$weight)
quietly <- function(...) suppressMessages(FPCA(inputs$Ly, inputs$Lt, list(...)))
result <- quietly()

test_that("the result has fdapace's shapes, signs and order of subjects", {
  expect_message(FPCA(inputs$Ly, inputs$Lt), "default estimator")
  K <- result$selectK
  expect_equal(result$workGrid, seq(0, 21, length.out = 51))
  expect_equal(
    lapply(result[c("phi", "xiEst", "smoothedCov", "fittedCov")], dim),
    list(phi = c(51, K), xiEst = c(50, K), smoothedCov = c(51, 51), fittedCov = c(51, 51))
  )
  expect_equal(lapply(result$xiVar, dim), rep(list(c(K, K)), 50))
  expect_true(all(colSums(result$phi * result$mu) >= 0))
  expect_equal(K, which(result$cumFVE >= 0.99)[1])
  # The chicks first appear in the order 1 to 50, which is neither their levels' nor their names' order.
  expect_identical(vapply(inputs$Lid, as.character, ""), as.character(1:50))
  last <- ChickWeight[ChickWeight$Time == 21, ]
  expect_gt(cor(fitted(result)[as.integer(as.character(last$Chick)), 51], last$weight), 0.99)
  expect_equal(which.max(vapply(result$xiVar, `[`, 0, 1)), 18)
  expect_equal(dim(quietly(methodSelectK = 1)$xiVar[[1]]), c(1, 1))
})

test_that("fitted and predict behave as in fdapace", {
  expect_equal(fitted(result), t(result$mu + result$phi %*% t(result$xiEst)))
  fine <- quietly(nRegGrid = 2101)
  expect_equal(fitted(fine, 2, list(p = 1))[3, 1001], diff(fitted(fine, 2)[3, c(1000, 1002)]) / 0.02, tolerance = 1e-4)
  band <- fitted(result, ciOptns = list(alpha = 0.05))
  interval <- fitted(result, ciOptns = list(alpha = 0.05, cvgMethod = "interval"))
  expect_equal((band$cvgLower + band$cvgUpper) / 2, band$fitted)
  expect_true(all(band$cvgUpper > interval$cvgUpper))
  found <- predict(result, inputs$Ly[c(7, 2)], inputs$Lt[c(7, 2)], K = 1)
  expect_equal(found$scores, result$xiEst[c(7, 2), 1, drop = FALSE])
  expect_equal(found$predCurves, fitted(result, 1)[c(7, 2), ])
  expect_equal(predict(result, list(numeric()), list(numeric()))$predCurves[1, ], result$mu)
})

test_that("SelectK's criteria are the textbook's", {
  expect_equal(SelectK(result, FVEthreshold = 0.5), list(K = 1, criterion = result$cumFVE[1]))
  found <- SelectK(result, "BIC")
  deviance <- sum(mapply(function(y, t) {
    phi <- eigenfunctions(result$fit, t)[, 1:found$K, drop = FALSE]
    variance <- phi %*% (result$lambda[1:found$K] * t(phi)) + diag(noise_variance_at(result$fit, t))
    residual <- y - mean(result$fit, t)
    determinant(variance)$modulus + sum(residual * solve(variance, residual))
  }, inputs$Ly, inputs$Lt))
  expect_equal(found$criterion, deviance + log(50) * found$K)
})

test_that("a kernel asks for fdapace's smoothing, and an option that is not honoured is an error", {
  expect_equal(unlist(quietly(kernel = "gauss")[c("bwMu", "bwCov")]), c(bwMu = 1.05, bwCov = 2.1))
  expect_error(quietly(userSigma2 = 1), "userSigma2")
  expect_error(quietly(error = FALSE), "error only as TRUE")
  expect_error(quietly(kernel = "rect"), "kernel")
  expect_error(quietly(methodSelectK = 40), "from 1 to")
  expect_error(fitted(result, derOptns = list(p = 1, bw = 2)), "bw")
  expect_error(predict(result, inputs$Ly, inputs$Lt, xiMethod = "IN"), "xiMethod")
})

test_that("the helpers make lists and plots", {
  made <- MakeFPCAInputs(c("b", "a", "b", "b", NA), c(2, 1, 1, 2, 1), 1:5, TRUE, TRUE, TRUE)
  expect_equal(made, list(Lid = list("b", "a"), Ly = list(c(3, 2.5), 2), Lt = list(1:2, 1)))
  expect_equal(MakeFPCAInputs(tVec = 1:2, yVec = diag(2))$Ly, list(c(1, 0), c(0, 1)))
  sparse <- Sparsify(outer(1:9, 1:20), 1:20, 5)
  expect_equal(sparse$Ly, Map(`*`, 1:9, sparse$Lt))
  expect_equal(lengths(sparse$Lt), rep(5, 9))
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_silent(plot(result))
  expect_silent(CreatePathPlot(result, 18, showMean = TRUE, main = "A chick", pch = 4))
  expect_silent(CreatePathPlot(result, derOptns = list(p = 1)))
  expect_silent(CreatePathPlot(result, 1:3, obsOnly = TRUE))
})
