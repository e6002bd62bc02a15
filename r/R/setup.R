# Finding, installing and starting the Python side.

own_python <- function() {
  program <- if (.Platform$OS.type == "windows") "Scripts/python.exe" else "bin/python"
  file.path(tools::R_user_dir("loeve"), "python", program)
}

install_loeve <- function(source = ".", python = "python3") {
  # R puts the system's libraries first on this path, from which another Python would load the wrong libpython.
  paths <- strsplit(Sys.getenv("LD_LIBRARY_PATH"), ":", fixed = TRUE)[[1]]
  own_paths <- paste(grep("^(/usr)?/lib", paths, value = TRUE, invert = TRUE), collapse = ":")
  setting <- if (length(paths)) paste0("LD_LIBRARY_PATH=", shQuote(own_paths)) else character()
  run <- function(program, ...) {
    if (system2(program, shQuote(c(...)), env = setting) != 0) refuse("The installation failed. See above for why.")
  }
  if (!grepl("://", source, fixed = TRUE)) {
    if (!file.exists(source) || (dir.exists(source) && !dir.exists(file.path(source, "python", "loeve")))) {
      refuse("source must be a clone of loeve's repository, its git URL or a wheel, and ", source, " is not.")
    }
    source <- normalizePath(source)
  }
  chosen <- Sys.getenv("RETICULATE_PYTHON")
  if (!nzchar(chosen)) {
    chosen <- own_python()
    run(python, "-m", "venv", dirname(dirname(chosen)))
  }
  message("Installing into ", chosen, ". Compiling takes a few minutes.")
  run(chosen, "-m", "pip", "install", "--quiet", "--upgrade", source)
  invisible(chosen)
}

loeve_available <- function() {
  tryCatch(is.numeric(minimax_rate(alpha = 2, beta = 2)), error = function(error) FALSE)
}

connect <- function() {
  remedy <- 'Run install_loeve("path/to/loeve") once, with the path of a clone, and restart R.'
  if (!nzchar(Sys.getenv("RETICULATE_PYTHON")) && !reticulate::py_available()) {
    if (!file.exists(own_python())) {
      refuse("loeve's Python side is not set up. ", remedy, " Or set RETICULATE_PYTHON to a Python that has loeve.")
    }
    Sys.setenv(RETICULATE_PYTHON = own_python()) # which outranks any project in the working directory
    on.exit(Sys.unsetenv("RETICULATE_PYTHON"))
  }
  bridge <- tryCatch(reticulate::import("loeve._r.bridge"), error = function(error) {
    refuse("The Python that R uses cannot import loeve. ", remedy, " The cause: ", conditionMessage(error))
  })
  link$version <- as.character(utils::packageVersion("loeve"))
  link$send <- bridge$answer
}

# In the R that rpy2 embeds, these sources are not a package, and Python supplies the link.
embed <- function(send, version, folder) {
  link$send <- function(request) writeBin(send(as_integers(request)), raw())
  link$version <- version
  link$declared <- parseNamespaceFile(basename(folder), dirname(folder))
}

as_integers <- function(bytes) readBin(c(bytes, raw(3)), "integer", (length(bytes) + 3) %/% 4)

to_integers <- function(value) as_integers(pack(value))

from_integers <- function(integers) with_stream_state(unserialize(writeBin(integers, raw())))

attach_embedded <- function() {
  sources <- parent.env(environment())
  if ("loeve" %in% search()) detach("loeve")
  do.call("attach", list(mget(link$declared$exports, sources), name = "loeve", warn.conflicts = FALSE))
  methods <- link$declared$S3methods
  for (row in seq_len(nrow(methods))) {
    registerS3method(methods[row, 1], methods[row, 2], sources[[paste(methods[row, 1:2], collapse = ".")]], sources)
  }
}
