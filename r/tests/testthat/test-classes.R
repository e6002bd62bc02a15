test_that("ids of every class come back as given, and join to the data", {
  subjects <- sample(60)
  big <- bit64::as.integer64("9007199254740993") + subjects
  for (ids in list(
    subjects, subjects / 8, 1e12 + subjects, sprintf("%04d", subjects), big, big - min(big),
    factor(subjects, 70:1), ordered(subjects), iconv(paste0("M\u00fcller", subjects), "UTF-8", "latin1"),
    as.Date("2024-01-01") + subjects, as.POSIXct("2024-01-02", tz = "Europe/Paris") + 43200 * subjects,
    as.difftime(subjects, units = "hours"), hms::hms(subjects), data.table::as.IDate("2024-01-01") + subjects
  )) {
    data <- visits
    data$id <- ids[visits$id]
    found <- scores(fit_to(data))
    places <- match(as.character(ids), as.character(found$id))
    expect_identical(found$id[places], ids)
    expect_equal(found$pc1[places], scores(clean)$pc1)
    expect_equal(nrow(merge(found, data, by = "id")), 360)
  }
})

test_that("several columns name a subject", {
  data <- transform(visits, site = factor(c("b", "a")[1 + id %% 2], c("b", "a")), number = (id + 1L) %/% 2L)
  model <- fpca(data, c("site", "number"), "day", "y", covariates = ~arm)
  both <- merge(scores(model), unique(data[c("site", "number", "id")]))
  expect_equal(both$pc1[order(both$id)], scores(fit_to(visits, covariates = ~arm))$pc1)
  expect_identical(fitted(model)$site, data$site)
})

test_that("text that is not valid is refused, with its row", {
  data <- transform(visits, id = replace(as.character(id), 7:12, "M\xfcller"))
  error <- expect_error(fit_to(data), "in row 7, which is not valid text", class = "loeve_error")
  expect_equal(error[c("row", "column")], list(row = 7, column = "id"))
  unused <- cbind(visits, stats::setNames(data["id"], "Gr\xf6\xdfe"))
  expect_equal(fit_to(unused)$eigenvalues, clean$eigenvalues)
})

with_column <- function(name, column) replace(visits, name, list(column))

test_that("SPSS's missing codes are missing", {
  expected <- fit_to(with_column("y", replace(visits$y, 3:9, NA)))
  coded <- replace(visits$y, 3:9, 9)
  for (y in list(haven::labelled_spss(coded, na_values = 9), haven::labelled_spss(coded, na_range = c(8, Inf)))) {
    expect_equal(fit_to(with_column("y", y))[c("n_dropped", "eigenvalues")], expected[c("n_dropped", "eigenvalues")])
  }
})

test_that("labelled codes must be called groups or numbers", {
  data <- with_column("site", haven::labelled(1 + visits$id %% 3, c(north = 1, south = 2, west = 3)))
  for (covariates in list(~site, "site", data[c("id", "site")])) {
    expect_error(fit_to(data, covariates = covariates), "'site' holds labelled codes")
  }
  expect_length(fit_to(data, covariates = ~ factor(site))$effects, 2)
  expect_length(fit_to(data, covariates = ~ as.numeric(site))$effects, 1)
  expect_error(fpca(visits, c("arm", "id"), "day", "y", covariates = ~arm), "'arm' is an id column")
})

test_that("a known class is converted, and another refused", {
  withr::local_envvar(TZ = "UTC") # or lubridate asks the system
  seconds <- 86400 * visits$day
  for (day in list(lubridate::seconds_to_period(seconds), lubridate::dseconds(seconds), hms::hms(seconds))) {
    expect_equal(fit_to(with_column("day", day))$eigenvalues, clean$eigenvalues)
  }
  scaled <- fit_to(with_column("y", scale(visits$y)))
  expect_equal(scaled$eigenvalues * var(visits$y), clean$eigenvalues, tolerance = 1e-6)
  expect_error(fit_to(with_column("y", structure(visits$y, class = "odd"))), "'y' has the class odd")
  expect_equal(fit_to(with_column("z", structure(visits$z, class = "odd")))$eigenvalues, clean$eigenvalues)
})

test_that("new data are converted to the units of the fit", {
  in_kg <- with_column("y", units::set_units(visits$y, "kg"))
  model <- fit_to(in_kg)
  expect_equal(scores(model, with_column("y", units::set_units(in_kg$y, "g"))), scores(clean))
  expect_error(scores(model, with_column("y", units::set_units(visits$y, "m"))), "is in m, but the fit is in kg")

  in_days <- with_column("age", as.difftime(visits$id, units = "days"))
  model <- fit_to(in_days, covariates = ~age)
  expect_equal(scores(model, with_column("age", as.difftime(24 * visits$id, units = "hours"))), scores(model))
})

test_that("a 64-bit feature is its number", {
  big <- transform(mtcars, hp = bit64::as.integer64(hp))
  expected <- coef(pls(mpg ~ wt + hp, mtcars, n_components = 2))
  expect_equal(coef(pls(mpg ~ wt + hp, big, n_components = 2)), expected)
  expect_equal(coef(pls(big[c("wt", "hp")], big$mpg, n_components = 2)), expected)
})

test_that("a matrix's names are its times if they are numbers", {
  ages <- c(1, 1.5, 2, 5, 10, 18)
  heights <- outer(rnorm(30, 1, 0.05), 70 + 6 * ages) + rnorm(180)
  expected <- mean(fpca(heights, time = ages), 6)
  for (names in list(ages, make.names(ages))) expect_equal(mean(fpca(`colnames<-`(heights, names)), 6), expected)
  expect_equal(fpca(`colnames<-`(heights, letters[1:6]))$domain, c(1, 6))
  expect_error(fpca(`colnames<-`(heights, c("sex", ages[-1]))), "'sex' is no time")
})

test_that("written dates are read, and come back as they were written", {
  data <- with_column("day", format(as.Date("2024-01-01") + visits$day, "%d/%m/%Y"))
  model <- fit_to(data)
  expect_equal(model$eigenvalues, clean$eigenvalues)
  expect_identical(residuals(model)$day, data$day)
})
