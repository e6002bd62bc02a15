\name{banded_covariance}
\alias{banded_covariance}
\alias{robust_covariance}
\alias{as.matrix.loeve_banded_covariance}
\alias{solve.loeve_banded_covariance}
\alias{multiply}
\alias{logdet}
\title{Banded and robust covariances}
\description{
The covariance of many ordered variables, and one that stands heavy tails.
}
\usage{
banded_covariance(x, ...)
robust_covariance(x, ...)
\method{as.matrix}{loeve_banded_covariance}(x, ...)
\method{solve}{loeve_banded_covariance}(a, b = diag(length(a$mean)), ...)
multiply(fit, b)
logdet(fit)
}
\arguments{
\item{x}{A matrix or data frame with independent rows. For \code{as.matrix}, a banded fit.}
\item{a, fit}{A banded fit.}
\item{b}{A vector or a matrix.}
\item{...}{For banding: \code{bandwidth}, which is tuned by default, and \code{weights = "taper"}, \code{"band"} or
\code{"bartlett"}.}
}
\value{
A list with \code{band} and \code{bandwidth}; or with \code{mean}, \code{covariance} and \code{correlation}.
}
\examples{
if (loeve_available()) withAutoprint({
  noise <- matrix(rnorm(5000), 100)
  fit <- banded_covariance(noise[, -1] + noise[, -50])
  as.matrix(fit)[1:3, 1:3]
})
}
