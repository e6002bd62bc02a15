\name{save_fit}
\alias{save_fit}
\alias{load_fit}
\title{Save and share fits}
\description{
Every fit is an ordinary list, which \code{saveRDS} keeps. \code{save_fit} writes the file that Python's
\code{loeve.load} reads. By default, neither file holds a row of the data.
}
\usage{
save_fit(fit, path, ...)
load_fit(path)
}
\arguments{
\item{fit}{A fit or a stream.}
\item{path}{A file's name.}
\item{...}{For a stream, \code{exact = TRUE} saves its whole state, which must be guarded like the data.}
}
\details{
The option \code{keep_data} of each fitting function says where the columns that the fit used are kept.
\describe{
\item{\code{"session"}}{Beside the fit, in the R process that made it and in that one's forks. A fit that was read from
a file, or sent from another process, needs \code{newdata}.}
\item{\code{TRUE}}{In the fit, and so in what \code{saveRDS} writes.}
\item{\code{FALSE}}{Nowhere.}
}
A saved sketch holds only averages over five subjects or more, and needs 50 subjects. A saved online estimator holds no
exact time or value, and needs five. \code{save_fit} refuses a smaller stream. \code{saveRDS} cannot refuse, so it
leaves the state out, and printing the stream says so. None of this is a formal guarantee of privacy.
}
\value{
\code{load_fit} gives the fit.
}
\examples{
if (loeve_available()) withAutoprint({
  path <- tempfile()
  saveRDS(fpca(ChickWeight, "Chick", "Time", "weight"), path)
  head(scores(readRDS(path), newdata = ChickWeight))
})
}
