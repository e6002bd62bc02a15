# Each estimator's numbers, as test_routes.py takes them from Python. The data are in the working directory.
read <- function(name, ncol) matrix(readBin(name, "double", 1e6), ncol = ncol, byrow = TRUE)
visits <- stats::setNames(as.data.frame(read("visits", 6)), c("id", "time", "value", "other", "age", "outcome"))
x <- read("x", 5)
y <- c(read("y", 1))
t <- c(0.2, 0.7)
upper <- function(model) predict(model, visits, t)$upper
late <- visits[visits$id >= 30, ]
early <- visits[visits$id < 30, ]
adjusted <- fpca(visits, covariates = "age")
series <- pls(x, y, dependence = ARIMA(0.5))
inputs <- MakeFPCAInputs(visits$id, visits$time, visits$value)
cases <- list(
  fpca = upper(fpca(visits)),
  robust = weights(fpca(visits, robust = TRUE))$weight,
  covariates = c(upper(adjusted), effect(adjusted, "age", t)$lower, test(adjusted, "age")$p_value),
  grid = scores(fpca(x, time = 1:5))$pc1,
  bootstrap = mean(bootstrap(fpca(visits), n_resamples = 10), t)$upper,
  rkhs = upper(fpca_rkhs(visits, mean = function(t) 2 * t)),
  pace = upper(fpca_local_linear(visits, mean_bandwidth = 0.3, kernel = "gaussian")),
  markers = upper(multivariate_fpca(visits, value = c("value", "other"))),
  online = upper(fit(update(update(OnlineFPCA(0:1), early), late))),
  sketch = upper(fit(merge(update(FPCASketch(0:1), early), update(FPCASketch(0:1), late)))),
  regression = predict(functional_regression(visits, "outcome", covariates = "age"))$upper,
  bound = minimax_lower_bound(100, 2, 2, 4, 0.5),
  local = local_linear(x[, 1], y, t)$sd,
  online_local = estimate(update(OnlineLocalLinear(c(-9, 9)), x[, 1], y), t)$upper,
  pls = c(predict(pls(y ~ x))$fit, forecast(series, x[1:2, ])$fit),
  banded = solve(banded_covariance(x), x[1, ]),
  robust_covariance = robust_covariance(x)$covariance,
  quadro = predict(quadro(x, y > 0))$decision,
  fdapace = suppressMessages(FPCA(inputs$Ly, inputs$Lt, list(methodSelectK = 2)))$lambda
)
for (name in names(cases)) writeBin(as.double(cases[[name]]), paste0(name, ".out"))
