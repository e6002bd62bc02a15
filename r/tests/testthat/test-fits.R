flowers <- subset(iris, Species != "setosa")
block <- function(stream, rows = TRUE) update(stream, visits[rows, ], id = "id", time = "day", value = "y")
fits <- list(
  clean, fpca_rkhs(visits, "id", "day", "y"), fpca_local_linear(visits, "id", "day", "y"),
  multivariate_fpca(visits, "id", "day", c("y", "z")), bootstrap(clean, n_resamples = 10),
  functional_regression(visits, "outcome", "id", "day", "y", covariates = ~arm),
  functional_regression(visits, "outcome", "id", "day", c("y", "z")),
  pls(mpg ~ ., mtcars), pls(cbind(mpg, hp) ~ ., mtcars), quadro(Species ~ ., flowers),
  banded_covariance(matrix(rnorm(500), 50)), robust_covariance(mtcars), local_linear(cars$speed, cars$dist),
  update(OnlineLocalLinear(c(0, 30)), cars$speed, cars$dist), block(OnlineFPCA(c(0, 400))), block(FPCASketch(c(0, 400)))
)

test_that("every fit prints, has a summary and plots", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (found in fits) {
    expect_output(print(found), ".")
    expect_output(print(summary(found)), ".")
    expect_silent(plot(found))
  }
  expect_silent(plot(clean, c("scores", "residuals", "subjects", "tuning")))
  expect_silent(plot(fit_to(transform(visits, day = as.Date("2024-01-01") + day), covariates = "arm"), "effects"))
  expect_silent(plot(fit_to(transform(visits, day = as.Date("2024-01-01") + day), keep_data = FALSE)))
  expect_silent(plot(fits[[8]], c("scores", "loadings")))
})

test_that("predictions are data frames, and residuals agree with them", {
  for (found in fits[c(1:4, 6:10, 13:14)]) expect_s3_class(predict(found), "data.frame")
  expect_equal(nrow(predict(fits[[16]], visits[1:6, ])), 51)
  expect_equal(levels(predict(fits[[4]], visits[c("id", "day", "y")], 5)$marker), c("y", "z"))
  expect_equal(unname(residuals(fits[[6]])), unique(visits$outcome) - predict(fits[[6]])$outcome)
  expect_named(coef(fits[[6]]), c("intercept", "arm[drug]"))
  expect_equal(unname(residuals(fits[[8]])), mtcars$mpg - predict(fits[[8]])$fit)
  expect_named(predict(fits[[9]]), c("mpg", "hp"))
  expect_identical(levels(predict(fits[[10]])$class), c("versicolor", "virginica"))
  expect_gt(mean(as.character(predict(fits[[10]])$class) == flowers$Species), 0.9)
  expect_lt(sd(residuals(fits[[13]])), sd(cars$dist) * 0.7)
  expect_equal(solve(fits[[11]], multiply(fits[[11]], 1:10)), 1:10)
})

test_that("formulas treat factors and NA as lm does", {
  data <- transform(mtcars, cyl = factor(cyl, c(2, 4, 6, 8)), wt = replace(wt, 2, NA), batch = 1:32 %/% 2)
  found <- pls(mpg ~ cyl + log(wt), data = data, n_components = 3)
  expected <- lm(mpg ~ cyl + log(wt), data)
  expect_equal(coef(found), coef(expected))
  expect_equal(predict(found, data[1:3, ])$fit, unname(predict(expected, data[1:3, ])))
  grouped <- pls(mpg ~ wt + hp, data, groups = "batch")
  expect_equal(grouped$rmsecv, pls(mpg ~ wt + hp, data[-2, ], groups = data$batch[-2])$rmsecv)
  series <- pls(mpg ~ wt + hp, data, dependence = ARIMA(0.5))
  expect_equal(series$coef, pls(mpg ~ wt + hp, data[-2, ], dependence = series$dependence, time = (1:32)[-2])$coef)
})

test_that("updating a stream leaves the old one", {
  first <- block(FPCASketch(c(0, 400)), visits$id <= 30)
  both <- update(first, visits[visits$id > 30, ])
  expect_equal(c(fit(first)$n_subjects, fit(both)$n_subjects), c(30, 60))
  expect_equal(fit(merge(first, block(FPCASketch(c(0, 400)), visits$id > 30)))$eigenvalues, fit(both)$eigenvalues)
})

test_that("a fit without its data holds none, even through its formula", {
  found <- local({
    secret <- visits
    fpca(secret, "id", "day", "y", covariates = ~arm, keep_data = FALSE)
  })
  expect_length(grepRaw(writeBin(visits$y[1], raw()), serialize(found, NULL, xdr = FALSE), fixed = TRUE), 0)
  expect_error(predict(found), "Pass newdata")
  path <- tempfile()
  save_fit(found, path)
  expect_equal(predict(load_fit(path), visits), predict(found, visits))
})

test_that("a covariate's formula keeps its training constants", {
  data <- transform(visits, age = id %% 17)
  for (formula in c(~ scale(age), ~ poly(age, 2))) {
    found <- fit_to(data, covariates = formula)
    expect_equal(predict(found, data[1:6, ], 9), predict(found, times = 9)[1, ])
  }
  expect_error(fpca(y ~ day | id, data = visits), "Name the columns")
})

test_that("fitted values are near the data, whatever the ids and times", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (day in list(.difftime(visits$day, "days"), format(as.Date("2024-01-01") + visits$day))) {
    found <- fit_to(data.frame(id = factor(visits$id), day, visits[c("y", "arm")]), covariates = "arm")
    expect_lt(sd(fitted(found)$y - visits$y), 0.2)
    expect_equal(predict_at(found, 1, day[1])$y, fitted(found)$y[1])
    expect_silent(plot(found, c("mean", "subjects", "effects")))
  }
})

test_that("rows that are set aside are counted on the fit, and listed with their rows", {
  chicks <- replace(ChickWeight, "weight", list(replace(ChickWeight$weight, c(5, 50, 90, 200), -99)))
  expect_warning(model <- fpca(chicks, "Chick", "Time", "weight"), "robust=FALSE")
  expect_equal(model$screening$rows, c(0, 0, 4, 0, 0, 0))
  expect_setequal(set_aside(model)$row, c(5, 50, 90, 200))
  expect_equal(nrow(set_aside(model, ChickWeight)), 0)
})
