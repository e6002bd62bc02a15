joint <- multivariate_fpca(visits, "id", "day", c("y", "z"), covariates = ~arm)

test_that("several markers take covariates, as a formula, names or a table", {
  for (covariates in list("arm", unique(visits[c("id", "arm")]))) {
    expect_equal(multivariate_fpca(visits, "id", "day", c("y", "z"), covariates)$eigenvalues, joint$eigenvalues)
  }
  expect_identical(multivariate_fpca(visits[1:5], "id", "day", covariates = ~arm)$names, joint$names)
  found <- effect(joint, "arm", 200, "z")
  expect_true(found$lower < 0.5 && 0.5 < found$upper)
  expect_equal(test(joint, "arm")$p_value, 2 * min(test(joint, "arm", "y")$p_value, test(joint, "arm", "z")$p_value))
  expect_equal(predict(joint, visits[1:6, ], 9)$value, subset(predict(joint, times = 9), id == 1)$value)
})

test_that("they answer what one marker does", {
  rows <- c("id", "day")
  for (found in list(fitted(joint), residuals(joint), weights(joint))) expect_identical(found$z[rows], visits[rows])
  expect_gt(cor(fitted(joint)$z$z, visits$z), 0.9)
  expect_equal(lapply(simulate(joint, 3, times = 1:2), dim), list(y = 3:2, z = 3:2))
  expect_equal(mean(boot <- bootstrap(joint, n_resamples = 10), 9, "z")$z, mean(joint, 9, "z"))
  expect_equal(noise_variance_at(joint, 9, "y"), joint$noise_variance$y)
  expect_error(mean(joint, 9), "Name one of the markers: y, z")
  grDevices::pdf(NULL)
  expect_identical(plot(joint, c("effects", "scores")), joint)
  expect_identical(plot(boot), boot)
  grDevices::dev.off()
})

test_that("a lone visit's log-likelihood is dnorm's", {
  sd <- sqrt(covariance(clean, 9) + noise_variance_at(clean, 9))
  found <- log_likelihood(clean, data.frame(id = "new", day = 9, y = 1))
  expect_equal(found, data.frame(id = "new", log_likelihood = dnorm(1, mean(clean, 9), c(sd), log = TRUE)))
  expect_identical(log_likelihood(joint)$id, 1:60)
})
