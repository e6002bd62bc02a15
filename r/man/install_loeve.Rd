\name{install_loeve}
\alias{install_loeve}
\alias{loeve_available}
\title{Set up the Python side}
\description{
loeve computes in a Python package, which these install and find.
}
\usage{
install_loeve(source = ".", python = "python3")
loeve_available()
}
\arguments{
\item{source}{The path of a clone of loeve's repository, its URL as \code{"git+https://..."}, or a wheel. Building
needs a C++17 compiler.}
\item{python}{Python 3.11 or later, from which to make a virtual environment.}
}
\details{
If the environment variable \env{RETICULATE_PYTHON} is set, loeve is installed in that Python and runs from it.
Otherwise it gets an environment of its own under \code{tools::R_user_dir("loeve")}.

Errors and warnings from Python arrive as conditions of the classes \code{loeve_error} and \code{loeve_warning}.
}
\value{
The path of the Python that now has loeve; and whether loeve can be used.
}
\examples{
loeve_available()
\dontrun{install_loeve("path/to/loeve")}
}
