by_arm <- fit_to(visits, covariates = ~arm)

test_that("averages, contrasts and adjusted means agree with each other", {
  times <- seq(100, 300, length.out = 401)
  found <- average_effect(by_arm, "arm", 100, 300)
  expect_equal(found$value, mean(effect(by_arm, "arm", times)[[2]]), tolerance = 1e-3)
  expect_equal(average_effect(by_arm, "arm", 100, 300, against = "drug")$value, -found$value)
  expect_true(all(effect(by_arm, "arm", times)$p_value < 1))
  drug <- list(arm = "drug")
  expect_equal(mean_band(by_arm, 9, covariates = drug)$y, mean(by_arm, 9, covariates = drug))
  one <- visits[visits$id == 1, ]
  expect_equal(predict(by_arm, one[c("id", "day", "y")], 9, list(arm = "drug"))$y, predict(by_arm, one, 9)$y)
})

test_that("centiles and z scores are each other's inverses", {
  high <- centiles(clean, 9, c(3, 97))
  expect_identical(colnames(high), c("3%", "97%"))
  expect_equal(z_scores(clean, data.frame(id = 1, day = 9, y = c(high)))$z, qnorm(c(0.03, 0.97)))
  grDevices::pdf(NULL)
  expect_identical(plot(clean, "centiles"), clean)
  grDevices::dev.off()
})

test_that("draws and the bootstrap give any number its interval", {
  draws <- simulate(clean, 2000, 1, times = c(9, 300), given = visits[visits$id == 1, ])
  expect_equal(apply(draws[1, , ], 2, sd), predict(clean, visits[visits$id == 1, ], c(9, 300))$sd, tolerance = 0.06)
  boot <- bootstrap(clean, n_resamples = 10)
  expect_equal(bootstrap_apply(boot, mean, c(9, 300))$sd, mean(boot, c(9, 300))$sd)
})

test_that("covariates may change, subjects may have weights, and time may wrap around", {
  dosed <- transform(visits, dose = sin(day), w = 1 + id %% 3)
  dosed$y <- dosed$y + 2 * dosed$dose
  fit <- fit_to(dosed, covariates = ~ dose + arm, sample_weight = "w")
  expect_equal(average_effect(fit, "dose")$value, 2, tolerance = 0.05)
  expect_s3_class(bootstrap(fit, n_resamples = 10), "loeve_bootstrap")
  dated <- transform(visits, day = as.Date("2020-01-01") + day)
  weekly <- fit_to(dated, period = as.difftime(1, units = "weeks"))
  expect_equal(mean(weekly, dated$day[1] + 70), mean(weekly, dated$day[1]))
})

test_that("several curves of a subject come as a frame or a matrix", {
  days <- expand.grid(hour = 0:11, day = 1:4, person = 1:30)
  days$arm <- days$person %% 2
  days$y <- rnorm(30)[days$person] + rnorm(120)[4 * days$person + days$day - 4] * days$hour / 6 + rnorm(1440, sd = 0.3)
  fit <- multilevel_fpca(days, "person", "day", "hour", "y")
  first <- days[days$hour == 0, ]
  wide <- multilevel_fpca(matrix(days$y, ncol = 12, byrow = TRUE), first$person, first$day, 0:11)
  expect_equal(wide$between$eigenvalues, fit$between$eigenvalues)
  expect_gt(icc(fit, 0), 0.9)
  expect_equal(icc(fit, 9), c(covariance(fit, 9, names = "between") / (covariance(fit, 9, names = "between") +
    covariance(fit, 9, names = "within"))))
  expect_identical(scores(fit, level = "between")$person, 1:30)
  expect_identical(nrow(scores(wide, level = "within")), 120L)
  expect_named(predict(fit, times = 3, of = "new"), c("person", "hour", "y", "lower", "upper", "sd"))
  expect_equal(predict(unserialize(serialize(fit, NULL)), days, 3), predict(fit, times = 3))
  expect_error(fitted(fit), "use predict")
  expect_error(bootstrap(fit), "has no bootstrap")
  expect_error(fpca(days, "person", "hour", "y", curve = "day"), "multilevel_fpca")
  adjusted <- multilevel_fpca(days, "person", "day", "hour", "y", ~arm)
  expect_gt(test(adjusted, "arm")$p_value, 0.001)
  grDevices::pdf(NULL)
  expect_identical(plot(adjusted, c("mean", "icc", "between", "within", "effects")), adjusted)
  grDevices::dev.off()
})
