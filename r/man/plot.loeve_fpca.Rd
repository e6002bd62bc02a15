\name{plot.loeve_fpca}
\alias{plot.loeve_fpca}
\alias{plot.loeve_multivariate_fpca}
\alias{plot.loeve_bootstrap}
\alias{plot.loeve_online_fpca}
\alias{plot.loeve_fpca_sketch}
\alias{plot.loeve_functional_regression}
\alias{plot.loeve_pls}
\alias{plot.loeve_quadro}
\alias{plot.loeve_banded_covariance}
\alias{plot.loeve_robust_covariance}
\alias{plot.loeve_local_linear}
\alias{plot.loeve_online_local_linear}
\alias{print.loeve_fit}
\alias{summary.loeve_fit}
\alias{print.summary.loeve_fit}
\title{Print and plot fits}
\description{
Every fit prints, has a summary, and draws its plots in base graphics.
}
\usage{
\method{plot}{loeve_fpca}(x, which = c("mean", "components", "variance", "covariance"),
  ids = NULL, ...)
\method{plot}{loeve_multivariate_fpca}(x, which = c("variance", "components"), ...)
\method{plot}{loeve_bootstrap}(x, ...)
\method{plot}{loeve_online_fpca}(x, ...)
\method{plot}{loeve_fpca_sketch}(x, ...)
\method{plot}{loeve_functional_regression}(x, which = "slope", ...)
\method{plot}{loeve_pls}(x, which = c("tuning", "coefficients"), ...)
\method{plot}{loeve_quadro}(x, which = "terms", ...)
\method{plot}{loeve_banded_covariance}(x, which = "band", ...)
\method{plot}{loeve_robust_covariance}(x, ...)
\method{plot}{loeve_local_linear}(x, which = "fit", ...)
\method{plot}{loeve_online_local_linear}(x, ...)
\method{print}{loeve_fit}(x, ...)
\method{summary}{loeve_fit}(object, ...)
\method{print}{summary.loeve_fit}(x, ...)
}
\arguments{
\item{x, object}{A fit.}
\item{which}{The panels. An FPCA also has \code{"scores"}, \code{"residuals"}, \code{"subjects"}, \code{"centiles"} and \code{"effects"},
an ordinal one has \code{"categories"},
several markers have \code{"scores"} and \code{"effects"}, PLS has \code{"scores"} and \code{"loadings"}, and all have \code{"tuning"}.}
\item{ids}{For \code{"subjects"}.}
\item{...}{Not used.}
}
\value{
The fit.
}
\examples{
if (loeve_available()) withAutoprint({
  fit <- fpca(ChickWeight, id = "Chick", time = "Time", value = "weight")
  plot(fit, c("subjects", "residuals"), ids = c(1, 18, 35))
})
}
