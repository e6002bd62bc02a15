\name{fpca}
\alias{fpca}
\alias{fpca_rkhs}
\alias{fpca_local_linear}
\alias{multivariate_fpca}
\title{Functional principal components}
\description{
Estimate the mean, covariance and principal components of curves. \code{fpca} maximises a penalised likelihood, has
nothing to tune, and is the one to use. \code{fpca_rkhs} is Wong and Zhang's estimator, \code{fpca_local_linear} is
PACE, and \code{multivariate_fpca} fits several markers with one set of scores.
}
\usage{
fpca(data, id = "id", time = "time", value = "value",
  covariates = NULL, ..., sample_weight = NULL, below = NULL,
  above = NULL, trials = NULL, exposure = NULL, keep_data = "session")
fpca_rkhs(data, id = "id", time = "time", value = "value", mean = NULL,
  domain = NULL, ..., keep_data = "session")
fpca_local_linear(data, id = "id", time = "time", value = "value", ...,
  keep_data = "session")
multivariate_fpca(data, id = "id", time = "time", value = names(data),
  covariates = NULL, ..., sample_weight = NULL, below = NULL,
  above = NULL, trials = NULL, exposure = NULL, keep_data = "session")
}
\arguments{
\item{data}{A data frame with a row for each visit, or a matrix with a row for each subject and \code{NA} where it was
not seen.}
\item{id, time, value}{The names of the columns. \code{id} may name several, and ids come back in their own class. Times
are numbers, \code{Date}, \code{POSIXct}, \code{difftime} or written dates, and a day is the unit of all but numbers.
Rows without a time or a value are dropped and counted. For a matrix, \code{time} has the columns' times; the default
is their names, if those are numbers or dates, and else 1, 2, \dots}
\item{below, above, trials, exposure}{Each is a number or a column's name; with several markers, it may be a list by
marker. Values at or past the limit \code{below} or \code{above} are censored, and so is text such as \code{"<0.1"}. A
logical column flags the rows whose value is their limit. \code{trials} is for binomial values, and \code{exposure} for
counts.}
\item{keep_data}{Where the fit keeps its data, so that \code{newdata} can be left out. See \code{\link{save_fit}}.}
\item{sample_weight}{A sampling weight for each subject: a column's name, or a data frame with the id column.}
\item{covariates}{Names of columns, a formula such as \code{~ age + factor(arm)},
or a data frame with the id column. A factor's first level is its baseline. A covariate may change
from row to row; a data frame then needs the time column too.}
\item{mean}{The mean as a function of time, if it is known.}
\item{domain}{The first and last time that the fit covers. The default is the data's range.}
\item{...}{Options, by name. See Details.}
}
\details{
All take \code{n_components}, or else \code{variance_explained = 0.99}, and \code{domain}, \code{n_threads} and
\code{progress}. With \code{robust = "auto"} they set aside codes for missing data, copied rows, mistyped times,
subjects in another unit and wild values, with a warning: see \code{\link{set_aside}}. \code{TRUE} does not warn, and
\code{FALSE} trusts every row.
\describe{
\item{\code{fpca}, \code{multivariate_fpca}}{\code{family = "gaussian"}, \code{"binomial"}, \code{"poisson"} (with
overdispersion), \code{"ordinal"} or \code{"lognormal"}, or a list of those by marker. The default is binomial for logical
and 0/1 values and with \code{trials}, Poisson with an \code{exposure}, ordinal for an ordered factor, and otherwise
Gaussian. Means and predictions are on the data's scale. Components, covariances and effects are on the link's.
\code{period} is the length after which time wraps around.}
\item{\code{fpca_rkhs}}{\code{penalty = "trace"} or \code{"hs"}, \code{psd = TRUE}, and \code{strength}, which is
tuned by default.}
\item{\code{fpca_local_linear}}{\code{mean_bandwidth} and \code{covariance_bandwidth}, which are tuned by default,
\code{kernel = "epanechnikov"} or \code{"gaussian"}, and \code{n_grid = 101}.}
}
For \code{multivariate_fpca}, \code{value} names several columns. \code{data} may also be a named list of data frames,
each with a value column of its own name.
}
\value{
A list of class \code{loeve_fpca} or \code{loeve_multivariate_fpca}, with \code{eigenvalues},
\code{variance_explained}, \code{n_components}, \code{noise_variance}, \code{domain}, \code{converged}, \code{tuning}
and \code{notes}. See \code{\link{predict.loeve_fpca}} for what it answers.
}
\examples{
if (loeve_available()) withAutoprint({
  fit <- fpca(ChickWeight, id = "Chick", time = "Time", value = "weight")
  fit
  plot(fit)

  by_diet <- fpca(ChickWeight, "Chick", "Time", "weight", covariates = ~ Diet)
  test(by_diet, "Diet")$p_value

  summary(fpca(transform(ChickWeight, heavy = weight > 100), "Chick", "Time", "heavy", covariates = ~ Diet))
})
}
