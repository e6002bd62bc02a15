\name{average_effect}
\alias{average_effect}
\alias{mean_band}
\alias{centiles}
\alias{z_scores}
\alias{bootstrap_apply}
\title{The numbers that a paper reports}
\description{
An effect's average over time, an adjusted mean with its band, reference ranges, and an interval for anything else.
}
\usage{
average_effect(fit, name, start = NULL, end = NULL, marker = NULL, ...)
mean_band(fit, t = NULL, name = NULL, covariates = NULL, ...)
centiles(fit, t = NULL, q = c(3, 10, 25, 50, 75, 90, 97), name = NULL,
  covariates = NULL)
z_scores(fit, newdata = NULL, covariates = NULL)
bootstrap_apply(boot, f, ...)
}
\arguments{
\item{fit}{A fit.}
\item{name}{A covariate, or a level such as \code{"Diet[2]"}. For \code{mean_band} and \code{centiles}, one of several
markers.}
\item{start, end}{The times to average between. The default is the data's range.}
\item{marker}{One of several markers.}
\item{t}{Times. The default is an even grid on the domain.}
\item{q}{Shares, or percentages if any is 1 or more.}
\item{covariates}{One setting, such as \code{list(Diet = "2")}. For \code{z_scores}, as in \code{\link{scores}}.}
\item{newdata}{Subjects, laid out as in training. The default is the training data.}
\item{boot, f}{The result of \code{\link{bootstrap}}, and a function from a fit to numbers.}
\item{...}{\code{level}; for \code{average_effect}, the level to compare \code{against}; for \code{mean_band},
\code{simultaneous}, \code{derivative} and \code{scale}; for \code{bootstrap_apply}, further arguments of \code{f}.}
}
\value{
A data frame, or for \code{centiles} a matrix with a row for each time.
}
\examples{
if (loeve_available()) withAutoprint({
  fit <- fpca(ChickWeight, "Chick", "Time", "weight", covariates = ~ Diet, family = "lognormal")
  average_effect(fit, "Diet[3]", 14, 21, against = "2")
  centiles(fit, c(0, 21), c(3, 50, 97), covariates = list(Diet = "1"))
  boot <- bootstrap(fit, n_resamples = 20)
  bootstrap_apply(boot, function(refit) diff(mean(refit, c(0, 21))))
})
}
