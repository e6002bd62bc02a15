skip_if(!isNamespaceLoaded("loeve"), "these are for the installed package")

in_new_process <- function(code, ...) {
  suppressWarnings(system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(code)), TRUE, TRUE, env = c(...)))
}

test_that("a fit survives saveRDS into a new process", {
  path <- tempfile()
  saveRDS(fit_to(visits, keep_data = TRUE), path)
  in_new_process("library(loeve); p <- Sys.getenv('FIT'); saveRDS(predict(readRDS(p)), p)", paste0("FIT=", path))
  expect_identical(readRDS(path), predict(clean))
})

test_that("without a Python the error says what to run", {
  said <- in_new_process("loeve::fpca(cars)", "RETICULATE_PYTHON=", paste0("R_USER_DATA_DIR=", tempfile()))
  expect_match(said[1], "Run install_loeve")
})

test_that("fits finish inside mclapply", {
  skip_on_os("windows")
  found <- parallel::mclapply(1:2, function(i) fit_to(visits, n_threads = 2)$eigenvalues, mc.cores = 2)
  expect_identical(found, list(clean$eigenvalues, clean$eigenvalues))
})
