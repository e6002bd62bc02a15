\name{eigenfunctions}
\alias{mean.loeve_fpca}
\alias{mean.loeve_multivariate_fpca}
\alias{mean.loeve_bootstrap}
\alias{eigenfunctions}
\alias{covariance}
\alias{raw_covariance}
\alias{noise_variance_at}
\alias{effect}
\alias{test}
\alias{probabilities}
\alias{bootstrap}
\title{The parts of an FPCA}
\description{
Evaluate the mean, the components, the covariance and the covariates' effects, and find their uncertainty.
}
\usage{
\method{mean}{loeve_fpca}(x, t = NULL, name = NULL, ...)
\method{mean}{loeve_multivariate_fpca}(x, t = NULL, name = NULL, ...)
\method{mean}{loeve_bootstrap}(x, t = NULL, name = NULL, ...)
eigenfunctions(fit, t = NULL, name = NULL, ...)
covariance(fit, s = NULL, t = NULL, names = NULL)
raw_covariance(fit, s = NULL, t = NULL, names = NULL)
noise_variance_at(fit, t = NULL, name = NULL)
effect(fit, name, t = NULL, marker = NULL, ...)
test(fit, name, marker = NULL)
probabilities(fit, t = NULL, name = NULL, newdata = NULL, covariates = NULL)
bootstrap(fit, newdata = NULL, covariates = NULL, sample_weight = NULL, ...)
}
\arguments{
\item{x, fit}{A fit. For \code{mean} and \code{eigenfunctions}, its bootstrap gives bands.}
\item{s, t}{Times. The default is an even grid on the domain.}
\item{name, names}{A covariate, a level such as \code{"Diet[2]"}, or with several markers, one or two of those.
For a multilevel fit, \code{"between"} or \code{"within"}.}
\item{marker}{One of several markers. Without it, \code{test} is of no effect on any, by Bonferroni's correction.}
\item{newdata, covariates, sample_weight}{The training data, if the fit does not hold them. For \code{probabilities}, the subjects
whose own chances are wanted.}
\item{...}{\code{derivative}; for \code{effect}, the level to compare \code{against}; for bands, \code{level} and \code{simultaneous}; for \code{mean}, a list of
\code{covariates}, and \code{scale = "latent"} for the link's scale; for \code{bootstrap}, \code{level = 0.95}, \code{n_resamples = 200} and \code{seed = 0}.}
}
\value{
A vector or a matrix with a row for each time; a data frame where there is a band. \code{test} gives the
\code{p_value} of no effect at any time, or of no slope in a regression. \code{probabilities} has a column for each
category of an ordinal fit. A bootstrap has intervals in \code{eigenvalues}.
}
\examples{
if (loeve_available()) withAutoprint({
  fit <- fpca(ChickWeight, id = "Chick", time = "Time", value = "weight")
  mean(fit, c(0, 10, 20), derivative = 1)
  boot <- bootstrap(fit, n_resamples = 50)
  boot$eigenvalues
  mean(boot, c(0, 10, 20), simultaneous = TRUE)
})
}
