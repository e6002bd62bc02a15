test_that("PLS honours the number of components wherever it takes one", {
  three <- pls(mpg ~ ., mtcars, n_components = 3)
  two <- pls(mpg ~ ., mtcars, n_components = 2)
  for (method in list(coef, fitted, residuals, transform, predict)) {
    expect_equal(method(three, n_components = 2), method(two))
    expect_error(method(three, ncomp = 2), "no argument 'ncomp'", class = "loeve_error")
  }
})

test_that("what is not honoured is refused", {
  expect_error(pls(mpg ~ ., 2, data = mtcars), "options by name")
  expect_error(pls(mpg ~ wt + offset(qsec), mtcars), "no offset")
  expect_error(fit_to(visits, covariates = ~ arm + offset(id)), "no offset")
  expect_error(pls(mpg ~ 0 + wt, mtcars), "always have an intercept")
  expect_error(pls(factor(cyl) ~ wt + hp, mtcars), "is a factor")
  expect_error(pls(mtcars[c("wt", "hp")], factor(mtcars$cyl)), "is a factor")
  for (model in list(quadro(am ~ wt + hp, mtcars), pls(mpg ~ wt, mtcars), clean, local_linear(cars$speed, cars$dist))) {
    expect_identical(expect_error(predict(model, type = "prob"), "no argument 'type'")$option, "type")
  }
})

test_that("fitted values and residuals are in the data's order", {
  shuffled <- with(list(rows = sample(360)), replace(visits[rows, ], "y", list(replace(visits$y[rows], 2, NA))))
  model <- fit_to(shuffled)
  for (found in list(fitted(model), residuals(model), weights(model))) {
    expect_identical(found[c("id", "day")], shuffled[-2, c("id", "day")])
  }
  expect_gt(cor(fitted(model)$y, shuffled$y[-2]), 0.95)
  expect_gt(cor(fitted(fpca(ChickWeight, "Chick", "Time", "weight"))$weight, ChickWeight$weight), 0.99)

  regression <- functional_regression(shuffled, "outcome", "id", "day", "y")
  first <- shuffled[!duplicated(shuffled$id), ]
  expect_equal(fitted(regression) + residuals(regression), stats::setNames(first$outcome, first$id))
})

test_that("a user's text is never rewritten", {
  levels <- c("True", "None", "position 2", "row 0")
  model <- fit_to(transform(visits, arm = factor(levels[1 + id %% 4], levels)), covariates = ~arm)
  printed <- paste(utils::capture.output(summary(model)), collapse = "\n")
  for (level in levels[-1]) expect_match(printed, paste0("arm[", level, "]"), fixed = TRUE)
})

test_that("a condition has its row, column and option", {
  error <- expect_error(fit_to(transform(visits, y = replace(y, 4, Inf))), class = "loeve_error")
  expect_equal(error[c("row", "column")], list(row = 4, column = "y"))
  expect_identical(expect_warning(fit_to(transform(visits, y = replace(y, 1, 500))))$option, "robust")
})
