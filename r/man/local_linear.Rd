\name{local_linear}
\alias{local_linear}
\alias{predict.loeve_local_linear}
\alias{residuals.loeve_local_linear}
\alias{OnlineLocalLinear}
\alias{update.loeve_online_local_linear}
\alias{estimate}
\alias{predict.loeve_online_local_linear}
\alias{online_efficiency_bound}
\title{Local linear regression}
\description{
Regression in one to three dimensions, at once or on a stream of blocks.
}
\usage{
local_linear(x, y, at = NULL, ..., keep_data = "session")
\method{predict}{loeve_local_linear}(object, newdata = NULL, ...)
\method{residuals}{loeve_local_linear}(object, ...)
OnlineLocalLinear(domain, ..., keep_data = "session")
\method{update}{loeve_online_local_linear}(object, x, y, ...)
estimate(stream, at = NULL, ...)
\method{predict}{loeve_online_local_linear}(object, newdata = NULL, ...)
online_efficiency_bound(...)
}
\arguments{
\item{x, y}{The points, as a vector or a matrix, and their values. A single coordinate may be dates or durations. Rows
with \code{NA} are dropped and counted.}
\item{at, newdata}{Where to estimate. The default is a grid.}
\item{keep_data}{Where the fit keeps its data, so that \code{newdata} can be left out. See \code{\link{save_fit}}.}
\item{domain}{The first and last value, or a matrix with such a row for each coordinate.}
\item{object, stream}{A fit or a stream.}
\item{...}{\code{bandwidth}, which is tuned by default; for a stream \code{n_candidates = 10}; and for its intervals
\code{level}. A \code{y} far from all the others is refused, unless \code{robust = FALSE}.}
}
\value{
A fit or a stream; \code{update} returns a new stream. Estimates are data frames.
}
\examples{
if (loeve_available()) withAutoprint({
  plot(local_linear(cars$speed, cars$dist))
  stream <- update(OnlineLocalLinear(c(0, 30)), cars$speed, cars$dist)
  estimate(stream, c(10, 20))
})
}
