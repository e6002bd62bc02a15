test_that("NA of every type is dropped and counted", {
  for (absent in list(NA, NA_integer_, NA_real_, NaN)) {
    found <- fit_to(rbind(visits[c("id", "day", "y")], data.frame(id = 1:2, day = c(5L, absent), y = c(absent, 1))))
    expect_equal(c(found$n_dropped, found$eigenvalues), c(2, clean$eigenvalues), tolerance = 1e-12)
  }
  counts <- transform(visits, y = replace(as.integer(round(100 * y)), 7, NA))
  expect_equal(fit_to(counts)$eigenvalues, fit_to(transform(counts, y = as.double(y)))$eigenvalues)
  expect_equal(fit_to(transform(visits, y = replace(y > 0, 7, NA)))$n_dropped, 1)
  for (ids in list(visits$id, as.double(visits$id), as.character(visits$id), factor(visits$id))) {
    expect_error(fit_to(transform(visits, id = replace(ids, 3, NA))), "is missing in row 3, which has data")
  }
  named_na <- transform(visits, id = replace(as.character(id), id == 1, "NA"))
  expect_warning(expect_equal(fit_to(named_na)$n_subjects, 60), "has the text 'NA'")
})

test_that("ids come back as they were given", {
  ids <- factor(paste0("\u00e9", visits$id), paste0("\u00e9", 70:1))
  data <- visits
  data$id <- ids
  found <- scores(fit_to(tibble::as_tibble(data)))
  expect_identical(found$id, factor(paste0("\u00e9", 60:1), levels(ids)))
  expect_equal(found$pc1, rev(scores(clean)$pc1))
  expect_equal(attr(found, "covariance")[, 1, 1], rev(attr(scores(clean), "covariance")[, 1, 1]))
  expect_identical(scores(clean)$id, 1:60)
  expect_identical(predict_at(fit_to(data), ids[c(1, 60, 1)], 1:3)$id, ids[c(1, 60, 1)])
})

test_that("dates, timestamps and durations go in and come out", {
  starts <- list(as.Date("2024-02-01"), as.POSIXct("2024-02-01 09:30", tz = "Asia/Tokyo"), .difftime(0, "days"))
  for (start in starts) {
    shifted <- function(days) start + as.difftime(days, units = "days")
    data <- rbind(visits, visits[1, ])
    data$day <- shifted(replace(data$day, 361, NA))
    found <- fit_to(data)
    expect_equal(found$domain, shifted(c(0, 400)))
    predicted <- predict(found, times = shifted(c(10, 300)))
    expect_equal(predicted$day[1:2], shifted(c(10, 300)))
    expect_equal(predicted$upper, predict(clean, times = c(10, 300))$upper)
    expect_equal(nrow(predict(found, data[1, ])), 51)
    expect_error(mean(found, 3), "must be")
  }
})

test_that("one component, one time, one subject and one row keep their shapes", {
  one <- fit_to(visits, n_components = 1)
  expect_equal(dim(eigenfunctions(one, 5)), c(1, 1))
  expect_equal(dim(covariance(one, 5)), c(1, 1))
  expect_equal(dim(attr(scores(one, visits[1, ]), "covariance")), c(1, 1, 1))
  expect_named(predict(one, visits[1, ], 5), c("id", "day", "y", "lower", "upper", "sd"))
  expect_equal(dim(simulate(one, 1, times = 5)), c(1, 1))
  grid <- fpca(matrix(cumsum(rnorm(200)), 20), time = 1:10 / 2)
  expect_identical(predict(grid, matrix(c(1, rep(NA, 9)), 1), 2)$id, 1L)
  single <- pls(mpg ~ wt, mtcars, n_components = 1)
  expect_equal(coef(single), coef(lm(mpg ~ wt, mtcars)))
  expect_equal(dim(transform(single, mtcars[1, ])), c(1, 1))
})

test_that("a factor's first level in use is its baseline", {
  found <- fit_to(visits, covariates = "arm")
  expect_identical(found$effects, "arm[drug]")
  expect_equal(diff(mean(found, 9, covariates = list(arm = c("placebo", "drug")))), effect(found, "arm", 9)[[2]])
  expect_equal(fit_to(visits, covariates = unique(visits[c("id", "arm")]))$eigenvalues, found$eigenvalues)
  expect_equal(predict(found, visits[1:6, ], 9), predict(found, times = 9)[1, ])
  expect_error(predict(found, transform(visits, arm = "unused")), "level 'unused'")
})

test_that("a name is never run as code", {
  hostile <- stats::setNames(visits[1:4], c("id", "day", 'stop("ran") `', "y"))
  expect_length(fit_to(hostile, covariates = names(hostile)[3])$effects, 1)
})

test_that("warnings and errors are R's, and count from 1", {
  expect_warning(fit_to(transform(visits, y = replace(y, 1, 500))), "subject 1 has 500 at 0.*robust=FALSE",
    class = "loeve_warning"
  )
  expect_error(fit_to(transform(visits, y = replace(y, 1, Inf))), "has Inf in row 1, which", class = "loeve_error")
  expect_error(fit_to(transform(visits, y = replace(as.character(y), 2, "row 7 True"))), "'row 7 True' in row 2,")
  expect_error(fpca(visits, "id", "Day", "y"), "Did you mean 'day'")
  expect_error(fit_to(visits, n_component = 2), "no argument 'n_component'")
  expect_error(fit_to(visits, n_components = 1.5), "whole number")
  expect_error(fit_to(visits, robust = NA), "TRUE or FALSE")
  expect_error(fit_to(visits, domain = sum), "not a function")
  expect_error(banded_covariance(cbind(1:5, 2)), "Column 2 of X is constant")
  expect_error(pls(cbind(1:9, c(NA, 2:9)), 1:9), "'x2' of X is missing in row 1.")
})
