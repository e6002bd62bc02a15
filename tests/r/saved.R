# R's saved fits. `make_samples` makes them with the release that is loaded, and `answers` is what is asked of them.
patients <- subset(survival::pbcseq, id <= 60, c(id, day, albumin, bili, sex, age))
later <- subset(survival::pbcseq, id > 60 & id <= 90, c(id, day, albumin, bili, sex, age))
flowers <- droplevels(subset(iris, Species != "setosa"))

make_samples <- function(...) {
  block <- function(stream) update(stream, patients, "id", "day", "albumin")
  inputs <- MakeFPCAInputs(patients$id, patients$day, patients$albumin)
  list(
    fpca = fpca(patients, "id", "day", "albumin", covariates = ~ sex + scale(age), ...),
    without_data = fpca(patients, "id", "day", "albumin", keep_data = FALSE),
    factor_ids = fpca(ChickWeight, "Chick", "Time", "weight", covariates = unique(ChickWeight[3:4]), ...),
    grid = fpca(unname(as.matrix(flowers[1:4])), time = c(1, 2, 4, 8), ...),
    rkhs = fpca_rkhs(patients, "id", "day", "albumin", ...),
    markers = multivariate_fpca(patients, "id", "day", c("albumin", "bili"), ...),
    bootstrap = bootstrap(fpca(patients, "id", "day", "albumin"), n_resamples = 10),
    regression = functional_regression(patients, "age", "id", "day", "albumin", covariates = ~sex, ...),
    pls = pls(mpg ~ wt + hp + factor(cyl), mtcars, ...),
    quadro = quadro(Species ~ ., flowers, ...),
    banded = banded_covariance(flowers[1:4]),
    robust = robust_covariance(flowers[1:4]),
    local = local_linear(cars$speed, cars$dist, ...),
    online_local = update(OnlineLocalLinear(c(4, 25), n_candidates = 2), cars$speed, cars$dist),
    online = block(OnlineFPCA(c(0, 5200), n_candidates = 1)),
    sketch = block(FPCASketch(c(0, 5200))),
    fdapace = FPCA(inputs$Ly, inputs$Lt, list(lean = FALSE))
  )
}

# For t intervals, whose ends 0.2.0 computed to only six digits.
with_sd <- function(frame) c(frame[[2]], frame$sd)

answers <- function(fits) {
  times <- c(0, 1000)
  with(fits, list(
    fpca = c(predict(fpca, times = times)$upper, predict(fpca, later, times)$upper),
    without_data = predict(without_data, later, times)$upper,
    factor_ids = scores(factor_ids)$pc1,
    grid = predict(grid, times = 3)$upper,
    rkhs = scores(rkhs)$pc1,
    markers = predict(markers, times = times)$upper,
    bootstrap = with_sd(mean(bootstrap, times)),
    regression = c(with_sd(predict(regression)), residuals(regression)),
    pls = c(predict(pls, mtcars)$fit, residuals(pls)),
    quadro = predict(quadro)$decision,
    banded = solve(banded, 1:4),
    robust = robust$covariance,
    local = c(predict(local, 10)$value, residuals(local)),
    online_local = estimate(online_local, 10)$upper,
    online = mean_interval(online, times)$upper,
    sketch = covariance(fit(sketch), times),
    fdapace = fitted(fdapace, ciOptns = list(alpha = 0.05))$cvgUpper[1:3, ]
  ))
}
