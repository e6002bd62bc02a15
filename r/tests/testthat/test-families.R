visits$event <- visits$y + rlogis(360) > 0.5
visits$weeks <- rep(1:3, 120)
visits$count <- rpois(360, visits$weeks * exp(visits$y / 2))
visits$grade <- cut(visits$y + rlogis(360), c(-Inf, -1, 1, Inf), c("low", "mid", "high"), ordered_result = TRUE)

test_that("a column's type and its options choose the family", {
  events <- fpca(visits, "id", "day", "event", covariates = ~arm)
  expect_identical(events$family, "binomial")
  expect_true(all(predict(events)$upper < 1))
  expect_output(print(summary(events)), "odds ratio")
  expect_identical(fpca(visits, "id", "day", "event", family = "gaussian")$family, "gaussian")
  counts <- fpca(visits, "id", "day", "count", exposure = "weeks")
  expect_identical(counts$family, "poisson")
  expect_equal(mean(mean(counts)), sum(visits$count) / sum(visits$weeks), tolerance = 0.2)
  expect_equal(mean(fitted(counts)$count * visits$weeks), mean(visits$count), tolerance = 0.1)
  expect_error(predict(counts, visits[c("id", "day", "count")]), "weeks")
  expect_error(fpca(visits, "id", "day", "count", family = "binomial"), "holds only 0 and 1")
})

test_that("a limit, a flag and text are the same censoring", {
  low <- transform(visits, flag = y <= -1, y = pmax(y, -1))
  expected <- fit_to(visits, below = -1)$eigenvalues
  expect_equal(fit_to(low, below = "flag")$eigenvalues, expected)
  expect_equal(fit_to(transform(low, y = ifelse(flag, "<-1", y)))$eigenvalues, expected, tolerance = 1e-6)
})

test_that("an ordered factor has probabilities for its levels", {
  grades <- fpca(visits, "id", "day", "grade")
  expect_equal(colMeans(probabilities(grades)), c(table(visits$grade)) / 360, tolerance = 0.1)
  labels <- dimnames(probabilities(grades, 9, newdata = visits[1:12, ]))
  expect_identical(labels[-2], list(c("1", "2"), levels(visits$grade)))
  grDevices::pdf(NULL)
  expect_identical(plot(grades, c("mean", "categories", "subjects")), grades)
  grDevices::dev.off()
})

test_that("each marker has its own family and options", {
  joint <- multivariate_fpca(visits, "id", "day", c("event", "count", "z"), exposure = list(count = "weeks"))
  expect_identical(unlist(joint$family), c(event = "binomial", count = "poisson", z = "gaussian"))
})

test_that("a logical outcome is fitted by logistic regression", {
  model <- functional_regression(transform(visits, high = outcome > 0.5), "high", "id", "day", "y")
  expect_identical(model$family, "binomial")
  expect_lt(test(model)$p_value, 1e-4)
  expect_lt(mean(abs(residuals(model))), 0.2)
})
