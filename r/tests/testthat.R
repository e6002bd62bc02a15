library(loeve)

if (loeve_available() || nzchar(Sys.getenv("CI"))) testthat::test_check("loeve")
