# Tries to read rows back from what saveRDS and save_fit write.
patients <- data.frame(
  id = paste("Patient Id", visits$id), name = paste("Patient Name", visits$id), day = c(0, 400, runif(358, 0, 400)),
  y = visits$y, z = visits$z, outcome = visits$outcome, age = rnorm(60, 50)[visits$id],
  row.names = paste("Patient Row", 1:360)
)

# The data are a local variable too, which a formula or a closure would carry along.
make_fits <- function(...) {
  data <- patients
  block <- function(stream) update(stream, data, "id", "day", "y")
  grid <- matrix(data$y, 60, byrow = TRUE, dimnames = list(unique(data$id), NULL))
  suppressWarnings(list(
    fpca = fpca(data, "id", "day", "y", covariates = ~ scale(age), ...),
    by_table = fpca(data, "id", "day", "y", covariates = unique(data[c("id", "age")]), ...),
    grid = fpca(grid, ...),
    rkhs = fpca_rkhs(data, "id", "day", "y", mean = function(t) t / 400, ...),
    pace = fpca_local_linear(data, "id", "day", "y", ...),
    markers = multivariate_fpca(data, "id", "day", c("y", "z"), ...),
    regression = functional_regression(data, "outcome", "id", "day", "y", covariates = ~age, ...),
    pls = pls(outcome ~ y + poly(z, 2), data, ...),
    pls_of_table = pls(data[c("y", "z")], data$outcome, groups = data$id, ...),
    quadro = quadro(outcome > 0.5 ~ y + z, data, ...),
    local = local_linear(data$day, data$y, ...),
    online_local = update(OnlineLocalLinear(c(0, 400), ...), data$day, data$y),
    online = block(OnlineFPCA(c(0, 400), ...)),
    sketch = block(FPCASketch(c(0, 400), ...))
  ))
}

has_text <- function(bytes, text) length(grepRaw(text, bytes, fixed = TRUE)) > 0

has_numbers <- function(bytes, numbers) {
  any(vapply(numbers, function(number) has_text(bytes, writeBin(number, raw())), TRUE))
}

as_saved <- function(fit) serialize(fit, NULL, xdr = FALSE)

reread <- function(fit) unserialize(as_saved(fit))

test_that("no saved fit holds an id, a name, a time or a value", {
  fits <- make_fits()
  inputs <- MakeFPCAInputs(patients$id, patients$day, patients$y)
  fits$fdapace <- suppressMessages(FPCA(inputs$Ly, inputs$Lt))
  fits$bootstrap <- bootstrap(fits$fpca, n_resamples = 10)
  fits$of_stream <- suppressWarnings(fit(fits$sketch))
  fits$banded <- banded_covariance(patients[c("y", "z", "age")])
  fits$robust <- robust_covariance(patients[c("y", "z", "age")])
  secrets <- unlist(patients[c(3, 100, 360), c("day", "y", "z", "outcome", "age")])
  for (name in names(fits)) {
    bytes <- as_saved(fits[[name]])
    expect_false(has_text(bytes, "Patient") || has_numbers(bytes, secrets), label = name)
  }
  # What a stream's list holds is the file that Python's own tests try to read.
  for (stream in fits[c("online_local", "online", "sketch")]) {
    save_fit(stream, path <- tempfile())
    expect_true(identical(stream$state, readBin(path, "raw", file.size(path))))
  }
})

test_that("a fit that is asked to keep its data keeps only the columns that it used", {
  fits <- make_fits(keep_data = TRUE)
  for (name in setdiff(names(fits), c("online_local", "online", "sketch"))) {
    bytes <- as_saved(fits[[name]])
    expect_true(has_numbers(bytes, patients$y[3]), label = name)
    expect_false(has_text(bytes, "Patient Name") || has_text(bytes, "Patient Row"), label = name)
  }
  expect_named(reread(fits$fpca)$data, c("id", "day", "y", "age"))
  expect_identical(scores(reread(fits$fpca)), scores(fits$fpca))
  expect_identical(fit(reread(fits$sketch))$eigenvalues, fit(fits$sketch)$eigenvalues)
})

test_that("a fit needs newdata only once it has been read from a file", {
  expect_error(scores(reread(clean)), "does not hold its data")
  expect_identical(scores(reread(clean), visits), scores(clean))
  grDevices::pdf(NULL)
  expect_identical(plot(clean, c("mean", "subjects", "scores")), clean)
  expect_s3_class(plot(reread(clean)), "loeve_fpca")
  grDevices::dev.off()
})

test_that("changing a data.table in place does not reach the fit", {
  table <- data.table::as.data.table(visits)
  model <- fit_to(table)
  data.table::set(table, 1:360, "y", 0)
  expect_identical(scores(model), scores(clean))
})

test_that("too small a stream is saved only when that is asked for", {
  small <- update(FPCASketch(c(0, 400)), visits[1:60, ], "id", "day", "y")
  expect_output(print(small), "saveRDS would not keep its state")
  expect_error(update(reread(small), visits[61:360, ]), "saved without its state")
  expect_error(save_fit(small, path <- tempfile()), "save_fit(stream, path, exact = TRUE)", fixed = TRUE)
  save_fit(small, path, exact = TRUE)
  expect_equal(fit(update(load_fit(path), visits[61:360, ], "id", "day", "y"))$n_subjects, 60)
  expect_error(update(small, visits[1:60, ]), "in the stream already")
})
