\name{OnlineFPCA}
\alias{OnlineFPCA}
\alias{FPCASketch}
\alias{update.loeve_online_fpca}
\alias{update.loeve_fpca_sketch}
\alias{merge.loeve_fpca_sketch}
\alias{fit}
\alias{predict.loeve_online_fpca}
\alias{predict.loeve_fpca_sketch}
\alias{mean_interval}
\alias{covariance_interval}
\title{FPCA of a stream}
\description{
Take subjects in blocks, in constant memory. Each subject must arrive once and whole, in one block: a block in which
many ids recur is refused. Sketches can be merged.
}
\usage{
OnlineFPCA(domain, ..., keep_data = "session")
FPCASketch(domain, ..., keep_data = "session")
\method{update}{loeve_online_fpca}(object, data, id = NULL, time = NULL, value = NULL, ...)
\method{update}{loeve_fpca_sketch}(object, data, id = NULL, time = NULL, value = NULL, ...)
\method{merge}{loeve_fpca_sketch}(x, y, ...)
fit(stream, ...)
\method{predict}{loeve_online_fpca}(object, newdata, ...)
\method{predict}{loeve_fpca_sketch}(object, newdata, ...)
mean_interval(stream, t, ...)
covariance_interval(stream, s, t = NULL, ...)
}
\arguments{
\item{domain}{The first and last time.}
\item{object, stream, x, y}{Streams.}
\item{data, newdata}{Subjects, as in \code{\link{fpca}}.}
\item{id, time, value}{As in \code{\link{fpca}}. Later blocks take the first one's.}
\item{s, t}{Times.}
\item{keep_data}{\code{TRUE} lets \code{saveRDS} keep the exact state, which shows rows. See \code{\link{save_fit}}.}
\item{...}{\code{n_candidates = 10}, \code{robust = "auto"} and \code{check_ids = TRUE}; for \code{fit}, the options of
\code{\link{fpca_local_linear}}; for intervals, \code{level}.}
}
\value{
\code{update} and \code{merge} return a new stream, and \code{fit} a \code{loeve_fpca}.
}
\examples{
if (loeve_available()) withAutoprint({
  stream <- FPCASketch(c(0, 21))
  for (block in split(ChickWeight, ChickWeight$Diet)) {
    stream <- update(stream, block, id = "Chick", time = "Time", value = "weight")
  }
  fit(stream)
})
}
